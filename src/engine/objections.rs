//! Which selections of a Sigma rule keep a record from playing a role, for `corrflow explain`.

use corrflow_connectors::Row;
use corrflow_dataflows::condition::{SelectionOutcome, TestOutcome};
use schemars::JsonSchema;
use serde::Serialize;

use crate::base::text::printable;
use crate::plan::{Input, LOG_SOURCE, RowFields, Scope};

/// These are kept for every record of the entity, and a test can list thousands of values.
const MAX_TESTS: usize = 3;
const MAX_CHARS: usize = 200;

/// A selection of a Sigma rule that is false, or that is true under a `not`.
#[derive(Clone, PartialEq, Serialize, JsonSchema)]
pub(crate) struct Objection {
    /// The role that it keeps the record from, if the scope has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The selection's name. It is `logsource` for the tests that pick the records of the rule's log source.
    pub selection: String,
    /// Whether the selection is true.
    pub holds: bool,
    /// The first tests that make it so.
    pub tests: Vec<FieldTest>,
}

/// The test of one field, or a search for keywords.
#[derive(Clone, PartialEq, Serialize, JsonSchema)]
pub(crate) struct FieldTest {
    /// The start of the test, in words.
    pub test: String,
    /// Whether the test is true.
    pub holds: bool,
    /// The start of the field's value, as JSON, in which a missing field is null. Keywords have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

impl Objection {
    /// Whether the record is of another kind than those that the rule is about.
    pub fn is_of_log_source(&self) -> bool {
        self.selection == LOG_SOURCE
    }
}

/// There are none for SQL. Where the record is of the log source of some rules, the others are not mentioned.
pub(super) fn of(scope: &Scope, input: &Input, row: &Row<'_>) -> Vec<Objection> {
    let (fields, mut found) = (RowFields(row, |_, _: &str| ()), Vec::new());
    for (role, condition) in &input.conditions {
        let outcomes = condition.iter().flat_map(|condition| condition.selections(&fields));
        let objection = |SelectionOutcome { name, holds, tests }| Objection {
            role: (scope.roles.len() > 1).then(|| scope.roles[*role].name.clone()),
            selection: name.to_owned(),
            holds,
            tests: tests.iter().take(MAX_TESTS).map(|test| described(test, row)).collect(),
        };
        found.push(Vec::from_iter(outcomes.map(objection)));
    }
    let (others, own): (Vec<_>, Vec<_>) = found.into_iter().partition(|it| it.iter().any(Objection::is_of_log_source));
    match own.is_empty() {
        true => others.into_iter().flatten().filter(Objection::is_of_log_source).take(1).collect(),
        false => own.concat(),
    }
}

fn described(TestOutcome { text, slot, holds }: &TestOutcome<'_>, row: &Row<'_>) -> FieldTest {
    let value = slot.map(|slot| {
        let mut json = Vec::new();
        row.write_json(slot, &mut json);
        if json.is_empty() { "null".to_owned() } else { printable(&String::from_utf8_lossy(&json), MAX_CHARS) }
    });
    FieldTest { test: printable(text, MAX_CHARS), holds: *holds, value }
}
