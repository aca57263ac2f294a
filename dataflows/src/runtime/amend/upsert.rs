//! State for sources whose records replace one another: the last event of each primary key, so that the next change can
//! withdraw it.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::event::{Key, Position, Roles};
use crate::runtime::state::{Horizon, RecordTimes, RowKind, StateError, Store, decode, encode, trim};

/// Names a row. It is stored in checkpoints.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct UpsertKey {
    /// The shard whose worker holds the row.
    pub shard: u16,
    /// The source's number in the scope.
    pub source: u8,
    /// The primary key.
    pub key: Key,
}

/// An event as it was admitted. It is stored in checkpoints.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredEvent {
    /// Its time and origin.
    pub position: Position,
    /// Its roles.
    pub roles: Roles,
    /// Its entity, or its identifiers, and its cells.
    pub body: Vec<u8>,
}

/// What is remembered of a primary key. It is stored in checkpoints.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UpsertRow {
    /// The event that the scope admitted for it, if any.
    pub event: Option<StoredEvent>,
    /// The partition and offset of its last change.
    pub origin: (u32, u64),
    /// The times that decide when it is forgotten, by the same rule as for event ids.
    pub when: RecordTimes,
}

/// One worker's rows of one scope.
pub struct UpsertState {
    rows: HashMap<UpsertKey, UpsertRow>,
    /// If there are checkpoints: the keys that changed since the last.
    unsaved: Option<HashSet<UpsertKey>>,
    /// Grows with each change and round. A sweep reads every row, so it waits until this reaches the number of rows,
    /// which keeps its cost constant for each change.
    credit: usize,
}

impl UpsertState {
    /// No rows yet.
    pub fn new(durable: bool) -> Self {
        Self { rows: HashMap::default(), unsaved: durable.then(HashSet::default), credit: 0 }
    }

    /// The row, unless it is `forgotten`.
    pub fn get(&self, key: &UpsertKey, forgotten: Horizon) -> Option<&UpsertRow> {
        self.rows.get(key).filter(|row| !forgotten.has_passed(row.when))
    }

    /// Sets or removes a row.
    pub fn set(&mut self, key: UpsertKey, row: Option<UpsertRow>) {
        self.credit += 2;
        let has_changed = row.is_some() || self.rows.remove(&key).is_some();
        self.unsaved.iter_mut().filter(|_| has_changed).for_each(|unsaved| _ = unsaved.insert(key.clone()));
        self.rows.extend(row.map(|row| (key, row)));
    }

    /// Drops forgotten rows, now and then. `forgotten` gives each source's horizon.
    pub fn sweep(&mut self, forgotten: impl Fn(u8) -> Horizon) {
        const FOR_A_ROUND: usize = 256;
        self.credit += FOR_A_ROUND;
        if self.credit < self.rows.len() {
            return;
        }
        self.credit = 0;
        for (key, _) in self.rows.extract_if(|key, row| forgotten(key.source).has_passed(row.when)) {
            self.unsaved.iter_mut().for_each(|unsaved| _ = unsaved.insert(key.clone()));
        }
        trim(&mut self.rows);
    }

    /// Writes what changed since the last call.
    pub fn save(&mut self, store: &mut dyn Store) -> Result<(), StateError> {
        for key in self.unsaved.as_mut().map(std::mem::take).unwrap_or_default() {
            match self.rows.get(&key) {
                Some(row) => store.put(RowKind::Changed.key(&key)?, encode(row)?),
                None => store.delete(RowKind::Changed.key(&key)?),
            }
        }
        Ok(())
    }

    /// Restores a stored row, if this worker `owns` its shard.
    pub fn restore(&mut self, key: &[u8], row: &[u8], owns: impl Fn(u16) -> bool) -> Result<(), StateError> {
        if let Some(key) = RowKind::Changed.read(key)?.filter(|key: &UpsertKey| owns(key.shard)) {
            self.rows.insert(key, decode(row)?);
        }
        Ok(())
    }
}
