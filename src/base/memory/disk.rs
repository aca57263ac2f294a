//! RocksDB as the disk of the dataflows.

use std::path::Path;
use std::sync::Mutex;

use corrflow_connectors::state::{KeyValueStore, SpillFolder, StateError};
use corrflow_dataflows::runtime::{Disk, KeyValue, SpillFault};

use crate::base::error::{Error, Result};
use crate::base::threads::lock;

const ADVICE: &str = "--spill names the folder for state beyond --memory";

static FOLDER: Mutex<Option<SpillFolder>> = Mutex::new(None);

/// The database takes `memory` bytes. Its files hold raw records, and stay until [`remove_spilled`].
pub(super) fn open(parent: &Path, memory: usize) -> Result<Box<dyn Disk>> {
    Error::require_state()?;
    crate::base::signals::before_dying(remove_spilled)?;
    let mut kept = lock(&FOLDER);
    let opened = SpillFolder::create(parent).and_then(|folder| kept.insert(folder).open(memory));
    Ok(Box::new(Rocks(opened.map_err(|cause| Error::Failed(format!("{cause}; {ADVICE}")))?)))
}

/// For the end of the process. The lock is kept, so that no folder is made afterwards, and no other thread ends the
/// process halfway through.
pub(crate) fn remove_spilled() {
    let mut kept = lock(&FOLDER);
    *kept = None;
    std::mem::forget(kept);
}

struct Rocks(Box<dyn KeyValueStore>);

fn or_stop<T>(outcome: Result<T, StateError>) -> T {
    outcome.unwrap_or_else(|cause| SpillFault::raise(format!("{cause}; {ADVICE}")))
}

impl Disk for Rocks {
    fn put(&self, pairs: &[KeyValue]) {
        or_stop(self.0.put_all(pairs));
    }

    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        or_stop(self.0.get(key))
    }

    fn delete(&self, key: &[u8]) {
        or_stop(self.0.delete(key));
    }

    fn scan(&self, from: &[u8], to: &[u8], visit: &mut dyn FnMut(&[u8], &[u8])) {
        or_stop(self.0.scan(from, to, visit));
    }

    fn clear(&self, from: &[u8], to: &[u8]) {
        or_stop(self.0.clear(from, to));
    }
}
