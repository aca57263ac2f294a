//! ISO 8601 dates and times, extended or basic, with a calendar or week date.
//!
//! `jiff` checks the calendar. Its own parsers each want one kind of value, such as an instant or a civil time, and
//! trying them in turn would build an error for nearly every record.

use jiff::civil::{Date, ISOWeekDate, Time, Weekday};
use jiff::tz::Offset;

use super::zone::is_abbreviation;
use super::{MICROS_PER_SECOND, WrittenTime, YEARS, ZoneSuffix};

/// Reads only times like `2026-03-02T10:04:00.5Z`, which most are, into microseconds since the Unix epoch.
#[inline]
pub(super) fn parse_common(text: &str) -> Option<i64> {
    const SHAPE: &[u8; 19] = b"0000-00-00T00:00:00";
    let (head, [fraction @ .., b'Z']) = text.as_bytes().split_first_chunk::<19>()? else { return None };
    let digits: [u8; 19] = std::array::from_fn(|at| head[at] ^ SHAPE[at]);
    let fits = (0..SHAPE.len()).fold(true, |fits, at| fits & (digits[at] <= if SHAPE[at] == b'0' { 9 } else { 0 }));
    let micros = match fits.then_some(fraction)? {
        [] => 0,
        [b'.', digits @ ..] if !digits.is_empty() && digits.iter().all(u8::is_ascii_digit) => {
            nanoseconds(digits) / 1000
        }
        _ => return None,
    };
    let two = |at: usize| (digits[at] * 10 + digits[at + 1]) as i8;
    let (year, [hour, minute, second]) =
        (i16::from(two(0)) * 100 + i16::from(two(2)), [11, 14, 17].map(two).map(i64::from));
    (YEARS.contains(&year) && hour < 24 && minute < 60 && second < 60).then_some(())?;
    let midnight = Date::new(year, two(5), two(8)).ok()?.duration_since(Date::constant(1970, 1, 1)).as_secs();
    Some((midnight + hour * 3600 + minute * 60 + second) * MICROS_PER_SECOND + i64::from(micros))
}

pub(super) fn parse(text: &str) -> Option<WrittenTime<'_>> {
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    // Other lengths are Unix times. Ten digits could be either in the 2030s, and are taken as Unix seconds.
    let is_packed = matches!(digits, 8 | 12 | 14 | 17) && starts_with_year(text.as_bytes());
    let mut cursor = Cursor(text.as_bytes());
    (digits <= 8 || is_packed).then_some(())?;
    let date = cursor.date()?;
    // A table of floats writes the date 20260302 as 20260302.0.
    if cursor.0.is_empty() || is_packed && cursor.0 == b".0" {
        return (is_packed || digits < 8).then_some(WrittenTime::new(date.into(), ZoneSuffix::Nothing));
    }
    (digits > 8 || cursor.take(b"T t_")).then_some(())?;
    let time = cursor.time(digits == 17)?;
    Some(WrittenTime::new(date.to_datetime(time), zone(&text[text.len() - cursor.0.len()..])?))
}

/// Whether the digits start with a year from 1900 to 2099.
#[inline]
pub(super) fn starts_with_year(digits: &[u8]) -> bool {
    matches!(digits, [b'1', b'9', ..] | [b'2', b'0', ..])
}

/// What may follow a time of day: nothing, an offset or a zone's abbreviation.
pub(super) fn zone(text: &str) -> Option<ZoneSuffix<'_>> {
    match text.trim_start() {
        "" => Some(ZoneSuffix::Nothing),
        "Z" | "z" | "UT" | "UTC" | "GMT" | "utc" => Some(ZoneSuffix::Offset(Offset::UTC)),
        name if is_abbreviation(name) => Some(ZoneSuffix::Abbreviation(name)),
        text => {
            let mut cursor = Cursor(text.strip_prefix("UTC").or(text.strip_prefix("GMT")).unwrap_or(text).as_bytes());
            let offset = cursor.offset()?;
            // A name after the offset adds nothing, nor does the monotonic clock that Go appends.
            let rest = &text[text.len() - cursor.0.len()..];
            let rest = rest.split_once(" m=").map_or(rest, |(rest, _)| rest);
            let is_name = matches!(rest.as_bytes(), [] | [b'[', .., b']'] | [b' ', b'(', .., b')'])
                || rest.strip_prefix(' ').is_some_and(is_abbreviation);
            is_name.then_some(ZoneSuffix::Offset(offset))
        }
    }
}

/// The nanoseconds that the digits after a decimal mark stand for.
pub(super) fn nanoseconds(digits: &[u8]) -> i32 {
    (0..9).fold(0, |nanos, at| nanos * 10 + digits.get(at).map_or(0, |digit| i32::from(digit - b'0')))
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    #[inline(always)]
    fn take(&mut self, any_of: &[u8]) -> bool {
        let found = self.0.first().is_some_and(|first| any_of.iter().any(|byte| byte == first));
        self.0 = &self.0[usize::from(found)..];
        found
    }

    #[inline(always)]
    fn two_digits(&mut self) -> Option<i8> {
        let [tens @ b'0'..=b'9', ones @ b'0'..=b'9', rest @ ..] = self.0 else { return None };
        self.0 = rest;
        Some(((tens - b'0') * 10 + (ones - b'0')) as i8)
    }

    fn at_digit(&self) -> bool {
        self.0.first().is_some_and(u8::is_ascii_digit)
    }

    fn date(&mut self) -> Option<Date> {
        let year = i16::from(self.two_digits()?) * 100 + i16::from(self.two_digits()?);
        let extended = self.take(b"-");
        if self.take(b"W") {
            let week = self.two_digits()?;
            let has_day = if extended { self.take(b"-") } else { self.at_digit() };
            let day = if has_day { self.0.split_off_first()?.wrapping_sub(b'0') as i8 } else { 1 };
            let date = ISOWeekDate::new(year, week, Weekday::from_monday_one_offset(day).ok()?).ok()?;
            return Some(date.date());
        }
        let month = self.two_digits()?;
        (self.take(b"-") == extended).then_some(())?;
        Date::new(year, month, self.two_digits()?).ok()
    }

    /// Hours, minutes and seconds, and whether seconds were written.
    #[inline(always)]
    fn clock(&mut self) -> Option<([i8; 3], bool)> {
        let mut parts = [self.two_digits()?, 0, 0];
        let extended = self.0.first() == Some(&b':');
        for at in 1..3 {
            if !(if extended { self.take(b":") } else { self.at_digit() }) {
                return Some((parts, false));
            }
            parts[at] = self.two_digits()?;
        }
        Some((parts, true))
    }

    /// With `is_packed`, a fraction follows the seconds with no mark.
    fn time(&mut self, is_packed: bool) -> Option<Time> {
        let ([hour, minute, second], has_seconds) = self.clock()?;
        let mut nanos = 0;
        if has_seconds && (is_packed || self.take(b".,")) {
            let len = self.0.iter().take_while(|byte| byte.is_ascii_digit()).count();
            nanos = nanoseconds(self.0.split_off(..len).filter(|digits| !digits.is_empty())?);
        }
        Time::new(hour, minute, second, nanos).ok()
    }

    fn offset(&mut self) -> Option<Offset> {
        let sign = if self.take(b"-") { -1 } else { self.take(b"+").then_some(1)? };
        let [hours, minutes, seconds] = self.clock()?.0.map(i32::from);
        (hours < 24 && minutes < 60 && seconds < 60).then_some(())?;
        Offset::from_seconds(sign * (hours * 3600 + minutes * 60 + seconds)).ok()
    }
}
