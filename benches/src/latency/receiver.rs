//! Reads committed correlations, until all that are to be measured have come.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use corrflow_test_broker::Broker;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::OUTPUT;
use super::tally::Tally;
use crate::generator::PARTITIONS;

const POLL: Duration = Duration::from_millis(100);
/// How long after the end of the run its last correlations may take.
const PATIENCE: Duration = Duration::from_secs(30);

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

    /// Fills `tally` until it is complete. `goes_on` is asked now and then whether there is still a point.
    pub fn receive(&self, tally: &mut Tally<'_>, mut goes_on: impl FnMut() -> Result<bool>) -> Result<()> {
        let mut asked = Instant::now();
        while !tally.is_complete() {
            let message = self.0.poll(POLL).transpose().context("cannot read the correlations")?;
            let now = Instant::now();
            if let Some(message) = message {
                tally.note(message.partition() as usize, message.payload().unwrap_or_default(), now)?;
            }
            if now - asked >= POLL {
                asked = now;
                ensure!(goes_on()?, "the generator stopped");
                ensure!(
                    now < tally.end() + PATIENCE,
                    "{PATIENCE:?} after the end of the run, corrflow is still behind or finds no correlations; so far: {}",
                    tally.on_close,
                );
            }
        }
        Ok(())
    }
}
