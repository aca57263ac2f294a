//! Running values and gauges agree with the totals of the same events.

use std::sync::Arc;

use fastrand::Rng;

use super::{Gauges, Having, RunningHaving, ScoreSettings, Scoring};
use crate::event::{Event, Position, Roles, Sign, push_text};
use crate::module::{Setup, ValueTest};

/// They are named `v0`, `v1` and so on. Gauges can decide the first eight.
const VALUES: [&str; 10] = [
    "count($r)",
    "sum($r.x)",
    "avg($r.x)",
    "min($r.x)",
    "max($r.x)",
    "median($r.x)",
    "percentile($r.x, 90)",
    "percentile($r.x, 12.5)",
    "min_share($r.x)",
    "max_share($r.x)",
];
const ORDINARY: [&str; 9] = ["1", "1.0", "2", "-3", "0.1", "7", "7", "n/a", ""];
const EXTREME: [&str; 6] = ["1e-30", "-1e-30", "0.30000000000000004", "9e18", "1e308", "1e999"];

fn scoring(having: &str) -> Arc<Scoring> {
    let named = VALUES.iter().enumerate().map(|(index, value)| (format!("v{index}"), *value));
    let values = serde_json::from_value(named.collect()).unwrap();
    let settings =
        ScoreSettings { values, having: Some(Having(having.into())), min_confidence: None, max_evidence: None };
    let mut setup = Setup::default();
    let scoring = Scoring::configure(settings, &[("r", None)], &mut setup);
    assert_eq!(setup.finish().1, []);
    Arc::new(scoring)
}

fn event(rng: &mut Rng) -> Event {
    let texts = if rng.u8(..8) == 0 { &EXTREME[..] } else { &ORDINARY };
    let mut cells = Vec::new();
    ["", texts[rng.usize(..texts.len())]].iter().for_each(|text| push_text(&mut cells, text.as_bytes()));
    Event { position: Position::LEAST, roles: Roles::default().with(0), cells: cells.into() }
}

fn values(scoring: &Scoring, events: &[Event]) -> super::Values {
    scoring.aggregates.values(&scoring.aggregates.total(events.iter().map(|event| (event, 0))))
}

#[test]
fn running_values_are_those_of_the_totals_whatever_has_come_and_gone() {
    let (scoring, mut rng) = (scoring("v0 > 0"), Rng::with_seed(1));
    let (mut running, mut held) = (RunningHaving::new(&scoring), Vec::new());
    for _ in 0..2_000 {
        if rng.usize(..12) < held.len() {
            running.change(&held.swap_remove(rng.usize(..held.len())), 0, Sign::Withdraw);
        } else {
            held.push(event(&mut rng));
            running.change(&held[held.len() - 1], 0, Sign::Add);
        }
        assert_eq!(running.values(), values(&scoring, &held));
    }
}

fn condition(rng: &mut Rng, depth: u8) -> String {
    let value = format!("v{}", rng.usize(..8));
    let bound = rng.choice(["0", "1", "2", "4.5", "7", "-3", "0.3", "1e-30", "9e18"]).unwrap();
    let sign = rng.choice(["<", "<=", "=", "<>", ">=", ">"]).unwrap();
    match rng.u8(..if depth == 0 { 3 } else { 6 }) {
        0 => format!("{value} {sign} {bound}"),
        1 => format!("{bound} {sign} {value}"),
        2 => format!("{value} BETWEEN 1 AND {bound}"),
        3 => format!("NOT ({})", condition(rng, depth - 1)),
        join => {
            format!("({} {} {})", condition(rng, depth - 1), ["AND", "OR"][usize::from(join) - 4], condition(rng, 0))
        }
    }
}

#[test]
fn gauges_mostly_decide_and_are_never_wrong_about_any_window_within_their_bounds() {
    let (mut rng, mut decided) = (Rng::with_seed(2), 0);
    for _ in 0..3_000 {
        let having = condition(&mut rng, 2);
        let scoring = scoring(&having);
        let gauges = Gauges::new(&scoring);
        let events: Vec<_> = (0..rng.usize(1..6)).map(|_| event(&mut rng)).collect();
        let windows = [&events[..], &events[1..]].map(|events| {
            let mut sums = vec![0; gauges.sums()];
            events.iter().for_each(|event| gauges.add(event, 0, &mut sums));
            (sums, scoring.threshold.having_holds(&values(&scoring, events)))
        });
        let bound = |pick: fn(i128, i128) -> i128| {
            Vec::from_iter(windows[0].0.iter().zip(&windows[1].0).map(|(one, other)| pick(*one, *other)))
        };
        for (sums, holds) in &windows {
            let verdicts = [gauges.verdict(sums, sums), gauges.verdict(&bound(i128::min), &bound(i128::max))];
            assert!(!verdicts.contains(&Some(!holds)), "{having} of {events:?}");
            decided += usize::from(verdicts[0].is_some());
        }
    }
    assert!(decided > 4_500, "only {decided} of 6,000 windows were decided");
}
