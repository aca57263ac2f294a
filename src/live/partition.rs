//! One live partition on the worker that reads it: what waits, and how long it has been silent.

use std::time::{Duration, Instant};

use corrflow_dataflows::runtime::{Mark, PartitionId};
use corrflow_dataflows::{MINUS_INFINITY, Time};

use super::logs::{Headway, Log, Lost, Polled};
use crate::engine::PartitionStanding;
use crate::error::Result;
use crate::governor::Lag;
use crate::input::{Backlog, Block, Record, Relayed, Run};

const BLOCK_BYTES: usize = 256 << 10;
/// The most silence that one look at the log can show. A longer gap between looks was a pause or an outage, in which
/// producers may not have been able to write either.
const LONGEST_STEP: Duration = Duration::from_secs(1);

pub(super) struct Partition {
    pub backlog: Backlog,
    pub headway: Headway,
    /// Its position in the last manifest.
    pub logged: u64,
    /// The newest event time among the records polled.
    pub reach: Time,
    /// The time spent caught up since its last sign of life, counted up to `counted_until`.
    pub silence: Time,
    counted_until: Instant,
    opened: Instant,
}

impl Partition {
    /// `clock` is that of the last tick.
    pub fn open(id: PartitionId, standing: &PartitionStanding, clock: Time, log: &mut dyn Log) -> Result<Self> {
        log.open(id.partition, &standing.log, &standing.cursor)?;
        Ok(Self {
            backlog: Backlog::new(id, standing.cursor),
            headway: Headway { behind: true, ..Headway::default() },
            logged: standing.cursor.position,
            reach: standing.clock.newest,
            silence: clock.saturating_sub(standing.clock.alive_at).max(0),
            counted_until: Instant::now(),
            opened: Instant::now(),
        })
    }

    /// Reads what has arrived, until `quota` bytes wait. A loss is given only once all before it has been taken.
    pub fn fill(&mut self, log: &mut dyn Log, quota: usize, now: Time, max_future: Time) -> Result<Option<Lost>> {
        let mut lost = None;
        while self.backlog.bytes() < quota {
            match log.poll(self.backlog.id.partition, BLOCK_BYTES.min(quota))? {
                Polled::Records(block) => {
                    let times =
                        block.records().iter().enumerate().map(|(at, it)| event_time(&block, at, it, now, max_future));
                    self.reach = times.fold(self.reach, Time::max);
                    self.backlog.push(block);
                }
                Polled::Nothing => break,
                Polled::Lost(loss) => {
                    lost = Some(loss).filter(|_| self.backlog.len() == 0);
                    break;
                }
            }
        }
        self.headway = log.headway(self.backlog.id.partition);
        if let Some(at) = self.headway.caught_up_at.filter(|at| *at > self.counted_until) {
            self.silence += (at - self.counted_until).min(LONGEST_STEP).as_micros() as Time;
            self.counted_until = at;
        }
        Ok(lost)
    }

    /// How many of the waiting records come before the first that is newer than `limit`.
    pub fn count_until(&self, limit: Time, now: Time, max_future: Time) -> usize {
        if self.reach <= limit {
            return self.backlog.len();
        }
        self.backlog
            .waiting()
            .take_while(|(block, at, it)| event_time(block, *at, it, now, max_future) <= limit)
            .count()
    }

    /// Puts the first `count` waiting records in the tick that ends at `clock`, and adds the marks that they leave.
    pub fn take(
        &mut self,
        mut count: usize,
        clock: Time,
        max_future: Time,
        runs: &mut Vec<Run>,
        marks: &mut Vec<Mark>,
    ) {
        let first = runs.len();
        while count > 0 {
            let run = self.backlog.take(count.min(self.backlog.front().len()), clock - 1, clock);
            count -= run.range.len();
            runs.push(run);
        }
        for mark in runs[first..].iter().map(|run| run.mark(max_future)).filter(|mark| mark.newest > MINUS_INFINITY) {
            self.note_sign_of_life();
            // Live, silence is what the manifest says, and not a matter of arrivals.
            marks.push(Mark { alive_at: MINUS_INFINITY, ..mark });
        }
    }

    pub fn lag(&self) -> Lag {
        let waited = self.headway.caught_up_at.unwrap_or(self.opened).elapsed();
        Lag {
            micros: if self.headway.backlog > 0 { waited.as_micros() as Time } else { 0 },
            backlog: self.headway.backlog,
        }
    }

    /// Drops what waits, and gives the position that is so many percent of the way to the end of its topic.
    pub fn skip(&mut self, percent: u8) -> Option<u64> {
        let (from, end) = (self.backlog.cursor.position, self.headway.position? + self.headway.backlog);
        let to = Some(from + end.saturating_sub(from) * u64::from(percent) / 100).filter(|to| *to > from)?;
        (self.backlog, self.headway.position) = (Backlog::new(self.backlog.id, self.backlog.cursor), None);
        Some(to)
    }

    fn note_sign_of_life(&mut self) {
        (self.silence, self.counted_until) = (0, Instant::now());
    }
}

/// How far a record takes its partition's watermark, `max_skew` aside.
fn event_time(block: &Block, index: usize, record: &Record, now: Time, max_future: Time) -> Time {
    let arrival = record.arrival_or(now);
    match block.relayed(index) {
        None if record.quarantine(arrival, max_future).is_none() => record.time.min(arrival),
        Some(Relayed::Watermark { .. }) => record.time,
        _ => MINUS_INFINITY,
    }
}
