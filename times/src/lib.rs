//! Times as text: read into microseconds since the Unix epoch, and written as RFC 3339.
//!
//! Sources and conditions must read a value alike, and this is the one crate that both depend on. So it also holds
//! the two other things that they share: [`Decimal`] and [`Item`].

mod decimal;
mod excel;
mod iso;
mod list;
mod pattern;
mod spelled;
mod unix;
mod write;
mod year;
mod zone;

use std::ops::RangeInclusive;

pub use decimal::Decimal;
use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
pub use list::Item;
use pattern::Pattern;
use unix::Unit;
pub use write::write_time;
pub use year::Yearless;
pub use zone::zone_named;

const YEARS: RangeInclusive<i16> = 1000..=9000;
/// Stands in for a year that is not written. It is a leap year.
const ANY_YEAR: i16 = 2024;
const MICROS_PER_SECOND: i64 = 1_000_000;

/// Reads the times of one source.
#[derive(Clone, Debug)]
pub struct TimeParser {
    form: Form,
    zone: TimeZone,
}

#[derive(Clone, Debug)]
enum Form {
    Auto,
    Unix(Unit),
    Excel,
    Pattern(Pattern),
}

/// What a text says of a time. All times are microseconds since the Unix epoch, rounded down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parsed {
    /// An unambiguous time.
    Exact(i64),
    /// A local time that occurred twice, because the zone's clocks went back. The earlier comes first.
    Repeated([i64; 2]),
    /// A number, read as seconds. It is so small that it may be a spreadsheet's day number instead.
    MaybeDays(i64),
    /// A time without a year; see [`TimeParser::in_year`].
    Yearless(Yearless),
}

/// A time as it was written.
struct WrittenTime<'a> {
    /// In [`ANY_YEAR`] if it has none.
    civil: DateTime,
    has_year: bool,
    zone: ZoneSuffix<'a>,
}

/// What a time says of its zone.
#[derive(Clone, Copy)]
enum ZoneSuffix<'a> {
    Nothing,
    Offset(Offset),
    Abbreviation(&'a str),
}

impl<'a> WrittenTime<'a> {
    fn new(civil: DateTime, zone: ZoneSuffix<'a>) -> Self {
        Self { civil, has_year: true, zone }
    }
}

impl Parsed {
    /// The time, where no other record helps to decide: the earlier of two, and none without a year.
    pub fn first(self) -> Option<i64> {
        match self {
            Self::Exact(time) | Self::Repeated([time, _]) | Self::MaybeDays(time) => Some(time),
            Self::Yearless(_) => None,
        }
    }
}

/// `auto`, in UTC.
impl Default for TimeParser {
    fn default() -> Self {
        Self { form: Form::Auto, zone: TimeZone::UTC }
    }
}

impl TimeParser {
    /// `format` is `auto`, `unix_s`, `unix_ms`, `unix_us`, `unix_ns`, `excel` or a strftime pattern. `zone` is that of
    /// times written without one. The error says what is wrong with the format and what to try.
    pub fn new(format: &str, zone: TimeZone) -> Result<Self, String> {
        let form = match format {
            "auto" => Form::Auto,
            "unix_s" => Form::Unix(Unit::Seconds),
            "unix_ms" => Form::Unix(Unit::Millis),
            "unix_us" => Form::Unix(Unit::Micros),
            "unix_ns" => Form::Unix(Unit::Nanos),
            "excel" => Form::Excel,
            pattern => Form::Pattern(Pattern::new(pattern)?),
        };
        Ok(Self { form, zone })
    }

    /// The time, as [`Parsed::first`] gives it.
    #[inline]
    pub fn parse(&self, text: &str) -> Option<i64> {
        self.read(text)?.first()
    }

    /// `None` if it is no time of the years 1000 to 9000.
    #[inline]
    pub fn read(&self, text: &str) -> Option<Parsed> {
        self.read_common(text).map(Parsed::Exact).or_else(|| self.read_any(text))
    }

    /// A fast path for the usual Unix and ISO times. If it returns `None`, try [`read`](Self::read).
    #[inline(always)]
    pub fn read_common(&self, text: &str) -> Option<i64> {
        match self.form {
            Form::Auto => unix::parse_common(text, None).or_else(|| iso::parse_common(text)),
            Form::Unix(unit) => unix::parse_common(text, Some(unit)),
            Form::Excel | Form::Pattern(_) => None,
        }
    }

    fn read_any(&self, text: &str) -> Option<Parsed> {
        let trimmed = text.trim();
        match &self.form {
            Form::Unix(unit) => unix::parse(trimmed, Some(*unit)).map(Parsed::Exact),
            Form::Excel => self.resolve(excel::parse(trimmed).or_else(|| iso::parse(trimmed))?),
            Form::Pattern(pattern) => self.resolve(pattern.parse(text).or_else(|| pattern.parse(trimmed))?),
            Form::Auto => match (iso::parse(trimmed), trimmed) {
                (Some(written), _) => self.resolve(written),
                (_, text) if text.contains("/Date(") => unix::parse_dotnet(text).map(Parsed::Exact),
                (_, text) => match unix::parse(text, None) {
                    Some(time) if excel::is_likely(time) => Some(Parsed::MaybeDays(time)),
                    Some(time) => Some(Parsed::Exact(time)),
                    None => self.resolve(spelled::parse(text)?),
                },
            },
        }
    }

