//! The stored form of the commit log: JSON records, each with its `format`.

use serde::{Deserialize, Serialize};

use super::manifest::Manifest;
use crate::base::error::{Error, Result};
use crate::io::sinks::Positions;
use crate::state::checkpoint::CheckpointRef;

const FORMAT: u32 = 3;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum LedgerEntry {
    Manifest(Manifest),
    Progress(Progress),
}

/// How far the output is complete. It is committed together with that output, or after it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Progress {
    /// The number of the last tick whose output is complete.
    pub done_through: u64,
    /// The release that computed the digests. Another one may render the same results differently.
    pub release: String,
    /// A hash of the scopes' rules at that time, which their correlations carry. It is empty if none had one.
    #[serde(default)]
    pub rules: String,
    /// The number and the digest of each tick with output since the previous progress record.
    pub digests: Vec<(u64, String)>,
    /// The checkpoints that a restart may use, the newest first.
    pub checkpoints: Vec<CheckpointRef>,
    #[serde(rename = "lengths")]
    pub positions: Positions,
    /// Whether `positions` has only those that have changed since the previous progress record.
    #[serde(default)]
    pub is_incremental: bool,
}

#[derive(Serialize, Deserialize)]
struct Versioned {
    format: u32,
    entry: LedgerEntry,
}

impl LedgerEntry {
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        serde_json::to_vec(&Versioned { format: FORMAT, entry: self }).map_err(Error::failed)
    }

    /// `ledger` is what messages call the ledger.
    pub fn read(ledger: &str, bytes: &[u8]) -> Result<Self> {
        crate::base::versioned::read(ledger, FORMAT, bytes).map(|versioned: Versioned| versioned.entry)
    }
}
