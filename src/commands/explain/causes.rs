//! What brought a version about: the events of its tick, or the watermark.

use corrflow_dataflows::runtime::Timeline;
use corrflow_dataflows::{INFINITY, MINUS_INFINITY, Tick, Time};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::facts::{Cause, Fate, Moment};
use super::inquiry::{Inquiry, time_of};
use super::records::Change;

const MOST_EVENTS: usize = 5;

/// A version as the replay wrote it, without the fields of its evidence.
#[derive(Deserialize)]
pub(super) struct Told {
    pub id: String,
    pub version: u64,
    pub status: String,
    pub replaced_by: Option<String>,
    window: Bounds,
    pub confidence: f64,
    pub counts: Map<String, Value>,
    pub values: Map<String, Value>,
    pub emitted_at: String,
    evidence: Vec<Cited>,
    #[serde(default)]
    pub gaps: Vec<Value>,
    #[serde(default)]
    pub idle: Vec<String>,
}

#[derive(PartialEq, Deserialize)]
struct Bounds {
    start: Option<String>,
    end: Option<String>,
}

#[derive(PartialEq, Deserialize)]
struct Cited {
    source: String,
    id: String,
}

impl Told {
    pub fn window(&self) -> std::ops::Range<Time> {
        self.window.start.as_deref().map_or(MINUS_INFINITY, time_of)
            ..self.window.end.as_deref().map_or(INFINITY, time_of)
    }

    pub fn stands(&self) -> bool {
        self.status != "retracted"
    }

    fn says_the_same(&self, other: &Self) -> bool {
        (&self.window, self.confidence, &self.counts, &self.values, &self.evidence)
            == (&other.window, other.confidence, &other.counts, &other.values, &other.evidence)
    }

    fn cites(&self, change: &Change) -> bool {
        self.evidence.iter().any(|it| it.source == change.event.source && it.id == change.event.id)
    }
}

impl Inquiry<'_> {
    /// The probes must stand at the end of `tick`.
    pub fn causes(&self, told: &Told, before: Option<&Told>, tick: Tick, timeline: &Timeline) -> Vec<Cause> {
        let (before, window) = (before.filter(|before| before.stands()), told.window());
        let found = self.probes.as_ref().and_then(|it| it.open.standing.get(self.identities.get(&told.id)?)?.due);
        let is_final = told.status == "final";
        let curve = if is_final { &timeline.settled } else { &timeline.watermark };
        let (due, earlier, watermark) = (found.unwrap_or(window.end), curve.at(tick - 1), curve.at(tick));
        let passed = if is_final { due.saturating_add(self.scope.allowed_lateness.micros()) } else { due };
        let is_new_status = before.is_none_or(|before| before.status != told.status);
        let by_clock = match told.status.as_str() {
            "confirmed" | "final" if is_new_status && watermark == INFINITY && earlier < passed => {
                Some(Cause::EndOfInput)
            }
            "confirmed" | "final" if is_new_status && earlier < passed => {
                Some(Cause::Watermark { watermark: Moment(watermark), passed: Moment(passed), is_final })
            }
            _ => None,
        };

        let changes = &self.changes[self.changes.partition_point(|change| change.tick < tick)..];
        let changes = &changes[..changes.partition_point(|change| change.tick == tick)];
        let is_cited = |change: &Change| told.cites(change) || before.is_some_and(|before| before.cites(change));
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
        let has_changed = before.is_some_and(|before| !told.stands() || !told.says_the_same(before));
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
                || before.is_some_and(|before| before.status == "confirmed"),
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
