//! The retry log of a run that writes to Kafka: a topic of one partition, which `corrflow dlq replay` creates.

use std::thread::JoinHandle;

use corrflow_connectors::kafka::{
    Client, KafkaError, Progress, Retention, TopicReader, TopicSpec, TransactionalProducer,
};

use super::source::data_loss;
use super::topics::require_topics;
use crate::base::error::Result;
use crate::base::faults;
use crate::base::log::warn;
use crate::base::threads::spawn;
use crate::io::broker::RetryWriter;
use crate::io::sources::ReadProgress;
use crate::io::sources::retries::{Fetched, RetryReader};
use crate::plan::Plan;

pub(super) struct RetryTopic {
    client: Client,
    name: String,
    reader: Option<TopicReader>,
    /// The broker is asked on another thread, as an outage must not hold up the worker.
    question: Option<JoinHandle<u64>>,
}

impl RetryTopic {
    pub fn new(client: &Client, name: &str) -> Self {
        Self { client: client.clone(), name: name.to_owned(), reader: None, question: None }
    }
}

impl RetryReader for RetryTopic {
    fn end(&mut self, wait: bool) -> u64 {
        if wait {
            return match self.client.bounds(&self.name, 0) {
                Ok((_, end)) => end,
                Err(KafkaError::NoSuchTopic { .. }) => 0,
                Err(error) => {
                    warn(format_args!("{error}; until that is mended, what `corrflow dlq replay` feeds is not read"));
                    0
                }
            };
        }
        let end = self.question.take_if(|it| it.is_finished()).and_then(|it| it.join().ok()).unwrap_or(0);
        if end == 0 && self.question.is_none() {
            let (client, name) = (self.client.clone(), self.name.clone());
            self.question = spawn("retries", move || client.bounds(&name, 0).map_or(0, |it| it.1)).ok();
        }
        end
    }

    fn seek(&mut self, position: u64) -> Result<()> {
        let reader = self.reader.take().map_or_else(|| TopicReader::open(&self.client, &self.name), Ok)?;
        Ok(self.reader.insert(reader).add(0, position)?)
    }

    fn fetch(&mut self, max_bytes: usize) -> Result<Fetched> {
        match self.reader.as_mut().map_or(Ok(None), |reader| reader.poll(0, max_bytes)) {
            Ok(messages) => {
                let messages = messages.iter().flat_map(|messages| messages.iter());
                let records = messages.map(|it| (it.offset + 1, it.value.unwrap_or_default().to_vec()));
                Ok(Fetched::Records(records.collect()))
            }
            Err(error) => Ok(Fetched::Lost(data_loss(error, "")?)),
        }
    }

    fn progress(&mut self) -> ReadProgress {
        self.reader.as_mut().map_or_else(ReadProgress::default, |reader| {
            let Progress { caught_up_at, behind, .. } = reader.progress(0);
            ReadProgress { caught_up_at, behind, position: reader.position(0), ..ReadProgress::default() }
        })
    }
}

pub(super) struct RetryProducer {
    producer: TransactionalProducer,
    topic: String,
}

impl RetryProducer {
    pub fn open(client: &Client, plan: &Plan, topic: &str) -> Result<Self> {
        // The log must outlast the `dlq` records that it names, or they would be fed in twice.
        let (replication, retention) = (plan.kafka.as_ref().and_then(|kafka| kafka.replication), Retention::Forever);
        let wanted = TopicSpec { name: topic.to_owned(), partitions: 1, replication, retention };
        client.apply_topics(&client.plan_topics(&[wanted])?)?;
        let limit = require_topics(client, &[topic])?.first().map_or(0, |found| found.max_message_bytes);
        let producer = TransactionalProducer::open(client, &format!("corrflow.{topic}"), limit)?;
        Ok(Self { producer, topic: topic.to_owned() })
    }
}

impl RetryWriter for RetryProducer {
    fn send(&mut self, record: &[u8]) -> Result<bool> {
        match self.producer.send(&self.topic, Some(0), None, record) {
            Err(KafkaError::RecordTooLarge { .. }) => Ok(false),
            outcome => Ok(outcome.map(|()| true)?),
        }
    }

    fn commit(&mut self) -> Result<()> {
        self.producer.await_acks()?;
        faults::crash_at("retries-acknowledged");
        Ok(self.producer.commit()?)
    }
}
