//! Chooses a year for a time that was written without one, as syslog writes them.

use jiff::civil::DateTime;
use jiff::tz::Offset;

use super::{MICROS_PER_SECOND, Parsed, TimeParser};

const DAY: i64 = 86_400 * MICROS_PER_SECOND;
const MONTH: i64 = 31 * DAY;

/// A month, a day and a time of day.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Yearless {
    pub(crate) civil: DateTime,
    pub(crate) offset: Option<Offset>,
}

impl Yearless {
    /// Whether two consecutive times of a log are so far apart that one may come from a clock that was not set.
    pub fn is_gap(one: i64, other: i64) -> bool {
        (one - other).abs() > MONTH
    }
}

impl TimeParser {
    /// The time in that year, if the year has such a day.
    pub fn in_year(&self, Yearless { civil, offset }: Yearless, year: i16) -> Option<Parsed> {
        self.to_instant(civil.with().year(year).build().ok()?, offset)
    }

    /// The year that the zone is in at `micros`.
    pub fn year_at(&self, micros: i64) -> Option<i16> {
        Some(self.zone.to_datetime(jiff::Timestamp::from_microsecond(micros).ok()?).year())
    }

    /// The time, in the year that puts it nearest to `near` if it has none.
    pub fn nearest(&self, parsed: Parsed, near: i64) -> Option<i64> {
        let Parsed::Yearless(written) = parsed else { return parsed.first() };
        let year = self.year_at(near)?;
        (year - 1..=year + 1).filter_map(|year| self.in_year(written, year)?.first()).min_by_key(|it| it.abs_diff(near))
    }

    /// The year of a time that is read at `now`. A log can be months old, but is hardly more than a month ahead.
    pub fn year_if_read_at(&self, written: Yearless, now: i64) -> Option<i16> {
        let year = self.year_at(now + MONTH)?;
        Some(year - i16::from(self.roughly_in(written, year)? > now + MONTH))
    }

    /// The year of a time that follows `last` in a log. It is the year of `last`, unless New Year lies between them.
    ///
    /// `before_gap` is the time before the log's latest [gap](Yearless::is_gap).
    pub fn year_after(&self, written: Yearless, last: i64, before_gap: Option<i64>) -> Option<i16> {
        let year = self.year_at(last)?;
        let year = match self.roughly_in(written, year)? - last {
            step if step < -6 * MONTH => year + 1,
            step if step > 365 * DAY - MONTH => year - 1,
            _ => year,
        };
        // A device that boots with its clock at 1 January must not take the rest of the log into another year.
        let is_gap = self.roughly_in(written, year).is_some_and(|time| Yearless::is_gap(time, last));
        let returns = |year: &i16| {
            self.roughly_in(written, *year).zip(before_gap).is_some_and(|(time, before)| (time - before).abs() < DAY)
        };
        (year - 1..=year + 1).find(|year| is_gap && returns(year)).or(Some(year))
    }

    /// The time in any year, with 28 February for the 29th.
    fn roughly_in(&self, written: Yearless, year: i16) -> Option<i64> {
        let civil = written.civil.checked_add(jiff::Span::new().years(1)).unwrap_or(written.civil);
        self.in_year(Yearless { civil, ..written }, year)?.first()
    }
}
