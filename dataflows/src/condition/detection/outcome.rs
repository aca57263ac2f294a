//! Which parts of a detection hold for a record.

use super::Node;
use crate::condition::Fields;

/// How a [selection](super::Detection::Selection) came out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SelectionOutcome<'a> {
    /// Empty for a test that is in no selection.
    pub name: &'a str,
    /// Whether it is true, before any negation around it.
    pub holds: bool,
    /// Its tests, but for those in a selection inside it.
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
    /// Adds its outcomes to `found`. `within` is the place there of the selection that it is in.
    pub fn outcomes<'a>(&'a self, fields: &dyn Fields, within: Option<usize>, found: &mut Vec<SelectionOutcome<'a>>) {
        match self {
            Self::Selection(name, part) => {
                let place = found.len();
                found.push(SelectionOutcome { name, holds: part.holds(fields), tests: Vec::new() });
                part.outcomes(fields, Some(place), found);
                // A condition may name a selection twice.
                if found[..place].contains(&found[place]) {
                    found.truncate(place);
                }
            }
            Self::Test(test) => {
                let outcome = TestOutcome { text: &test.text, slot: test.subject.slot(), holds: test.holds(fields) };
                match within {
                    Some(place) => found[place].tests.push(outcome),
                    None => found.push(SelectionOutcome { name: "", holds: outcome.holds, tests: vec![outcome] }),
                }
            }
            _ => self.parts().iter().for_each(|part| part.outcomes(fields, within, found)),
        }
    }
}
