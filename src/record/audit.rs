//! The records of `audit`, which say what the governor decided and on what figures.

use std::collections::BTreeMap;

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::Usage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::Instant;
use super::json::OutputRecord;
use crate::plan::Step;

/// A decision under a state budget or overload, or a gap in the input. Fields are present where they apply.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Audit {
    /// The pipeline's name.
    pub pipeline: String,
    /// The scope's name, or null if the record concerns no scope.
    pub scope: Option<String>,
    pub action: AuditAction,
    /// The clock of the tick in which it happened.
    pub clock: Instant,
    /// `state_budget` or `overload`. A gap can also have `retention` (deleted before it was read), `replaced` (the topic
    /// was recreated or lost its end), `vanished` (a followed file was not found again, and may have held more) or
    /// `recovery` (gone when recovery needed it again).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(flatten)]
    pub figures: AuditFigures,
}

impl OutputRecord for Audit {}

/// What was decided.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AuditAction {
    /// The scope has used 80% of its state budget.
    Warn,
    /// Its state has fallen below 70% again.
    Relieved,
    /// Events were dropped from its state.
    Shed,
    /// It takes no more events.
    Suspend,
    /// It takes events again.
    Resume,
    /// It takes no more events, because it now has `enabled = false`.
    Disable,
    /// It is enabled again.
    Enable,
    /// The pipeline has moved to another step of overload.
    Overload,
    /// The scope withholds correlations below `min_confidence`.
    RaiseThreshold,
    /// It no longer does.
    RestoreThreshold,
    /// Its windows are narrowed.
    Narrow,
    /// They have their full length again.
    Widen,
    /// It turns away a share of its input.
    ShedInput,
    /// It no longer does.
    StopSheddingInput,
    /// Offsets of the input were skipped or lost.
    Gap,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct AuditFigures {
    #[serde(flatten)]
    pub overload: Option<OverloadFigures>,
    /// The step of overload before this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step_before: Option<Step>,
    #[serde(flatten)]
    pub budget: Option<BudgetFigures>,
    /// The bytes that shedding freed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freed: Option<u64>,
    /// The number of events that were shed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub events: Option<u64>,
    /// The event time in which the scope may lack events because of this decision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gap: Option<GapTimes>,
    /// The share of their length that narrowed windows keep.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub narrow_to: Option<f64>,
    /// The share of the input that is shed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub share: Option<f64>,
    /// The confidence below which correlations are withheld.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub min_confidence: Option<f64>,
    #[serde(flatten)]
    pub lost: Option<LostOffsets>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub(crate) struct OverloadFigures {
    /// The step of overload that the pipeline is at.
    pub step: Step,
    /// How far the run is behind its input.
    pub lag_seconds: f64,
    /// The number of records that wait to be read.
    pub backlog: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub(crate) struct BudgetFigures {
    /// The scope's state budget, in bytes.
    pub budget: u64,
    /// The bytes that count against it.
    pub bytes: u64,
    /// The bytes of the scope's state, by category.
    #[schemars(with = "BTreeMap<String, u64>")]
    pub state: Usage,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct LostOffsets {
    /// The source that has a gap.
    pub source: String,
    /// The partition that the gap is in.
    pub partition: u32,
    /// The first offset that was not read.
    pub from: u64,
    /// The first offset after the gap, or null if that is not known.
    pub to: Option<u64>,
}

/// The stretch of event time that a gap covers.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct GapTimes {
    /// The first time in it.
    from: Option<Instant>,
    /// The first time after it, or null while it lasts.
    to: Option<Instant>,
}

impl GapTimes {
    pub fn new(from: Time, to: Time) -> Self {
        Self { from: Instant::finite(from), to: Instant::finite(to) }
    }
}
