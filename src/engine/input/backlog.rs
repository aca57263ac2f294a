//! The records of one partition that are decoded but not yet in a tick.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use corrflow_connectors::{FileError, FileReader};
use corrflow_dataflows::runtime::{PartitionId, ProgressMark, RelayedWatermark};
use corrflow_dataflows::{MINUS_INFINITY, Tick, Time};
use serde::{Deserialize, Serialize};

use super::block::{Block, Raw, Record, Relayed, UNKNOWN};
use super::time_resolver::TimeResolver;
use crate::record::Original;

/// How far a partition has been taken. It is stored in checkpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    /// Where reading goes on: a byte of a file, or a Kafka offset.
    pub position: u64,
    /// How many records have been taken.
    pub records: u64,
    /// The arrival of the last of them.
    pub arrival: Time,
    /// A hash of a file's first record, which shows whether another file has taken its name.
    pub first: Option<u64>,
    /// Whether the last watermark in a canonical partition said that its source was idle.
    pub idle: bool,
    /// The settled watermark that came with it, if any.
    pub settled: Option<RelayedWatermark>,
    /// Live: the time of the last usable record.
    pub last_time: Option<Time>,
    #[serde(default, rename = "preceding")]
    pub time_resolver: TimeResolver,
}

impl Cursor {
    pub fn at(position: u64) -> Self {
        let (first, idle, settled, last_time, time_resolver) = Default::default();
        Self { position, records: 0, arrival: UNKNOWN, first, idle, settled, last_time, time_resolver }
    }

    /// Whether the file that `reader` has just opened starts with the record that this one did.
    pub fn is_in(&self, reader: &mut FileReader) -> Result<bool, FileError> {
        let mut found = None;
        while let Some(expected) = self.first {
            let Some(chunk) = reader.next_chunk(1)? else { return Ok(false) };
            chunk.decode(|span, _| _ = found.get_or_insert_with(|| record_hash(chunk.raw(span))));
            if let Some(found) = found {
                return Ok(found == expected);
            }
        }
        Ok(true)
    }
}

/// Checkpoints store these hashes, so the function must never change.
pub(crate) fn record_hash(record: &[u8]) -> u64 {
    blake3::hash(record).as_bytes().iter().take(8).fold(0, |hash, byte| hash << 8 | u64::from(*byte))
}

/// Consecutive records of one partition in one tick.
pub(crate) struct Slice {
    pub tick: Tick,
    /// The arrival of those records that have none of their own.
    pub clock: Time,
    pub id: PartitionId,
    pub block: Rc<Block>,
    pub range: Range<usize>,
}

impl Slice {
    /// The record at `index` of the block, as it was read.
    pub fn original(&self, index: usize) -> Original<'_> {
        let (record, (key, text)) = (&self.block.records()[index], self.block.original(index));
        Original {
            tick: self.tick,
            log: self.id,
            source: self.id.source,
            after: self.block.position_after(index),
            partition: self.block.first_partition(index, self.id.partition),
            offset: record.offset,
            time: record.time,
            tie: self.block.tie(index),
            arrival: record.arrival_or(self.clock),
            id: str::from_utf8(self.block.bytes(&record.id)).ok().filter(|id| !id.is_empty()).map(Cow::Borrowed),
            key,
            text: text.into(),
        }
    }

    /// The records, each with its index in the block.
    #[inline]
    pub fn records(&self) -> impl Iterator<Item = (usize, &Record)> {
        self.range.clone().zip(&self.block.records()[self.range.clone()])
    }

    /// The indices of the records whose `arrival` could not be read.
    pub fn unstamped(&self) -> &[usize] {
        let all = &self.block.decoded.unstamped;
        let [start, end] = [self.range.start, self.range.end].map(|bound| all.partition_point(|index| *index < bound));
        &all[start..end]
    }

    /// The partition's progress in a replay. Quarantined records and outliers do not count.
    pub fn mark(&self, max_future: Time) -> ProgressMark {
        let (mut newest, mut alive_at) = (MINUS_INFINITY, MINUS_INFINITY);
        for (index, record) in self.records() {
            if record.quarantine(record.arrival, max_future).is_none() && !self.block.is_outlier(index) {
                (newest, alive_at) = (newest.max(record.time.min(record.arrival)), record.arrival);
            }
        }
        ProgressMark { tick: self.tick, id: self.id, newest, alive_at, ended: false }
    }
}

/// A queue of one partition's blocks, from which ticks take [`Slice`]s.
pub(crate) struct Backlog {
    pub id: PartitionId,
    pub cursor: Cursor,
    blocks: VecDeque<Rc<Block>>,
    /// How many records of the first block have been taken.
    taken: usize,
    waiting: usize,
    bytes: usize,
}

impl Backlog {
    pub fn new(id: PartitionId, cursor: Cursor) -> Self {
        Self { id, cursor, blocks: VecDeque::new(), taken: 0, waiting: 0, bytes: 0 }
    }

    /// How many records wait.
    pub fn len(&self) -> usize {
        self.waiting
    }

    /// The size of the input that it holds on to.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The records that wait, each with its block and its index there.
    pub fn waiting(&self) -> impl Iterator<Item = (&Block, usize, &Record)> {
        let all =
            self.blocks.iter().flat_map(|block| block.records().iter().enumerate().map(|(at, it)| (&**block, at, it)));
        all.skip(self.taken)
    }

    /// Adds the partition's next block. Records of a file get their offsets here, by counting.
    pub fn push(&mut self, mut block: Block) {
        if matches!(block.raw, Raw::File(..)) {
            let offsets = self.cursor.records + self.waiting as u64..;
            offsets.zip(&mut block.decoded.records).for_each(|(offset, record)| record.offset = offset);
        }
        if !block.records().is_empty() {
            self.waiting += block.records().len();
            self.bytes += block.size();
            self.blocks.push_back(Rc::new(block));
        }
    }

    /// The first waiting records: at least one, if there is any.
    pub fn front(&self) -> &[Record] {
        self.blocks.front().map_or(&[], |block| &block.records()[self.taken..])
    }

    /// Puts the first `count` records of [`Backlog::front`], at least one, in a tick.
    pub fn take(&mut self, count: usize, tick: Tick, clock: Time) -> Slice {
        let (block, range) = (Rc::clone(&self.blocks[0]), self.taken..self.taken + count);
        let is_first = self.cursor.position == 0 && matches!(block.raw, Raw::File(..));
        let relayed = block.decoded.relayed.get(range.clone()).into_iter().flatten().rev().find_map(|it| match it {
            Relayed::Watermark { idle, settled } => Some((*idle, *settled)),
            _ => None,
        });
        let (idle, settled) = relayed.unwrap_or((self.cursor.idle, self.cursor.settled));
        self.cursor = Cursor {
            position: block.position_after(range.end - 1),
            records: self.cursor.records + count as u64,
            arrival: block.records()[range.end - 1].arrival_or(clock),
            first: if is_first { Some(record_hash(block.text(range.start))) } else { self.cursor.first },
            idle,
            settled,
            ..self.cursor
        };
        self.cursor.time_resolver.advance(&block, range.clone());
        (self.taken, self.waiting) = (range.end, self.waiting - count);
        if self.taken == block.records().len() {
            (self.taken, self.bytes) = (0, self.bytes - block.size());
            self.blocks.pop_front();
        }
        Slice { tick, clock, id: self.id, block, range }
    }
}
