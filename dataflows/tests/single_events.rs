//! `single_event` and `first_seen` give the versions of a naive evaluation, which keeps every event, however they are
//! run.

mod harness;

use std::sync::Arc;

use corrflow_dataflows::runtime::Status;
use corrflow_dataflows::{FirstSeen, INFINITY, Position, SingleEvent, Time};
use fastrand::Rng;
use harness::{Cited, Match, Plan, Record, Said, Scope, Trace, Traffic, Twin, expect, for_seeds, pick, run};
use serde_json::{Value, json};

#[derive(Debug)]
enum Operator {
    SingleEvent { has_fixed_events: bool },
    FirstSeen(Memory),
}

#[derive(Debug)]
struct Memory {
    horizon: Time,
    learning: Time,
    learning_until: Option<Time>,
    /// The field of each role's value.
    values: Vec<&'static str>,
}

#[derive(Debug)]
struct Settings {
    operator: Operator,
    roles: usize,
    /// Whether it has a `having` on the first role's amount.
    needs_amount: bool,
}

/// 2001-09-09T01:46:40Z.
const ORIGIN: Time = 1_000_000_000_000_000;

impl Memory {
    fn random(rng: &mut Rng, roles: usize) -> Self {
        Self {
            horizon: pick(rng, &[1, 3, 8, 20, 90]),
            learning: pick(rng, &[0, 0, 1, 4, 10, 30]),
            learning_until: pick(rng, &[None, None, Some(ORIGIN + 15)]),
            values: (0..roles).map(|_| pick(rng, &["card", "card", "amount"])).collect(),
        }
    }

    fn values<'a>(&self, event: &'a Record) -> Vec<&'a str> {
        event.roles.iter().filter_map(|role| event.field(self.values[role])).collect()
    }

    /// The values that are new in an event, or none while the entity learns.
    fn new_values<'a>(&self, events: &[&'a Record], index: usize) -> Vec<&'a str> {
        let known_at = |index: usize| {
            let time = events[index].time();
            events[..index].iter().filter(move |it| it.time() > time - self.horizon).flat_map(|it| self.values(it))
        };
        let time = events[index].time();
        let starts_learning = |at: usize| {
            time < events[at].time() + self.learning
                && !self.values(events[at]).is_empty()
                && known_at(at).next().is_none()
        };
        let mut new = self.values(events[index]);
        new.retain(|value| known_at(index).all(|known| known != *value));
        let is_learning = || self.learning_until.is_some_and(|until| time < until) || (0..=index).any(starts_learning);
        if new.is_empty() || is_learning() { Vec::new() } else { new }
    }
}

impl Twin for Settings {
    fn scope(&self) -> Scope {
        let having = self.needs_amount.then_some("top > 0");
        let mut settings = json!({ "values": { "top": "max($r0.amount)" }, "having": having });
        let mut roles: Vec<Value> = vec![json!({ "weight": 0.5 }); self.roles];
        match &self.operator {
            Operator::SingleEvent { has_fixed_events: true } => Scope::of_fixed_events::<SingleEvent>(settings, roles),
            Operator::SingleEvent { .. } => Scope::new::<SingleEvent>(settings, roles),
            Operator::FirstSeen(Memory { horizon, learning, learning_until, values }) => {
                settings["horizon"] = format!("{horizon}us").into();
                settings["learning"] = format!("{learning}us").into();
                settings["learning_until"] = learning_until.map(|time| time.to_string()).into();
                roles.iter_mut().zip(values).for_each(|(role, value)| role["value"] = (*value).into());
                Scope::new::<FirstSeen>(settings, roles)
            }
        }
    }

    fn roles(&self) -> usize {
        self.roles
    }

    fn scale(&self, rng: &mut Rng) -> (Time, Time) {
        match self.operator {
            Operator::SingleEvent { .. } => (pick(rng, &[-2_000_000, ORIGIN]), pick(rng, &[1, 250_000])),
            Operator::FirstSeen(_) => (pick(rng, &[-20, ORIGIN, ORIGIN]), 1),
        }
    }

    fn first_end(&self, time: Time) -> Time {
        if self.is_final_on_arrival() { INFINITY } else { time + 1 }
    }

    fn rests_on_absence(&self) -> bool {
        false
    }

