//! A file of rule tests, and the checks that need its pipeline.

use std::collections::BTreeMap;
use std::path::PathBuf;

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::Status;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::base::suggest::choose;
use crate::base::text::parse_time;
use crate::config::{Document, Loader};
use crate::plan::Plan;
use crate::record::StatusName;

pub(super) const FORMAT: i64 = 1;

/// Rule tests for a corrflow pipeline.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Suite {
    /// The version of this file's format.
    #[schemars(extend("const" = FORMAT))]
    #[serde(rename = "format")]
    _format: u32,
    /// Relative to this file. For NAME.test.toml it is NAME.toml by default.
    pub(super) pipeline: Option<PathBuf>,
    #[schemars(length(min = 1))]
    pub(super) tests: Vec<Test>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Test {
    pub name: String,
    /// By source: its records, in the order in which they arrive. Other sources have none.
    pub events: BTreeMap<String, Records>,
    /// By table: the rows to use in place of its file.
    #[serde(default)]
    pub tables: BTreeMap<String, Records>,
    /// The same for aliases.
    #[serde(default)]
    pub aliases: BTreeMap<String, Records>,
    /// The field that says when each event arrives, in place of the sources' own `arrival`.
    pub arrival: Option<String>,
    /// The scopes to look at. By default all.
    pub scopes: Option<Vec<String>>,
    /// Every correlation that is emitted, in any order; `[]` for none.
    pub expect: Vec<Expected>,
    /// How many records go to each `dlq` output. By default none.
    #[serde(default)]
    pub dlq: BTreeMap<Dlq, usize>,
    /// Whether `--scope` has left out some of its scopes, to which `dlq` may owe part of its counts.
    #[serde(skip)]
    pub is_narrowed: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected records; write a list of tables, or JSON lines between ''' and '''")]
pub(super) enum Records {
    Tables(Vec<Map<String, Value>>),
    Lines(String),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Dlq {
    Ingest,
    Resolution,
    Late,
    Shed,
}

/// One correlation as it ends. What is left out is not compared.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Expected {
    /// It may be left out where the test looks at one scope.
    pub scope: Option<String>,
    pub entity: String,
    /// The start of its window.
    pub start: Option<ExpectedTime>,
    /// The end of its window.
    pub end: Option<ExpectedTime>,
    pub confidence: Option<f64>,
    #[serde(default)]
    pub counts: BTreeMap<String, u64>,
    /// Each a number, or "null".
    #[serde(default)]
    pub values: BTreeMap<String, ExpectedValue>,
    /// The ids of its evidence, in order.
    pub evidence: Option<Vec<String>>,
    /// Each version that is emitted. Without this, the last must be final.
    #[schemars(length(min = 1))]
    pub versions: Option<Vec<ExpectedVersion>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ExpectedVersion {
    #[serde(with = "StatusName")]
    pub status: Status,
    /// The clock at which it is emitted.
    pub at: Option<ExpectedTime>,
    pub confidence: Option<f64>,
    #[serde(default)]
    pub counts: BTreeMap<String, u64>,
    #[serde(default)]
    pub values: BTreeMap<String, ExpectedValue>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a value; write a number, or \"null\"")]
pub(super) enum ExpectedValue {
    Number(serde_json::Number),
    Null(Null),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Null {
    Null,
}

/// A time, such as 2026-03-02T09:00:00Z.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub(super) struct ExpectedTime(pub Time);

impl TryFrom<String> for ExpectedTime {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        parse_time(&text).map(Self).map_err(|help| format!("{text:?} is not a time; {help}"))
    }
}

impl Dlq {
    pub const ALL: [Self; 4] = [Self::Ingest, Self::Resolution, Self::Late, Self::Shed];

    pub fn name(self) -> &'static str {
        ["ingest", "resolution", "late", "shed"][self as usize]
    }
}

impl Records {
    pub fn lines(&self) -> String {
        match self {
            Self::Tables(tables) => tables.iter().map(|table| format!("{}\n", Value::from(table.clone()))).collect(),
            Self::Lines(lines) => lines.clone(),
        }
    }
}

impl Test {
    /// Each section of the pipeline that reads records, the test's key for it, and the records.
    pub fn inputs(&self) -> [(&'static str, &'static str, &BTreeMap<String, Records>); 3] {
        [("sources", "events", &self.events), ("tables", "tables", &self.tables), ("aliases", "aliases", &self.aliases)]
    }

