//! Setting up topics and looking into them, straight on `rdkafka`, so that no check leans on the code under test.

use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use pollster::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

use crate::{Broker, PATIENCE, eventually};

/// The timeout of one try at something that is tried until it works.
const ATTEMPT: Duration = Duration::from_secs(2);

/// A committed record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Its partition.
    pub partition: u32,
    /// Its offset.
    pub offset: u64,
    /// Its key, if it has one.
    pub key: Option<Vec<u8>>,
    /// Its value, which is empty for a tombstone.
    pub value: Vec<u8>,
}

impl Broker {
    /// The start of a configuration for an `rdkafka` client of this broker.
    pub fn client_config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", self.address()).set("reconnect.backoff.max.ms", "500");
        config
    }

    /// Creates a topic with the given topic settings, and waits until its partitions have leaders.
    pub fn create_topic(&self, topic: &str, partitions: u32, config: &[(&str, &str)]) {
        let mut new = NewTopic::new(topic, partitions.cast_signed(), TopicReplication::Fixed(1));
        new.config = config.to_vec();
        block_on(self.admin().create_topics([&new], &options())).expect("reach the broker").remove(0).expect("create");
        self.await_leaders(topic, partitions);
    }

    /// Deletes a topic, and waits until the broker denies having it.
    pub fn delete_topic(&self, topic: &str) {
        block_on(self.admin().delete_topics(&[topic], &options()))
            .expect("reach the broker")
            .remove(0)
            .expect("delete");
        let consumer = self.consumer();
        eventually("the topic is gone", || (partition_count(&consumer, topic)? == 0).then_some(()));
    }

    /// Grows a topic to `total` partitions.
    pub fn add_partitions(&self, topic: &str, total: u32) {
        let new = NewPartitions::new(topic, total as usize);
        block_on(self.admin().create_partitions([&new], &options()))
            .expect("reach the broker")
            .remove(0)
            .expect("grow");
        self.await_leaders(topic, total);
    }

    /// Deletes the records before `offset`, as retention would.
    pub fn delete_records(&self, topic: &str, partition: u32, offset: u64) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(topic, partition.cast_signed(), Offset::Offset(offset.cast_signed()))
            .expect("offset");
        let done = block_on(self.admin().delete_records(&list, &options())).expect("reach the broker");
        done.elements()[0].error().expect("delete records");
    }

    /// Appends values without keys to one partition, and waits until the broker has them.
    pub fn produce(&self, topic: &str, partition: u32, values: impl IntoIterator<Item = impl AsRef<[u8]>>) {
        self.write(topic, None, values.into_iter().map(|value| (Some(partition), None::<&[u8]>, Some(value))));
    }

    /// The same, with timestamps that lie `age` in the past.
    pub fn produce_aged(&self, topic: &str, partition: u32, age: Duration, values: impl IntoIterator<Item = String>) {
        let stamp = (SystemTime::UNIX_EPOCH.elapsed().expect("a clock") - age).as_millis() as i64;
        self.write(topic, Some(stamp), values.into_iter().map(|value| (Some(partition), None::<&[u8]>, Some(value))));
    }

    /// Appends keys and values, each to the partition that the Java client would choose.
    pub fn produce_keyed(&self, topic: &str, records: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>) {
        self.write(topic, None, records.into_iter().map(|(key, value)| (None, Some(key), Some(value))));
    }

    /// Appends a record with a key and no value, to the same partition.
    pub fn produce_tombstone(&self, topic: &str, key: &str) {
        self.write(topic, None, [(None, Some(key), None::<&[u8]>)].into_iter());
    }

    /// What a `read_committed` consumer sees of the topic now, by partition and offset.
    pub fn read_topic(&self, topic: &str) -> Vec<Record> {
        let consumer = self.consumer();
        let partitions = eventually("the broker answers", || partition_count(&consumer, topic));
        assert!(partitions > 0, "there is no topic {topic:?}");
        let mut list = TopicPartitionList::new();
        let mut ends = Vec::new();
        for partition in 0..partitions.cast_signed() {
            let (first, end) =
                eventually("a leader answers", || consumer.fetch_watermarks(topic, partition, ATTEMPT).ok());
            list.add_partition_offset(topic, partition, Offset::Offset(first)).expect("offset");
            ends.push((first < end).then_some(end));
        }
        consumer.assign(&list).expect("assign");

        let mut records = Vec::new();
        let mut heard = Instant::now();
        while ends.iter().any(Option::is_some) {
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => {
                    heard = Instant::now();
                    // A partition that is being written may never report its end.
                    let end = &mut ends[message.partition() as usize];
                    *end = end.filter(|&end| message.offset() < end);
                    records.extend(end.map(|_| Record {
                        partition: message.partition().cast_unsigned(),
                        offset: message.offset().cast_unsigned(),
                        key: message.key().map(<[u8]>::to_vec),
                        value: message.payload().unwrap_or_default().to_vec(),
                    }));
                }
                Some(Err(KafkaError::PartitionEOF(partition))) => ends[partition as usize] = None,
                other => assert!(heard.elapsed() < PATIENCE, "cannot read {topic:?} to its end: {other:?}"),
            }
        }
        records.sort_by_key(|record| (record.partition, record.offset));
        records
    }

    fn write(
        &self,
        topic: &str,
        stamp: Option<i64>,
        records: impl Iterator<Item = (Option<u32>, Option<impl AsRef<[u8]>>, Option<impl AsRef<[u8]>>)>,
    ) {
        let mut config = self.client_config();
        config.set("enable.idempotence", "true").set("partitioner", "murmur2_random");
        let producer: BaseProducer<Failures> = config.create_with_context(Failures::default()).expect("a producer");
        // Without a connection, the idempotent producer waits half a second before it asks for its id again.
        let _ = producer.client().fetch_metadata(Some(topic), ATTEMPT);
        for (partition, key, value) in records {
            let mut record = BaseRecord::<[u8], [u8]>::to(topic);
            (record.payload, record.timestamp) = (value.as_ref().map(AsRef::as_ref), stamp);
            (record.partition, record.key) = (partition.map(u32::cast_signed), key.as_ref().map(AsRef::as_ref));
            while let Err((error, returned)) = producer.send(record) {
                assert_eq!(error.rdkafka_error_code(), Some(RDKafkaErrorCode::QueueFull), "cannot write to {topic:?}");
                producer.poll(Duration::from_millis(10));
                record = returned;
            }
        }
        producer.flush(PATIENCE).expect("flush");
        assert_eq!(*producer.context().0.lock().expect("no panic"), None, "cannot write to {topic:?}");
    }

    fn await_leaders(&self, topic: &str, partitions: u32) {
        let consumer = self.consumer();
        eventually("the partitions exist", || partition_count(&consumer, topic).filter(|&count| count == partitions));
        for partition in 0..partitions.cast_signed() {
            eventually("the partition has a leader", || consumer.fetch_watermarks(topic, partition, ATTEMPT).ok());
        }
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.client_config().create().expect("an admin client")
    }

    pub(crate) fn consumer(&self) -> BaseConsumer {
        let mut config = self.client_config();
        config.set("group.id", "tests").set("enable.auto.commit", "false").set("auto.offset.reset", "error");
        config.set("isolation.level", "read_committed").set("enable.partition.eof", "true");
        config.set("fetch.wait.max.ms", "10").set("fetch.queue.backoff.ms", "10").create().expect("a consumer")
    }
}

/// Zero for a topic that does not exist; `None` if the broker did not answer.
pub(crate) fn partition_count(consumer: &BaseConsumer, topic: &str) -> Option<u32> {
    let metadata = consumer.fetch_metadata(Some(topic), ATTEMPT).ok()?;
    u32::try_from(metadata.topics().first()?.partitions().len()).ok()
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(PATIENCE)).operation_timeout(Some(PATIENCE))
}

/// Keeps the first failed delivery.
#[derive(Default)]
pub(crate) struct Failures(pub Mutex<Option<KafkaError>>);

impl ClientContext for Failures {}

impl ProducerContext for Failures {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let (Err((error, _)), Ok(mut first)) = (result, self.0.lock()) {
            first.get_or_insert_with(|| error.clone());
        }
    }
}
