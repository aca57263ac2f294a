//! Times in a strftime pattern. `jiff` parses; this makes it as forgiving as Python's `strptime`, where most users'
//! patterns come from.

use jiff::civil::{Date, Time, date};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::{Offset, TimeZone};

use super::zone::is_abbreviation;
use super::{ANY_YEAR, MICROS_PER_SECOND, WrittenTime, ZoneSuffix};

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    /// The pattern once for each way to write its zone, with the offset that a literal there implies.
    spellings: Vec<(String, Option<Offset>)>,
    /// Whether it has `%Z`.
    names_zone: bool,
    example: String,
}

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self, String> {
        let refuse = |what: &str| {
            format!(
                "{pattern:?} {what}; use auto, unix_s, unix_ms, unix_us, unix_ns, excel or a strftime pattern such as \
                 \"%d/%m/%Y %H:%M:%S\""
            )
        };
        if !pattern.contains('%') {
            return Err(refuse("is not a time format"));
        }
        let spell = |offset, name| {
            let words =
                [("%z", offset), ("%:z", offset), ("%Z", name), ("%x", "%D"), ("%X", "%T"), ("%c", "%a %b %e %T %Y")];
            let replace = |part: &str| words.iter().fold(part.to_owned(), |part, (from, to)| part.replace(from, to));
            pattern.split("%%").map(replace).collect::<Vec<_>>().join("%%")
        };
        let utc = Some(Offset::UTC);
        let (named, mut spellings) = (utc.filter(|_| spell("", "") != spell("", "UTC")), Vec::new());
        for name in ["UTC", "GMT"] {
            for (offset, implied) in [("%z", named), ("%:z", named), ("Z", utc), ("%:::z", named)] {
                let spelling = spell(offset, name);
                if spellings.iter().all(|(known, _)| *known != spelling) {
                    spellings.push((spelling, implied));
                }
            }
        }
        let sample = date(2026, 3, 24).at(15, 4, 5, 123_456_000).to_zoned_datetime(TimeZone::UTC);
        let example = sample.and_then(|sample| strtime::format(&spellings[0].0, &sample));
        let example = example.map_err(|error| refuse(&format!("is not a valid pattern ({error})")))?;
        let pattern = Self { spellings, names_zone: named.is_some(), example };
        match pattern.parse(&pattern.example) {
            Some(_) => Ok(pattern),
            None => Err(refuse("cannot read the times that it writes")),
        }
    }

    pub fn example(&self) -> &str {
        &self.example
    }

    pub fn parse<'a>(&self, text: &'a str) -> Option<WrittenTime<'a>> {
        self.parse_in_utc(text, None).or_else(|| {
            // `jiff` reads no abbreviations, so each word that could be one is replaced with UTC in turn.
            let words = text.split(|it: char| !it.is_ascii_alphabetic());
            let mut names = words.filter(|word| self.names_zone && is_abbreviation(word)).take(4);
            names.find_map(|name| self.parse_in_utc(&text.replacen(name, "UTC", 1), Some(name)))
        })
    }

    /// `abbreviation` is what stood in the place of `UTC`.
    fn parse_in_utc<'a>(&self, text: &str, abbreviation: Option<&'a str>) -> Option<WrittenTime<'a>> {
        let in_utc = |instant| WrittenTime::new(Offset::UTC.to_datetime(instant), ZoneSuffix::Offset(Offset::UTC));
        let (parts, implied) = self
            .spellings
            .iter()
            .find_map(|(pattern, implied)| Some((strtime::parse(pattern, text).ok()?, *implied)))?;
        if let Some(instant) = parts.timestamp() {
            return Some(in_utc(instant));
        }
        let [hour, minute, second] = [parts.hour(), parts.minute(), parts.second()].map(|part| part.unwrap_or(0));
        let time = Time::new(hour, minute, second, parts.subsec_nanosecond().unwrap_or(0)).ok()?;
        let civil = date_of(&parts)?.to_datetime(time);
        let has_year = parts.year().or(parts.iso_week_year()).is_some();
        let zone = match (parts.offset(), abbreviation, implied, parts.iana_time_zone()) {
            (Some(offset), ..) | (_, None, Some(offset), _) => ZoneSuffix::Offset(offset),
            (_, Some(name), ..) => ZoneSuffix::Abbreviation(name),
            (.., Some(name)) => {
                return Some(in_utc(TimeZone::get(name).ok()?.to_timestamp(civil).ok().filter(|_| has_year)?));
            }
            _ => ZoneSuffix::Nothing,
        };
        Some(WrittenTime { civil, has_year, zone })
    }
}

/// For a number that was read as seconds, such as 20260302: a pattern that reads it as a date of 2010 to 2039.
pub(super) fn pattern_for_digits(micros: i64) -> Option<&'static str> {
    let seconds = Some(micros / MICROS_PER_SECOND).filter(|_| micros % MICROS_PER_SECOND == 0)?;
    // As a number, 03022026 loses its zero.
    let digits = if seconds < 1_000_000 { seconds.to_string() } else { format!("{seconds:08}") };
    let fits = |pattern: &&str| {
        let date = strtime::parse(pattern, &digits).ok().and_then(|parts| date_of(&parts));
        date.is_some_and(|date| (2010..2040).contains(&date.year()) && date.strftime(pattern).to_string() == digits)
    };
    ["%Y%m%d", "%m%d%Y", "%d%m%Y", "%y%m%d", "%Y%m"].into_iter().find(fits)
}

fn date_of(parts: &BrokenDownTime) -> Option<Date> {
    let year = parts.year().unwrap_or(ANY_YEAR);
    let has_week = parts.iso_week().or(parts.sunday_based_week()).or(parts.monday_based_week()).is_some();
    match (parts.day(), parts.day_of_year()) {
        (None, Some(day)) => Date::new(year, 1, 1).and_then(|first| first.with().day_of_year(day).build()),
        (None, None) if has_week => parts.to_date(),
        (day, _) => Date::new(year, parts.month().unwrap_or(1), day.unwrap_or(1)),
    }
    .ok()
}
