//! How a source's records name their entities: the keys `entities`, `identifiers` and `unresolved`.

use std::collections::BTreeMap;

use corrflow_dataflows::FieldNames;
use serde::Deserialize;

use super::decode::decode;
use super::fields::Fields;
use super::fingerprint::Fingerprint;
use super::node::Node;
use super::report::Report;
use super::table::Table;
use super::{names, suggest};
use crate::plan::{Class, Identifiers, Subject};

#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Unresolved {
    #[default]
    Keep,
    Quarantine,
}

/// A key, and the setting that gives it.
#[derive(Clone)]
struct Named {
    setting: Node,
    key: Option<FieldNames>,
}

/// How one source names the entities of one class.
pub(super) struct Naming {
    pub class: String,
    /// If the class is resolved: its position, its fingerprint, and whether what is unresolved is set aside.
    resolved: Option<(usize, String, bool)>,
    /// By kind of identifier. The key of a class that is not resolved is of kind 0.
    keys: BTreeMap<u8, Named>,
}

impl Naming {
    /// A key that is taken as it is.
    pub fn plain(class: &str, key: FieldNames, setting: &Node) -> Self {
        let named = Named { setting: setting.clone(), key: Some(key) };
        Self { class: class.to_owned(), resolved: None, keys: [(0, named)].into() }
    }

    pub fn subject(&self, fields: &mut Fields) -> Option<Subject> {
        let slots = |(kind, it): (&u8, &Named)| Some((*kind, fields.slots(it.key.as_ref()?, &it.setting)));
        let mut fields: Vec<_> = self.keys.iter().map(slots).collect::<Option<_>>()?;
        Some(match self.resolved {
            Some((class, _, quarantines)) => Subject::Identifiers(Identifiers { class, fields, quarantines }),
            None => Subject::Key(fields.pop()?.1),
        })
    }

    pub fn add_to(&self, fingerprint: &mut Fingerprint) {
        for (kind, named) in &self.keys {
            if let Some((_, class, quarantines)) = &self.resolved {
                fingerprint.text(&format!("{class} {kind} {quarantines}"));
            }
            named.key.iter().flat_map(|key| &key.0).for_each(|field| _ = fingerprint.text(field));
        }
    }
}

/// `None` if a fault hides the source's classes. For a resolved class, `entities` gives the first kind of identifier.
pub(super) fn read(table: &Table, classes: &[Class], fields: &mut Fields, report: &mut Report) -> Option<Vec<Naming>> {
    let quarantines = table.optional::<Unresolved>("unresolved", report).unwrap_or_default() == Unresolved::Quarantine;
    if table.get("unresolved").is_some() && table.get("identifiers").is_none() {
        report.error(table.at("unresolved"), "this source has no `identifiers` to resolve", "remove `unresolved`");
    }
    let entities = keys(table.get("entities"), "an entity class", fields, report);
    let (entities, identifiers) = entities.zip(keys(table.get("identifiers"), "an identifier", fields, report))?;
    let plain = |named: Named| Naming { class: named.setting.name.clone(), resolved: None, keys: [(0, named)].into() };
    let mut namings: Vec<_> = entities.into_iter().map(plain).collect();
    for (index, class) in classes.iter().enumerate() {
        let own = |(kind, (name, _)): (u8, &(String, _))| {
            Some((kind, identifiers.iter().find(|it| it.setting.name == *name)?.clone()))
        };
        let mut keys: BTreeMap<_, _> = (0..).zip(&class.kinds).filter_map(own).collect();
        keys.extend(namings.extract_if(.., |naming| naming.class == class.name).flat_map(|naming| naming.keys));
        let resolved = Some((index, class.fingerprint.clone(), quarantines));
        namings.extend((!keys.is_empty()).then(|| Naming { class: class.name.clone(), resolved, keys }));
    }
    let known: Vec<_> = classes.iter().flat_map(|class| &class.kinds).map(|(name, _)| name).collect();
    let unknown: Vec<_> = identifiers.iter().map(|it| &it.setting).filter(|it| !known.contains(&&it.name)).collect();
    for setting in &unknown {
        let help = match known.is_empty() {
            true => format!("add [entities.CLASS] with identifiers = {{ {} = \"exact\" }}", setting.name),
            false => suggest::choose(&setting.name, "identifiers", &known),
        };
        report.error(&setting.at_name(), format!("no entity class has the identifier `{}`", setting.name), help);
    }
    unknown.is_empty().then_some(namings)
}

fn keys(table: Option<&Node>, kind: &str, fields: &mut Fields, report: &mut Report) -> Option<Vec<Named>> {
    let Some(table) = table else { return Some(Vec::new()) };
    if !table.is_table() {
        // This fails, with the usual message.
        decode::<BTreeMap<String, FieldNames>>(table, report);
        return None;
    }
    let named = |setting: &Node| {
        names::check(&setting.name, kind, &setting.at_name(), report);
        let key = decode::<FieldNames>(setting, report).intact();
        key.iter().flat_map(|key| &key.0).for_each(|name| fields.mention(name, setting));
        Named { setting: setting.clone(), key }
    };
    Some(table.children().iter().map(named).collect())
}
