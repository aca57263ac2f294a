//! The records that corrflow writes. They are rendered by hand for speed, so these types only describe them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::{Map, Value};

/// A time in UTC, to the microsecond.
#[derive(JsonSchema)]
pub(crate) struct Instant(
    #[schemars(pattern(r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,6})?Z$"), extend("format" = "date-time"))] String,
);

/// Opaque, and the same in every run and release.
#[derive(JsonSchema)]
struct Id(#[schemars(pattern("^[0-9a-f]{32}$"))] String);

#[derive(JsonSchema)]
struct Share(#[schemars(range(min = 0, max = 1))] f64);

#[derive(JsonSchema)]
pub(crate) struct Version(#[schemars(range(min = 1))] u64);

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Status {
    Provisional,
    Confirmed,
    Final,
    Retracted,
}

/// From `start` up to, but not including, `end`. Both are null for a global window.
#[derive(JsonSchema)]
struct Window {
    start: Option<Instant>,
    end: Option<Instant>,
}

/// A stretch of event time in which the scope may lack events.
#[derive(JsonSchema)]
struct Gap {
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<GapReason>,
    from: Option<Instant>,
    to: Option<Instant>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum GapReason {
    StateShed,
    Suspended,
    Narrowed,
    InputShed,
    InputLost,
}

#[derive(JsonSchema)]
struct Evidence {
    role: String,
    source: String,
    /// Its `event_id`, else `PARTITION:OFFSET`.
    id: String,
    time: Instant,
    #[serde(skip_serializing_if = "Option::is_none")]
    fields: Option<Map<String, Value>>,
}

/// What a version of a correlation says.
#[derive(JsonSchema)]
struct Finding {
    id: Id,
    version: Version,
    status: Status,
    scope: String,
    window: Window,
    confidence: Share,
    /// By role.
    counts: BTreeMap<String, u64>,
    values: BTreeMap<String, Option<f64>>,
    evidence: Vec<Evidence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gaps: Option<Vec<Gap>>,
    /// The idle sources that an absence rests on.
    #[serde(skip_serializing_if = "Option::is_none")]
    idle: Option<Vec<String>>,
}

/// A record of `correlation.SCOPE`: one version of a correlation.
#[derive(JsonSchema)]
pub(crate) struct Correlation {
    #[serde(flatten)]
    finding: Finding,
    /// `ID@VERSION` of the version before.
    supersedes: Option<String>,
    /// On a retraction: the correlation that absorbed it.
    #[serde(skip_serializing_if = "Option::is_none")]
    replaced_by: Option<Id>,
    /// How many scopes lie between it and the raw events.
    #[serde(skip_serializing_if = "Option::is_none")]
    depth: Option<u32>,
    entity: String,
    emitted_at: Instant,
    /// It was shortened to fit its topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<bool>,
}

/// A record of `insight.DOMAIN`: one version of an insight.
#[derive(JsonSchema)]
pub(crate) struct Insight {
    id: Id,
    version: Version,
    supersedes: Option<String>,
    status: Status,
    /// The name of its table.
    insight: String,
    emitted_at: Instant,
    subject: Subject,
    statement: String,
    severity: Severity,
    confidence: Share,
    action: Action,
    expires_at: Option<Instant>,
    correlations: u64,
    evidence: Vec<Finding>,
    #[serde(skip_serializing_if = "Option::is_none")]
    truncated: Option<bool>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Severity {
    Info,
    Low,
    Medium,
    High,
    Critical,
}

#[derive(JsonSchema)]
struct Subject {
    class: String,
    entity: String,
}

#[derive(JsonSchema)]
struct Action {
    /// Null while it is withheld or retracted.
    recommended: Option<String>,
    irreversible: bool,
}

/// A record of `notice.DOMAIN`: a version that a consumer acted on no longer holds.
#[derive(JsonSchema)]
pub(crate) struct Notice {
    consumer: String,
    insight: Id,
    name: String,
    entity: String,
    acted_on: Version,
    reason: NoticeReason,
    version: Version,
    status: Status,
    emitted_at: Instant,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum NoticeReason {
    Retracted,
    Superseded,
}

#[derive(JsonSchema)]
struct SetAside {
    pipeline: String,
    /// Of the canonical topics, from the second on.
    #[serde(skip_serializing_if = "Option::is_none")]
    generation: Option<u32>,
    source: String,
    partition: u32,
    offset: u64,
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

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    None,
    Backpressure,
    Suspend,
    RaiseThreshold,
    Narrow,
    ShedInput,
}

/// A record of `canonical.DOMAIN.TYPE`.
#[derive(JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Canonical {
    Event {
        format: Version,
        source: String,
        partition: u32,
        offset: u64,
        /// The raw record's Kafka key, in base64 if it is not text.
        #[serde(skip_serializing_if = "Option::is_none")]
        key: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        key_base64: Option<String>,
        arrival: Instant,
        time: Instant,
        id: Option<String>,
        class: String,
        entity: Option<String>,
        /// For a class that is resolved: the identifiers as they were written, and what resolved them.
        #[serde(skip_serializing_if = "Option::is_none")]
        identifiers: Option<BTreeMap<String, String>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        rule: Option<BTreeMap<String, Option<String>>>,
        data: Map<String, Value>,
    },
    Watermark {
        format: Version,
        source: String,
        watermark: Option<Instant>,
        idle: bool,
    },
}
