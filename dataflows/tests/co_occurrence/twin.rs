//! Random `co_occurrence` settings, and what they mean, one window at a time.

use std::collections::BTreeSet;

use corrflow_dataflows::runtime::SideInputs;
use corrflow_dataflows::{CoOccurrence, Setup, Time};
use fastrand::Rng;
use serde_json::{Map, json};

use crate::harness::{Cited, Kind, Match, Record, Said, Scope, Shape, Twin, pick};

#[derive(Debug)]
struct Role {
    min: Option<usize>,
    max: Option<usize>,
    weight: Option<f64>,
    distinct: bool,
}

#[derive(Debug)]
pub struct Settings {
    pub shape: Shape,
    roles: Vec<Role>,
    /// A function of a role's amounts.
    values: Vec<(&'static str, usize)>,
    /// The first value must be above this, or else below it.
    having: Option<(bool, f64)>,
    /// Whether `having` is written with arithmetic, so that a rolling window cannot decide it from sums.
    is_roundabout: bool,
    min_confidence: Option<f64>,
    max_evidence: Option<usize>,
}

impl Settings {
    pub fn random(rng: &mut Rng, kind: Kind) -> Self {
        let weighted = rng.bool();
        let role = |_| {
            let bounds = [(None, None), (Some(0), None), (Some(2), None), (None, Some(0)), (Some(1), Some(3))];
            let (min, max) = if rng.bool() { pick(rng, &bounds) } else { pick(rng, &bounds[..2]) };
            let weight = pick(rng, &[None, Some(0.01), Some(0.3), Some(0.5), Some(1.0)]).filter(|_| weighted);
            Role { min, max, weight, distinct: rng.u8(..4) == 0 }
        };
        let roles: Vec<_> = [(); 3].map(role).into_iter().take(rng.usize(1..=3)).collect();
        let value = |_| (pick(rng, &["count", "sum", "avg", "min", "max"]), rng.usize(..roles.len()));
        let values: Vec<_> = [(); 3].map(value).into_iter().take(rng.usize(..=3)).collect();
        Self {
            shape: Shape::random(rng, kind),
            having: (!values.is_empty() && rng.u8(..3) == 0).then(|| (rng.bool(), pick(rng, &[1.0, 2.0, 7.0]))),
            min_confidence: (weighted && rng.u8(..3) == 0).then(|| pick(rng, &[0.3, 0.51])),
            max_evidence: pick(rng, &[None, Some(1), Some(2), Some(5)]),
            is_roundabout: false,
            roles,
            values,
        }
    }

    /// Gives it a `having`, if it has a value.
    pub fn add_having(&mut self, rng: &mut Rng) {
        self.having = (!self.values.is_empty()).then(|| (rng.bool(), pick(rng, &[1.0, 2.0, 7.0])));
        self.is_roundabout = rng.bool();
    }

    /// Raises the bounds of some roles, so that the counts of a busy entity cross them again and again.
    pub fn raise_bounds(&mut self, rng: &mut Rng) {
        for role in self.roles.iter_mut().filter(|role| role.min != Some(0)) {
            let min = pick(rng, &[3, 5, 12, 30]);
            (role.min, role.max) = (Some(min), role.max.map(|max| min + max * 10));
        }
        self.having = self.having.map(|(above, bound)| (above, bound * pick(rng, &[1.0, 8.0])));
    }

