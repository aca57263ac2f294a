//! Finds the duplicates in a step: records whose `event_id` an earlier record had.
//!
//! Each id is remembered by one worker. The worker that read a record sends only the id there, and gets back the
//! numbers of the records that are duplicates. A record's *number* counts through all the slices of its worker, from 0.

use std::cell::OnceCell;

use corrflow_dataflows::Tick;
use corrflow_dataflows::runtime::{Dedup, Horizon, PartitionId, Placement, RecordTimes, SeenId, split_text};
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::governor::IdMeter;
use super::input::{Effect, Record, Relayed, Slice};
use crate::base::memory::MemoryLimit;
use crate::cluster::{Channel, WorkerGroup};
use crate::plan::{Plan, Source};
use crate::record::{Counts, QuarantineReason};

/// A slice, and what is needed to tell which of its records go no further.
pub(super) struct DedupedSlice<'a> {
    pub slice: &'a Slice,
    pub source: &'a Source,
    /// The number of its first record, and the sorted numbers of its duplicates.
    pub first_number: u32,
    pub duplicates: &'a [u32],
}

impl<'a> DedupedSlice<'a> {
    /// `duplicates` is what [`Deduplicator::find`] returned for `slices`.
    pub fn all(plan: &'a Plan, slices: &'a [Slice], mut duplicates: &'a [u32]) -> impl Iterator<Item = Self> {
        let mut end = 0;
        slices.iter().map(move |slice| {
            let (first_number, own) = (end, duplicates);
            end += slice.range.len() as u32;
            let count = own.iter().take_while(|number| **number < end).count();
            duplicates = &own[count..];
            Self { slice, source: &plan.sources[slice.id.source as usize], first_number, duplicates: &own[..count] }
        })
    }

    #[inline]
    pub fn quarantine(&self, record: &Record) -> Option<QuarantineReason> {
        record.quarantine(record.arrival_or(self.slice.clock), self.source.max_future.micros())
    }

    /// Whether the record at `index` of the block is quarantined or a duplicate.
    pub fn is_dropped(&self, index: usize) -> bool {
        let number = self.first_number + (index - self.slice.range.start) as u32;
        self.quarantine(&self.slice.block.records()[index]).is_some() || self.duplicates.binary_search(&number).is_ok()
    }
}

/// The ids that one worker asks another about.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Questions {
    /// For each record, its number and then a packed [`SeenId`].
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    /// Each slice's tick and partition, and its part of the bytes.
    slices: Vec<(Tick, PartitionId, std::ops::Range<usize>)>,
}

/// The worker that remembers an id. In a canonical topic all copies of an event have the same entity, so the id is kept
/// with the entity's shard, whose number is the first two bytes of `id`.
pub(super) fn owner_of_id(source: &Source, id: &[u8], placement: &Placement) -> usize {
    match id.first_chunk().filter(|_| source.is_relayed()) {
        Some(shard) => placement.worker(u16::from_le_bytes(*shard)),
        None => placement.owner(id),
    }
}

/// The id without the shard and the entity class that precede it in a canonical topic.
fn id_as_written<'a>(source: &Source, key: &'a [u8]) -> &'a [u8] {
    key.get(2..).filter(|_| source.is_relayed()).and_then(split_text).map_or(key, |(_, id)| id)
}

pub(super) struct Deduplicator {
    /// For each source that is deduplicated: this worker's ids, and how far they were last expired.
    pub sources: Vec<Option<(Dedup, Horizon)>>,
    /// By source: the ids that this worker has added since the governor last measured.
    pub meters: Vec<IdMeter>,
    questions: Channel<Questions>,
    answers: Channel<Vec<u32>>,
}

impl Deduplicator {
    pub fn new(plan: &Plan, group: &mut WorkerGroup<'_>, durable: bool) -> Self {
        let nothing = Horizon { time: i64::MIN, arrival: i64::MIN };
        let fresh = || (Dedup::new(MemoryLimit::get().map(|limit| &limit.spill), durable), nothing);
        let sources = plan.sources.iter().map(|source| source.deduplicates().then(fresh));
        Self {
            sources: sources.collect(),
            meters: vec![IdMeter::default(); plan.sources.len()],
            questions: group.channel(),
            answers: group.channel(),
        }
    }

