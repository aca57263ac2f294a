//! What a topic still holds, read like a file: up to where it ended when the replay began.

use std::time::{Duration, Instant};

use corrflow_connectors::kafka::{self, Client, TopicReader};
use corrflow_dataflows::{MINUS_INFINITY, Time};

use super::prefetch::Supply;
use crate::base::error::{Error, Result};
use crate::base::text::warn;
use crate::engine::input::{Message, Messages, UNKNOWN};
use crate::plan::Plan;

const POLL: Duration = Duration::from_millis(2);
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

/// One partition's offsets.
#[derive(Clone)]
pub(super) struct Span {
    client: Client,
    topic: String,
    partition: u32,
    offsets: std::ops::Range<u64>,
}

/// Each partition of a topic, from its first record that was written at `from` or later.
pub(super) fn spans(plan: &Plan, topic: &str, from: Time) -> Result<Vec<Span>> {
    let Some(client) = plan.kafka.as_ref().map(crate::run::live::connect).transpose()? else { return Ok(Vec::new()) };
    let missing = || Error::Failed(format!("Kafka has no topic {topic}; check the pipeline's `topic`"));
    let span = |partition| {
        let (first, end) = client.bounds(topic, partition)?;
        let start = if from == MINUS_INFINITY {
            first
        } else {
            client.offset_at(topic, partition, from.div_euclid(1000).max(0))?
        };
        if first > 0 && start <= first {
            warn(format_args!(
                "partition {partition} of {topic} has lost its offsets before {first}, which the stretch may need"
            ));
        }
        Ok(Span { client: client.clone(), topic: topic.to_owned(), partition, offsets: start..end })
    };
    (0..client.describe(&[topic])?.pop().flatten().ok_or_else(missing)?.partitions).map(span).collect()
}

impl Span {
    pub fn open(&self) -> Result<Supply> {
        let (Self { topic, partition, offsets, .. }, mut reader) =
            (self.clone(), TopicReader::open(&self.client, &self.topic)?);
        reader.add(partition, offsets.start)?;
        Ok(Supply::Topic(Box::new(move |max_bytes| {
            let asked = Instant::now();
            while reader.position(partition).is_some_and(|position| position < offsets.end) {
                if let Some(messages) = reader.poll_before(partition, offsets.end, max_bytes)? {
                    return Ok(Some(Box::new(AsWritten(messages)) as _));
                } else if asked.elapsed() > LONGEST_SILENCE {
                    let cause =
                        reader.outage().map_or("a transaction may be open".to_owned(), |outage| outage.to_string());
                    return Err(Error::Failed(format!(
                        "partition {partition} of {topic} gives no more records: {cause}"
                    )));
                }
                std::thread::sleep(POLL);
            }
            Ok(None)
        })))
    }
}

/// With no clock of its own, a replay takes any timestamp for the arrival.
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
