//! Common spellings of dates beside ISO 8601: those with the year first, a month's name, or dots.
//!
//! `03/02/2026` is never read, not even where one number is over 12: reading only those would keep an arbitrary part
//! of a file.

use jiff::civil::{Date, Time};

use super::{ANY_YEAR, WrittenTime, ZoneSuffix, iso};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

pub(super) fn parse(text: &str) -> Option<WrittenTime<'_>> {
    let text = text.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(text);
    let mut tokens = Tokens(text);
    if name_index(&WEEKDAYS, tokens.next().0).is_none() {
        tokens = Tokens(text);
    }
    let [(first, mark), (second, second_mark)] = [tokens.next(), tokens.next()];
    let month = |word| name_index(&MONTHS, word).map(|index| index as i8 + 1);
    if let Some((month, day)) = month(first).zip(Some(second)).or(month(second).zip(Some(first)))
        && let Some((time, rest)) = time_of_day(tokens.0)
    {
        return with_year_last(month, day_of_month(day)?, time, rest);
    }
    let (third, gap) = tokens.next();
    let (year, month, day) = match (month(first), month(second)) {
        (Some(month), _) => (third, month, second),
        (_, Some(month)) if first.len() == 4 && third.len() <= 2 => (first, month, third),
        (_, Some(month)) => (third, month, first),
        _ if mark != second_mark => return None,
        _ if first.len() == 4 && matches!(mark, "/" | "." | "-" | ":") => (first, small(second)?, third),
        _ if mark == "." => (third, small(second)?, first),
        _ => return None,
    };
    let date = Date::new(full_year(year)?, month, day_of_month(day)?).ok()?;
    if tokens.0.is_empty() {
        return matches!(gap, "" | ".").then_some(WrittenTime::new(date.into(), ZoneSuffix::Nothing));
    }
    let (time, rest) = time_of_day(tokens.0.strip_prefix("at ").or(tokens.0.strip_prefix("@ ")).unwrap_or(tokens.0))?;
    Some(WrittenTime::new(date.to_datetime(time), iso::zone(rest)?))
}

/// As C, Java and `date` write it, with the year at the very end, or as syslog does, with none.
fn with_year_last(month: i8, day: i8, time: Time, rest: &str) -> Option<WrittenTime<'_>> {
    let (before, last) = rest.rsplit_once(' ').unwrap_or(("", rest));
    let (year, zone) = (full_year(last), if full_year(last).is_some() { before } else { rest });
    let civil = Date::new(year.unwrap_or(ANY_YEAR), month, day).ok()?.to_datetime(time);
    Some(WrittenTime { civil, has_year: year.is_some(), zone: iso::zone(zone)? })
}

fn full_year(digits: &str) -> Option<i16> {
    digits.parse().ok().filter(|_| digits.len() == 4 && !digits.starts_with(['+', '-']))
}

fn day_of_month(day: &str) -> Option<i8> {
    small(["st", "nd", "rd", "th"].iter().find_map(|suffix| day.strip_suffix(suffix)).unwrap_or(day))
}

/// What to try, if `text` starts with a date whose order of day and month cannot be told.
pub(super) fn advice(text: &str) -> Option<String> {
    let mut tokens = Tokens(text);
    let [(first, mark), (second, _), (year, gap)] = [tokens.next(), tokens.next(), tokens.next()];
    small(first).and(small(second)).filter(|_| matches!(mark, "/" | "-") && year.parse::<u16>().is_ok())?;
    let has_meridiem = tokens.0.to_ascii_uppercase().ends_with('M');
    let (hour, meridiem) = if has_meridiem { ("%I", " %p") } else { ("%H", "") };
    let time = match tokens.0.matches(':').count() {
        0 => String::new(),
        1 => format!("{gap}{hour}:%M{meridiem}"),
        _ => format!("{gap}{hour}:%M:%S{meridiem}"),
    };
    let rest = format!("{mark}{}{time}", if year.len() == 2 { "%y" } else { "%Y" });
    Some(format!(
        "the order of day and month cannot be told; set time_format = \"%d{mark}%m{rest}\" or \"%m{mark}%d{rest}\""
    ))
}

struct Tokens<'a>(&'a str);

impl<'a> Tokens<'a> {
    /// The next run of letters and digits, and the punctuation after it.
    fn next(&mut self) -> (&'a str, &'a str) {
        (self.take(|byte| byte.is_ascii_alphanumeric()), self.take(|byte| b" ,./-:".contains(&byte)))
    }

    fn take(&mut self, belongs: impl Fn(u8) -> bool) -> &'a str {
        let taken;
        (taken, self.0) = self.0.split_at(self.0.bytes().take_while(|&byte| belongs(byte)).count());
        taken
    }

    fn digits_after(&mut self, marks: &[char]) -> Option<&'a str> {
        self.0 = self.0.strip_prefix(marks)?;
        Some(self.take(|byte| byte.is_ascii_digit()))
    }
}

/// The name that `word` is, or is the first three or more letters of.
fn name_index(names: &[&str], word: &str) -> Option<usize> {
    let is_start_of = |name: &&str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    names.iter().position(is_start_of).filter(|_| word.len() >= 3)
}

fn small(digits: &str) -> Option<i8> {
    digits.parse().ok().filter(|_| digits.len() <= 2)
}

/// `9:05`, `09:05:30.25` or `9:05 PM`, and what follows it.
fn time_of_day(text: &str) -> Option<(Time, &str)> {
    let two_digits = |digits: &str| small(digits).filter(|_| digits.len() == 2);
    let mut tokens = Tokens(text);
    let mut hour = small(tokens.take(|byte| byte.is_ascii_digit()))?;
    let minute = two_digits(tokens.digits_after(&[':'])?)?;
    let (mut second, mut nanos) = (0, 0);
    if let Some(digits) = tokens.digits_after(&[':']) {
        second = two_digits(digits)?;
        // Java's loggers and SQL Server may put a colon before the milliseconds.
        let has_millis = tokens.0.bytes().skip(1).take_while(u8::is_ascii_digit).count() == 3;
        if let Some(digits) = tokens.digits_after(if has_millis { &['.', ',', ':'] } else { &['.', ','] }) {
            nanos = iso::nanoseconds(Some(digits.as_bytes()).filter(|digits| !digits.is_empty())?);
        }
    }
    let mut rest = tokens.0.trim_start();
    if let Some((meridiem @ ("AM" | "am" | "PM" | "pm"), after)) = rest.split_at_checked(2) {
        hour = (1..=12).contains(&hour).then_some(hour % 12)? + if meridiem.starts_with(['P', 'p']) { 12 } else { 0 };
        rest = after;
    }
    Some((Time::new(hour, minute, second, nanos).ok()?, rest))
}
