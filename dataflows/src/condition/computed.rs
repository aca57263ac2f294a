//! What functions compute, and the tests on computed text. `None` is SQL's null throughout.
//!
//! Computed text may need an allocation, so it has nodes of its own, and conditions without functions never meet it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use corrflow_times::TimeParser;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::Regex;

use super::Fields;
use super::like::Pattern;
use super::tree::{Comparison, Numeric, Text, by_value, flag, is_listed};
use crate::number::Number;

/// Without a bound, a few derived fields that each double the one above would exhaust memory.
const MAX_JOINED_BYTES: usize = 1 << 20;
/// The mean radius.
const EARTH_RADIUS_KM: f64 = 6371.0088;

/// Text or null. Like a field, it is read as what stands beside it.
#[derive(Clone, Debug)]
pub(super) enum Computed {
    Plain(Text),
    Written(Numeric),
    Coalesce(Vec<Computed>),
    Lower(Box<Computed>),
    Upper(Box<Computed>),
    Trim(Box<Computed>),
    Concat(Vec<Computed>),
    Extract(Box<Computed>, Arc<Regex>, usize),
}

/// A number or null.
#[derive(Clone, Debug)]
pub(super) enum Measure {
    Parsed(Computed),
    Coalesce(Vec<Numeric>),
    Abs(Numeric),
    SecondsBetween(Moment, Moment),
    HourOfDay(Moment, TimeZone),
    DistanceKm([Numeric; 4]),
}

/// Microseconds since the Unix epoch, or null.
#[derive(Clone, Debug)]
pub(super) struct Moment(pub Computed, pub TimeParser);

/// Something true, false or null.
#[derive(Clone, Debug)]
pub(super) enum Check {
    Flag(Computed),
    IsNull(Computed),
    Texts(Comparison, Computed, Computed),
    /// As numbers if both are numbers, else as text.
    Values(Comparison, Computed, Computed),
    /// The list is sorted by [`by_length`](super::tree::by_length).
    In(Computed, Vec<Box<str>>),
    Like(Computed, Pattern),
}

impl Computed {
    pub(super) fn evaluate<'a>(&'a self, fields: &'a impl Fields) -> Option<Cow<'a, str>> {
        Some(match self {
            Self::Plain(text) => text.evaluate(fields)?.into(),
            Self::Written(number) => number.evaluate(fields)?.to_string().into(),
            Self::Coalesce(choices) => choices.iter().find_map(|choice| choice.evaluate(fields))?,
            Self::Lower(text) => recase(text.evaluate(fields)?, u8::is_ascii_uppercase, str::to_lowercase),
            Self::Upper(text) => recase(text.evaluate(fields)?, u8::is_ascii_lowercase, str::to_uppercase),
            Self::Trim(text) => {
                let text = text.evaluate(fields)?;
                let start = text.len() - text.trim_start().len();
                let end = start + text.trim().len();
                part_of(text, start..end)?
            }
            Self::Concat(parts) => {
                let mut joined = String::new();
                for part in parts {
                    joined += &part.evaluate(fields).filter(|part| joined.len() + part.len() <= MAX_JOINED_BYTES)?;
                }
                joined.into()
            }
            Self::Extract(text, regex, group) => {
                let text = text.evaluate(fields)?;
                let found = if *group == 0 { regex.find(&text) } else { regex.captures(&text)?.get(*group) };
                let range = found?.range();
                part_of(text, range)?
            }
        })
    }
}

/// An empty part is null, as an empty field is.
fn part_of(text: Cow<'_, str>, range: Range<usize>) -> Option<Cow<'_, str>> {
    (!range.is_empty()).then(|| match text {
        Cow::Borrowed(text) => text[range].into(),
        Cow::Owned(text) => text[range].to_owned().into(),
    })
}

fn recase(text: Cow<'_, str>, changes: impl Fn(&u8) -> bool, convert: impl Fn(&str) -> String) -> Cow<'_, str> {
    if text.bytes().any(|byte| changes(&byte) || !byte.is_ascii()) { convert(&text).into() } else { text }
}

impl Measure {
    #[inline(never)]
    pub(super) fn evaluate(&self, fields: &impl Fields) -> Option<Number> {
        match self {
            Self::Parsed(text) => Number::parse(&text.evaluate(fields)?),
            Self::Coalesce(choices) => choices.iter().find_map(|choice| choice.evaluate(fields)),
            Self::Abs(number) => {
                let (number, zero) = (number.evaluate(fields)?, Number::from(0_i64));
                if number < zero { zero.minus(&number) } else { Some(number) }
            }
            Self::SecondsBetween(from, to) => {
                Number::from(to.evaluate(fields)? - from.evaluate(fields)?).divided_by(&1_000_000_i64.into())
            }
            Self::HourOfDay(time, zone) => {
                let instant = Timestamp::from_second(time.evaluate(fields)?.div_euclid(1_000_000)).ok()?;
                Some(i64::from(zone.to_datetime(instant).hour()).into())
            }
            Self::DistanceKm([latitude_1, longitude_1, latitude_2, longitude_2]) => {
                let angle = |degrees: &Numeric, limit: f64| {
                    Some(degrees.evaluate(fields)?.to_f64())
                        .filter(|degrees| degrees.abs() <= limit)
                        .map(f64::to_radians)
                };
                let from = (angle(latitude_1, 90.0)?, angle(longitude_1, 180.0)?);
                Number::from_f64(distance_km(from, (angle(latitude_2, 90.0)?, angle(longitude_2, 180.0)?)))
            }
        }
    }
}

/// Rounded to the metre, since the last bits of sines differ between systems.
fn distance_km((latitude_1, longitude_1): (f64, f64), (latitude_2, longitude_2): (f64, f64)) -> f64 {
    let haversine = |angle: f64| (angle / 2.0).sin().powi(2);
    let across = latitude_1.cos() * latitude_2.cos() * haversine(longitude_2 - longitude_1);
    let half_angle = (haversine(latitude_2 - latitude_1) + across).clamp(0.0, 1.0).sqrt().asin();
    (2.0 * half_angle * EARTH_RADIUS_KM * 1000.0).round() / 1000.0
}

impl Moment {
    fn evaluate(&self, fields: &impl Fields) -> Option<i64> {
        self.1.parse(&self.0.evaluate(fields)?)
    }
}

impl Check {
    #[inline(never)]
    pub(super) fn evaluate(&self, fields: &impl Fields) -> Option<bool> {
        Some(match self {
            Self::Flag(text) => flag(&text.evaluate(fields)?)?,
            Self::IsNull(text) => text.evaluate(fields).is_none(),
            Self::Texts(sign, left, right) => sign.accepts(left.evaluate(fields)?.cmp(&right.evaluate(fields)?)),
            Self::Values(sign, left, right) => {
                sign.accepts(by_value(&left.evaluate(fields)?, &right.evaluate(fields)?))
            }
            Self::In(text, list) => is_listed(&text.evaluate(fields)?, list),
            Self::Like(text, pattern) => pattern.matches(&text.evaluate(fields)?),
        })
    }
}
