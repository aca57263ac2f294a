//! Finds a round's duplicates. Only ids travel, to the workers that own them, and only the duplicates come back.

use std::cell::OnceCell;

use corrflow_dataflows::Tick;
use corrflow_dataflows::runtime::{Dedup, Horizon, PartitionId, Placement, RecordTimes, SeenId, split_text};
use serde::{Deserialize, Serialize};

use super::Context;
use crate::base::memory::Limit;
use crate::cluster::{Channel, WorkerGroup};
use crate::engine::governor::IdMeter;
use crate::engine::input::{Effect, Relayed, Slice};
use crate::plan::{Plan, Source};
use crate::record::Counts;

/// The ids that one worker asks another about.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Questions {
    /// Each a record's number in the asker's round, then a sighting.
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    /// Each slice's tick and partition, and its part of the bytes.
    slices: Vec<(Tick, PartitionId, std::ops::Range<usize>)>,
}

/// Copies in a canonical topic share their entity, so there an id stays with its entity's shard, which leads its key.
pub(super) fn owner_of_id(source: &Source, id: &[u8], placement: &Placement) -> usize {
    match id.first_chunk().filter(|_| source.is_relayed()) {
        Some(shard) => placement.worker(u16::from_le_bytes(*shard)),
        None => placement.owner(id),
    }
}

/// In a canonical topic, the shard and the entity class come before it.
fn id_as_written<'a>(source: &Source, key: &'a [u8]) -> &'a [u8] {
    key.get(2..).filter(|_| source.is_relayed()).and_then(split_text).map_or(key, |(_, id)| id)
}

pub(super) struct Duplicates {
    /// For each source that is deduplicated: this worker's ids, and how far they were last expired.
    pub sources: Vec<Option<(Dedup, Horizon)>>,
    /// By source: the ids that this worker has taken up since the governor last asked.
    pub meters: Vec<IdMeter>,
    questions: Channel<Questions>,
    answers: Channel<Vec<u32>>,
}

impl Duplicates {
    pub fn new(plan: &Plan, group: &mut WorkerGroup<'_>, durable: bool) -> Self {
        let nothing = Horizon { time: i64::MIN, arrival: i64::MIN };
        let fresh = || (Dedup::new(Limit::get().map(|limit| &limit.spill), durable), nothing);
        let sources = plan.sources.iter().map(|source| source.deduplicates().then(fresh));
        Self {
            sources: sources.collect(),
            meters: vec![IdMeter::default(); plan.sources.len()],
            questions: group.channel(),
            answers: group.channel(),
        }
    }

    /// The numbers, in order, of the records of `slices` that are duplicates, counting all records from 0.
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
        for (source, (dedup, horizon)) in
            self.sources.iter_mut().enumerate().filter_map(|(at, it)| Some((at, it.as_mut()?)))
        {
            *horizon = context.forgotten(source, until);
            dedup.expire(*horizon);
        }
        duplicates
    }

    fn ask(&self, workers: usize, context: &Context<'_>, slices: &[Slice]) -> Vec<Questions> {
        let mut questions = vec![Questions::default(); workers];
        let mut next_number = 0u32;
        for slice in slices {
            let numbers = next_number..;
            next_number += slice.range.len() as u32;
            let source = &context.plan.sources[slice.id.source as usize];
            if !source.deduplicates() {
                continue;
            }
            for (number, (index, record)) in numbers.zip(slice.records()) {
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
                && let Some((sighting, rest)) = SeenId::unpack(rest)
            {
                let horizon = || *forgotten.get_or_init(|| context.forgotten(source as usize, tick));
                if let Some(original) = dedup.original(sighting, horizon) {
                    answers[asker].push(u32::from_le_bytes(*number));
                    if original.time != sighting.when.time {
                        let clashes = &mut counts.sources[source as usize].clashes;
                        clashes.note([original.time, sighting.when.time], id_as_written(settings, sighting.id));
                    }
                } else {
                    self.meters[source as usize].count(sighting.id, sighting.when, settings.dedup_window);
                }
                bytes = rest;
            }
        }
        answers
    }
}
