//! Guesses the year of times that have none, from when their file was last written.

use std::path::Path;

use corrflow_connectors::{Parsed, TimeParser, Yearless};
use corrflow_dataflows::Time;

const DAY: Time = 86_400_000_000;
/// A leap year comes within so many.
const YEARS_TRIED: i16 = 9;

pub(super) fn last_written(file: &Path) -> Time {
    let modified = file.metadata().and_then(|metadata| metadata.modified()).ok();
    modified.and_then(|at| at.try_into().ok()).unwrap_or_else(jiff::Timestamp::now).as_microsecond()
}

/// The year of the first of a file's times, if they have none.
pub(in crate::commands) fn first_year(read: &[Option<Parsed>], parser: &TimeParser, file: &Path) -> Option<i16> {
    place(read, parser, last_written(file)).1
}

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

/// The times that a replay would read with `year = first`.
fn from_year(read: &[Option<Parsed>], parser: &TimeParser, first: i16) -> Vec<Option<Time>> {
    let (mut last, mut before_gap) = (None, None);
    let place = |parsed: &Option<Parsed>| {
        let Parsed::Yearless(written) = (*parsed)? else { return (*parsed)?.first() };
        let year = last.map_or(Some(first), |last| parser.year_after(written, last, before_gap))?;
        let time = parser.in_year(written, year)?.first()?;
        before_gap = last.replace(time).filter(|last| Yearless::is_gap(time, *last)).or(before_gap);
        Some(time)
    };
    read.iter().map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_was_silent_for_seven_months_stays_in_order_as_in_a_replay() {
        let parser = TimeParser::default();
        let read = ["Jan 10 10:00:00", "Aug 20 10:00:00"].map(|text| parser.read(text));
        let times = ["2026-01-10T10:00:00Z", "2026-08-20T10:00:00Z"].map(|text| parser.parse(text));
        assert_eq!(place(&read, &parser, parser.parse("2026-09-01").unwrap()), (times.to_vec(), Some(2026)));
    }
}
