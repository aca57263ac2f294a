//! `replay --from --to`: the final results of a stretch of event time, computed again with no budget.

use corrflow_connectors::TimeParser;
use corrflow_dataflows::runtime::Status;
use corrflow_dataflows::{INFINITY, MINUS_INFINITY, Time, Windows};
use serde_json::Value;

use crate::base::error::{Error, Result};
use crate::plan::{Content, Plan, Scope};
use crate::record::{Counts, Line, Stream};

pub(crate) struct TimeRange {
    from: Time,
    to: Time,
    parser: TimeParser,
}

impl TimeRange {
    /// `None` if neither end is given.
    pub fn new(from: Option<&str>, to: Option<&str>) -> Result<Option<Self>> {
        let parser = TimeParser::new("auto", jiff::tz::TimeZone::UTC).map_err(Error::Failed)?;
        let read = |flag, text: Option<&str>| {
            let unreadable =
                |text| Error::Usage(format!("{flag} {text:?} is not a time; write one like 2026-03-02T09:00:00Z"));
            text.map(|text| parser.parse(text).ok_or_else(|| unreadable(text))).transpose()
        };
        match (read("--from", from)?, read("--to", to)?) {
            (None, None) => Ok(None),
            (Some(from), Some(to)) if to <= from => Err(Error::Usage("--to must be later than --from".to_owned())),
            (from, to) => Ok(Some(Self { from: from.unwrap_or(MINUS_INFINITY), to: to.unwrap_or(INFINITY), parser })),
        }
    }

    /// The time of the first record of a source that a result in the stretch can depend on.
    pub fn needs_from(&self, plan: &Plan, source: usize) -> Time {
        let scopes = plan.scopes.iter().filter(|scope| plan.feeding(scope).contains(&source));
        let is_unbounded =
            |scope: &Scope| matches!(scope.operator.declaration().windows, Windows::Session(_) | Windows::Global);
        if !matches!(plan.sources[source].content, Content::Events | Content::Changes)
            || scopes.clone().any(is_unbounded)
        {
            return MINUS_INFINITY;
        }
        // Derived scopes reach back one after the other.
        let reach = scopes.fold(0, |sum: Time, scope| sum.saturating_add(scope.reach().micros()));
        self.from.saturating_sub(reach).saturating_sub(plan.sources[source].max_future.micros())
    }

    fn time(&self, value: &Value) -> Option<Time> {
        self.parser.parse(value.as_str()?)
    }

    fn meets(&self, window: &Value) -> bool {
        self.time(&window["start"]).is_none_or(|start| start < self.to)
            && self.time(&window["end"]).is_none_or(|end| self.from < end)
    }

    /// Keeps the finals whose windows meet the stretch and the `dlq` records in it, and counts those finals.
    pub fn select(&self, lines: &mut Vec<Line<'_>>, counts: &mut Counts) {
        lines.retain(|line| {
            let record: Value = serde_json::from_slice(line.text).unwrap_or_default();
            match line.stream {
                Stream::Correlation(scope) => {
                    let is_kept = record["status"] == "final" && self.meets(&record["window"]);
                    counts.scopes[scope as usize].versions[Status::Final as usize] += u64::from(is_kept);
                    is_kept
                }
                Stream::Insight => {
                    let mut cited = record["evidence"].as_array().into_iter().flatten();
                    record["status"] == "final" && cited.any(|correlation| self.meets(&correlation["window"]))
                }
                Stream::Notice => false,
                _ => self.time(&record["time"]).is_none_or(|time| (self.from..self.to).contains(&time)),
            }
        });
    }
}
