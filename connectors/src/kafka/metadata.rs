//! A connection for questions about topics and offsets, with retries that end in a clear error.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{Offset, TopicPartitionList};

use super::KafkaError;
use super::callbacks::{Callbacks, ConnectionError, create_client};
use super::describe::{TopicIdentity, describe_topic};
use super::error::{code_of, is_transient, is_unanswered};
use super::settings::Settings;

/// Attempts are short at first, as a refused login is only seen between them.
const FIRST_TIMEOUT: Duration = Duration::from_millis(500);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(8);

pub(super) struct MetadataClient {
    consumer: BaseConsumer<Callbacks>,
    settings: Arc<Settings>,
}

impl MetadataClient {
    /// A client for which a partition ends at its last stable offset.
    pub fn committed(settings: &Arc<Settings>) -> Result<Self, KafkaError> {
        Self::new(settings, "read_committed")
    }

    /// A client for which a partition ends after the records of open transactions.
    pub fn uncommitted(settings: &Arc<Settings>) -> Result<Self, KafkaError> {
        Self::new(settings, "read_uncommitted")
    }

    fn new(settings: &Arc<Settings>, isolation: &str) -> Result<Self, KafkaError> {
        let mut config = settings.config(&[], &[("isolation.level", isolation)]);
        Ok(Self { consumer: create_client(settings, config.remove("group.id"))?, settings: Arc::clone(settings) })
    }

    /// Repeats `attempt`, which is given a timeout, while its failure may be transient, up to the request timeout.
    pub fn retry<T>(
        &self,
        action: &str,
        mut attempt: impl FnMut(Duration) -> Result<T, Code>,
    ) -> Result<T, KafkaError> {
        let deadline = Instant::now() + self.settings.request_timeout();
        let mut timeout = FIRST_TIMEOUT;
        loop {
            let code = match self.collect_errors(attempt(timeout)) {
                Ok(answer) => return Ok(answer),
                Err(code) => code,
            };
            let left = deadline.saturating_duration_since(Instant::now());
            let may_pass = is_transient(code) || matches!(code, Code::Authentication | Code::SSL);
            let refused = self.consumer.context().connection_error().is_some_and(|error| error.refused);
            if !may_pass || refused || left.is_zero() {
                return Err(self.explain(action, code));
            }
            thread::sleep(Duration::from_millis(50));
            timeout = (timeout * 2).min(left).clamp(FIRST_TIMEOUT, LONGEST_TIMEOUT);
        }
    }

    /// Collects the connection errors that came during an attempt, and forgets them if it succeeded.
    pub fn collect_errors<T>(&self, outcome: Result<T, Code>) -> Result<T, Code> {
        drain(&self.consumer);
        outcome.inspect(|_| self.consumer.context().forget_connection_error())
    }

    /// The error for an attempt that failed with `code`. Call `collect_errors` first.
    pub fn explain(&self, action: &str, code: Code) -> KafkaError {
        let (brokers, action) = (self.settings.brokers.clone(), action.to_owned());
        match self.consumer.context().connection_error() {
            Some(ConnectionError { reason, refused: true }) => KafkaError::Login { brokers, detail: reason },
            Some(ConnectionError { reason, .. }) if is_unanswered(code) => {
                KafkaError::Unreachable { brokers, action, detail: reason }
            }
            None if is_unanswered(code) => KafkaError::Unreachable { brokers, action, detail: code.to_string() },
            _ => KafkaError::from_code(action, code),
        }
    }

    /// The id of some broker, which also proves that the cluster can be reached and the login works.
    pub fn any_broker(&self) -> Result<i32, KafkaError> {
        self.retry("list the brokers", |timeout| {
            // Naming a topic, existing or not, spares the broker from listing all of them.
            let answer = self.consumer.fetch_metadata(Some("corrflow"), timeout).map_err(|error| code_of(&error))?;
            answer.brokers().first().map(|broker| broker.id()).ok_or(Code::BrokerNotAvailable)
        })
    }

    /// The number of replicas of the topic's first partition.
    pub fn replication(&self, topic: &str) -> Result<usize, KafkaError> {
        self.retry(&format!("describe topic {topic:?}"), |timeout| {
            let answer = self.consumer.fetch_metadata(Some(topic), timeout).map_err(|error| code_of(&error))?;
            let first = answer.topics().first().and_then(|topic| topic.partitions().first());
            Ok(first.ok_or(Code::UnknownTopic)?.replicas().len())
        })
    }

