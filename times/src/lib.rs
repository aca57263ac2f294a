//! Times as text: read into microseconds since the Unix epoch, and written as RFC 3339.

mod iso;
mod number;
mod pattern;
mod spelled;
mod write;
mod zone;

use std::ops::RangeInclusive;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use number::Unit;
use pattern::Pattern;
pub use write::write_time;
pub use zone::zone_named;

const YEARS: RangeInclusive<i16> = 1000..=9000;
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
    Pattern(Pattern),
}

/// A time as it was written.
struct Reading {
    civil: DateTime,
    offset: Option<Offset>,
}

/// `auto`, in UTC.
impl Default for TimeParser {
    fn default() -> Self {
        Self { form: Form::Auto, zone: TimeZone::UTC }
    }
}

impl TimeParser {
    /// `format` is `auto`, `unix_s`, `unix_ms`, `unix_us`, `unix_ns` or a strftime pattern. `zone` is that of times
    /// written without one. The error says what is wrong with the format and what to try.
    pub fn new(format: &str, zone: TimeZone) -> Result<Self, String> {
        let form = match format {
            "auto" => Form::Auto,
            "unix_s" => Form::Unix(Unit::Seconds),
            "unix_ms" => Form::Unix(Unit::Millis),
            "unix_us" => Form::Unix(Unit::Micros),
            "unix_ns" => Form::Unix(Unit::Nanos),
            pattern => Form::Pattern(Pattern::new(pattern)?),
        };
        Ok(Self { form, zone })
    }

    /// Microseconds since the Unix epoch, rounded down. `None` if it is no time of the years 1000 to 9000.
    #[inline]
    pub fn parse(&self, text: &str) -> Option<i64> {
        let common = match self.form {
            Form::Auto => number::parse_common(text, None).or_else(|| iso::parse_common(text)),
            Form::Unix(unit) => number::parse_common(text, Some(unit)),
            Form::Pattern(_) => None,
        };
        common.or_else(|| self.parse_any(text))
    }

    fn parse_any(&self, text: &str) -> Option<i64> {
        let trimmed = text.trim_ascii();
        match &self.form {
            Form::Unix(unit) => number::parse(trimmed, Some(*unit)),
            Form::Pattern(pattern) => self.resolve(pattern.parse(text).or_else(|| pattern.parse(trimmed))?),
            Form::Auto => match iso::parse(trimmed) {
                Some(reading) => self.resolve(reading),
                None => number::parse(trimmed, None).or_else(|| self.resolve(spelled::parse(trimmed)?)),
            },
        }
    }

    /// The instant at which the zone's clocks show what those of UTC do at `micros`.
    pub fn in_zone(&self, micros: i64) -> Option<i64> {
        let civil = Offset::UTC.to_datetime(jiff::Timestamp::from_microsecond(micros).ok()?);
        self.resolve(Reading { civil, offset: None })
    }

    /// Writes a whole number of milliseconds since the Unix epoch as a JSON number in the format's unit.
    pub fn write_millis(&self, millis: &str, out: &mut String) {
        out.push_str(millis);
        out.push_str(match self.form {
            Form::Unix(Unit::Seconds) => "e-3",
            Form::Unix(Unit::Micros) => "000",
            Form::Unix(Unit::Nanos) => "000000",
            Form::Unix(Unit::Millis) | Form::Auto | Form::Pattern(_) => "",
        });
    }

    /// What to try for a `text` that [`parse`](Self::parse) refused.
    pub fn advice(&self, text: &str) -> String {
        match &self.form {
            Form::Unix(_) => "expected a number that falls in the years 1000 to 9000; check time_format".to_owned(),
            Form::Pattern(pattern) => format!("time_format expects a time like {:?}", pattern.example()),
            Form::Auto => spelled::advice(text.trim_ascii()).unwrap_or_else(|| {
                "write a time of the years 1000 to 9000 like 2026-03-02T10:04:00Z, or set time_format".to_owned()
            }),
        }
    }

    fn resolve(&self, Reading { civil, offset }: Reading) -> Option<i64> {
        if !YEARS.contains(&civil.year()) {
            return None;
        }
        let instant = match offset {
            Some(offset) => offset.to_timestamp(civil),
            // The first of a repeated hour, and the offset from before a gap.
            None => self.zone.to_ambiguous_timestamp(civil).compatible(),
        }
        .ok()?;
        Some(instant.as_second() * MICROS_PER_SECOND + i64::from(instant.subsec_nanosecond().div_euclid(1000)))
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
                assert_eq!(parser.parse(&text), parser.parse_any(&text), "{text}");
                read += usize::from(iso::parse_common(&text).is_some());
            }
        }
        assert!(read > 300, "{read}");
    }
}
