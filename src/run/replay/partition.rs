//! One partition on its recorded clock: which tick each record is in, and up to which tick all records are known.

use corrflow_dataflows::runtime::{PartitionId, ProgressMark};
use corrflow_dataflows::{Duration, MINUS_INFINITY, Tick, Time};

use super::arrivals::{Arrivals, with_resolved_times};
use crate::base::error::Result;
use crate::engine::input::{Backlog, Block, Cursor, Slice, TimeResolver};
use crate::io::sources::Prefetcher;
use crate::plan::{Plan, Source};

const SPREAD_RECORDS_PER_TICK: Time = 1000;

pub(super) struct RecordedPartition {
    pub backlog: Backlog,
    tick: Duration,
    max_future: Time,
    arrivals: Arrivals,
    /// Completes the times of the next block that the prefetcher gives.
    time_resolver: TimeResolver,
    /// The arrival of the last record that was [spread](Self::push_spread).
    spread_to: Time,
    exhausted: bool,
    has_ended: bool,
}

impl RecordedPartition {
    /// `cursor` holds an arrival even before the first record: the one that records without their own would get.
    pub fn new(id: PartitionId, cursor: Cursor, tick: Duration, source: &Source) -> Self {
        let (backlog, max_future) = (Backlog::new(id, cursor), source.max_future.micros());
        let arrivals = Arrivals::new(source, cursor.arrival, cursor.records);
        let time_resolver = cursor.time_resolver;
        Self {
            backlog,
            tick,
            max_future,
            arrivals,
            time_resolver,
            spread_to: MINUS_INFINITY,
            exhausted: false,
            has_ended: false,
        }
    }

    /// Takes blocks from the prefetcher until there is enough for a round, and gives their records their arrivals.
    pub fn fill(&mut self, prefetcher: &Prefetcher, plan: &Plan) -> Result<()> {
        let (id, source) = (self.backlog.id, &plan.sources[self.backlog.id.source as usize]);
        while !self.exhausted && self.backlog.bytes() < prefetcher.quota_bytes {
            match self.arrivals.next(|| with_resolved_times(prefetcher.take(id)?, &mut self.time_resolver, source))? {
                Some(block) if source.is_lenient => self.push_spread(block),
                Some(block) => self.backlog.push(block),
                None => self.exhausted = true,
            }
        }
        Ok(())
    }

    /// Lets each record arrive a little after the one before it. Otherwise all of a file that is sorted newest first
    /// would arrive in one tick.
    fn push_spread(&mut self, mut block: Block) {
        let step = (self.tick.micros() / SPREAD_RECORDS_PER_TICK).max(1);
        for record in &mut block.decoded.records {
            self.spread_to = record.arrival.max(self.spread_to + step);
            record.arrival = self.spread_to;
        }
        self.arrivals.latest = self.arrivals.latest.max(self.spread_to);
        self.backlog.push(block);
    }

    /// The tick of the last record decoded.
    pub fn last_tick(&self) -> Tick {
        self.tick.tick_of(self.arrivals.latest)
    }

    /// The first place in the input's order that may hold records not yet decoded, or beyond the next `most`.
    pub fn horizon(&self, most: Option<usize>) -> Option<(Tick, PartitionId)> {
        let beyond =
            most.and_then(|most| self.backlog.waiting().nth(most)).map(|(.., it)| self.tick.tick_of(it.arrival));
        beyond.or((!self.exhausted).then(|| self.last_tick())).map(|tick| (tick, self.backlog.id))
    }

    /// Takes the waiting records of the ticks up to and including `last`.
    pub fn take(&mut self, last: Tick, slices: &mut Vec<Slice>, marks: &mut Vec<ProgressMark>) {
        while let Some(tick) =
            self.backlog.front().first().map(|it| self.tick.tick_of(it.arrival)).filter(|it| *it <= last)
        {
            let clock = self.tick.clock_of(tick);
            let count = self.backlog.front().iter().take_while(|record| record.arrival < clock).count();
            let slice = self.backlog.take(count, tick, clock);
            marks.push(slice.mark(self.max_future));
            slices.push(slice);
        }
        if self.exhausted && self.backlog.len() == 0 && !std::mem::replace(&mut self.has_ended, true) {
            let (tick, id) = (self.last_tick(), self.backlog.id);
            marks.push(ProgressMark { tick, id, newest: MINUS_INFINITY, alive_at: MINUS_INFINITY, ended: true });
        }
    }
}
