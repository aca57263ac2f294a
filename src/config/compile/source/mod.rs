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
mod timing;
mod writeback;

pub(super) use draft::SourceDraft;
pub(crate) use kind::LogKind;
pub(super) use side::{feedback, table};

use super::Globals;
use crate::config::keys::{Allowed, PIPELINE, Pipeline, SOURCE, TableKeys};
use crate::config::toml::{Location, Node};
use crate::plan::{Scope, Source};

pub(super) struct Sources<'a> {
    /// In the plan's order: the aliases, then the sources as the file lists them, then each use of a reference table.
    pub drafts: Vec<SourceDraft>,
    /// The `[tables.NAME]` tables, which become drafts only when a scope uses them.
    pub tables: &'a [Node],
    pub globals: Globals<'a>,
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
        for node in sources {
            drafts.push(if node.has(SOURCE.scope) {
                writeback::read(node, scopes, &globals)
            } else if let Some(table) = allowed.open(node) {
                SourceDraft { table: node.clone(), ..SourceDraft::of_events(&table, &globals) }
            } else {
                SourceDraft::blank(node.name.clone(), node, &globals)
            });
        }
        paths::check_standard_input(&[aliases, sources, tables].concat(), globals.purpose);
        let types: Vec<_> = sources.iter().filter_map(|source| source.get(SOURCE.canonical)).collect();
        for (index, own) in types.iter().enumerate() {
            if types[..index].iter().any(|other| other.text() == own.text()) {
                own.at.error("another source has this canonical type", "give each source its own");
            }
        }
        Self { drafts, tables, globals }
    }

    /// The position of the source that a role or a context names. From then on that source counts as read.
    pub fn find(&mut self, name: &str, at: &Location) -> Option<usize> {
        // Aliases and tables have drafts too, but under other names than those of their tables.
        let is_source = |draft: &&SourceDraft| draft.name == draft.table.name;
        let found = self.drafts.iter().position(|draft| is_source(&draft) && draft.name == name);
        let names: Vec<_> = self.drafts.iter().filter(is_source).map(|source| &source.name).collect();
        match found {
            Some(index) => self.drafts[index].is_read = true,
            None if self.tables.iter().any(|table| table.name == name) => {
                let help = format!("look into it with a context that has table = \"{name}\"");
                at.error(format!("`{name}` is a table, not a source"), help);
            }
            None if names.is_empty() => {}
            None => at.no_such("source", name, &names),
        }
        found
    }

    /// Each source, with the table that declares it. `scopes` are in the plan's order.
    pub fn finish(self, scopes: &[Option<Scope>]) -> Option<Vec<(Source, Node)>> {
        let is_used = |table: &Node| self.drafts.iter().any(|draft| draft.table.at.key == table.at.key);
        for unused in self.tables.iter().filter(|table| !is_used(table)) {
            let help = format!("give a scope a context with table = \"{}\", or remove the table", unused.name);
            unused.at_name().warn("no scope reads this table", help);
            // It is read only for its errors.
            table(unused, String::new(), &self.globals);
        }
        let finished: Vec<_> = self.drafts.into_iter().map(|draft| draft.finish(scopes)).collect();
        finished.into_iter().collect()
    }
}
