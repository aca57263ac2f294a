//! What brought a version about: the events of its tick, or the watermark.

use corrflow_dataflows::runtime::{Status, Timeline};
use corrflow_dataflows::{INFINITY, Tick};

use super::Analysis;
use super::records::EventChange;
use crate::commands::explain::explanation::{Cause, Disposition, Moment};
use crate::record::Correlation;

const MAX_EVENTS: usize = 5;

fn cited_events(correlation: &Correlation) -> impl Iterator<Item = (&String, &String)> {
    correlation.evidence.iter().map(|event| (&event.source, &event.id))
}

fn say_the_same(one: &Correlation, other: &Correlation) -> bool {
    (one.window, one.confidence, &one.counts, &one.values)
        == (other.window, other.confidence, &other.counts, &other.values)
        && cited_events(one).eq(cited_events(other))
}

fn cites(correlation: &Correlation, change: &EventChange) -> bool {
    cited_events(correlation).any(|event| event == (&change.event.source, &change.event.id))
}

impl Analysis<'_> {
    /// The probes must stand at the end of `tick`.
    pub fn causes(
        &self,
        current: &Correlation,
        before: Option<&Correlation>,
        tick: Tick,
        timeline: &Timeline,
    ) -> Vec<Cause> {
        let (before, window) = (before.filter(|before| before.stands()), current.window.range());
        let found = self.probes.as_ref().and_then(|it| it.open.current.get(self.identities.get(&current.id)?)?.due);
        let found = self.rolling_width().map(|width| window.start + width).or(found);
        let is_final = current.status == Status::Final;
        let watermarks = if is_final { &timeline.settled } else { &timeline.watermark };
        let (due, earlier, watermark) = (found.unwrap_or(window.end), watermarks.at(tick - 1), watermarks.at(tick));
        // A final burst differs from the version before it because it is over, and not because of any event.
        let burst_over = self.rolling_width().filter(|_| is_final).map(|width| window.end - 1 + width);
        let final_at = burst_over.unwrap_or(due).saturating_add(self.scope.allowed_lateness.micros());
        let passed = if is_final { final_at } else { due };
        let is_new_status = before.is_none_or(|before| before.status != current.status);
        let by_clock = match current.status {
            _ if self.declaration.windows.are_final_on_arrival() => None,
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
        let is_cited =
            |change: &EventChange| cites(current, change) || before.is_some_and(|before| cites(before, change));
        let is_inside = |change: &EventChange| window.contains(&change.event.time.0);
        // Not every event in the window of such a correlation is part of it.
        let is_pattern = self.declaration.follows_pattern() || self.declaration.windows.are_instants();
        // The likeliest first: what counts in the window, then what a window can depend on from outside.
        let candidates: [&dyn Fn(&EventChange) -> bool; 5] = [
            &|it| is_cited(it) || !is_pattern && !it.is_shared && is_inside(it),
            &|it| !it.is_shared && (is_inside(it) || it.disposition == Disposition::Update),
            &|it| it.is_shared && is_inside(it) && it.disposition != Disposition::Update,
            &|it| !it.is_shared,
            &|it| it.disposition == Disposition::Update,
        ];
        let has_changed = before.is_some_and(|before| !current.stands() || !say_the_same(current, before));
        // If the watermark or a gap accounts for the version, few events or none are to blame.
        let reach = match () {
            () if burst_over.is_some() => 1,
            () if has_changed || by_clock.is_none() && before.is_none_or(|it| it.gaps == current.gaps) => {
                candidates.len()
            }
            () => usize::from(before.is_none()),
        };
        let mut events =
            candidates[..reach].iter().map(|wanted| changes.iter().filter(|it| wanted(it)).collect::<Vec<_>>());
        let events = events.find(|events| !events.is_empty()).unwrap_or_default();
        let cause = |EventChange { event, disposition, .. }: &&EventChange| Cause::Event {
            event: event.clone(),
            disposition: disposition.clone(),
            is_late: timeline.watermark.at(tick - 1) >= due
                || before.is_some_and(|before| before.status == Status::Confirmed),
        };
        let mut causes: Vec<_> = events.iter().take(MAX_EVENTS).map(cause).collect();
        causes.extend((events.len() > MAX_EVENTS).then(|| Cause::MoreEvents { count: events.len() - MAX_EVENTS }));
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
