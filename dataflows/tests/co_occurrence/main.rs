//! `co_occurrence` gives the versions of a naive evaluation, for every kind of window and however it is run.

#[path = "../harness/mod.rs"]
mod harness;
mod rolling;
mod sessions;
mod sides;
mod twin;

use std::sync::Arc;

use fastrand::Rng;
use harness::{Kind, Plan, Trace, Traffic, Twin, expect, for_seeds, run};
use twin::Settings;

/// `withdrawing` is the share of the traces that have withdrawals.
fn check(kind: Kind, seeds: u64, traffic: Traffic, withdrawing: f64, plan: fn(&mut Rng, &Trace) -> Plan) {
    let (mut cases, mut with_output) = (0, 0);
    for_seeds(seeds, |rng| {
        let settings = Settings::random(rng, kind);
        let withdrawals = rng.f64() < withdrawing && kind != Kind::Global;
        let trace = Arc::new(Trace::random(rng, &settings, traffic, withdrawals));
        let (plan, expected) = (plan(rng, &trace), expect(&settings, &trace));
        run(&settings.scope(), &trace, &plan).assert_is(&expected, &(&settings, trace.emit, trace.lateness, &plan));
        cases += 1;
        with_output += u64::from(!expected.lines.is_empty());
    });
    assert!(with_output >= cases / 4, "only {with_output} of {cases} traces have a correlation");
}

fn without_shortcuts(rng: &mut Rng, trace: &Trace) -> Plan {
    let mut plan = Plan::straight(rng, trace);
    plan.shortcuts = false;
    plan
}

macro_rules! properties {
    ($($name:ident: $kind:expr, $seeds:expr;)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn versions_are_those_of_a_naive_evaluation() {
                check($kind, $seeds, Traffic::Light, 0.0, Plan::straight);
            }

            #[test]
            fn shortcuts_change_nothing() {
                check($kind, $seeds / 2, Traffic::Light, 0.5, without_shortcuts);
            }

            #[test]
            fn restarts_change_nothing() {
                check($kind, $seeds, Traffic::Light, 0.5, Plan::interrupted);
            }

            #[test]
            fn a_busy_entity_is_summed_up_right() {
                check($kind, $seeds / 5, Traffic::Busy, 0.3, |rng, trace| {
                    if rng.bool() { Plan::straight(rng, trace) } else { Plan::interrupted(rng, trace) }
                });
            }
        }
    )*};
}

properties! {
    tumbling: Kind::Tumbling, 40;
    days: Kind::Days, 20;
    sliding: Kind::Sliding, 30;
    session: Kind::Session, 80;
    around: Kind::Around, 30;
    global: Kind::Global, 20;
}

#[test]
fn withdrawn_events_never_happened() {
    for kind in [Kind::Tumbling, Kind::Days, Kind::Sliding, Kind::Around] {
        check(kind, 20, Traffic::Light, 1.0, Plan::straight);
    }
}

#[test]
fn withdrawals_take_sessions_apart() {
    check(Kind::Session, 80, Traffic::Light, 1.0, Plan::straight);
}
