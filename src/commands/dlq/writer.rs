//! Appends to a retry log. One command at a time can: a file is locked, and a topic's earlier writer is fenced.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use corrflow_connectors::private;

use crate::base::error::{Error, Result};
use crate::base::faults;
use crate::commands::feedback::ends_a_line;
use crate::io::broker::RetryWriter;
use crate::io::read_back::OutputLocation;
use crate::plan::Plan;
use crate::record::{Retry, retry_file};

/// A dry run has no log to write to.
#[derive(Default)]
pub(super) struct Writer(Option<Box<dyn RetryWriter>>);

impl Writer {
    /// From here on, the log holds all that it ever will of earlier commands.
    pub fn open(location: &OutputLocation, plan: &Plan, log: &str) -> Result<Self> {
        Ok(Self(Some(match location {
            OutputLocation::Folder(out) => Box::new(FileWriter::open(out)?),
            OutputLocation::Topics(broker) => broker.write_retries(plan, log)?,
        })))
    }

    /// Returns false if the record is too large for the log.
    pub fn send(&mut self, retry: &Retry) -> Result<bool> {
        let bytes = serde_json::to_vec(retry).map_err(Error::failed)?;
        let is_sent = self.0.as_mut().map_or(Ok(true), |log| log.send(&bytes))?;
        faults::crash_at("retry-sent");
        Ok(is_sent)
    }

    pub fn commit(&mut self) -> Result<()> {
        self.0.as_mut().map_or(Ok(()), |log| log.commit())
    }
}

struct FileWriter {
    file: File,
    path: PathBuf,
}

impl FileWriter {
    fn open(out: &Path) -> Result<Self> {
        let path = retry_file(out);
        let failed = |cause| Error::writing(format_args!("{path:?}"), &cause);
        let mut file = private::file().read(true).append(true).create(true).open(&path).map_err(failed)?;
        private::restrict(&path);
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Failed(format!("another command is writing {path:?}; wait for it")),
            TryLockError::Error(cause) => failed(cause),
        })?;
        // A line that a crash cut short is closed and not removed, since the run may be reading it.
        if !ends_a_line(&file).map_err(failed)? {
            file.write_all(b"\n").map_err(failed)?;
        }
        File::open(out).and_then(|folder| folder.sync_all()).map_err(failed)?;
        Ok(Self { file, path })
    }
}

impl RetryWriter for FileWriter {
    fn send(&mut self, record: &[u8]) -> Result<bool> {
        let written = self.file.write_all(&[record, b"\n"].concat());
        written.map(|()| true).map_err(|cause| Error::writing(format_args!("{:?}", self.path), &cause))
    }

    fn commit(&mut self) -> Result<()> {
        self.file.sync_data().map_err(|cause| Error::writing(format_args!("{:?}", self.path), &cause))
    }
}
