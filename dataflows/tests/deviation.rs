//! `deviation` gives the versions of a naive evaluation, which keeps every window, however it is run.

mod harness;

use std::collections::BTreeMap;
use std::sync::Arc;

use corrflow_dataflows::{Deviation, Time};
use fastrand::Rng;
use harness::{Cited, Match, Plan, Record, Said, Scope, Shape, Trace, Traffic, Twin, expect, for_seeds, pick, run};
use serde_json::json;

#[derive(Debug)]
struct Role {
    measure: &'static str,
    direction: &'static str,
    threshold: f64,
    min_spread: Option<f64>,
}

#[derive(Debug)]
struct Settings {
    width: Time,
    /// In windows.
    horizon: i64,
    warm_up: usize,
    min_departures: usize,
    roles: Vec<Role>,
}

impl Settings {
    fn random(rng: &mut Rng) -> Self {
        let count = rng.usize(1..=2);
        let role = |_| Role {
            measure: pick(rng, &["count", "count", "sum(amount)", "max(amount)", "min(amount)"]),
            direction: pick(rng, &["above", "below", "both"]),
            threshold: pick(rng, &[0.1, 0.5, 1.0, 2.0]),
            min_spread: pick(rng, &[None, Some(0.0), Some(0.5)]),
        };
        let roles = (0..count).map(role).collect();
        let (width, horizon) = (pick(rng, &[1, 2, 5]), pick(rng, &[3, 8, 17, 40]));
        Self { width, horizon, warm_up: rng.usize(1..=3), min_departures: rng.usize(1..=count), roles }
    }

    fn observe(&self, role: usize, events: &[&Record]) -> Option<f64> {
        let own = || events.iter().filter(|event| event.roles.contains(role));
        let amounts = own().filter_map(|event| event.field("amount")?.parse::<f64>().ok());
        match self.roles[role].measure {
            "count" => Some(own().count() as f64),
            "sum(amount)" => amounts.reduce(|a, b| a + b),
            "max(amount)" => amounts.reduce(f64::max),
            _ => amounts.reduce(f64::min),
        }
    }

    /// Baseline, spread and score.
    fn figures(&self, role: usize, now: i64, windows: &BTreeMap<i64, Vec<&Record>>) -> Option<[f64; 3]> {
        let span = |window: i64| window.div_euclid((self.horizon + 15) / 16);
        let opens_span = |window: i64| windows.range(..window).all(|(earlier, _)| span(*earlier) != span(window));
        let first = windows.range(now - self.horizon..now).map(|(window, _)| *window).find(|it| opens_span(*it))?;
        let observe = |window| self.observe(role, windows.get(&window).map_or(&[], Vec::as_slice));
        let past = Some((first..now).filter_map(observe).collect::<Vec<_>>()).filter(|it| it.len() >= self.warm_up)?;
        let mean = past.iter().sum::<f64>() / past.len() as f64;
        let variance = past.iter().map(|it| (it - mean) * (it - mean)).sum::<f64>() / past.len() as f64;
        let floor = if self.roles[role].measure == "count" { 1.0 } else { mean.abs() * 0.05 };
        let spread = variance.sqrt().max(self.roles[role].min_spread.unwrap_or(floor));
        let score = Some((observe(now)? - mean) / spread).filter(|it| !it.is_nan()).unwrap_or(0.0);
        let [mean, spread] = [mean, spread].map(|it| format!("{it:.8e}").parse().unwrap());
        Some([mean, spread, (score.clamp(-1e3, 1e3) * 1e3).round() / 1e3])
    }

    fn judge(&self, now: i64, windows: &BTreeMap<i64, Vec<&Record>>) -> Option<Said> {
        let (events, mut departures, mut values, mut listed) = (&windows[&now], Vec::new(), Vec::new(), Vec::new());
        let mut counts = Vec::new();
        for (index, role) in self.roles.iter().enumerate() {
            let figures = self.figures(index, now, windows);
            values.push(self.observe(index, events));
            values.extend((0..3).map(|at| Some(figures?[at])));
            departures.extend(figures.map(|[.., score]| score).filter(|score| {
                role.direction != "below" && *score >= role.threshold
                    || role.direction != "above" && -score >= role.threshold
            }));
            let own = events.iter().filter(|event| event.roles.contains(index));
            counts.push(Some(own.clone().count() as u64));
            listed.extend(own.take(3).map(|event| (event.position, index, *event)));
        }
        values.insert(0, departures.iter().map(|it| it.abs()).reduce(f64::max));
        listed.sort_by_key(|(position, role, _)| (*position, *role));
        let doubt: f64 = departures.iter().map(|score| 1.0 / (1.0 + score * score)).product();
        (departures.len() >= self.min_departures).then(|| Said {
            has_gap: false,
            end: (now + 1) * self.width,
            confidence: format!("{:.6}", 1.0 - doubt).parse().unwrap(),
            counts,
            values,
            evidence: listed.into_iter().map(|(_, role, event)| Cited::of(role, event)).collect(),
        })
    }
}

impl Twin for Settings {
    fn scope(&self) -> Scope {
        let settings = json!({
            "window": Shape::Tumbling(self.width).setting(),
            "horizon": format!("{}us", self.horizon * self.width),
            "warm_up": self.warm_up,
            "min_departures": self.min_departures,
            "max_evidence": 3,
        });
        let role = |Role { measure, direction, threshold, min_spread }: &Role| json!({ "measure": measure, "direction": direction, "threshold": threshold, "min_spread": min_spread });
        Scope::new::<Deviation>(settings, self.roles.iter().map(role).collect())
    }

    fn roles(&self) -> usize {
        self.roles.len()
    }

    fn scale(&self, rng: &mut Rng) -> (Time, Time) {
        (Shape::Tumbling(self.width).origin(rng), 1)
    }

    fn first_end(&self, time: Time) -> Time {
        Shape::Tumbling(self.width).first_end(time)
    }

    fn rests_on_absence(&self) -> bool {
        self.roles.iter().any(|role| role.direction != "above")
    }

    fn matches(&self, events: &[&Record]) -> Vec<Match> {
        let mut windows = BTreeMap::<_, Vec<_>>::new();
        events.iter().for_each(|event| windows.entry(event.time().div_euclid(self.width)).or_default().push(*event));
        let judge = |now: &i64| {
            let said = self.judge(*now, &windows)?;
            Some(Match { start: now * self.width, first_event: None, due: said.end, said })
        };
        windows.keys().filter_map(judge).collect()
    }
}

fn check(seeds: u64, plan: fn(&mut Rng, &Trace) -> Plan) {
    let (mut cases, mut with_output) = (0, 0);
    for_seeds(seeds, |rng| {
        let (settings, withdrawals) = (Settings::random(rng), rng.bool());
        let traffic = if rng.u8(..25) == 0 { Traffic::Busy } else { Traffic::Light };
        let trace = Arc::new(Trace::random(rng, &settings, traffic, withdrawals));
        let (plan, expected) = (plan(rng, &trace), expect(&settings, &trace));
        run(&settings.scope(), &trace, &plan).assert_is(&expected, &(&settings, trace.emit, trace.lateness, &plan));
        cases += 1;
        with_output += u64::from(!expected.lines.is_empty());
    });
    assert!(with_output >= cases / 4, "only {with_output} of {cases} traces have a correlation");
}

#[test]
fn versions_are_those_of_a_naive_evaluation() {
    check(80, Plan::straight);
}

#[test]
fn restarts_change_nothing() {
    check(120, Plan::interrupted);
}
