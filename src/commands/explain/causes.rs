//! What brought a version about: the events of its tick, or the watermark.

use corrflow_dataflows::runtime::{Status, Timeline};
use corrflow_dataflows::{INFINITY, Tick};

use super::facts::{Cause, Fate, Moment};
use super::inquiry::Inquiry;
use super::records::Change;
use crate::record::Correlation;

const MOST_EVENTS: usize = 5;

fn cited_events(correlation: &Correlation) -> impl Iterator<Item = (&String, &String)> {
    correlation.evidence.iter().map(|event| (&event.source, &event.id))
}

fn say_the_same(one: &Correlation, other: &Correlation) -> bool {
    (one.window, one.confidence, &one.counts, &one.values)
        == (other.window, other.confidence, &other.counts, &other.values)
        && cited_events(one).eq(cited_events(other))
}

fn cites(correlation: &Correlation, change: &Change) -> bool {
    cited_events(correlation).any(|event| event == (&change.event.source, &change.event.id))
}

impl Inquiry<'_> {
    /// The probes must stand at the end of `tick`.
    pub fn causes(
        &self,
        told: &Correlation,
        before: Option<&Correlation>,
        tick: Tick,
        timeline: &Timeline,
    ) -> Vec<Cause> {
        let (before, window) = (before.filter(|before| before.stands()), told.window.range());
        let found = self.probes.as_ref().and_then(|it| it.open.standing.get(self.identities.get(&told.id)?)?.due);
        let is_final = told.status == Status::Final;
        let curve = if is_final { &timeline.settled } else { &timeline.watermark };
        let (due, earlier, watermark) = (found.unwrap_or(window.end), curve.at(tick - 1), curve.at(tick));
        let passed = if is_final { due.saturating_add(self.scope.allowed_lateness.micros()) } else { due };
        let is_new_status = before.is_none_or(|before| before.status != told.status);
        let by_clock = match told.status {
            Status::Confirmed | Status::Final if is_new_status && watermark == INFINITY && earlier < passed => {
                Some(Cause::EndOfInput)
            }
            Status::Confirmed | Status::Final if is_new_status && earlier < passed => {
                Some(Cause::Watermark { watermark: Moment(watermark), passed: Moment(passed), is_final })
            }
            _ => None,
        };

        let changes = &self.changes[self.changes.partition_point(|change| change.tick < tick)..];
        let changes = &changes[..changes.partition_point(|change| change.tick == tick)];
        let is_cited = |change: &Change| cites(told, change) || before.is_some_and(|before| cites(before, change));
        let is_inside = |change: &Change| window.contains(&change.event.time.0);
        let is_pattern = self.declaration.follows_pattern();
        // The likeliest first: what counts in the window, then what a window can depend on from outside.
        let candidates: [&dyn Fn(&Change) -> bool; 5] = [
            &|it| is_cited(it) || !is_pattern && !it.is_shared && is_inside(it),
            &|it| !it.is_shared && (is_inside(it) || it.fate == Fate::Update),
            &|it| it.is_shared && is_inside(it) && it.fate != Fate::Update,
            &|it| !it.is_shared,
            &|it| it.fate == Fate::Update,
        ];
        let has_changed = before.is_some_and(|before| !told.stands() || !say_the_same(told, before));
        let reach = match () {
            () if has_changed || by_clock.is_none() && before.is_none_or(|it| it.gaps == told.gaps) => candidates.len(),
            () => usize::from(before.is_none()),
        };
        let mut events =
            candidates[..reach].iter().map(|wanted| changes.iter().filter(|it| wanted(it)).collect::<Vec<_>>());
        let events = events.find(|events| !events.is_empty()).unwrap_or_default();
        let cause = |Change { event, fate, .. }: &&Change| Cause::Event {
            event: event.clone(),
            fate: fate.clone(),
            is_late: timeline.watermark.at(tick - 1) >= due
                || before.is_some_and(|before| before.status == Status::Confirmed),
        };
        let mut causes: Vec<_> = events.iter().take(MOST_EVENTS).map(cause).collect();
        causes.extend((events.len() > MOST_EVENTS).then(|| Cause::MoreEvents { count: events.len() - MOST_EVENTS }));
        causes.extend(by_clock);
        if causes.is_empty() {
            causes.push(match () {
                () if self.probes.is_none() && self.audit.is_empty() => Cause::OtherEntities,
                () if watermark == INFINITY => Cause::EndOfInput,
                () => Cause::Governor,
            });
        }
        causes
    }
}
