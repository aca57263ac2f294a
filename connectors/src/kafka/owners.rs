//! Which pipeline writes a topic.
//!
//! The pipeline's name is stored as the metadata of a consumer group's offset for the topic's first partition. That
//! needs no extra topic, is invisible to the topic's readers, and is deleted with the topic. It expires after the
//! broker's `offsets.retention.minutes` unless it is set again.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use super::callbacks::{Callbacks, create_client};
use super::error::code_of;
use super::{Client, KafkaError};

/// No consumer joins this group. All pipelines must use the same, whatever `group.id` they set.
const GROUP: &str = "corrflow.owners";
const FIXED: &[(&str, &str)] = &[("group.id", GROUP), ("enable.auto.commit", "false")];

/// The names of the pipelines that topics belong to.
pub struct TopicOwners {
    consumer: BaseConsumer<Callbacks>,
    time_limit: Duration,
}

impl TopicOwners {
    /// Connects on first use.
    pub fn open(client: &Client) -> Result<Self, KafkaError> {
        let consumer = create_client(&client.settings, &client.settings.config(&[], FIXED))?;
        Ok(Self { consumer, time_limit: client.settings.request_timeout() })
    }

    /// The owner of each topic, in the order given.
    pub fn of(&self, topics: &[String]) -> Result<Vec<Option<String>>, KafkaError> {
        let mut list = TopicPartitionList::new();
        topics.iter().for_each(|topic| _ = list.add_partition(topic, 0));
        let found = self.consumer.committed_offsets(list, self.time_limit).map_err(failed)?;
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