    /// The events that count for `role`.
    fn counted<'a>(&self, role: usize, events: &[&'a Record]) -> Vec<&'a Record> {
        let mut seen = BTreeSet::new();
        let counts = |it: &&'a Record| !self.roles[role].distinct || it.field("card").is_some_and(|it| seen.insert(it));
        events.iter().copied().filter(|event| event.roles.contains(role)).filter(counts).collect()
    }

    pub fn judge(&self, events: &[&Record], end: Time) -> Option<Said> {
        let (said, passes) = self.describe(events, end);
        passes.then_some(said)
    }

    /// What a correlation would say of some events, and whether they pass the tests.
    pub fn describe(&self, events: &[&Record], end: Time) -> (Said, bool) {
        let groups: Vec<_> = (0..self.roles.len()).map(|role| self.counted(role, events)).collect();
        let (mut doubt, mut listed, mut passes) = (1.0, Vec::new(), true);
        for (index, (role, group)) in self.roles.iter().zip(&groups).enumerate() {
            let min = role.min.unwrap_or(if role.max.is_some() { 0 } else { 1 });
            passes &= (min..=role.max.unwrap_or(usize::MAX)).contains(&group.len());
            doubt *= (1.0 - role.weight.unwrap_or(0.0)).powf(group.len() as f64);
            listed.extend(group.iter().take(self.max_evidence.unwrap_or(20)).map(|event| (index, *event)));
        }
        let weighted = self.roles.iter().any(|role| role.weight.is_some());
        let confidence = if weighted { format!("{:.6}", 1.0 - doubt).parse().unwrap() } else { 1.0 };
        let values: Vec<_> = self.values.iter().map(|(function, role)| value(function, &groups[*role])).collect();
        let holds = |(above, bound)| values[0].is_some_and(|value| if above { value > bound } else { value < bound });
        passes &= confidence >= self.min_confidence.unwrap_or(0.0) && self.having.is_none_or(holds);
        listed.sort_by_key(|(role, event)| (event.position, *role));
        let evidence = listed.into_iter().map(|(role, event)| Cited::of(role, event)).collect();
        let counts = groups.iter().map(|group| Some(group.len() as u64)).collect();
        (Said { end, confidence, counts, values, evidence, has_gap: false }, passes)
    }
}

fn value(function: &str, events: &[&Record]) -> Option<f64> {
    let numbers = || events.iter().filter_map(|event| event.field("amount")?.parse::<f64>().ok());
    let sum = || numbers().reduce(|a, b| a + b);
    match function {
        "count" => Some(events.len() as f64),
        "sum" => sum(),
        "avg" => Some(sum()? / numbers().count() as f64),
        "min" => numbers().reduce(f64::min),
        _ => numbers().reduce(f64::max),
    }
}

impl Settings {
    pub fn scope_with(&self, sides: impl FnOnce(&mut Setup) -> SideInputs) -> Scope {
        let named = |(index, (function, role)): (usize, &(&str, usize))| {
            let field = if *function == "count" { "" } else { ".amount" };
            (format!("v{index}"), json!(format!("{function}($r{role}{field})")))
        };
        let first = if self.is_roundabout { "v0 + 0" } else { "v0" };
        let settings = json!({
            "window": self.shape.setting(),
            "values": self.values.iter().enumerate().map(named).collect::<Map<_, _>>(),
            "having": self.having.map(|(above, bound)| format!("{first} {} {bound}", if above { ">" } else { "<" })),
            "min_confidence": self.min_confidence,
            "max_evidence": self.max_evidence,
        });
        let role = |Role { min, max, weight, distinct }: &Role| json!({ "min": min, "max": max, "weight": weight, "distinct": distinct.then_some("card") });
        Scope::with_sides::<CoOccurrence>(settings, self.roles.iter().map(role).collect(), sides)
    }
}

impl Twin for Settings {
    fn scope(&self) -> Scope {
        self.scope_with(|_| SideInputs::default())
    }

    fn roles(&self) -> usize {
        self.roles.len()
    }

    fn scale(&self, rng: &mut Rng) -> (Time, Time) {
        (self.shape.origin(rng), self.shape.unit())
    }

    fn first_end(&self, time: Time) -> Time {
        self.shape.first_end(time)
    }

    fn rests_on_absence(&self) -> bool {
        self.roles.iter().any(|role| role.max.is_some()) && !matches!(self.shape, Shape::Global)
    }

    fn matches(&self, events: &[&Record]) -> Vec<Match> {
        let judge = |(start, end): (Time, Time)| {
            let [from, to] = [start, end].map(|edge| events.partition_point(|event| event.time() < edge));
            Some(Match { start, first_event: None, due: end, said: self.judge(&events[from..to], end)? })
        };
        self.shape.windows(events).into_iter().filter_map(judge).collect()
    }

    fn swallowed_by(&self, events: &[&Record], start: Time) -> Option<Time> {
        let sessions = matches!(self.shape, Shape::Session(_)).then(|| self.shape.windows(events))?;
        sessions.into_iter().find(|(from, to)| *from < start && start < *to).map(|(from, _)| from)
    }
}
