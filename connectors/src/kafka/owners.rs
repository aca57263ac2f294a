//! Which pipeline writes a topic.
//!
//! The name is the metadata of an offset that a consumer group keeps for the topic's first partition. So it needs no
//! topic of its own, no reader of the topic sees it, it goes with the topic, and it lapses after the broker's
//! `offsets.retention.minutes` unless it is set again.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use super::error::code_of;
use super::observer::Observer;
use super::{Client, KafkaError};

/// It is never joined. All pipelines must use the same, whatever `group.id` they set.
const GROUP: &str = "corrflow.owners";
const FIXED: &[(&str, &str)] = &[("group.id", GROUP), ("enable.auto.commit", "false")];

/// The names of the pipelines that topics belong to.
pub struct TopicOwners {
    consumer: BaseConsumer<Observer>,
    patience: Duration,
}

impl TopicOwners {
    /// Connects on first use.
    pub fn open(client: &Client) -> Result<Self, KafkaError> {
        let settings = &client.settings;
        let consumer = settings.config(&[], FIXED).create_with_context(Observer::new(settings));
        Ok(Self { consumer: consumer.map_err(|error| settings.unusable(&error))?, patience: settings.patience() })
    }

    /// The owner of each topic, in the order given.
    pub fn of(&self, topics: &[String]) -> Result<Vec<Option<String>>, KafkaError> {
        let mut list = TopicPartitionList::new();
        topics.iter().for_each(|topic| _ = list.add_partition(topic, 0));
        let found = self.consumer.committed_offsets(list, self.patience).map_err(failed)?;
        let owner = |topic: &String| {
            let Some(entry) = found.find_partition(topic, 0) else { return Ok(None) };
            entry.error().map_err(failed)?;
            Ok(Some(entry.metadata().to_owned()).filter(|name| !name.is_empty()))
        };
        topics.iter().map(owner).collect()
    }

    /// Makes `pipeline` the owner of the topics, whoever was.
    pub fn set(&self, topics: &[String], pipeline: &str) -> Result<(), KafkaError> {
        let mut list = TopicPartitionList::new();
        for topic in topics {
            let mut entry = list.add_partition(topic, 0);
            entry.set_offset(Offset::Offset(0)).map_err(failed)?;
            entry.set_metadata(pipeline);
        }
        self.consumer.commit(&list, CommitMode::Sync).map_err(failed)
    }
}

fn failed(error: rdkafka::error::KafkaError) -> KafkaError {
    KafkaError::from_code(format!("use the consumer group {GROUP:?}"), code_of(&error))
}
