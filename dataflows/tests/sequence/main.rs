//! `sequence` gives the versions of a naive evaluation, however it is run.

mod cost;
#[path = "../harness/mod.rs"]
mod harness;
mod twin;

use std::sync::Arc;

use fastrand::Rng;
use harness::{Plan, Trace, Traffic, Twin, expect, for_seeds, run};
use twin::Settings;

/// `withdrawing` is the share of the traces that have withdrawals.
fn check(seeds: u64, traffic: Traffic, withdrawing: f64, plan: fn(&mut Rng, &Trace) -> Plan) {
    let (mut cases, mut with_output) = (0, 0);
    for_seeds(seeds, |rng| {
        let settings = Settings::random(rng);
        let withdrawals = rng.f64() < withdrawing;
        let trace = Arc::new(Trace::random(rng, &settings, traffic, withdrawals));
        let (plan, expected) = (plan(rng, &trace), expect(&settings, &trace));
        let scope = settings.scope();
        run(&scope, &trace, &plan).assert_is(&expected, &(&settings, trace.emit, trace.lateness, &plan));
        cases += 1;
        with_output += u64::from(!expected.lines.is_empty());
    });
    assert!(with_output >= cases / 4, "only {with_output} of {cases} traces have a correlation");
}

#[test]
fn versions_are_those_of_a_naive_evaluation() {
    check(300, Traffic::Light, 0.3, Plan::straight);
}

#[test]
fn shortcuts_change_nothing() {
    check(150, Traffic::Light, 0.5, |rng, trace| {
        let mut plan = Plan::straight(rng, trace);
        plan.shortcuts = false;
        plan
    });
}

#[test]
fn restarts_change_nothing() {
    check(300, Traffic::Light, 0.5, Plan::interrupted);
}

#[test]
fn a_busy_entity_is_followed_right() {
    check(
        50,
        Traffic::Busy,
        0.3,
        |rng, trace| {
            if rng.bool() { Plan::straight(rng, trace) } else { Plan::interrupted(rng, trace) }
        },
    );
}
