//! The scopes of the pipeline file, under each operator. These types only describe them.

use std::collections::BTreeMap;

use schemars::JsonSchema;

use super::pipeline::{Duration, Names, Share, Size};
use crate::plan::Step;

#[derive(JsonSchema)]
#[serde(untagged)]
pub(crate) enum Scope {
    CoOccurrence(CoOccurrence),
    Sequence(Sequence),
    Deviation(Deviation),
    Custom(Custom),
}

/// The keys of a scope under every operator.
#[derive(JsonSchema)]
struct Common {
    /// The entity class to group by.
    entity: String,
    /// How long after it is due a correlation can be revised. By default 0s.
    allowed_lateness: Option<Duration>,
    /// When a correlation is first emitted. By default on_close.
    emit: Option<Emit>,
    /// Under overload the lowest scopes are suspended first.
    priority: Option<u32>,
    /// The size of state at which it gives up events. By default none: state that outgrows memory goes to disk.
    state_budget: Option<Size>,
    /// Where its correlations go on Kafka. By default correlation.NAME.
    topic: Option<String>,
    /// The steps of overload that it is spared.
    never: Option<Vec<Step>>,
    /// The limit on its broadcast events and tables. By default 64MiB.
    max_broadcast_size: Option<Size>,
    /// Rows that its events look up, as $NAME.FIELD.
    context: Option<BTreeMap<String, Context>>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Emit {
    Early,
    OnClose,
    Final,
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Context {
    /// A source, whose rows are found by the entity.
    source: Option<String>,
    r#where: Option<String>,
    /// A condition under which a record removes the row.
    removed: Option<String>,
    /// In place of `source`: a table, whose rows are found by `matches`.
    table: Option<String>,
    matches: Option<Names>,
    /// How long a row holds.
    ttl: Option<Duration>,
}

/// The keys of a role under every operator.
#[derive(JsonSchema)]
struct Role {
    /// Its name.
    role: String,
    source: String,
    /// A condition in SQL, such as "status = 'declined' AND amount >= 100".
    r#where: Option<String>,
    /// Fields to copy into the evidence.
    fields: Option<Vec<String>>,
    broadcast: Option<Broadcast>,
}

/// Its events need no entity, and join the windows whose first role `matches` their `key`.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct Broadcast {
    key: Names,
    matches: Names,
}

#[derive(JsonSchema)]
struct Scoring {
    /// A condition on the values.
    having: Option<String>,
    min_confidence: Option<Share>,
    /// How many of each role's first events are listed. By default 20.
    max_evidence: Option<std::num::NonZeroU32>,
}

#[derive(JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
enum Window {
    Tumbling {
        #[schemars(pattern("^([0-9]+(us|ms|s|m|h|d)|1w|1mo)$"))]
        tumbling: String,
        zone: Option<String>,
    },
    Sliding {
        sliding: Duration,
        every: Duration,
    },
    Session {
        session: Duration,
    },
    #[schemars(extend("minProperties" = 1))]
    Around {
        before: Option<Duration>,
        after: Option<Duration>,
    },
    Global(#[schemars(extend("const" = "global"))] String),
}

/// A window matches when every role's count is from `min` to `max`.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CoOccurrence {
    #[schemars(extend("const" = "co_occurrence"))]
    operator: Option<String>,
    #[serde(flatten)]
    common: Common,
    #[serde(flatten)]
    scoring: Scoring,
    window: Window,
    /// By name: count($ROLE), or sum, min, max or avg of $ROLE.FIELD.
    values: Option<BTreeMap<String, String>>,
    #[schemars(length(min = 1, max = 32))]
    events: Vec<CoOccurrenceRole>,
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct CoOccurrenceRole {
    #[serde(flatten)]
    role: Role,
    /// The fewest events. By default 1, or 0 where `max` is given.
    min: Option<u64>,
    /// The most events; 0 asks for an absence.
    max: Option<u64>,
    /// Only the first event of each value of this key counts.
    distinct: Option<Names>,
    weight: Option<Share>,
}

/// One entity's events take the roles as steps, in order.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Sequence {
    #[schemars(extend("const" = "sequence"))]
    operator: String,
    #[serde(flatten)]
    common: Common,
    #[serde(flatten)]
    scoring: Scoring,
    /// The time from the first step in which all others must happen.
    within: Duration,
    /// Which matches may stand together. By default disjoint: those that share no event.
    overlap: Option<Overlap>,
    /// The most events that an attempt may skip for a `provided`, equalities aside. By default only attempts that
    /// compete for the same events have a limit.
    max_skipped: Option<u32>,
    values: Option<BTreeMap<String, String>>,
    #[schemars(length(min = 1, max = 32))]
    events: Vec<SequenceRole>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Overlap {
    Disjoint,
    Skip,
    All,
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct SequenceRole {
    #[serde(flatten)]
    role: Role,
    /// How many events the step takes.
    #[schemars(range(min = 1, max = 1000))]
    times: Option<u32>,
    /// Forbids the step: between its neighbours, or "throughout".
    absent: Option<Absent>,
    /// A further condition, in which $ROLE.FIELD reads an earlier step's event.
    provided: Option<String>,
    weight: Option<Share>,
}

#[derive(JsonSchema)]
#[serde(untagged)]
enum Absent {
    Here(bool),
    Throughout(#[schemars(extend("const" = "throughout"))] String),
}

/// A window departs from the entity's earlier ones.
#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Deviation {
    #[schemars(extend("const" = "deviation"))]
    operator: String,
    #[serde(flatten)]
    common: Common,
    #[serde(flatten)]
    scoring: Scoring,
    /// A tumbling one.
    window: Window,
    /// How far back the baseline reaches; at most 90d.
    horizon: Duration,
    /// How many earlier observations a role needs. By default 7.
    warm_up: Option<std::num::NonZeroU64>,
    /// How many roles must depart. By default all.
    min_departures: Option<std::num::NonZeroU32>,
    #[schemars(length(min = 1, max = 32))]
    events: Vec<DeviationRole>,
}

#[derive(JsonSchema)]
#[serde(deny_unknown_fields)]
struct DeviationRole {
    #[serde(flatten)]
    role: Role,
    /// "count", or sum, min, max or avg of a field.
    measure: Option<String>,
    direction: Option<Direction>,
    /// The score from which it departs. By default 3.
    threshold: Option<f64>,
    min_spread: Option<f64>,
}

#[derive(JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Direction {
    Above,
    Below,
    Both,
}

/// An operator of your own, which may have any further keys.
#[derive(JsonSchema)]
pub(crate) struct Custom {
    #[schemars(extend("not" = { "enum": ["co_occurrence", "sequence", "deviation"] }))]
    operator: String,
    #[serde(flatten)]
    common: Common,
    #[schemars(length(min = 1, max = 32))]
    events: Vec<Role>,
}
