//! The output of a scope: versions of correlations, and the correlations that it withheld.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::gap::Gap;
use crate::event::{Tick, Time};
use crate::module::{Citation, Confidence, Content, Identity};
use crate::runtime::options::ScopeOptions;

/// How far a version can be relied on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Status {
    /// Its window is still open.
    Provisional,
    /// Its window has closed; a late event may still change it.
    Confirmed,
    /// Nothing will change it.
    Final,
    /// It is no longer a correlation.
    Retracted,
}

/// One record of a scope's output.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    /// The tick at whose end it is emitted.
    pub tick: Tick,
    /// The correlation.
    pub identity: Identity,
    /// From 1, without gaps.
    pub number: u64,
    /// Its status.
    pub status: Status,
    /// When it is due; `None` for a retraction.
    pub due: Option<Time>,
    /// What it says; for a retraction, what the version before said.
    pub content: Arc<Content>,
    /// For a retraction, the correlation that absorbed it.
    pub replaced_by: Option<Identity>,
    /// Where events that it depends on may be missing.
    pub gaps: Vec<Gap>,
    /// If it asserts an absence: the idle sources that had not reached its due time, by position in the pipeline.
    pub idle: Vec<usize>,
}

/// A correlation that would have been final, and was not emitted.
#[derive(Clone, Debug)]
pub struct Withheld {
    /// The tick in which it would have been.
    pub tick: Tick,
    /// The correlation.
    pub identity: Identity,
    /// The end of its window.
    pub end: Time,
    /// Its score, if it is known to hold.
    pub confidence: Option<Confidence>,
    /// Why.
    pub reason: WithheldReason,
}

/// Why a correlation was not emitted.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WithheldReason {
    /// It rests on an absence over a gap.
    AbsenceOverGap,
    /// It was below the emission threshold.
    BelowThreshold,
    /// Its attempt was given up, so whether it is a match is not known.
    MaxSkipped,
}

/// Whether two contents give the same output. Two records with one id can differ in what is not shown.
pub(super) fn reads_the_same(a: &Content, b: &Content, options: &ScopeOptions) -> bool {
    let same_citation = |(a, b): (&Citation, &Citation)| {
        let shown = &options.evidence[usize::from(a.role)];
        let (role, a, b) = (a.role == b.role, &a.event, &b.event);
        let same_id = a.position == b.position || a.time() == b.time() && a.id().is_some_and(|id| b.id() == Some(id));
        role && same_id && shown.iter().all(|column| a.get(*column) == b.get(*column))
    };
    (a.end, a.confidence, &a.counts, &a.values) == (b.end, b.confidence, &b.counts, &b.values)
        && a.evidence.len() == b.evidence.len()
        && a.evidence.iter().zip(&b.evidence).all(same_citation)
}
