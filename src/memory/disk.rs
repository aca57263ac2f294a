//! RocksDB as the disk of the dataflows.

use std::path::Path;

use corrflow_connectors::state::{SpillDatabase, SpillFolder, StateError};
use corrflow_dataflows::runtime::{Disk, Pair, SpillFault};

use crate::error::{Error, Result};

const ADVICE: &str = "--spill names the folder for state beyond --memory";

/// The database takes `memory` bytes, and its files go with the folder.
pub(super) fn open(parent: &Path, memory: usize) -> Result<(SpillFolder, Box<dyn Disk>)> {
    let opened = SpillFolder::create(parent).and_then(|folder| Ok((folder.open(memory)?, folder)));
    let (database, folder) = opened.map_err(|cause| Error::Failed(format!("{cause}; {ADVICE}")))?;
    Ok((folder, Box::new(Rocks(database))))
}

struct Rocks(SpillDatabase);

fn or_stop<T>(outcome: Result<T, StateError>) -> T {
    outcome.unwrap_or_else(|cause| SpillFault::raise(format!("{cause}; {ADVICE}")))
}

impl Disk for Rocks {
    fn put(&self, pairs: &[Pair]) {
        or_stop(self.0.put(pairs));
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
