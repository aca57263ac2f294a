//! What corrflow asks of a Kafka cluster. It is a trait so that its users compile the same with and without librdkafka.

use std::sync::Arc;
use std::time::Duration;

use corrflow_dataflows::Time;

use super::ledger::Ledger;
use super::sinks::Sink;
use super::sources::{BoundedReader, RetryReader, SourceReader};
use crate::base::error::Result;
use crate::engine::input::Extractor;
use crate::plan::{Kafka, Plan, Stage, Start};

/// Opens a partition of a topic for a replay, which reads it more than once.
pub(crate) type OpenPartition = Box<dyn Fn() -> Result<Box<dyn BoundedReader>>>;

pub(crate) trait Broker: Send + Sync {
    /// Refuses topics that the plan's sources cannot safely read, and warns of settings that can lose records.
    fn check_inputs(&self, plan: &Plan) -> Result<InputTopics>;
    /// Reads a topic as it grows.
    fn follow(&self, topic: &str, start: Start, extractor: Extractor) -> Result<Box<dyn SourceReader>>;
    /// Reads the topic that `corrflow dlq replay` writes to, which need not exist yet.
    fn follow_retries(&self, topic: &str) -> Box<dyn RetryReader>;
    /// Each partition of a topic, from the first record written at `from` or later up to its present end.
    fn retained(&self, topic: &str, from: Time) -> Result<Vec<OpenPartition>>;
    /// The unread input that retention is close to deleting, at most one partition for each source.
    fn retention_risks(&self, plan: &Plan, unread: &[Unread]) -> Result<Vec<RetentionRisk>>;
    /// The name of a deployment's ledger and its entries, read without disturbing the instance that writes it.
    fn peek_ledger(&self, plan: &Plan, stage: Stage) -> Result<(String, Vec<Vec<u8>>)>;
    /// Fences the instance that ran before. A commit of the ledger also commits what the sink has written.
    fn take_over(&self, plan: &Arc<Plan>, stage: Stage) -> Result<(Box<dyn Sink>, Box<dyn Ledger>)>;
    /// Says which of the plan's topics exist and which do not. With `apply`, it creates the missing ones.
    fn provision(&self, plan: &Plan, settings: &Kafka, apply: bool) -> Result<String>;
    /// Sends each source's files to its topic. The two plans are one pipeline, loaded with its topics and its files.
    fn load(&self, live: &Plan, with_files: &Plan) -> Result<String>;
    /// Visits the committed records that a topic has now. Returns whether the topic exists.
    fn scan(&self, topic: &str, each: &mut dyn FnMut(StoredRecord<'_>) -> Result<()>) -> Result<bool>;
    /// Writes one record to a topic that must exist, outside any transaction.
    fn send(&self, topic: &str, key: &[u8], value: &[u8]) -> Result<()>;
    /// Fails unless a run of this stage has written to its ledger.
    fn require_ledger(&self, plan: &Plan, stage: Stage) -> Result<()>;
    /// Creates a retry topic if need be, and fences the command that wrote to it before.
    fn write_retries(&self, plan: &Plan, topic: &str) -> Result<Box<dyn RetryWriter>>;
}

/// Appends to a retry log.
pub(crate) trait RetryWriter {
    /// Returns false if the record is too large for the log.
    fn send(&mut self, record: &[u8]) -> Result<bool>;
    /// Makes what was sent durable.
    fn commit(&mut self) -> Result<()>;
}

/// A record of an output.
pub(crate) struct StoredRecord<'a> {
    /// Its partition and offset. In a file, 0 and the number of its line, from 0.
    pub place: (u32, u64),
    pub key: Option<&'a [u8]>,
    pub value: &'a [u8],
}

/// What a run needs to know about the topics that it reads.
#[derive(Clone, Copy, Default)]
pub(crate) struct InputTopics {
    /// The partition count of the canonical topics, if they share one that the shards can be aligned with.
    pub canonical_partitions: Option<u32>,
    /// `None` if every topic keeps its records for ever.
    pub shortest_retention: Option<Duration>,
}

/// How many offsets of a partition have not been read.
#[derive(Clone, Copy)]
pub(crate) struct Unread {
    pub source: usize,
    pub partition: u32,
    pub offsets: u64,
}

/// Unread input that has used up half of what its topic keeps.
pub(crate) struct RetentionRisk {
    pub unread: Unread,
    /// The topic setting to raise.
    pub setting: &'static str,
    /// How much of that setting is used, in words.
    pub usage: String,
}
