//! Records whose fate the worker that read them cannot decide: aliases, changes to rows, and reports on insights.
//!
//! They travel whole, text and all, which is slower than the way of plain events and costs those nothing.

use corrflow_dataflows::Duration;
use corrflow_dataflows::runtime::{PartitionId, shard_of};
use serde::{Deserialize, Serialize};

use super::Context;
use crate::cluster::{Channel, WorkerGroup};
use crate::engine::input::{Decoded, Effect, Extractor, Match, Record, Slice, Target};
use crate::plan::{Content, Plan, Source};
use crate::record::{Counts, Emitted, Original, Output, Reason, SetAside};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ForwardedRecord {
    pub original: Original<'static>,
    /// Its owner decides.
    pub shard: u16,
    pub effect: Effect,
    /// Whether no change to its row can follow.
    pub is_last: bool,
    /// Each with its body.
    pub matches: Vec<(Match, Vec<u8>)>,
}

impl ForwardedRecord {
    fn new(plan: &Plan, original: Original<'_>, shard: u16, record: &Record, decoded: &Decoded) -> Self {
        let is_for_scopes = plan.sources[original.log.source as usize].revises();
        let matches = decoded.matches[record.matches.start as usize..record.matches.end as usize].iter().filter(|it| {
            let revises = || plan.scopes[it.scope as usize].inputs[usize::from(it.source)].revises;
            !is_for_scopes || it.target != Target::OtherClass && revises()
        });
        let with_body = |it: &Match| (it.clone(), decoded.bytes[it.body.start as usize..it.body.end as usize].to_vec());
        let (original, matches) = (original.into_owned(), matches.map(with_body).collect());
        Self { original, shard, effect: record.effect, is_last: false, matches }
    }
}

fn is_forwarded(source: &Source) -> bool {
    matches!(source.content, Content::Changes | Content::Aliases(..) | Content::Feedback(_))
}

pub(super) struct Forwarder {
    /// `None` if no source of the plan needs it.
    channel: Option<Channel<Vec<ForwardedRecord>>>,
}

impl Forwarder {
    pub fn new(plan: &Plan, group: &mut WorkerGroup<'_>) -> Self {
        Self { channel: plan.sources.iter().any(is_forwarded).then(|| group.channel()) }
    }

    /// Returns this worker's forwarded, in the order of the input. `duplicates` numbers the records to drop, in order.
    pub fn exchange(
        &mut self,
        group: &mut WorkerGroup<'_>,
        Context { plan, placement, .. }: &Context<'_>,
        slices: &[Slice],
        duplicates: &[u32],
        counts: &mut Counts,
    ) -> Vec<ForwardedRecord> {
        let Some(channel) = &mut self.channel else { return Vec::new() };
        let (mut outgoing, mut next_number) = (vec![Vec::new(); group.size()], 0u32);
        for slice in slices {
            let (source, numbers) = (&plan.sources[slice.id.source as usize], next_number..);
            next_number += slice.range.len() as u32;
            for (number, (index, record)) in numbers.zip(slice.records()).take_while(|_| is_forwarded(source)) {
                let is_flawed = record.quarantine(record.arrival_or(slice.clock), source.max_future.micros()).is_some();
                if is_flawed || record.effect == Effect::Nothing || duplicates.binary_search(&number).is_ok() {
                    continue;
                }
                let shard = match slice.block.matches(record).first().map(|found| found.target) {
                    _ if source.revises() => Some(shard_of(slice.block.bytes(&record.id))),
                    Some(Target::Shard(shard)) => Some(shard),
                    _ => None,
                };
                let whole =
                    ForwardedRecord::new(plan, slice.original(index), shard.unwrap_or(0), record, &slice.block.decoded);
                match shard {
                    Some(shard) => outgoing[placement.worker(shard)].push(whole),
                    None => outgoing.iter_mut().for_each(|forwarded| forwarded.push(whole.clone())),
                }
            }
        }
        let sent =
            outgoing.iter().enumerate().filter(|(to, _)| *to != group.index()).flat_map(|(_, forwarded)| forwarded);
        counts.exchanged_bytes += sent.map(|whole| whole.original.text.len() as u64).sum::<u64>();
        let mut forwarded: Vec<_> = channel.exchange(group, outgoing).into_iter().flatten().collect();
        forwarded.sort_by_key(|whole| (whole.original.tick, whole.original.log));
        forwarded
    }
}

/// Versions, sorted by tick, as records of the derived sources. They stay on this worker, which emitted them.
pub(super) fn derive(
    plan: &Plan,
    sources: &[(usize, Extractor)],
    versions: &[Emitted],
    tick: Duration,
    Output { lines, counts }: &mut Output,
) -> Vec<ForwardedRecord> {
    let mut forwarded = Vec::new();
    for (source, extractor) in sources {
        let is_own =
            |it: &&Emitted| matches!(plan.sources[*source].content, Content::Correlations(scope) if scope == it.scope);
        let own: Vec<_> = versions.iter().filter(is_own).collect();
        let decoded = extractor.correlations(own.iter().map(|version| (version.id.as_bytes(), &version.text[..])));
        let records = as_records(plan, *source, &decoded, &own, tick);
        for (index, complaint) in &decoded.complaints {
            let aside = SetAside { plan, original: &records[*index].original };
            aside.quarantined(Reason::Malformed, Some(complaint), lines);
        }
        for (index, remark) in decoded.remarks.on(0..own.len()).iter() {
            let Original { partition, offset, .. } = records[*index].original;
            super::remarks::count(plan, *source, remark, (partition, offset), counts);
        }
        counts.sources[*source].read += own.len() as u64;
        counts.sources[*source].quarantined[Reason::Malformed as usize] += decoded.complaints.len() as u64;
        for (scope, _) in
            plan.readers(*source).filter(|(scope, input)| !plan.scopes[*scope].inputs[*input].usage.is_rows())
        {
            counts.scopes[scope].offered += (own.len() - decoded.complaints.len()) as u64;
        }
        forwarded.extend(records);
    }
    forwarded.sort_by_key(|whole: &ForwardedRecord| whole.original.tick);
    forwarded
}

fn as_records(
    plan: &Plan,
    source: usize,
    decoded: &Decoded,
    versions: &[&Emitted],
    tick: Duration,
) -> Vec<ForwardedRecord> {
    let whole = |(version, record): (&&Emitted, &Record)| {
        // The same for all versions of a correlation, and for no other.
        let offset = version.id.get(..16).and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or(0);
        let original = Original {
            tick: version.tick,
            log: PartitionId { source: source as u32, partition: 0 },
            after: offset,
            partition: 0,
            offset,
            time: version.due.map_or(0, |due| due - 1),
            tie: corrflow_dataflows::Tie::NONE,
            arrival: tick.clock_of(version.tick),
            id: Some(version.id.as_str().into()),
            key: Some(version.subject.as_bytes().into()),
            text: version.text[..].into(),
        };
        let mut whole = ForwardedRecord::new(plan, original, shard_of(version.subject.as_bytes()), record, decoded);
        if version.due.is_none() {
            whole.matches.iter_mut().for_each(|(found, _)| found.target = Target::Nowhere);
        }
        ForwardedRecord { effect: Effect::Set, is_last: version.is_last(), ..whole }
    };
    versions.iter().zip(&decoded.records).map(whole).collect()
}
