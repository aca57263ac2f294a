//! File system steps that must survive a power cut, or tolerate another run's work in the same folder.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::StateError;
use super::error::WithContext;
use crate::private;

/// Writes a new file through to the disk. Its folder still needs a [`sync`].
pub fn write_new(path: &Path, bytes: &[u8]) -> Result<(), StateError> {
    let file = private::file().write(true).create_new(true).open(path);
    file.and_then(|mut file| file.write_all(bytes).and_then(|()| file.sync_all())).context("write", path)
}

/// Makes a file's content or a folder's entries durable.
pub fn sync(path: &Path) -> Result<(), StateError> {
    File::open(path).and_then(|file| file.sync_all()).context("sync", path)
}

/// Creates a private folder and its missing parents durably.
pub fn create_folder(path: &Path) -> Result<(), StateError> {
    let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
    private::create_folder(path).context("create", path)?;
    path.ancestors().skip(1).take(missing).try_for_each(sync)
}

/// The names in a folder. A missing folder has none.
pub fn names(folder: &Path) -> Result<Vec<String>, StateError> {
    let Some(entries) = if_present(fs::read_dir(folder)).context("list", folder)? else { return Ok(Vec::new()) };
    entries.map(|entry| Ok(entry.context("list", folder)?.file_name().to_string_lossy().into_owned())).collect()
}

/// Removes a folder, unless another run has just done so.
pub fn remove_folder(path: &Path) -> Result<(), StateError> {
    if_present(fs::remove_dir_all(path)).map(drop).context("remove", path)
}

/// Turns "not found" into `None`.
pub fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The path of a folder that is removed, if it is still there, when this is dropped.
#[derive(Debug)]
pub struct TempFolder(pub PathBuf);

impl Drop for TempFolder {
    fn drop(&mut self) {
        // The next run sweeps up what cannot be removed now.
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// An empty file to lock. The system releases the lock however its process ends.
#[derive(Debug)]
pub struct LockFile {
    file: File,
    path: PathBuf,
}

impl LockFile {
    pub fn open(path: PathBuf) -> Result<Self, StateError> {
        let file = private::file().read(true).write(true).create(true).truncate(false).open(&path);
        Ok(Self { file: file.context("open", &path)?, path })
    }

    /// Whether a lock on the file at `path` is held. Creates nothing, so it works on a full disk.
    pub fn is_held(path: PathBuf) -> Result<bool, StateError> {
        match if_present(File::open(&path)).context("open", &path)? {
            Some(file) => Ok(!Self { file, path }.try_lock_shared()?),
            None => Ok(false),
        }
    }

    pub fn try_lock(&self) -> Result<bool, StateError> {
        self.acquired(self.file.try_lock())
    }

    pub fn try_lock_shared(&self) -> Result<bool, StateError> {
        self.acquired(self.file.try_lock_shared())
    }

    pub fn unlock(&self) {
        // Closing the file releases the lock in any case.
        let _ = self.file.unlock();
    }

    fn acquired(&self, outcome: Result<(), TryLockError>) -> Result<bool, StateError> {
        match outcome {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(cause)) => Err(cause).context("lock", &self.path),
        }
    }
}

impl Drop for LockFile {
    fn drop(&mut self) {
        // A child process that is being started shares the open file, and would keep the lock past our close.
        self.unlock();
    }
}
