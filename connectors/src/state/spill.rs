//! A database for state that does not fit in memory. Nothing in it outlives its process.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path};
use std::time::SystemTime;

use super::disk::{self, LockFile, TempFolder};
use super::error::WithContext;
use super::{KeyValueStore, StateError, Workload, open_store};

const PREFIX: &str = "corrflow-spill-";
const ALIVE: &str = "alive";
const DATABASE: &str = "db";

/// A private folder that goes when this is dropped, or, after a crash, at the next [sweep](Self::sweep).
#[derive(Debug)]
pub struct SpillFolder {
    folder: TempFolder,
    _alive: LockFile,
}

impl SpillFolder {
    /// Makes a new folder inside `parent`, which is created if need be.
    pub fn create(parent: &Path) -> Result<Self, StateError> {
        let parent = path::absolute(parent).context("find", parent)?;
        fs::create_dir_all(&parent).context("create", &parent)?;
        Self::sweep(&parent);
        let nanos = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos());
        let path = parent.join(format!("{PREFIX}{}-{nanos}", std::process::id()));
        DirBuilder::new().mode(0o700).create(&path).context("create", &path)?;
        let folder = TempFolder(path);
        // The lock is taken before it can be found, so that a folder which is being made is not taken for a dead one.
        let (draft, path) = (folder.0.join("lock"), folder.0.join(ALIVE));
        let alive = LockFile::open(draft.clone())?;
        alive.try_lock()?;
        fs::rename(&draft, &path).context("create", &path)?;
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
    pub fn open(&self, memory: usize) -> Result<Box<dyn KeyValueStore>, StateError> {
        open_store(&self.folder.0.join(DATABASE), Workload::Spill, memory)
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
        drop([closed, folder.to_owned()].map(TempFolder));
    }
}
