//! Asks the broker how close retention is to input that has not been read.
//!
//! A partition's lag counts only from the start of the process, so it cannot tell this after a stop. Retention goes by
//! the records' timestamps and sizes, and so does this.

use std::thread;
use std::time::{Duration, Instant};

use corrflow_connectors::kafka::{Client, TopicInfo, TopicReader};
use indicatif::HumanBytes;

use crate::base::clock::now;
use crate::base::error::Result;
use crate::io::broker::{RetentionRisk, Unread};
use crate::plan::Plan;

const SAMPLE_BYTES: usize = 256 << 10;
const SAMPLE_WAIT: Duration = Duration::from_secs(5);
/// What a log adds to a record that is alone in its batch.
const RECORD_OVERHEAD: u64 = 70;

/// The topics' settings are asked for each time, as they can be changed under a run.
pub(super) fn risks(broker: &Client, plan: &Plan, unread: &[Unread]) -> Result<Vec<RetentionRisk>> {
    let mut risks = Vec::new();
    for (index, source) in plan.sources.iter().enumerate() {
        let own: Vec<_> = unread.iter().filter(|it| it.source == index).copied().collect();
        if let Some(topic) = source.topic.as_deref().filter(|_| !own.is_empty())
            && let Some(info) = super::topics::describe(broker, topic)?
        {
            risks.extend(risk(broker, topic, &info, &own)?);
        }
    }
    Ok(risks)
}

/// `unread` starts with the largest.
fn risk(broker: &Client, topic: &str, info: &TopicInfo, unread: &[Unread]) -> Result<Option<RetentionRisk>> {
    let position =
        |at: &Unread| broker.bounds(topic, at.partition).map(|(first, end)| end.saturating_sub(at.offsets).max(first));
    if let Some(millis) = info.retention_ms.and_then(|millis| i64::try_from(millis).ok()) {
        for at in unread {
            if position(at)? < broker.offset_at(topic, at.partition, now() / 1000 - millis / 2)? {
                let time = corrflow_dataflows::Duration::from_micros(millis.saturating_mul(1000));
                let usage = format!("the oldest has used over half of the {time}");
                return Ok(Some(RetentionRisk { unread: *at, setting: "retention.ms", usage }));
            }
        }
    }
    let Some((bytes, at)) = info.retention_bytes.zip(unread.first()) else { return Ok(None) };
    let fills_half = |each: u64| at.offsets.saturating_mul(each + RECORD_OVERHEAD) > bytes / 2;
    let is_at_risk =
        fills_half(info.max_message_bytes as u64) && fills_half(mean_size(broker, topic, at.partition, position(at)?)?);
    let usage = format!("uncompressed, they fill over half of the {}", HumanBytes(bytes));
    Ok(is_at_risk.then_some(RetentionRisk { unread: *at, setting: "retention.bytes", usage }))
}

/// Of some records from `offset` on. The client cannot ask for the size of a log.
fn mean_size(broker: &Client, topic: &str, partition: u32, offset: u64) -> Result<u64> {
    let (mut reader, started) = (TopicReader::open(broker, topic)?, Instant::now());
    reader.add(partition, offset)?;
    while started.elapsed() < SAMPLE_WAIT {
        match reader.poll(partition, SAMPLE_BYTES)? {
            Some(messages) => return Ok((messages.bytes() / messages.len().max(1)) as u64),
            None => thread::sleep(Duration::from_millis(20)),
        }
    }
    Ok(0)
}
