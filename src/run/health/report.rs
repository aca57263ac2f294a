//! The status report, as `/api/v1/status` and `corrflow status --json` give it and an output folder keeps it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use serde::{Deserialize, Serialize};

use crate::base::clock::Stamp;
use crate::base::text::printable;
use crate::plan::{Rule, Step};
use crate::record::{ExclusionReport, NonNumberReport};

pub(super) const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Mode {
    Run,
    Replay,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    /// Loading state, and running the ticks after the checkpoint again.
    Starting,
    Running,
    /// Asked to stop.
    Stopped,
    /// A replay, at the end of its input.
    Finished,
}

impl Phase {
    pub fn is_over(self) -> bool {
        matches!(self, Self::Stopped | Self::Finished)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StatusReport {
    pub format: u32,
    pub pipeline: String,
    pub mode: Mode,
    pub phase: Phase,
    /// By the wall clock: when the run was last known to be working.
    pub reported_at: Option<Stamp>,
    /// The end of the last committed tick.
    pub clock: Option<Stamp>,
    /// Changes whenever the output may have been replaced by another run's. It is opaque.
    pub run_id: Option<String>,
    pub overload_step: Step,
    pub latency: Option<Latency>,
    pub diagnoses: Vec<Diagnosis>,
    pub sources: Vec<SourceReport>,
    pub scopes: Arc<[ScopeReport]>,
}

/// From the cut of a tick to its commit; in a replay, from the start of a round to its being written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Latency {
    pub count: u64,
    pub sum_seconds: f64,
    pub p50_seconds: f64,
    pub p99_seconds: f64,
    pub max_seconds: f64,
    /// Upper bounds in seconds, each with how many took no longer.
    pub buckets: Vec<(f64, u64)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Severity {
    Warning,
    /// It may be just what the user wants.
    Note,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Diagnosis {
    pub code: String,
    pub severity: Severity,
    pub source: Option<String>,
    pub scope: Option<String>,
    /// If it stands for many scopes, their number. Then it has no `scope`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scopes: Option<u64>,
    pub what: String,
    pub advice: String,
    /// The start of a record that shows it.
    pub example: Option<String>,
}

/// The form for a terminal. A report may come from any file or server, so control characters in it are escaped.
impl fmt::Display for Diagnosis {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (label, style, bold) = match self.severity {
            Severity::Warning => ("warning", AnsiColor::Yellow.on_default().bold(), Style::new().bold()),
            Severity::Note => ("note", Style::new(), Style::new()),
        };
        let [code, what, advice] = [&self.code, &self.what, &self.advice].map(|text| printable(text, 2000));
        write!(out, "{style}{label}{style:#}: {bold}{what}{bold:#} [{code}]")?;
        self.example.iter().try_for_each(|example| write!(out, "\n  record: {}", printable(example, 2000)))?;
        write!(out, "\n  help: {advice}")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SourceReport {
    /// In the plan.
    #[serde(skip)]
    pub position: usize,
    pub name: String,
    pub read: u64,
    pub duplicates: u64,
    pub quarantined: BTreeMap<String, u64>,
    #[serde(default)]
    pub not_numbers: Vec<NonNumberReport>,
    pub partitions: Vec<PartitionReport>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PartitionState {
    Active,
    Idle,
    Ended,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PartitionReport {
    pub partition: u32,
    /// Its file or topic.
    pub log: String,
    pub state: PartitionState,
    pub records: u64,
    /// Records a second, over the last few seconds.
    pub rate: Option<f64>,
    pub watermark: Option<Stamp>,
    /// For how long its oldest unread record has waited.
    pub lag_seconds: Option<f64>,
    /// Offsets of a topic, or bytes of a file.
    pub backlog: Option<u64>,
    /// The scopes whose watermarks wait for it.
    pub holds_back: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ScopeReport {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<Arc<Rule>>,
    #[serde(default = "stored_without_it")]
    pub enabled: bool,
    /// False if its versions only go to the scopes and insights that read it.
    #[serde(default = "stored_without_it")]
    pub output: bool,
    /// Whether it comes from another file than the pipeline's own.
    #[serde(default)]
    pub included: bool,
    /// The codes of the warnings that are about it.
    #[serde(default)]
    pub warnings: Vec<String>,
    #[serde(default)]
    pub excluded_by_null: Vec<ExclusionReport>,
    pub watermark: Option<Stamp>,
    /// The watermark that makes results final. It is behind the other while a partition is idle.
    pub settled: Option<Stamp>,
    /// Whether all its input has ended, so that its watermark is infinite.
    pub ended: bool,
    pub held_by: Option<SlowestPartition>,
    pub suspended: bool,
    pub funnel: RecordBreakdown,
    #[serde(default)]
    pub roles: Vec<RoleReport>,
    /// Whether the counts in `roles` cover only the time since an upgrade from a release that did not keep them.
    #[serde(default)]
    pub roles_since_upgrade: bool,
    /// Whether its correlations can rest on events not having happened until they were due.
    #[serde(default)]
    pub asserts_absence: bool,
    /// What can make one of its correlations stop holding, as phrases.
    #[serde(default)]
    pub retracted_when: Vec<String>,
    pub emitted_by_status: BTreeMap<String, u64>,
    /// `None` without a `state_budget`.
    pub budget_bytes: Option<u64>,
    /// Logical bytes by category. `None` once a replay has finished.
    pub state_bytes: Option<BTreeMap<String, u64>>,
    pub allowed_lateness_seconds: f64,
    /// The events that were too late, by the `allowed_lateness` that would have kept them.
    pub too_late: Vec<LateBucket>,
    /// How much of its file is committed, where output goes to a folder.
    pub output_bytes: Option<u64>,
}

impl ScopeReport {
    /// The versions that are in the output.
    pub fn written(&self) -> u64 {
        if self.output { self.funnel.emitted } else { 0 }
    }
}

fn stored_without_it() -> bool {
    true
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RoleReport {
    pub name: String,
    pub source: String,
    /// The events that fit its `where`, and those of them that the scope took.
    pub matched: u64,
    pub admitted: u64,
    /// Whether its `where` reads context, so that the counts are of the events that may fit.
    pub reads_context: bool,
    /// Whether one of its events can enter a closed window's evidence only by being late.
    pub joins_on_arrival: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SlowestPartition {
    pub source: String,
    pub partition: u32,
    /// How far its watermark is behind the scope's newest partition. `None` if it has no watermark.
    pub behind_seconds: Option<f64>,
}

/// What became of the records of a scope's sources. `read` is the sum of the seven fields after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct RecordBreakdown {
    pub read: u64,
    pub quarantined: u64,
    pub duplicate: u64,
    pub unmatched: u64,
    pub unresolved: u64,
    pub late: u64,
    pub shed: u64,
    pub admitted: u64,
    pub emitted: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LateBucket {
    pub up_to_seconds: f64,
    pub events: u64,
}

pub(super) fn seconds(micros: i64) -> f64 {
    micros as f64 / 1e6
}
