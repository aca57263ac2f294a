//! The records that corrflow writes. They are rendered by hand for speed, so these types only describe them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::{Map, Value};

use crate::plan::Severity;

/// A time in UTC, to the microsecond.
#[derive(JsonSchema)]
pub(crate) struct Instant(
    #[schemars(pattern(r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,6})?Z$"), extend("format" = "date-time"))] String,
);

/// Opaque, and the same in every run and release.
#[derive(JsonSchema)]
pub(super) struct Id(#[schemars(pattern("^[0-9a-f]{32}$"))] String);

#[derive(JsonSchema)]
pub(super) struct Share(#[schemars(range(min = 0, max = 1))] f64);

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
pub(super) struct Window {
    start: Option<Instant>,
    end: Option<Instant>,
}

/// A stretch of event time in which the scope may lack events.
#[derive(JsonSchema)]
pub(super) struct Gap {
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
    MaxSkipped,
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
    pipeline: String,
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
    pipeline: String,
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
    pipeline: String,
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

/// A record of `canonical.DOMAIN.TYPE`.
#[derive(JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Canonical {
    Event {
        format: Version,
        pipeline: String,
        source: String,
        partition: u32,
        offset: u64,
        /// If the Kafka record is a batch, the event's index in it.
        #[serde(skip_serializing_if = "Option::is_none")]
        item: Option<u16>,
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
        /// If its key is a list: all its entities, of which `entity` is the first.
        #[serde(skip_serializing_if = "Option::is_none")]
        entities: Option<Vec<String>>,
        /// For a class that is resolved: the identifiers as they were written, and what resolved them.
        #[serde(skip_serializing_if = "Option::is_none")]
        identifiers: Option<BTreeMap<String, String>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        rule: Option<BTreeMap<String, Option<String>>>,
        data: Map<String, Value>,
    },
    Watermark {
        format: Version,
        pipeline: String,
        source: String,
        watermark: Option<Instant>,
        idle: bool,
        settled: Option<Instant>,
        settled_idle: Option<bool>,
    },
}
