//! Times that cannot be told from their records alone: those with no year, those of an hour that the clocks repeat, and
//! numbers that may be a spreadsheet's days.
//!
//! Chunks are decoded in any order, so this is a second pass, in the partition's order. It goes by [`TimeResolver`] alone,
//! which checkpoints keep, so it makes no difference where blocks are cut or where a run resumes.

use corrflow_connectors::{Parsed, TimeParser, Yearless};
use corrflow_dataflows::Time;
use serde::{Deserialize, Serialize};

use super::block::{Block, Raw, Record, UNKNOWN};
use crate::plan::Source;
use crate::record::{EARLIEST, Reason};

const MINUTE: Time = 60_000_000;
const DAY: Time = 1440 * MINUTE;
const MONTH: Time = 31 * DAY;

/// A time that waits for the second pass.
pub(crate) struct Doubt {
    pub index: usize,
    pub is_arrival: bool,
    pub parsed: Parsed,
}

/// What the records so far say of the next one's time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TimeResolver {
    last: Option<Time>,
    /// Where times with no year last leapt from.
    before_leap: Option<Time>,
}

/// Why a time cannot be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Undated {
    NoYear,
    NoLeapDay,
    MaybeDays,
}

impl Undated {
    fn complaint(self, source: &Source) -> String {
        let name = source.describe(&source.time);
        match self {
            Self::NoYear => {
                format!("{name} has no year; give the source that of its first record, such as year = 2026")
            }
            Self::NoLeapDay => format!("{name} is 29 February, in a year that has none; check `year`"),
            Self::MaybeDays => format!(
                "{name} may be a spreadsheet's day number, or seconds on 1 January 1970; set time_format = \"excel\" or \
                 \"unix_s\""
            ),
        }
    }
}

fn last_time(records: &[Record]) -> Option<Time> {
    records.iter().rev().map(|record| record.time).find(|time| *time > EARLIEST)
}

impl TimeResolver {
    /// Goes past these records of a block that has been dated.
    pub fn pass(&mut self, block: &Block, range: std::ops::Range<usize>) {
        let leaps = &block.decoded.leaps;
        let leap = leaps[..leaps.partition_point(|(index, _)| *index < range.end)].last();
        self.before_leap = leap.map(|(_, from)| *from).or(self.before_leap);
        self.last = last_time(&block.records()[range]).or(self.last);
    }

    /// Settles the doubts of the partition's next block. `now` is `None` in a replay.
    ///
    /// A record that cannot be dated is quarantined. If it is the first and lacks a setting, this gives the complaint.
    pub fn resolve(&mut self, block: &mut Block, source: &Source, now: Option<Time>) -> Option<String> {
        let (mut passed, mut refusal) = (0, None);
        for Doubt { index, is_arrival, parsed } in std::mem::take(&mut block.decoded.doubts) {
            self.last = last_time(&block.records()[passed..index]).or(self.last);
            passed = index;
            let (written, is_file) = (block.written(index), matches!(block.raw, Raw::File(..)));
            let record = &mut block.decoded.records[index];
            if is_arrival {
                // The record's own time has been settled just before, and is the best guide.
                let beside = Self { last: Some(record.time).filter(|it| *it > EARLIEST).or(self.last), ..*self };
                record.arrival =
                    if is_file { beside.time(parsed, source, None).unwrap_or(UNKNOWN) } else { record.arrival };
                continue;
            }
            let time = self.time(parsed, source, written.or(now));
            if is_file && source.arrival.is_none() && record.arrival != UNKNOWN {
                record.arrival = time.unwrap_or(UNKNOWN);
            }
            match time {
                _ if record.time == UNKNOWN => {}
                Ok(time) => {
                    record.time = time;
                    let is_leap = |last: &Time| matches!(parsed, Parsed::Yearless(_)) && (time - last).abs() > MONTH;
                    if let Some(from) = self.last.filter(is_leap) {
                        self.before_leap = Some(from);
                        block.decoded.leaps.push((index, from));
                    }
                }
                Err(undated) => {
                    (record.time, record.flaw) = (UNKNOWN, Some(Reason::BadTime));
                    refusal = refusal.or((undated != Undated::NoLeapDay && self.last.is_none()).then_some(undated));
                    block.decoded.complaints.push((index, undated.complaint(source)));
                }
            }
        }
        // Of two complaints about one record, the later is about the check that comes first.
        block.decoded.complaints.reverse();
        block.decoded.complaints.sort_by_key(|(index, _)| *index);
        block.decoded.complaints.dedup_by_key(|(index, _)| *index);
        self.last = last_time(&block.records()[passed..]).or(self.last);
        refusal.map(|undated| undated.complaint(source))
    }

    fn time(self, parsed: Parsed, source: &Source, now: Option<Time>) -> Result<Time, Undated> {
        match parsed {
            Parsed::Exact(time) => Ok(time),
            // Seconds since the start of a recording get there from below.
            Parsed::MaybeDays(time) => {
                self.last.filter(|last| *last < 365 * DAY).map(|_| time).ok_or(Undated::MaybeDays)
            }
            Parsed::Repeated([first, second]) => {
                let disorder = source.max_skew.map_or(Time::MAX, |skew| skew.micros().max(MINUTE));
                // Once the clocks have gone back, only a near straggler is of the first hour.
                let most =
                    |last| if source.time_parser.is_repetition(last) { 5 * MINUTE } else { (second - first) / 2 };
                let steps_back = |last: Time| last - first > disorder.min(most(last)) && last < second + DAY;
                Ok(if self.last.is_some_and(steps_back) { second } else { first })
            }
            Parsed::Yearless(written) => {
                let parser = &source.time_parser;
                let year = match (now, self.last) {
                    (Some(now), _) => Years { parser, written }.latest_by(now + MONTH),
                    (None, Some(last)) => Years { parser, written }.after(last, self.before_leap),
                    (None, None) => source.year,
                };
                let parsed = parser.in_year(written, year.ok_or(Undated::NoYear)?).ok_or(Undated::NoLeapDay)?;
                self.time(parsed, source, now)
            }
        }
    }
}

/// The years that a time may be in.
struct Years<'a> {
    parser: &'a TimeParser,
    written: Yearless,
}

impl Years<'_> {
    fn time_in(&self, year: i16) -> Option<Time> {
        self.parser.in_year(self.written.without_leap_day(), year)?.first()
    }

    /// A log can be months old, but hardly months ahead.
    fn latest_by(&self, limit: Time) -> Option<i16> {
        let year = self.parser.year_at(limit)?;
        Some(year - i16::from(self.time_in(year)? > limit))
    }

    /// The year of `last`, unless New Year lies between them.
    fn after(&self, last: Time, before_leap: Option<Time>) -> Option<i16> {
        let year = self.parser.year_at(last)?;
        let year = match self.time_in(year)? - last {
            step if step < -6 * MONTH => year + 1,
            step if step > 365 * DAY - MONTH => year - 1,
            _ => year,
        };
        // A device that starts with its clock at 1 January must not take the rest of the log into another year.
        let is_leap = self.time_in(year).is_some_and(|time| (time - last).abs() > MONTH);
        let returns =
            |year: &i16| self.time_in(*year).zip(before_leap).is_some_and(|(it, from)| (it - from).abs() < DAY);
        (year - 1..=year + 1).find(|year| is_leap && returns(year)).or(Some(year))
    }
}
