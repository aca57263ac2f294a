//! Reading the committed records of one topic, partition by partition, from explicit offsets.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{Message as _, Offset, Timestamp, TopicPartitionList};

use super::callbacks::{Callbacks, create_client};
use super::error::{code_of, is_transient};
use super::metadata::{MetadataClient, plain_offset};
use super::probe::{PartitionStatus, Probe};
use super::{Client, KafkaError, Message, Messages, Progress};

const DEFAULTS: &[(&str, &str)] = &[
    // Assigning partitions needs a group, though it is never joined and nothing is committed to it.
    ("group.id", "corrflow"),
    ("check.crcs", "true"),
    // Both limits hold for each partition.
    ("queued.max.messages.kbytes", "8192"),
    ("queued.min.messages", "50000"),
    // The default would leave a full queue alone for a second, however fast it is read.
    ("fetch.queue.backoff.ms", "5"),
    // While a fetch waits on quiet partitions, a busy one that has room again waits too.
    ("fetch.wait.max.ms", "25"),
    ("fetch.error.backoff.ms", "100"),
];

const FIXED: &[(&str, &str)] = &[
    ("isolation.level", "read_committed"),
    ("auto.offset.reset", "error"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
];

/// Asking for positions takes a round trip to a thread of librdkafka, so it is not done in a tight loop.
const POSITIONS_EVERY: Duration = Duration::from_millis(5);

/// A reader of some partitions of one topic. It never sees aborted or open transactions, and rides out broker restarts.
///
/// Each partition has its own bounded queue, so one may be left unread without holding up the others.
pub struct TopicReader {
    topic: String,
    probe: Probe,
    partitions: BTreeMap<u32, Partition>,
    consumer: Arc<BaseConsumer<Callbacks>>,
    positions_asked: Instant,
}

struct Partition {
    queue: PartitionQueue<Callbacks>,
    /// The offset that was given to `add`.
    start: u64,
    /// Every committed record from `start` up to here has been handed out.
    position: u64,
    /// The last poll emptied the queue, and so may have passed markers that `position` does not count yet.
    drained: bool,
    /// The error that ended reading. It stays until the next `add`.
    stopped: Option<Code>,
}

impl TopicReader {
    /// Connects, and checks that the topic exists. The reader starts without partitions.
    pub fn open(client: &Client, topic: &str) -> Result<Self, KafkaError> {
        let settings = &client.settings;
        let metadata = MetadataClient::committed(settings)?;
        let identity = metadata.identity(topic)?.ok_or_else(|| KafkaError::NoSuchTopic { topic: topic.to_owned() })?;
        let consumer = Arc::new(create_client(settings, &settings.config(DEFAULTS, FIXED))?);
        let (uncommitted, topic) = (MetadataClient::uncommitted(settings)?, topic.to_owned());
        let probe = Probe::start([metadata, uncommitted], Arc::clone(&consumer), &topic, identity)?;
        Ok(Self { topic, probe, partitions: BTreeMap::new(), consumer, positions_asked: Instant::now() })
    }

    /// Starts reading `partition` at `offset`, or moves there if it is being read. The others are not disturbed.
    ///
    /// A partition beyond the count of [`topic`](Self::topic) is waited for: another reader may have seen it first.
    pub fn add(&mut self, partition: u32, offset: u64) -> Result<(), KafkaError> {
        // librdkafka's limit.
        let index = i32::try_from(partition)
            .ok()
            .filter(|&index| index < 100_000)
            .ok_or_else(|| self.no_such_partition(partition))?;
        let action = format!("read topic {:?}, partition {partition}, from offset {offset}", self.topic);
        let failed = |error| KafkaError::from_code(&action, code_of(&error));
        let start = i64::try_from(offset).map_err(|_| KafkaError::from_code(&action, Code::OffsetOutOfRange))?;
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(&self.topic, index, Offset::Offset(start)).map_err(failed)?;

        // A plain seek cannot restart a partition that an error has stopped.
        if let Some(earlier) = self.partitions.remove(&partition) {
            self.consumer.incremental_unassign(&list).map_err(failed)?;
            while earlier.queue.poll(Duration::ZERO).is_some() {}
        }
        // Split off before fetching starts, or the first records could land in the main queue.
        let queue =
            self.consumer.split_partition_queue(&self.topic, index).ok_or_else(|| self.no_such_partition(partition))?;
        self.consumer.incremental_assign(&list).map_err(failed)?;
        self.partitions
            .insert(partition, Partition { queue, start: offset, position: offset, drained: false, stopped: None });
        self.probe.status().partitions.insert(partition, PartitionStatus::default());
        self.probe.wake();
        Ok(())
    }

    /// Takes the records that have arrived, up to and including the one that reaches `max_bytes`. Never waits.
    ///
    /// `None` does not mean that the partition has no more: [`progress`](Self::progress) tells. An error comes after
    /// the records before it, and comes again until [`add`](Self::add) moves the partition.
    pub fn poll(&mut self, partition: u32, max_bytes: usize) -> Result<Option<Messages>, KafkaError> {
        let Some(state) = self.partitions.get_mut(&partition) else { return Err(self.no_such_partition(partition)) };
        let messages = state.take(max_bytes);
        match state.stopped {
            _ if !messages.is_empty() => Ok(Some(messages)),
            _ if self.probe.status().topic_is_gone() => Err(KafkaError::NoSuchTopic { topic: self.topic.clone() }),
            None => Ok(None),
            Some(Code::AutoOffsetReset) => self.explain_out_of_range(partition).map(|()| None),
            Some(code) => {
                let action =
                    format!("read topic {:?}, partition {partition}, at offset {}", self.topic, state.position);
                Err(KafkaError::from_code(action, code))
            }
        }
    }

    /// How far [`poll`](Self::poll) has come, measured against the ends that the probe found.
    pub fn progress(&mut self, partition: u32) -> Progress {
        let progress = self.known_progress(partition);
        let drained = self.partitions.get(&partition).is_some_and(|state| state.drained);
        if progress.lag > 0 && drained && self.positions_asked.elapsed() >= POSITIONS_EVERY {
            self.update_positions();
            return self.known_progress(partition);
        }
        progress
    }

    /// The offset to resume from: after the last record handed out, and after the markers that
    /// [`progress`](Self::progress) found behind it. Retention may take those markers, which loses nothing.
    pub fn position(&self, partition: u32) -> Option<u64> {
        self.partitions.get(&partition).map(|state| state.position)
    }

    /// The topic's partition count and id, as of about a second ago.
    pub fn topic(&self) -> (u32, Option<String>) {
        let status = self.probe.status();
        (status.identity.partitions, status.identity.id.clone())
    }

    /// Why the latest probe failed, if it did. The reader keeps trying, so this is for telling the user.
    pub fn outage(&self) -> Option<KafkaError> {
        self.probe.status().outage.clone()
    }

    fn known_progress(&self, partition: u32) -> Progress {
        match (self.partitions.get(&partition), self.probe.status().partitions.get_mut(&partition)) {
            (Some(state), Some(probed)) if state.stopped.is_none() => probed.ends.progress(state.position),
            _ => Progress::UNKNOWN,
        }
    }

    /// Takes over librdkafka's positions, which also count the transaction markers that polling has skipped.
    pub(super) fn update_positions(&mut self) {
        let Ok(positions) = self.consumer.position() else { return };
        self.positions_asked = Instant::now();
        for entry in positions.elements() {
            let state = self.partitions.get_mut(&entry.partition().cast_unsigned());
            if let (Some(state), Some(position)) = (state, plain_offset(entry.offset())) {
                state.position = state.position.max(position);
            }
        }
    }

    /// Names the lost range, once the probe has found the partition's bounds.
    fn explain_out_of_range(&mut self, partition: u32) -> Result<(), KafkaError> {
        let bounds = {
            let mut status = self.probe.status();
            let probed = status.partitions.entry(partition).or_default();
            if !std::mem::replace(&mut probed.wants_bounds, true) {
                self.probe.wake();
            }
            probed.bounds
        };
        let Some((first_retained, end)) = bounds else { return Ok(()) };
        self.update_positions();
        let Some(&Partition { start, position: wanted, .. }) = self.partitions.get(&partition) else { return Ok(()) };
        if wanted == start && (first_retained..=end).contains(&wanted) {
            // Nothing was read yet and the offset is there, so the error was about the place before a move.
            return self.add(partition, wanted);
        }
        let beyond_end = (wanted >= first_retained).then_some(end);
        Err(KafkaError::OffsetLost { topic: self.topic.clone(), partition, wanted, first_retained, beyond_end })
    }

    fn no_such_partition(&self, partition: u32) -> KafkaError {
        KafkaError::NoSuchPartition { topic: self.topic.clone(), partition }
    }
}

impl Partition {
    fn take(&mut self, max_bytes: usize) -> Messages {
        let mut messages = Messages::default();
        self.drained = false;
        // Counting records as well bounds a run of empty ones.
        while self.stopped.is_none() && messages.bytes().max(messages.len()) < max_bytes.max(1) {
            match self.queue.poll(Duration::ZERO) {
                Some(Ok(record)) => {
                    let offset = record.offset().cast_unsigned();
                    let (timestamp, key, value) = (record.timestamp(), record.key(), record.payload());
                    let timestamp_ms = timestamp.to_millis();
                    let appended_at_ms = timestamp_ms.filter(|_| matches!(timestamp, Timestamp::LogAppendTime(_)));
                    messages.push(Message { offset, key, value, appended_at_ms, timestamp_ms });
                    self.position = offset.saturating_add(1);
                }
                // Any other error stops the partition, as librdkafka goes on past a batch that it cannot decode.
                Some(Err(error)) => self.stopped = Some(code_of(&error)).filter(|&code| !is_transient(code)),
                None => {
                    self.drained = true;
                    break;
                }
            }
        }
        messages
    }
}
