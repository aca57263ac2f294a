//! What a scope or a source keeps across restarts, and the trait through which it is saved.
//!
//! Events and ids go into immutable *segments*, which are appended and expired whole. Folded events and emitted version
//! numbers are *rows*. Every record names its key, so state can be restored on any number of workers.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::event::{Key, Time};

/// The event time and arrival of a record, or the latest of each in a segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecordTimes {
    /// When it happened.
    pub time: Time,
    /// When it arrived.
    pub arrival: Time,
}

impl RecordTimes {
    /// The later of each.
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        Self { time: self.time.max(other.time), arrival: self.arrival.max(other.arrival) }
    }
}

/// What has expired: the records that happened before `time` and arrived no later than `arrival`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Horizon {
    /// Records from this time on stay.
    pub time: Time,
    /// Records that arrived after this stay.
    pub arrival: Time,
}

impl Horizon {
    /// Whether a record or segment with these times has expired.
    pub fn has_passed(self, newest: RecordTimes) -> bool {
        newest.time < self.time && newest.arrival <= self.arrival
    }
}

/// Takes the changes to one scope's or one source's state since the last checkpoint.
pub trait Store {
    /// Adds a segment. Segments come back in the order in which they were added.
    fn append(&mut self, newest: RecordTimes, segment: Vec<u8>);
    /// Drops the segments that `horizon` has passed.
    fn expire(&mut self, horizon: Horizon);
    /// Sets a row.
    fn put(&mut self, key: Vec<u8>, value: Vec<u8>);
    /// Drops a row.
    fn delete(&mut self, key: Vec<u8>);
}

/// State that cannot be written or read back.
#[derive(Debug, thiserror::Error)]
#[error("stored state does not have the expected form: {0}")]
pub struct StateError(#[from] postcard::Error);

/// The kinds of row. The numbers are part of the stored format.
#[derive(Clone, Copy)]
pub(crate) enum RowKind {
    /// What remains of events that are no longer kept one by one, by entity.
    Folded = 1,
    /// The last version of a correlation, by identity.
    Version = 2,
    /// The rows of one key of entity context or of a table, over time.
    Lookup = 3,
    /// The event that a primary key last gave.
    Changed = 4,
    /// The last version of what the readers of a burst got of it, by identity.
    Onset = 5,
    /// When an entity last had a value.
    Sighting = 6,
    /// What was too late for a scope when the rows of a shared table came, by lookup.
    TableView = 8,
}

impl RowKind {
    pub fn key(self, key: &impl Serialize) -> Result<Vec<u8>, StateError> {
        Ok(postcard::to_extend(key, vec![self as u8])?)
    }

    /// The key of a row of this kind; `None` for another kind.
    pub fn read<K: DeserializeOwned>(self, key: &[u8]) -> Result<Option<K>, StateError> {
        key.strip_prefix(&[self as u8]).map(decode).transpose()
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>, StateError> {
    Ok(postcard::to_stdvec(value)?)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, StateError> {
    Ok(postcard::from_bytes(bytes)?)
}

/// Whether an entry has a row in the last checkpoint, and whether it has changed since.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RowState {
    pub stored: bool,
    pub changed: bool,
}

impl RowState {
    pub const SAVED: Self = Self { stored: true, changed: false };

    /// Writes the row of an entity's folded events, or drops it if there are none.
    pub fn save_folded(
        &mut self,
        entity: &Key,
        folded: Option<&impl Serialize>,
        store: &mut dyn Store,
    ) -> Result<(), StateError> {
        match folded {
            Some(folded) => store.put(RowKind::Folded.key(entity)?, encode(folded)?),
            None if self.stored => store.delete(RowKind::Folded.key(entity)?),
            None => {}
        }
        *self = Self { stored: folded.is_some(), changed: false };
        Ok(())
    }
}
