//! Reads what a topic still holds as if it were a file, up to where it ended when the replay began.

use std::time::{Duration, Instant};

use corrflow_connectors::kafka::{self, Client, TopicReader};
use corrflow_dataflows::{MINUS_INFINITY, Time};

use crate::base::error::{Error, Result};
use crate::base::log::warn;
use crate::engine::input::{Message, Messages, UNKNOWN};
use crate::io::broker::OpenPartition;
use crate::io::sources::prefetch::{BoundedReader, Undecoded};

const POLL: Duration = Duration::from_millis(2);
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

/// Each partition of a topic, from its first record that was written at `from` or later.
pub(super) fn partitions(client: &Client, topic: &str, from: Time) -> Result<Vec<OpenPartition>> {
    let missing = || Error::Failed(format!("Kafka has no topic {topic}; check the pipeline's `topic`"));
    let locate = |partition| -> Result<OpenPartition> {
        let (first, end) = client.bounds(topic, partition)?;
        let start = match from {
            MINUS_INFINITY => first,
            _ => client.offset_at(topic, partition, from.div_euclid(1000).max(0))?,
        };
        if first > 0 && start <= first {
            warn(format_args!(
                "partition {partition} of {topic} has lost its offsets before {first}, which the stretch may need"
            ));
        }
        let (client, topic) = (client.clone(), topic.to_owned());
        Ok(Box::new(move || {
            let mut reader = TopicReader::open(&client, &topic)?;
            reader.add(partition, start)?;
            Ok(Box::new(RetainedPartition { reader, topic: topic.clone(), partition, end }))
        }))
    };
    (0..super::topics::describe(client, topic)?.ok_or_else(missing)?.partitions).map(locate).collect()
}

struct RetainedPartition {
    reader: TopicReader,
    topic: String,
    partition: u32,
    end: u64,
}

impl BoundedReader for RetainedPartition {
    fn next(&mut self, bytes: usize) -> Result<Option<Undecoded>> {
        let (Self { reader, topic, partition, end }, asked) = (self, Instant::now());
        while reader.position(*partition).is_some_and(|position| position < *end) {
            if let Some(messages) = reader.poll_before(*partition, *end, bytes)? {
                return Ok(Some(Undecoded::Topic(Box::new(AsWritten(messages)))));
            } else if asked.elapsed() > LONGEST_SILENCE {
                let cause = reader.outage().map_or("a transaction may be open".to_owned(), |outage| outage.to_string());
                return Err(Error::Failed(format!("partition {partition} of {topic} gives no more records: {cause}")));
            }
            std::thread::sleep(POLL);
        }
        Ok(None)
    }
}

/// A replay has no clock of its own, so a record that the broker did not stamp arrives at its producer's timestamp.
struct AsWritten(kafka::Messages);

impl Messages for AsWritten {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn bytes(&self) -> usize {
        self.0.bytes()
    }

    fn get(&self, index: usize) -> Message<'_> {
        let message = Messages::get(&self.0, index);
        Message { arrival: if message.arrival == UNKNOWN { message.written } else { message.arrival }, ..message }
    }
}