    /// Replaces what librdkafka has cached of a topic's partitions, if the broker answers.
    pub fn refresh(&self, topic: &str, timeout: Duration) {
        let _ = self.consumer.fetch_metadata(Some(topic), timeout);
    }

    pub fn try_identity(&self, topic: &str, timeout: Duration) -> Result<Option<TopicIdentity>, Code> {
        describe_topic(self.consumer.client(), topic, timeout)
    }

    pub fn identity(&self, topic: &str) -> Result<Option<TopicIdentity>, KafkaError> {
        check_topic_name(topic)?;
        self.retry(&format!("describe topic {topic:?}"), |timeout| self.try_identity(topic, timeout))
    }

    /// The offset at `place` in each partition. `Offset::Offset` stands for a time, and gives `None` if no record is
    /// that late.
    pub fn try_offsets(
        &self,
        topic: &str,
        partitions: &[u32],
        place: Offset,
        timeout: Duration,
    ) -> Result<Vec<Option<u64>>, Code> {
        let mut list = TopicPartitionList::new();
        for &partition in partitions {
            list.add_partition_offset(topic, partition.cast_signed(), place).map_err(|error| code_of(&error))?;
        }
        let list = self.consumer.offsets_for_times(list, timeout).map_err(|error| {
            // librdkafka would go on trusting its cache, which may be older than the topic or the partition.
            if !is_unanswered(code_of(&error)) {
                self.refresh(topic, timeout);
            }
            code_of(&error)
        })?;
        let answers = list.elements().into_iter().map(|answer| {
            answer.error().map_err(|error| code_of(&error))?;
            Ok(plain_offset(answer.offset()))
        });
        answers.collect()
    }

    /// The first retained offset and the end.
    pub fn try_bounds(&self, topic: &str, partition: u32, timeout: Duration) -> Result<(u64, u64), Code> {
        let ask = |place| {
            self.try_offsets(topic, &[partition], place, timeout)?.pop().flatten().ok_or(Code::OffsetNotAvailable)
        };
        Ok((ask(Offset::Beginning)?, ask(Offset::End)?))
    }

    pub fn bounds(&self, topic: &str, partition: u32) -> Result<(u64, u64), KafkaError> {
        self.require(topic, partition)?;
        let action = format!("find the offsets of topic {topic:?}, partition {partition}");
        self.retry(&action, |timeout| self.try_bounds(topic, partition, timeout))
    }

    /// Fails at once for a partition that does not exist, where other calls would wait for its leader.
    pub fn require(&self, topic: &str, partition: u32) -> Result<(), KafkaError> {
        match self.identity(topic)? {
            Some(identity) if partition < identity.partitions => Ok(()),
            Some(_) => Err(KafkaError::NoSuchPartition { topic: topic.to_owned(), partition }),
            None => Err(KafkaError::NoSuchTopic { topic: topic.to_owned() }),
        }
    }
}

/// Hands the events in a consumer's main queue to its callbacks.
pub(super) fn drain(consumer: &BaseConsumer<Callbacks>) {
    loop {
        // `poll` gives `None` for a log line as well as for an empty queue.
        let notices = consumer.context().notices();
        if consumer.poll(Duration::ZERO).is_none() && consumer.context().notices() == notices {
            return;
        }
    }
}

pub(super) fn plain_offset(offset: Offset) -> Option<u64> {
    match offset {
        Offset::Offset(offset) => u64::try_from(offset).ok(),
        _ => None,
    }
}

/// Applies Kafka's rule for names. It also keeps NUL, on which the wrapper panics, away from it.
pub(super) fn check_topic_name(topic: &str) -> Result<(), KafkaError> {
    let legal = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-');
    if (1..=249).contains(&topic.len()) && topic.bytes().all(legal) && topic != "." && topic != ".." {
        return Ok(());
    }
    let problem = "is not a name that Kafka takes; use 1 to 249 ASCII letters, digits, `.`, `_` and `-`".to_owned();
    Err(KafkaError::InvalidTopic { topic: topic.to_owned(), problem })
}
