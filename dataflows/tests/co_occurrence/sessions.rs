//! Histories of a session that random traces seldom reach.

use std::sync::Arc;

use corrflow_dataflows::runtime::Status::{Confirmed, Final, Provisional, Retracted};
use corrflow_dataflows::runtime::{Emit, Sign};
use corrflow_dataflows::{CoOccurrence, Position, Roles, Time};
use serde_json::json;

use crate::harness::{Plan, Record, Scope, Trace, for_seeds, run};

fn update(sign: Sign, time: Time, role: usize) -> (Sign, Record) {
    let position = Position { time, source: 0, tie: Default::default(), partition: 0, offset: time as u64 };
    (sign, Record { position, entity: "c".into(), roles: Roles::default().with(role), id: None, fields: [].into() })
}

#[test]
fn version_numbers_go_on_when_a_withdrawn_session_is_built_up_again() {
    let scope = Scope::new::<CoOccurrence>(json!({ "window": { "session": "10us" } }), vec![json!({}); 2]);
    // With a long lateness, the session is first swept well after its first end is settled.
    for lateness in [0, 200] {
        let mut script = vec![
            (vec![update(Sign::Add, 0, 0), update(Sign::Add, 1, 1)], 0),
            (vec![update(Sign::Withdraw, 0, 0), update(Sign::Withdraw, 1, 1)], 0),
        ];
        script.extend((0..400).step_by(8).map(|time| (vec![update(Sign::Add, time, 0)], time)));
        script.push((vec![update(Sign::Add, 400, 1)], 400));
        let trace = Arc::new(Trace::scripted(Emit::Early, lateness, script));
        for_seeds(6, |rng| {
            let plan = if rng.bool() { Plan::straight(rng, &trace) } else { Plan::interrupted(rng, &trace) };
            let history: Vec<_> = run(&scope, &trace, &plan).lines.iter().map(|it| (it.number, it.status)).collect();
            assert_eq!(history, [(1, Provisional), (2, Retracted), (3, Provisional), (4, Final)]);
        });
    }
}

#[test]
fn a_session_that_has_opened_again_is_revised_after_a_restart() {
    let scope = Scope::new::<CoOccurrence>(json!({ "window": { "session": "10us" } }), vec![json!({})]);
    let at = |time| vec![update(Sign::Add, time, 0)];
    let script = vec![(at(0), 10), (at(9), 10), (at(11), 11), (at(12), 12), (at(13), 13)];
    let trace = Arc::new(Trace::scripted(Emit::OnClose, 50, script));
    for_seeds(12, |rng| {
        let history = run(&scope, &trace, &Plan::interrupted(rng, &trace)).lines;
        let statuses: Vec<_> = history.iter().map(|it| it.status).collect();
        assert_eq!(statuses, [Confirmed, Provisional, Provisional, Provisional, Provisional, Final]);
    });
}