    /// Returns the sorted numbers of the duplicates in `slices`, and expires ids up to the tick `until`.
    pub fn find(
        &mut self,
        group: &mut WorkerGroup<'_>,
        context: &Context<'_>,
        slices: &[Slice],
        until: Tick,
        counts: &mut Counts,
    ) -> Vec<u32> {
        if self.sources.iter().all(Option::is_none) {
            return Vec::new();
        }
        let questions = self.ask(group.size(), context, slices);
        let sent = questions.iter().enumerate().filter(|(to, _)| *to != group.index());
        counts.exchanged_bytes += sent.map(|(_, questions)| questions.bytes.len() as u64).sum::<u64>();
        let asked = self.questions.exchange(group, questions);
        let answers = self.answer(&asked, context, counts);
        let mut duplicates = self.answers.exchange(group, answers).concat();
        duplicates.sort_unstable();
        for (source, ids) in self.sources.iter_mut().enumerate() {
            let Some((dedup, horizon)) = ids else { continue };
            *horizon = context.forgotten(source, until);
            dedup.expire(*horizon);
        }
        duplicates
    }

    fn ask(&self, workers: usize, context: &Context<'_>, slices: &[Slice]) -> Vec<Questions> {
        let mut questions = vec![Questions::default(); workers];
        for DedupedSlice { slice, source, first_number, .. } in DedupedSlice::all(context.plan, slices, &[]) {
            if !source.deduplicates() {
                continue;
            }
            for (number, (index, record)) in (first_number..).zip(slice.records()) {
                let arrival = record.arrival_or(slice.clock);
                let id = match slice.block.relayed(index) {
                    _ if record.id.is_empty() || record.effect == Effect::Again => continue,
                    None => &record.id,
                    Some(Relayed::Event { dedup_key, .. }) => dedup_key,
                    Some(_) => continue,
                };
                if record.quarantine(arrival, source.max_future.micros()).is_none() {
                    let id = slice.block.bytes(id);
                    let bytes = &mut questions[owner_of_id(source, id, context.placement)].bytes;
                    bytes.extend_from_slice(&number.to_le_bytes());
                    SeenId { id, when: RecordTimes { time: record.time, arrival } }.pack(bytes);
                }
            }
            for Questions { bytes, slices } in &mut questions {
                let part = slices.last().map_or(0, |(.., part)| part.end)..bytes.len();
                slices.extend((!part.is_empty()).then_some((slice.tick, slice.id, part)));
            }
        }
        questions
    }

    /// Goes through the ids in the input's order, so that the first copy is the one kept.
    fn answer(&mut self, asked: &[Questions], context: &Context<'_>, counts: &mut Counts) -> Vec<Vec<u32>> {
        let slices = asked.iter().enumerate().flat_map(|(asker, Questions { bytes, slices })| {
            slices.iter().map(move |(tick, id, part)| (*tick, *id, asker, &bytes[part.clone()]))
        });
        let mut slices: Vec<_> = slices.collect();
        slices.sort_by_key(|(tick, id, ..)| (*tick, *id));
        let mut answers = vec![Vec::new(); asked.len()];
        for (tick, PartitionId { source, .. }, asker, mut bytes) in slices {
            let Some((dedup, _)) = &mut self.sources[source as usize] else { continue };
            let (settings, forgotten) = (&context.plan.sources[source as usize], OnceCell::new());
            while let Some((number, rest)) = bytes.split_first_chunk()
                && let Some((seen, rest)) = SeenId::unpack(rest)
            {
                let horizon = || *forgotten.get_or_init(|| context.forgotten(source as usize, tick));
                if let Some(original) = dedup.original(seen, horizon) {
                    answers[asker].push(u32::from_le_bytes(*number));
                    if original.time != seen.when.time {
                        let clashes = &mut counts.sources[source as usize].id_conflicts;
                        clashes.note([original.time, seen.when.time], id_as_written(settings, seen.id));
                    }
                } else {
                    self.meters[source as usize].count(seen.id, seen.when, settings.dedup_window);
                }
                bytes = rest;
            }
        }
        answers
    }
}
