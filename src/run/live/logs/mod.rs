//! Input that grows: files and topics behind one interface.

mod files;
mod retries;
mod retry_file;
#[cfg(feature = "kafka")]
mod retry_topic;
#[cfg(feature = "kafka")]
mod topic;

use std::time::Instant;

#[cfg(feature = "kafka")]
use corrflow_connectors::kafka::KafkaError;
pub(super) use files::{Files, Follower, Stamp, bookmark_after};
pub(super) use retries::{RetryLog, first_clock, is_retries, names, own_log, own_number, reader};

use super::Job;
use super::manifest::Loss;
use crate::base::error::Result;
use crate::engine::PartitionProgress;
use crate::engine::input::{Block, Cursor, Extractor};

#[expect(clippy::large_enum_variant, reason = "it is taken apart at once, and never kept")]
pub(super) enum Polled {
    Records(Block),
    Nothing,
    Lost(Lost),
}

/// A place that cannot be read on from.
pub(super) struct Lost {
    pub reason: Loss,
    /// What is gone, for the user.
    pub message: String,
    /// Where reading could go on.
    pub log: String,
    pub position: u64,
}

#[cfg(feature = "kafka")]
impl Lost {
    /// The loss that a reader's error stands for. Any other error is given back.
    fn from_kafka(error: KafkaError, log: &str) -> Result<Self, KafkaError> {
        let KafkaError::OffsetLost { first_retained, beyond_end, .. } = error else { return Err(error) };
        let (reason, position) = beyond_end.map_or((Loss::Retention, first_retained), |end| (Loss::Replaced, end));
        Ok(Self { reason, message: error.to_string(), log: log.to_owned(), position })
    }
}

/// How far a partition has been polled.
#[derive(Clone, Copy, Default)]
pub(super) struct Headway {
    /// The last moment at which it is known to have held nothing more.
    pub caught_up_at: Option<Instant>,
    /// Whether it is known to hold more, or not yet known not to.
    pub behind: bool,
    /// How much more, as far as is known: offsets of a topic, or bytes of a file.
    pub backlog: u64,
    /// Whether it has records that cannot be read until their transaction ends.
    pub in_transaction: bool,
    /// Where to resume, if that is past the last record given.
    pub position: Option<u64>,
}

/// One worker's partitions of one source. No call waits for input.
pub(super) trait Log {
    /// Starts reading a partition of `log` at `cursor`, or moves it there.
    fn open(&mut self, partition: u32, log: &str, cursor: &Cursor) -> Result<()>;
    fn poll(&mut self, partition: u32, max_bytes: usize) -> Result<Polled>;
    fn headway(&mut self, partition: u32) -> Headway;
    /// The log and first position of each partition that is not `known`. Only the leader asks.
    fn discover(&mut self, known: &[PartitionProgress]) -> Result<Vec<(String, u64)>>;
    /// Itself, if it is one of files.
    fn files(&mut self) -> Option<&mut Files> {
        None
    }
    /// The reader of a partition that follows files.
    fn follower(&mut self, _partition: u32) -> Option<&mut Follower> {
        None
    }
    /// Why it cannot be reached just now.
    fn outage(&self) -> Option<String> {
        None
    }
}

pub(super) fn open(job: &Job, source: usize) -> Result<Box<dyn Log>> {
    let (extractor, settings) =
        (Extractor::new(&job.plan, source, false).sharing(&job.spellings), &job.plan.sources[source]);
    let own: Box<dyn Log> = match settings.topic.as_ref().zip(job.broker.as_ref()) {
        #[cfg(feature = "kafka")]
        Some((name, broker)) => Box::new(topic::Topic::open(broker, name, settings.start, extractor)?),
        _ => Box::new(Files::new(settings, extractor)),
    };
    let retries = job.retries.tail(job.broker.as_ref()).filter(|_| !settings.is_relayed());
    Ok(match retries {
        Some(tail) => Box::new(retries::WithRetries::new(&job.plan, &job.spellings, source, own, tail)),
        None => own,
    })
}
