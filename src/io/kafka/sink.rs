//! Output in Kafka. It is written in the ledger's transaction, so a reader of committed records sees it exactly once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use corrflow_connectors::kafka::TransactionalProducer;

use super::ownership::Ownership;
use super::topics::OVERSIZE_TOPIC;
use crate::base::error::Result;
use crate::base::faults;
use crate::base::threads::lock;
use crate::io::sinks::{PendingSync, Sink};
use crate::plan::Plan;
use crate::record::{Line, Stream, fit_to_limit};

pub(super) struct TopicSink {
    plan: Arc<Plan>,
    producer: Arc<Mutex<TransactionalProducer>>,
    /// Each output's topic, and its number of partitions.
    topics: HashMap<Stream, (String, u32)>,
    _ownership: Ownership,
    has_unacknowledged: bool,
}

impl TopicSink {
    pub fn new(
        plan: &Arc<Plan>,
        producer: Arc<Mutex<TransactionalProducer>>,
        topics: HashMap<Stream, (String, u32)>,
        ownership: Ownership,
    ) -> Self {
        Self { plan: Arc::clone(plan), producer, topics, _ownership: ownership, has_unacknowledged: false }
    }

    fn send(&self, producer: &mut TransactionalProducer, line: &Line<'_>) -> Result<()> {
        let ((topic, partitions), value) = (&self.topics[&line.stream], line.text.trim_ascii_end());
        if let Stream::Watermark(_) = line.stream {
            return Ok((0..*partitions).try_for_each(|it| producer.send(topic, Some(it), None, value))?);
        }
        let limit = producer.max_record_bytes();
        if line.key.map_or(0, <[u8]>::len) + value.len() <= limit {
            return Ok(producer.send(topic, None, line.key, value)?);
        }
        let (shortened, notice) = fit_to_limit(&self.plan.name, topic, line, limit);
        shortened.iter().try_for_each(|(key, value)| producer.send(topic, None, *key, value))?;
        Ok(producer.send(OVERSIZE_TOPIC, None, None, &notice)?)
    }
}

impl Sink for TopicSink {
    fn write(&mut self, lines: &[Line<'_>]) -> Result<()> {
        self.has_unacknowledged = true;
        let mut producer = lock(&self.producer);
        lines.iter().try_for_each(|line| self.send(&mut producer, line))
    }

    /// A delayed request can end a transaction early. With the output acknowledged before the progress record is sent,
    /// that can repeat output but never lose it.
    fn sync(&mut self) -> Result<Option<PendingSync>> {
        if std::mem::take(&mut self.has_unacknowledged) {
            lock(&self.producer).await_acks()?;
            faults::crash_at("output-acknowledged");
        }
        Ok(None)
    }
}