    /// Reinterprets a time that was read as UTC as a local time of the zone.
    pub fn in_zone(&self, micros: i64) -> Option<i64> {
        let civil = Offset::UTC.to_datetime(jiff::Timestamp::from_microsecond(micros).ok()?);
        self.to_instant(civil, None)?.first()
    }

    /// Whether `micros` is in the second pass of an hour that the zone's clocks repeat.
    pub fn is_repetition(&self, micros: i64) -> bool {
        let civil = jiff::Timestamp::from_microsecond(micros).ok().map(|instant| self.zone.to_datetime(instant));
        let parsed = civil.and_then(|civil| self.to_instant(civil, None));
        matches!(parsed, Some(Parsed::Repeated([_, second])) if second == micros)
    }

    /// For a number that was read as a time in 1970: a `time_format` that would make it a recent one.
    pub fn likely_format(&self, micros: i64) -> Option<&'static str> {
        match self.form {
            Form::Auto | Form::Unix(Unit::Seconds) => pattern::pattern_for_digits(micros),
            Form::Unix(unit) => unix::coarser_unit(micros, unit),
            Form::Excel | Form::Pattern(_) => None,
        }
    }

    /// Writes a whole number of milliseconds since the Unix epoch as a JSON number in the format's unit.
    pub fn write_millis(&self, millis: &str, out: &mut String) {
        out.push_str(millis);
        out.push_str(match self.form {
            Form::Unix(Unit::Seconds) => "e-3",
            Form::Unix(Unit::Micros) => "000",
            Form::Unix(Unit::Nanos) => "000000",
            Form::Unix(Unit::Millis) | Form::Auto | Form::Excel | Form::Pattern(_) => "",
        });
    }

    /// What to try for a `text` that [`parse`](Self::parse) refused.
    pub fn advice(&self, text: &str) -> String {
        let text = text.trim();
        let written = match &self.form {
            Form::Pattern(pattern) => pattern.parse(text),
            Form::Auto => iso::parse(text).or_else(|| spelled::parse(text)),
            Form::Unix(_) | Form::Excel => None,
        };
        if let Some(WrittenTime { civil, zone: ZoneSuffix::Abbreviation(name), .. }) = written
            && zone::abbreviated(&self.zone, name, civil).is_none()
        {
            return format!(
                "the source's `time_zone` is never called {name}; set it to the zone that is meant, such as \
                 \"Europe/Berlin\" for CET, or check time_format"
            );
        }
        match &self.form {
            Form::Unix(_) => match unix::fitting_unit(text) {
                Some(format) => format!("its size suggests time_format = \"{format}\""),
                None => "expected a number that falls in the years 1000 to 9000; check time_format".to_owned(),
            },
            Form::Excel => "expected a spreadsheet's day number, such as 46083.25; check time_format".to_owned(),
            Form::Pattern(pattern) => format!("time_format expects a time like {:?}", pattern.example()),
            Form::Auto => spelled::advice(text).unwrap_or_else(|| {
                "write a time of the years 1000 to 9000 like 2026-03-02T10:04:00Z, or set time_format".to_owned()
            }),
        }
    }

    fn resolve(&self, WrittenTime { civil, has_year, zone }: WrittenTime<'_>) -> Option<Parsed> {
        let offset = match zone {
            ZoneSuffix::Nothing => None,
            ZoneSuffix::Offset(offset) => Some(offset),
            ZoneSuffix::Abbreviation(name) => Some(zone::abbreviated(&self.zone, name, civil)?),
        };
        if has_year { self.to_instant(civil, offset) } else { Some(Parsed::Yearless(Yearless { civil, offset })) }
    }

    fn to_instant(&self, civil: DateTime, offset: Option<Offset>) -> Option<Parsed> {
        let at = |offset: Offset| {
            let instant = offset.to_timestamp(civil).ok().filter(|_| YEARS.contains(&civil.year()))?;
            Some(instant.as_second() * MICROS_PER_SECOND + i64::from(instant.subsec_nanosecond().div_euclid(1000)))
        };
        match offset.map_or_else(
            || self.zone.to_ambiguous_timestamp(civil).offset(),
            |offset| AmbiguousOffset::Unambiguous { offset },
        ) {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Gap { before: offset, .. } => {
                at(offset).map(Parsed::Exact)
            }
            AmbiguousOffset::Fold { before, after } => Some(Parsed::Repeated([at(before)?, at(after)?])),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcut_reads_what_the_full_parser_does_whichever_byte_is_changed() {
        let (parser, mut read) = (TimeParser::default(), 0);
        for sound in ["2024-02-29T23:59:59Z", "1000-01-01T00:00:00.5Z", "9000-12-31T20:04:09.1234567891Z"] {
            for (at, byte) in (0..sound.len()).flat_map(|at| (b' '..=b'z').map(move |byte| (at, byte))) {
                let text = format!("{}{}{}", &sound[..at], char::from(byte), &sound[at + 1..]);
                assert_eq!(parser.read(&text), parser.read_any(&text), "{text}");
                read += usize::from(iso::parse_common(&text).is_some());
            }
        }
        assert!(read > 300, "{read}");
    }
}
