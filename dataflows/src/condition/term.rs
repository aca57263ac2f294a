//! The typing rules: how a value is read, given what stands beside it.

use std::sync::Arc;

use super::ConditionError;
use super::definitions::List;
use super::fraction::Operation;
use super::tree::{Check, Comparison, Computed, Measure, Numeric, Test, Text, by_length, flag};
use crate::number::Number;

/// A compiled expression whose use is not known yet.
#[derive(Clone, Debug)]
pub(super) enum Term {
    Null,
    Text(Text),
    Computed(Computed),
    Number(Numeric),
    Test(Test),
}

impl From<Measure> for Term {
    fn from(measure: Measure) -> Self {
        Self::Number(Numeric::Measure(Box::new(measure)))
    }
}

impl From<Check> for Test {
    fn from(check: Check) -> Self {
        Self::Check(Box::new(check))
    }
}

impl Term {
    pub(super) fn into_test(self) -> Result<Test, ConditionError> {
        let help = "compare it with something, as in amount > 0 or kind IN ('a', 'b')";
        match self {
            Self::Null => Ok(Test::Constant(None)),
            Self::Test(test) => Ok(test),
            Self::Text(Text::Constant(text)) if flag(&text).is_none() => {
                Err(ConditionError::new(format!("the text '{text}' is neither true nor false"), help))
            }
            Self::Text(text) => Ok(Test::Flag(text)),
            Self::Computed(text) => Ok(Check::Flag(text).into()),
            Self::Number(_) => Err(ConditionError::new("a number is neither true nor false", help)),
        }
    }

    pub(super) fn into_number(self) -> Result<Numeric, ConditionError> {
        match self {
            Self::Null => Ok(Numeric::Constant(None)),
            Self::Number(number) => Ok(number),
            Self::Test(test) => Ok(Numeric::Truth(Box::new(test))),
            Self::Text(Text::Field(slot)) => Ok(Numeric::Field(slot)),
            Self::Computed(text) => Ok(Numeric::Measure(Box::new(Measure::Parsed(text, None)))),
            Self::Text(Text::Constant(text)) => match Number::read(&text) {
                None => Err(ConditionError::new(format!("'{text}' is not a number"), "+ - * / work on numbers only")),
                number => Ok(Numeric::Constant(number)),
            },
        }
    }

    /// Beside a truth value, text is one too, and both compare as 0 or 1.
    fn into_truth_number(self) -> Result<Numeric, ConditionError> {
        match self {
            Self::Text(_) | Self::Computed(_) => Self::Test(self.into_test()?).into_number(),
            _ => self.into_number(),
        }
    }

    pub(super) fn arithmetic(self, operation: Operation, right: Self) -> Result<Self, ConditionError> {
        Ok(Self::Number(match [self.into_number()?, right.into_number()?] {
            // Folded, so that `-5` is as quick as `5`. That would round a quotient.
            [Numeric::Constant(Some(left)), Numeric::Constant(Some(right))] if operation != Operation::Divide => {
                Numeric::Constant(operation.apply(&left, &right))
            }
            sides => Numeric::Arithmetic(operation, Box::new(sides)),
        }))
    }

    pub(super) fn compare(self, sign: Comparison, right: Self) -> Result<Test, ConditionError> {
        Ok(match (self, right) {
            (Self::Null, _) | (_, Self::Null) => Test::Constant(None),
            (left @ Self::Test(_), right) | (left, right @ Self::Test(_)) => {
                Test::Numbers(sign, left.into_truth_number()?, right.into_truth_number()?)
            }
            (Self::Text(Text::Constant(empty)), other) | (other, Self::Text(Text::Constant(empty)))
                if empty.is_empty() && sign.is_equality() && !matches!(other, Self::Number(_)) =>
            {
                let test = other.empty_test();
                if sign == Comparison::Equal { test } else { Test::Not(Box::new(test)) }
            }
            (Self::Text(Text::Field(left)), Self::Text(Text::Field(right))) => Test::Fields(sign, left, right),
            (Self::Text(Text::Field(slot)), Self::Text(Text::Constant(text))) if sign == Comparison::Equal => {
                Test::FieldEquals(slot, text)
            }
            (Self::Text(left), Self::Text(right)) => Test::Texts(sign, left, right),
            (Self::Computed(left), Self::Computed(right)) => compare_computed(sign, left, right),
            (Self::Computed(left), Self::Text(right)) => compare_computed(sign, left, Computed::Plain(right)),
            (Self::Text(left), Self::Computed(right)) => compare_computed(sign, Computed::Plain(left), right),
            (Self::Text(Text::Constant(text)), _) | (_, Self::Text(Text::Constant(text))) => {
                let message = format!("a number is compared with the text '{text}'");
                return Err(ConditionError::new(message, "write a number without quotes"));
            }
            (left, right) => Test::Numbers(sign, left.into_number()?, right.into_number()?),
        })
    }

