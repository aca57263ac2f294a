//! Reads checkpoints. Each file comes from the local folder if it is intact there, and from the remote otherwise.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::error::WithContext;
use super::index::{self, FileEntry, Index, IndexError};
use super::{CheckpointId, Remote, StateError, disk};

/// The two places where checkpoints are kept.
#[derive(Debug)]
pub struct Storage {
    pub root: PathBuf,
    pub remote: Option<Remote>,
}

impl Storage {
    pub fn folder(&self) -> PathBuf {
        self.root.join("checkpoints")
    }

    pub fn folder_of(&self, id: &CheckpointId) -> PathBuf {
        self.folder().join(id.to_string())
    }

    /// Checkpoints enter and leave the folder by a rename, so each one there was complete.
    pub fn local(&self) -> Result<Vec<CheckpointId>, StateError> {
        Ok(disk::names(&self.folder())?.iter().filter_map(|name| CheckpointId::parse(name)).collect())
    }

    /// Local and remote checkpoints, newest first.
    pub fn all(&self) -> Result<Vec<CheckpointId>, StateError> {
        let mut ids = self.local()?;
        if let Some(remote) = &self.remote {
            ids.extend(remote.checkpoints()?);
        }
        ids.sort_by(|a, b| b.cmp(a));
        ids.dedup();
        Ok(ids)
    }

    pub fn index(&self, id: &CheckpointId) -> Result<Index, StateError> {
        let path = self.folder_of(id).join(index::FILE);
        let local = unless_damaged(fs::read(&path), &path)?.map_err(IndexError::Damaged);
        let here = match local.and_then(|bytes| Index::decode(&bytes, id)) {
            Ok(index) => return Ok(index),
            Err(IndexError::NewerFormat(found)) => return Err(self.newer(id, found)),
            Err(IndexError::Damaged(problem)) => problem,
        };
        let Some(remote) = &self.remote else { return Err(self.damaged(id, index::FILE, here, None)) };
        match remote.index(id)?.ok_or(IndexError::Damaged(MISSING)).and_then(|bytes| Index::decode(&bytes, id)) {
            Ok(index) => Ok(index),
            Err(IndexError::NewerFormat(found)) => Err(self.newer(id, found)),
            Err(IndexError::Damaged(there)) => Err(self.damaged(id, index::FILE, here, Some(there))),
        }
    }

    /// Puts a verified, durable copy of one of a checkpoint's files in the folder `target`.
    pub fn restore(&self, id: &CheckpointId, entry: &FileEntry, target: &Path) -> Result<(), StateError> {
        let folder = self.folder_of(id);
        let (from, to) = (folder.join(&entry.name), target.join(&entry.name));
        let here = match unless_damaged(FileEntry::of_file(&folder, &entry.name), &from)? {
            Ok(found) if found == *entry => {
                // RocksDB may write to the other files, which would reach the checkpoint through a link.
                if entry.is_immutable() && fs::hard_link(&from, &to).is_ok() {
                    return Ok(());
                }
                fs::copy(&from, &to).context("write", &to)?;
                return disk::sync(&to);
            }
            Ok(_) => WRONG,
            Err(problem) => problem,
        };
        let Some(remote) = &self.remote else { return Err(self.damaged(id, &entry.name, here, None)) };
        match remote.file(id.generation, entry)? {
            Some(bytes) if entry.describes(&bytes) => disk::write_new(&to, &bytes),
            Some(_) => Err(self.damaged(id, &entry.name, here, Some(WRONG))),
            None => Err(self.damaged(id, &entry.name, here, Some(MISSING))),
        }
    }

    fn damaged(&self, id: &CheckpointId, name: &str, here: &str, there: Option<&str>) -> StateError {
        let there = there.map(|there| format!(", and the remote copy {there}")).unwrap_or_default();
        StateError::Damaged { path: self.root.clone(), id: id.clone(), reason: format!("{name:?} {here}{there}") }
    }

    fn newer(&self, id: &CheckpointId, found: u32) -> StateError {
        StateError::NewerFormat { place: format!("checkpoint {id} in {:?}", self.root), found }
    }
}

const MISSING: &str = "is missing";
const WRONG: &str = "fails its checksum";

/// Separates damage to a file from other errors, such as missing permissions. Only damage justifies falling back to an
/// earlier checkpoint.
fn unless_damaged<T>(outcome: io::Result<T>, path: &Path) -> Result<Result<T, &'static str>, StateError> {
    use io::ErrorKind::{IsADirectory, NotADirectory, NotFound};
    const EIO: i32 = 5;
    match outcome {
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory | IsADirectory) => Ok(Err(MISSING)),
        Err(cause) if cause.raw_os_error() == Some(EIO) => Ok(Err("cannot be read from the disk")),
        other => other.map(Ok).context("read", path),
    }
}
