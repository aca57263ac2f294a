//! One live partition on the worker that reads it: the records that wait for a tick, its watermark, and how long it has
//! been silent.

use std::time::{Duration, Instant};

use corrflow_dataflows::runtime::PartitionId;
use corrflow_dataflows::{INFINITY, MINUS_INFINITY, Time};

use super::watermark::WatermarkGenerator;
use crate::base::error::Result;
use crate::engine::PartitionProgress;
use crate::engine::governor::Lag;
use crate::engine::input::{Backlog, Block, OutlierRule, Record, Relayed, Slice, TimeResolver};
use crate::io::sources::{DataLoss, Polled, ReadProgress, SourceReader};
use crate::plan::Source;
use crate::record::EARLIEST;

const BLOCK_BYTES: usize = 256 << 10;
/// The most silence that one poll can add. A longer time between polls was a pause or an outage, in which producers may
/// not have been able to write either.
const LONGEST_STEP: Duration = Duration::from_secs(1);

pub(crate) struct Partition {
    pub backlog: Backlog,
    pub progress: ReadProgress,
    /// Its position in the last manifest.
    pub logged: u64,
    watermark: WatermarkGenerator,
    /// Completes the times of the next block that is polled.
    time_resolver: TimeResolver,
    /// The newest event time among the records taken, outliers too.
    taken: Time,
    max_future: Time,
    /// Whether it has a watermark that follows its records' times.
    detects_outliers: bool,
    /// For how long it has been caught up without a record, counted up to `counted_until`.
    pub silence: Time,
    counted_until: Instant,
    opened: Instant,
}

impl Partition {
    /// `clock` is that of the last tick.
    pub fn open(
        id: PartitionId,
        source: &Source,
        progress: &PartitionProgress,
        clock: Time,
        reader: &mut dyn SourceReader,
    ) -> Result<Self> {
        reader.open(id.partition, &progress.log, &progress.cursor)?;
        let (outliers, skew) =
            (OutlierRule::new(source.max_skew, source.max_future), source.max_skew.unwrap_or_default());
        let mut watermark = WatermarkGenerator::new(outliers, skew.micros(), progress.clock.newest);
        // The last record before the checkpoint may have been a jump that was not decided yet.
        let last = progress.cursor.last_time.filter(|time| *time > progress.clock.newest);
        watermark.observe(last.as_slice(), Instant::now(), clock, 0);
        Ok(Self {
            backlog: Backlog::new(id, progress.cursor),
            progress: ReadProgress { behind: true, ..ReadProgress::default() },
            logged: progress.cursor.position,
            watermark,
            time_resolver: progress.cursor.time_resolver,
            taken: last.unwrap_or(progress.clock.newest),
            max_future: source.max_future.micros(),
            detects_outliers: source.max_skew.is_some() && !source.is_relayed(),
            silence: clock.saturating_sub(progress.clock.alive_at).max(0),
            counted_until: Instant::now(),
            opened: Instant::now(),
        })
    }

    /// Reads what has arrived, until `quota` bytes wait. A loss is reported only once all records before it have been
    /// taken.
    pub fn fill(
        &mut self,
        reader: &mut dyn SourceReader,
        source: &Source,
        quota: usize,
        now: Time,
    ) -> Result<Option<DataLoss>> {
        let mut lost = None;
        while self.backlog.bytes() < quota {
            match reader.poll(self.backlog.id.partition, BLOCK_BYTES.min(quota))? {
                Polled::Records(mut block) => {
                    self.time_resolver.resolve(&mut block, source, Some(now));
                    self.observe(&block, now);
                    self.backlog.push(block);
                }
                Polled::Nothing => break,
                Polled::Lost(loss) => {
                    lost = Some(loss).filter(|_| self.backlog.len() == 0);
                    break;
                }
            }
        }
        self.progress = reader.progress(self.backlog.id.partition);
        self.watermark.decide(self.progress.caught_up_at);
        if self.progress.in_transaction {
            self.note_sign_of_life();
        } else if let Some(at) = self.progress.caught_up_at.filter(|at| *at > self.counted_until) {
            self.silence += (at - self.counted_until).min(LONGEST_STEP).as_micros() as Time;
            self.counted_until = at;
        }
        Ok(lost)
    }

