//! The names of runs and checkpoints, and their order.

use std::fmt;
use std::hash::{BuildHasher, RandomState};

use serde::{Deserialize, Serialize};

/// One run's unique name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Generation {
    epoch: u64,
    /// Tells apart runs that took an epoch at the same moment.
    nonce: u64,
}

impl Generation {
    /// A generation newer than all of `earlier`.
    pub fn after(earlier: impl IntoIterator<Item = Self>) -> Self {
        let epoch = earlier.into_iter().map(|generation| generation.epoch).max().unwrap_or(0).saturating_add(1);
        Self { epoch, nonce: nonce() }
    }

    /// Of two runs with one epoch neither is the older, so neither removes the other's files.
    pub fn is_older_than(self, other: Self) -> bool {
        self.epoch < other.epoch
    }

    /// Reads exactly what `Display` writes, so that a parsed name always leads back to its file.
    pub fn parse(text: &str) -> Option<Self> {
        let (epoch, nonce) = text.split_once('-')?;
        let generation = Self { epoch: epoch.parse().ok()?, nonce: u64::from_str_radix(nonce, 16).ok()? };
        (generation.to_string() == text).then_some(generation)
    }
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:016x}", self.epoch, self.nonce)
    }
}

/// A number that no other process or call will draw. The system seeds the standard hasher.
pub(super) fn nonce() -> u64 {
    RandomState::new().hash_one(())
}

/// The unique name of a checkpoint. It is serialized as the text that it displays, which is also its folder's name.
///
/// Ids sort in the order in which their checkpoints were made, whatever their numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct CheckpointId {
    pub(super) generation: Generation,
    /// Counts within the run, so that a number used twice overwrites nothing.
    pub(super) serial: u64,
    pub(super) number: u64,
}

impl CheckpointId {
    /// The number that was given to [`Database::checkpoint`](super::Database::checkpoint).
    pub fn number(&self) -> u64 {
        self.number
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (number, rest) = text.split_once('-')?;
        let (generation, serial) = rest.rsplit_once('-')?;
        let generation = Generation::parse(generation)?;
        let id = Self { generation, serial: serial.parse().ok()?, number: number.parse().ok()? };
        (id.to_string() == text).then_some(id)
    }
}

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.number, self.generation, self.serial)
    }
}

impl From<CheckpointId> for String {
    fn from(id: CheckpointId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for CheckpointId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).ok_or_else(|| format!("{text:?} is not the name of a checkpoint"))
    }
}
