//! A worker's live partitions: reading ahead within a bound, and choosing what goes into a tick.
//!
//! The source is the buffer: a partition is not polled while its share of a tick waits. While any partition is behind,
//! the sources that share a scope with it are not taken further in event time than it has come. This watermark
//! alignment means that catching up needs no more state than keeping up.

mod files;
mod partition;
mod watermark;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use corrflow_dataflows::runtime::{PartitionId, RelayedWatermark, Watermarks};
use corrflow_dataflows::{INFINITY, MINUS_INFINITY, Time};
use serde::{Deserialize, Serialize};

pub(super) use files::FileChanges;

use super::Job;
use crate::base::error::{Error, Result};
use crate::base::log;
use crate::cluster::WorkerGroup;
use crate::engine::governor::Lag;
use crate::engine::input::{Cursor, Slice};
use crate::engine::{PartitionProgress, RunState};
use crate::io::sources::{DataLoss, LossReason, SourceReader, Unread, log_names};
use crate::plan::{Content, Plan};
use crate::run::worker::Worker;
use crate::state::commit_log::{Advance, Gap, Manifest, NewPartition, SourceTick};
use partition::Partition;

/// How often the sources are polled while a worker waits for input.
pub(super) const POLL: Duration = Duration::from_millis(4);

/// The most input that one worker puts in a tick, unless it has so many partitions that each gets the least.
const TICK_BYTES: usize = 8 << 20;
const LEAST_QUOTA: usize = 64 << 10;

/// What a worker's partitions hold before a tick.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Buffered {
    /// For each of the [groups](LiveReader::groups): the event time that its partitions which are behind have reached.
    pub limits: Vec<Time>,
    /// Whether a tick should be cut without waiting for the clock.
    pub is_urgent: bool,
}

impl Buffered {
    /// For each group, the event time up to which all workers can take records.
    pub fn common_limits<'a>(all: impl Iterator<Item = &'a Self>) -> Vec<Time> {
        let lowest = |a: Vec<Time>, b: Vec<Time>| a.into_iter().zip(b).map(|(a, b)| a.min(b)).collect();
        all.map(|buffered| buffered.limits.clone()).reduce(lowest).unwrap_or_default()
    }
}

/// What a worker's partitions gave to a tick.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct PartitionsTaken {
    pub advances: Vec<Advance>,
    /// For each partition: its source, and its part of what the manifest says of that source.
    pub sources: Vec<(u32, SourceTick)>,
    /// Whether any partition has moved, if only over the markers of transactions.
    pub has_moved: bool,
}

pub(super) struct LiveReader {
    plan: Arc<Plan>,
    accept_gaps: bool,
    aliases_go_first: bool,
    pub sources: Vec<Box<dyn SourceReader>>,
    pub partitions: BTreeMap<PartitionId, Partition>,
    /// Sources that are linked through scopes form a group, named by its first source. This is each source's group.
    pub groups: Vec<usize>,
    /// The gaps that were found since the last tick.
    pub gaps: Vec<Gap>,
}

impl LiveReader {
    /// Opens the sources, and this worker's partitions among those of `run_state`.
    pub fn open(job: &Job, run_state: &RunState, group: &WorkerGroup<'_>) -> Result<Self> {
        let plan = &job.plan;
        let open = |source| if run_state.is_read(source) { job.open_source(source) } else { Ok(Box::new(Unread) as _) };
        let sources = (0..plan.sources.len()).map(open).collect::<Result<_>>()?;
        let mut groups: Vec<_> = (0..plan.sources.len()).collect();
        for scope in &plan.scopes {
            let joined: Vec<_> = plan.feeding(scope).into_iter().map(|it| groups[run_state.uses[it].reader]).collect();
            let first = joined.iter().copied().min().unwrap_or(0);
            if joined.iter().any(|group| *group != first) {
                groups.iter_mut().filter(|group| joined.contains(group)).for_each(|group| *group = first);
            }
        }
        // Canonical events carry resolved keys, with or without a scope.
        if plan.scopes.is_empty() && !plan.classes.is_empty() && !job.rebuilds {
            groups.fill(0);
        }
        let mut reader = Self {
            plan: Arc::clone(plan),
            accept_gaps: job.accept_gaps,
            aliases_go_first: job.rebuilds,
            sources,
            partitions: BTreeMap::new(),
            groups,
            gaps: Vec::new(),
        };
        for (id, progress) in run_state.partitions() {
            if log_names::reader(plan, id, &progress.log, group.size()) == group.index() {
                reader.open_partition(id, progress, run_state.next)?;
            }
        }
        Ok(reader)
    }

