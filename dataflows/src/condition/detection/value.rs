//! The test of a field for one expected value.

use std::cell::LazyCell;

use corrflow_times::TimeParser;
use ipnet::IpNet;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use regex::{Regex, RegexBuilder};

use super::{Expected, Part, Placement, Subject, TimePart, Wildcard};
use crate::condition::like::{Pattern, folded};
use crate::condition::{Case, Comparison, ConditionError, Fields, Resolve, address};
use crate::number::Number;

/// A compiled [`Expected`].
#[derive(Debug)]
pub(in crate::condition) enum ValueTest {
    Text(Pattern),
    Regex(Regex),
    Network(IpNet),
    Number(Comparison, Number),
    TimePart(TimePart, Comparison, i64),
    Null,
    Exists,
    Field(usize, Placement, Case),
}

impl ValueTest {
    pub(super) fn compile(expected: &Expected, slot_of: Resolve<'_>) -> Result<Self, ConditionError> {
        Ok(match expected {
            Expected::Text(wildcard, case) => Self::Text(pattern(wildcard, *case)),
            Expected::Regex(text, flags) => {
                let mut builder = RegexBuilder::new(text);
                builder.case_insensitive(flags.ignores_case).multi_line(flags.is_multiline);
                builder.dot_matches_new_line(flags.dot_matches_newline);
                Self::Regex(builder.build().map_err(ConditionError::of_regex)?)
            }
            Expected::Network(text) => Self::Network(address::network(text).ok_or_else(|| {
                ConditionError::new(format!("{text:?} is not a network"), "write it like 10.0.0.0/8 or fe80::/10")
            })?),
            Expected::Number(comparison, number) => Self::Number(*comparison, number.clone()),
            Expected::TimePart(part, comparison, number) => Self::TimePart(*part, *comparison, *number),
            Expected::Null => Self::Null,
            Expected::Exists => Self::Exists,
            Expected::Field(name, placement, case) => Self::Field(slot_of(name)?, *placement, *case),
        })
    }

    /// The slot of the field that it compares with.
    pub(super) fn other_slot(&self) -> Option<usize> {
        if let Self::Field(slot, ..) = self { Some(*slot) } else { None }
    }

    pub fn any_holds<'a>(tests: impl Iterator<Item = &'a Self> + Clone, subject: Subject, fields: &dyn Fields) -> bool {
        let (mut has_text, mut does) = (false, false);
        subject.each_text(fields, &mut |text| {
            let lower = LazyCell::new(|| folded(text));
            has_text = true;
            does = does || tests.clone().any(|test| test.accepts(text, || &**lower, fields));
        });
        let accepts_no_text = |test: &Self| match test {
            Self::Null => true,
            Self::Exists => subject.slot().is_some_and(|slot| fields.has(slot)),
            _ => false,
        };
        does || !has_text && { tests }.any(accepts_no_text)
    }

    /// `lower` gives the text with its case folded.
    fn accepts<'a>(&self, text: &'a str, lower: impl Fn() -> &'a str, fields: &dyn Fields) -> bool {
        let in_case = |case| if case == Case::Sensitive { text } else { lower() };
        match self {
            Self::Text(pattern) => pattern.matches_in_case(in_case(pattern.case)),
            Self::Regex(regex) => regex.is_match(text),
            Self::Network(network) => address::address(text).is_some_and(|address| network.contains(&address)),
            Self::Number(comparison, bound) => number(text).is_some_and(|it| comparison.accepts(it.cmp(bound))),
            Self::TimePart(part, comparison, bound) => {
                part.of(text).is_some_and(|it| comparison.accepts(it.cmp(bound)))
            }
            Self::Null => false,
            Self::Exists => true,
            Self::Field(slot, placement, case) => {
                let mut does = false;
                Subject::Field(*slot).each_text(fields, &mut |other| {
                    let other = if *case == Case::Sensitive { other.into() } else { folded(other) };
                    does |= placement.finds(&other, in_case(*case));
                });
                does
            }
        }
    }
}

fn pattern(wildcard: &Wildcard, case: Case) -> Pattern {
    let piece = |parts: &[Part]| {
        parts.iter().fold(Vec::new(), |mut signs, part| {
            match part {
                Part::Text(text) => signs.extend(text.chars().map(Some)),
                _ => signs.push(None),
            }
            signs
        })
    };
    Pattern::of_pieces(wildcard.0.split(|part| *part == Part::AnyText).map(piece), case)
}

/// Windows writes masks and ids in hexadecimal.
fn number(text: &str) -> Option<Number> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(Number::from),
        None => Number::read(text),
    }
}

impl Placement {
    fn finds(self, part: &str, text: &str) -> bool {
        match self {
            Self::Whole => text == part,
            Self::Start => text.starts_with(part),
            Self::End => text.ends_with(part),
            Self::Anywhere => text.contains(part),
        }
    }
}

impl TimePart {
    /// A time in ISO 8601 is taken as it is written, whatever its offset. Any other is taken in UTC.
    fn of(self, text: &str) -> Option<i64> {
        let in_utc =
            || Some(TimeZone::UTC.to_datetime(Timestamp::from_microsecond(TimeParser::default().parse(text)?).ok()?));
        let time = text.trim_end_matches(['Z', 'z']).parse::<DateTime>().ok().or_else(in_utc)?;
        Some(match self {
            Self::Minute => time.minute().into(),
            Self::Hour => time.hour().into(),
            Self::Day => time.day().into(),
            Self::Week => time.date().iso_week_date().week().into(),
            Self::Month => time.month().into(),
            Self::Year => time.year().into(),
        })
    }
}