    pub fn scopes(&self, plan: &Plan) -> Vec<String> {
        self.scopes.clone().unwrap_or_else(|| plan.scopes.iter().map(|scope| scope.name.clone()).collect())
    }
}

impl Suite {
    /// Keeps what the tests say of the `picked` scopes of the whole `plan`.
    pub(super) fn narrow(&mut self, plan: &Plan, picked: &[String]) {
        self.tests.retain_mut(|test| {
            let all = test.scopes(plan);
            let own: Vec<_> = all.iter().filter(|scope| picked.contains(scope)).cloned().collect();
            test.expect.retain(|expected| expected.scope(&all).is_some_and(|scope| own.contains(scope)));
            test.is_narrowed = own.len() < all.len();
            !test.scopes.insert(own).is_empty()
        });
    }

    /// Reports each name that the pipeline does not have.
    pub(super) fn check(&self, loader: Loader<'_>, plan: &Plan, document: &mut Document) {
        if self.tests.is_empty() {
            document.fault(&["tests"], "there is no test", "add a [[tests]] table");
        }
        let known = ["sources", "tables", "aliases", "scopes"].map(|section| loader.names(section));
        for (index, test) in self.tests.iter().enumerate() {
            let number = index.to_string();
            let mut fault = |keys: &[&str], message: String, help: String| {
                document.fault(&[&["tests", &number][..], keys].concat(), message, help);
            };
            if self.tests[..index].iter().any(|other| other.name == test.name) {
                fault(&["name"], "another test has this name".to_owned(), "rename one".to_owned());
            }
            for ((section, key, given), names) in test.inputs().into_iter().zip(&known) {
                for name in given.keys().filter(|name| !names.contains(name)) {
                    let message = format!("`{name}` is not among the pipeline's {section}");
                    fault(&[key, name], message, choose(name, section, names));
                }
            }
            let scopes = test.scopes(plan);
            if scopes.is_empty() {
                fault(&["scopes"], "the list names no scope".to_owned(), choose("", "scopes", &known[3]));
            }
            for name in scopes.iter().filter(|name| !known[3].contains(name)) {
                fault(&["scopes"], format!("there is no scope `{name}`"), choose(name, "scopes", &known[3]));
            }
            for (index, expected) in test.expect.iter().enumerate() {
                let number = index.to_string();
                expected.check(plan, &scopes, &mut |keys, message, help| {
                    fault(&[&["expect", &number][..], keys].concat(), message, help);
                });
            }
        }
    }
}

impl Expected {
    pub fn scope<'a>(&'a self, scopes: &'a [String]) -> Option<&'a String> {
        self.scope.as_ref().or(scopes.first().filter(|_| scopes.len() == 1))
    }

    fn check(&self, plan: &Plan, scopes: &[String], fault: &mut dyn FnMut(&[&str], String, String)) {
        let Some(name) = self.scope(scopes).filter(|name| scopes.contains(name)) else {
            let help = choose(self.scope.as_deref().unwrap_or_default(), "scopes", scopes);
            return fault(&["scope"], "`scope` must name one of the scopes that the test looks at".to_owned(), help);
        };
        let Some(scope) = plan.scopes.iter().find(|scope| scope.name == *name) else { return };
        let roles: Vec<_> = scope.roles.iter().map(|role| role.name.clone()).collect();
        let mut check = |place: &[&str], counts: &BTreeMap<String, u64>, values: &BTreeMap<String, ExpectedValue>| {
            let counts = counts.keys().map(|name| ("counts", "roles", name, roles.clone()));
            let values = values.keys().map(|name| ("values", "values", name, scope.operator.declaration().values));
            for (key, plural, name, known) in counts.chain(values).filter(|(.., name, known)| !known.contains(name)) {
                let message = format!("`{name}` is not among the scope's {plural}");
                fault(&[place, &[key, name]].concat(), message, choose(name, plural, &known));
            }
        };
        check(&[], &self.counts, &self.values);
        for (index, version) in self.versions.iter().flatten().enumerate() {
            check(&["versions", &index.to_string()], &version.counts, &version.values);
        }
        if self.versions.as_ref().is_some_and(Vec::is_empty) {
            fault(&["versions"], "a correlation has a version".to_owned(), "to expect none, leave it out".to_owned());
        }
    }
}
