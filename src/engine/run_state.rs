//! Where a run stands between two rounds: how far each partition has been read, the watermarks and the governor's
//! state.
//!
//! The leader sends it to every worker at the start. Its lists follow the order of the plan; a checkpoint stores their
//! entries by name.

use std::collections::BTreeMap;

use corrflow_dataflows::runtime::{PartitionClock, PartitionId, ScopeClock, SourceClock, WatermarkPair, Watermarks};
use corrflow_dataflows::{Duration, MINUS_INFINITY, Tick, Time};
use serde::{Deserialize, Serialize};

use super::governor::GovernorState;
use super::input::{Cursor, FileHistory, TableState};
use super::pools::StoredLayout;
use super::table_uses::UseState;
use crate::plan::Plan;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunState {
    /// The first tick that has not ended.
    pub next: Tick,
    /// Whether any tick has ended.
    pub begun: bool,
    /// Whether the last tick was run by the rules of stored format 1.
    pub follows_format_1: bool,
    pub sources: Vec<SourceState>,
    /// For each source too: how it shares a table.
    pub uses: Vec<UseState>,
    /// For each scope.
    pub watermarks: Vec<WatermarkPair>,
    pub governor: GovernorState,
    /// Those of the events that pools have stored.
    pub layouts: Vec<StoredLayout>,
    /// Live: what scopes read of one another's rules, as of the last manifest that changed it.
    pub rules_read: String,
}

/// It is stored in checkpoints.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SourceState {
    /// Live: the arrival time up to which all its partitions have been read.
    pub read_until: Time,
    pub declared_idle: bool,
    pub partitions: Vec<PartitionProgress>,
    /// Live: the files that each partition has followed.
    #[serde(default, rename = "trails")]
    pub histories: BTreeMap<u32, FileHistory>,
    #[serde(default)]
    pub table: TableState,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PartitionProgress {
    /// What the cursor points into: a file's name, or a topic's id.
    pub log: String,
    pub cursor: Cursor,
    pub clock: PartitionClock,
}

impl RunState {
    /// The state of a new run, in which no partition is known yet.
    pub fn new(plan: &Plan, next: Tick) -> Self {
        Self {
            next,
            begun: false,
            follows_format_1: false,
            sources: vec![Self::new_source(); plan.sources.len()],
            uses: UseState::of_new_run(plan),
            watermarks: vec![WatermarkPair::START; plan.scopes.len()],
            governor: GovernorState::new(plan),
            layouts: Vec::new(),
            rules_read: String::new(),
        }
    }

    /// The state of a source of which nothing has been read.
    pub fn new_source() -> SourceState {
        let (partitions, histories, table) = Default::default();
        SourceState { read_until: MINUS_INFINITY, declared_idle: false, partitions, histories, table }
    }

    /// Whether the source has partitions of its own. A use of a table has none if another reads for it.
    pub fn is_read(&self, source: usize) -> bool {
        self.uses[source].reader == source
    }

    pub fn partitions(&self) -> impl Iterator<Item = (PartitionId, &PartitionProgress)> {
        (0..).zip(&self.sources).flat_map(|(source, state)| {
            (0..).zip(&state.partitions).map(move |(partition, progress)| (PartitionId { source, partition }, progress))
        })
    }

    pub fn partition(&mut self, id: PartitionId) -> &mut PartitionProgress {
        &mut self.sources[id.source as usize].partitions[id.partition as usize]
    }

    /// The watermarks of all partitions and scopes, in the form in which the engine advances them.
    pub fn clocks(&self, plan: &Plan, tick: Duration) -> Watermarks {
        let sources = plan.sources.iter().zip(&self.sources).map(|(source, state)| SourceClock {
            max_skew: source.max_skew,
            idleness: source.idleness,
            declared_idle: state.declared_idle,
            declared_settled: None,
            partitions: state.partitions.iter().map(|partition| partition.clock).collect(),
        });
        let scopes = plan.scopes.iter().zip(&self.watermarks).map(|(scope, reached)| ScopeClock {
            sources: scope.inputs.iter().map(|input| self.uses[input.source].reader).collect(),
            upstream: plan.upstream(scope).map(|it| (it, plan.scopes[it].lags_of_readers())).collect(),
            reached: *reached,
        });
        Watermarks { tick, next: self.next, sources: sources.collect(), scopes: scopes.collect() }
    }

    /// The reverse of [`RunState::clocks`].
    pub fn set_clocks(&mut self, clocks: &Watermarks) {
        self.next = clocks.next;
        self.watermarks = clocks.scopes.iter().map(|scope| scope.reached).collect();
        for (source, clocks) in self.sources.iter_mut().zip(&clocks.sources) {
            source.declared_idle = clocks.declared_idle;
            for (partition, clock) in source.partitions.iter_mut().zip(&clocks.partitions) {
                partition.clock = *clock;
            }
        }
    }
}
