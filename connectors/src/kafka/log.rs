//! Reads a topic to its very end, as recovery must.
//!
//! A committed reader's end stops at the first open transaction, and committed records may lie behind that. So the end
//! is taken from an uncommitted view, and then read up to with a committed one.

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use super::metadata::MetadataClient;
use super::{Client, KafkaError, Message, Messages, TopicReader, TransactionalProducer};

impl TransactionalProducer {
    /// The committed values of partition 0 from `offset` on, with their offsets. A tombstone's value is empty.
    ///
    /// Waits for the transactions that are open in that partition to end, as committed records may lie behind them.
    pub fn read_log(&self, topic: &str, offset: u64) -> Result<Vec<(u64, Vec<u8>)>, KafkaError> {
        let client = &self.client;
        let (first_retained, end) = MetadataClient::uncommitted(&client.settings)?.bounds(topic, 0)?;
        if !(first_retained..=end).contains(&offset) {
            let (topic, beyond_end) = (topic.to_owned(), (offset > end).then_some(end));
            return Err(KafkaError::OffsetLost { topic, partition: 0, wanted: offset, first_retained, beyond_end });
        }
        let mut values = Vec::new();
        if offset < end {
            let keep = |message: Message<'_>| {
                values.push((message.offset, message.value.unwrap_or_default().to_vec()));
                Ok::<_, KafkaError>(())
            };
            read_range(&mut TopicReader::open(client, topic)?, (topic, 0), offset..end, client.stall_limit(), keep)?;
        }
        Ok(values)
    }

    /// The offset after everything in partition 0, open transactions included.
    pub fn log_end(&self, topic: &str) -> Result<u64, KafkaError> {
        Ok(MetadataClient::uncommitted(&self.client.settings)?.bounds(topic, 0)?.1)
    }
}

impl Client {
    /// Calls `each` with every committed record that the topic holds now, and its partition, in the order of both.
    ///
    /// Waits for the transactions that are open in the topic to end.
    pub fn scan<E: From<KafkaError>>(
        &self,
        topic: &str,
        mut each: impl FnMut(u32, Message<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (metadata, mut reader) = (MetadataClient::uncommitted(&self.settings)?, TopicReader::open(self, topic)?);
        // Asked first, so that what `each` causes to be written is not read.
        let bounds = (0..reader.topic().0).map(|partition| metadata.bounds(topic, partition));
        let bounds = bounds.collect::<Result<Vec<_>, _>>()?;
        for (partition, (first, end)) in (0..).zip(bounds).filter(|(_, (first, end))| first < end) {
            read_range(&mut reader, (topic, partition), first..end, self.stall_limit(), |it| each(partition, it))?;
        }
        Ok(())
    }

    /// The values of at least the last `count` records of each partition, of those before any open transaction.
    pub fn tail(&self, topic: &str, count: u64) -> Result<Vec<Vec<u8>>, KafkaError> {
        let partitions = self.metadata()?.identity(topic)?.map_or(0, |identity| identity.partitions);
        let (mut reader, mut values) = (None, Vec::new());
        for partition in 0..partitions {
            let ((first, mut end), before, mut step) = (self.bounds(topic, partition)?, values.len(), count);
            // Markers and aborted records take offsets too, so it looks ever further back.
            while first < end && ((values.len() - before) as u64) < count {
                let start = end.saturating_sub(step.saturating_mul(2)).max(first);
                let reader = match &mut reader {
                    Some(reader) => reader,
                    none => none.insert(TopicReader::open(self, topic)?),
                };
                read_range(reader, (topic, partition), start..end, self.stall_limit(), |message| {
                    values.push(message.value.unwrap_or_default().to_vec());
                    Ok::<_, KafkaError>(())
                })?;
                (end, step) = (start, step.saturating_mul(4));
            }
        }
        Ok(values)
    }
}

impl TopicReader {
    /// Like [`poll`](Self::poll), but without the records from `end` on. [`position`](Self::position) reaches `end`
    /// even if the last offsets before it are transaction markers or aborted records.
    pub fn poll_before(&mut self, partition: u32, end: u64, max_bytes: usize) -> Result<Option<Messages>, KafkaError> {
        let Some(mut messages) = self.poll(partition, max_bytes)? else {
            self.update_positions();
            return Ok(None);
        };
        messages.keep_before(end);
        Ok(Some(messages).filter(|messages| !messages.is_empty()))
    }
}

/// Gives up when the reader has not moved for `stall_limit`.
fn read_range<E: From<KafkaError>>(
    reader: &mut TopicReader,
    (topic, partition): (&str, u32),
    Range { start, end }: Range<u64>,
    stall_limit: Duration,
    mut each: impl FnMut(Message<'_>) -> Result<(), E>,
) -> Result<(), E> {
    reader.add(partition, start)?;
    let (mut position, mut moved) = (start, Instant::now());
    while position < end {
        match reader.poll_before(partition, end, 1 << 20)? {
            Some(messages) => messages.iter().try_for_each(&mut each)?,
            None => thread::sleep(Duration::from_millis(2)),
        }
        if let Some(reached) = reader.position(partition).filter(|&reached| reached > position) {
            (position, moved) = (reached, Instant::now());
        } else if moved.elapsed() > stall_limit {
            return Err(E::from(reader.outage().unwrap_or_else(|| KafkaError::Failed {
                action: format!("read topic {topic:?} to its end at offset {end}"),
                detail: format!("nothing can be read from offset {position} on"),
                hint: Some("a transaction may be hanging there; look with `kafka-transactions.sh find-hanging`"),
            })));
        }
    }
    Ok(())
}
