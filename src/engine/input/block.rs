//! A block is consecutive records of one partition, decoded as far as is possible without the records before them.
//!
//! Decoding keeps only what the plan needs. A record's values are ranges of buffers that the whole block shares.

use std::borrow::Cow;
use std::ops::Range;

use corrflow_connectors::{Chunk, Layout, Parsed, RecordSpan, mended_json};
use corrflow_dataflows::runtime::{RelayedWatermark, split_text};
use corrflow_dataflows::{MINUS_INFINITY, Roles, Tie, Time};
use serde::{Deserialize, Serialize};

use super::remarks::Remarks;
use crate::record::{Canonical, EARLIEST, QuarantineReason};

/// Stands for a time that could not be read.
pub(crate) const UNKNOWN: Time = MINUS_INFINITY;

/// What a record does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Effect {
    /// It is an event, or the new version of one.
    Set,
    /// A row of a database's snapshot. It is like `Set`, but may merely repeat a known row with a new time.
    Snapshot,
    Delete,
    /// It has no event, like a tombstone in change data or a watermark.
    Nothing,
    /// A retry for one scope. It does not count as a duplicate, and is not published again.
    Again,
}

/// What the engine knows of a record, whichever scopes it goes to.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub time: Time,
    pub arrival: Time,
    /// See [`Offset::packed`](corrflow_dataflows::Offset::packed).
    pub offset: u64,
    /// Why it is quarantined, as far as that is known without its arrival time.
    pub invalid: Option<QuarantineReason>,
    pub effect: Effect,
    /// Its `event_id`, in [`Block::bytes`]; empty where the source has none.
    pub id: Range<u32>,
    /// Its part of [`Block::matches`].
    pub matches: Range<u32>,
}

impl Record {
    #[inline(always)]
    pub fn invalid(reason: QuarantineReason, arrival: Time) -> Self {
        Self { time: UNKNOWN, arrival, invalid: Some(reason), ..Self::BLANK }
    }

    pub const BLANK: Self = Self {
        time: EARLIEST,
        arrival: UNKNOWN,
        offset: 0,
        invalid: None,
        effect: Effect::Nothing,
        id: 0..0,
        matches: 0..0,
    };

    /// A live record that the broker did not stamp arrives at the clock of its tick.
    #[inline]
    pub fn arrival_or(&self, clock: Time) -> Time {
        if self.arrival == UNKNOWN { clock } else { self.arrival }
    }

    /// Why it is quarantined, if it is.
    #[inline]
    pub fn quarantine(&self, arrival: Time, max_future: Time) -> Option<QuarantineReason> {
        match self.invalid {
            None | Some(QuarantineReason::MissingId) if self.time - arrival > max_future => {
                Some(QuarantineReason::FutureTime)
            }
            other => other,
        }
    }
}

/// Where a record goes in one scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Target {
    /// To the owner of this shard.
    Shard(u16),
    /// To the owner of each entity in a list.
    Each,
    Everywhere,
    /// To the entity that its identifiers resolve to. Its body holds those instead of an entity.
    Identified,
    /// Nowhere, because its entity is null or is a list of too many.
    Null,
    /// It plays no role, but may replace an event that did.
    Nowhere,
    /// It is a retry for another scope.
    OtherScope,
}

/// What a record is to one input of a scope. Aliases and feedback go to no scope, but are routed by a match too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Match {
    /// The scope's index. Until the match is routed it may be a pool's lane, which counts on from the scopes.
    pub scope: u32,
    pub roles: Roles,
    /// The input's place in the scope.
    pub source: u8,
    pub target: Target,
    /// Its entity and cells, packed, in [`Block::bytes`].
    pub body: Range<u32>,
}

/// The records as they were read, kept for the `dlq` outputs.
pub(crate) enum Raw {
    File(Chunk, Vec<RecordSpan>),
    Topic(Box<dyn Messages>),
}

/// Consecutive records of a Kafka partition.
pub(crate) trait Messages: Send {
    fn len(&self) -> usize;
    /// The size of all keys and values.
    fn bytes(&self) -> usize;
    fn get(&self, index: usize) -> Message<'_>;
}

pub(crate) struct Message<'a> {
    pub offset: u64,
    /// Its index in the message, if that holds a batch of records.
    pub item: Option<u16>,
    pub may_be_batch: bool,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// The broker's timestamp (`LogAppendTime`), or [`UNKNOWN`].
    pub arrival: Time,
    /// Its timestamp, whether the broker's or the producer's.
    pub written: Time,
}

/// What a record of a canonical topic says besides its event.
#[derive(Clone)]
pub(crate) enum Relayed {
    Event {
        /// The partition in which the ingest stage read it.
        partition: u32,
        /// In [`Block::bytes`]: its entity's shard, its entity class and its id, which together tell a duplicate.
        dedup_key: Range<u32>,
    },
    /// No event: the record's time is its source's watermark.
    Watermark {
        idle: bool,
        settled: Option<RelayedWatermark>,
    },
    Unreadable,
}

/// A time that depends on the records before it, and so waits for the [`TimeResolver`](super::TimeResolver).
pub(crate) struct UnresolvedTime {
    pub index: usize,
    pub is_arrival: bool,
    pub parsed: Parsed,
}

