//! Notes on what the analysis cannot see: records that name no entity, and how a live run could differ.

use std::collections::BTreeMap;

use corrflow_dataflows::{INFINITY, MINUS_INFINITY, Time, Windows};

use super::Analysis;
use crate::base::text::{counted, grouped, printable};
use crate::commands::explain::explanation::{Cause, Moment, WhyNot, WindowReport};
use crate::plan::Content;
use crate::record::Counts;

impl Analysis<'_> {
    pub fn notes(&self, counts: &Counts) -> Vec<String> {
        let (mut notes, own) = (Vec::new(), &counts.scopes[self.index]);
        for index in self.plan.feeding(self.scope) {
            let (name, source) = (&self.plan.sources[index].name, &counts.sources[index]);
            if source.total_quarantined() > 0 {
                let (lost, read) = (grouped(source.total_quarantined()), counted(source.read, "record"));
                notes.push(format!(
                    "Source `{name}` had {lost} of its {read} quarantined. A malformed one names no entity."
                ));
            } else if source.read == 0 {
                notes.push(format!("Source `{name}` gave no record."));
            }
            notes.extend(source.non_numbers.iter().map(|(_, it)| {
                let (records, field) = (counted(it.records, "record"), printable(&it.field, 80));
                format!("In {records} of source `{name}`, `{field}` is not a number, such as \"{}\".", it.example)
            }));
        }
        notes.extend(own.excluded.reports().iter().map(|it| {
            let (events, field) = (counted(it.events, "event"), printable(&it.field, 80));
            format!("Role `{}` left out {events} only because `{field}` was null, missing or unreadable.", it.role)
        }));
        if own.unresolved > 0 {
            let (events, class) = (counted(own.unresolved, "event"), &self.scope.class);
            notes.push(format!("{events} played a role and had no {class}; check the sources' `entities`."));
        }
        for (action, (times, first)) in &self.audit {
            let done = match action.as_str() {
                "shed" => format!("shed state {}, first", counted(*times, "time")),
                "suspend" => "was suspended".to_owned(),
                _ => continue,
            };
            notes.push(format!("The scope {done} at {}, to keep within its `state_budget`.", Moment(*first)));
        }
        for name in self.plan.upstream(self.scope).map(|scope| &self.plan.scopes[scope].name) {
            notes.push(format!("It reads the correlations of `{name}`, which can be explained too."));
        }
        notes
    }

    /// The partition that holds a live run back when nothing more arrives: its watermark, and in words.
    fn slowest(&self) -> Option<(Time, String)> {
        let feeding = self.plan.feeding(self.scope);
        // Live, the silent partitions of a source do not hold back the one that is furthest on.
        let mut furthest = BTreeMap::new();
        for (id, newest) in &self.reached {
            let known = furthest.entry(id.source).or_insert((id, newest));
            *known = if newest > known.1 { (id, newest) } else { *known };
        }
        let partitions = furthest.into_values().filter_map(|(id, newest)| {
            let source = &self.plan.sources[id.source as usize];
            let waits = matches!(source.content, Content::Events | Content::Changes) && source.idle_timeout().is_none();
            let watermark = source.max_skew.map_or(MINUS_INFINITY, |skew| newest.saturating_sub(skew.micros()));
            (waits && feeding.contains(&(id.source as usize))).then_some((watermark, id.partition, source))
        });
        let (watermark, partition, source) = partitions.min_by_key(|(watermark, ..)| *watermark)?;
        let name = &source.name;
        let words = match source.max_skew {
            None => format!("`{name}` has max_skew = \"unbounded\", so its watermark never moves"),
            Some(_) if watermark == MINUS_INFINITY => {
                format!("partition {partition} of `{name}` has given no event, and has no `idle_timeout`")
            }
            Some(_) => format!(
                "partition {partition} of `{name}` holds the watermark at {}, and has no `idle_timeout`",
                Moment(watermark)
            ),
        };
        Some((watermark, words))
    }

    pub fn live(&self, windows: &[WindowReport]) -> Vec<String> {
        let mut lines = Vec::new();
        let causes =
            || windows.iter().flat_map(|window| &window.versions).flat_map(|it| &it.causes).map(|cause| &cause.fact);
        let is_early =
            windows.iter().flat_map(|window| &window.reasons).any(|it| matches!(it.fact, WhyNot::NotDue { .. }));
        if let Some((watermark, words)) = self.slowest() {
            let is_beyond = |cause: &Cause| match cause {
                Cause::Watermark { passed, .. } => passed.0 > watermark,
                other => matches!(other, Cause::EndOfInput),
            };
            if is_early || causes().any(is_beyond) {
                lines.push(format!(
                    "Input never ends live, so nothing due later would close until more arrives: {words}."
                ));
            }
        }
        if self.declaration.windows == Windows::Global && self.watermarks.settled == INFINITY {
            lines.push("A global window never closes live.".to_owned());
        }
        let reads_topics = self.plan.sources.iter().any(|source| source.topic.is_some());
        let clock = if reads_topics { "the topics' timestamps" } else { "the clock recorded in the files" };
        lines.push(format!(
            "This is a replay on {clock}. A live run takes records when it gets them, so it can emit other versions at \
             other times, and find other events too late or duplicates. If it admits the same events, its finals are these."
        ));
        if reads_topics {
            lines.push(
                "It reads all that the topics still hold, whatever `start` says, and nothing that has expired.".into(),
            );
        }
        lines.push(
            "It knows nothing of overload, an earlier form of the pipeline, `resume` or `dlq replay`; see the run's `audit`."
                .to_owned(),
        );
        lines
    }
}
