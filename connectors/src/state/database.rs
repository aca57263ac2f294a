//! A run's working copy of the state, and the checkpoints cut from it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use rocksdb::checkpoint::Checkpoint;
use rocksdb::{DB, IteratorMode, ReadOptions, WriteBatch, WriteOptions};

use super::disk::{self, Scratch};
use super::error::Context;
use super::index::{Entry, Index};
use super::run::Run;
use super::shelf::Shelf;
use super::{CheckpointId, StateError, rocks};

type Pair = (Box<[u8]>, Box<[u8]>);

/// An ordered map of bytes. Changes last only once they are in a [checkpoint](Self::checkpoint).
pub struct Database {
    // Fields are dropped in order: RocksDB closes before its folder goes, and that before the run's lock.
    db: DB,
    folder: Scratch,
    run: Arc<Run>,
    write_options: WriteOptions,
    /// The immutable files of the last checkpoint, by name, which need not be hashed again.
    hashed: HashMap<String, Entry>,
}

impl Database {
    pub(super) fn open(
        run: Arc<Run>,
        shelf: &Shelf,
        id: Option<&CheckpointId>,
        memory: usize,
    ) -> Result<Self, StateError> {
        let folder = run.scratch();
        let path = &folder.0;
        fs::create_dir(path).doing("create", path)?;
        let mut hashed = HashMap::new();
        if let Some(id) = id {
            let files = shelf.index(id)?.files;
            files.iter().try_for_each(|entry| shelf.restore(id, entry, path))?;
            hashed = immutable(files);
        }
        let mut options = rocks::options(memory).doing("configure", path)?;
        options.create_if_missing(id.is_none());
        let db = match (DB::open(&options, path), id) {
            // The files are as they were hashed, so they were spoilt before that.
            (Err(cause), Some(id)) if cause.kind() == rocksdb::ErrorKind::Corruption => {
                let reason = cause.into_string();
                return Err(StateError::Damaged { path: shelf.root.clone(), id: id.clone(), reason });
            }
            (outcome, _) => outcome.doing("open", path)?,
        };
        Ok(Self { db, folder, run, write_options: rocks::write_options(), hashed })
    }

    /// Sets the value of a key.
    pub fn put(&mut self, key: &[u8], value: &[u8]) -> Result<(), StateError> {
        self.db.put_opt(key, value, &self.write_options).doing("write to", self.path())
    }

    /// Removes a key, if it is there.
    pub fn delete(&mut self, key: &[u8]) -> Result<(), StateError> {
        self.db.delete_opt(key, &self.write_options).doing("write to", self.path())
    }

    /// Removes every key that starts with `prefix`, at a cost that does not depend on their number.
    pub fn delete_prefix(&mut self, prefix: &[u8]) -> Result<(), StateError> {
        let end = match prefix.iter().rposition(|&byte| byte != u8::MAX) {
            Some(last) => [&prefix[..last], &[prefix[last] + 1]].concat(),
            // No key lies beyond such a prefix, so the range ends just after the last one that there is.
            None => match self.db.iterator(IteratorMode::End).next().transpose().doing("read", self.path())? {
                Some((last, _)) if last.starts_with(prefix) => [&last[..], &[0]].concat(),
                _ => return Ok(()),
            },
        };
        let mut batch = WriteBatch::default();
        batch.delete_range(prefix, &end);
        self.db.write_opt(batch, &self.write_options).doing("write to", self.path())
    }

    /// Every key with its value, in key order.
    pub fn scan(&self) -> impl Iterator<Item = Result<Pair, StateError>> {
        let mut options = ReadOptions::default();
        options.fill_cache(false);
        self.db.iterator_opt(IteratorMode::Start, options).map(|pair| pair.doing("read", self.path()))
    }

    /// Saves the present content with `header`. Only files that are new since the last checkpoint are written, hashed
    /// and uploaded, except that a run's first checkpoint uploads them all.
    ///
    /// On success the checkpoint is synced to disk and is in the remote. After a failure or a crash it is either whole
    /// or not listed, and earlier ones are as they were.
    pub fn checkpoint(&mut self, number: u64, header: &[u8]) -> Result<CheckpointId, StateError> {
        let draft = self.run.scratch();
        // This flushes the write buffers, links the immutable files, copies the few others, and syncs them all.
        let made = Checkpoint::new(&self.db).and_then(|checkpoint| checkpoint.create_checkpoint(&draft.0));
        made.doing("checkpoint", self.path())?;
        let describe = |name: &String| match self.hashed.get(name) {
            Some(entry) => Ok(entry.clone()),
            None => Entry::of_file(&draft.0, name).doing("read", &draft.0.join(name)),
        };
        let files = disk::names(&draft.0)?.iter().map(describe).collect::<Result<_, _>>()?;
        let index = Index { id: self.run.next_id(number), files, header: header.to_vec() };
        self.run.publish(&draft.0, &index)?;
        self.hashed = immutable(index.files);
        Ok(index.id)
    }

    fn path(&self) -> &Path {
        &self.folder.0
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Database").field(&self.path()).finish()
    }
}

fn immutable(files: Vec<Entry>) -> HashMap<String, Entry> {
    files.into_iter().filter(Entry::is_immutable).map(|entry| (entry.name.clone(), entry)).collect()
}
