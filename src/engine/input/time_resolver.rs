//! Resolves the times that a record does not settle by itself: those without a year, those in an hour that the clocks
//! repeat, and numbers that may be a spreadsheet's days.
//!
//! They depend on the records before, but chunks are decoded in any order. So this is a second pass, in the partition's
//! order. Checkpoints store its state, so results do not depend on where blocks are cut or where a run resumes.

use corrflow_connectors::{Parsed, Yearless};
use corrflow_dataflows::Time;
use serde::{Deserialize, Serialize};

use super::block::{Block, Raw, Record, UNKNOWN, UnresolvedTime};
use crate::plan::Source;
use crate::record::{EARLIEST, QuarantineReason};

const MINUTE: Time = 60_000_000;
const DAY: Time = 1440 * MINUTE;

/// What a partition's records so far say about the next one's time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TimeResolver {
    last: Option<Time>,
    /// The time before the latest [gap](Yearless::is_gap) between times without a year.
    #[serde(rename = "before_leap")]
    before_gap: Option<Time>,
}

/// Why a time cannot be resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TimeError {
    NoYear,
    NoLeapDay,
    MaybeDays,
}

impl TimeError {
    fn message(self, source: &Source) -> String {
        let name = source.describe(&source.time);
        match self {
            Self::NoYear => {
                format!("{name} has no year; give the source that of its first record, such as year = 2026")
            }
            Self::NoLeapDay => format!("{name} is 29 February, in a year that has none; check `year`"),
            Self::MaybeDays => format!(
                "{name} may be a spreadsheet's day number, or seconds on 1 January 1970; set \
                 time_format = \"excel\" or \"unix_s\""
            ),
        }
    }
}

fn last_time(records: &[Record]) -> Option<Time> {
    records.iter().rev().map(|record| record.time).find(|time| *time > EARLIEST)
}

impl TimeResolver {
    /// Advances over these records of a block that has been resolved already.
    pub fn advance(&mut self, block: &Block, range: std::ops::Range<usize>) {
        let gaps = &block.decoded.gaps;
        let gap = gaps[..gaps.partition_point(|(index, _)| *index < range.end)].last();
        self.before_gap = gap.map(|(_, from)| *from).or(self.before_gap);
        self.last = last_time(&block.records()[range]).or(self.last);
    }

    /// Resolves the times of the partition's next block. `now` is `None` in a replay.
    ///
    /// A record whose time cannot be resolved is quarantined. If that happens before any usable time and a setting
    /// would help, the message is returned, so that a replay can stop at once.
    pub fn resolve(&mut self, block: &mut Block, source: &Source, now: Option<Time>) -> Option<String> {
        let (mut passed, mut refusal, errors_before) = (0, None, block.decoded.errors.len());
        for UnresolvedTime { index, is_arrival, parsed } in std::mem::take(&mut block.decoded.unresolved_times) {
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
                    let is_gap = |last: &Time| matches!(parsed, Parsed::Yearless(_)) && Yearless::is_gap(time, *last);
                    if let Some(from) = self.last.filter(is_gap) {
                        self.before_gap = Some(from);
                        block.decoded.gaps.push((index, from));
                    }
                }
                Err(error) => {
                    (record.time, record.invalid) = (UNKNOWN, Some(QuarantineReason::BadTime));
                    refusal = refusal.or((error != TimeError::NoLeapDay && self.last.is_none()).then_some(error));
                    block.decoded.errors.push((index, error.message(source)));
                }
            }
        }
        let errors = &mut block.decoded.errors;
        if errors.len() > errors_before {
            // The time is checked first, so its message replaces any that the record had.
            errors.reverse();
            errors.sort_by_key(|(index, _)| *index);
            errors.dedup_by_key(|(index, _)| *index);
        }
        self.last = last_time(&block.records()[passed..]).or(self.last);
        refusal.map(|error| error.message(source))
    }

    fn time(self, parsed: Parsed, source: &Source, now: Option<Time>) -> Result<Time, TimeError> {
        match parsed {
            Parsed::Exact(time) => Ok(time),
            // They are seconds if the times before were in 1970 too, as when they count from the start of a recording.
            Parsed::MaybeDays(time) => {
                self.last.filter(|last| *last < 365 * DAY).map(|_| time).ok_or(TimeError::MaybeDays)
            }
            Parsed::Repeated([first, second]) => {
                let disorder = source.max_skew.map_or(Time::MAX, |skew| skew.micros().max(MINUTE));
                // A large step back means that the clocks have gone back. After that, only a record that is a few
                // minutes late can still be from the first pass of the hour.
                let most =
                    |last| if source.time_parser.is_repetition(last) { 5 * MINUTE } else { (second - first) / 2 };
                let steps_back = |last: Time| last - first > disorder.min(most(last)) && last < second + DAY;
                Ok(if self.last.is_some_and(steps_back) { second } else { first })
            }
            Parsed::Yearless(written) => {
                let parser = &source.time_parser;
                let year = match (now, self.last) {
                    (Some(now), _) => parser.year_if_read_at(written, now),
                    (None, Some(last)) => parser.year_after(written, last, self.before_gap),
                    (None, None) => source.year,
                };
                let parsed = parser.in_year(written, year.ok_or(TimeError::NoYear)?).ok_or(TimeError::NoLeapDay)?;
                self.time(parsed, source, now)
            }
        }
    }
}
