//! Which fields a tree reads, and whether as numbers.

use super::computed::{Check, Computed, Measure};
use super::term::Term;
use super::tree::{Numeric, Test, Text};

/// How a field comes to be read as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NumberUse {
    /// It is of no use as anything else.
    Always,
    /// It is ranked against another field, which is also done with text, such as times.
    Ranked,
}

type Visit<'a> = &'a mut dyn FnMut(usize, Option<NumberUse>);

impl Term {
    pub(super) fn reads(&self, visit: Visit<'_>) {
        match self {
            Self::Null => {}
            Self::Text(text) => text.reads(visit),
            Self::Computed(text) => text.reads(visit),
            Self::Number(number) => number.reads(visit),
            Self::Test(test) => test.reads(visit),
        }
    }
}

impl Test {
    pub(super) fn reads(&self, visit: Visit<'_>) {
        match self {
            Self::Constant(_) => {}
            Self::Not(test) => test.reads(visit),
            Self::All(tests) | Self::Any(tests) => tests.iter().for_each(|test| test.reads(visit)),
            Self::Between(bounds) => bounds.iter().for_each(|test| test.reads(visit)),
            Self::IsEmpty(slot) | Self::FieldEquals(slot, _) => visit(*slot, None),
            Self::Flag(text) | Self::TextIsNull(text) | Self::InTexts(text, _) | Self::Like(text, _) => {
                text.reads(visit)
            }
            Self::Texts(_, left, right) => [left, right].iter().for_each(|text| text.reads(visit)),
            Self::NumberIsNull(number) | Self::InNumbers(number, _) => number.reads(visit),
            Self::Numbers(_, left, right) => [left, right].iter().for_each(|number| number.reads(visit)),
            Self::Fields(sign, left, right) => {
                [left, right].iter().for_each(|slot| visit(**slot, (!sign.is_equality()).then_some(NumberUse::Ranked)));
            }
            Self::Check(check) => check.reads(visit),
        }
    }
}

impl Text {
    fn reads(&self, visit: Visit<'_>) {
        if let Self::Field(slot) = self {
            visit(*slot, None);
        }
    }
}

impl Numeric {
    fn reads(&self, visit: Visit<'_>) {
        match self {
            Self::Constant(_) => {}
            Self::Field(slot) => visit(*slot, Some(NumberUse::Always)),
            Self::Truth(test) => test.reads(visit),
            Self::Arithmetic(_, sides) => sides.iter().for_each(|side| side.reads(visit)),
            Self::Measure(measure) => measure.reads(visit),
        }
    }
}

impl Computed {
    /// The field that is named where its text is of no use.
    pub(super) fn first_slot(&self) -> Option<usize> {
        let mut first = None;
        self.reads(&mut |slot, _| first = first.or(Some(slot)));
        first
    }

    fn reads(&self, visit: Visit<'_>) {
        match self {
            Self::Plain(text) => text.reads(visit),
            Self::Written(number) => number.reads(visit),
            Self::Coalesce(parts) | Self::Concat(parts) => parts.iter().for_each(|part| part.reads(visit)),
            Self::Lower(text)
            | Self::Upper(text)
            | Self::Trim(text)
            | Self::Replace(text, _)
            | Self::Extract(text, ..)
            | Self::Paired(text, ..)
            | Self::Converted(text, _) => text.reads(visit),
        }
    }
}

impl Measure {
    fn reads(&self, visit: Visit<'_>) {
        match self {
            Self::Parsed(text, _) | Self::Length(text) => text.reads(visit),
            Self::Coalesce(choices) => choices.iter().for_each(|choice| choice.reads(visit)),
            Self::Abs(number) => number.reads(visit),
            Self::SecondsBetween(from, to) => [from, to].iter().for_each(|time| time.0.reads(visit)),
            Self::HourOfDay(time, _) => time.0.reads(visit),
            Self::DistanceKm(angles) => angles.iter().for_each(|angle| angle.reads(visit)),
        }
    }
}

impl Check {
    fn reads(&self, visit: Visit<'_>) {
        match self {
            Self::Flag(text) | Self::IsNull(text) | Self::IsEmpty(text) | Self::In(text, _) | Self::Like(text, _) => {
                text.reads(visit);
            }
            Self::Texts(_, left, right) | Self::Values(_, left, right) => {
                [left, right].iter().for_each(|text| text.reads(visit));
            }
            Self::InNetwork(address, _, others) => [address].into_iter().chain(others).for_each(|it| it.reads(visit)),
        }
    }
}
