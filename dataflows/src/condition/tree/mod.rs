//! The typed tree of a condition, and its evaluation. `None` is SQL's null throughout.

mod computed;

use std::cmp::Ordering;
use std::sync::Arc;

use super::Fields;
use super::detection::Node;
use super::fraction::{Fraction, Operation};
use super::like::Pattern;
use crate::number::Number;

pub(super) use super::comparison::Comparison;
pub(super) use computed::{Check, Computed, Measure, Moment};

/// A longer list is data from elsewhere, in which no one looks for typing mistakes.
const MAX_SOUGHT: usize = 1000;

/// Something true, false or null.
#[derive(Clone, Debug)]
pub(super) enum Test {
    Constant(Option<bool>),
    /// Text that reads `true` or `false`, in any case.
    Flag(Text),
    Not(Box<Test>),
    All(Vec<Test>),
    Any(Vec<Test>),
    /// Unlike two tests that `AND` joins, both bounds are about the same item of a list.
    Between(Box<[Test; 2]>),
    TextIsNull(Text),
    NumberIsNull(Numeric),
    /// `= ''`, the one test that tells empty text from null.
    IsEmpty(usize),
    /// The commonest test of all, which mostly ends at comparing two lengths.
    FieldEquals(usize, Box<str>),
    Texts(Comparison, Text, Text),
    Numbers(Comparison, Numeric, Numeric),
    /// As numbers if both are numbers, else as text.
    Fields(Comparison, usize, usize),
    /// The list is sorted by [`by_length`]. All uses of a named list share it.
    InTexts(Text, Arc<[Box<str>]>),
    /// The list is sorted.
    InNumbers(Numeric, Arc<[Number]>),
    Like(Text, Pattern),
    Check(Box<Check>),
    /// Always a whole condition.
    Detection(Arc<Node>),
}

/// Text or null.
#[derive(Clone, Debug)]
pub(super) enum Text {
    Constant(Box<str>),
    Field(usize),
}

/// A number or null.
#[derive(Clone, Debug)]
pub(super) enum Numeric {
    Constant(Option<Number>),
    Field(usize),
    /// 1 for true and 0 for false.
    Truth(Box<Test>),
    Arithmetic(Operation, Box<[Numeric; 2]>),
    Measure(Box<Measure>),
}

/// An order for lists of text that seldom needs to look at the text.
#[inline]
pub(super) fn by_length(left: &str, right: &str) -> Ordering {
    left.len().cmp(&right.len()).then_with(|| left.cmp(right))
}

/// Compares as numbers if both are numbers, else as text. Where text is ranked against a number, `odd` is told which
/// side that is.
#[inline]
pub(super) fn by_value(sign: Comparison, [left, right]: [&str; 2], odd: impl FnOnce(usize)) -> bool {
    if sign.is_equality() {
        // Hashes such as 12e4567 and 99e9999 both overflow.
        let finite = |text| Number::read(text).filter(Number::is_finite);
        let is_same = left == right || finite(left).is_some_and(|left| Some(left) == finite(right));
        return is_same == (sign == Comparison::Equal);
    }
    match (Number::read(left), Number::read(right)) {
        (Some(left), Some(right)) => return sign.accepts(left.cmp(&right)),
        (None, Some(_)) => odd(0),
        (Some(_), None) => odd(1),
        (None, None) => {}
    }
    sign.accepts(left.cmp(right))
}

/// Whether `list`, which is sorted by [`by_length`], holds `text`.
#[inline]
pub(super) fn is_listed(text: &str, list: &[Box<str>]) -> bool {
    list.binary_search_by(|item| by_length(item, text)).is_ok()
}

