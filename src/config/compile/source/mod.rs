//! Reads everything that records come from: sources of events, reference tables, aliases and feedback.
//!
//! Sources are read before the scopes but finished after them, because the scopes decide which fields are needed. In
//! between, each is a [`SourceDraft`].

mod derive;
mod draft;
mod entities;
mod fields;
mod format;
mod kind;
mod paths;
mod side;
mod tables;
mod timing;
mod writeback;

use std::collections::{HashMap, HashSet};

pub(super) use draft::SourceDraft;
pub(crate) use kind::LogKind;
pub(super) use side::feedback;

use super::Globals;
use crate::config::keys::{Allowed, PIPELINE, Pipeline, SOURCE, TableKeys};
use crate::config::toml::{Location, Node};
use crate::plan::{Scope, Source};
use fields::Fields;
use tables::UsedTable;

pub(super) struct Sources<'a> {
    /// In the plan's order: the aliases, then the sources as the file lists them, then each use of a reference table.
    pub drafts: Vec<SourceDraft>,
    /// The `[tables.NAME]` tables, which become drafts only when a scope uses them.
    pub tables: &'a [Node],
    pub globals: Globals<'a>,
    /// By name. A faulty one is `None`.
    used_tables: HashMap<String, Option<UsedTable>>,
    /// The position of each `[sources.NAME]` table's draft.
    by_name: HashMap<String, usize>,
}

impl<'a> Sources<'a> {
    /// `scopes` are in the plan's order.
    pub fn read(
        aliases: &[Node],
        sources: &[Node],
        tables: &'a [Node],
        scopes: &[&Node],
        globals: Globals<'a>,
    ) -> Self {
        let Pipeline { name, include, tick, checkpoint_interval, max_depth, .. } = PIPELINE;
        let top = [name.name(), include.name(), tick.name(), checkpoint_interval.name(), max_depth.name()];
        let allowed = Allowed::keys(SOURCE.names().into_iter().filter(|key| *key != SOURCE.every_hit.name()).collect())
            .misplaced(&top, "move it to the top of the file, above all headers")
            .misplaced(&[SOURCE.every_hit.name()], "it is for a source that reads a `scope`, so remove it");
        let mut drafts: Vec<_> = aliases.iter().filter_map(|node| side::aliases(node, &globals)).collect();
        let by_name = sources.iter().map(|node| node.name.clone()).zip(drafts.len()..).collect();
        let scope_positions = scopes.iter().enumerate().map(|(index, scope)| (scope.name.as_str(), index)).collect();
        for node in sources {
            drafts.push(if node.has(SOURCE.scope) {
                writeback::read(node, scopes, &scope_positions, &globals)
            } else if let Some(table) = allowed.open(node) {
                SourceDraft { table: node.clone(), ..SourceDraft::of_events(&table, &globals) }
            } else {
                SourceDraft::blank(node.name.clone(), node, &globals)
            });
        }
        paths::check_standard_input(&[aliases, sources, tables].concat(), globals.purpose);
        let mut types = HashSet::new();
        for own in sources.iter().filter_map(|source| source.get(SOURCE.canonical)) {
            if !types.insert(own.text()) {
                own.at.error("another source has this canonical type", "give each source its own");
            }
        }
        Self { drafts, tables, globals, used_tables: HashMap::new(), by_name }
    }

    /// The fields of the source at `index`. All uses of a table have the same.
    pub fn fields(&mut self, index: usize) -> &mut Fields {
        let index = self.drafts[index].same_as.unwrap_or(index);
        &mut self.drafts[index].fields
    }

    /// The position of the source that a role or a context names. From then on that source counts as read.
    pub fn find(&mut self, name: &str, at: &Location) -> Option<usize> {
        let found = self.by_name.get(name).copied();
        match found {
            Some(index) => self.drafts[index].is_read = true,
            None if self.tables.iter().any(|table| table.name == name) => {
                let help = format!("look into it with a context that has table = \"{name}\"");
                at.error(format!("`{name}` is a table, not a source"), help);
            }
            None if self.by_name.is_empty() => {}
            None => {
                let names = self.drafts.iter().map(|draft| &draft.name).filter(|it| self.by_name.contains_key(*it));
                at.no_such("source", name, &names.collect::<Vec<_>>());
            }
        }
        found
    }

    /// Each source, with the table that declares it. `scopes` are in the plan's order.
    pub fn finish(self, scopes: &[Option<Scope>]) -> Option<Vec<(Source, Node)>> {
        for unused in self.tables.iter().filter(|table| !self.used_tables.contains_key(&table.name)) {
            let help = format!("give a scope a context with table = \"{}\", or remove the table", unused.name);
            unused.at_name().warn("no scope reads this table", help);
            // It is read only for its errors.
            side::table(unused, String::new(), &self.globals);
        }
        let mut finished = Vec::<Option<(Source, Node)>>::new();
        for draft in self.drafts {
            finished.push(match draft.same_as {
                None => draft.finish(scopes),
                Some(first) => finished[first].as_ref().zip(draft.source).map(|((first, _), own)| {
                    (Source { files: first.files.clone(), layout: first.layout.clone(), ..own }, draft.table)
                }),
            });
        }
        finished.into_iter().collect()
    }
}