    /// Starts reading a partition, or starts again elsewhere in it. `clock` is that of the last tick.
    fn open_partition(&mut self, id: PartitionId, progress: &PartitionProgress, clock: Time) -> Result<()> {
        let (source, reader) = (&self.plan.sources[id.source as usize], &mut *self.sources[id.source as usize]);
        self.partitions.insert(id, Partition::open(id, source, progress, clock, reader)?);
        Ok(())
    }

    /// Starts reading a manifest's new partitions, and moves those with gaps. Neither has records in that tick.
    pub fn apply_partition_changes(
        &mut self,
        worker: &mut Worker,
        group: &WorkerGroup<'_>,
        manifest: &Manifest,
    ) -> Result<()> {
        for NewPartition { id, log, position } in &manifest.added {
            let clock = log_names::first_clock(log, manifest.clock);
            let progress = PartitionProgress { log: log.clone(), cursor: Cursor::at(*position), clock };
            worker.engine.watermarks.sources[id.source as usize].partitions.push(clock);
            if log_names::reader(&self.plan, *id, log, group.size()) == group.index() {
                self.open_partition(*id, &progress, manifest.clock)?;
            }
            worker.run_state.sources[id.source as usize].partitions.push(progress);
        }
        for Gap { id, log, position, .. } in &manifest.gaps {
            worker.run_state.partition(*id).log.clone_from(log);
            self.seek(worker, *id, *position)?;
        }
        Ok(())
    }

    /// Moves a partition, if this worker reads it.
    pub fn seek(&mut self, worker: &mut Worker, id: PartitionId, position: u64) -> Result<()> {
        let Some(before) = self.partitions.get(&id).map(|partition| partition.backlog.cursor) else { return Ok(()) };
        let cursor = Cursor { position, last_time: None, first: before.first.filter(|_| position > 0), ..before };
        let clock = worker.engine.watermarks.sources[id.source as usize].partitions[id.partition as usize];
        let progress = PartitionProgress { log: worker.run_state.partition(id).log.clone(), cursor, clock };
        self.open_partition(id, &progress, worker.engine.watermarks.next)
    }

    fn quota(&self) -> usize {
        if crate::base::faults::is_set("slow") {
            return 1 << 10;
        }
        (TICK_BYTES / self.partitions.len().max(1)).max(LEAST_QUOTA)
    }

    /// Reads on in one partition.
    pub fn fill(&mut self, id: PartitionId, now: Time) -> Result<Option<DataLoss>> {
        let quota = self.quota();
        let Some(partition) = self.partitions.get_mut(&id) else { return Ok(None) };
        partition.fill(&mut *self.sources[id.source as usize], &self.plan.sources[id.source as usize], quota, now)
    }

    /// Reads on in all. A partition with a gap waits until that is in a manifest.
    pub fn fill_all(&mut self, now: Time) -> Result<()> {
        let readable = self.partitions.keys().filter(|id| self.gaps.iter().all(|gap| gap.id != **id));
        for id in readable.copied().collect::<Vec<_>>() {
            if let Some(DataLoss { reason, message, log, position }) = self.fill(id, now)? {
                match reason {
                    LossReason::Vanished => log::warning("gap", message),
                    _ => self.require_consent(&message)?,
                }
                let from = self.partitions[&id].backlog.cursor.position;
                let to = (reason == LossReason::Retention).then_some(position);
                self.gaps.push(Gap { id, reason, from, to, log, position });
            }
        }
        Ok(())
    }

    /// Lost input stops the run, unless the user has said to go on.
    pub fn require_consent(&self, loss: &str) -> Result<()> {
        if !self.accept_gaps {
            return Err(Error::Failed(format!(
                "{loss}\n  To go on without that input, and record the gap, add --accept-gaps."
            )));
        }
        log::warning("gap", format_args!("{loss}\n  Going on, as --accept-gaps says; the gap is in the audit output."));
        Ok(())
    }

