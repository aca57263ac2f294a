//! Why a command fails, and with which exit status.

use std::fmt::Display;
use std::path::Path;

/// A failure, worded for the user: what, where, and what to try.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// The pipeline or the arguments are at fault.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
    /// A replay has finished, and has given something up on the way.
    #[error("{0}")]
    Incomplete(String),
    /// Another thread has stopped, and reports the cause itself.
    #[error("the run has stopped")]
    Abandoned,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn failed(cause: impl Display) -> Self {
        Self::Failed(cause.to_string())
    }

    /// A failure to write to `target`.
    pub fn writing(target: impl Display, cause: &std::io::Error) -> Self {
        use std::io::ErrorKind::*;
        let advice = match cause.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => "free some space, or write somewhere else",
            BrokenPipe => "its reader has gone, so the output is incomplete; use --out DIR to keep all of it",
            PermissionDenied | ReadOnlyFilesystem => "check its permissions, or write somewhere else",
            _ => "check the path and its disk",
        };
        Self::Failed(format!("cannot write {target}: {cause}; {advice}"))
    }

    /// The same for a file or a folder.
    pub fn writing_to(path: &Path, cause: &std::io::Error) -> Self {
        Self::writing(format_args!("{path:?}"), cause)
    }

    pub fn not_built(feature: &str) -> Self {
        Self::Usage(format!("this corrflow was built without the feature `{feature}`; build it with `make build`"))
    }

    /// Fails in a build without RocksDB.
    pub fn require_state() -> Result<()> {
        if cfg!(feature = "state") { Ok(()) } else { Err(Self::not_built("state")) }
    }

    pub fn exit_status(&self) -> u8 {
        if matches!(self, Self::Usage(_)) { 2 } else { 1 }
    }
}

impl From<corrflow_connectors::FileError> for Error {
    fn from(error: corrflow_connectors::FileError) -> Self {
        Self::failed(error)
    }
}

impl From<corrflow_dataflows::runtime::StateError> for Error {
    fn from(error: corrflow_dataflows::runtime::StateError) -> Self {
        Self::Failed(format!("{error}; if a scope's module has changed, give the scope a new name"))
    }
}

impl From<corrflow_connectors::state::StateError> for Error {
    fn from(error: corrflow_connectors::state::StateError) -> Self {
        if error.is_refusal() { Self::Usage(error.to_string()) } else { Self::failed(error) }
    }
}

#[cfg(feature = "kafka")]
impl From<corrflow_connectors::kafka::KafkaError> for Error {
    fn from(error: corrflow_connectors::kafka::KafkaError) -> Self {
        let is_usage = matches!(error, corrflow_connectors::kafka::KafkaError::Setting { .. });
        if is_usage { Self::Usage(error.to_string()) } else { Self::failed(error) }
    }
}
