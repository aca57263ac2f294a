//! The days, weeks and months of a time zone.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};

use crate::event::{Duration, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Period {
    Day,
    /// From Monday.
    Week,
    Month,
}

impl Period {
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
    pub(crate) period: Period,
    pub(crate) zone: TimeZone,
}

impl Calendar {
    pub(crate) fn length(&self) -> Duration {
        self.period.length()
    }

    /// The start and the end of the period that holds `time`, within the calendar's range.
    pub(crate) fn bounds(&self, time: Time) -> Option<[Time; 2]> {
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
        Some([midnight(first)?, midnight(next(first)?)?])
    }
}