    /// Whether any record waits, here or in its log.
    pub fn has_input(&self) -> bool {
        self.partitions.values().any(|partition| partition.backlog.len() > 0 || partition.progress.behind)
    }

    /// Whether nothing is gained by waiting for more input.
    pub fn is_full(&self) -> bool {
        let is_full = |partition: &Partition| partition.backlog.bytes() >= self.quota();
        self.partitions.values().any(is_full) && self.partitions.values().all(|it| is_full(it) || !it.progress.behind)
    }

    pub fn buffered(&self) -> Buffered {
        let (mut limits, mut is_urgent) = (vec![INFINITY; self.groups.len()], !self.gaps.is_empty());
        for (id, partition) in &self.partitions {
            let is_full = partition.backlog.bytes() >= self.quota();
            is_urgent |= is_full;
            if is_full || partition.progress.behind {
                let limit = &mut limits[self.groups[id.source as usize]];
                *limit = partition.reach().min(*limit);
                let is_alias = |source: usize| matches!(self.plan.sources[source].content, Content::Aliases(..));
                if self.aliases_go_first && is_alias(id.source as usize) {
                    (0..limits.len()).filter(|it| !is_alias(*it)).for_each(|source| limits[source] = MINUS_INFINITY);
                }
            }
        }
        Buffered { limits, is_urgent }
    }

    /// Passes over part of the backlog of each topic that no scope needs whole. `run_state` knows the topics' ids.
    pub fn skip(&mut self, run_state: &mut RunState) {
        for (id, partition) in &mut self.partitions {
            if self.plan.can_skip(id.source as usize)
                && self.gaps.iter().all(|gap| gap.id != *id)
                && let Some(position) = partition.skip(self.plan.overload.max_shed)
            {
                let (from, log) = (partition.backlog.cursor.position, run_state.partition(*id).log.clone());
                self.gaps.push(Gap { id: *id, reason: LossReason::Overload, from, to: Some(position), log, position });
            }
        }
    }

    /// Takes all that the `limits` allow, for the tick that ends at `clock`.
    pub fn take(
        &mut self,
        limits: &[Time],
        clocks: &Watermarks,
        clock: Time,
        slices: &mut Vec<Slice>,
    ) -> PartitionsTaken {
        let mut taken = PartitionsTaken::default();
        for (id, partition) in &mut self.partitions {
            let (source, group) = (&self.plan.sources[id.source as usize], self.groups[id.source as usize]);
            let (before, count) = (partition.backlog.cursor, partition.count_until(limits[group], clock));
            let has_backlog = partition.backlog.len() > 0 || partition.progress.behind;
            partition.take(count, clock, slices);
            let is_drained = partition.backlog.len() == 0;
            let Cursor { position, idle, settled, .. } = &mut partition.backlog.cursor;
            *position = partition.progress.position.filter(|_| is_drained).map_or(*position, |it| it.max(*position));
            let (position, is_read) = (*position, is_drained && !partition.progress.behind);
            let report = SourceTick {
                read_until: if has_backlog { before.arrival } else { clock },
                declared_idle: *idle && is_read,
                declared_settled: settled.map(|it| RelayedWatermark { idle: it.idle && is_read, ..it }),
            };
            taken.sources.push((id.source, report));
            taken.has_moved |= position != partition.logged;
            let known = clocks.sources[id.source as usize].partitions[id.partition as usize];
            let alive_at = if is_drained { clock - partition.silence } else { clock };
            let newest = partition.advance(known.newest, clock);
            if position != partition.logged
                || newest.is_some()
                || source.idleness.is_some() && alive_at > known.alive_at
            {
                taken.advances.push(Advance { id: *id, records: count as u64, position, alive_at, newest });
            }
        }
        taken
    }

    /// Lets each partition decide what it has left open about its watermark.
    pub fn prepare_to_stop(&mut self) {
        self.partitions.values_mut().for_each(Partition::conclude);
    }

    pub fn lags(&self) -> Vec<(PartitionId, Lag)> {
        self.partitions.iter().map(|(id, partition)| (*id, partition.lag())).collect()
    }
}
