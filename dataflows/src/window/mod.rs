//! The kinds of window, and the arithmetic that decides which windows hold an event and when it is too late.

mod calendar;

use std::fmt;

use jiff::tz::TimeZone;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::event::{Duration, INFINITY, MINUS_INFINITY, Time, from_text};
use calendar::Period;

pub(crate) use calendar::Calendar;

/// The most sliding windows that one event may fall in.
const MAX_WINDOWS_PER_EVENT: i64 = 10_000;

/// The times from `start` up to, but not including, `end`. Windows sort by their end, the order in which they close.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Window {
    /// The first time after the window.
    pub end: Time,
    /// The first time in the window.
    pub start: Time,
}

impl Window {
    /// All of time.
    pub const GLOBAL: Self = Self { start: MINUS_INFINITY, end: INFINITY };

    /// Whether `time` is in the window.
    pub fn holds(self, time: Time) -> bool {
        self.start <= time && time < self.end
    }
}

/// How an entity's events are grouped in time. It deserializes from a pipeline's `window` key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Windows {
    /// Back to back, aligned to the Unix epoch.
    Tumbling(Duration),
    /// The days, weeks or months of a zone.
    Calendar(Calendar),
    /// Overlapping, starting at the multiples of `every`.
    Sliding {
        /// The length of each window.
        width: Duration,
        /// The distance between their starts.
        every: Duration,
    },
    /// Events less than this gap apart share a window, from the first to the last plus the gap.
    Session(Duration),
    /// One window around each time of an event of the first role.
    Around {
        /// How far it reaches back.
        before: Duration,
        /// How far it reaches on; at least a microsecond.
        after: Duration,
    },
    /// One window for all time.
    Global,
}

impl Windows {
    /// Events before this time are too late once results due at `settled` are final: one could change such a result.
    #[doc(hidden)]
    pub fn late_before(&self, settled: Time) -> Time {
        if settled == MINUS_INFINITY || settled == INFINITY {
            return settled;
        }
        match self {
            Self::Tumbling(width) => aligned(settled, *width).start,
            Self::Calendar(calendar) => calendar_window(settled, calendar).start,
            Self::Sliding { width, every } => first_sliding(settled, *width, *every).end - every.micros(),
            Self::Session(_) | Self::Around { .. } => settled,
            Self::Global => MINUS_INFINITY,
        }
    }

    /// Whether each time is in exactly one window, whatever the events.
    #[doc(hidden)]
    pub fn tiles(&self) -> bool {
        matches!(self, Self::Tumbling(_) | Self::Calendar(_))
    }

    /// Where windows [tile](Self::tiles) time, the one that holds `time`.
    pub(crate) fn tile(&self, time: Time) -> Window {
        Window { start: self.late_before(time), end: self.first_end(time) }
    }

    /// The length of one window, or a session's gap. A month counts as 31 days, and a global window has none.
    pub fn width(&self) -> Option<Duration> {
        match self {
            Self::Tumbling(width) | Self::Sliding { width, .. } | Self::Session(width) => Some(*width),
            Self::Calendar(calendar) => Some(calendar.length()),
            Self::Around { before, after } => Some(Duration::from_micros(before.micros() + after.micros())),
            Self::Global => None,
        }
    }

    /// The end of the first result that an event at `time` can change.
    #[doc(hidden)]
    pub fn first_end(&self, time: Time) -> Time {
        match self {
            Self::Tumbling(width) => aligned(time, *width).end,
            Self::Calendar(calendar) => calendar_window(time, calendar).end,
            Self::Sliding { width, every } => first_sliding(time, *width, *every).end,
            Self::Session(_) | Self::Around { .. } => time + 1,
            Self::Global => INFINITY,
        }
    }
}

/// The window of this width, aligned to the epoch, that holds `time`.
pub(crate) fn aligned(time: Time, width: Duration) -> Window {
    let start = time - time.rem_euclid(width.micros());
    Window { start, end: start + width.micros() }
}

/// The earliest sliding window that holds `time`.
pub(crate) fn first_sliding(time: Time, width: Duration, every: Duration) -> Window {
    let start = aligned(time - width.micros(), every).end;
    Window { start, end: start + width.micros() }
}

/// The day, week or month that holds `time`. Beyond the calendar's range, they are all of one length.
pub(crate) fn calendar_window(time: Time, calendar: &Calendar) -> Window {
    calendar.bounds(time).map_or_else(|| aligned(time, calendar.length()), |[start, end]| Window { start, end })
}

/// The value of `tumbling`.
#[derive(Clone, Copy)]
enum Width {
    Fixed(Duration),
    Calendar(Period),
}

impl Width {
    fn length(self) -> Duration {
        match self {
            Self::Fixed(width) => width,
            Self::Calendar(period) => period.length(),
        }
    }
}

