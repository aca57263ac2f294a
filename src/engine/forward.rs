//! Records that must be handled by a worker other than the one that read them: aliases, change data and feedback.
//!
//! What becomes of such a record depends on state that its owner keeps, so it is forwarded whole, with its text. That
//! is slower than the path of plain events, which pay nothing for it. A scope's correlations reach the scopes that read
//! them in the same form.

use std::collections::HashMap;
use std::sync::Arc;

use corrflow_dataflows::Duration;
use corrflow_dataflows::runtime::{PartitionId, Status, shard_of};
use serde::{Deserialize, Serialize};

use super::context::Context;
use super::dedup::DedupedSlice;
use super::flows::Emitted;
use super::input::{Decoded, Effect, Extractor, Match, Record, Slice, Target};
use super::remarks;
use crate::cluster::{Channel, WorkerGroup};
use crate::plan::{Content, Plan, Rule, ScopeIndex, Source};
use crate::record::{CorrelationRows, Counts, Original, Output};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ForwardedRecord {
    pub original: Original<'static>,
    /// The worker that owns this shard handles the record.
    pub shard: u16,
    pub effect: Effect,
    /// Whether no change to its row can follow.
    pub is_last: bool,
    /// What it is to each scope, with the packed event.
    pub matches: Vec<(Match, Vec<u8>)>,
}

impl ForwardedRecord {
    fn new(plan: &Plan, original: Original<'_>, shard: u16, record: &Record, decoded: &Decoded) -> Self {
        let is_for_scopes = plan.sources[original.log.source as usize].revises();
        let matches = decoded.matches[record.matches.start as usize..record.matches.end as usize].iter().filter(|it| {
            let revises = || plan.scopes[it.scope as usize].inputs[usize::from(it.source)].revises;
            !is_for_scopes || it.target != Target::OtherScope && revises()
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

    /// Returns the records that were forwarded to this worker, in the order of the input.
    pub fn exchange<'a>(
        &mut self,
        group: &mut WorkerGroup<'_>,
        Context { plan, placement, .. }: &Context<'_>,
        slices: impl Iterator<Item = DedupedSlice<'a>>,
        counts: &mut Counts,
    ) -> Vec<ForwardedRecord> {
        let Some(channel) = &mut self.channel else { return Vec::new() };
        let mut outgoing = vec![Vec::new(); group.size()];
        for deduped @ DedupedSlice { slice, source, .. } in slices.filter(|it| is_forwarded(it.source)) {
            for (index, record) in slice.records() {
                if deduped.is_dropped(index) || record.effect == Effect::Nothing {
                    continue;
                }
                let Slice { block, .. } = slice;
                // An alias has no shard, as every worker needs it.
                let shard = match block.matches(record).first().map(|found| found.target) {
                    _ if source.revises() => Some(shard_of(block.bytes(&record.id))),
                    Some(Target::Shard(shard)) => Some(shard),
                    _ => None,
                };
                let record =
                    ForwardedRecord::new(plan, slice.original(index), shard.unwrap_or(0), record, &block.decoded);
                match shard {
                    Some(shard) => outgoing[placement.worker(shard)].push(record),
                    None => outgoing.iter_mut().for_each(|records| records.push(record.clone())),
                }
            }
        }
        let sent = outgoing.iter().enumerate().filter(|(to, _)| *to != group.index()).flat_map(|(_, records)| records);
        counts.exchanged_bytes += sent.map(|record| record.original.text.len() as u64).sum::<u64>();
        let mut received: Vec<_> = channel.exchange(group, outgoing).into_iter().flatten().collect();
        received.sort_by_key(|record| (record.original.tick, record.original.log));
        received
    }
}

/// The sources whose records are the correlations of a scope: each source, that scope, and what makes its events.
/// They are sorted by scope.
pub(super) struct DerivedSources(Vec<(usize, ScopeIndex, CorrelationRows, Extractor)>);

impl DerivedSources {
    pub fn new(plan: &Arc<Plan>) -> Self {
        let derived = plan.sources.iter().enumerate().filter_map(|(index, source)| match source.content {
            Content::Correlations(scope) => {
                Some((index, scope, CorrelationRows::new(plan, index, scope), Extractor::new(plan, index, false)))
            }
            _ => None,
        });
        let mut derived: Vec<_> = derived.collect();
        derived.sort_by_key(|(_, scope, ..)| *scope);
        Self(derived)
    }

    /// `rules` are by the name of the source.
    pub fn set_rules(&mut self, plan: &Plan, mut rules: HashMap<String, Arc<Rule>>) {
        self.0.iter_mut().for_each(|(source, _, rows, _)| rows.rule = rules.remove(&plan.sources[*source].name));
    }

    /// Turns versions, sorted by tick, into records. They stay on this worker, which emitted them.
    pub fn records(
        &mut self,
        plan: &Plan,
        versions: &[Emitted],
        tick: Duration,
        output: &mut Output,
    ) -> Vec<ForwardedRecord> {
        let (counts, mut forwarded) = (&mut output.counts, Vec::new());
        let mut by_scope: Vec<_> = versions.iter().collect();
        by_scope.sort_by_key(|emitted| emitted.scope);
        for own in by_scope.chunk_by(|one, other| one.scope == other.scope) {
            let first = self.0.partition_point(|it| it.1 < own[0].scope);
            for (source, _, rows, extractor) in self.0[first..].iter_mut().take_while(|it| it.1 == own[0].scope) {
                let every_hit = plan.sources[*source].every_hit;
                let own: Vec<_> = own.iter().copied().filter(|it| every_hit || !it.is_later_hit).collect();
                let typed = own.iter().map(|it| (it.id.as_str(), &it.version, tick.clock_of(it.version.tick)));
                let decoded = extractor.correlations(rows, typed);
                let records = as_records(plan, *source, &decoded, &own, tick);
                for (index, remark) in decoded.remarks.on(0..own.len()).iter() {
                    let Original { partition, offset, .. } = records[*index].original;
                    remarks::count(plan, *source, remark, (partition, offset), counts);
                }
                counts.sources[*source].read += own.len() as u64;
                counts.offered[*source] += own.len() as u64;
                forwarded.extend(records);
            }
        }
        forwarded.sort_by_key(|record| (record.original.tick, record.original.log));
        forwarded
    }
}

fn as_records(
    plan: &Plan,
    source: usize,
    decoded: &Decoded,
    versions: &[&Emitted],
    tick: Duration,
) -> Vec<ForwardedRecord> {
    let forward = |(Emitted { id, version, text, .. }, record): (&&Emitted, &Record)| {
        // A derived event needs an offset that all versions of its correlation share, and no other has.
        let offset = id.get(..16).and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or(0);
        let original = Original {
            tick: version.tick,
            log: PartitionId { source: source as u32, partition: 0 },
            source: source as u32,
            after: offset,
            partition: 0,
            offset,
            time: version.due.map_or(0, |due| due - 1),
            tie: corrflow_dataflows::Tie::NONE,
            arrival: tick.clock_of(version.tick),
            id: Some(id.as_str().into()),
            key: Some(version.identity.subject.as_bytes().into()),
            text: text[..].into(),
        };
        let mut derived =
            ForwardedRecord::new(plan, original, shard_of(version.identity.subject.as_bytes()), record, decoded);
        if version.due.is_none() {
            derived.matches.iter_mut().for_each(|(found, _)| found.target = Target::Nowhere);
        }
        let is_last = matches!(version.status, Status::Final | Status::Retracted);
        ForwardedRecord { effect: Effect::Set, is_last, ..derived }
    };
    versions.iter().zip(&decoded.records).map(forward).collect()
}
