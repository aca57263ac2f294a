//! `sequence` gives the versions of a naive evaluation, however it is run.

mod cost;
#[path = "../harness/mod.rs"]
mod harness;
mod twin;

use std::collections::BTreeMap;
use std::sync::Arc;

use corrflow_dataflows::runtime::Status;
use fastrand::Rng;
use harness::{Outcome, Plan, Trace, Traffic, Twin, expect, for_seeds, pick, run};
use twin::Settings;

/// `withdrawing` is the share of the traces that have withdrawals.
fn check(seeds: u64, traffic: Traffic, choices: bool, withdrawing: f64, plan: fn(&mut Rng, &Trace) -> Plan) {
    let (mut cases, mut with_output) = (0, 0);
    for_seeds(seeds, |rng| {
        let settings = Settings::random(rng, choices);
        let withdrawals = rng.f64() < withdrawing;
        let trace = Arc::new(Trace::random(rng, &settings, traffic, withdrawals));
        let (plan, expected) = (plan(rng, &trace), expect(&settings, &trace));
        // Few traces have a match of so many steps, and the others show little.
        if choices && expected.lines.is_empty() && rng.u8(..8) > 0 {
            return;
        }
        let scope = settings.scope();
        run(&scope, &trace, &plan).assert_is(&expected, &(&settings, trace.emit, trace.lateness, &plan));
        cases += 1;
        with_output += u64::from(!expected.lines.is_empty());
    });
    assert!(with_output >= cases / 4, "only {with_output} of {cases} traces have a correlation");
}

#[test]
fn versions_are_those_of_a_naive_evaluation() {
    check(300, Traffic::Light, false, 0.3, Plan::straight);
}

#[test]
fn shortcuts_change_nothing() {
    check(150, Traffic::Light, false, 0.5, |rng, trace| {
        let mut plan = Plan::straight(rng, trace);
        plan.shortcuts = false;
        plan
    });
}

#[test]
fn restarts_change_nothing() {
    check(300, Traffic::Light, false, 0.5, Plan::interrupted);
}

#[test]
fn a_busy_entity_is_followed_right() {
    check(50, Traffic::Busy, false, 0.3, |rng, trace| {
        if rng.bool() { Plan::straight(rng, trace) } else { Plan::interrupted(rng, trace) }
    });
}

#[test]
fn every_event_is_tried_for_a_step_that_a_later_one_reads() {
    check(800, Traffic::Light, true, 0.3, |rng, trace| {
        if rng.bool() { Plan::straight(rng, trace) } else { Plan::interrupted(rng, trace) }
    });
}

/// Following every choice by itself would take too long here, so the measure is a run that has all events at once.
#[test]
fn a_busy_entity_with_choices_has_the_same_finals_and_gaps_in_any_order_of_arrival() {
    let (mut marked, mut plain) = (0, 0);
    for_seeds(25, |rng| {
        let mut settings = Settings::random(rng, true);
        settings.max_skipped = pick(rng, &[None, Some(3), Some(16), Some(40)]);
        let withdrawals = rng.bool();
        let mut at_once = Trace::random(&mut rng.clone(), &settings, Traffic::Busy, withdrawals);
        at_once.ticks[0].updates = at_once.ticks.iter_mut().flat_map(|it| std::mem::take(&mut it.updates)).collect();
        let (at_once, trace) = (Arc::new(at_once), Arc::new(Trace::random(rng, &settings, Traffic::Busy, withdrawals)));
        let scope = settings.scope();
        let outcome = run(&scope, &trace, &Plan::straight(rng, &trace));
        run(&scope, &trace, &Plan::interrupted(rng, &trace)).assert_is(&outcome, &settings);
        let finals = |outcome: Outcome| {
            let lines = outcome.lines.into_iter().filter(|line| line.status == Status::Final);
            (BTreeMap::from_iter(lines.map(|line| (line.identity, line.said))), outcome.undecided)
        };
        let expected = finals(run(&scope, &at_once, &Plan::straight(rng, &at_once)));
        assert_eq!(finals(outcome), expected, "{settings:?}");
        marked += expected.0.values().filter(|said| said.has_gap).count();
        plain += expected.0.values().filter(|said| !said.has_gap).count();
    });
    assert!(marked > 0 && plain > 0, "{marked} finals with a gap, {plain} without");
}