    fn observe(&mut self, block: &Block, now: Time) {
        let times = block.records().iter().enumerate().map(|(at, it)| event_time(block, at, it, now, self.max_future));
        if self.detects_outliers {
            let usable = times.zip(block.records()).filter(|(time, _)| *time > MINUS_INFINITY);
            let times: Vec<_> = usable.map(|(_, record)| record.time).collect();
            self.watermark.observe(&times, Instant::now(), now, self.silence);
        } else {
            self.watermark.trust(times.fold(MINUS_INFINITY, Time::max));
        }
    }

    /// The newest event time among the records polled, outliers aside.
    pub fn reach(&self) -> Time {
        self.watermark.reach()
    }

    fn waiting_times(&self, now: Time) -> impl Iterator<Item = Time> {
        self.backlog.waiting().map(move |(block, at, it)| event_time(block, at, it, now, self.max_future))
    }

    /// How many of the waiting records come before the first that is newer than `limit`, outliers aside.
    pub fn count_until(&self, limit: Time, now: Time) -> usize {
        // A limit before all times means that the tick waits for a table or a new partition, and so must an outlier.
        let reach = if limit > EARLIEST { self.reach() } else { INFINITY };
        if reach <= limit {
            return self.backlog.len();
        }
        let count = self.waiting_times(now).take_while(|time| *time <= limit || *time > reach).count();
        // No cursor can stand between the events of one Kafka record.
        let mut positions =
            self.backlog.waiting().skip(count.saturating_sub(1)).map(|(it, at, _)| it.position_after(at));
        let last = positions.next().filter(|_| count > 0);
        count + positions.take_while(|position| Some(*position) == last).count()
    }

    /// Puts the first `count` waiting records in the tick that ends at `clock`. Gives the newest of their times.
    pub fn take(&mut self, mut count: usize, clock: Time, slices: &mut Vec<Slice>) -> Time {
        let mut newest = MINUS_INFINITY;
        while count > 0 {
            let slice = self.backlog.take(count.min(self.backlog.front().len()), clock - 1, clock);
            let times = slice.records().map(|(at, it)| event_time(&slice.block, at, it, clock, self.max_future));
            for time in times.filter(|time| *time > MINUS_INFINITY) {
                (newest, self.backlog.cursor.last_time) = (newest.max(time), Some(time));
            }
            count -= slice.range.len();
            slices.push(slice);
        }
        if newest > MINUS_INFINITY {
            self.note_sign_of_life();
        }
        self.taken = self.taken.max(newest);
        newest
    }

    /// Decides what is left open about the watermark, because the run stops.
    pub fn conclude(&mut self) {
        if !self.progress.behind {
            self.watermark.conclude();
        }
    }

    /// The watermark plus `max_skew` after the records that were taken, if that is beyond `newest`.
    pub fn advance(&self, newest: Time, clock: Time) -> Option<Time> {
        let ReadProgress { behind, caught_up_at, .. } = self.progress;
        let is_caught_up = !behind && caught_up_at.is_some_and(|at| at.elapsed() < LONGEST_STEP);
        let waiting = self.waiting_times(clock).filter(|time| *time > MINUS_INFINITY);
        let next = (self.taken > newest).then(|| self.taken.min(self.watermark.limit(newest, waiting, is_caught_up)));
        next.filter(|next| *next > newest)
    }

    pub fn lag(&self) -> Lag {
        let waited = self.progress.caught_up_at.unwrap_or(self.opened).elapsed();
        let backlog = self.progress.backlog;
        Lag { micros: if backlog > 0 { waited.as_micros() as Time } else { 0 }, backlog }
    }

    /// Drops what waits, and gives the position that is so many percent of the way to the end of its topic.
    pub fn skip(&mut self, percent: u8) -> Option<u64> {
        let (from, end) = (self.backlog.cursor.position, self.progress.position? + self.progress.backlog);
        let to = Some(from + end.saturating_sub(from) * u64::from(percent) / 100).filter(|to| *to > from)?;
        self.time_resolver = self.backlog.cursor.time_resolver;
        (self.backlog, self.progress.position) = (Backlog::new(self.backlog.id, self.backlog.cursor), None);
        Some(to)
    }

    fn note_sign_of_life(&mut self) {
        (self.silence, self.counted_until) = (0, Instant::now());
    }
}

/// The time to which a record can move its partition's watermark, before `max_skew` is subtracted.
fn event_time(block: &Block, index: usize, record: &Record, now: Time, max_future: Time) -> Time {
    let arrival = record.arrival_or(now);
    match block.relayed(index) {
        None if record.quarantine(arrival, max_future).is_none() => record.time.min(arrival),
        Some(Relayed::Watermark { .. }) => record.time,
        _ => MINUS_INFINITY,
    }
}
