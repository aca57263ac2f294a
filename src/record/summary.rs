//! `summary.json`: the counts of a run, under the names that users see.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::counts::{Counts, ExclusionReport, NonNumberReport, PrecisionBand, ScopeCounts, SourceCounts};
use super::dlq::QuarantineReason;
use super::json::OrderedMap;
use crate::base::text::STATUS_NAMES;
use crate::plan::{Content, Plan, Source};

/// What became of every record. It depends on the input alone. A replay writes it last, so it marks a finished replay.
/// A live run writes it at each checkpoint and when it stops.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Summary {
    /// The pipeline's name.
    pipeline: String,
    /// Each source, by name. Tables, aliases and feedback are sources too.
    sources: OrderedMap<SourceSummary>,
    /// Each scope, by name.
    scopes: OrderedMap<ScopeSummary>,
    /// Each `[insights.NAME]` table, by name.
    insights: OrderedMap<VersionCounts>,
}

/// What became of the records of one source.
#[derive(Serialize, JsonSchema)]
struct SourceSummary {
    /// The records that were read.
    read: u64,
    /// Those that were dropped as duplicates.
    duplicates: u64,
    /// Those that went to `dlq.ingest`.
    quarantined: u64,
    /// The same, by reason.
    quarantined_by_reason: OrderedMap<u64>,
    /// The fields that are used as numbers, and held something else.
    not_numbers: Vec<NonNumberReport>,
    /// For aliases and feedback, the records that could not be applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<u64>,
    /// For feedback, the notices that were sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    notices: Option<u64>,
}

/// What one scope made of the events of its sources.
#[derive(Serialize, JsonSchema)]
struct ScopeSummary {
    /// The events that play no role.
    unmatched: u64,
    /// The events that only a null kept from a role.
    excluded_by_null: Vec<ExclusionReport>,
    /// The events that have no entity.
    unresolved: u64,
    /// The events that came too late.
    late: u64,
    /// The events that the scope took.
    admitted: u64,
    /// Possible correlations that rest on an absence beyond the end of the input or over a gap, and attempts of a
    /// sequence that were given up at their limit.
    undecided: u64,
    /// The events that were turned away under a state budget or overload.
    shed: u64,
    /// Admitted events that were dropped later.
    shed_from_state: u64,
    /// Correlations that were kept back, or whose attempts were given up.
    withheld: u64,
    /// Admitted events that a change to their row took back.
    withdrawn: u64,
    /// Admitted events that an alias gave to another entity.
    moved: u64,
    /// The updates of context and tables that the scope took.
    context_updates: u64,
    /// The updates that went to a `dlq` output.
    context_updates_set_aside: u64,
    #[serde(flatten)]
    versions: VersionCounts,
    /// How the insights that rested on the scope turned out, according to feedback.
    precision: Vec<PrecisionBand>,
}

/// How much was emitted.
#[derive(Serialize, JsonSchema)]
struct VersionCounts {
    /// The number of versions.
    emitted: u64,
    /// The same, by status.
    emitted_by_status: OrderedMap<u64>,
}

impl Counts {
    pub fn summary(&self, plan: &Plan) -> Summary {
        self.summary_of(plan, |_| true)
    }

    /// The summary with only some of the scopes.
    pub fn summary_of(&self, plan: &Plan, is_wanted: impl Fn(&ScopeCounts) -> bool) -> Summary {
        let sources = plan.sources.iter().zip(&self.sources);
        let scopes = self.of_scopes(plan).filter(|(_, counts)| is_wanted(counts));
        let insights = plan.insights.iter().zip(&self.insights);
        Summary {
            pipeline: plan.name.clone(),
            sources: sources.map(|(source, counts)| (&source.name, SourceSummary::new(source, counts))).collect(),
            scopes: scopes.map(|(scope, counts)| (&scope.name, ScopeSummary::new(counts))).collect(),
            insights: insights.map(|(insight, counts)| (&insight.name, VersionCounts::new(*counts))).collect(),
        }
    }
}

/// Indented JSON, as the file has it.
impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&serde_json::to_string_pretty(self).map_err(|_| fmt::Error)?)
    }
}

impl SourceSummary {
    fn new(source: &Source, counts: &SourceCounts) -> Self {
        let reasons = QuarantineReason::ALL.map(QuarantineReason::name);
        Self {
            read: counts.read,
            duplicates: counts.duplicates,
            quarantined: counts.total_quarantined(),
            quarantined_by_reason: reasons.into_iter().zip(counts.quarantined).collect(),
            not_numbers: counts.non_numbers.reports(),
            refused: matches!(source.content, Content::Aliases(..) | Content::Feedback(_)).then_some(counts.refused),
            notices: matches!(source.content, Content::Feedback(_)).then_some(counts.notices),
        }
    }
}

impl ScopeSummary {
    fn new(counts: &ScopeCounts) -> Self {
        Self {
            unmatched: counts.unmatched(),
            excluded_by_null: counts.excluded.reports(),
            unresolved: counts.unresolved,
            late: counts.late.count(),
            admitted: counts.admitted,
            undecided: counts.undecided,
            shed: counts.shed,
            shed_from_state: counts.shed_from_state,
            withheld: counts.withheld,
            withdrawn: counts.withdrawn,
            moved: counts.moved,
            context_updates: counts.updates,
            context_updates_set_aside: counts.updates_set_aside,
            versions: VersionCounts::new(counts.versions),
            precision: counts.outcomes.bands().collect(),
        }
    }
}

impl VersionCounts {
    fn new(by_status: [u64; 4]) -> Self {
        Self { emitted: by_status.iter().sum(), emitted_by_status: STATUS_NAMES.into_iter().zip(by_status).collect() }
    }
}
