//! A worker's live partitions: reading ahead within a bound, and choosing what goes into a tick.
//!
//! The log is the buffer: a partition is not polled while its share of a tick waits. While any partition is behind,
//! those whose sources meet it in a scope are not taken further in event time than it has come, so that catching up
//! needs no more state than keeping up.

use std::collections::BTreeMap;
use std::sync::Arc;

use corrflow_dataflows::runtime::{PartitionId, RelayedWatermark, Watermarks};
use corrflow_dataflows::{INFINITY, MINUS_INFINITY, Time};
use serde::{Deserialize, Serialize};

use super::Job;
use super::follow::FileChanges;
use super::logs::{self, Log, Lost};
use super::manifest::{Gap, Loss, Move, SourceTick};
use super::partition::Partition;
use super::tables::TableEdit;
use crate::base::error::{Error, Result};
use crate::base::log::{self, Event, Level};
use crate::engine::governor::Lag;
use crate::engine::input::{Cursor, Slice};
use crate::engine::{PartitionProgress, RunState};
use crate::plan::{Content, Plan};

/// The most input that one worker puts in a tick, unless it has so many partitions that each gets the least.
const TICK_BYTES: usize = 8 << 20;
const LEAST_QUOTA: usize = 64 << 10;

/// What a worker's partitions hold before a tick.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stock {
    /// For each source: the event time up to which its partitions that are behind can be taken.
    pub limits: Vec<Time>,
    /// Whether a tick should be cut without waiting for the clock.
    pub is_pressing: bool,
    pub lag: Lag,
}

/// What a worker's partitions gave to a tick.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Taken {
    pub moves: Vec<Move>,
    /// For each partition: its source, and its part of what the manifest says of that.
    pub reports: Vec<(u32, SourceTick)>,
    /// Whether any partition has moved, if only over markers.
    pub has_moved: bool,
    pub files: FileChanges,
    /// Only the leader has any.
    pub tables: Vec<TableEdit>,
}

pub(super) struct Intake {
    plan: Arc<Plan>,
    accept_gaps: bool,
    aliases_go_first: bool,
    pub logs: Vec<Box<dyn Log>>,
    pub partitions: BTreeMap<PartitionId, Partition>,
    /// For each source, the first of those that are linked with it through scopes.
    pub groups: Vec<usize>,
    /// Found since the last tick.
    pub gaps: Vec<Gap>,
}

impl Intake {
    pub fn new(job: &Job) -> Result<Self> {
        let plan = &job.plan;
        let logs = (0..plan.sources.len()).map(|source| logs::open(job, source)).collect::<Result<_>>()?;
        let mut groups: Vec<_> = (0..plan.sources.len()).collect();
        for scope in &plan.scopes {
            let joined: Vec<_> = plan.feeding(scope).into_iter().map(|source| groups[source]).collect();
            let first = joined.iter().copied().min().unwrap_or(0);
            groups.iter_mut().filter(|group| joined.contains(group)).for_each(|group| *group = first);
        }
        // Canonical events carry resolved keys, with or without a scope.
        if plan.scopes.is_empty() && !plan.classes.is_empty() && !job.rebuilds {
            groups.fill(0);
        }
        Ok(Self {
            plan: Arc::clone(plan),
            accept_gaps: job.accept_gaps,
            aliases_go_first: job.rebuilds,
            logs,
            partitions: BTreeMap::new(),
            groups,
            gaps: Vec::new(),
        })
    }

    /// Starts reading a partition, or starts again elsewhere.
    pub fn open(&mut self, id: PartitionId, progress: &PartitionProgress, clock: Time) -> Result<()> {
        let (source, log) = (&self.plan.sources[id.source as usize], &mut *self.logs[id.source as usize]);
        self.partitions.insert(id, Partition::open(id, source, progress, clock, log)?);
        Ok(())
    }

    fn quota(&self) -> usize {
        if crate::base::faults::is_set("slow") {
            return 1 << 10;
        }
        (TICK_BYTES / self.partitions.len().max(1)).max(LEAST_QUOTA)
    }

    /// Reads on in one partition.
    pub fn fill(&mut self, id: PartitionId, now: Time) -> Result<Option<Lost>> {
        let quota = self.quota();
        let Some(partition) = self.partitions.get_mut(&id) else { return Ok(None) };
        partition.fill(&mut *self.logs[id.source as usize], &self.plan.sources[id.source as usize], quota, now)
    }

    /// Reads on in all. A partition with a gap waits until that is in a manifest.
    pub fn fill_all(&mut self, now: Time) -> Result<()> {
        let readable = self.partitions.keys().filter(|id| self.gaps.iter().all(|gap| gap.id != **id));
        for id in readable.copied().collect::<Vec<_>>() {
            if let Some(Lost { reason, message, log, position }) = self.fill(id, now)? {
                match reason {
                    Loss::Vanished => log::limited(Level::Warning, Event::named("gap"), message),
                    _ => self.consent(&message)?,
                }
                let (from, to) =
                    (self.partitions[&id].backlog.cursor.position, (reason == Loss::Retention).then_some(position));
                self.gaps.push(Gap { id, reason, from, to, log, position });
            }
        }
        Ok(())
    }

