//! A database for state that does not fit in memory. Nothing in it outlives its process.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};
use std::time::SystemTime;

use rocksdb::{DB, ReadOptions, WriteBatch, WriteOptions};

use super::disk::{self, LockFile, Scratch};
use super::error::Context;
use super::{StateError, rocks};

const PREFIX: &str = "corrflow-spill-";
const ALIVE: &str = "alive";
const DATABASE: &str = "db";

/// A private folder that goes when this is dropped, or, after a crash, at the next [sweep](Self::sweep).
#[derive(Debug)]
pub struct SpillFolder {
    folder: Scratch,
    _alive: LockFile,
}

impl SpillFolder {
    /// Makes a new folder inside `parent`, which is created if need be.
    pub fn create(parent: &Path) -> Result<Self, StateError> {
        let parent = path::absolute(parent).doing("find", parent)?;
        fs::create_dir_all(&parent).doing("create", &parent)?;
        Self::sweep(&parent);
        let nanos = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos());
        let path = parent.join(format!("{PREFIX}{}-{nanos}", std::process::id()));
        DirBuilder::new().mode(0o700).create(&path).doing("create", &path)?;
        let folder = Scratch(path);
        // The lock is taken before it can be found, so that a folder which is being made is not taken for a dead one.
        let (draft, path) = (folder.0.join("lock"), folder.0.join(ALIVE));
        let alive = LockFile::open(draft.clone())?;
        alive.try_lock()?;
        fs::rename(&draft, &path).doing("create", &path)?;
        Ok(Self { folder, _alive: alive })
    }

    /// Removes what killed processes have left inside `parent`, as far as it can.
    pub fn sweep(parent: &Path) {
        for name in disk::names(parent).unwrap_or_default().iter().filter(|name| name.starts_with(PREFIX)) {
            let alive = parent.join(name).join(ALIVE);
            // Another user's folder cannot be read, and is not ours to remove.
            if alive.is_file() && LockFile::is_held(alive).is_ok_and(|is_held| !is_held) {
                remove(&parent.join(name));
            }
        }
    }

    /// Opens its database, whose buffers and caches take `memory` bytes in all.
    pub fn open(&self, memory: usize) -> Result<SpillDatabase, StateError> {
        let path = self.folder.0.join(DATABASE);
        let options = rocks::spill_options(memory).doing("configure", &path)?;
        Ok(SpillDatabase { db: DB::open(&options, &path).doing("open", &path)?, path, writing: rocks::write_options() })
    }
}

impl Drop for SpillFolder {
    fn drop(&mut self) {
        remove(&self.folder.0);
    }
}

/// The lock goes last, so that a removal which is cut short leaves a folder that the next sweep knows.
fn remove(folder: &Path) {
    // A database that is still open can then add no file behind the removal.
    let (database, closed) = (folder.join(DATABASE), folder.join("closed"));
    if fs::symlink_metadata(folder).is_ok_and(|it| it.is_dir()) {
        let _ = fs::rename(database, &closed);
        drop([closed, folder.to_owned()].map(Scratch));
    }
}

/// An ordered map of bytes that any thread can use.
pub struct SpillDatabase {
    db: DB,
    path: PathBuf,
    writing: WriteOptions,
}

impl SpillDatabase {
    /// Sets the values of these keys.
    pub fn put(&self, pairs: &[(Vec<u8>, Vec<u8>)]) -> Result<(), StateError> {
        let mut batch = WriteBatch::default();
        pairs.iter().for_each(|(key, value)| batch.put(key, value));
        self.db.write_opt(batch, &self.writing).doing("write to", &self.path)
    }

    /// The value of a key.
    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, StateError> {
        self.db.get(key).doing("read", &self.path)
    }

    /// Removes a key, if it is there.
    pub fn delete(&self, key: &[u8]) -> Result<(), StateError> {
        self.db.delete_opt(key, &self.writing).doing("write to", &self.path)
    }

    /// Visits, in order, the keys from `from` up to but not including `to`.
    pub fn scan(&self, from: &[u8], to: &[u8], visit: &mut dyn FnMut(&[u8], &[u8])) -> Result<(), StateError> {
        let mut options = ReadOptions::default();
        options.set_iterate_upper_bound(to);
        let mut cursor = self.db.raw_iterator_opt(options);
        cursor.seek(from);
        while let Some((key, value)) = cursor.item() {
            visit(key, value);
            cursor.next();
        }
        cursor.status().doing("read", &self.path)
    }

    /// Removes the keys from `from` up to but not including `to`. Files that hold no others go at once.
    pub fn clear(&self, from: &[u8], to: &[u8]) -> Result<(), StateError> {
        let mut batch = WriteBatch::default();
        batch.delete_range(from, to);
        self.db.write_opt(batch, &self.writing).doing("write to", &self.path)?;
        self.db.delete_file_in_range(from, to).doing("write to", &self.path)
    }
}
