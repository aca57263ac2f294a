//! One run's changes to the folder and the remote: taking a generation, publishing checkpoints, pruning.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::disk::{self, LockFile, Scratch};
use super::error::Context;
use super::id::Generation;
use super::index::{self, Index};
use super::shelf::Shelf;
use super::{CheckpointId, Remote, StateError};
use crate::private;

const ALIVE: &str = "alive";

#[derive(Debug)]
pub struct Run {
    shelf: Arc<Shelf>,
    generation: Generation,
    folder: PathBuf,
    _alive: LockFile,
    checkpoints: AtomicU64,
    scratches: AtomicU64,
    /// The hashes of this run's files in the remote. The lock also keeps pruning away from a half-made checkpoint.
    uploaded: Mutex<HashSet<String>>,
}

impl Run {
    /// Takes a generation newer than any that has left a trace, and clears up after dead runs.
    pub fn start(shelf: Arc<Shelf>) -> Result<Self, StateError> {
        let mut earlier = local_runs(&shelf)?;
        earlier.extend(shelf.all()?.iter().map(|id| id.generation));
        if let Some(remote) = &shelf.remote {
            earlier.extend(remote.runs()?);
        }
        let generation = Generation::after(earlier);
        // Before anything is written, as a dead run's working copy may be what fills the disk.
        sweep(&shelf, generation)?;

        let folder = folder_of(&shelf, generation);
        disk::create_folder(&shelf.root.join("runs"))?;
        disk::create_folder(&folder)?;
        let alive = LockFile::open(folder.join(ALIVE))?;
        // This fails only if a newer run is sweeping the folder at this moment, and then our next step in it fails.
        alive.try_lock()?;
        disk::create_folder(&shelf.folder())?;
        if let Some(remote) = &shelf.remote {
            remote.add_run(generation)?;
        }
        let (checkpoints, scratches, uploaded) = Default::default();
        Ok(Self { shelf, generation, folder, _alive: alive, checkpoints, scratches, uploaded })
    }

    /// An unused path on the checkpoints' file system.
    pub fn scratch(&self) -> Scratch {
        Scratch(self.folder.join(self.scratches.fetch_add(1, Ordering::Relaxed).to_string()))
    }

    pub fn next_id(&self, number: u64) -> CheckpointId {
        CheckpointId { generation: self.generation, serial: self.checkpoints.fetch_add(1, Ordering::Relaxed), number }
    }

    /// Turns `draft`, a folder of synced files, into the checkpoint that `index` describes.
    pub fn publish(&self, draft: &Path, index: &Index) -> Result<(), StateError> {
        let mut uploaded = self.uploaded.lock().unwrap_or_else(PoisonError::into_inner);
        let bytes = index.encode();
        // RocksDB goes by the umask, and a checkpoint may be copied elsewhere.
        private::close(draft);
        index.files.iter().for_each(|entry| private::close(&draft.join(&entry.name)));
        disk::write_new(&draft.join(index::FILE), &bytes)?;
        disk::sync(draft)?;
        // The remote goes first, so that a checkpoint which is listed here is never missing there.
        if let Some(remote) = &self.shelf.remote {
            for entry in &index.files {
                if !uploaded.contains(&entry.hash) {
                    let path = draft.join(&entry.name);
                    remote.add_file(self.generation, entry, fs::read(&path).doing("read", &path)?)?;
                    uploaded.insert(entry.hash.clone());
                }
            }
            remote.add_index(&index.id, bytes)?;
        }
        let target = self.shelf.folder_of(&index.id);
        fs::rename(draft, &target).doing("create", &target)?;
        disk::sync(&self.shelf.folder())
    }

    pub fn prune(&self, keep: &[CheckpointId]) -> Result<(), StateError> {
        let mut uploaded = self.uploaded.lock().unwrap_or_else(PoisonError::into_inner);
        for id in self.shelf.local()?.iter().filter(|id| self.may_remove(id.generation) && !keep.contains(id)) {
            // Moved aside first, so that a crash leaves no part of a checkpoint to be taken for a damaged one.
            let (folder, trash) = (self.shelf.folder_of(id), self.scratch());
            disk::if_present(fs::rename(&folder, &trash.0)).doing("remove", &folder)?;
            disk::remove_folder(&trash.0)?;
        }
        sweep(&self.shelf, self.generation)?;
        self.shelf.remote.as_ref().map_or(Ok(()), |remote| self.prune_remote(remote, keep, &mut uploaded))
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
            let needed: Option<HashSet<_>> = match self.shelf.index(id) {
                Ok(index) => Some(index.files.into_iter().map(|entry| entry.hash).collect()),
                // Whoever mends the index will want its files, which may be any of that run's.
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
pub fn any_alive(shelf: &Shelf) -> Result<bool, StateError> {
    let held = local_runs(shelf)?.into_iter().map(|it| LockFile::is_held(folder_of(shelf, it).join(ALIVE)));
    Ok(held.collect::<Result<Vec<_>, _>>()?.contains(&true))
}

fn local_runs(shelf: &Shelf) -> Result<Vec<Generation>, StateError> {
    Ok(disk::names(&shelf.root.join("runs"))?.iter().filter_map(|name| Generation::parse(name)).collect())
}

fn folder_of(shelf: &Shelf, generation: Generation) -> PathBuf {
    shelf.root.join("runs").join(generation.to_string())
}

/// Removes what older runs left when they ended. One that lives keeps its working copy, so that it learns of its
/// successor by being fenced and not from a puzzling I/O error.
fn sweep(shelf: &Shelf, own: Generation) -> Result<(), StateError> {
    for generation in local_runs(shelf)? {
        let folder = folder_of(shelf, generation);
        if generation.is_older_than(own) && !LockFile::is_held(folder.join(ALIVE))? {
            disk::remove_folder(&folder)?;
        }
    }
    Ok(())
}
