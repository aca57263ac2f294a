//! Event time, durations and ticks.

use std::fmt;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer};

/// Microseconds since the Unix epoch. The extremes stand for the infinities.
pub type Time = i64;

/// Before every event.
pub const MINUS_INFINITY: Time = Time::MIN;
/// After every event.
pub const INFINITY: Time = Time::MAX;

/// Tick `n` holds the records that arrive in `[n·length, (n+1)·length)`.
pub type Tick = i64;

/// The earliest of some deadlines.
pub(crate) fn earliest<const N: usize>(deadlines: [Option<i64>; N]) -> Option<i64> {
    deadlines.into_iter().flatten().min()
}

const DAY_MICROS: i64 = 86_400_000_000;
/// Largest first, so that a duration prints in the largest unit that divides it.
const UNITS: [(&str, i64); 6] =
    [("d", DAY_MICROS), ("h", 3_600_000_000), ("m", 60_000_000), ("s", 1_000_000), ("ms", 1_000), ("us", 1)];

/// A length of time, written as a whole number and a unit, such as `90s`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, schemars::JsonSchema)]
#[schemars(with = "String", title = "Duration", extend("pattern" = "^[0-9]+(us|ms|s|m|h|d)$"))]
pub struct Duration(i64);

impl Duration {
    /// No time at all.
    pub const ZERO: Self = Self(0);
    /// About 10,000 years: a time plus a few durations cannot overflow.
    pub const MAX: Self = Self(3_650_000 * DAY_MICROS);
    /// About 100 years: the bounds of a window or tick stay within four-digit years.
    pub const MAX_WINDOW: Self = Self(36_500 * DAY_MICROS);

    /// A duration in microseconds, clamped between zero and [`Duration::MAX`].
    pub const fn from_micros(micros: i64) -> Self {
        match micros {
            ..0 => Self::ZERO,
            _ if micros > Self::MAX.0 => Self::MAX,
            _ => Self(micros),
        }
    }

    /// A duration in seconds.
    pub const fn from_secs(seconds: i64) -> Self {
        Self::from_micros(seconds.saturating_mul(1_000_000))
    }

    /// The length in microseconds.
    pub const fn micros(self) -> i64 {
        self.0
    }

    /// The tick of this length that holds `time`.
    #[doc(hidden)]
    pub const fn tick_of(self, time: Time) -> Tick {
        time.div_euclid(self.0)
    }

    /// The clock of a tick of this length, which is its end.
    #[doc(hidden)]
    pub const fn clock_of(self, tick: Tick) -> Time {
        tick.saturating_add(1).saturating_mul(self.0)
    }

    /// The first tick of this length whose clock is at least `clock`.
    #[doc(hidden)]
    pub const fn first_tick_reaching(self, clock: Time) -> Tick {
        self.tick_of(clock.saturating_sub(1))
    }
}

impl From<Duration> for std::time::Duration {
    fn from(duration: Duration) -> Self {
        Self::from_micros(duration.0.unsigned_abs())
    }
}

impl std::str::FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        let scale = UNITS.iter().find(|(name, _)| *name == unit).filter(|_| !digits.is_empty());
        let Some((_, scale)) = scale else {
            return Err(format!(
                "{text:?} is not a duration; write a whole number and one of us, ms, s, m, h, d, such as \"90s\""
            ));
        };
        let micros = digits.parse::<i64>().ok().and_then(|amount| amount.checked_mul(*scale));
        micros
            .filter(|micros| *micros <= Self::MAX.0)
            .map(Self)
            .ok_or_else(|| format!("{text:?} is too long; write at most \"{}\"", Self::MAX))
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNITS.iter().find(|(_, scale)| self.0 != 0 && self.0 % scale == 0) {
            Some((unit, scale)) => write!(out, "{}{unit}", self.0 / scale),
            None => out.write_str("0s"),
        }
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, str::parse)
    }
}

/// Deserializes a length of time with `parse`.
pub(crate) fn from_text<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: fn(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    struct Text<T>(fn(&str) -> Result<T, String>);
    impl<T> Visitor<'_> for Text<T> {
        type Value = T;
        fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
            out.write_str("a duration in quotes, such as \"90s\"")
        }
        fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
            self.0(text).map_err(E::custom)
        }
    }
    deserializer.deserialize_str(Text(parse))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_print_as_they_parse() {
        for text in ["0s", "1us", "1500ms", "90s", "5m", "36h", "7d"] {
            assert_eq!(text.parse::<Duration>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn bad_durations_are_refused() {
        for text in ["", "5", "s", "1.5s", "-1s", "5 m", "5min", "99999999999999999999d", "3650001d"] {
            assert!(text.parse::<Duration>().is_err(), "{text}");
        }
    }

    #[test]
    fn ticks_round_down_before_the_epoch() {
        let length = Duration::from_micros(10);
        assert_eq!([-11, -10, -1, 0, 9].map(|time| length.tick_of(time)), [-2, -1, -1, 0, 0]);
        assert_eq!([10, 11].map(|clock| length.first_tick_reaching(clock)), [0, 1]);
    }
}
