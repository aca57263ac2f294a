//! The lock on an `--out` folder, and the clearing of one under `--overwrite`.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use corrflow_connectors::state::StateFolder;

use super::existing::{self, ExistingOutput, REPORT, STATE, SUMMARY, UNFINISHED};
use crate::base::error::{Error, Result};
use crate::plan::Plan;

/// An instance that has just been taken over may need a moment more to let go.
const LOCK_TIMEOUT: Duration = Duration::from_secs(1);

/// A folder in which no other corrflow writes, until this is dropped or the process ends.
pub(crate) struct FolderLock {
    pub(super) path: PathBuf,
    _locked: File,
}

impl FolderLock {
    /// Makes the folder if need be.
    pub fn take(path: &Path) -> Result<Self> {
        if path.exists() && !path.is_dir() {
            return Err(Error::Usage(format!("--out {path:?} is not a folder; name a new or empty one")));
        }
        let folder = fs::create_dir_all(path).and_then(|()| File::open(path));
        let (folder, asked) = (folder.map_err(|cause| Error::writing_to(path, &cause))?, Instant::now());
        // Any other error says that the file system cannot lock a folder.
        while let Err(TryLockError::WouldBlock) = folder.try_lock() {
            if asked.elapsed() > LOCK_TIMEOUT {
                return Err(in_use(path));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(Self { path: path.to_owned(), _locked: folder })
    }

    /// Checks that the folder holds nothing but `state`. With `overwrite`, it may hold anything that is not in the way,
    /// and what corrflow wrote is removed. A refusal leaves it untouched.
    pub fn clear(&self, plan: &Plan, overwrite: bool, state: Option<&Path>) -> Result<()> {
        let path = &self.path;
        let failed = |cause| Error::writing_to(path, &cause);
        let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<PathBuf> = entries.map_err(failed)?;
        let state = state.and_then(|state| state.canonicalize().ok());
        let is_other = |it: &PathBuf| state.is_none() || it.canonicalize().ok() != state;
        entries.retain(is_other);
        if !overwrite && !entries.is_empty() {
            return Err(Error::Usage(format!(
                "--out {path:?} is not empty; name a new folder, or add --overwrite to replace an earlier run's output"
            )));
        }
        let existing = ExistingOutput::in_folder(path, plan);
        let (mut own, foreign): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| existing.wrote(entry));
        let in_the_way: Vec<_> = foreign.into_iter().filter(|entry| existing::is_needed(entry, plan)).collect();
        let inputs: Vec<_> = plan.sources.iter().flat_map(|source| &source.files).flat_map(fs::canonicalize).collect();
        let is_input = |entry: &&&PathBuf| entry.canonicalize().is_ok_and(|it| inputs.contains(&it));
        if let Some(input) = own.iter().chain(&in_the_way).find(is_input) {
            return Err(Error::Usage(format!("--overwrite would remove the input {input:?}; name another --out")));
        }
        if let Some(other) = in_the_way.first() {
            return Err(Error::Usage(format!(
                "--overwrite removes only what corrflow wrote, and {other:?} is something else under a name that the \
                 output needs; move it, or name another --out"
            )));
        }
        let unfinished = fs::read_to_string(path.join(UNFINISHED)).ok().map(PathBuf::from);
        let mut states = unfinished.into_iter().chain([path.join(STATE)]).filter(|it| it.is_dir() && is_other(it));
        if states.any(|it| is_running(&it)) || own.iter().any(|it| is_locked(it)) {
            return Err(in_use(path));
        }
        // The summary marks finished output, so it goes first. The report vouches for the others, so it goes last.
        own.sort_by_key(|entry| (!entry.ends_with(SUMMARY), entry.ends_with(REPORT)));
        let remove = |entry: &PathBuf| if entry.is_dir() { fs::remove_dir_all(entry) } else { fs::remove_file(entry) };
        own.into_iter().try_for_each(remove).map_err(failed)
    }

    /// Refuses a folder whose output is another pipeline's.
    pub fn require_own(&self, plan: &Plan) -> Result<()> {
        match ExistingOutput::in_folder(&self.path, plan).pipeline.filter(|name| *name != plan.name) {
            Some(other) => Err(Error::Usage(format!(
                "--out {:?} holds the output of pipeline `{other}`; give each pipeline a folder of its own",
                self.path
            ))),
            None => Ok(()),
        }
    }
}

fn in_use(path: &Path) -> Error {
    Error::Usage(format!("--out {path:?} is in use by a corrflow that is running; stop that, or name another folder"))
}

/// A run may keep its state here and its output elsewhere.
fn is_running(state: &Path) -> bool {
    StateFolder::is_in_use(state).unwrap_or(true)
}

/// `dlq replay` locks the retry log.
fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
