//! What functions compute, and the tests on computed text. `None` is SQL's null throughout.
//!
//! Computed text may need an allocation, so it has nodes of its own, and conditions without functions never meet it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use corrflow_times::{Parsed, TimeParser};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use regex::Regex;

use super::{Comparison, Numeric, Text, by_value, flag, is_listed};
use crate::condition::Fields;
use crate::condition::address::{self, Networks};
use crate::condition::fraction::Fraction;
use crate::condition::like::Pattern;
use crate::condition::like_any::PatternSet;
use crate::condition::pairs::Pairs;
use crate::number::{DecimalMark, Number};

/// Without a bound, a few derived fields that each double the one above would exhaust memory.
const MAX_JOINED_BYTES: usize = 1 << 20;
/// The middles of a leap year and of a common one, for times that have no year. A condition reads no clock.
const UNSTATED_YEARS: [i64; 2] = [1_719_878_400_000_000, 1_782_950_400_000_000];
/// The mean radius.
const EARTH_RADIUS_KM: f64 = 6371.0088;

/// Text or null. Like a field, it is read as what stands beside it.
#[derive(Clone, Debug)]
pub(in crate::condition) enum Computed {
    Plain(Text),
    Written(Numeric),
    Coalesce(Vec<Computed>),
    Lower(Box<Computed>),
    Upper(Box<Computed>),
    Trim(Box<Computed>),
    Concat(Vec<Computed>),
    /// The text, what to replace, and with what.
    Replace(Box<Computed>, Box<[Box<str>; 2]>),
    Extract(Box<Computed>, Arc<Regex>, usize),
    Converted(Box<Computed>, fn(&str) -> Option<String>),
    /// The value of a key.
    Paired(Box<Computed>, Pairs, Box<str>),
}

/// A number or null.
#[derive(Clone, Debug)]
pub(in crate::condition) enum Measure {
    Parsed(Computed, Option<DecimalMark>),
    Length(Computed),
    Coalesce(Vec<Numeric>),
    Abs(Numeric),
    SecondsBetween(Moment, Moment),
    HourOfDay(Moment, TimeZone),
    DistanceKm([Numeric; 4]),
}

/// A time, or null.
#[derive(Clone, Debug)]
pub(in crate::condition) struct Moment(pub Computed, pub TimeParser);

/// Something true, false or null.
#[derive(Clone, Debug)]
pub(in crate::condition) enum Check {
    Flag(Computed),
    IsNull(Computed),
    IsEmpty(Computed),
    Texts(Comparison, Computed, Computed),
    /// As numbers if both are numbers, else as text.
    Values(Comparison, Computed, Computed),
    /// The list is sorted by [`by_length`](super::by_length).
    In(Computed, Arc<[Box<str>]>),
    Like(Computed, Pattern),
    LikeAny(Computed, Arc<PatternSet>),
    /// An address, the networks that are constants, and the others.
    InNetwork(Computed, Networks, Vec<Computed>),
}

impl Computed {
    pub(in crate::condition) fn evaluate<'a>(&'a self, fields: &'a impl Fields) -> Option<Cow<'a, str>> {
        self.compute(fields, false)
    }

    /// The same, but empty text stays that, in a field or as a result, and does not become null.
    pub(in crate::condition) fn or_empty<'a>(&'a self, fields: &'a impl Fields) -> Option<Cow<'a, str>> {
        self.compute(fields, true)
    }

    fn compute<'a>(&'a self, fields: &'a impl Fields, keeps_empty: bool) -> Option<Cow<'a, str>> {
        let inner = |text: &'a Self| text.compute(fields, keeps_empty);
        let kept = |text: Cow<'a, str>| (keeps_empty || !text.is_empty()).then_some(text);
        Some(match self {
            Self::Plain(Text::Field(slot)) if keeps_empty && fields.is_empty_text(*slot) => "".into(),
            Self::Plain(text) => text.evaluate(fields)?.into(),
            Self::Written(number) => number.evaluate(fields)?.to_string().into(),
            Self::Coalesce(choices) => match choices.iter().find_map(|choice| choice.evaluate(fields)) {
                None if keeps_empty => choices.iter().find_map(inner)?,
                first => first?,
            },
            Self::Lower(text) => recase(inner(text)?, u8::is_ascii_uppercase, str::to_lowercase),
            Self::Upper(text) => recase(inner(text)?, u8::is_ascii_lowercase, str::to_uppercase),
            Self::Trim(text) => {
                let text = inner(text)?;
                let start = text.len() - text.trim_start().len();
                let end = start + text.trim().len();
                kept(part_of(text, start..end))?
            }
            Self::Concat(parts) => {
                let mut joined = String::new();
                for part in parts {
                    joined += &inner(part).filter(|part| joined.len() + part.len() <= MAX_JOINED_BYTES)?;
                }
                joined.into()
            }
            Self::Replace(text, texts) => {
                let (text, [old, new]) = (inner(text)?, &**texts);
                let growth = text.matches(&**old).count().saturating_mul(new.len().saturating_sub(old.len()));
                (growth == 0 || growth.saturating_add(text.len()) <= MAX_JOINED_BYTES).then_some(())?;
                kept(text.replace(&**old, new).into())?
            }
            Self::Extract(text, regex, group) => {
                let text = inner(text)?;
                let found = if *group == 0 { regex.find(&text) } else { regex.captures(&text)?.get(*group) };
                let range = found?.range();
                kept(part_of(text, range))?
            }
            Self::Converted(text, convert) => kept(convert(&inner(text)?)?.into())?,
            Self::Paired(text, pairs, key) => kept(match inner(text)? {
                Cow::Borrowed(text) => pairs.value(text, key)?,
                Cow::Owned(text) => pairs.value(&text, key)?.into_owned().into(),
            })?,
        })
    }
}

