//! The pipeline file. It is read key by key, for the sake of its messages, so these types only describe it.

use std::collections::BTreeMap;

use schemars::JsonSchema;

use super::scopes::Scope;
use crate::plan::{Severity, Step};

/// A whole number and a unit, such as "90s".
#[derive(JsonSchema)]
pub(crate) struct Duration(#[schemars(pattern("^[0-9]+(us|ms|s|m|h|d)$"))] String);

/// A whole number and a unit, such as "256MiB".
#[derive(JsonSchema)]
pub(crate) struct Size(#[schemars(pattern("^[0-9]+(B|[KMGT]i?B)$"))] String);

#[derive(JsonSchema)]
pub(crate) struct Share(#[schemars(range(min = 0, max = 1))] f64);

#[derive(JsonSchema)]
struct Name(#[schemars(pattern("^[A-Za-z0-9_][A-Za-z0-9_-]{0,99}$"))] String);

#[derive(JsonSchema)]
#[serde(untagged)]
pub(crate) enum Names {
    One(String),
    Several(#[schemars(length(min = 1))] Vec<String>),
}

/// A corrflow pipeline. `corrflow validate` checks what a schema cannot, such as names, conditions and files.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pipeline {
    /// By default the file's name.
    name: Option<Name>,
    /// The step of the clock. By default 100ms.
    tick: Option<Duration>,
    /// The wall time between checkpoints.
    checkpoint_interval: Option<Duration>,
    /// How many scopes may lie between a scope and the raw events. By default 3.
    #[schemars(range(max = 16))]
    max_depth: Option<u32>,
    kafka: Option<Kafka>,
    /// The entity classes that are resolved from identifiers.
    entities: Option<BTreeMap<String, Class>>,
    aliases: Option<BTreeMap<String, Aliases>>,
    tables: Option<BTreeMap<String, Table>>,
    #[schemars(extend("minProperties" = 1))]
    sources: BTreeMap<String, Source>,
    #[schemars(extend("minProperties" = 1))]
    scopes: BTreeMap<String, Scope>,
    insights: Option<BTreeMap<String, Insight>>,
    feedback: Option<Feedback>,
    overload: Option<Overload>,
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Kafka {
    /// "HOST:PORT,...", or { env = "VARIABLE" }.
    brokers: Setting,
    /// The part of topic names that is the pipeline's. By default its name.
    domain: Option<Name>,
    /// Of the topics that corrflow creates; a divisor of 960.
    partitions: Option<u32>,
    replication: Option<std::num::NonZeroU16>,
    /// Of the canonical topics. Raise it to rebuild them.
    generation: Option<std::num::NonZeroU32>,
    /// Topics that it may write although another pipeline does.
    shared_topics: Option<Vec<String>>,
    /// Settings of librdkafka.
    settings: Option<BTreeMap<String, Setting>>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
enum Setting {
    Text(String),
    Number(f64),
    Switch(bool),
    Env { env: String },
    Dotted(BTreeMap<String, Setting>),
}

/// Where records are, and how they are written.
#[derive(JsonSchema)]
struct Reading {
    /// A file, a glob or a list of them, relative to this file. Each file is a partition.
    path: Option<Names>,
    /// The Kafka topic that `run` reads in place of `path`.
    topic: Option<String>,
    /// By default, CSV for `.csv` and `.tsv`, else JSON.
    format: Option<Format>,
    /// For the format `text`: a regular expression whose named groups are a line's fields.
    pattern: Option<String>,
    /// What text without a byte-order mark is in, such as `windows-1252`. By default UTF-8.
    encoding: Option<String>,
    /// The field in which a JSON document holds its array of records.
    records: Option<String>,
    /// CSV cells and JSON strings that mean null besides the empty one.
    nulls: Option<Vec<String>>,
    /// A longer record is quarantined. By default 1MiB.
    max_record_size: Option<Size>,
    /// Computed fields, each an expression.
    derive: Option<BTreeMap<String, String>>,
    /// The field with the event's time, or fields that are joined with a space.
    time: Option<Names>,
    /// The field with the time at which the record was received, for replay.
    arrival: Option<Names>,
    /// `auto`, `unix_s`, `unix_ms`, `unix_us`, `unix_ns`, `excel` or a strftime pattern.
    time_format: Option<String>,
    /// The IANA zone of times written without one. By default UTC.
    time_zone: Option<String>,
    /// In a replay: the year of each file's first record, where times have none.
    #[schemars(range(min = 1000, max = 9000))]
    year: Option<u16>,
    /// A field that orders the events of one time.
    tie_break: Option<String>,
    /// A record whose time is more than this after its arrival is quarantined. By default 1h.
    max_future: Option<Duration>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Format {
    Json,
    Csv,
    Debezium,
    Syslog,
    Cri,
    Text,
}

/// A source of events.
#[derive(JsonSchema)]
#[schemars(extend("anyOf" = [{ "required": ["scope"] }, { "required": ["time", "max_skew"] }]))]
#[serde(deny_unknown_fields)]
struct Source {
    #[serde(flatten)]
    reading: Reading,
    /// In place of `path` and `topic`: a scope whose correlations are the events.
    scope: Option<String>,
    /// Where a topic is first read from: "earliest", "latest" or a time.
    start: Option<String>,
    /// The type in the name of its canonical topic.
    canonical: Option<Name>,
    /// The key that names one event. A record with a remembered id is dropped.
    event_id: Option<Names>,
    /// For Debezium: whether a change replaces its row's event.
    changes: Option<Changes>,
    /// The key that names a row, for changes = "revise".
    primary_key: Option<Names>,
    /// From entity class to key.
    entities: Option<BTreeMap<String, Names>>,
    /// From kind of identifier to key.
    identifiers: Option<BTreeMap<String, Names>>,
    /// What becomes of an event that no alias resolves.
    unresolved: Option<Unresolved>,
    /// How far out of order a partition may be: a duration, or "unbounded".
    #[schemars(pattern("^([0-9]+(us|ms|s|m|h|d)|unbounded)$"))]
    max_skew: Option<String>,
    /// The silence after which results are confirmed without a partition.
    idle_timeout: Option<Duration>,
    /// The silence after which they can become final without it. By default 1h.
    max_silence: Option<Duration>,
    /// The least time for which an id is remembered. By default 1h.
    dedup_window: Option<Duration>,
    /// How soon it delivers. It only gives warnings.
    latency: Option<Latency>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Changes {
    Events,
    Revise,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Unresolved {
    Keep,
    Quarantine,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Latency {
    Seconds,
    Minutes,
    Hourly,
    Daily,
}

/// A reference table.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Table {
    #[serde(flatten)]
    reading: Reading,
    /// The key that names a row. For a topic, by default its Kafka key.
    key: Option<Names>,
    /// For change data: the primary key in the database, if that is not `key`. By default the Kafka key.
    primary_key: Option<Names>,
    /// A condition under which a record removes its row.
    removed: Option<String>,
}

/// Records that link identifiers.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Aliases {
    #[serde(flatten)]
    reading: Reading,
    /// The class.
    entity: String,
    /// From kind of identifier to key.
    identifiers: BTreeMap<String, Names>,
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Class {
    /// Its kinds of identifier, the best first, each with how it is normalized.
    identifiers: BTreeMap<String, Normalization>,
    /// By kind: values that name no one.
    ignore: Option<BTreeMap<String, Vec<String>>>,
    /// The most identifiers of one entity. By default 32.
    max_cluster: Option<u32>,
    max_size: Option<Size>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Normalization {
    Exact,
    Trim,
    Lower,
    Digits,
    Alphanumeric,
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Insight {
    /// Scopes of one entity class.
    scopes: Vec<String>,
    /// How many of them must have a correlation. By default 1.
    min_scopes: Option<u32>,
    /// A template, with places such as {subject}.
    statement: String,
    severity: Option<Severity>,
    /// A template for the recommended action.
    action: Option<String>,
    /// Whether the action waits for final correlations.
    irreversible: Option<bool>,
    /// A correlation that is due within this of a burst joins it.
    suppress: Option<Duration>,
    /// By default 1d.
    expires: Option<Duration>,
}

/// Where reports on insights come from.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Feedback {
    path: Option<String>,
    topic: Option<String>,
    /// For how long after its end an insight takes reports. By default 30d.
    retain: Option<Duration>,
}

/// What a live run gives up when it cannot keep up. Without this table there is only backpressure.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Overload {
    /// The lag from which it does.
    max_lag: Option<Duration>,
    /// How long each step is given. By default 30s.
    patience: Option<Duration>,
    last_step: Option<Step>,
    /// Only scopes of a lower priority are suspended.
    suspend_below: Option<u32>,
    min_confidence: Option<Share>,
    narrow_to: Option<Share>,
    max_shed: Option<Share>,
}
