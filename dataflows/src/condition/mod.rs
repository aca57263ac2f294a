//! Conditions on the fields of a record: SQL with three-valued logic, and [`Detection`]s with two-valued logic.
//!
//! In SQL, a field has text and no type. Beside a number or in arithmetic it is read as a number, and is null if it is
//! none; beside a string, as text; beside another field, as a number if both are numbers and else as text. All but
//! the last is settled when the condition is compiled.
//!
//! `tokens` splits the text, `sqlparser` parses the tokens, `compile` turns its syntax tree into a typed one by
//! the rules of `term`, and `tree` evaluates that. `functions` checks calls, and `lists` handles fields that are lists.
//! `definitions` holds the lists and macros that a condition can name.
//! `reads` and `exclusion` say what a tree reads, and which nulls kept it from holding, and `limits` what
//! it asks of single numbers.
//! `detection` has a tree of its own, and `index` finds the conditions of either kind that can hold for a record.

mod address;
mod comparison;
mod compile;
mod decode;
mod definitions;
mod detection;
mod exclusion;
mod expression;
mod fraction;
#[cfg(test)]
mod function_tests;
mod functions;
mod index;
mod like;
mod like_any;
mod limits;
mod lists;
mod pairs;
mod parse;
mod reads;
mod term;
#[cfg(test)]
mod test_record;
#[cfg(test)]
mod tests;
mod tokens;
mod tree;

pub use comparison::Comparison;
pub use definitions::{Definitions, Names};
pub use detection::{Detection, Expected, RegexFlags, SelectionOutcome, TestOutcome, TimePart, Wildcard};
pub use exclusion::Exclusion;
pub(crate) use expression::Side;
pub use expression::{Expression, Value};
pub use functions::normalize;
pub use index::{Candidate, ConditionIndex, Search};
pub use like::{Case, Placement};
pub(crate) use limits::{Formula, Limit};
pub(crate) use lists::MAX_COMBINATIONS;
pub use lists::{Combination, Item};
pub use pairs::Pairs;
pub use reads::NumberUse;

use std::sync::Arc;

use crate::number::Number;
use reads::FieldUse;

/// Bounds the recursion of compiling and of evaluating.
const MAX_DEPTH: usize = 128;

type Resolve<'a> = &'a mut dyn FnMut(&str) -> Result<usize, ConditionError>;

/// The fields of one record, by the slots that their names were resolved to.
pub trait Fields {
    /// The field's text, or `None` if it is null. An empty field must be given as `None`.
    fn text(&self, slot: usize) -> Option<&str>;

    /// Whether a field that reads as null holds empty text, of which `= ''` is true.
    fn is_empty_text(&self, _slot: usize) -> bool {
        false
    }

    /// The field as a number, or `None` if it is null or no number.
    #[inline]
    fn number(&self, slot: usize) -> Option<Number> {
        let text = self.text(slot)?;
        Number::read(text).or_else(|| {
            self.not_a_number(slot, text);
            None
        })
    }

    /// Called with text that is read as a number and is not one. It is the field's, or was computed from it.
    fn not_a_number(&self, _slot: usize, _text: &str) {}

    /// Whether a field without text is not null all the same, as an object or a list that is not empty.
    fn is_filled(&self, _slot: usize) -> bool {
        false
    }

    /// False only if no field is a list.
    fn has_lists(&self) -> bool {
        false
    }

    /// The items of a field that is a list.
    fn items(&self, _slot: usize) -> Option<Vec<Item<'_>>> {
        None
    }

    /// Whether the record has the field, if only as null. Only detections ask.
    fn has(&self, slot: usize) -> bool {
        self.text(slot).is_some() || self.is_empty_text(slot) || self.is_filled(slot)
    }

    /// The JSON of a field that is an object or a list. Only detections ask.
    fn json(&self, _slot: usize) -> Option<&str> {
        None
    }

    /// Visits every value of the record, with a slot or without. Only a search for keywords asks.
    fn each_value(&self, _visit: &mut dyn FnMut(&str)) {}
}

/// A compiled condition.
///
/// ```
/// use corrflow_dataflows::condition::{Condition, Fields};
///
/// struct Amount(&'static str);
/// impl Fields for Amount {
///     fn text(&self, _slot: usize) -> Option<&str> {
///         Some(self.0)
///     }
/// }
///
/// let small = Condition::compile("NOT amount >= 100", &mut |_name| Ok(0)).unwrap();
/// assert!(small.holds(&Amount("99.5")));
/// assert!(!small.holds(&Amount("unknown")));
/// ```
#[derive(Clone, Debug)]
pub struct Condition {
    text: Arc<str>,
    test: tree::Test,
    /// Whether [`Self::exclusion`] can find anything: only a negation or an `AND` can give one.
    can_exclude: bool,
    warning: Option<ConditionError>,
}

impl Condition {
    /// Compiles `text`. `resolve` gives the slot of each name in it, once, without its quotes.
    pub fn compile(
        text: &str,
        resolve: &mut dyn FnMut(&str) -> Result<usize, ConditionError>,
    ) -> Result<Self, ConditionError> {
        Self::compile_with(text, &Definitions::default(), resolve)
    }

