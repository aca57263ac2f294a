//! `summary.json`, as a type that only describes it.

use std::collections::BTreeMap;

use schemars::JsonSchema;

use crate::record::{ExclusionReport, NonNumberReport};

/// `summary.json`: what became of every record.
#[derive(JsonSchema)]
pub(crate) struct Summary {
    pipeline: String,
    sources: BTreeMap<String, Source>,
    scopes: BTreeMap<String, Scope>,
    insights: BTreeMap<String, Emitted>,
}

#[derive(JsonSchema)]
struct Source {
    read: u64,
    duplicates: u64,
    quarantined: u64,
    quarantined_by_reason: BTreeMap<String, u64>,
    not_numbers: Vec<NonNumberReport>,
    /// Aliases and reports that could not be applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    notices: Option<u64>,
}

#[derive(JsonSchema)]
struct Scope {
    /// Events of its sources that play no role.
    unmatched: u64,
    excluded_by_null: Vec<ExclusionReport>,
    unresolved: u64,
    late: u64,
    admitted: u64,
    undecided: u64,
    shed: u64,
    shed_from_state: u64,
    withheld: u64,
    withdrawn: u64,
    moved: u64,
    context_updates: u64,
    context_updates_set_aside: u64,
    #[serde(flatten)]
    versions: Emitted,
    /// How the insights that rested on it turned out, by band of confidence.
    precision: Vec<Band>,
}

#[derive(JsonSchema)]
struct Emitted {
    emitted: u64,
    emitted_by_status: BTreeMap<String, u64>,
}

#[derive(JsonSchema)]
struct Band {
    from: f64,
    to: f64,
    right: i64,
    wrong: i64,
    precision: f64,
}
