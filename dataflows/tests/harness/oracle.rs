//! The versions of a trace by the definition: all correlations are found anew from all events, and nothing expires.

use std::collections::{BTreeMap, BTreeSet};

use corrflow_dataflows::runtime::{Emit, Sign, Status, WatermarkPair};
use corrflow_dataflows::{INFINITY, Identity, Position, Time};
use fastrand::Rng;

use super::outcome::Line;
use super::{Outcome, Record, Said, Scope, Trace};

/// A correlation of one entity.
pub struct Match {
    pub start: Time,
    pub first_event: Option<Position>,
    pub due: Time,
    pub said: Said,
}

/// A module's settings, with a slow and plain statement of what they mean.
pub trait Twin: std::fmt::Debug {
    /// The real module with these settings.
    fn scope(&self) -> Scope;
    /// The number of its roles.
    fn roles(&self) -> usize;
    /// A time for a trace to start at, and the step of its times.
    fn scale(&self, rng: &mut Rng) -> (Time, Time);
    /// The end of the first result that an event at `time` can change.
    fn first_end(&self, time: Time) -> Time;
    /// Whether the end of the input leaves later correlations undecided.
    fn rests_on_absence(&self) -> bool;
    /// Each entity's events as its module gets them, if side inputs have a say in that.
    fn with_sides(&self, _records: &BTreeMap<&str, Vec<&Record>>) -> Option<BTreeMap<String, Vec<Record>>> {
        None
    }
    /// The correlations among one entity's sorted events.
    fn matches(&self, events: &[&Record]) -> Vec<Match>;
    /// The start of the window that has swallowed the one from `start`.
    fn swallowed_by(&self, _events: &[&Record], _start: Time) -> Option<Time> {
        None
    }
    /// The event whose correlation has taken the place of the one that began with `first`.
    fn displaced_by(&self, _events: &[&Record], _first: Position) -> Option<Position> {
        None
    }
    /// Whether a correlation is final as soon as it is found.
    fn is_final_on_arrival(&self) -> bool {
        false
    }
    /// The start of the window that takes the place of the one from `start`, which the events `before` had.
    fn replaced_by(&self, _before: &[&Record], events: &[&Record], start: Time) -> Option<Time> {
        self.swallowed_by(events, start)
    }
    /// If the correlation that is `due` outlasts that: the time that must be settled for it to be final, and what it
    /// then says.
    fn ending(&self, _events: &[&Record], _due: Time) -> Option<(Time, Said)> {
        None
    }
    /// The number of attempts among one entity's sorted events that reach a cap.
    fn given_up(&self, _events: &[&Record]) -> u64 {
        0
    }
}

/// What a scope must emit for `trace`.
pub fn expect(twin: &impl Twin, trace: &Trace) -> Outcome {
    let mut outcome = Outcome::default();
    let mut records = BTreeMap::<&str, Vec<&Record>>::new();
    let mut emitted = BTreeMap::<Identity, Line>::new();
    for input in &trace.ticks {
        let before = records.clone();
        for (sign, record) in &input.updates {
            let own = records.entry(&record.entity).or_default();
            match sign {
                Sign::Add => own.insert(own.partition_point(|other| other.position < record.position), record),
                Sign::Withdraw => own.retain(|other| other.position != record.position),
            }
        }
        let with_sides = twin.with_sides(&records);
        let with_sides: Option<BTreeMap<_, Vec<_>>> =
            with_sides.as_ref().map(|all| all.iter().map(|(entity, own)| (&**entity, own.iter().collect())).collect());
        let events = with_sides.as_ref().unwrap_or(&records);
        let mut found = correlations(twin, events);
        if input.reached.settled == INFINITY && twin.rests_on_absence() {
            let observed = (input.tick + 1) * trace.clocks.tick.micros();
            outcome.undecided += found.values().filter(|it| it.due > observed).count() as u64;
            found.retain(|_, it| it.due <= observed);
        }
        for identity in found.keys().chain(emitted.keys()).cloned().collect::<BTreeSet<_>>() {
            let last = emitted.get(&identity);
            let standing = last.filter(|last| last.status != Status::Retracted);
            let (status, said, replaced_by) = match (found.remove(&identity), standing) {
                (Some(Match { due, said, .. }), _) => {
                    let ending = events.get(identity.subject.as_str()).and_then(|own| twin.ending(own, due));
                    let status = status(input.reached, due, ending.as_ref().map_or(due, |it| it.0), trace.lateness);
                    let status = if twin.is_final_on_arrival() { Status::Final } else { status };
                    let said = ending.filter(|_| status == Status::Final).map_or(said, |(_, said)| said);
                    let is_news = |last: &Line| last.status != status || last.said != said;
                    if !standing.map_or(is_first_shown(status, trace.emit), is_news) {
                        continue;
                    }
                    (status, said, None)
                }
                (None, Some(last)) => {
                    let subject = identity.subject.as_str();
                    let start =
                        twin.replaced_by(before.get(subject).map_or(&[], |it| it), &events[subject], identity.start);
                    let first = identity.first_event.and_then(|it| twin.displaced_by(&events[&*identity.subject], it));
                    let replaced_by = start.or(first.map(|first| first.time));
                    let replaced_by =
                        replaced_by.map(|start| Identity { start, first_event: first, ..identity.clone() });
                    (Status::Retracted, last.said.clone(), replaced_by)
                }
                (None, None) => continue,
            };
            assert!(last.is_none_or(|last| last.status != Status::Final), "the trace changes what was final");
            let number = last.map_or(1, |last| last.number + 1);
            let line = Line { tick: input.tick, identity: identity.clone(), number, status, replaced_by, said };
            outcome.lines.push(line.clone());
            emitted.insert(identity, line);
        }
    }
    outcome.undecided += records.values().map(|own| twin.given_up(own)).sum::<u64>();
    outcome
}

fn correlations(twin: &impl Twin, events: &BTreeMap<&str, Vec<&Record>>) -> BTreeMap<Identity, Match> {
    let identified = |entity: &str, it: Match| {
        (Identity { start: it.start, subject: entity.into(), first_event: it.first_event }, it)
    };
    events
        .iter()
        .flat_map(|(entity, own)| twin.matches(own).into_iter().map(move |it| identified(entity, it)))
        .collect()
}

fn status(WatermarkPair { watermark, settled }: WatermarkPair, due: Time, ends: Time, lateness: Time) -> Status {
    if watermark < due {
        Status::Provisional
    } else if settled < ends.saturating_add(lateness) {
        Status::Confirmed
    } else {
        Status::Final
    }
}

fn is_first_shown(status: Status, emit: Emit) -> bool {
    match status {
        Status::Provisional => emit == Emit::Early,
        Status::Confirmed => emit != Emit::Final,
        Status::Final | Status::Retracted => true,
    }
}
