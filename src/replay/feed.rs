//! One file on its recorded clock: which tick each record is in, and how far the file can be vouched for.

use corrflow_dataflows::runtime::{Mark, PartitionId};
use corrflow_dataflows::{Duration, MINUS_INFINITY, Tick, Time};

use super::shelf::{Shelf, Supply};
use crate::error::Result;
use crate::input::{Backlog, Cursor, Extractor, Run, UNKNOWN};

/// The first readable arrival in a file, which is also that of the records above it.
pub(super) fn first_arrival(mut reader: Supply, extractor: &Extractor) -> Result<Option<Time>> {
    let mut chunk_bytes = 4 << 10;
    while let Some(chunk) = reader.next(chunk_bytes)? {
        let first = chunk.decode(extractor).records().iter().map(|record| record.arrival).find(|time| *time != UNKNOWN);
        if first.is_some() {
            return Ok(first);
        }
        chunk_bytes = 256 << 10;
    }
    Ok(None)
}

pub(super) struct Feed {
    pub backlog: Backlog,
    tick: Duration,
    max_future: Time,
    /// The arrival of the last record decoded.
    latest: Time,
    exhausted: bool,
    has_ended: bool,
}

impl Feed {
    /// `cursor` holds an arrival even before the first record: the one that records without their own would get.
    pub fn new(id: PartitionId, cursor: Cursor, tick: Duration, max_future: Duration) -> Self {
        let (backlog, max_future) = (Backlog::new(id, cursor), max_future.micros());
        Self { backlog, tick, max_future, latest: cursor.arrival, exhausted: false, has_ended: false }
    }

    /// Takes blocks off the shelf until a round's worth waits, and gives their records their arrivals.
    pub fn top_up(&mut self, shelf: &Shelf) -> Result<()> {
        while !self.exhausted && self.backlog.bytes() < shelf.quota_bytes {
            let Some(mut block) = shelf.take(self.backlog.id)? else {
                self.exhausted = true;
                break;
            };
            for record in &mut block.decoded.records {
                self.latest = self.latest.max(record.arrival);
                record.arrival = self.latest;
            }
            self.backlog.push(block);
        }
        Ok(())
    }

    /// The tick of the last record decoded.
    pub fn last_tick(&self) -> Tick {
        self.tick.tick_of(self.latest)
    }

    /// The first place in the input's order that may hold records not yet decoded, or beyond the next `most`.
    pub fn horizon(&self, most: Option<usize>) -> Option<(Tick, PartitionId)> {
        let beyond =
            most.and_then(|most| self.backlog.waiting().nth(most)).map(|(.., it)| self.tick.tick_of(it.arrival));
        beyond.or((!self.exhausted).then(|| self.last_tick())).map(|tick| (tick, self.backlog.id))
    }

    /// Takes the waiting records of the ticks up to and including `last`.
    pub fn take(&mut self, last: Tick, runs: &mut Vec<Run>, marks: &mut Vec<Mark>) {
        while let Some(tick) =
            self.backlog.front().first().map(|it| self.tick.tick_of(it.arrival)).filter(|it| *it <= last)
        {
            let clock = self.tick.clock_of(tick);
            let count = self.backlog.front().iter().take_while(|record| record.arrival < clock).count();
            let run = self.backlog.take(count, tick, clock);
            marks.push(run.mark(self.max_future));
            runs.push(run);
        }
        if self.exhausted && self.backlog.len() == 0 && !std::mem::replace(&mut self.has_ended, true) {
            let (tick, id) = (self.last_tick(), self.backlog.id);
            marks.push(Mark { tick, id, newest: MINUS_INFINITY, alive_at: MINUS_INFINITY, ended: true });
        }
    }
}
