//! A tick's manifest: everything about the tick that is not a function of the input.
//!
//! The input and the manifests give the same output again, which is what recovery rests on.

use corrflow_dataflows::runtime::{PartitionId, RelayedWatermark};
use corrflow_dataflows::{INFINITY, MINUS_INFINITY, Time};
use serde::{Deserialize, Serialize};

use super::table_edit::TableEdit;
use crate::engine::governor::Policy;
use crate::engine::input::FileChange;
use crate::io::sources::LossReason;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// Ticks are numbered from 1, without gaps.
    pub number: u64,
    pub clock: Time,
    /// The plan's fingerprint, which fixes what the positions of sources and scopes mean here.
    pub pipeline: String,
    /// The partitions that are read from this tick on, in the order of their numbers.
    pub added: Vec<NewPartition>,
    /// What was found to be lost before this tick's records.
    pub gaps: Vec<Gap>,
    #[serde(rename = "moves")]
    pub advances: Vec<Advance>,
    /// For each source that is read.
    pub sources: Vec<SourceTick>,
    /// The governor's policy from this tick on, if it has changed.
    #[serde(rename = "orders")]
    pub policy: Option<Policy>,
    /// Whether its advances say how far watermarks went. In format 1 every record moved them, only `idle_timeout` made
    /// a partition idle, and that made results final too. Such a tick must be run again as it was run then.
    #[serde(default)]
    pub has_watermarks: bool,
    /// What has become of followed files, after this tick's records.
    #[serde(default)]
    pub files: Vec<(PartitionId, FileChange)>,
    #[serde(default)]
    pub tables: Vec<TableEdit>,
    /// What scopes read of one another's rules from this tick on, if that has changed.
    #[serde(default)]
    pub rules_read: Option<String>,
    /// False if it is of a release that read a table once for each use.
    #[serde(default)]
    pub shares_tables: bool,
}

impl Manifest {
    /// False for a tick in which only time passes.
    pub fn has_input(&self) -> bool {
        self.advances.iter().any(|advance| advance.records > 0 || advance.newest.is_some())
            || !(self.added.is_empty() && self.gaps.is_empty() && self.files.is_empty() && self.tables.is_empty())
            || self.policy.is_some()
    }

    /// The advances of the partitions that have no gap in this tick. The others go on from where their gaps say.
    pub fn advances_without_gaps(&self) -> impl Iterator<Item = &Advance> {
        self.advances.iter().filter(|advance| self.gaps.iter().all(|gap| gap.id != advance.id))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NewPartition {
    pub id: PartitionId,
    /// A log's name, or a topic's id.
    pub log: String,
    pub position: u64,
}

/// Input that is gone, and where reading goes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Gap {
    pub id: PartitionId,
    pub reason: LossReason,
    /// The first position that was not read, and the first after it that can be, if that is in the same log.
    pub from: u64,
    pub to: Option<u64>,
    pub log: String,
    pub position: u64,
}

/// How far one partition advanced in the tick.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Advance {
    pub id: PartitionId,
    /// Offsets have gaps, so only the count shows that none of the records is missing.
    pub records: u64,
    pub position: u64,
    /// The clock, minus the time for which the partition has been caught up and silent.
    pub alive_at: Time,
    /// The partition's watermark plus `max_skew`, if that has advanced.
    pub newest: Option<Time>,
}

/// What holds for a whole source in the tick. The `declared` fields are what a canonical topic says of its origin.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct SourceTick {
    /// The arrival time up to which all of the source's partitions had been read.
    pub read_until: Time,
    pub declared_idle: bool,
    pub declared_settled: Option<RelayedWatermark>,
}

impl SourceTick {
    /// What a new partition says, of which nothing has been read.
    pub const UNREAD: Self = Self { read_until: MINUS_INFINITY, declared_idle: false, declared_settled: None };
    /// What [`Self::and`] starts from.
    pub const NO_PARTITIONS: Self = Self { read_until: INFINITY, declared_idle: true, declared_settled: None };

    /// What holds for the partitions of both together.
    pub fn and(self, other: Self) -> Self {
        let settled =
            |it: Self| it.declared_settled.unwrap_or(RelayedWatermark { watermark: INFINITY, idle: it.declared_idle });
        let (a, b) = (settled(self), settled(other));
        let both = RelayedWatermark { watermark: a.watermark.min(b.watermark), idle: a.idle && b.idle };
        Self {
            read_until: self.read_until.min(other.read_until),
            declared_idle: self.declared_idle && other.declared_idle,
            declared_settled: self.declared_settled.or(other.declared_settled).and(Some(both)),
        }
    }
}
