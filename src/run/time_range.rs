//! `replay --from --to`: the final results of a stretch of event time, computed again with no budget.

use corrflow_dataflows::runtime::Status;
use corrflow_dataflows::{INFINITY, MINUS_INFINITY, Time};

use crate::base::error::{Error, Result};
use crate::base::text::parse_time;
use crate::plan::{Content, Plan, Scope};
use crate::record::{
    CorrelationLine, Counts, InsightVersion, Instant, Line, Shed, ShedItem, Stream, TooLate, Unresolved, Window,
    status_name,
};

pub(crate) struct TimeRange {
    from: Time,
    to: Time,
}

impl TimeRange {
    /// `None` if neither end is given.
    pub fn new(from: Option<&str>, to: Option<&str>) -> Result<Option<Self>> {
        let read = |flag, text: Option<&str>| {
            let unreadable =
                |text| Error::Usage(format!("{flag} {text:?} is not a time; write one like 2026-03-02T09:00:00Z"));
            text.map(|text| parse_time(text).map_err(|_| unreadable(text))).transpose()
        };
        match (read("--from", from)?, read("--to", to)?) {
            (None, None) => Ok(None),
            (Some(from), Some(to)) if to <= from => Err(Error::Usage("--to must be later than --from".to_owned())),
            (from, to) => Ok(Some(Self { from: from.unwrap_or(MINUS_INFINITY), to: to.unwrap_or(INFINITY) })),
        }
    }

    /// The time of the first record of a source that a result in the stretch can depend on.
    pub fn needs_from(&self, plan: &Plan, source: usize) -> Time {
        let scopes = plan.scopes.iter().filter(|scope| plan.feeding(scope).contains(&source));
        let is_unbounded = |scope: &Scope| scope.operator.declaration().windows.is_unbounded();
        if !matches!(plan.sources[source].content, Content::Events | Content::Changes)
            || scopes.clone().any(is_unbounded)
        {
            return MINUS_INFINITY;
        }
        // Derived scopes reach back one after the other.
        let reach = scopes.fold(0, |sum: Time, scope| sum.saturating_add(scope.reach().micros()));
        self.from.saturating_sub(reach).saturating_sub(plan.sources[source].max_future.micros())
    }

    fn meets(&self, window: Window) -> bool {
        window.range().start < self.to && self.from < window.range().end
    }

    /// Whether a version of a correlation is among the results.
    pub fn keeps(&self, is_final: bool, window: Window) -> bool {
        is_final && self.meets(window)
    }

    /// Keeps the finals whose windows meet the stretch and the `dlq` records in it, and counts those finals.
    pub fn select(&self, lines: &mut Vec<Line<'_>>, counts: &mut Counts) {
        let is_within = |time: Option<Instant>| time.is_none_or(|Instant(time)| (self.from..self.to).contains(&time));
        lines.retain(|line| match line.stream {
            Stream::Correlation(scope) => {
                let version = CorrelationLine(line.text);
                let is_final = version.status_name() == Some(status_name(Status::Final));
                let is_kept = version.window().is_some_and(|window| self.keeps(is_final, window));
                counts.scopes[scope as usize].versions[Status::Final as usize] += u64::from(is_kept);
                is_kept
            }
            Stream::Insight => line.read().is_some_and(|InsightVersion { status, evidence, .. }| {
                status == Status::Final && evidence.iter().any(|correlation| self.meets(correlation.window))
            }),
            Stream::Notice => false,
            Stream::Resolution => is_within(line.read().and_then(|record: Unresolved| record.time)),
            Stream::Late => is_within(line.read().map(|record: TooLate| record.time)),
            Stream::Shed => match line.read() {
                Some(Shed { item: ShedItem::Event { time, .. }, .. }) => is_within(Some(time)),
                _ => true,
            },
            _ => true,
        });
    }
}
