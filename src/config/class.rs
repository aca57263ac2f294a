//! The `[entities.CLASS]` tables: the classes whose keys are resolved from identifiers.

use super::decode::{decode, report_missing};
use super::deserializer::Keys;
use super::fingerprint::Fingerprint;
use super::node::Node;
use super::report::Report;
use super::table::{Schema, Table, entries};
use super::{names, suggest};
use crate::base::size::Size;
use crate::plan::{Class, Normalization};

pub(super) const KEYS: Keys = &["identifiers", "ignore", "max_cluster", "max_size"];
const MAX_KINDS: usize = 32;
const MAX_ALIAS_SOURCES: usize = 100;
const DEFAULT_MAX_CLUSTER: usize = 32;
/// A link costs time in proportion to its cluster.
const GREATEST_MAX_CLUSTER: usize = 10_000;
const DEFAULT_MAX_SIZE: Size = Size(1 << 30);

/// `aliases` are all the `[aliases.NAME]` tables. A faulty class is given as far as it could be read.
pub(super) fn read(node: &Node, aliases: &[Node], report: &mut Report) -> Option<Class> {
    let table = Table::open(node, &Schema::of(KEYS), report)?;
    let kinds = kinds(&table, report);
    let max_cluster = table.optional("max_cluster", report).unwrap_or(DEFAULT_MAX_CLUSTER);
    if !(2..=GREATEST_MAX_CLUSTER).contains(&max_cluster) {
        let message = format!("an entity cannot be limited to {max_cluster} identifiers");
        report.error(table.at("max_cluster"), message, format!("write 2 to {GREATEST_MAX_CLUSTER}"));
    }
    let own: Vec<_> = aliases.iter().filter(|it| it.get("entity").and_then(Node::text) == Some(&node.name)).collect();
    if let Some(extra) = own.get(MAX_ALIAS_SOURCES) {
        report.error(&extra.at_name(), format!("a class has at most {MAX_ALIAS_SOURCES} alias sources"), "join some");
    }
    // The order of kinds and of alias sources counts, as both are stored by number.
    let mut fingerprint = Fingerprint::default();
    kinds.iter().fold(fingerprint.without(node, &["max_size"]), |hash, (kind, _)| hash.text(kind));
    own.iter().fold(&mut fingerprint, |hash, aliases| hash.text(&aliases.name).without(aliases, &["path"]));
    Some(Class {
        name: node.name.clone(),
        fingerprint: fingerprint.finish(),
        ignored: ignored(&table, &kinds, report),
        kinds,
        max_cluster,
        max_bytes: table.optional("max_size", report).unwrap_or(DEFAULT_MAX_SIZE).0,
        rules: own.iter().map(|aliases| aliases.name.clone()).collect(),
    })
}

fn kinds(table: &Table, report: &mut Report) -> Vec<(String, Normalization)> {
    let Some(setting) = table.get("identifiers") else {
        report_missing(&table.node.at, "identifiers", report);
        return Vec::new();
    };
    if !(setting.is_table() && (1..=MAX_KINDS).contains(&setting.children().len())) {
        let help = "list them, the best first, as in identifiers = { id = \"exact\", email = \"lower\" }";
        report.error(&setting.at, format!("a class has 1 to {MAX_KINDS} kinds of identifier"), help);
        return Vec::new();
    }
    let kind = |kind: &Node| {
        names::check(&kind.name, "an identifier", &kind.at_name(), report);
        (kind.name.clone(), decode(kind, report).intact().unwrap_or(Normalization::Exact))
    };
    setting.children().iter().map(kind).collect()
}

fn ignored(table: &Table, kinds: &[(String, Normalization)], report: &mut Report) -> Vec<(u8, String)> {
    let mut ignored = Vec::new();
    for list in table.get("ignore").and_then(|ignore| entries(ignore, report)).unwrap_or_default() {
        let Some(kind) = kinds.iter().position(|(name, _)| *name == list.name) else {
            let names: Vec<_> = kinds.iter().map(|(name, _)| name).collect();
            let help = suggest::choose(&list.name, "identifiers", &names);
            report.error(&list.at_name(), format!("the class has no identifier `{}`", list.name), help);
            continue;
        };
        let values = decode::<Vec<String>>(list, report).intact().unwrap_or_default();
        ignored.extend(values.iter().map(|value| (kind as u8, kinds[kind].1.apply(value))));
    }
    ignored
}
