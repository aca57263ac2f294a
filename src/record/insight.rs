//! A version of an insight, and the notice that tells a consumer of a change to one.

use std::sync::Arc;

use corrflow_dataflows::runtime::Status;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::correlation::{Correlation, Evidence, Figure, Gap};
use super::fields::{ID_PATTERN, Instant, StatusName, Window};
use super::json::{OrderedMap, OutputRecord, Verbatim, plain_json};
use crate::plan::Severity;

/// One version of an insight. Each tick that changes the insight gives one version.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct InsightVersion {
    /// The id that feedback names.
    #[schemars(pattern(ID_PATTERN))]
    pub id: String,
    /// Counts from 1, without gaps.
    #[schemars(range(min = 1))]
    pub version: u64,
    /// The version before, as `ID@VERSION`.
    pub supersedes: Option<String>,
    /// `provisional` while the insight needs provisional correlations, and `confirmed` once it does not. `final` when
    /// all of them are final and no other can join. `retracted` when too few are left; it may then hold again.
    #[serde(with = "StatusName")]
    pub status: Status,
    /// The pipeline's name.
    pub pipeline: String,
    /// The name of its `[insights.NAME]` table.
    pub insight: String,
    /// The clock of the tick that emitted this version.
    pub emitted_at: Instant,
    pub subject: Subject,
    /// The filled template. It is plain text that holds what producers wrote, so escape it wherever you show it.
    pub statement: String,
    /// The table's `severity`.
    pub severity: Severity,
    /// 1 − ∏ (1 − c), where c is the highest confidence of each scope.
    #[schemars(range(min = 0, max = 1))]
    pub confidence: f64,
    pub action: Action,
    /// When the last correlation was due, plus the table's `expires`.
    pub expires_at: Option<Instant>,
    /// The number of correlations in the insight.
    pub correlations: u64,
    /// The first 20 of those correlations, and the most confident one of each scope.
    #[serde(serialize_with = "spelled_as_correlations")]
    pub evidence: Vec<Arc<CitedCorrelation>>,
    /// True if evidence was cut to fit the record into its topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truncated: Option<bool>,
}

impl OutputRecord for InsightVersion {}

fn spelled_as_correlations<S: Serializer>(cited: &[Arc<CitedCorrelation>], serializer: S) -> Result<S::Ok, S::Error> {
    Verbatim(plain_json(&cited)).serialize(serializer)
}

/// The entity that an insight is about.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Subject {
    /// Its entity class.
    pub class: String,
    /// Its key.
    pub entity: String,
}

/// What to do about an insight.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Action {
    /// The filled template. It is null on a retraction, and while an irreversible action waits for final correlations.
    pub recommended: Option<String>,
    /// The table's `irreversible`.
    pub irreversible: bool,
}

/// A correlation that an insight rests on. Each field is as in the correlation's own record.
#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct CitedCorrelation {
    pub scope: String,
    #[schemars(pattern(ID_PATTERN))]
    pub id: String,
    #[schemars(range(min = 1))]
    pub version: u64,
    #[serde(with = "StatusName")]
    pub status: Status,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gaps: Vec<Gap>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub idle: Vec<String>,
    #[schemars(range(min = 0, max = 1))]
    pub confidence: f64,
    pub window: Window,
    pub counts: OrderedMap<u64>,
    pub values: OrderedMap<Figure>,
    pub evidence: Vec<Evidence>,
}

impl From<Correlation> for CitedCorrelation {
    fn from(whole: Correlation) -> Self {
        let Correlation {
            scope, id, version, status, gaps, idle, confidence, window, counts, values, evidence, ..
        } = whole;
        Self { scope, id, version, status, gaps, idle, confidence, window, counts, values, evidence }
    }
}

/// Tells a consumer that a version on which it acted no longer holds. The consumer gets exactly one such notice, as
/// soon as both its feedback and the change are there.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Notice {
    /// The pipeline's name.
    pub pipeline: String,
    /// The consumer that acted.
    pub consumer: String,
    /// The insight's id.
    #[schemars(pattern(ID_PATTERN))]
    pub insight: String,
    /// The name of its `[insights.NAME]` table.
    pub name: String,
    /// The key of the entity that it is about.
    pub entity: String,
    /// The version on which the consumer acted.
    #[schemars(range(min = 1))]
    pub acted_on: u64,
    pub reason: NoticeReason,
    /// The insight's current version. To hear of the next change too, send feedback on this one.
    #[schemars(range(min = 1))]
    pub version: u64,
    /// The status of that version.
    #[serde(with = "StatusName")]
    pub status: Status,
    /// The clock of the tick that emitted the notice.
    pub emitted_at: Instant,
}

impl OutputRecord for Notice {}

/// What has become of the insight.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NoticeReason {
    /// It no longer holds.
    Retracted,
    /// Its statement, severity, confidence or correlations have changed. A new status alone is no such change.
    Superseded,
}
