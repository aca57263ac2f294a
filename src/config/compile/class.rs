//! Reads an `[entities.CLASS]` table: a class whose keys are resolved from identifiers.

use std::ops::RangeInclusive;

use super::fingerprint::Fingerprint;
use super::names;
use crate::base::suggest;
use crate::config::keys::{ALIASES, CLASS, Change, TableKeys};
use crate::config::library::Library;
use crate::config::toml::{Node, decode};
use crate::plan::{Class, Normalization};

const MAX_KINDS: usize = 32;
const MAX_ALIAS_SOURCES: usize = 100;
/// There is a limit because each new link takes time in proportion to the size of its cluster.
const CLUSTER_SIZES: RangeInclusive<usize> = 2..=10_000;

/// `aliases` are all the `[aliases.NAME]` tables. A faulty class is given as far as it could be read.
pub(super) fn read(node: &Node, aliases: &[Node], library: &Library) -> Option<Class> {
    let table = CLASS.open(node)?;
    let kinds = kinds(&table);
    let max_cluster = table.or_default(CLASS.max_cluster);
    if !CLUSTER_SIZES.contains(&max_cluster) {
        let message = format!("an entity cannot be limited to {max_cluster} identifiers");
        let help = format!("write {} to {}", CLUSTER_SIZES.start(), CLUSTER_SIZES.end());
        table.locate(CLASS.max_cluster).error(message, help);
    }
    let own: Vec<_> = aliases.iter().filter(|it| it.text_of(ALIASES.entity) == Some(&node.name)).collect();
    if let Some(extra) = own.get(MAX_ALIAS_SOURCES) {
        extra.at_name().error(format!("a class has at most {MAX_ALIAS_SOURCES} alias sources"), "join some");
    }
    // The order of kinds and of alias sources counts, because both are stored by their number.
    let mut hash = Fingerprint::default();
    hash.without(node, &CLASS.costing(Change::Free)).texts(kinds.iter().map(|(kind, _)| kind));
    own.iter().for_each(|aliases| _ = hash.text(&aliases.name).without(aliases, &ALIASES.costing(Change::Free)));
    own.iter().for_each(|aliases| _ = hash.definitions(&library.used_in(aliases)));
    Some(Class {
        name: node.name.clone(),
        fingerprint: hash.finish(),
        ignored: ignored(&table, &kinds),
        kinds,
        max_cluster,
        max_bytes: table.or_default(CLASS.max_size).0,
        rules: own.iter().map(|aliases| aliases.name.clone()).collect(),
    })
}

fn kinds(table: &Node) -> Vec<(String, Normalization)> {
    let help = "list them, the best first, as in identifiers = { id = \"exact\", email = \"lower\" }";
    // The usual example of `identifiers` is that of a source, which names fields and would be wrong here.
    let Some(setting) = table.get(CLASS.identifiers) else {
        table.at.error("the key `identifiers` is missing", help);
        return Vec::new();
    };
    if !(setting.is_table() && (1..=MAX_KINDS).contains(&setting.children().len())) {
        setting.at.error(format!("a class has 1 to {MAX_KINDS} kinds of identifier"), help);
        return Vec::new();
    }
    let kind = |kind: &Node| {
        names::check(&kind.name, "an identifier", &kind.at_name());
        (kind.name.clone(), decode(kind).intact().unwrap_or(Normalization::Exact))
    };
    setting.children().iter().map(kind).collect()
}

fn ignored(table: &Node, kinds: &[(String, Normalization)]) -> Vec<(u8, String)> {
    let mut ignored = Vec::new();
    for list in table.entries_of(CLASS.ignore) {
        let Some(kind) = kinds.iter().position(|(name, _)| *name == list.name) else {
            let names: Vec<_> = kinds.iter().map(|(name, _)| name).collect();
            let help = suggest::choose(&list.name, "identifiers", &names);
            list.at_name().error(format!("the class has no identifier `{}`", list.name), help);
            continue;
        };
        let values = decode::<Vec<String>>(list).intact().unwrap_or_default();
        ignored.extend(values.iter().map(|value| (kind as u8, kinds[kind].1.apply(value))));
    }
    ignored
}
