//! Reading a one-partition log to its true end, as recovery must.
//!
//! A committed reader's end stops at the first open transaction, and committed records may lie behind that. So the end
//! is taken from an uncommitted view, and then read up to with a committed one.

use std::thread;
use std::time::{Duration, Instant};

use super::link::Link;
use super::{Client, KafkaError, TopicReader};

pub(super) fn true_bounds(client: &Client, topic: &str) -> Result<(u64, u64), KafkaError> {
    Link::uncommitted(&client.settings)?.bounds(topic, 0)
}

/// Gives up when it has not moved for `stall_limit`.
pub(super) fn read_to_true_end(
    client: &Client,
    topic: &str,
    offset: u64,
    stall_limit: Duration,
) -> Result<Vec<(u64, Vec<u8>)>, KafkaError> {
    let (first_retained, end) = true_bounds(client, topic)?;
    if !(first_retained..=end).contains(&offset) {
        let (topic, beyond_end) = (topic.to_owned(), (offset > end).then_some(end));
        return Err(KafkaError::OffsetLost { topic, partition: 0, wanted: offset, first_retained, beyond_end });
    }
    let mut values = Vec::new();
    if offset == end {
        return Ok(values);
    }
    let mut reader = TopicReader::open(client, topic)?;
    reader.add(0, offset)?;
    let (mut position, mut moved) = (offset, Instant::now());
    while position < end {
        match reader.poll(0, 1 << 20)? {
            Some(messages) => {
                let wanted = messages.iter().filter(|message| message.offset < end);
                values.extend(wanted.map(|message| (message.offset, message.value.unwrap_or_default().to_vec())));
            }
            None => {
                thread::sleep(Duration::from_millis(2));
                reader.update_positions();
            }
        }
        if let Some(reached) = reader.position(0).filter(|&reached| reached > position) {
            (position, moved) = (reached, Instant::now());
        } else if moved.elapsed() > stall_limit {
            return Err(reader.outage().unwrap_or_else(|| KafkaError::Failed {
                action: format!("read topic {topic:?} to its end at offset {end}"),
                detail: format!("nothing can be read from offset {position} on"),
                hint: Some("a transaction may be hanging there; look with `kafka-transactions.sh find-hanging`"),
            }));
        }
    }
    Ok(values)
}
