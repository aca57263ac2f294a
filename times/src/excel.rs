//! A spreadsheet's day numbers: local days since 30 December 1899, with the time of day as a fraction.

use std::ops::Range;

use jiff::SignedDuration;
use jiff::civil::date;

use super::unix::{self, Unit};
use super::{MICROS_PER_SECOND, WrittenTime, ZoneSuffix};

/// The years 1990 to 2059.
const LIKELY_DAYS: Range<i64> = 32_874..58_441;
/// Spreadsheets disagree on the days before 1 March 1900, as Excel counts a 29 February there.
const FIRST_DAY: i64 = 61;

/// Whether a number that gave this time as seconds could well be a day number.
pub(super) fn is_likely(micros: i64) -> bool {
    LIKELY_DAYS.contains(&(micros / MICROS_PER_SECOND))
}

pub(super) fn parse(text: &str) -> Option<WrittenTime<'static>> {
    const PARTS: i128 = 1_000_000_000_000;
    // Seconds are converted to millionths, so with `e6` the result is in units of 10^-12 days.
    let parts = i128::from(unix::to_micros(&format!("{}e6", text.replace(',', ".")), Some(Unit::Seconds))?);
    // Rounded, since 10:00 is 0.41666 of a day. A spreadsheet shows milliseconds at most.
    let millis = i64::try_from((parts * 86_400_000 + PARTS / 2) / PARTS).ok()?;
    let civil = date(1899, 12, 30).at(0, 0, 0, 0).checked_add(SignedDuration::from_millis(millis)).ok()?;
    (parts >= i128::from(FIRST_DAY) * PARTS).then_some(WrittenTime::new(civil, ZoneSuffix::Nothing))
}
