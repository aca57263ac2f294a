//! Reads from the retry logs which `dlq` entries have been fed in again, and appends to such a log.

use std::collections::HashSet;
use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use corrflow_connectors::private;

use super::entry::{DlqEntry, hash};
use crate::base::error::{Error, Result};
use crate::commands::feedback::ends_a_line;
use crate::io::broker::RetryWriter;
use crate::io::read_back::OutputLocation;
use crate::plan::Plan;
use crate::record::{Retry, retry_file};

/// What has been fed in again.
#[derive(Default)]
pub(super) struct Fed {
    /// The ids of the entries.
    pub entries: HashSet<u128>,
    /// The records that were fed to single scopes.
    for_one_scope: HashSet<u128>,
}

impl Fed {
    pub fn read(location: &OutputLocation, logs: &[String]) -> Result<Self> {
        let mut fed = Self::default();
        for log in logs {
            location.scan(log, |stored| {
                if let Some(Retry { entry, source, partition, offset, scope, .. }) = Retry::read(stored.value)? {
                    fed.entries.extend(u128::from_str_radix(&entry, 16).ok());
                    fed.for_one_scope.extend(scope.map(|_| record_id(&source, partition, offset)));
                }
                Ok(())
            })?;
        }
        Ok(fed)
    }

    /// Whether feeding the entry would give some scopes its record twice. That is so if the record was fed to a single
    /// scope and that copy was quarantined, since an entry of `dlq.ingest` goes to all scopes.
    pub fn would_repeat(&self, DlqEntry { scope, origin, .. }: &DlqEntry) -> bool {
        let record = record_id(&origin.source, origin.partition, origin.place().packed());
        scope.is_none() && self.for_one_scope.contains(&record)
    }
}

fn record_id(source: &str, partition: u32, offset: u64) -> u128 {
    hash(&[&partition.to_le_bytes(), &offset.to_le_bytes(), source.as_bytes()])
}

/// Opens a log for appending. One command at a time can: a file is locked, and a topic's earlier writer is fenced. So
/// from here on, the log holds all that it ever will of earlier commands.
pub(super) fn open_writer(location: &OutputLocation, plan: &Plan, log: &str) -> Result<Box<dyn RetryWriter>> {
    match location {
        OutputLocation::Folder(out) => Ok(Box::new(FileWriter::open(out)?)),
        OutputLocation::Topics(broker) => broker.write_retries(plan, log),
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