fn part_of(text: Cow<'_, str>, range: Range<usize>) -> Cow<'_, str> {
    match text {
        Cow::Borrowed(text) => text[range].into(),
        Cow::Owned(text) => text[range].to_owned().into(),
    }
}

fn recase(text: Cow<'_, str>, changes: impl Fn(&u8) -> bool, convert: impl Fn(&str) -> String) -> Cow<'_, str> {
    if text.bytes().any(|byte| changes(&byte) || !byte.is_ascii()) { convert(&text).into() } else { text }
}

impl Measure {
    #[inline(never)]
    pub(in crate::condition) fn fraction(&self, fields: &impl Fields) -> Option<Fraction> {
        match self {
            Self::Coalesce(choices) => choices.iter().find_map(|choice| choice.fraction(fields)),
            Self::Abs(number) => number.fraction(fields)?.abs(),
            _ => self.evaluate(fields).map(Fraction::from),
        }
    }

    #[inline(never)]
    pub(in crate::condition) fn evaluate(&self, fields: &impl Fields) -> Option<Number> {
        match self {
            Self::Parsed(computed, mark) => {
                let text = computed.evaluate(fields)?;
                Number::read_with(&text, *mark).or_else(|| {
                    fields.not_a_number(computed.first_slot()?, &text);
                    None
                })
            }
            Self::Length(text) => Some((text.or_empty(fields)?.chars().count() as u64).into()),
            Self::Coalesce(_) | Self::Abs(_) => self.fraction(fields)?.into_number(),
            Self::SecondsBetween(from, to) => {
                let (start, end, parser) = (from.evaluate(fields)?, to.evaluate(fields)?, &from.1);
                let gap = |year| {
                    let start = parser.nearest(start, parser.nearest(end, year)?)?;
                    Some(parser.nearest(end, start)? - start)
                };
                let least = UNSTATED_YEARS.into_iter().filter_map(gap).min_by_key(|gap| gap.abs())?;
                Number::from(least).divided_by(&1_000_000_i64.into())
            }
            Self::HourOfDay(time, zone) => {
                let micros = time.1.nearest(time.evaluate(fields)?, UNSTATED_YEARS[0])?;
                let instant = Timestamp::from_second(micros.div_euclid(1_000_000)).ok()?;
                Some(i64::from(zone.to_datetime(instant).hour()).into())
            }
            Self::DistanceKm([latitude_1, longitude_1, latitude_2, longitude_2]) => {
                let angle = |degrees: &Numeric, limit: f64| {
                    let degrees = degrees.evaluate(fields)?.to_f64();
                    (degrees.abs() <= limit).then(|| degrees.to_radians())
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
    fn evaluate(&self, fields: &impl Fields) -> Option<Parsed> {
        self.1.read(&self.0.evaluate(fields)?)
    }
}

impl Check {
    #[inline(never)]
    pub(in crate::condition) fn evaluate(&self, fields: &impl Fields) -> Option<bool> {
        Some(match self {
            Self::Flag(text) => flag(&text.evaluate(fields)?)?,
            Self::IsNull(text) => text.evaluate(fields).is_none(),
            Self::IsEmpty(text) => text.or_empty(fields)?.is_empty(),
            Self::Texts(sign, left, right) => sign.accepts(left.evaluate(fields)?.cmp(&right.evaluate(fields)?)),
            Self::Values(sign, left, right) => {
                let (sides, texts) = ([left, right], [left.evaluate(fields)?, right.evaluate(fields)?]);
                by_value(*sign, [&texts[0], &texts[1]], |side| {
                    sides[side].first_slot().into_iter().for_each(|slot| fields.not_a_number(slot, &texts[side]));
                })
            }
            Self::In(text, list) => is_listed(&text.evaluate(fields)?, list),
            Self::Like(text, pattern) => pattern.matches(&text.evaluate(fields)?),
            Self::LikeAny(text, patterns) => patterns.matches(&text.evaluate(fields)?),
            Self::InNetwork(text, constants, others) => {
                let address = address::address(&text.evaluate(fields)?)?;
                let holds = |network: &Computed| Some(address::network(&network.evaluate(fields)?)?.contains(&address));
                // As `OR` joins them: a null counts only where nothing is true.
                let is_in = constants.contains(address) || others.iter().any(|it| holds(it) == Some(true));
                (is_in || others.iter().all(|it| holds(it).is_some())).then_some(is_in)?
            }
        })
    }
}