impl Test {
    pub(super) fn sought_texts(&self) -> Vec<(usize, &str)> {
        match self {
            Self::Not(test) => test.sought_texts(),
            Self::All(tests) | Self::Any(tests) => tests.iter().flat_map(Self::sought_texts).collect(),
            Self::FieldEquals(slot, text)
            | Self::Texts(Comparison::NotEqual, Text::Field(slot), Text::Constant(text))
            | Self::Texts(Comparison::Equal | Comparison::NotEqual, Text::Constant(text), Text::Field(slot)) => {
                vec![(*slot, text)]
            }
            Self::InTexts(Text::Field(slot), list) if list.len() <= MAX_SOUGHT => {
                list.iter().map(|text| (*slot, &**text)).collect()
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn evaluate(&self, fields: &impl Fields) -> Option<bool> {
        Some(match self {
            Self::Constant(truth) => (*truth)?,
            Self::Flag(text) => flag(text.evaluate(fields)?)?,
            Self::Not(test) => !test.evaluate(fields)?,
            Self::All(tests) => !any_is(false, tests, |test| test.evaluate(fields))?,
            Self::Any(tests) => any_is(true, tests, |test| test.evaluate(fields))?,
            Self::Between(bounds) => !any_is(false, &bounds[..], |test| test.evaluate(fields))?,
            Self::TextIsNull(Text::Field(slot)) => fields.text(*slot).is_none() && !fields.is_filled(*slot),
            Self::TextIsNull(text) => text.evaluate(fields).is_none(),
            Self::NumberIsNull(number) => number.evaluate(fields).is_none(),
            Self::IsEmpty(slot) => {
                fields.text(*slot).map(|_| false).or_else(|| fields.is_empty_text(*slot).then_some(true))?
            }
            Self::FieldEquals(slot, text) => fields.text(*slot)? == &**text,
            Self::Texts(sign, left, right) => sign.accepts(left.evaluate(fields)?.cmp(right.evaluate(fields)?)),
            Self::Numbers(sign, Numeric::Field(slot), Numeric::Constant(Some(bound))) => {
                sign.accepts(fields.number(*slot)?.cmp(bound))
            }
            Self::Numbers(sign, left, right) => sign.accepts(left.fraction(fields)?.compare(right.fraction(fields)?)?),
            Self::Fields(sign, left, right) => {
                let (slots, texts) = ([*left, *right], [fields.text(*left)?, fields.text(*right)?]);
                by_value(*sign, texts, |side| fields.not_a_number(slots[side], texts[side]))
            }
            Self::InTexts(text, list) => is_listed(text.evaluate(fields)?, list),
            Self::InNumbers(number, list) => list.binary_search(&number.evaluate(fields)?).is_ok(),
            Self::Like(text, pattern) => pattern.matches(text.evaluate(fields)?),
            Self::Check(check) => check.evaluate(fields)?,
            Self::Detection(root) => root.holds(fields),
        })
    }
}

/// Whether a test gives `wanted`; null if none does and one is null.
pub(super) fn any_is(wanted: bool, tests: &[Test], evaluate: impl Fn(&Test) -> Option<bool>) -> Option<bool> {
    let mut found = Some(false);
    for test in tests {
        match evaluate(test) {
            Some(truth) if truth == wanted => return Some(true),
            Some(_) => {}
            None => found = None,
        }
    }
    found
}

/// Reads `true` or `false`, in any case.
pub(super) fn flag(text: &str) -> Option<bool> {
    if text.eq_ignore_ascii_case("true") { Some(true) } else { text.eq_ignore_ascii_case("false").then_some(false) }
}

impl Text {
    #[inline]
    pub(super) fn evaluate<'a>(&'a self, fields: &'a impl Fields) -> Option<&'a str> {
        match self {
            Self::Constant(text) => Some(text),
            Self::Field(slot) => fields.text(*slot),
        }
    }
}

impl Numeric {
    pub(super) fn evaluate(&self, fields: &impl Fields) -> Option<Number> {
        match self {
            Self::Constant(number) => number.clone(),
            Self::Field(slot) => fields.number(*slot),
            Self::Truth(test) => Some(i64::from(test.decide(fields)?).into()),
            Self::Arithmetic(..) => self.fraction(fields)?.into_number(),
            Self::Measure(measure) => measure.evaluate(fields),
        }
    }

    /// Its value with no division carried out, and so with nothing rounded.
    pub(super) fn fraction(&self, fields: &impl Fields) -> Option<Fraction> {
        match self {
            Self::Arithmetic(operation, sides) => {
                sides[0].fraction(fields)?.combine(*operation, sides[1].fraction(fields)?)
            }
            Self::Measure(measure) => measure.fraction(fields),
            _ => self.evaluate(fields).map(Fraction::from),
        }
    }
}
