//! Why state cannot be used.

use std::io;
use std::path::{Path, PathBuf};

use thiserror::Error;

use super::{CheckpointId, FORMAT};

/// A failure of the state folder or its remote. Each message names the place, the cause and what to try.
#[derive(Debug, Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields are")]
pub enum StateError {
    /// The place holds something other than corrflow's state.
    #[error("{place} is not a corrflow state folder: {reason}; it was left untouched, so name an empty or new one")]
    Foreign { place: String, reason: String },
    /// The state is that of another pipeline.
    #[error("{place} holds the state of pipeline {found:?}, not {wanted:?}; it was left untouched, so name another")]
    OtherPipeline { place: String, found: String, wanted: String },
    /// The state is that of another kind of run.
    #[error("{place} holds the state of a {found:?}, not of a {wanted:?}; it was left untouched, so name another")]
    OtherKind { place: String, found: String, wanted: String },
    /// A later corrflow wrote the state.
    #[error(
        "{place} has state format {found} and this corrflow reads up to {FORMAT}; it was left untouched, so run the \
         newer corrflow that wrote it"
    )]
    NewerFormat {
        /// The folder, the remote or the checkpoint.
        place: String,
        found: u32,
    },
    /// No whole copy of a checkpoint is left. An earlier one may be whole.
    #[error("checkpoint {id} in {path:?} is damaged: {reason}; use an earlier one, or restore it from a backup")]
    Damaged {
        path: PathBuf,
        id: CheckpointId,
        /// Which file, and what is wrong with it.
        reason: String,
    },
    /// The instance that holds the folder did not leave when asked.
    #[error("another corrflow still holds {path:?} {seconds} s after it was asked to leave; stop it, then try again")]
    Busy { path: PathBuf, seconds: u64 },
    /// A folder from [`inspect`](super::StateFolder::inspect) was asked to write.
    #[error("{path:?} was opened only for inspection; open it for a run to change it")]
    ReadOnly { path: PathBuf },
    /// The file system failed.
    #[error("cannot {action} {path:?}: {cause}; {}", advice(cause))]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    /// RocksDB failed.
    #[error("cannot {action} the database in {path:?}: {cause}; check the disk and its free space, then run again")]
    Database {
        action: &'static str,
        /// The working copy.
        path: PathBuf,
        cause: String,
    },
    /// RocksDB found its files to be corrupt when it opened them.
    #[error("the database is corrupt: {0}")]
    Corrupt(String),
    /// The remote's address or settings cannot be used.
    #[error("cannot use the remote state storage: {reason}")]
    RemoteSettings { reason: String },
    /// The remote cannot be reached, or turned a request down. This says nothing about the checkpoints in it.
    #[error(
        "cannot {action} {url}: {cause}; check that the bucket exists, and AWS_ENDPOINT_URL, AWS_REGION and the keys"
    )]
    Remote {
        action: &'static str,
        /// The object or prefix.
        url: String,
        cause: String,
    },
}

impl StateError {
    /// Whether the state belongs to something else, and was refused untouched.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::Foreign { .. } | Self::OtherPipeline { .. } | Self::OtherKind { .. } | Self::NewerFormat { .. }
        )
    }
}

/// Adds the action and the path to an I/O error.
pub(super) trait WithContext<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T, StateError>;
}

impl<T> WithContext<T> for io::Result<T> {
    fn context(self, action: &'static str, path: &Path) -> Result<T, StateError> {
        self.map_err(|cause| StateError::Io { action, path: path.to_owned(), cause })
    }
}

fn advice(cause: &io::Error) -> &'static str {
    use io::ErrorKind::*;
    match cause.kind() {
        StorageFull | QuotaExceeded | FileTooLarge => "free some space and run again, as earlier checkpoints are whole",
        PermissionDenied | ReadOnlyFilesystem => "check its permissions",
        NotFound | NotADirectory | AlreadyExists => "check the path",
        Unsupported => "keep the state on a file system that has locks",
        _ => "check the folder and its disk",
    }
}
