//! Writes times as RFC 3339 without the formatting machinery, since every correlation has several.

use super::MICROS_PER_SECOND;

/// 0001-01-01T00:00:00Z and the last microsecond of 9999. `jiff`'s instants end a day earlier.
const FIRST: i64 = -62_135_596_800 * MICROS_PER_SECOND;
const LAST: i64 = 253_402_300_800 * MICROS_PER_SECOND - 1;

/// Appends a time in UTC, without quotes or trailing zeros. One outside the years 1 to 9999 is moved to their edge.
///
/// ```
/// let mut out = Vec::new();
/// corrflow_times::write_time(1_772_445_840_100_000, &mut out);
/// assert_eq!(out, b"2026-03-02T10:04:00.1Z");
/// ```
pub fn write_time(micros: i64, out: &mut Vec<u8>) {
    let since_first = micros.clamp(FIRST, LAST).abs_diff(FIRST);
    let (seconds, fraction) = (since_first / 1_000_000, (since_first % 1_000_000) as u32);
    let (year, month, day) = civil_date((seconds / 86_400) as u32);
    let second = (seconds % 86_400) as u32;
    let mut text = *b"0000-00-00T00:00:00.000000Z";
    let mut put = |at: usize, value: u32| {
        text[at] += (value / 10) as u8;
        text[at + 1] += (value % 10) as u8;
    };
    put(0, year / 100);
    put(2, year % 100);
    put(5, month);
    put(8, day);
    put(11, second / 3600);
    put(14, second / 60 % 60);
    put(17, second % 60);
    put(20, fraction / 10_000);
    put(22, fraction / 100 % 100);
    put(24, fraction % 100);
    let end = if fraction == 0 { 19 } else { 26 - text[..26].iter().rev().take_while(|&&digit| digit == b'0').count() };
    text[end] = b'Z';
    out.extend_from_slice(&text[..=end]);
}

/// The date `days` after 0001-01-01. Years are counted from March, which puts leap days at their ends.
fn civil_date(days: u32) -> (u32, u32, u32) {
    const MARCH_TO_JANUARY: u32 = 306;
    const DAYS_IN_400_YEARS: u32 = 146_097;
    const DAYS_IN_4_YEARS: u32 = 1461;
    let quarter_days = 4 * (days + MARCH_TO_JANUARY) + 3;
    let (century, in_century) = (quarter_days / DAYS_IN_400_YEARS, (quarter_days % DAYS_IN_400_YEARS) | 3);
    let (year, day_of_year) = (100 * century + in_century / DAYS_IN_4_YEARS, in_century % DAYS_IN_4_YEARS / 4);
    // From March on, every five months have 153 days.
    let (month, day) = ((5 * day_of_year + 2) / 153, (5 * day_of_year + 2) % 153 / 5 + 1);
    if month < 10 { (year, month + 3, day) } else { (year + 1, month - 9, day) }
}