    fn is_final_on_arrival(&self) -> bool {
        matches!(self.operator, Operator::SingleEvent { has_fixed_events: true })
    }

    fn matches(&self, events: &[&Record]) -> Vec<Match> {
        let find = |(index, event): (usize, &&Record)| {
            let top = event.field("amount").filter(|_| event.roles.contains(0)).and_then(|it| it.parse::<f64>().ok());
            let is_old = matches!(&self.operator, Operator::FirstSeen(it) if it.new_values(events, index).is_empty());
            if is_old || self.needs_amount && top.is_none_or(|top| top <= 0.0) {
                return None;
            }
            let said = Said {
                end: event.time() + 1,
                confidence: 1.0 - 0.5_f64.powi(event.roles.iter().count() as i32),
                counts: (0..self.roles).map(|role| Some(event.roles.contains(role).into())).collect(),
                values: vec![top],
                evidence: event.roles.iter().map(|role| Cited::of(role, event)).collect(),
                has_gap: false,
            };
            Some(Match { start: event.time(), first_event: Some(event.position), due: said.end, said })
        };
        events.iter().enumerate().filter_map(find).collect()
    }

    fn displaced_by(&self, events: &[&Record], first: Position) -> Option<Position> {
        let Operator::FirstSeen(memory) = &self.operator else { return None };
        let own = events.iter().position(|event| event.position == first)?;
        let takes_its_place = |index: &usize| {
            events[*index].time() > first.time - memory.horizon
                && memory.new_values(events, *index).iter().any(|value| memory.values(events[own]).contains(value))
        };
        (0..own).find(takes_its_place).map(|index| events[index].position)
    }
}

/// Returns how many versions have each status, and how many retractions name a replacement.
fn check(seeds: u64, operator: fn(&mut Rng, usize) -> Operator, plan: fn(&mut Rng, &Trace) -> Plan) -> [usize; 5] {
    let mut seen = [0; 5];
    for_seeds(seeds, |rng| {
        let roles = rng.usize(1..=2);
        let settings = Settings { operator: operator(rng, roles), roles, needs_amount: rng.u8(..4) == 0 };
        let withdrawals = rng.bool() && !settings.is_final_on_arrival();
        let traffic = if rng.u8(..30) == 0 { Traffic::Busy } else { Traffic::Light };
        let trace = Arc::new(Trace::random(rng, &settings, traffic, withdrawals));
        let (mut plan, mut expected) = (plan(rng, &trace), expect(&settings, &trace));
        plan.shortcuts &= rng.u8(..4) > 0;
        let mut outcome = run(&settings.scope(), &trace, &plan);
        // The twin does not know which of an event's two values was the new one before it was retracted.
        if matches!(&settings.operator, Operator::FirstSeen(it) if it.values.first() != it.values.last()) {
            expected.lines.iter_mut().chain(&mut outcome.lines).for_each(|line| line.replaced_by = None);
        }
        outcome.assert_is(&expected, &(&settings, trace.emit, trace.lateness, &plan));
        for line in &expected.lines {
            seen[line.status as usize] += 1;
            seen[4] += usize::from(line.replaced_by.is_some());
        }
    });
    seen
}

#[test]
fn an_event_that_nothing_can_change_is_final_in_its_tick_however_late_it_is() {
    let fixed = |_: &mut Rng, _| Operator::SingleEvent { has_fixed_events: true };
    for plan in [Plan::straight, Plan::interrupted] {
        let seen = check(40, fixed, plan);
        assert!(seen[Status::Final as usize] > 0 && seen.iter().sum::<usize>() == seen[Status::Final as usize]);
    }
}

#[test]
fn an_event_that_can_be_withdrawn_has_the_ordinary_statuses() {
    let revisable = |_: &mut Rng, _| Operator::SingleEvent { has_fixed_events: false };
    for plan in [Plan::straight, Plan::interrupted] {
        assert!(!check(40, revisable, plan)[..4].contains(&0));
    }
}

fn first_seen(rng: &mut Rng, roles: usize) -> Operator {
    Operator::FirstSeen(Memory::random(rng, roles))
}

#[test]
fn firsts_are_those_of_a_naive_evaluation() {
    assert!(!check(150, first_seen, Plan::straight).contains(&0));
}

#[test]
fn restarts_change_no_first() {
    assert!(!check(150, first_seen, Plan::interrupted).contains(&0));
}