impl<'de> Deserialize<'de> for Width {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, |text| match (text, text.trim_start_matches(|it: char| it.is_ascii_digit())) {
            ("1w", _) => Ok(Self::Calendar(Period::Week)),
            ("1mo", _) => Ok(Self::Calendar(Period::Month)),
            (_, "w" | "mo") => {
                Err(format!("{text:?} is no calendar window; write \"1w\" or \"1mo\", or a number of days"))
            }
            _ => text.parse().map(Self::Fixed),
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WindowKeys {
    tumbling: Option<Width>,
    zone: Option<String>,
    sliding: Option<Duration>,
    every: Option<Duration>,
    session: Option<Duration>,
    before: Option<Duration>,
    after: Option<Duration>,
}

const FORMS: &str = "{ tumbling = \"5m\" }, { sliding = \"1h\", every = \"5m\" }, { session = \"30m\" }, \
                     { before = \"2h\", after = \"10m\" } or \"global\"";

impl WindowKeys {
    fn check(self) -> Result<Windows, String> {
        let Self { tumbling, zone, sliding, every, session, before, after } = self;
        let period = match tumbling {
            Some(Width::Calendar(period)) => Some(period),
            Some(Width::Fixed(width)) if width == Period::Day.length() && zone.is_some() => Some(Period::Day),
            _ => None,
        };
        let tumbling = tumbling.map(Width::length);
        let lengths = [tumbling, sliding, every, session];
        if lengths.contains(&Some(Duration::ZERO)) {
            return Err("a window cannot be of zero length; write at least \"1us\"".into());
        }
        if lengths.into_iter().chain([before, after]).flatten().any(|length| length > Duration::MAX_WINDOW) {
            return Err(format!("the window is too long; write at most \"{}\", or \"global\"", Duration::MAX_WINDOW));
        }
        if zone.is_some() && period.is_none() {
            return Err(
                "`zone` gives calendar days, weeks or months; write tumbling = \"1d\", \"1w\" or \"1mo\" with it, \
                        or leave it out"
                    .into(),
            );
        }
        match (tumbling, sliding, every, session, before.or(after)) {
            (Some(width), None, None, None, None) => match (period, zone.as_deref().unwrap_or("UTC")) {
                (None, _) => Ok(Windows::Tumbling(width)),
                (Some(period), name) => TimeZone::get(name)
                    .map(|zone| Windows::Calendar(Calendar { period, zone }))
                    .map_err(|_| format!("{name:?} is not a time zone; write an IANA name, such as \"Europe/Paris\"")),
            },
            (None, Some(width), Some(every), None, None) => Self::sliding(width, every),
            (None, Some(_), None, None, None) => {
                Err("a sliding window needs a step; add one, such as every = \"1m\"".into())
            }
            (None, None, None, Some(gap), None) => Ok(Windows::Session(gap)),
            (None, None, None, None, Some(_)) => Ok(Windows::Around {
                before: before.unwrap_or_default(),
                after: after.unwrap_or_default().max(Duration::from_micros(1)),
            }),
            _ => Err(format!("these keys do not make one window; write {FORMS}")),
        }
    }

    fn sliding(width: Duration, every: Duration) -> Result<Windows, String> {
        if every > width {
            return Err(format!("windows of {width} every {every} leave gaps; write at most every = \"{width}\""));
        }
        let least = Duration::from_micros((width.micros() + MAX_WINDOWS_PER_EVENT - 1) / MAX_WINDOWS_PER_EVENT);
        if every < least {
            return Err(format!(
                "each event would fall in more than {MAX_WINDOWS_PER_EVENT} windows; write at least \
                 every = \"{least}\", or use before = \"{width}\" for one window per event"
            ));
        }
        Ok(if every == width { Windows::Tumbling(width) } else { Windows::Sliding { width, every } })
    }
}

impl<'de> Deserialize<'de> for Windows {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Forms;
        impl<'de> Visitor<'de> for Forms {
            type Value = Windows;
            fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.write_str(FORMS)
            }
            fn visit_str<E: Error>(self, text: &str) -> Result<Windows, E> {
                match text {
                    "global" => Ok(Windows::Global),
                    _ => Err(E::custom(format!("{text:?} is not a window; write {FORMS}"))),
                }
            }
            fn visit_map<A: MapAccess<'de>>(self, keys: A) -> Result<Windows, A::Error> {
                WindowKeys::deserialize(MapAccessDeserializer::new(keys))?.check().map_err(A::Error::custom)
            }
        }
        deserializer.deserialize_any(Forms)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_before_agrees_with_first_end() {
        let us = Duration::from_micros;
        let kinds = [
            Windows::Tumbling(us(7)),
            Windows::Sliding { width: us(10), every: us(3) },
            Windows::Session(us(4)),
            Windows::Around { before: us(3), after: us(2) },
            Windows::Global,
        ];
        for windows in kinds {
            for (time, settled) in (-25..25).flat_map(|time| (-25..25).map(move |settled| (time, settled))) {
                assert_eq!(time < windows.late_before(settled), windows.first_end(time) <= settled, "{windows:?}");
            }
        }
    }

    #[test]
    fn calendar_windows_tile_time_where_clocks_change_at_midnight() {
        let changes = [
            ("America/St_Johns", "2006-10-28T00:00Z"),
            ("America/Sao_Paulo", "2017-10-14T00:00Z"),
            ("Pacific/Apia", "2011-12-29T00:00Z"),
        ];
        for ((zone, from), period) in
            changes.into_iter().flat_map(|it| [Period::Day, Period::Week, Period::Month].map(|period| (it, period)))
        {
            let calendar = Calendar { period, zone: TimeZone::get(zone).unwrap() };
            let from = from.parse::<jiff::Timestamp>().unwrap().as_microsecond();
            for time in (0..3 * 144).map(|step| from + step * 600_000_000) {
                let day = calendar_window(time, &calendar);
                assert!(day.holds(time));
                assert_eq!([day.start, day.end - 1].map(|edge| calendar_window(edge, &calendar)), [day; 2]);
            }
        }
    }
}
