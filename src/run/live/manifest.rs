//! A tick's manifest: everything about it that is not a function of the input.
//!
//! The input and the manifests give the same output again, which is what recovery rests on. Manifests and progress
//! records are JSON, each with its `format`, and live in a *ledger* beside the output.

use corrflow_connectors::state::CheckpointId;
use corrflow_dataflows::runtime::{GapCause, PartitionId, RelayedWatermark};
use corrflow_dataflows::{INFINITY, Time};
use serde::{Deserialize, Serialize};

use super::tables::TableEdit;
use crate::base::error::{Error, Result};
use crate::engine::governor::Policy;
use crate::engine::input::FileChange;
use crate::io::sinks::Lengths;

const FORMAT: u32 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// From 1, without gaps.
    pub number: u64,
    pub clock: Time,
    /// The plan's fingerprint, which fixes what the numbers of sources mean.
    pub pipeline: String,
    /// The partitions that are read from this tick on, in the order of their numbers.
    pub added: Vec<Added>,
    /// What was found to be lost before this tick's records.
    pub gaps: Vec<Gap>,
    pub moves: Vec<Move>,
    pub sources: Vec<SourceTick>,
    /// What the governor goes by from this tick on, if that has changed.
    #[serde(rename = "orders")]
    pub policy: Option<Policy>,
    /// Whether its moves say how far watermarks went. In format 1 every record moved them, only `idle_timeout` made a
    /// partition idle, and that made results final too. Such a tick must be run again as it was run then.
    #[serde(default)]
    pub has_watermarks: bool,
    /// What has become of followed files, after this tick's records.
    #[serde(default)]
    pub files: Vec<(PartitionId, FileChange)>,
    #[serde(default)]
    pub tables: Vec<TableEdit>,
}

impl Manifest {
    /// The moves of the partitions that have no gap in this tick. The others go on from where their gaps say.
    pub fn moves_without_gaps(&self) -> impl Iterator<Item = &Move> {
        self.moves.iter().filter(|moved| self.gaps.iter().all(|gap| gap.id != moved.id))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Added {
    pub id: PartitionId,
    /// A log's name, or a topic's id.
    pub log: String,
    pub position: u64,
}

/// Input that is gone, and where reading goes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Gap {
    pub id: PartitionId,
    pub reason: Loss,
    /// The first position that was not read, and the first after it that can be, if that is in the same log.
    pub from: u64,
    pub to: Option<u64>,
    pub log: String,
    pub position: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Loss {
    /// Retention took records that had not been read.
    Retention,
    /// The topic or file was made anew, or has lost its end.
    Replaced,
    /// A file was not found again after a stop. It may or may not have held more, so the run goes on.
    Vanished,
    /// Records that had been read were gone when recovery needed them again.
    Recovery,
    /// Records were passed over under overload.
    Overload,
}

impl Loss {
    pub fn cause(self) -> GapCause {
        if self == Self::Overload { GapCause::InputShed } else { GapCause::InputLost }
    }
}

/// What a partition gave to the tick.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Move {
    pub id: PartitionId,
    /// Offsets have gaps, so only the count shows that none of the records is missing.
    pub records: u64,
    pub position: u64,
    /// The clock less the time that it has been caught up and silent.
    pub alive_at: Time,
    /// Its watermark plus `max_skew`, if that has gone on.
    pub newest: Option<Time>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct SourceTick {
    /// The arrival time up to which all its partitions had been read.
    pub read_until: Time,
    pub declared_idle: bool,
    pub declared_settled: Option<RelayedWatermark>,
}

impl SourceTick {
    pub const NO_PARTITIONS: Self = Self { read_until: INFINITY, declared_idle: true, declared_settled: None };

    /// For the partitions of both.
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

/// How far the output is complete. It is committed together with that output.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    pub done_through: u64,
    /// The release that computed the digests. Another may word the same results differently.
    pub release: String,
    /// Of the output of each tick that had any, since the progress record before.
    pub digests: Vec<(u64, String)>,
    /// The checkpoints that may be resumed from, the newest first.
    pub checkpoints: Vec<Pointer>,
    /// Where output goes to files: their lengths.
    pub lengths: Lengths,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Pointer {
    /// Its number is that of its last tick.
    pub id: CheckpointId,
    /// The ledger holds nothing about later ticks before this position.
    pub ledger_position: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    Manifest(Manifest),
    Progress(Progress),
}

#[derive(Serialize, Deserialize)]
struct Versioned {
    format: u32,
    entry: Entry,
}

impl Entry {
    pub fn into_progress(self) -> Option<Progress> {
        if let Self::Progress(progress) = self { Some(progress) } else { None }
    }

    pub fn into_bytes(self) -> Result<Vec<u8>> {
        serde_json::to_vec(&Versioned { format: FORMAT, entry: self }).map_err(Error::failed)
    }

    /// `ledger` names it in messages.
    pub fn read(ledger: &str, bytes: &[u8]) -> Result<Self> {
        crate::base::versioned::read(ledger, FORMAT, bytes).map(|versioned: Versioned| versioned.entry)
    }
}