    /// The tests of which one is true if it is in a named list. They are those that the list would give if it were
    /// written out, but share its values.
    pub(super) fn tests_for(self, list: &List) -> Result<Vec<Test>, ConditionError> {
        let (texts, mut tests) = (Arc::clone(&list.texts), Vec::new());
        if !list.numbers.is_empty() || texts.is_empty() && matches!(self, Self::Number(_)) {
            tests.push(Test::InNumbers(self.clone().into_number()?, Arc::clone(&list.numbers)));
        }
        if texts.first().is_some_and(|first| first.is_empty()) {
            tests.push(self.clone().empty_test());
        }
        match self {
            _ if texts.is_empty() && !tests.is_empty() => {}
            Self::Null => tests.push(Test::Constant(None)),
            Self::Text(text) => tests.push(Test::InTexts(text, texts)),
            Self::Computed(text) => tests.push(Check::In(text, texts).into()),
            Self::Number(_) | Self::Test(_) => {
                let message = format!("a number is compared with the text in `@{}`", list.name);
                return Err(ConditionError::new(message, "write the list in the pipeline, with no quotes"));
            }
        }
        Ok(tests)
    }

    pub(super) fn into_text(self) -> Option<Computed> {
        match self {
            Self::Text(text) => Some(Computed::Plain(text)),
            Self::Computed(text) => Some(text),
            Self::Null | Self::Number(_) | Self::Test(_) => None,
        }
    }

    fn empty_test(self) -> Test {
        match self {
            Self::Text(Text::Field(slot)) => Test::IsEmpty(slot),
            Self::Text(Text::Constant(text)) => Test::Constant(Some(text.is_empty())),
            Self::Computed(text) => Check::IsEmpty(text).into(),
            Self::Null | Self::Number(_) | Self::Test(_) => Test::Constant(None),
        }
    }

    pub(super) fn null_test(self) -> Test {
        match self {
            Self::Null => Test::Constant(Some(true)),
            Self::Text(text) => Test::TextIsNull(text),
            Self::Computed(text) => Check::IsNull(text).into(),
            Self::Number(number) => Test::NumberIsNull(number),
            Self::Test(test) => Test::NumberIsNull(Numeric::Truth(Box::new(test))),
        }
    }
}

fn compare_computed(sign: Comparison, left: Computed, right: Computed) -> Test {
    let is_constant = |side: &Computed| matches!(side, Computed::Plain(Text::Constant(_)));
    let check = if is_constant(&left) || is_constant(&right) { Check::Texts } else { Check::Values };
    check(sign, left, right).into()
}

/// Joins the equalities of an `IN` list, which all have the same left side. Constants are gathered for a binary
/// search.
pub(super) fn any_equality(equalities: Vec<Test>) -> Test {
    let (mut texts, mut numbers, mut others) = (None, None, Vec::new());
    for equality in equalities {
        match equality {
            Test::FieldEquals(slot, text) => texts.get_or_insert((slot, Vec::new())).1.push(text),
            Test::Numbers(_, Numeric::Field(slot), Numeric::Constant(Some(number))) => {
                numbers.get_or_insert((slot, Vec::new())).1.push(number);
            }
            other => others.push(other),
        }
    }
    if let Some((slot, mut list)) = texts {
        list.sort_by(|left, right| by_length(left, right));
        others.push(Test::InTexts(Text::Field(slot), list.into()));
    }
    if let Some((slot, mut list)) = numbers {
        list.sort();
        others.push(Test::InNumbers(Numeric::Field(slot), list.into()));
    }
    any_of(others)
}

pub(super) fn any_of(tests: Vec<Test>) -> Test {
    match <[Test; 1]>::try_from(tests) {
        Ok([only]) => only,
        Err(several) => Test::Any(several),
    }
}
