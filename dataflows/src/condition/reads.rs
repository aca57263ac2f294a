//! Which fields a tree reads, and in what way.

use super::term::Term;
use super::tree::{Check, Computed, Measure, Numeric, Test, Text};

/// How a field comes to be read as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NumberUse {
    /// It is of no use as anything else.
    Always,
    /// It is ranked against another field, which is also done with text, such as times.
    Ranked,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum FieldUse {
    Text,
    Number(NumberUse),
    /// Text that is computed from it may be read as a number. It is visited for its use as text too.
    ComputedNumber,
    /// Empty text must be told from null.
    Emptiness,
}

type Visit<'a> = &'a mut dyn FnMut(usize, FieldUse);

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
            Self::IsEmpty(slot) => visit(*slot, FieldUse::Emptiness),
            Self::FieldEquals(slot, _) => visit(*slot, FieldUse::Text),
            Self::Flag(text) | Self::TextIsNull(text) | Self::InTexts(text, _) | Self::Like(text, _) => {
                text.reads(visit)
            }
            Self::Texts(_, left, right) => [left, right].iter().for_each(|text| text.reads(visit)),
            Self::NumberIsNull(number) | Self::InNumbers(number, _) => number.reads(visit),
            Self::Numbers(_, left, right) => [left, right].iter().for_each(|number| number.reads(visit)),
            Self::Fields(sign, left, right) => {
                let usage = if sign.is_equality() { FieldUse::Text } else { FieldUse::Number(NumberUse::Ranked) };
                [left, right].iter().for_each(|slot| visit(**slot, usage));
            }
            Self::Check(check) => check.reads(visit),
            Self::Detection(root) => root.reads(&mut |slot| visit(slot, FieldUse::Emptiness)),
        }
    }
}

impl Text {
    fn reads(&self, visit: Visit<'_>) {
        if let Self::Field(slot) = self {
            visit(*slot, FieldUse::Text);
        }
    }
}

impl Numeric {
    fn reads(&self, visit: Visit<'_>) {
        match self {
            Self::Constant(_) => {}
            Self::Field(slot) => visit(*slot, FieldUse::Number(NumberUse::Always)),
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

    fn reads_as_number(&self, visit: Visit<'_>) {
        self.reads(visit);
        self.first_slot().into_iter().for_each(|slot| visit(slot, FieldUse::ComputedNumber));
    }

    /// For where [`Computed::or_empty`] evaluates it. A field that it reads as a number is null when empty in any case.
    fn reads_or_empty(&self, visit: Visit<'_>) {
        self.reads(&mut |slot, usage| visit(slot, if usage == FieldUse::Text { FieldUse::Emptiness } else { usage }));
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
            Self::Parsed(text, _) => text.reads_as_number(visit),
            Self::Length(text) => text.reads_or_empty(visit),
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
            Self::Flag(text)
            | Self::IsNull(text)
            | Self::In(text, _)
            | Self::Like(text, _)
            | Self::LikeAny(text, _) => text.reads(visit),
            Self::IsEmpty(text) => text.reads_or_empty(visit),
            Self::Values(sign, left, right) if !sign.is_equality() => {
                [left, right].iter().for_each(|text| text.reads_as_number(visit));
            }
            Self::Texts(_, left, right) | Self::Values(_, left, right) => {
                [left, right].iter().for_each(|text| text.reads(visit));
            }
            Self::InNetwork(address, _, others) => [address].into_iter().chain(others).for_each(|it| it.reads(visit)),
        }
    }
}
