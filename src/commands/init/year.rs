//! Guesses the year of times that have none, from when their file was last written.

use corrflow_connectors::{Parsed, TimeParser};
use corrflow_dataflows::Time;

const DAY: Time = 86_400_000_000;
/// A leap year comes within so many.
const YEARS_TRIED: i16 = 9;

/// The times, and the year of the first if they have none: the latest in which all are dates before `written`.
pub(super) fn place(read: &[Option<Parsed>], parser: &TimeParser, written: Time) -> (Vec<Option<Time>>, Option<i16>) {
    let is_yearless = read.iter().flatten().any(|parsed| matches!(parsed, Parsed::Yearless(_)));
    let Some(last) = parser.year_at(written + DAY).filter(|_| is_yearless) else {
        return (read.iter().map(|parsed| parsed.and_then(Parsed::first)).collect(), None);
    };
    let tried = (last - YEARS_TRIED..=last).map(|year| (from_year(read, parser, year), Some(year)));
    let usable = |times: &[Option<Time>]| times.iter().flatten().filter(|time| **time < written + DAY).count();
    tried.max_by_key(|(times, _)| usable(times)).unwrap_or_default()
}

/// Each time is in the year that brings it nearest to the one before.
fn from_year(read: &[Option<Parsed>], parser: &TimeParser, first: i16) -> Vec<Option<Time>> {
    let mut before = None;
    let place = |parsed: &Option<Parsed>| {
        let Parsed::Yearless(yearless) = (*parsed)? else { return (*parsed)?.first() };
        let year = before.map_or(Some(first), |(year, before): (i16, Time)| {
            let distance =
                |year: &i16| Some((parser.in_year(yearless.without_leap_day(), *year)?.first()? - before).abs());
            (year - 1..=year + 1).min_by_key(|year| distance(year).unwrap_or(Time::MAX))
        })?;
        let time = parser.in_year(yearless, year)?.first()?;
        before = Some((year, time));
        Some(time)
    };
    read.iter().map(place).collect()
}
