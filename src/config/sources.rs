//! All of a pipeline's sources. They are read before the scopes and finished after them, since those decide which
//! fields are needed.

use super::node::Node;
use super::report::{Location, Report};
use super::source::{Draft, KEYS, Kind, Surroundings};
use super::table::{Schema, Table};
use super::{paths, side_source, suggest, writeback};
use crate::plan::{Scope, Source};

/// The tables that declare sources.
pub(super) struct Sections<'a> {
    pub aliases: &'a [Node],
    pub sources: &'a [Node],
    pub tables: &'a [Node],
}

/// The aliases, then the sources in the order of the file, then each use of a table.
pub(super) struct Sources<'a> {
    pub drafts: Vec<Draft>,
    pub tables: &'a [Node],
    pub surroundings: Surroundings<'a>,
}

impl<'a> Sources<'a> {
    /// `scopes` are in the plan's order.
    pub fn read(
        sections: &Sections<'a>,
        scopes: &[&Node],
        surroundings: Surroundings<'a>,
        report: &mut Report,
    ) -> Self {
        let schema = Schema::of(KEYS).beside(
            &["name", "tick", "checkpoint_interval", "max_depth"],
            "move it to the top of the file, above all headers",
        );
        let mut drafts: Vec<_> =
            sections.aliases.iter().filter_map(|node| side_source::aliases(node, &surroundings, report)).collect();
        drafts.extend(sections.sources.iter().map(|node| {
            if node.get("scope").is_some() {
                return writeback::read(node, scopes, report);
            }
            match Table::open(node, &schema, report) {
                Some(table) => Draft {
                    node: node.clone(),
                    ..Draft::read(node.name.clone(), &table, Kind::Events, &surroundings, report)
                },
                None => Draft::new(node.name.clone(), node),
            }
        }));
        let all = [sections.aliases, sections.sources, sections.tables].concat();
        paths::check_standard_input(&all, surroundings.purpose, report);
        let types: Vec<_> = sections.sources.iter().filter_map(|section| section.get("canonical")).collect();
        for (index, own) in types.iter().enumerate() {
            if types[..index].iter().any(|other| other.text() == own.text()) {
                report.error(&own.at, "another source has this canonical type", "give each source its own");
            }
        }
        Self { drafts, tables: sections.tables, surroundings }
    }

    /// The number of the source that a role or a context names.
    pub fn find(&mut self, name: &str, at: &Location, report: &mut Report) -> Option<usize> {
        let is_declared = |draft: &&Draft| draft.name == draft.node.name;
        let found = self.drafts.iter().position(|draft| is_declared(&draft) && draft.name == name);
        let names: Vec<_> = self.drafts.iter().filter(is_declared).map(|source| &source.name).collect();
        match found {
            Some(index) => self.drafts[index].is_read = true,
            None if self.tables.iter().any(|table| table.name == name) => {
                let help = format!("look into it with a context that has table = \"{name}\"");
                report.error(at, format!("`{name}` is a table, not a source"), help);
            }
            None if names.is_empty() => {}
            None => report.error(at, format!("there is no source `{name}`"), suggest::choose(name, "sources", &names)),
        }
        found
    }

    /// Each source, and the table that declares it. `scopes` are in the plan's order.
    pub fn finish(self, scopes: &[Option<Scope>], report: &mut Report) -> Option<Vec<(Source, Node)>> {
        for table in self.tables.iter().filter(|table| self.drafts.iter().all(|draft| draft.node.at != table.at)) {
            let help = format!("give a scope a context with table = \"{}\", or remove the table", table.name);
            report.warn(&table.at_name(), "no scope reads this table", help);
            side_source::table(table, String::new(), &self.surroundings, report);
        }
        let finished: Vec<_> = self.drafts.into_iter().map(|draft| draft.finish(scopes, report)).collect();
        finished.into_iter().collect()
    }
}
