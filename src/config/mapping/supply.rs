//! The entries of a mapping's `supplies`, and which of them fit a rule's `logsource`.

use std::collections::BTreeMap;

use corrflow_dataflows::FieldNames;

use crate::config::keys::{MAPPING, SUPPLY, TableKeys};
use crate::config::toml::{Node, Value};

#[derive(Clone)]
pub(super) struct Supply {
    product: Option<String>,
    category: Option<String>,
    service: Option<String>,
    records: Selection,
}

/// Some of a source's records, and the names that Sigma's fields have in them.
#[derive(Clone, Default)]
pub(crate) struct Selection {
    /// In these records, each of the source's fields has one of its values, which are written as in a Sigma rule.
    pub when: Vec<(String, Vec<String>)>,
    /// Whether nothing says that these records are of the rule's log source.
    pub is_assumed: bool,
    /// Sigma's names of the fields that every rule's evidence shows.
    pub evidence: Vec<String>,
    rename: BTreeMap<String, String>,
    only: Option<Vec<String>>,
    optional: Vec<String>,
}

/// Where a selection's records have one of Sigma's fields. A test that is *unknown* must never make a rule match.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Field {
    /// In this field of the source.
    Named(String),
    /// The same, but a test is unknown for a record in which the field is null or empty.
    Optional(String),
    /// Nowhere, so every test is unknown.
    Lacking,
}

impl Selection {
    pub(super) fn assumed() -> Self {
        Self { is_assumed: true, ..Self::default() }
    }

    pub fn field(&self, name: &str) -> Field {
        let is_in = |names: &[String]| names.iter().any(|it| it == name);
        let own = self.rename.get(name).map_or(name, String::as_str).to_owned();
        if is_in(&self.optional) {
            Field::Optional(own)
        } else if self.rename.contains_key(name) || self.only.as_deref().is_none_or(is_in) {
            Field::Named(own)
        } else {
            Field::Lacking
        }
    }

    /// Those of its records that are also among `outer`.
    fn within(&self, outer: &Self) -> Self {
        let rename = outer.rename.clone().into_iter().chain(self.rename.clone()).collect();
        Self { when: [&outer.when[..], &self.when].concat(), rename, ..self.clone() }
    }
}

impl Supply {
    fn names(&self) -> [Option<&str>; 3] {
        [&self.product, &self.category, &self.service].map(Option::as_deref)
    }
}

/// The mapping's own entries, and then the `inherited` ones that those do not replace.
pub(super) fn read(mapping: &Node, product: Option<&str>, mut inherited: Vec<Supply>) -> Vec<Supply> {
    let tables = match mapping.get(MAPPING.supplies).map(|it| (&it.value, &it.at)) {
        Some((Value::List(tables), _)) => &tables[..],
        Some((Value::Broken, _)) | None => &[],
        Some((_, at)) => {
            at.error("expected a list of tables", format!("start each entry with [[{}]], in double brackets", at.key));
            &[]
        }
    };
    let own: Vec<_> = tables.iter().filter_map(|table| entry(&SUPPLY.open(table)?, product)).collect();
    inherited.retain(|old| own.iter().all(|new| new.names() != old.names()));
    // An empty list of values picks no record, which is how an inherited entry is taken away.
    let picks_any = |it: &Supply| it.records.when.iter().all(|(_, values)| !values.is_empty());
    own.into_iter().filter(picks_any).chain(inherited).collect()
}

fn entry(table: &Node, product: Option<&str>) -> Option<Supply> {
    let name = |key| table.optional(key).map(|name: String| name.to_lowercase());
    let names = |key| table.optional(key).map(|names: FieldNames| names.0);
    let test = |field: &Node| {
        let items = if let Value::List(items) = &field.value { items } else { std::slice::from_ref(field) };
        Some((field.name.clone(), items.iter().map(spellings).collect::<Option<Vec<_>>>()?.concat()))
    };
    let records = Selection {
        when: table.entries_of(SUPPLY.when).iter().map(test).collect::<Option<_>>()?,
        is_assumed: false,
        rename: table.optional(SUPPLY.rename).unwrap_or_default(),
        only: names(SUPPLY.only),
        optional: names(SUPPLY.optional).unwrap_or_default(),
        evidence: names(SUPPLY.evidence).unwrap_or_default(),
    };
    let product = name(SUPPLY.product).or_else(|| product.map(str::to_lowercase));
    Some(Supply { product, category: name(SUPPLY.category), service: name(SUPPLY.service), records })
}

/// Data frames write a whole number with a point, in a column that has gaps.
fn spellings(node: &Node) -> Option<Vec<String>> {
    match &node.value {
        Value::Text(text) => return Some(vec![text.clone()]),
        Value::Integer(number) => return Some(vec![number.to_string(), format!("{number}.0")]),
        Value::Boolean(truth) => return Some(vec![truth.to_string()]),
        Value::Broken => {}
        _ => node.at.error(
            "expected text, a whole number or a list of them",
            "write it like when = { EventID = [1, 2], \"event.kind\" = \"alert\" }, with quotes around a dotted name",
        ),
    }
    None
}

pub(super) fn select(
    supplies: &[Supply],
    product: Option<&str>,
    category: Option<&str>,
    service: Option<&str>,
) -> Vec<Selection> {
    if (product, category, service) == (None, None, None) {
        return vec![Selection::default()];
    }
    let is = |own: &Option<String>, wanted: Option<&str>| *own == wanted.map(str::to_lowercase);
    let fits = |it: &&Supply| {
        (product.is_none() || is(&it.product, product))
            && is(&it.category, category)
            && (service.is_none() && category.is_some() || is(&it.service, service))
    };
    let mut selections = Vec::new();
    for supply in supplies.iter().filter(fits) {
        let [product, category, service] = supply.names();
        let is_outer = |it: &&Supply| category.and(service).is_some() && it.names() == [product, None, service];
        let before = selections.len();
        selections.extend(supplies.iter().filter(is_outer).map(|outer| supply.records.within(&outer.records)));
        if selections.len() == before {
            selections.push(supply.records.clone());
        }
    }
    selections
}
