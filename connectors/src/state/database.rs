//! A run's working copy of the state, and the checkpoints cut from it.

use std::collections::HashMap;
use std::sync::Arc;
use std::{fmt, fs};

use super::disk::{self, TempFolder};
use super::error::WithContext;
use super::index::{FileEntry, Index};
use super::storage::Storage;
use super::writer::Writer;
use super::{CheckpointId, KeyValue, KeyValueStore, StateError, Workload, open_store};

/// An ordered map of bytes. Changes last only once they are in a [checkpoint](Self::checkpoint).
pub struct Database {
    // Fields are dropped in order: RocksDB closes before its folder goes, and that before the run's lock.
    db: Box<dyn KeyValueStore>,
    folder: TempFolder,
    writer: Arc<Writer>,
    /// The immutable files of the last checkpoint, by name, which need not be hashed again.
    hashed: HashMap<String, FileEntry>,
}

impl Database {
    pub(super) fn open(
        writer: Arc<Writer>,
        storage: &Storage,
        id: Option<&CheckpointId>,
        memory: usize,
    ) -> Result<Self, StateError> {
        let folder = writer.temp_folder();
        let path = &folder.0;
        fs::create_dir(path).context("create", path)?;
        let mut hashed = HashMap::new();
        if let Some(id) = id {
            let files = storage.index(id)?.files;
            files.iter().try_for_each(|entry| storage.restore(id, entry, path))?;
            hashed = immutable(files);
        }
        let workload = if id.is_some() { Workload::RestoredCheckpoints } else { Workload::NewCheckpoints };
        let db = match (open_store(path, workload, memory), id) {
            // The files are as they were hashed, so they were spoilt before that.
            (Err(StateError::Corrupt(reason)), Some(id)) => {
                return Err(StateError::Damaged { path: storage.root.clone(), id: id.clone(), reason });
            }
            (outcome, _) => outcome?,
        };
        Ok(Self { db, folder, writer, hashed })
    }

    /// Sets the value of a key.
    pub fn put(&mut self, key: &[u8], value: &[u8]) -> Result<(), StateError> {
        self.db.put(key, value)
    }

    /// Removes a key, if it is there.
    pub fn delete(&mut self, key: &[u8]) -> Result<(), StateError> {
        self.db.delete(key)
    }

    /// Removes every key that starts with `prefix`.
    pub fn delete_prefix(&mut self, prefix: &[u8]) -> Result<(), StateError> {
        self.db.delete_prefix(prefix)
    }

    /// Every key with its value, in key order.
    pub fn scan(&self) -> impl Iterator<Item = Result<KeyValue, StateError>> {
        self.db.iter()
    }

    /// Saves the present content with `header`. Only files that are new since the last checkpoint are written, hashed
    /// and uploaded, except that a run's first checkpoint uploads them all.
    ///
    /// On success the checkpoint is synced to disk and is in the remote. After a failure or a crash it is either whole
    /// or not listed, and earlier ones are as they were.
    pub fn checkpoint(&mut self, number: u64, header: &[u8]) -> Result<CheckpointId, StateError> {
        let draft = self.writer.temp_folder();
        self.db.checkpoint(&draft.0)?;
        let describe = |name: &String| match self.hashed.get(name) {
            Some(entry) => Ok(entry.clone()),
            None => FileEntry::of_file(&draft.0, name).context("read", &draft.0.join(name)),
        };
        let files = disk::names(&draft.0)?.iter().map(describe).collect::<Result<_, _>>()?;
        let index = Index { id: self.writer.next_id(number), files, header: header.to_vec() };
        self.writer.publish(&draft.0, &index)?;
        self.hashed = immutable(index.files);
        Ok(index.id)
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Database").field(&self.folder.0).finish()
    }
}

fn immutable(files: Vec<FileEntry>) -> HashMap<String, FileEntry> {
    files.into_iter().filter(FileEntry::is_immutable).map(|entry| (entry.name.clone(), entry)).collect()
}
