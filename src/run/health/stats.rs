//! The figures that the workers report at the end of a round, besides their counts.

use std::collections::BTreeMap;

use corrflow_dataflows::runtime::{PartitionId, ProgressMark, Usage, Watermarks};
use corrflow_dataflows::{Duration, MINUS_INFINITY, Time};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::engine::governor::{GovernorState, total_usage};
use crate::engine::{Engine, RunState};
use crate::plan::{Plan, Step};
use crate::record::{Counts, Output, Silence};

/// The partition that holds back a scope's watermark, and how far it is behind the newest.
pub(super) type Slowest = Option<(PartitionId, Option<Duration>)>;

/// One worker's part, which travels with its output.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct WorkerStats {
    records: Vec<(PartitionId, u64)>,
    usage: Vec<(i64, Usage)>,
}

impl WorkerStats {
    /// `records` is how many have been taken from each of the worker's partitions.
    pub fn of(engine: &Engine, records: impl Iterator<Item = (PartitionId, u64)>) -> Self {
        Self { records: records.collect(), usage: engine.own_usage() }
    }
}

pub(crate) struct RoundStats {
    /// By the wall clock: when the round began. `None` for a round that recovery runs again.
    pub began: Option<Time>,
    /// Live: each partition's number and log, as the user knows them. A partition that is missing here is not shown.
    pub names: Option<BTreeMap<PartitionId, (u32, String)>>,
    pub clocks: Watermarks,
    pub records: BTreeMap<PartitionId, u64>,
    pub step: Step,
    /// This and the next have one entry for each scope.
    pub usage: Vec<Usage>,
    pub suspended: Vec<bool>,
}

impl RoundStats {
    /// Before the first round.
    pub fn at(plan: &Plan, run_state: &RunState, tick: Duration) -> Self {
        let records = run_state.partitions().map(|(id, partition)| (id, partition.cursor.records)).collect();
        let usage = vec![Usage::default(); plan.scopes.len()];
        Self::new(run_state.clocks(plan, tick), &run_state.governor, records, usage)
    }

    /// From the leader's engine, and what it has gathered from all workers.
    pub fn gather(engine: &Engine, gathered: Vec<(Output, WorkerStats)>) -> (Vec<Output>, Self) {
        let (outputs, workers): (Vec<_>, Vec<WorkerStats>) = gathered.into_iter().unzip();
        // Ids are measured only at the start of a round, so their size is the governor's.
        let usage = engine.governor.usage.iter().enumerate().map(|(scope, Usage { dedup, .. })| Usage {
            dedup: *dedup,
            ..total_usage(workers.iter().map(|worker| worker.usage[scope]))
        });
        let records = workers.iter().flat_map(|worker| worker.records.iter().copied()).collect();
        (outputs, Self::new(engine.watermarks.clone(), &engine.governor.state, records, usage.collect()))
    }

    fn new(
        clocks: Watermarks,
        governor: &GovernorState,
        records: BTreeMap<PartitionId, u64>,
        usage: Vec<Usage>,
    ) -> Self {
        let suspended = governor.scopes.iter().map(|scope| scope.is_suspended()).collect();
        Self { began: None, names: None, clocks, records, step: governor.step, usage, suspended }
    }

    /// For each scope. It is worked out once for all that read the same sources.
    pub(super) fn holders(&self) -> Vec<Slowest> {
        let (mut known, scopes) = (HashMap::default(), self.clocks.scopes.iter().enumerate());
        scopes.map(|(scope, clock)| *known.entry(&clock.sources).or_insert_with(|| self.clocks.holder(scope))).collect()
    }

    /// The end of the last tick.
    pub(super) fn clock(&self) -> Time {
        self.clocks.tick.clock_of(self.clocks.next - 1)
    }

    /// A partition's number and its file or topic, as the user knows them.
    pub(super) fn name(&self, plan: &Plan, id: PartitionId) -> Option<(u32, String)> {
        let source = &plan.sources[id.source as usize];
        let (number, file) = match &self.names {
            Some(names) => names.get(&id)?.clone(),
            None => {
                let file = source.files.get(id.partition as usize);
                (id.partition, file.map(|file| source.patterns.name(file)).unwrap_or_default())
            }
        };
        Some((number, source.topic.clone().unwrap_or(file)))
    }
}

/// Notes each partition's longest silence that ends with one of `marks`. The marks of a partition must be in order, and
/// not yet applied to `clocks`.
///
/// Whole ticks are measured, so it makes no difference where rounds are cut.
pub(crate) fn note_silences(clocks: &Watermarks, marks: &[ProgressMark], counts: &mut Counts) {
    let mut last = BTreeMap::new();
    for own in marks.chunk_by(|one, next| one.id == next.id) {
        let PartitionId { source, partition } = own[0].id;
        let before = clocks.sources[source as usize].partitions[partition as usize].alive_at;
        let from = last.entry(own[0].id).or_insert(clocks.tick.clock_of(clocks.tick.tick_of(before)));
        let longest = counts.sources[source as usize].silences.entry(partition).or_default();
        for mark in own.iter().filter(|mark| mark.alive_at > MINUS_INFINITY) {
            let to = clocks.tick.clock_of(mark.tick);
            longest.keep_longer(Silence { from: std::mem::replace(from, to), to });
        }
    }
}
