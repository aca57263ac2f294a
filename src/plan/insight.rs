//! An insight: which scopes' correlations it gathers, and what it says about their entity.

use corrflow_dataflows::Duration;

use super::{Severity, Template};

/// The fields of a feedback record, in the order of their slots. `at` is its arrival in a replay.
pub(crate) const FEEDBACK_FIELDS: [&str; 5] = ["insight", "version", "consumer", "report", "at"];

/// An `[insights.NAME]` table.
pub(crate) struct Insight {
    pub name: String,
    /// A hash of all that its stored state depends on.
    pub fingerprint: String,
    /// The positions of its scopes in the plan. They all have the same entity class.
    pub scopes: Vec<usize>,
    pub min_scopes: usize,
    pub statement: Template,
    pub severity: Severity,
    pub action: Option<Template>,
    pub irreversible: bool,
    pub suppress: Duration,
    pub expires: Duration,
}