    /// The same for a condition that may name lists and macros.
    pub fn compile_with(
        text: &str,
        definitions: &Definitions,
        resolve: &mut dyn FnMut(&str) -> Result<usize, ConditionError>,
    ) -> Result<Self, ConditionError> {
        let (term, warning) = compile::compile(&parse::parse(text)?, definitions, resolve)?;
        let test = term.into_test()?;
        Ok(Self { text: text.into(), can_exclude: Exclusion::is_possible(&test), test, warning })
    }

    /// Compiles a detection, which is never null. `resolve` gives the slot of each name in it, once.
    pub fn detect(
        detection: &Detection,
        resolve: &mut dyn FnMut(&str) -> Result<usize, ConditionError>,
    ) -> Result<Self, ConditionError> {
        let test = tree::Test::Detection(Arc::new(detection::Node::compile(detection, resolve)?));
        Ok(Self { text: detection.to_string().into(), test, can_exclude: false, warning: None })
    }

    /// Whether it was compiled from a [`Detection`].
    pub fn is_detection(&self) -> bool {
        matches!(self.test, tree::Test::Detection(_))
    }

    /// The selections that keep a detection from holding for a record, in order. SQL has no selections.
    pub fn selections(&self, fields: &impl Fields) -> Vec<SelectionOutcome<'_>> {
        let mut found = Vec::new();
        if let tree::Test::Detection(root) = &self.test {
            root.objections(fields, true, &mut found);
        }
        found
    }

    /// Whether the condition is true, rather than false or null. Only functions and huge integers make it allocate.
    #[inline]
    pub fn holds(&self, fields: &impl Fields) -> bool {
        self.test.decide(fields) == Some(true)
    }

    /// Whether the condition is true or false; `None` if it is null.
    #[inline]
    pub fn evaluate(&self, fields: &impl Fields) -> Option<bool> {
        self.test.decide(fields)
    }

    /// For a record of which the condition is null: the fields to blame, if nothing else keeps it from holding.
    pub fn exclusion(&self, fields: &impl Fields) -> Option<Exclusion> {
        self.can_exclude.then(|| Exclusion::of(&self.test, fields))?
    }

    /// The slots that it reads as numbers, and how. A slot may come more than once.
    pub fn numbers(&self) -> Vec<(usize, NumberUse)> {
        let mut found = Vec::new();
        self.test.reads(&mut |slot, usage| {
            if let FieldUse::Number(usage) = usage {
                found.push((slot, usage));
            }
        });
        found
    }

    /// Whether it tells empty text from null, which costs a byte in each event that has empty text.
    pub fn tests_for_empty(&self) -> bool {
        let mut does = false;
        self.test.reads(&mut |_, usage| does |= usage == FieldUse::Emptiness);
        does
    }

    /// SQL as it was written, or the canonical text of a detection, which is the same in every release.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// If it starts with `FIELD = 'TEXT'` and cannot hold without that: the slot, the text, and whether that is all.
    #[inline]
    pub fn leading_equality(&self) -> Option<(usize, &str, bool)> {
        match &self.test {
            tree::Test::FieldEquals(slot, text) => Some((*slot, text, true)),
            tree::Test::All(tests) => match tests.first()? {
                tree::Test::FieldEquals(slot, text) => Some((*slot, text, false)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Each text that a field on its own is tested for with `=`, `<>` or `IN`, and the field's slot.
    pub fn sought_texts(&self) -> Vec<(usize, &str)> {
        self.test.sought_texts()
    }

    /// The first thing that is valid but probably not meant, such as `type = "call"` or `note = NULL`.
    pub fn warning(&self) -> Option<&ConditionError> {
        self.warning.as_ref()
    }

    /// Its limits on single numbers, and how it follows from those. No field may be a list.
    pub(crate) fn limits(&self) -> (Formula, Vec<Limit>) {
        let mut limits = Vec::new();
        (Formula::of(&self.test, true, &mut limits), limits)
    }
}

/// Something wrong with a condition.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}; {help}")]
pub struct ConditionError {
    /// What is wrong.
    pub message: String,
    /// What to try.
    pub help: String,
}

impl ConditionError {
    /// An error from its two parts.
    pub fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { message: message.into(), help: help.into() }
    }

    fn unsupported(message: impl Into<String>) -> Self {
        Self::new(
            message,
            "conditions have = <> != < <= > >=, AND, OR, NOT, IN, BETWEEN, LIKE, ILIKE, IS [NOT] NULL, + - * / and functions",
        )
    }

    fn of_regex(error: regex::Error) -> Self {
        let regex::Error::Syntax(drawing) = error else {
            return Self::new("the pattern is too large", "lower its counts, or write [0-9] for \\d");
        };
        let cause = drawing.lines().last().unwrap_or_default().trim_start_matches("error: ");
        let help = "put \\ before a ( [ { or other sign that stands for itself; see the syntax of Rust's regex crate";
        Self::new(format!("the pattern is not valid: {cause}"), help)
    }

    fn too_long() -> Self {
        Self::new("the condition is too long", "replace chains of OR with a list, such as kind IN ('a', 'b')")
    }

    fn too_deep() -> Self {
        Self::new("the condition is nested too deeply", "use fewer levels of parentheses, NOT and arithmetic")
    }
}
