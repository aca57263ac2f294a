//! Appends to a retry log. One command at a time can: a file is locked, and a topic's earlier writer is fenced.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

#[cfg(feature = "kafka")]
use corrflow_connectors::kafka::{Client, KafkaError, Retention, TopicSpec, TransactionalProducer};
use corrflow_connectors::private;

use crate::base::error::{Error, Result};
use crate::base::faults;
use crate::commands::feedback::ends_a_line;
use crate::io::read_back::OutputLocation;
use crate::plan::Plan;
use crate::record::{Retry, retry_file};

pub(super) enum Writer {
    File(File, PathBuf),
    #[cfg(feature = "kafka")]
    Topic(Box<TransactionalProducer>, String),
    /// For a dry run.
    Nowhere,
}

impl Writer {
    /// From here on, the log holds all that it ever will of earlier commands.
    pub fn open(location: &OutputLocation, plan: &Plan, log: &str) -> Result<Self> {
        match location {
            OutputLocation::Folder(out) => Self::file(out),
            #[cfg(feature = "kafka")]
            OutputLocation::Topics(client) => Self::topic(client, plan, log),
        }
    }

    fn file(out: &Path) -> Result<Self> {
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
        Ok(Self::File(file, path))
    }

    #[cfg(feature = "kafka")]
    fn topic(client: &Client, plan: &Plan, name: &str) -> Result<Self> {
        // It must outlast the entries that it names.
        let (replication, retention) = (plan.kafka.as_ref().and_then(|kafka| kafka.replication), Retention::Forever);
        let wanted = TopicSpec { name: name.to_owned(), partitions: 1, replication, retention };
        client.apply_topics(&client.plan_topics(&[wanted])?)?;
        let found = crate::io::kafka::require_topics(client, &[name])?;
        let limit = found.first().map_or(0, |topic| topic.max_message_bytes);
        Ok(Self::Topic(
            Box::new(TransactionalProducer::open(client, &format!("corrflow.{name}"), limit)?),
            name.to_owned(),
        ))
    }

    /// Says whether the record is small enough.
    pub fn send(&mut self, retry: &Retry) -> Result<bool> {
        let mut bytes = retry.to_bytes()?;
        match self {
            Self::File(file, path) => {
                bytes.push(b'\n');
                file.write_all(&bytes).map_err(|cause| Error::writing(format_args!("{path:?}"), &cause))?;
            }
            #[cfg(feature = "kafka")]
            Self::Topic(producer, name) => match producer.send(name, Some(0), None, &bytes) {
                Err(KafkaError::RecordTooLarge { .. }) => return Ok(false),
                outcome => outcome?,
            },
            Self::Nowhere => {}
        }
        faults::crash_at("retry-sent");
        Ok(true)
    }

    pub fn commit(&mut self) -> Result<()> {
        match self {
            Self::File(file, path) => {
                file.sync_data().map_err(|cause| Error::writing(format_args!("{path:?}"), &cause))
            }
            #[cfg(feature = "kafka")]
            Self::Topic(producer, _) => {
                producer.await_acks()?;
                faults::crash_at("retries-acknowledged");
                Ok(producer.commit()?)
            }
            Self::Nowhere => Ok(()),
        }
    }
}
