//! Which parts of a detection keep it from holding for a record.

use super::Node;
use crate::condition::Fields;

/// A [selection](super::Detection::Selection) that is false where it should be true, or true under a `not`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SelectionOutcome<'a> {
    /// Empty for a test that is in no selection.
    pub name: &'a str,
    /// Whether it is true, before any negation around it.
    pub holds: bool,
    /// The tests that make it so.
    pub tests: Vec<TestOutcome<'a>>,
}

/// How the test of one field, or a search for keywords, came out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestOutcome<'a> {
    /// The test, as in `Image ends with '\cmd.exe'`.
    pub text: &'a str,
    /// The field's slot; `None` for keywords.
    pub slot: Option<usize>,
    /// Whether it is true, before any negation around it.
    pub holds: bool,
}

impl Node {
    /// Adds to `found` the selections that keep it from coming out as `wanted`.
    pub fn objections<'a>(&'a self, fields: &dyn Fields, wanted: bool, found: &mut Vec<SelectionOutcome<'a>>) {
        let holds = !wanted;
        let outcome = match self {
            _ if self.holds(fields) == wanted => return,
            Self::Not(part) => return part.objections(fields, !wanted, found),
            Self::All(parts) | Self::Any(parts) => {
                return parts.iter().for_each(|part| part.objections(fields, wanted, found));
            }
            Self::Selection(name, part) => {
                let mut inner = Vec::new();
                part.objections(fields, wanted, &mut inner);
                SelectionOutcome { name, holds, tests: inner.into_iter().flat_map(|it| it.tests).collect() }
            }
            Self::Test(test) => {
                let test = TestOutcome { text: &test.text, slot: test.subject.slot(), holds };
                SelectionOutcome { name: "", holds, tests: vec![test] }
            }
        };
        // A condition may name a selection twice.
        if !found.contains(&outcome) {
            found.push(outcome);
        }
    }
}
