//! The status report with one page of its scopes, which stays small however many there are.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;

use super::filter::RuleFilter;
use super::parameters::{Parameters, refusal};
use super::query::GREATEST_LIMIT;
use crate::base::error::Result;
use crate::base::text::grouped;
use crate::plan::FEW_SCOPES;
use crate::run::health::{ScopeReport, StatusReport};

const USUAL_LIMIT: usize = 10;
const GREATEST_SKIP: usize = 1_000_000;
/// How many of the scopes that a partition holds back are named, in a pipeline with more than a few.
const HELD_NAMED: usize = 2;

#[derive(Serialize)]
pub(super) struct Overview<'a> {
    #[serde(flatten)]
    report: StatusReport,
    /// Whether the pipeline has more than a few scopes. Then those that matter most come first.
    ranked: bool,
    totals: Totals,
    /// The number of scopes that fit the filters, of those on earlier pages, and of those that a page holds.
    fitting: usize,
    skipped: usize,
    limit: usize,
    /// The scope that the parameter `scope` names, on whichever page it is.
    chosen: Option<&'a ScopeReport>,
    /// The scopes to offer for a search of correlations: all, or of many those that have fired.
    searchable: Vec<&'a str>,
}

/// Of all scopes, whatever the filters.
#[derive(Serialize)]
struct Totals {
    scopes: usize,
    fired: usize,
    troubled: usize,
    disabled: usize,
    /// The scopes that have a `rule`.
    described: usize,
    versions: u64,
}

pub(super) fn overview<'a>(report: &'a StatusReport, given: &Parameters<'_>) -> Result<Overview<'a>> {
    let (all, filter) = (&report.scopes, RuleFilter::new(given)?);
    let is_shown: fn(&ScopeReport) -> bool = match given.get("only") {
        None => |_| true,
        Some("fired") => has_fired,
        Some("troubled") => is_troubled,
        Some("disabled") => is_disabled,
        Some(_) => return Err(refusal("only", "fired, troubled or disabled")),
    };
    let ranked = all.len() > FEW_SCOPES;
    let limit = given.number("limit", 1..=GREATEST_LIMIT, if ranked { USUAL_LIMIT } else { FEW_SCOPES })?;
    let skipped = given.number("skip", 0..=GREATEST_SKIP, 0)?;
    let mut fitting: Vec<_> = all.iter().filter(|scope| is_shown(scope) && filter.fits(scope)).collect();
    let mut abridged = report.clone();
    if ranked {
        // Not by counts, or the rows of a live run would never stay in their places.
        let severity = |scope: &ScopeReport| scope.rule.as_ref().and_then(|rule| rule.severity);
        fitting.sort_by_key(|it| Reverse((has_fired(it), is_troubled(it), it.funnel.admitted > 0, severity(it))));
        for partition in abridged.sources.iter_mut().flat_map(|source| &mut source.partitions) {
            let more = partition.holds_back.len().saturating_sub(HELD_NAMED) as u64;
            partition.holds_back.truncate(HELD_NAMED);
            partition.holds_back.extend((more > 0).then(|| format!("and {} more", grouped(more))));
        }
    }
    abridged.scopes = fitting.iter().skip(skipped).take(limit).copied().cloned().collect();
    let count = |is_so: fn(&ScopeReport) -> bool| all.iter().filter(|scope| is_so(scope)).count();
    let totals = Totals {
        scopes: all.len(),
        fired: count(has_fired),
        troubled: count(is_troubled),
        disabled: count(is_disabled),
        described: count(|scope| scope.rule.is_some()),
        versions: all.iter().map(ScopeReport::written).fold(0, u64::saturating_add),
    };
    Ok(Overview {
        report: abridged,
        ranked,
        totals,
        fitting: fitting.len(),
        skipped,
        limit,
        chosen: given.get("scope").and_then(|name| all.iter().find(|scope| scope.name == name)),
        searchable: all.iter().filter(|scope| !ranked || has_fired(scope)).map(|scope| scope.name.as_str()).collect(),
    })
}

fn has_fired(scope: &ScopeReport) -> bool {
    scope.written() > 0
}

fn is_troubled(scope: &ScopeReport) -> bool {
    !scope.warnings.is_empty()
}

fn is_disabled(scope: &ScopeReport) -> bool {
    !scope.enabled
}

/// What the scopes can be filtered by.
#[derive(Serialize)]
pub(super) struct Choices<'a> {
    tags: BTreeSet<&'a str>,
    authors: BTreeSet<&'a str>,
}

pub(super) fn choices(report: &StatusReport) -> Choices<'_> {
    let rules = || report.scopes.iter().filter_map(|scope| scope.rule.as_deref());
    let authors = rules().flat_map(|rule| &rule.author).flat_map(|authors| authors.split(','));
    Choices {
        tags: rules().flat_map(|rule| &rule.tags).map(String::as_str).collect(),
        authors: authors.map(str::trim).filter(|author| !author.is_empty()).collect(),
    }
}