/// The records of a block. What only few records or few sources have is kept beside them, so that they stay small.
#[derive(Default)]
pub(crate) struct Decoded {
    pub records: Vec<Record>,
    pub matches: Vec<Match>,
    pub bytes: Vec<u8>,
    /// What is wrong with each invalid record, by its index.
    pub errors: Vec<(usize, String)>,
    pub remarks: Remarks,
    /// The slots of the fields that no record had.
    pub unseen: Vec<usize>,
    /// For a source that is written to a canonical topic: each record's key under each entity class, empty for null.
    /// For a class with entity resolution: its normalized identifiers, and then those as written, in JSON.
    pub entities: Vec<[Range<u32>; 2]>,
    /// For a source that is read from a canonical topic: an entry for each record.
    pub relayed: Vec<Relayed>,
    /// The layout of messages that are not JSON in UTF-8.
    pub message_layout: Option<Box<Layout>>,
    /// For retries and table rows: the partition that each record first came from.
    pub origins: Vec<u32>,
    /// In a replay of a topic: the indices of the records whose times must move no watermark.
    pub outliers: Vec<usize>,
    /// In a replay of files: the indices of the usable records whose arrival cannot be read.
    pub unstamped: Vec<usize>,
    /// Each record's `tie_break`, up to the last record that has one.
    pub ties: Vec<Tie>,
    pub unresolved_times: Vec<UnresolvedTime>,
    /// The index of each record after a gap in times without a year, and the time before that gap.
    pub gaps: Vec<(usize, Time)>,
}

pub(crate) struct Block {
    pub raw: Raw,
    pub decoded: Decoded,
}

impl Block {
    #[inline]
    pub fn records(&self) -> &[Record] {
        &self.decoded.records
    }

    #[inline]
    pub fn bytes(&self, range: &Range<u32>) -> &[u8] {
        &self.decoded.bytes[range.start as usize..range.end as usize]
    }

    #[inline]
    pub fn matches(&self, record: &Record) -> &[Match] {
        &self.decoded.matches[record.matches.start as usize..record.matches.end as usize]
    }

    #[inline]
    pub fn is_outlier(&self, index: usize) -> bool {
        self.decoded.outliers.binary_search(&index).is_ok()
    }

    #[inline]
    pub fn tie(&self, index: usize) -> Tie {
        self.decoded.ties.get(index).copied().unwrap_or_default()
    }

    pub fn error(&self, index: usize) -> Option<&str> {
        let errors = &self.decoded.errors;
        errors.binary_search_by_key(&index, |(at, _)| *at).ok().map(|found| errors[found].1.as_str())
    }

    /// The record's text.
    pub fn text(&self, index: usize) -> &[u8] {
        match &self.raw {
            Raw::File(chunk, spans) => chunk.raw(spans[index]),
            Raw::Topic(messages) => messages.get(index).value.unwrap_or_default(),
        }
    }

    /// Appends a record that is not malformed as a JSON object.
    pub fn write_object(&self, index: usize, out: &mut Vec<u8>) {
        match (&self.raw, &self.decoded.message_layout) {
            (Raw::File(chunk, spans), _) => chunk.write_object(spans[index], out),
            (Raw::Topic(_), Some(layout)) => layout.write_object(self.text(index), out),
            (Raw::Topic(_), None) => {
                out.extend(mended_json(self.text(index)).trim_start_matches('\u{feff}').trim().bytes());
            }
        }
    }

    #[inline]
    pub fn relayed(&self, index: usize) -> Option<&Relayed> {
        self.decoded.relayed.get(index)
    }

    /// The entity class of a canonical event.
    #[inline]
    pub fn class(&self, index: usize) -> Option<&[u8]> {
        let Relayed::Event { dedup_key, .. } = self.relayed(index)? else { return None };
        Some(split_text(self.bytes(dedup_key).get(size_of::<u16>()..)?)?.0)
    }

    /// The partition in which the record was first read, given the one that it is in now.
    #[inline]
    pub fn first_partition(&self, index: usize, current: u32) -> u32 {
        match self.relayed(index) {
            Some(Relayed::Event { partition, .. }) => *partition,
            _ => self.decoded.origins.get(index).copied().unwrap_or(current),
        }
    }

    /// The record's Kafka timestamp.
    pub fn written(&self, index: usize) -> Option<Time> {
        match &self.raw {
            Raw::File(..) => None,
            Raw::Topic(messages) => Some(messages.get(index).written).filter(|time| *time > 0),
        }
    }

    /// The record's Kafka key.
    pub fn key(&self, index: usize) -> Option<&[u8]> {
        match &self.raw {
            Raw::File(..) => None,
            Raw::Topic(messages) => messages.get(index).key,
        }
    }

    /// The record's key and text where it was first read, which for a canonical event was in the ingest stage.
    pub fn original(&self, index: usize) -> (Option<Cow<'_, [u8]>>, &[u8]) {
        let is_relayed = matches!(self.relayed(index), Some(Relayed::Event { .. }));
        match is_relayed.then(|| Canonical::read(self.text(index))) {
            Some(Ok((Canonical::Event(event), data))) => (event.raw_key().map(Cow::Owned), data),
            _ => (self.key(index).map(Cow::Borrowed), self.text(index)),
        }
    }

    /// Where reading goes on after the record.
    pub fn position_after(&self, index: usize) -> u64 {
        match &self.raw {
            Raw::File(chunk, spans) => chunk.position_after(spans[index]),
            Raw::Topic(messages) => messages.get(index).offset + 1,
        }
    }

    /// How many bytes of input it holds.
    pub fn size(&self) -> usize {
        match &self.raw {
            Raw::File(chunk, _) => chunk.len(),
            // Empty records take room too.
            Raw::Topic(messages) => messages.bytes() + messages.len() * size_of::<Record>(),
        }
    }
}
