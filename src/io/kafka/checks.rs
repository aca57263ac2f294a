//! Checks of the topics that a run depends on: it refuses unsafe settings, and warns of those that can lose records.

use corrflow_connectors::kafka::{Client, TopicInfo};
use corrflow_dataflows::Duration;
use corrflow_dataflows::runtime::SHARDS;

use super::topics::{holds_table, output_topics, require_topics};
use crate::base::error::{Error, Result};
use crate::base::log::warn;
use crate::io::broker::InputTopics;
use crate::plan::{Content, Plan, Source};

const HOUR_MS: u64 = 3_600_000;
/// A stop of this length is to be survived, if the events are kept that long.
const LONG_STOP_MS: u64 = 7 * 24 * HOUR_MS;

pub(super) fn check_inputs(client: &Client, plan: &Plan) -> Result<InputTopics> {
    let sources = plan.sources.iter().filter(|source| !source.is_later_use());
    let sources: Vec<_> = sources.filter_map(|source| Some((source, source.topic.as_deref()?))).collect();
    let found = require_topics(client, &sources.iter().map(|(_, topic)| *topic).collect::<Vec<_>>())?;
    let (outputs, mut warned) = (output_topics(plan), Vec::new());
    let events = sources.iter().zip(&found).filter(|((source, _), _)| !holds_table(source));
    let events_ms = events.filter_map(|(_, info)| info.retention_ms).min();
    for ((source, topic), info) in sources.iter().zip(&found) {
        let is_table = holds_table(source);
        if is_table && !warned.contains(topic) {
            warned.push(*topic);
            warn_of_table(source, topic, info, events_ms);
        }
        let fault = match () {
            () if info.compacted && !is_table => "is compacted, so recovery could not read the same records again",
            () if outputs.iter().any(|(_, output)| output == topic) => "is one that this pipeline writes",
            () => continue,
        };
        return Err(Error::Usage(format!("source `{}`: topic {topic:?} {fault}; name another", source.name)));
    }
    let relayed = sources.iter().zip(&found).filter(|((source, _), _)| source.is_relayed());
    let counts: Vec<_> = relayed.map(|(_, info)| info.partitions).collect();
    let common =
        counts.first().copied().filter(|first| SHARDS.is_multiple_of(*first) && counts.iter().all(|it| it == first));
    if common.is_none() && !counts.is_empty() {
        warn(
            "the canonical topics do not share a partition count that divides 960, so events will move between workers",
        );
    }
    let shortest_retention = found.iter().filter_map(|it| it.retention_ms).min().map(std::time::Duration::from_millis);
    Ok(InputTopics { canonical_partitions: common, shortest_retention })
}

/// `events_ms` is for how long the topics of events keep a record, if not for ever.
fn warn_of_table(source: &Source, topic: &str, info: &TopicInfo, events_ms: Option<u64>) {
    let is_table = matches!(source.content, Content::Table);
    if let Some(limit) = limit(info) {
        let (what, or_compact) =
            if is_table { ("rows", ", or cleanup.policy to \"compact\"") } else { ("aliases", "") };
        warn(format_args!(
            "topic {topic:?} deletes records {limit}, so {what} that are not written again will be missing whenever it \
             is read from its start; set its retention.ms and retention.bytes to -1{or_compact}"
        ));
    }
    if info.compacted && info.min_compaction_lag_ms < HOUR_MS.cast_signed() {
        warn(format_args!(
            "topic {topic:?} may be compacted before a restart has read its last records again, which would stop that \
             restart; set its min.compaction.lag.ms to an hour or more"
        ));
    }
    let needed = events_ms.map_or(LONG_STOP_MS, |events| events.min(LONG_STOP_MS));
    if let Some(kept) = info.delete_retention_ms.filter(|kept| is_table && info.compacted && *kept < needed) {
        warn(format_args!(
            "topic {topic:?} drops tombstones after {}, so a longer stop can miss the removal of a row, which then stays \
             for good; set its delete.retention.ms to {needed} or more",
            span(kept)
        ));
    }
}

pub(super) fn check_ledger(topic: &str, info: &TopicInfo) -> Result<()> {
    if info.compacted {
        return Err(Error::Usage(format!("topic {topic:?} is compacted; set its cleanup.policy to \"delete\"")));
    }
    if let Some(limit) = limit(info) {
        warn(format_args!(
            "the ledger topic {topic:?} deletes records {limit}, and a run cannot resume without them; set its \
             retention.ms and retention.bytes to -1, as corrflow trims it itself"
        ));
    }
    Ok(())
}

fn limit(info: &TopicInfo) -> Option<String> {
    let by_time = info.retention_ms.map(|ms| format!("after {}", span(ms)));
    by_time.or(info.retention_bytes.map(|bytes| format!("beyond {bytes} bytes a partition")))
}

fn span(millis: u64) -> Duration {
    Duration::from_micros(millis.cast_signed().saturating_mul(1000))
}
