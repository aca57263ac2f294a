//! Opens a state folder, checks that it belongs to the pipeline, and loads and prunes its checkpoints.

use std::path::{self, Path};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::disk::LockFile;
use super::error::WithContext;
use super::identity::{self, Identity};
use super::storage::Storage;
use super::writer::{self, Writer};
use super::{CheckpointId, Database, Lease, Remote, StateError, USUAL_MEMORY};

/// Long enough for the holder to commit and make a last checkpoint.
const TAKE_OVER_TIMEOUT: Duration = Duration::from_secs(30);

/// The checkpoints of one pipeline.
#[derive(Debug)]
pub struct StateFolder {
    storage: Arc<Storage>,
    kind: String,
    writable: bool,
    memory: usize,
    /// Started by the first `load`.
    writer: Mutex<Option<Arc<Writer>>>,
}

impl StateFolder {
    /// Creates the folder, or checks it, and likewise the remote.
    ///
    /// If either belongs to another pipeline or `kind` of run, has a newer format, or holds something else, the error
    /// [is a refusal](StateError::is_refusal) and neither has been touched.
    pub fn open(path: &Path, pipeline: &str, kind: &str, remote: Option<Remote>) -> Result<Self, StateError> {
        let root = path::absolute(path).context("find", path)?;
        let wanted = Identity::new(pipeline, kind);
        let found = Identity::read(&root)?;
        if let Some(found) = &found {
            wanted.require_same(found, &identity::place(&root))?;
        }
        let unclaimed = match &remote {
            Some(remote) if !remote.is_claimed_by(&wanted)? => Some(remote),
            _ => None,
        };
        if found.is_none() {
            wanted.write(&root)?;
        }
        if let Some(remote) = unclaimed {
            remote.claim(&wanted)?;
        }
        Ok(Self::new(Storage { root, remote }, wanted.kind, true))
    }

    /// Opens the pipeline's folder, of any kind, to list checkpoints and read their headers; all else is
    /// [`StateError::ReadOnly`]. Gives `None` if the folder is missing or empty.
    pub fn inspect(path: &Path, pipeline: &str) -> Result<Option<Self>, StateError> {
        let root = path::absolute(path).context("find", path)?;
        let Some(found) = Identity::read(&root)? else { return Ok(None) };
        Identity::new(pipeline, &found.kind).require_same(&found, &identity::place(&root))?;
        Ok(Some(Self::new(Storage { root, remote: None }, found.kind, false)))
    }

    /// Whether a run, of any pipeline, is using the folder now.
    pub fn is_in_use(path: &Path) -> Result<bool, StateError> {
        Ok(LockFile::is_held(path.join("lease"))?
            || writer::any_alive(&Storage { root: path.to_owned(), remote: None })?)
    }

    /// Whether a state folder has an entry of this name by itself.
    pub fn is_own_name(name: &str) -> bool {
        [identity::FILE, "checkpoints", "runs", "lease", "knock"].contains(&name)
            || name.starts_with(identity::DRAFT_PREFIX)
    }

    fn new(storage: Storage, kind: String, writable: bool) -> Self {
        Self { storage: Arc::new(storage), kind, writable, memory: USUAL_MEMORY, writer: Mutex::new(None) }
    }

    /// Keeps the buffers and the cache of each database that it loads within so many bytes.
    pub fn limit_memory(&mut self, bytes: usize) {
        self.memory = bytes;
    }

    /// The kind of run that the folder was created for.
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The folder's absolute path.
    pub fn path(&self) -> &Path {
        &self.storage.root
    }

    /// The checkpoints that were completed, here or in the remote, newest first. They may have been damaged since.
    pub fn checkpoints(&self) -> Result<Vec<CheckpointId>, StateError> {
        self.storage.all()
    }

    /// The verified header of a checkpoint. Writes nothing, and does not check the checkpoint's other files.
    pub fn header(&self, id: &CheckpointId) -> Result<Vec<u8>, StateError> {
        Ok(self.storage.index(id)?.header)
    }

    /// Opens a private working copy of a checkpoint, or an empty one.
    ///
    /// Every file is verified, and fetched from the remote if it is missing or damaged here. A checkpoint that cannot
    /// be made whole, or does not exist, is [`StateError::Damaged`]; a remote that cannot be reached is not.
    ///
    /// The first call makes this run newer than all that have loaded before it, so fence those first.
    pub fn load(&self, id: Option<&CheckpointId>) -> Result<Database, StateError> {
        self.require_writable()?;
        let writer = match &mut *self.writer.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(writer) => Arc::clone(writer),
            none => Arc::clone(none.insert(Arc::new(Writer::start(Arc::clone(&self.storage))?))),
        };
        Database::open(writer, &self.storage, id, self.memory)
    }

    /// Removes the checkpoints of this and older runs that are not in `keep`, here and in the remote, and the working
    /// copies of older runs that have ended.
    ///
    /// What a newer run has made always stays. Before its first `load` a run is newer than none, and removes nothing.
    pub fn prune(&self, keep: &[CheckpointId]) -> Result<(), StateError> {
        self.require_writable()?;
        let writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner).clone();
        writer.map_or(Ok(()), |writer| writer.prune(keep))
    }

    /// Asks the instance that holds the folder's lease to leave, and waits up to 30 s for it to do so.
    ///
    /// This is for runs that nothing else fences. It does not reach a host that shares only the remote.
    pub fn take_over(&self) -> Result<Lease, StateError> {
        self.require_writable()?;
        Lease::take(self.path(), TAKE_OVER_TIMEOUT)
    }

    fn require_writable(&self) -> Result<(), StateError> {
        if self.writable { Ok(()) } else { Err(StateError::ReadOnly { path: self.path().to_owned() }) }
    }
}
