//! Clients that stay connected, for tests that write and read while other things happen. Both ride out a restart.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::topics::{Failures, partition_count};
use crate::{Broker, PATIENCE, eventually};

/// An idempotent producer that does not wait for the broker.
pub struct Writer(BaseProducer<Failures>);

/// A `read_committed` consumer.
pub struct Follower(BaseConsumer);

impl Broker {
    /// Connects a [`Writer`].
    pub fn writer(&self) -> Writer {
        let mut config = self.client_config();
        Writer(config.set("enable.idempotence", "true").create_with_context(Failures::default()).expect("a producer"))
    }

    /// Connects a [`Writer`] whose records are hidden until it commits them.
    pub fn begin_transaction(&self, id: &str) -> Writer {
        let mut config = self.client_config();
        config.set("transactional.id", id).set("transaction.timeout.ms", "600000");
        let producer: BaseProducer<Failures> = config.create_with_context(Failures::default()).expect("a producer");
        producer.init_transactions(PATIENCE).and_then(|()| producer.begin_transaction()).expect("a transaction");
        Writer(producer)
    }

    /// Connects a [`Follower`] at the start of all partitions of `topics`.
    pub fn follow(&self, topics: &[&str]) -> Follower {
        let (consumer, mut list) = (self.consumer(), TopicPartitionList::new());
        for topic in topics {
            let count = eventually("the topic exists", || partition_count(&consumer, topic).filter(|count| *count > 0));
            for partition in 0..count.cast_signed() {
                list.add_partition_offset(topic, partition, Offset::Offset(0)).expect("offset");
            }
        }
        consumer.assign(&list).expect("assign");
        Follower(consumer)
    }
}

impl Writer {
    /// Queues a value without a key.
    pub fn send(&self, topic: &str, partition: u32, value: &[u8]) {
        let record = BaseRecord::<[u8], [u8]>::to(topic).partition(partition.cast_signed()).payload(value);
        self.0.send(record).unwrap_or_else(|(error, _)| panic!("cannot write to {topic:?}: {error}"));
        self.0.poll(Duration::ZERO);
    }

    /// Ends the transaction of [`Broker::begin_transaction`].
    pub fn commit(self) {
        self.0.commit_transaction(PATIENCE).expect("commit");
    }

    /// Waits until the broker has all that was sent.
    pub fn flush(&self) {
        self.0.flush(PATIENCE).expect("flush");
        assert_eq!(*self.0.context().0.lock().expect("no panic"), None, "a record was not delivered");
    }
}

impl Follower {
    /// The values that have come since the last call. It does not wait for more.
    pub fn poll(&self) -> Vec<Vec<u8>> {
        // Errors are ends of partitions and lost connections, which librdkafka mends.
        let messages = std::iter::from_fn(|| self.0.poll(Duration::ZERO)).flatten();
        messages.map(|message| message.payload().unwrap_or_default().to_vec()).collect()
    }
}
