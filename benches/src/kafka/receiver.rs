//! Reads committed correlations, until all that are wanted have come.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use corrflow_test_broker::Broker;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::stage::OUTPUT;
use crate::generator::PARTITIONS;

const POLL: Duration = Duration::from_millis(100);

/// A record of the output topic.
pub struct Received<'a> {
    pub partition: usize,
    pub json: &'a [u8],
    /// When the broker took it, which is before it was committed.
    pub written_unix_ms: i64,
}

/// A `read_committed` consumer of the output topic.
pub struct Receiver(BaseConsumer);

impl Receiver {
    /// Starts to read every partition from its beginning.
    pub fn connect(broker: &Broker) -> Result<Self> {
        let mut config = broker.client_config();
        config.set("group.id", "bench").set("enable.auto.commit", "false").set("isolation.level", "read_committed");
        // By default the client rests for a second whenever its queue is full.
        let consumer: BaseConsumer =
            config.set("fetch.queue.backoff.ms", "5").set("fetch.wait.max.ms", "100").create()?;
        let mut partitions = TopicPartitionList::new();
        for partition in 0..PARTITIONS as i32 {
            partitions.add_partition_offset(OUTPUT, partition, Offset::Beginning)?;
        }
        consumer.assign(&partitions)?;
        Ok(Self(consumer))
    }

    /// Hands each record to `is_last` until that says so. `check` is asked now and then whether there is still a point.
    pub fn receive(
        &self,
        mut is_last: impl FnMut(Received<'_>) -> Result<bool>,
        mut check: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        let mut asked = Instant::now();
        loop {
            if let Some(message) = self.0.poll(POLL).transpose().context("cannot read the correlations")? {
                let received = Received {
                    partition: message.partition() as usize,
                    json: message.payload().unwrap_or_default(),
                    written_unix_ms: message.timestamp().to_millis().context("a correlation has no timestamp")?,
                };
                if is_last(received)? {
                    return Ok(());
                }
            }
            if asked.elapsed() >= POLL {
                asked = Instant::now();
                check()?;
            }
        }
    }
}
