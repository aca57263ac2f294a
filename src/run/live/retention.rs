//! The settings of a topic under which rows, aliases or the record of what is committed can be lost.

use corrflow_connectors::kafka::TopicInfo;
use corrflow_dataflows::Duration;

use crate::base::text::warn;
use crate::plan::{Content, Source};

const HOUR_MS: u64 = 3_600_000;
/// A stop of this length is to be survived, if the events are kept that long.
const LONG_STOP_MS: u64 = 7 * 24 * HOUR_MS;

/// `events_ms` is for how long the topics of events keep a record, if not for ever.
pub(super) fn warn_of_table(source: &Source, topic: &str, info: &TopicInfo, events_ms: Option<u64>) {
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

pub(super) fn warn_of_ledger(topic: &str, info: &TopicInfo) {
    if let Some(limit) = limit(info) {
        warn(format_args!(
            "the ledger topic {topic:?} deletes records {limit}, and a run cannot resume without them; set its \
             retention.ms and retention.bytes to -1, as corrflow trims it itself"
        ));
    }
}

fn limit(info: &TopicInfo) -> Option<String> {
    let by_time = info.retention_ms.map(|ms| format!("after {}", span(ms)));
    by_time.or(info.retention_bytes.map(|bytes| format!("beyond {bytes} bytes a partition")))
}

fn span(millis: u64) -> Duration {
    Duration::from_micros(millis.cast_signed().saturating_mul(1000))
}
