//! Rolling windows give the versions of a naive evaluation, and so does what their readers get.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use corrflow_dataflows::runtime::{Emit, Onsets, Status};
use corrflow_dataflows::{Position, Time};
use fastrand::Rng;

use crate::harness::{Kind, Match, Outcome, Plan, Record, Said, Scope, Shape, Trace, Traffic, Twin};
use crate::harness::{expect, for_seeds, pick, run};
use crate::twin::Settings;

#[derive(Debug)]
struct Rolling {
    settings: Settings,
    width: Time,
    /// What the readers get, if it stands for that and not for the scope's own output.
    onsets: Onsets,
    /// The bursts of each list of events so far. The oracle asks for the same ones again and again.
    known: RefCell<HashMap<Vec<*const Record>, Vec<Vec<Time>>>>,
}

impl Rolling {
    fn between<'a, 'b>(&self, events: &'a [&'b Record], first: Time, last: Time) -> &'a [&'b Record] {
        let [from, to] = [first - self.width, last].map(|edge| events.partition_point(|event| event.time() <= edge));
        &events[from..to]
    }

    /// The hits of each burst.
    fn bursts(&self, events: &[&Record]) -> Vec<Vec<Time>> {
        let find = || {
            let times = events.chunk_by(|a, b| a.time() == b.time()).map(|tied| tied[0].time());
            let is_hit = |time: &Time| self.settings.judge(self.between(events, *time, *time), time + 1).is_some();
            let hits: Vec<_> = times.filter(is_hit).collect();
            hits.chunk_by(|a, b| b - a < self.width).map(<[_]>::to_vec).collect()
        };
        let addresses = events.iter().map(|event| std::ptr::from_ref(*event)).collect();
        self.known.borrow_mut().entry(addresses).or_insert_with(find).clone()
    }

    fn said(&self, events: &[&Record], first: Time, last: Time) -> Said {
        self.settings.describe(self.between(events, first, last), last + 1).0
    }
}

impl Twin for Rolling {
    fn scope(&self) -> Scope {
        self.settings.scope()
    }

    fn roles(&self) -> usize {
        self.settings.roles()
    }

    fn scale(&self, rng: &mut Rng) -> (Time, Time) {
        self.settings.scale(rng)
    }

    fn first_end(&self, time: Time) -> Time {
        time + 1
    }

    fn rests_on_absence(&self) -> bool {
        self.settings.rests_on_absence()
    }

    fn matches(&self, events: &[&Record]) -> Vec<Match> {
        let mut matches = Vec::new();
        for hits in self.bursts(events) {
            let (first, said) = (hits[0], self.said(events, hits[0], hits[0]));
            for time in hits.into_iter().filter(|hit| *hit == first || self.onsets == Onsets::AtEveryHit) {
                let hit = Position { time, source: 0, tie: Default::default(), partition: 0, offset: 0 };
                let (start, first_event) = (first - self.width + 1, (time > first).then_some(hit));
                matches.push(Match { start, first_event, due: time + 1, said: said.clone() });
            }
        }
        matches
    }

    fn replaced_by(&self, before: &[&Record], events: &[&Record], start: Time) -> Option<Time> {
        let old = self.bursts(before).into_iter().find(|hits| hits[0] == start + self.width - 1)?;
        let is_near = |hit: &Time| old.iter().any(|own| (hit - own).abs() < self.width);
        let new = self.bursts(events).into_iter().find(|hits| hits.iter().any(is_near))?;
        // A burst that the end of the input leaves undecided has not moved.
        (new[0] != old[0] && self.onsets == Onsets::Unread).then(|| new[0] - self.width + 1)
    }

    fn ending(&self, events: &[&Record], due: Time) -> Option<(Time, Said)> {
        let bursts = (self.onsets == Onsets::Unread).then(|| self.bursts(events))?;
        let last = *bursts.iter().find(|hits| hits[0] == due - 1)?.last()?;
        Some((last + self.width, self.said(events, due - 1, last)))
    }
}

/// Returns how many versions named another that replaced them, and how many were final with more than one hit.
fn check(seeds: u64, traffic: Traffic, plan: fn(&mut Rng, &Trace) -> Plan) -> (usize, usize) {
    let (mut replaced, mut long) = (0, 0);
    for_seeds(seeds, |rng| {
        let mut settings = Settings::random(rng, Kind::Rolling);
        if rng.bool() {
            settings.add_having(rng);
        }
        if traffic == Traffic::Busy {
            settings.raise_bounds(rng);
        }
        let Shape::Rolling(width) = settings.shape else { unreachable!() };
        let mut twin = Rolling { settings, width, onsets: Onsets::Unread, known: RefCell::default() };
        let withdrawals = rng.bool();
        let mut trace = Trace::random(rng, &twin, traffic, withdrawals);
        let (plan, expected, emit) = (plan(rng, &trace), expect(&twin, &trace), trace.emit);

        twin.onsets = pick(rng, &[Onsets::Unread, Onsets::Once, Onsets::AtEveryHit]);
        trace.emit = if emit == Emit::Final { Emit::OnClose } else { emit };
        let onsets = if twin.onsets == Onsets::Unread { Vec::new() } else { expect(&twin, &trace).lines };
        let mut scope = twin.scope();
        scope.onsets = twin.onsets;
        let trace = Arc::new(Trace { emit, ..trace });

        let (outcome, case) = (run(&scope, &trace, &plan), (&twin.settings, twin.onsets, emit, trace.lateness, &plan));
        outcome.assert_is(&expected, &case);
        let [got, wanted] = [outcome.onsets, onsets].map(|lines| Outcome { lines, ..Outcome::default() });
        got.assert_is(&wanted, &("onsets", case));
        replaced += expected.lines.iter().filter(|line| line.replaced_by.is_some()).count();
        let finals = expected.lines.iter().filter(|line| line.status == Status::Final);
        long += finals.filter(|line| line.said.end - line.identity.start > width).count();
    });
    (replaced, long)
}

#[test]
fn versions_are_those_of_a_naive_evaluation() {
    let (replaced, long) = check(150, Traffic::Light, Plan::straight);
    assert!(replaced >= 30 && long >= 30, "only {replaced} replaced bursts, and {long} long ones");
}

#[test]
fn shortcuts_change_nothing() {
    check(50, Traffic::Light, crate::without_shortcuts);
}

#[test]
fn restarts_change_nothing() {
    check(120, Traffic::Light, Plan::interrupted);
}

#[test]
fn the_hits_of_a_busy_entity_are_found() {
    let plan = |rng: &mut Rng, trace: &Trace| {
        if rng.bool() { Plan::straight(rng, trace) } else { Plan::interrupted(rng, trace) }
    };
    let (replaced, _) = check(50, Traffic::Busy, plan);
    assert!(replaced >= 3, "only {replaced} replaced bursts");
}
