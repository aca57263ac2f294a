//! The records that say what was set aside or given up, as types that only describe them.

use std::collections::BTreeMap;

use schemars::JsonSchema;

use super::records::{Gap, Id, Instant, Share, Version, Window};
use crate::plan::Step;

#[derive(JsonSchema)]
struct SetAside {
    pipeline: String,
    /// Of the canonical topics, from the second on.
    #[serde(skip_serializing_if = "Option::is_none")]
    generation: Option<u32>,
    source: String,
    partition: u32,
    offset: u64,
    /// If the Kafka record is a batch, the event's index in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    item: Option<u16>,
    /// The record's text.
    raw: String,
    /// Its exact bytes, if they are not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    raw_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<bool>,
}

/// A record of `dlq.ingest`: one that was quarantined.
#[derive(JsonSchema)]
pub(crate) struct Ingest {
    #[serde(flatten)]
    record: SetAside,
    reason: Flaw,
    message: String,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Flaw {
    Malformed,
    BadTime,
    FutureTime,
    MissingId,
}

/// A record of `dlq.resolution`: an event without an entity, or an alias or a report that cannot be applied.
#[derive(JsonSchema)]
pub(crate) struct Resolution {
    #[serde(flatten)]
    record: SetAside,
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<Instant>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
}

/// A record of `dlq.late`: an event that was too late for a scope.
#[derive(JsonSchema)]
pub(crate) struct Late {
    #[serde(flatten)]
    record: SetAside,
    scope: String,
    id: String,
    time: Instant,
    watermark: Option<Instant>,
    /// For an update of context: the time from which it holds all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    applies_from: Option<Instant>,
    /// For a change: the time of the event that it would have replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    replaces_time: Option<Instant>,
}

/// A record of `dlq.shed`: an event, a stretch of offsets or a correlation that a scope gave up.
#[derive(JsonSchema)]
pub(crate) struct Shed {
    pipeline: String,
    scope: String,
    reason: ShedReason,
    clock: Instant,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    partition: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<u64>,
    /// If the Kafka record is a batch, the event's index in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    item: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    time: Option<Instant>,
    #[serde(skip_serializing_if = "Option::is_none")]
    entity: Option<String>,
    /// The first offset of a stretch, the first after it, and how many events it had if they were read.
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    events: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    correlation: Option<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    window: Option<Window>,
    #[serde(skip_serializing_if = "Option::is_none")]
    confidence: Option<Share>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum ShedReason {
    StateShed,
    Suspended,
    Narrowed,
    InputShed,
    BelowThreshold,
    AbsenceOverGap,
    MaxSkipped,
}

/// A record of `dlq.output`: another was too large for its topic.
#[derive(JsonSchema)]
pub(crate) struct Oversize {
    pipeline: String,
    reason: String,
    topic: String,
    bytes: u64,
    action: Remedy,
    #[serde(skip_serializing_if = "Option::is_none")]
    scope: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<Version>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    partition: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<u64>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Remedy {
    Truncated,
    Dropped,
}

/// A record of `audit`: a decision of the governor, or a gap in the input.
#[derive(JsonSchema)]
pub(crate) struct Audit {
    pipeline: String,
    scope: Option<String>,
    action: Decision,
    clock: Instant,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    budget: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<u64>,
    /// Bytes, by category.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<BTreeMap<String, u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    freed: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    events: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gap: Option<Gap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    step: Option<Step>,
    #[serde(skip_serializing_if = "Option::is_none")]
    step_before: Option<Step>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lag_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    backlog: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min_confidence: Option<Share>,
    #[serde(skip_serializing_if = "Option::is_none")]
    narrow_to: Option<Share>,
    #[serde(skip_serializing_if = "Option::is_none")]
    share: Option<Share>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    partition: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<u64>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Warn,
    Relieved,
    Shed,
    Suspend,
    Resume,
    Overload,
    RaiseThreshold,
    RestoreThreshold,
    Narrow,
    Widen,
    ShedInput,
    StopSheddingInput,
    Gap,
}
