//! Makes one run's changes to the folder and the remote: takes a generation, publishes checkpoints and prunes them.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::disk::{self, LockFile, TempFolder};
use super::error::WithContext;
use super::id::Generation;
use super::index::{self, Index};
use super::storage::Storage;
use super::{CheckpointId, Remote, StateError};
use crate::private;

const ALIVE: &str = "alive";

#[derive(Debug)]
pub struct Writer {
    storage: Arc<Storage>,
    generation: Generation,
    folder: PathBuf,
    _alive: LockFile,
    checkpoints: AtomicU64,
    temp_folders: AtomicU64,
    /// The hashes of this run's files in the remote. The lock also keeps pruning away from a half-made checkpoint.
    uploaded: Mutex<HashSet<String>>,
}

impl Writer {
    /// Takes a generation newer than any that has left a trace, and clears up after dead runs.
    pub fn start(storage: Arc<Storage>) -> Result<Self, StateError> {
        let mut earlier = local_runs(&storage)?;
        earlier.extend(storage.all()?.iter().map(|id| id.generation));
        if let Some(remote) = &storage.remote {
            earlier.extend(remote.runs()?);
        }
        let generation = Generation::after(earlier);
        // Before anything is written, as a dead run's working copy may be what fills the disk.
        sweep(&storage, generation)?;

        let folder = folder_of(&storage, generation);
        disk::create_folder(&storage.root.join("runs"))?;
        disk::create_folder(&folder)?;
        let alive = LockFile::open(folder.join(ALIVE))?;
        // This fails only if a newer run is sweeping the folder at this moment, and then our next step in it fails.
        alive.try_lock()?;
        disk::create_folder(&storage.folder())?;
        if let Some(remote) = &storage.remote {
            remote.add_run(generation)?;
        }
        let (checkpoints, temp_folders, uploaded) = Default::default();
        Ok(Self { storage, generation, folder, _alive: alive, checkpoints, temp_folders, uploaded })
    }

    /// An unused path on the checkpoints' file system.
    pub fn temp_folder(&self) -> TempFolder {
        TempFolder(self.folder.join(self.temp_folders.fetch_add(1, Ordering::Relaxed).to_string()))
    }

    pub fn next_id(&self, number: u64) -> CheckpointId {
        CheckpointId { generation: self.generation, serial: self.checkpoints.fetch_add(1, Ordering::Relaxed), number }
    }

    /// Turns `draft`, a folder of synced files, into the checkpoint that `index` describes.
    pub fn publish(&self, draft: &Path, index: &Index) -> Result<(), StateError> {
        let mut uploaded = self.uploaded.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = index.encode();
        // RocksDB goes by the umask, and a checkpoint may be copied elsewhere.
        private::restrict(draft);
        index.files.iter().for_each(|entry| private::restrict(&draft.join(&entry.name)));
        disk::write_new(&draft.join(index::FILE), &bytes)?;
        disk::sync(draft)?;
        // The remote goes first, so that a checkpoint which is listed here is never missing there.
        if let Some(remote) = &self.storage.remote {
            for entry in &index.files {
                if !uploaded.contains(&entry.hash) {
                    let path = draft.join(&entry.name);
                    remote.add_file(self.generation, entry, fs::read(&path).context("read", &path)?)?;
                    uploaded.insert(entry.hash.clone());
                }
            }
            remote.add_index(&index.id, bytes)?;
        }
        let target = self.storage.folder_of(&index.id);
        fs::rename(draft, &target).context("create", &target)?;
        disk::sync(&self.storage.folder())
    }

    pub fn prune(&self, keep: &[CheckpointId]) -> Result<(), StateError> {
        let mut uploaded = self.uploaded.lock().unwrap_or_else(PoisonError::into_inner);
        for id in self.storage.local()?.iter().filter(|id| self.may_remove(id.generation) && !keep.contains(id)) {
            // Moved aside first, so that a crash leaves no part of a checkpoint to be taken for a damaged one.
            let (folder, trash) = (self.storage.folder_of(id), self.temp_folder());
            disk::if_present(fs::rename(&folder, &trash.0)).context("remove", &folder)?;
            disk::remove_folder(&trash.0)?;
        }
        sweep(&self.storage, self.generation)?;
        self.storage.remote.as_ref().map_or(Ok(()), |remote| self.prune_remote(remote, keep, &mut uploaded))
    }

    fn prune_remote(
        &self,
        remote: &Remote,
        keep: &[CheckpointId],
        uploaded: &mut HashSet<String>,
    ) -> Result<(), StateError> {
        let mut checkpoints = remote.checkpoints()?;
        checkpoints.retain(|id| self.may_remove(id.generation) && !keep.contains(id));
        remote.remove_indexes(&checkpoints)?;

        let mut files = remote.files()?;
        files.retain(|(generation, _)| self.may_remove(*generation));
        for id in keep {
            let needed: Option<HashSet<_>> = match self.storage.index(id) {
                Ok(index) => Some(index.files.into_iter().map(|entry| entry.hash).collect()),
                // Someone may repair the index, and would then need its files, which may be any of that run's.
                Err(StateError::Damaged { .. }) => None,
                Err(other) => return Err(other),
            };
            files.retain(|(generation, hash)| {
                *generation != id.generation || needed.as_ref().is_some_and(|needed| !needed.contains(hash))
            });
        }
        for (_, hash) in files.iter().filter(|(generation, _)| *generation == self.generation) {
            uploaded.remove(hash);
        }
        remote.remove_files(&files)?;

        let mut runs = remote.runs()?;
        runs.retain(|generation| generation.is_older_than(self.generation));
        remote.remove_runs(&runs)
    }

    fn may_remove(&self, generation: Generation) -> bool {
        generation == self.generation || generation.is_older_than(self.generation)
    }
}

/// Whether a run that has loaded from the folder still lives.
pub fn any_alive(storage: &Storage) -> Result<bool, StateError> {
    let held = local_runs(storage)?.into_iter().map(|it| LockFile::is_held(folder_of(storage, it).join(ALIVE)));
    Ok(held.collect::<Result<Vec<_>, _>>()?.contains(&true))
}

fn local_runs(storage: &Storage) -> Result<Vec<Generation>, StateError> {
    Ok(disk::names(&storage.root.join("runs"))?.iter().filter_map(|name| Generation::parse(name)).collect())
}

fn folder_of(storage: &Storage, generation: Generation) -> PathBuf {
    storage.root.join("runs").join(generation.to_string())
}

/// Removes what older runs left when they ended. A run that is still alive keeps its working copy, so that it stops
/// because it is fenced, and not with a puzzling I/O error.
fn sweep(storage: &Storage, own: Generation) -> Result<(), StateError> {
    for generation in local_runs(storage)? {
        let folder = folder_of(storage, generation);
        if generation.is_older_than(own) && !LockFile::is_held(folder.join(ALIVE))? {
            disk::remove_folder(&folder)?;
        }
    }
    Ok(())
}
