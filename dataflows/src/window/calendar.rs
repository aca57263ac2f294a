//! Tumbling windows that are the days, weeks or months of a time zone, and so differ in length.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use super::{Window, WindowKind, WindowLayout};
use crate::event::{Duration, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Period {
    Day,
    /// From Monday.
    Week,
    Month,
}

impl Period {
    /// Reads `1w` or `1mo`. Returns `None` for text that has neither unit.
    pub fn parse(text: &str) -> Option<Result<Self, String>> {
        Some(match (text, text.trim_start_matches(|it: char| it.is_ascii_digit())) {
            ("1w", _) => Ok(Self::Week),
            ("1mo", _) => Ok(Self::Month),
            (_, "w" | "mo") => {
                Err(format!("{text:?} is no calendar window; write \"1w\" or \"1mo\", or a number of days"))
            }
            _ => return None,
        })
    }

    /// The longest that it is, changes of the clocks aside.
    pub fn length(self) -> Duration {
        Duration::from_secs(86_400 * [1, 7, 31][self as usize])
    }

    fn span(self) -> Span {
        if self == Self::Month { Span::new().months(1) } else { Span::new().days([1, 7][self as usize]) }
    }

    fn first_day(self, date: Date) -> Option<Date> {
        match self {
            Self::Day => Some(date),
            Self::Week => date.checked_sub(Span::new().days(date.weekday().to_monday_zero_offset())).ok(),
            Self::Month => Some(date.first_of_month()),
        }
    }
}

/// The days, weeks or months of a zone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Calendar {
    period: Period,
    zone: TimeZone,
}

impl Calendar {
    pub(super) fn new(period: Period, zone: &str) -> Result<Self, String> {
        let unknown = |_| format!("{zone:?} is not a time zone; write an IANA name, such as \"Europe/Paris\"");
        Ok(Self { period, zone: TimeZone::get(zone).map_err(unknown)? })
    }

    /// The period that holds `time`, within the calendar's range.
    fn bounds(&self, time: Time) -> Option<Window> {
        let midnight = |date: Date| Some(self.zone.to_timestamp(date.at(0, 0, 0, 0)).ok()?.as_microsecond());
        let next = |first: Date| first.checked_add(self.period.span()).ok();
        let mut first = self.period.first_day(self.zone.to_datetime(Timestamp::from_microsecond(time).ok()?).date())?;
        // Where clocks change across midnight, a time can lie outside the day whose date it shows.
        while time < midnight(first)? {
            first = first.checked_sub(self.period.span()).ok()?;
        }
        while time >= midnight(next(first)?)? {
            first = next(first)?;
        }
        Some(Window { start: midnight(first)?, end: midnight(next(first)?)? })
    }
}

impl WindowKind for Calendar {
    fn layout(&self) -> WindowLayout {
        WindowLayout::Tumbling { width: self.period.length() }
    }

    /// Beyond the calendar's range, windows are all of one length.
    fn first_window(&self, time: Time) -> Window {
        self.bounds(time).unwrap_or_else(|| Window::aligned(time, self.period.length()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            let calendar = Calendar::new(period, zone).unwrap();
            let from = from.parse::<jiff::Timestamp>().unwrap().as_microsecond();
            for time in (0..3 * 144).map(|step| from + step * 600_000_000) {
                let day = calendar.first_window(time);
                assert!(day.holds(time));
                assert_eq!([day.start, day.end - 1].map(|edge| calendar.first_window(edge)), [day; 2]);
            }
        }
    }
}
