//! Mappings: how each kind of log is read, and which of Sigma's log sources it supplies.
//!
//! A mapping is a `[logsources.NAME]` table. Those in `shipped/` are built into the program, and are read by the same
//! code as a user's. A source that names one gets its keys as defaults, so the compiler sees an ordinary source.

mod supply;

use std::collections::BTreeMap;

pub(crate) use supply::{Field, Selection};

use super::keys::{MAPPING, PIPELINE, SOURCE, TableKeys, defaults_of_source};
use super::toml::{Location, Node, Value, parse};
use supply::Supply;

/// The entity class that a mapping's `host` names.
pub(crate) const HOST: &str = "host";

const SHIPPED: [(&str, &str); 3] = [
    ("windows.toml", include_str!("shipped/windows.toml")),
    ("linux.toml", include_str!("shipped/linux.toml")),
    ("other.toml", include_str!("shipped/other.toml")),
];

/// The user's mappings, and then the shipped ones that those do not replace.
pub(crate) struct Mappings(Vec<Mapping>);

/// One mapping, with all that it inherits.
#[derive(Clone, Default)]
pub(crate) struct Mapping {
    pub name: String,
    /// A record of this kind has every field of one of these sets.
    pub recognize: Vec<Vec<String>>,
    /// The fields that every rule's evidence shows.
    pub evidence: Vec<String>,
    host: Option<String>,
    product: Option<String>,
    /// The keys that it gives to a source.
    pub defaults: Vec<Node>,
    supplies: Vec<Supply>,
    supplies_all: bool,
}

impl Mappings {
    /// `root` is the pipeline.
    pub fn read(root: &Node) -> Self {
        let in_file = |name: &str, text| root.at.problems.for_file(&format!("<shipped>/{name}"), text);
        let files: Vec<_> = SHIPPED.iter().filter_map(|(name, text)| parse(text, &in_file(name, text))).collect();
        let own = root.entries_of(PIPELINE.logsources).iter();
        let all = own.chain(files.iter().flat_map(|file| file.children_of(PIPELINE.logsources)));
        let tables: Vec<_> = all.filter_map(|table| MAPPING.open(table)).collect();
        let is_first_of_its_name = |&index: &usize| tables[..index].iter().all(|it| it.name != tables[index].name);
        let mut reader = Reader { tables: &tables, done: BTreeMap::new(), open: Vec::new() };
        Self((0..tables.len()).filter(is_first_of_its_name).map(|index| reader.mapping(index)).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Mapping> {
        self.0.iter()
    }

    /// The mapping that a source names.
    pub fn of(&self, source: &Node) -> Option<&Mapping> {
        let name = source.text_of(SOURCE.logsource)?;
        self.iter().find(|mapping| mapping.name == name)
    }

    /// The sources, each with the defaults of its mapping.
    pub fn applied(&self, sources: &[Node]) -> Vec<Node> {
        let apply = |source: &Node| {
            let at = source.locate(SOURCE.logsource);
            let Some(name) = source.optional(SOURCE.logsource).filter(|_| !source.has(SOURCE.scope)) else {
                return source.clone();
            };
            let (mut defaults, host) = match self.of(source) {
                Some(mapping) => (mapping.defaults.clone(), mapping.host.clone().map(Value::Text)),
                None => {
                    at.no_such("mapping", &name, &self.iter().map(|it| &it.name).collect::<Vec<_>>());
                    // The mapping that was meant would probably have named these.
                    (vec![node_at(at, SOURCE.time.name(), Value::Broken)], Some(Value::Broken))
                }
            };
            let entities = host.map(|host| Value::Table(vec![node_at(at, HOST, host)]));
            defaults.extend(entities.map(|entities| node_at(at, SOURCE.entities.name(), entities)));
            source.with_entries(overlaid(defaults, source.children()))
        };
        sources.iter().map(apply).collect()
    }
}

impl Mapping {
    /// The sets of records that a rule with this `logsource` runs on. There are none if the log does not supply it.
    pub fn select(&self, product: Option<&str>, category: Option<&str>, service: Option<&str>) -> Vec<Selection> {
        match supply::select(&self.supplies, product, category, service) {
            found if found.is_empty() && self.supplies_all => vec![Selection::assumed()],
            found => found,
        }
    }
}

/// Follows `extends`, and reads each table once.
struct Reader<'a> {
    tables: &'a [Node],
    done: BTreeMap<usize, Mapping>,
    /// The tables that wait for the one that they extend.
    open: Vec<usize>,
}

impl Reader<'_> {
    fn mapping(&mut self, index: usize) -> Mapping {
        if let Some(done) = self.done.get(&index) {
            return done.clone();
        }
        let table = &self.tables[index];
        let base = self.base_of(index).unwrap_or_default();
        let product = table.optional(MAPPING.product).or(base.product);
        let given = defaults_of_source();
        let own = table.children().iter().filter(|entry| given.iter().any(|key| key.name == entry.name));
        // One that takes the place of a shipped mapping is meant for the same files.
        let inherited = Some(base.recognize).filter(|_| base.name == table.name);
        let mapping = Mapping {
            name: table.name.clone(),
            recognize: table.optional(MAPPING.recognize).or(inherited).unwrap_or_default(),
            evidence: table.optional(MAPPING.evidence).map_or(base.evidence, |names| names.0),
            host: table.optional(MAPPING.host).or(base.host),
            defaults: overlaid(base.defaults, &own.cloned().collect::<Vec<_>>()),
            supplies: supply::read(table, product.as_deref(), base.supplies),
            supplies_all: table.optional(MAPPING.supplies_all).unwrap_or(base.supplies_all),
            product,
        };
        self.done.insert(index, mapping.clone());
        mapping
    }

    fn base_of(&mut self, index: usize) -> Option<Mapping> {
        const MAX_CHAIN: usize = 32;
        let tables = self.tables;
        let (name, at) = (tables[index].optional(MAPPING.extends)?, tables[index].locate(MAPPING.extends));
        let others = || (0..tables.len()).filter(|other| *other != index);
        let Some(base) = others().find(|other| tables[*other].name == name) else {
            at.no_such("mapping", &name, &others().map(|other| &tables[other].name).collect::<Vec<_>>());
            return None;
        };
        if self.open.contains(&base) || self.open.len() == MAX_CHAIN {
            let message = format!("mappings extend one another in a circle, or more than {MAX_CHAIN} deep");
            at.error(message, "remove `extends` from one of them");
            return None;
        }
        self.open.push(index);
        let mapping = self.mapping(base);
        self.open.pop();
        Some(mapping)
    }
}

/// The entries of `base` with those of `own` over them. Tables are merged, and any other value is replaced.
fn overlaid(mut base: Vec<Node>, own: &[Node]) -> Vec<Node> {
    for entry in own {
        match base.iter_mut().find(|it| it.name == entry.name) {
            Some(old) if old.is_table() && entry.is_table() => {
                *old = entry.with_entries(overlaid(old.children().to_vec(), entry.children()));
            }
            Some(old) => *old = entry.clone(),
            None => base.push(entry.clone()),
        }
    }
    base
}

fn node_at(at: &Location, name: &str, value: Value) -> Node {
    Node { name: name.to_owned(), name_span: at.span.clone(), at: at.clone(), value }
}
