//! A Kafka cluster's settings and shared connection, and queries for offsets.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rdkafka::Offset;

use super::metadata::MetadataClient;
use super::settings::Settings;
use super::{KafkaError, Setting};

/// The settings for one Kafka cluster. Clones share a connection, which is opened on first use.
///
/// A call gives up after 15 s without an answer, or after `socket.connection.setup.timeout.ms` if that is set.
/// librdkafka's log goes to stderr, without secrets, if `debug` is set.
#[derive(Clone)]
pub struct Client {
    pub(super) settings: Arc<Settings>,
    metadata: Arc<OnceLock<Result<MetadataClient, KafkaError>>>,
}

impl Client {
    /// Checks the settings, without connecting.
    ///
    /// Any librdkafka setting passes through, except secrets that are written down and settings that would weaken
    /// exactly-once.
    pub fn new(brokers: &str, settings: &[(String, Setting)]) -> Result<Self, KafkaError> {
        Ok(Self { settings: Arc::new(Settings::new(brokers, settings)?), metadata: Arc::default() })
    }

    /// The first retained offset and the last stable offset, before which no transaction is open.
    pub fn bounds(&self, topic: &str, partition: u32) -> Result<(u64, u64), KafkaError> {
        self.metadata()?.bounds(topic, partition)
    }

    /// The offset of the first record stamped `millis` since the epoch or later, else the last stable offset.
    pub fn offset_at(&self, topic: &str, partition: u32, millis: i64) -> Result<u64, KafkaError> {
        let metadata = self.metadata()?;
        // Asked first, so that a record written between the two questions is not skipped.
        let (_, end) = metadata.bounds(topic, partition)?;
        // Negative times are codes for other questions.
        let time = Offset::Offset(millis.max(0));
        let action = format!("look up a time in topic {topic:?}, partition {partition}");
        let mut found = metadata.retry(&action, |timeout| metadata.try_offsets(topic, &[partition], time, timeout))?;
        Ok(found.pop().flatten().unwrap_or(end))
    }

    /// How long an open transaction can hold up a reader. The broker looks for overdue ones every 10 s.
    pub(super) fn stall_limit(&self) -> Duration {
        self.settings.transaction_timeout() + Duration::from_secs(20)
    }

    pub(super) fn metadata(&self) -> Result<&MetadataClient, KafkaError> {
        self.metadata.get_or_init(|| MetadataClient::committed(&self.settings)).as_ref().map_err(Clone::clone)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.settings).finish()
    }
}
