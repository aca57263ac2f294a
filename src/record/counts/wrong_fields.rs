//! Counts the signs that a source's `event_id` or `arrival` names the wrong field. No `dlq` output shows them.

use corrflow_dataflows::Time;
use serde::{Deserialize, Serialize};

use crate::base::text::printable;

const ID_CHARS: usize = 80;
/// Enough for the names of most records' fields.
const RECORD_BYTES: usize = 16 << 10;

/// Duplicates whose time is not that of the first record with their id.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct IdConflicts {
    pub count: u64,
    /// The times of the first record and of the duplicate, and their id.
    pub example: Option<([Time; 2], String)>,
}

impl IdConflicts {
    #[cold]
    pub fn note(&mut self, times: [Time; 2], id: &[u8]) {
        self.count += 1;
        if self.example.as_ref().is_none_or(|(least, _)| times <= *least) {
            keep_least(&mut self.example, &Some((times, printable(&String::from_utf8_lossy(id), ID_CHARS))));
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.count += other.count;
        keep_least(&mut self.example, &other.example);
    }
}

/// Records of a replay whose `arrival` is missing, or is no time.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct MissingArrivals {
    pub count: u64,
    /// A record's partition and offset, and the start of its text.
    pub example: Option<((u32, u64), String)>,
}

impl MissingArrivals {
    #[cold]
    pub fn note(&mut self, count: usize, place: (u32, u64), text: &[u8]) {
        self.count += count as u64;
        if self.example.as_ref().is_none_or(|(least, _)| place < *least) {
            self.example = Some((place, String::from_utf8_lossy(&text[..text.len().min(RECORD_BYTES)]).into_owned()));
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.count += other.count;
        keep_least(&mut self.example, &other.example);
    }
}

fn keep_least<T: Clone + Ord>(kept: &mut Option<T>, other: &Option<T>) {
    if other.is_some() && (kept.is_none() || other < kept) {
        kept.clone_from(other);
    }
}
