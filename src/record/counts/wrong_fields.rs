//! Counts the signs that a source's `event_id` or `arrival` names the wrong field. No `dlq` output shows them.

use corrflow_dataflows::Time;
use serde::{Deserialize, Serialize};

use crate::base::text::printable;

const ID_CHARS: usize = 80;
/// Enough for the names of most records' fields.
const RECORD_BYTES: usize = 16 << 10;

/// A number of records, and of these the example whose key `K` is least.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Occurrences<K> {
    pub count: u64,
    pub example: Option<(K, String)>,
}

impl<K: Clone + Ord> Occurrences<K> {
    pub(super) fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.keep_least(&other.example);
    }

    fn keep_least(&mut self, other: &Option<(K, String)>) {
        if other.is_some() && (self.example.is_none() || *other < self.example) {
            self.example.clone_from(other);
        }
    }
}

/// Duplicates whose time is not that of the first record with their id. The example has both times, and the id.
pub(crate) type IdConflicts = Occurrences<[Time; 2]>;

impl IdConflicts {
    #[cold]
    pub fn note(&mut self, times: [Time; 2], id: &[u8]) {
        self.count += 1;
        if self.example.as_ref().is_none_or(|(least, _)| times <= *least) {
            self.keep_least(&Some((times, printable(&String::from_utf8_lossy(id), ID_CHARS))));
        }
    }
}

/// Records of a replay whose `arrival` is missing, or is no time. The example has a record's partition and offset, and
/// the start of its text.
pub(crate) type MissingArrivals = Occurrences<(u32, u64)>;

impl MissingArrivals {
    #[cold]
    pub fn note(&mut self, count: usize, place: (u32, u64), text: &[u8]) {
        self.count += count as u64;
        if self.example.as_ref().is_none_or(|(least, _)| place < *least) {
            self.example = Some((place, String::from_utf8_lossy(&text[..text.len().min(RECORD_BYTES)]).into_owned()));
        }
    }
}
