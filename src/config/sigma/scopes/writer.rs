//! Collects the tables that are written for Sigma rules, and holds the settings that they share.

use std::collections::{BTreeSet, HashMap};

use corrflow_dataflows::Duration;
use glob::{MatchOptions, Pattern};

use super::table::Table;
use crate::config::keys::{PIPELINE, SCOPE, SIGMA, SOURCE, TableKeys};
use crate::config::sigma::catalog::{Names, Rule};
use crate::config::sigma::report::{Fault, Reason};
use crate::config::toml::{Location, Node};
use crate::plan::Severity;

/// The `[sigma]` table.
pub(crate) struct Settings {
    pub allowed_lateness: Duration,
    /// As it is written.
    pub emit: Option<String>,
    min_severity: Option<Severity>,
    exclude: Vec<Pattern>,
}

impl Settings {
    pub fn read(root: &Node) -> Self {
        let table = root.get(PIPELINE.sigma).and_then(|it| SIGMA.open(it)).unwrap_or(root.with_entries(Vec::new()));
        let pattern = |text: String| {
            let help = "write an id, or a scope's name in which * stands for any text";
            let report = |error| table.locate(SIGMA.exclude).error(format!("{text:?} is not a glob: {error}"), help);
            Pattern::new(&text).map_err(report).ok()
        };
        Self {
            allowed_lateness: table.or_default(SIGMA.allowed_lateness),
            emit: table.optional(SIGMA.emit).and(table.text_of(SIGMA.emit)).map(str::to_owned),
            min_severity: table.optional(SIGMA.min_severity),
            exclude: table.or_default(SIGMA.exclude).into_iter().filter_map(pattern).collect(),
        }
    }

    /// Why a rule is not to alert. It can still be part of a correlation rule.
    pub(super) fn objection(&self, rule: &Rule) -> Option<Fault> {
        let (about, any_case) = (&rule.document.about, MatchOptions { case_sensitive: false, ..MatchOptions::new() });
        let is_listed = |name: &String| self.exclude.iter().any(|pattern| pattern.matches_with(name, any_case));
        if rule.is_retired() && !rule.is_named {
            rule.document.status.as_ref().map(|status| Reason::Retired.because(status))
        } else if is_listed(&rule.name) || about.id.iter().any(is_listed) {
            Some(Reason::Excluded.because("by `exclude`"))
        } else {
            let is_minor = about.severity.zip(self.min_severity).is_some_and(|(own, least)| own < least);
            is_minor.then(|| Reason::Excluded.because("by its level"))
        }
    }
}

#[derive(Default)]
pub(crate) struct Tables {
    pub scopes: Vec<Node>,
    pub sources: Vec<Node>,
    /// That of the deepest scope.
    pub depth: u32,
}

pub(super) struct Writer<'a> {
    pub settings: &'a Settings,
    /// Those of the scopes.
    pub names: &'a mut Names,
    /// For each correlation rule, the fields that those above it read from its evidence.
    pub wanted: HashMap<usize, BTreeSet<String>>,
    pub tables: Tables,
    root: &'a Node,
    source_names: Names,
    sources: HashMap<(String, bool), String>,
}

impl<'a> Writer<'a> {
    pub fn new(settings: &'a Settings, names: &'a mut Names, root: &'a Node) -> Self {
        let (wanted, tables, sources) = Default::default();
        Self {
            settings,
            names,
            wanted,
            tables,
            root,
            source_names: Names::of(root.children_of(PIPELINE.sources)),
            sources,
        }
    }

    /// Adds a scope that only other scopes read.
    pub fn add_hidden(&mut self, scope: Table) {
        let emit = self.settings.emit.as_ref().filter(|emit| *emit == "early");
        self.tables.scopes.push(scope.with(SCOPE.output.name(), false).with(SCOPE.emit.name(), emit).0);
    }

    /// The name of a source whose events are the correlations of a scope.
    pub fn source(&mut self, scope: &str, takes_every_hit: bool, at: &Location) -> String {
        let declare = || {
            let name = self.source_names.take(&format!("{scope}{}", if takes_every_hit { "-hits" } else { "" }));
            let table = Table::new(&name, at).with(SOURCE.scope.name(), scope);
            self.tables.sources.push(table.with("every_hit", takes_every_hit.then_some(true)).0);
            name
        };
        self.sources.entry((scope.to_owned(), takes_every_hit)).or_insert_with(declare).clone()
    }

    /// What to call the entities that these fields name. It must not be a class whose keys are resolved.
    pub fn class(&self, group_by: &[String]) -> String {
        let (name, resolved) = (group_by.join("|"), self.root.children_of(PIPELINE.entities));
        match name.as_str() {
            "" => "*".to_owned(),
            _ if name == "*" || resolved.iter().any(|class| class.name == name) => format!("field {name}"),
            _ => name,
        }
    }
}
