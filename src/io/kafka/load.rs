//! `corrflow topics load`: puts the records of each source's files on its topic, so that a pipeline can be tried live.

use corrflow_connectors::FileReader;
use corrflow_connectors::kafka::{Client, TransactionalProducer};

use super::topics::require_topics;
use crate::base::error::{Error, Result};
use crate::base::text::counted;
use crate::plan::{Plan, Source};

/// Each chunk is one transaction.
const CHUNK_BYTES: usize = 1 << 20;

pub(super) fn load(broker: &Client, live: &Plan, replayed: &Plan) -> Result<String> {
    let topic_of = |name: &str| live.sources.iter().find(|source| source.name == name)?.topic.as_deref();
    let with_files = replayed.sources.iter().filter(|source| !source.files.is_empty() && !source.is_later_use());
    let (sources, topics): (Vec<_>, Vec<_>) = with_files.filter_map(|it| Some((it, topic_of(&it.name)?))).unzip();
    if sources.is_empty() {
        return Err(Error::Usage("no source has both a `path` and a `topic`; give one both".to_owned()));
    }
    let mut lines = Vec::new();
    for ((source, topic), found) in sources.iter().zip(&topics).zip(require_topics(broker, &topics)?) {
        // Sample data must not get among a real producer's records, nor be sent twice.
        let outcome = if was_written(broker, topic, found.partitions)? {
            format!("nothing sent, as {topic} has been written to already")
        } else {
            let id = format!("corrflow.load.{topic}");
            let mut producer = TransactionalProducer::open(broker, &id, found.max_message_bytes)?;
            format!("{} sent to {topic}", counted(send(source, topic, found.partitions, &mut producer)?, "record"))
        };
        lines.push(format!("{}: {outcome}", source.name));
    }
    Ok(lines.join("\n"))
}

fn was_written(broker: &Client, topic: &str, partitions: u32) -> Result<bool> {
    for partition in 0..partitions {
        if broker.bounds(topic, partition)?.1 > 0 {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A file goes to one partition, which keeps its order.
fn send(source: &Source, topic: &str, partitions: u32, producer: &mut TransactionalProducer) -> Result<u64> {
    let mut sent = 0;
    for (file, partition) in source.files.iter().zip((0..partitions).cycle()) {
        let mut reader = FileReader::open(file, &source.layout, false)?;
        while let Some(chunk) = reader.next_chunk(CHUNK_BYTES)? {
            let mut records = Vec::new();
            chunk.decode(|span, row| {
                let mut record = Vec::new();
                match row {
                    Ok(_) if source.layout.is_log() => record.extend(chunk.decoded(span).bytes()),
                    Ok(_) => chunk.write_object(span, &mut record),
                    // The run will quarantine it, as a replay does.
                    Err(_) => record.extend_from_slice(chunk.raw(span)),
                }
                records.push(record);
            });
            records.iter().try_for_each(|record| producer.send(topic, Some(partition), None, record))?;
            producer.commit()?;
            sent += records.len() as u64;
        }
    }
    Ok(sent)
}
