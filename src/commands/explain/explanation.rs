//! What an explanation says. `--json` prints these types, and their doc comments are the descriptions in its schema.

use corrflow_dataflows::Time;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::engine::Objection;
use crate::record::{Correlation, Figure, Instant, OrderedMap};

/// A time, or null for one without bound.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, JsonSchema)]
pub(super) struct Moment(#[schemars(with = "Option<Instant>")] pub Time);

impl Serialize for Moment {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Instant::finite(self.0).serialize(serializer)
    }
}

/// What `corrflow explain --json` prints.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Explanation {
    pub(super) pipeline: String,
    pub(super) scope: String,
    pub(super) operator: String,
    pub(super) class: String,
    pub(super) entity: String,
    /// The windows that hold an event of the entity, or a sequence's attempts, by start.
    pub(super) windows: Vec<WindowReport>,
    pub(super) windows_not_shown: usize,
    /// Why there is no window.
    pub(super) reasons: Vec<Described<WhyNot>>,
    /// The records that name the entity, in the order in which they were taken.
    pub(super) records: Vec<RecordReport>,
    pub(super) records_not_shown: usize,
    /// What concerns the whole scope.
    pub(super) notes: Vec<String>,
    /// Where a live run could have differed.
    pub(super) live: Vec<String>,
}

/// One window of the entity.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Case")]
pub(super) struct WindowReport {
    /// The id that its correlation has, or would have.
    pub id: String,
    pub start: Moment,
    pub end: Moment,
    /// Whether its last version is not a retraction.
    pub stands: bool,
    pub versions: Vec<VersionReport>,
    /// Why no correlation stands.
    pub reasons: Vec<Described<WhyNot>>,
    /// The entity's records of that time which did not count.
    pub left_out: Vec<Described<LeftOut>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Version")]
pub(super) struct VersionReport {
    /// As a replay writes it.
    #[schemars(with = "Correlation")]
    pub record: Box<RawValue>,
    /// One line on what it says, and on what has changed.
    pub text: String,
    pub causes: Vec<Described<Cause>>,
    /// For a retraction: why it no longer held.
    pub reasons: Vec<Described<WhyNot>>,
}

/// A fact, and the same in words.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Said{T}")]
pub(super) struct Described<T> {
    #[serde(flatten)]
    pub fact: T,
    pub text: String,
}

/// An event, named as in evidence.
#[derive(Clone, Serialize, JsonSchema)]
#[schemars(rename = "Mention")]
pub(super) struct EventRef {
    pub source: String,
    pub id: String,
    pub time: Moment,
}

#[derive(Clone, Serialize, JsonSchema)]
#[schemars(rename = "Record")]
pub(super) struct RecordReport {
    #[serde(flatten)]
    pub event: EventRef,
    pub partition: u32,
    pub offset: u64,
    /// If the Kafka record is a batch, the event's index in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item: Option<u16>,
    /// The clock of the tick that took it.
    pub taken_at: Moment,
    #[serde(flatten)]
    pub disposition: Disposition,
    /// The start of its text, if it did not count.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raw: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "fate", rename_all = "snake_case")]
pub(super) enum Disposition {
    /// It plays the roles in `if_context` only where its context allows.
    Admitted {
        roles: Vec<String>,
        if_context: Vec<String>,
    },
    /// It updates a context or a table.
    Update,
    Withdrawn,
    MovedHere {
        from: String,
    },
    MovedAway {
        to: String,
    },
    /// It went to another entity, as no alias linked it yet, or it repeats a row.
    NoChange,
    /// `null_fields` are those whose nulls alone kept it from a role. `selections` are those of a Sigma rule that did.
    NoRole {
        null_fields: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        selections: Vec<Objection>,
    },
    Duplicate,
    Quarantined {
        reason: String,
        message: Option<String>,
    },
    Unresolved {
        reason: String,
    },
    /// `needs` is an `allowed_lateness` that would have kept it.
    Late {
        watermark: Moment,
        needs: String,
    },
    Shed {
        reason: String,
    },
}

/// Some records with the same fate.
#[derive(Serialize, JsonSchema)]
pub(super) struct LeftOut {
    pub count: usize,
    /// The first of them; of those that were too late, the one that needs most.
    pub example: RecordReport,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Cause {
    /// An event came or went in the version's tick.
    Event {
        #[serde(flatten)]
        event: EventRef,
        #[serde(flatten)]
        disposition: Disposition,
        /// Whether the correlation was due already.
        is_late: bool,
    },
    /// So many more did.
    MoreEvents {
        count: usize,
    },
    /// The watermark passed the time at which it is due, or `is_final`.
    Watermark {
        watermark: Moment,
        passed: Moment,
        is_final: bool,
    },
    EndOfInput,
    /// The scope gave something up.
    Governor,
    /// The operator looks at other entities' events too.
    OtherEntities,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[schemars(rename = "Reason")]
pub(super) enum WhyNot {
    TooFew {
        role: String,
        count: u64,
        min: u64,
        distinct: bool,
    },
    TooMany {
        role: String,
        count: u64,
        max: u64,
    },
    Having {
        having: String,
        values: OrderedMap<Figure>,
    },
    MinConfidence {
        confidence: f64,
        min_confidence: f64,
    },
    /// `skipped` counts the events of that role for which `provided` was not true.
    MissingStep {
        role: String,
        after: EventRef,
        skipped: usize,
        provided: Option<String>,
        next: Option<EventRef>,
        /// Whether other events were tried for an earlier step, and came no further.
        has_other_choices: bool,
    },
    ForbiddenStep {
        role: String,
        event: EventRef,
        has_other_choices: bool,
    },
    MaxSkipped,
    /// `by` is the id of the match that was taken.
    Overlap {
        by: Option<String>,
    },
    NoBaseline,
    NotObserved {
        role: String,
    },
    WarmingUp {
        role: String,
    },
    NoDeparture {
        role: String,
        observed: Figure,
        baseline: f64,
        spread: f64,
        score: f64,
        threshold: f64,
        direction: String,
    },
    /// The event's `value` is null.
    NoValue,
    /// `event` is the entity's last with that value before it.
    SeenBefore {
        value: String,
        event: EventRef,
    },
    /// `since` is the entity's first event, or its first after a horizon of silence.
    Learning {
        since: Moment,
        until: Moment,
    },
    NotDue {
        watermark: Moment,
        needs: Moment,
    },
    /// It rests on an absence, and the input ends too soon.
    Undecided {
        due: Moment,
        input_ends: Moment,
    },
    /// The scope gave up events or correlations; `reason` is as in `dlq.shed`.
    GivenUp {
        reason: Option<String>,
    },
    Absorbed {
        by: String,
    },
    /// Its events have gone, or play no role any more.
    WindowGone,
    UnknownEntity {
        similar: Vec<String>,
    },
    /// Its first record is taken only at this clock.
    NotYet {
        first: Moment,
    },
    NothingThen {
        nearest: EventRef,
    },
    NoneAdmitted,
    NoFirstRole {
        role: String,
    },
    Context,
    /// An operator of your own gives no reasons.
    Operator,
}
