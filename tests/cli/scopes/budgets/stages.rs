//! A budget gives up no more than it must, in the order of its stages, and only for state that is the scope's.

use serde_json::{Value, json};

use super::INCOMPLETE;
use crate::support::handwritten::{columns, prepare, replay, source};

fn event(number: usize, at: usize, who: &str, kind: &str) -> Value {
    json!({ "id": format!("{number:036}"), "at": at, "seen": at, "who": who, "kind": kind })
}

fn pipeline(keys: &str, least: usize) -> String {
    let role = format!("{{ role = 'pay', source = 'log', where = \"kind = 'pay'\", min = {least} }}");
    source("log", "event_id = 'id'") + &format!("[scopes.s]\nentity = 'customer'\n{keys}\nevents = [{role}]\n")
}

#[test]
fn there_is_no_budget_unless_one_is_declared() {
    let scratch = replay(&pipeline("window = 'global'", 1), &[("log", &[event(0, 0, "ann", "pay")])]);
    let report: Value = serde_json::from_str(&scratch.run("corrflow status out --json").expect(0, &[]).stdout).unwrap();
    assert_eq!(report["scopes"][0].get("budget_bytes"), Some(&Value::Null));
}

#[test]
fn remembered_ids_count_against_no_budget() {
    let log: Vec<_> =
        (0..3000).map(|it| event(it, it / 10, "ann", if it % 20 == 0 { "pay" } else { "view" })).collect();
    let scratch = replay(&pipeline("window = { tumbling = '10s' }\nstate_budget = '2KiB'", 1), &[("log", &log)]);
    assert_eq!(columns(&scratch, "correlation.s", &["/counts/pay", "/gaps"]), ["5 -"; 30]);
    assert!(scratch.records("out/audit.jsonl").is_empty());
}

#[test]
fn state_that_passes_the_whole_budget_in_one_tick_is_shed_and_the_scope_goes_on() {
    // Each second has three budgets' worth of customers who come once, and two payments of a regular one.
    let who = |it: usize| if it % 200 < 2 { format!("regular{}", it / 200) } else { format!("c{it}") };
    let log: Vec<_> = (0..1000).map(|it| event(it, it / 200, &who(it), "pay")).collect();
    let scratch = prepare(&pipeline("window = { tumbling = '1m' }\nstate_budget = '8KiB'", 2), &[("log", &log)]);
    let said = scratch.run("corrflow replay p.toml --out out --workers 2").expect(1, &[]).stderr;
    assert_eq!(columns(&scratch, "audit", &["/action"]), ["warn", "shed", "shed", "shed", "shed"]);
    let mut found = columns(&scratch, "correlation.s", &["/entity"]);
    found.sort();
    assert_eq!(found, (0..5).map(|it| format!("regular{it}")).collect::<Vec<_>>());
    for record in &scratch.records("out/audit.jsonl")[1..] {
        let left = record["bytes"].as_u64().unwrap() - record["freed"].as_u64().unwrap();
        assert!((75..=85).contains(&(left * 100 / 8192)), "{record}");
    }
    let (last, shed) = (said.lines().last().unwrap(), scratch.records("out/dlq.shed.jsonl").len());
    assert!(last.contains(INCOMPLETE) && last.contains(&format!("scope `s` gave up {shed} events")), "{said}");
    assert_eq!(scratch.summary("out")["scopes"]["s"]["admitted"], 1000);
    scratch.run("corrflow bench p.toml").expect(1, &["Events a second", INCOMPLETE]);
}

#[test]
fn a_suspension_ends_when_the_state_behind_it_has_gone() {
    // The burst is too old to be shed by the time that it is measured.
    let burst = (0..30).map(|it| event(it, 0, "ann", "pay")).chain([event(30, 1, "ann", "view")]);
    let burst = burst.map(|mut it| {
        it["seen"] = 1.into();
        it
    });
    let log: Vec<_> = burst.chain((1..10).map(|it| event(30 + it, 5 * it, &format!("c{it}"), "pay"))).collect();
    let scratch = prepare(&pipeline("window = { after = '10s' }\nstate_budget = '2KiB'", 1), &[("log", &log)]);
    for (faults, workers) in [("", 1), ("small-rounds", 3)] {
        let command =
            format!("CORRFLOW_FAULT={faults} corrflow replay p.toml --out out --overwrite --workers {workers}");
        scratch.run(&command).expect(1, &["scope `s` gave up 3 events;"]);
        assert_eq!(columns(&scratch, "audit", &["/action"]), ["warn", "shed", "suspend", "resume", "relieved"]);
        let whole = (4..10).map(|it| format!("c{it} -"));
        let expected: Vec<_> = ["ann suspended".to_owned()].into_iter().chain(whole).collect();
        assert_eq!(columns(&scratch, "correlation.s", &["/entity", "/gaps/0/reason"]), expected);
    }
}
