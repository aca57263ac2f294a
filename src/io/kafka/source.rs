//! The partitions of a Kafka topic, known by the topic's id so that one made anew is noticed.

use std::collections::HashMap;

use corrflow_connectors::kafka::{self, Client, KafkaError, TopicReader};

use crate::base::error::{Error, Result};
use crate::engine::PartitionProgress;
use crate::engine::input::{Cursor, Extractor, Message, Messages, UNKNOWN};
use crate::io::sources::{DataLoss, LossReason, Polled, ReadProgress, SourceReader};
use crate::plan::Start;

pub(super) struct TopicSource {
    client: Client,
    name: String,
    start: Start,
    reader: TopicReader,
    extractor: Extractor,
    /// The topic id that each partition's offsets belong to.
    logs: HashMap<u32, String>,
}

impl TopicSource {
    pub fn open(client: &Client, name: &str, start: Start, extractor: Extractor) -> Result<Self> {
        let reader = TopicReader::open(client, name)?;
        Ok(Self { client: client.clone(), name: name.to_owned(), start, reader, extractor, logs: HashMap::new() })
    }

    fn made_anew(&self, partition: u32, (partitions, id): (u32, String)) -> Result<Polled> {
        let (name, read) = (&self.name, self.reader.position(partition).unwrap_or(0));
        if partition >= partitions {
            return Err(Error::Failed(format!(
                "topic {name:?} was created anew without partition {partition}; give it as many partitions as it had"
            )));
        }
        let message =
            format!("topic {name:?} was created anew; offsets from {read} on in partition {partition} are gone");
        let (position, _) = self.client.bounds(name, partition)?;
        Ok(Polled::Lost(DataLoss { reason: LossReason::Replaced, message, log: id, position }))
    }

    fn identity(&self) -> (u32, String) {
        let (partitions, id) = self.reader.topic();
        (partitions, id.unwrap_or_default())
    }
}

impl SourceReader for TopicSource {
    fn open(&mut self, partition: u32, log: &str, cursor: &Cursor) -> Result<()> {
        self.logs.insert(partition, log.to_owned());
        Ok(self.reader.add(partition, cursor.position)?)
    }

    fn poll(&mut self, partition: u32, max_bytes: usize) -> Result<Polled> {
        let identity = self.identity();
        if self.logs.get(&partition) != Some(&identity.1) {
            return self.made_anew(partition, identity);
        }
        match self.reader.poll(partition, max_bytes) {
            Ok(messages) => {
                Ok(messages.map_or(Polled::Nothing, |it| Polled::Records(self.extractor.messages(Box::new(it)))))
            }
            Err(error) => {
                let lost = data_loss(error, &identity.1)?;
                // The probe may not have seen yet that the topic is a new one.
                let current = super::topics::describe(&self.client, &self.name)?;
                let is_new = current.is_some_and(|topic| topic.id.unwrap_or_default() != identity.1);
                Ok(if is_new { Polled::Nothing } else { Polled::Lost(lost) })
            }
        }
    }

    fn progress(&mut self, partition: u32) -> ReadProgress {
        let kafka::Progress { caught_up_at, behind, lag, in_transaction } = self.reader.progress(partition);
        ReadProgress { caught_up_at, behind, backlog: lag, in_transaction, position: self.reader.position(partition) }
    }

    /// `start` is for the partitions that the topic has at first. Later ones are read whole.
    fn discover(&mut self, known: &[PartitionProgress]) -> Result<Vec<(String, u64)>> {
        let (partitions, id) = self.identity();
        let position = |partition| match self.start {
            Start::At(time) if known.is_empty() => {
                self.client.offset_at(&self.name, partition, time.div_euclid(1000).max(0))
            }
            Start::Latest if known.is_empty() => self.client.bounds(&self.name, partition).map(|(_, end)| end),
            _ => self.client.bounds(&self.name, partition).map(|(first, _)| first),
        };
        (known.len() as u32..partitions).map(|partition| Ok((id.clone(), position(partition)?))).collect()
    }

    fn outage(&self) -> Option<String> {
        self.reader.outage().map(|error| error.to_string())
    }
}

/// The loss that a reader's error stands for. Any other error is given back.
pub(super) fn data_loss(error: KafkaError, log: &str) -> Result<DataLoss, KafkaError> {
    let KafkaError::OffsetLost { first_retained, beyond_end, .. } = error else { return Err(error) };
    let (reason, position) =
        beyond_end.map_or((LossReason::Retention, first_retained), |end| (LossReason::Replaced, end));
    Ok(DataLoss { reason, message: error.to_string(), log: log.to_owned(), position })
}

impl Messages for kafka::Messages {
    fn len(&self) -> usize {
        self.len()
    }

    fn bytes(&self) -> usize {
        self.bytes()
    }

    fn get(&self, index: usize) -> Message<'_> {
        const YEAR_9000_MS: i64 = 221_845_392_000_000;
        let kafka::Message { offset, key, value, appended_at_ms, timestamp_ms } = self.get(index);
        let time = |ms: Option<i64>| ms.filter(|ms| (0..YEAR_9000_MS).contains(ms)).map_or(UNKNOWN, |ms| ms * 1000);
        let (arrival, written) = (time(appended_at_ms), time(timestamp_ms));
        Message { offset, item: None, may_be_batch: true, key, value, arrival, written }
    }
}