    /// Lost input stops the run, unless the user has said to go on.
    pub fn consent(&self, loss: &str) -> Result<()> {
        if !self.accept_gaps {
            return Err(Error::Failed(format!(
                "{loss}\n  To go on without that input, and record the gap, add --accept-gaps."
            )));
        }
        log::limited(
            Level::Warning,
            Event::named("gap"),
            format_args!("{loss}\n  Going on, as --accept-gaps says; the gap is in the audit output."),
        );
        Ok(())
    }

    /// Whether nothing is gained by waiting for more input.
    pub fn is_full(&self) -> bool {
        let is_full = |partition: &Partition| partition.backlog.bytes() >= self.quota();
        self.partitions.values().any(is_full) && self.partitions.values().all(|it| is_full(it) || !it.headway.behind)
    }

    pub fn stock(&self) -> Stock {
        let (mut limits, mut is_pressing) = (vec![INFINITY; self.groups.len()], !self.gaps.is_empty());
        for (id, partition) in &self.partitions {
            let is_full = partition.backlog.bytes() >= self.quota();
            is_pressing |= is_full;
            if is_full || partition.headway.behind {
                let limit = &mut limits[self.groups[id.source as usize]];
                *limit = partition.reach().min(*limit);
                let is_alias = |source: usize| matches!(self.plan.sources[source].content, Content::Aliases(..));
                if self.aliases_go_first && is_alias(id.source as usize) {
                    (0..limits.len()).filter(|it| !is_alias(*it)).for_each(|source| limits[source] = MINUS_INFINITY);
                }
            }
        }
        Stock { limits, is_pressing, lag: Lag::of_all(self.partitions.values().map(Partition::lag)) }
    }

    /// Passes over part of the backlog of each topic that no scope needs whole. `run_state` knows the topics' ids.
    pub fn skip(&mut self, run_state: &mut RunState) {
        for (id, partition) in &mut self.partitions {
            if self.plan.can_skip(id.source as usize)
                && self.gaps.iter().all(|gap| gap.id != *id)
                && let Some(position) = partition.skip(self.plan.overload.max_shed)
            {
                let (from, log) = (partition.backlog.cursor.position, run_state.partition(*id).log.clone());
                self.gaps.push(Gap { id: *id, reason: Loss::Overload, from, to: Some(position), log, position });
            }
        }
    }

    /// Takes all that the limits of all workers allow, for the tick that ends at `clock`.
    pub fn take(&mut self, stocks: &[&Stock], clocks: &Watermarks, clock: Time, slices: &mut Vec<Slice>) -> Taken {
        let mut taken = Taken::default();
        for (id, partition) in &mut self.partitions {
            let (source, group) = (&self.plan.sources[id.source as usize], self.groups[id.source as usize]);
            let limit = stocks.iter().map(|it| it.limits[group]).min().unwrap_or(INFINITY);
            let (before, count) = (partition.backlog.cursor, partition.count_until(limit, clock));
            let has_backlog = partition.backlog.len() > 0 || partition.headway.behind;
            partition.take(count, clock, slices);
            let is_drained = partition.backlog.len() == 0;
            let Cursor { position, idle, settled, .. } = &mut partition.backlog.cursor;
            *position = partition.headway.position.filter(|_| is_drained).map_or(*position, |it| it.max(*position));
            let (position, is_read) = (*position, is_drained && !partition.headway.behind);
            let report = SourceTick {
                read_until: if has_backlog { before.arrival } else { clock },
                declared_idle: *idle && is_read,
                declared_settled: settled.map(|it| RelayedWatermark { idle: it.idle && is_read, ..it }),
            };
            taken.reports.push((id.source, report));
            taken.has_moved |= position != partition.logged;
            let known = clocks.sources[id.source as usize].partitions[id.partition as usize];
            let alive_at = if is_drained { clock - partition.silence } else { clock };
            let newest = partition.advance(known.newest, clock);
            if position != partition.logged
                || newest.is_some()
                || source.idleness.is_some() && alive_at > known.alive_at
            {
                taken.moves.push(Move { id: *id, records: count as u64, position, alive_at, newest });
            }
        }
        Taken { files: self.file_changes(slices), ..taken }
    }

    /// Takes `count` waiting records of one partition, as a manifest says. Gives the newest of their times.
    pub fn take_again(&mut self, id: PartitionId, count: usize, clock: Time, slices: &mut Vec<Slice>) -> Time {
        self.partitions.get_mut(&id).map_or(MINUS_INFINITY, |partition| partition.take(count, clock, slices))
    }

    pub fn lags(&self) -> Vec<(PartitionId, Lag)> {
        self.partitions.iter().map(|(id, partition)| (*id, partition.lag())).collect()
    }

    pub fn cursors(&self) -> Vec<(PartitionId, Cursor)> {
        self.partitions.iter().map(|(id, partition)| (*id, partition.backlog.cursor)).collect()
    }
}
