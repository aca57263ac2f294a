//! State budgets, what a scope says of what it gave up, and computing a stretch again.

mod stages;
#[cfg(feature = "state")]
mod upgrade;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::support::handwritten::{columns, prepare, replay, source};
use crate::support::{Scratch, finals};

const INCOMPLETE: &str = "the results are incomplete";

const ROLES: &str = r#"events = [
  { role = "pay", source = "log", where = "kind = 'pay'" },
  { role = "call", source = "log", where = "kind = 'call'" },
]"#;

/// Each has the name of its window, and `roomy` is `tumbling` without a budget.
const SCOPES: [(&str, &str); 8] = [
    ("tumbling", "window = { tumbling = '40s' }\nemit = 'early'"),
    ("sliding", "window = { sliding = '40s', every = '20s' }"),
    ("session", "window = { session = '5s' }"),
    ("rolling", "window = { rolling = '20s' }"),
    ("around", "window = { before = '30s' }"),
    ("sequence", "operator = 'sequence'\nwithin = '30s'"),
    ("global", "window = 'global'"),
    ("roomy", "window = { tumbling = '40s' }\nemit = 'early'"),
];

/// A calm stretch, a crowd of entities that come once, and calm again. `ann` pays and calls throughout.
fn crowded(budget: &str) -> Scratch {
    let mut random = fastrand::Rng::with_seed(1);
    let log =
        (0..200).flat_map(|second| (0..if (60..130).contains(&second) { 6 } else { 1 }).map(move |nth| (second, nth)));
    let event = |(second, nth): (i64, i64)| {
        let who = if nth == 0 { "ann".to_owned() } else { format!("c{}", random.u32(..1500)) };
        let (at, kind) = (second - random.i64(0..3), ["pay", "call"][random.usize(..2)]);
        json!({ "id": format!("{second}-{nth}"), "at": at, "seen": second, "who": who, "kind": kind })
    };
    let scope = |(name, keys): (&str, &str)| {
        let budget = if name == "roomy" { String::new() } else { format!("state_budget = '{budget}'") };
        format!("[scopes.{name}]\nentity = 'customer'\nallowed_lateness = '10s'\n{budget}\n{keys}\n{ROLES}\n")
    };
    let pipeline = "checkpoint_interval = '0s'\n".to_owned()
        + &source("log", "event_id = 'id'\ndedup_window = '10s'")
        + &SCOPES.map(scope).concat();
    prepare(&pipeline, &[("log", &log.map(event).collect::<Vec<_>>())])
}

fn of_scope(scratch: &Scratch, file: &str, scope: &str) -> Vec<Value> {
    scratch.records(file).into_iter().filter(|record| record["scope"] == scope).collect()
}

fn actions(scratch: &Scratch, scope: &str) -> Vec<String> {
    let mut actions: Vec<_> = of_scope(scratch, "out/audit.jsonl", scope)
        .iter()
        .map(|it| it["action"].as_str().unwrap().to_owned())
        .collect();
    actions.dedup();
    actions
}

#[test]
fn dlq_list_shows_what_was_shed() {
    let scratch = crowded("20KiB");
    scratch.run("corrflow replay p.toml --out out").expect(1, &[INCOMPLETE]);
    let shed = of_scope(&scratch, "out/dlq.shed.jsonl", "tumbling");
    let table = scratch.run("corrflow dlq list --out out --scope tumbling --reason state_shed").expect(0, &[]).stdout;
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[1], ["dlq.shed", "log", "tumbling", "state_shed", &shed.len().to_string(), "0"]);
    assert!(rows[2][0].contains(&format!("\"id\":{}", shed[0]["id"])), "{table}");
    let listed = scratch.run("corrflow dlq list --out out --output dlq.shed --json").expect(0, &[]).stdout;
    assert_eq!(listed.lines().count(), scratch.records("out/dlq.shed.jsonl").len());
}

#[test]
fn a_scope_warns_sheds_the_least_promising_and_accounts_for_every_event() {
    let (scratch, ample) = (crowded("20KiB"), crowded("1GiB"));
    scratch
        .run("corrflow replay p.toml --out out --workers 2")
        .expect(1, &["80% of its state_budget", "`global` is suspended"]);
    ample.run("corrflow replay p.toml --out out").expect(0, &[]);
    assert_eq!(actions(&scratch, "tumbling")[..2], ["warn", "shed"]);
    assert_eq!(actions(&scratch, "tumbling").last().unwrap(), "relieved");
    assert_eq!(actions(&scratch, "global"), ["warn", "shed", "suspend"]);
    assert_eq!(scratch.records("out/correlation.roomy.jsonl"), ample.records("out/correlation.roomy.jsonl"));

    for (scope, _) in &SCOPES[..7] {
        let (shed, summary) =
            (of_scope(&scratch, "out/dlq.shed.jsonl", scope), &scratch.summary("out")["scopes"][scope]);
        let ids: BTreeSet<_> = shed.iter().map(|it| it["id"].as_str().unwrap()).collect();
        assert!(!ids.is_empty() && ids.len() == shed.len(), "{scope}");
        assert_eq!(summary["shed"].as_u64().unwrap() + summary["shed_from_state"].as_u64().unwrap(), ids.len() as u64);
        assert!(shed.iter().all(|it| it["entity"] != "ann"), "{scope} shed an entity that has a correlation");

        // What is not recorded was used: the finals are those of the other events, and only those that say so differ.
        let kept: Vec<_> =
            scratch.records("log.jsonl").into_iter().filter(|it| !ids.contains(it["id"].as_str().unwrap())).collect();
        ample.write("log.jsonl", crate::support::handwritten::lines(&kept));
        ample.run("corrflow replay p.toml --out kept --overwrite --batch").expect(0, &[]);
        let file = |out: &str| format!("{out}/correlation.{scope}.jsonl");
        let said = |records| finals(records).values().map(Value::to_string).collect::<BTreeSet<_>>();
        // An event may have been in a final window before it was shed from the later ones.
        let cites_shed =
            |it: &Value| it["evidence"].as_array().unwrap().iter().any(|it| ids.contains(it["id"].as_str().unwrap()));
        let untouched = scratch.records(&file("out")).into_iter().filter(|it| !cites_shed(it)).collect();
        assert_eq!(said(untouched), said(ample.records(&file("kept"))), "{scope}");
        let (whole, gapped): (Vec<_>, Vec<_>) =
            scratch.records(&file("out")).into_iter().partition(|it| it.get("gaps").is_none());
        assert!(said(whole).is_subset(&said(ample.records(&file("out")))) && !gapped.is_empty(), "{scope}");
    }
}

#[test]
fn shedding_writes_the_same_bytes_for_any_workers_rounds_and_crashes() {
    let scratch = crowded("20KiB");
    scratch.run("corrflow replay p.toml --out plain --workers 1").expect(1, &[INCOMPLETE]);
    let spilling = if cfg!(feature = "state") { "tiny-memory" } else { "" };
    for fault in ["", "small-rounds", "no-shortcuts", spilling] {
        scratch
            .run(&format!("CORRFLOW_FAULT={fault} corrflow replay p.toml --out out --overwrite --workers 3"))
            .expect(1, &[INCOMPLETE]);
        assert_eq!(scratch.tree("out"), scratch.tree("plain"), "{fault}");
    }
    if cfg!(feature = "state") {
        let attempt = |run: usize| {
            let command = format!("corrflow replay p.toml --out resumed --state state --workers {}", run % 3 + 1);
            scratch.run(&format!("CORRFLOW_FAULT=small-rounds,after-checkpoint:{} {command}", run % 5 + 1))
        };
        let (runs, ended) = (0..).map(|run| (run, attempt(run))).find(|(_, ended)| ended.status.is_some()).unwrap();
        ended.expect(1, &[INCOMPLETE]);
        attempt(runs).expect(1, &["has finished already", INCOMPLETE]);
        assert!(runs > 3, "only {runs} kills");
        assert_eq!(scratch.tree("resumed"), scratch.tree("plain"));
    }
}

#[test]
fn a_stretch_is_computed_again_without_the_budget() {
    let (scratch, ample) = (crowded("20KiB"), crowded("1GiB"));
    scratch.run("corrflow replay p.toml --out again --from 1970-01-01T00:01:30Z --to 120").expect(0, &[]);
    ample.run("corrflow replay p.toml --out out").expect(0, &[]);
    let mut expected = ample.records("out/correlation.tumbling.jsonl");
    expected.retain(|it| it["status"] == "final" && it["window"]["start"] == "1970-01-01T00:01:20Z");
    assert!(expected.len() > 1);
    assert_eq!(scratch.records("again/correlation.tumbling.jsonl"), expected);
    assert_eq!(scratch.summary("again")["scopes"]["tumbling"]["emitted"], expected.len());
    scratch.run("corrflow replay p.toml --from noon").expect(2, &["--from \"noon\" is not a time"]);
    scratch.run("corrflow replay p.toml --from 5 --to 5").expect(2, &["later than --from"]);
}

#[test]
fn a_stretch_keeps_a_correlation_whose_evidence_has_a_number_beyond_floats() {
    let scratch = Scratch::new();
    scratch.write(
        "p.toml",
        r#"
[sources.log]
path = "log.jsonl"
time = "at"
entities = { customer = "who" }
max_skew = "1s"

[scopes.any]
entity = "customer"
window = { tumbling = "10s" }
events = [{ role = "pay", source = "log", fields = ["amount"] }]
"#,
    );
    scratch.write("log.jsonl", r#"{"at":"2026-03-02T09:00:01Z","who":"a","amount":1e999}"#);
    let printed = scratch.run("corrflow replay p.toml --from 2026-03-02T09:00:00Z").expect(0, &[]).stdout;
    assert!(printed.contains(r#""fields":{"amount":1e999}"#), "{printed}");
}

#[test]
fn a_sample_estimates_state_against_the_budget() {
    let ended =
        crowded("20KiB").run("corrflow validate p.toml --sample").expect(0, &["`tumbling` would use", "dedup "]);
    let roomy = ended.stdout.lines().find(|line| line.contains("roomy")).unwrap();
    assert!(ended.stdout.contains("% of its budget of 20.00 KiB") && !roomy.contains("budget"), "{ended:?}");
    assert!(!ended.stderr.contains("roomy"), "{ended:?}");
}

fn unpaid(keys: &str, more: &str) -> String {
    source("orders", "")
        + &source("pays", more)
        + &format!(
            r#"
[scopes.unpaid]
entity = "customer"
window = {{ tumbling = "10s" }}
{keys}
events = [{{ role = "order", source = "orders" }}, {{ role = "pay", source = "pays", max = 0 }}]
"#
        )
}

fn events(times: &[(i64, &str)]) -> Vec<Value> {
    times.iter().map(|(at, who)| json!({ "at": at, "seen": at, "who": who })).collect()
}

#[test]
fn no_absence_is_asserted_over_a_gap() {
    let orders = events(&[(1, "ann"), (10, "bob"), (10, "cy"), (21, "di")]);
    let pays = events(&[(10, "w"), (12, "x"), (12, "y"), (12, "z"), (13, "bob"), (21, "w"), (45, "w")]);
    let scratch =
        prepare(&unpaid("emit = 'early'\nstate_budget = '530B'", ""), &[("orders", &orders), ("pays", &pays)]);
    let words = "scope `unpaid` gave up 2 events and 1 correlation;";
    scratch.run("corrflow replay p.toml --out out --workers 3").expect(1, &[words]);
    let mut last = BTreeMap::new();
    for version in columns(&scratch, "correlation.unpaid", &["/entity", "/status", "/gaps/0/reason"]) {
        last.insert(version.split(' ').next().unwrap().to_owned(), version);
    }
    assert_eq!(
        Vec::from_iter(last.into_values()),
        ["ann final -", "bob retracted state_shed", "cy retracted state_shed", "di final -"]
    );
    assert_eq!(columns(&scratch, "dlq.shed", &["/reason", "/entity"])[2..], ["absence_over_gap cy"]);
}

#[test]
fn no_absence_between_two_steps_is_asserted_over_a_gap() {
    let scope = "[scopes.s]\noperator = 'sequence'\nentity = 'customer'\nwithin = '10s'\nstate_budget = '2KiB'\nevents = [
        { role = 'order', source = 'orders' }, { role = 'check', source = 'checks', absent = true }, { role = 'again', source = 'orders' }]";
    let orders = events(&[(1, "ann"), (2, "ann"), (41, "bob"), (44, "bob"), (90, "di"), (91, "di")]);
    let others: Vec<_> = (0..100).map(|number| format!("c{number}")).collect();
    let checks = events(&Vec::from_iter(others.iter().map(|who| (42, who.as_str())).chain([(99, "x")])));
    let scratch =
        prepare(&(source("orders", "") + &source("checks", "") + scope), &[("orders", &orders), ("checks", &checks)]);
    scratch.run("corrflow replay p.toml --out out").expect(1, &[INCOMPLETE]);
    assert_eq!(columns(&scratch, "correlation.s", &["/entity", "/status"]), ["ann final", "di final"]);
    assert!(columns(&scratch, "dlq.shed", &["/reason", "/entity"]).contains(&"absence_over_gap bob".to_owned()));
}

#[test]
fn an_absence_that_rests_on_an_idle_source_says_so() {
    let (orders, pays) =
        (events(&[(1, "ann"), (12, "bob"), (25, "cy"), (40, "di")]), events(&[(2, "x"), (11, "x"), (41, "x")]));
    let scratch = replay(&unpaid("", "idle_timeout = '5s'"), &[("orders", &orders), ("pays", &pays)]);
    assert_eq!(columns(&scratch, "correlation.unpaid", &["/entity", "/idle"])[..2], ["ann -", "bob [\"pays\"]"]);
}

#[test]
fn a_scope_that_waits_for_an_hourly_source_is_warned_of() {
    let scratch = prepare(&unpaid("", "latency = 'hourly'"), &[("orders", &[]), ("pays", &[])]);
    scratch
        .run("corrflow validate p.toml")
        .expect(0, &["`pays` is hourly", "split the scope", "idle_timeout", "early"]);
    scratch.edit("p.toml", "latency", "idle_timeout = '1m'\nlatency");
    assert!(!scratch.run("corrflow validate p.toml").expect(0, &[]).stderr.contains("warning"));
}

#[cfg(feature = "state")]
#[test]
fn live_a_suspended_scope_resumes_once_it_has_room_and_troubles_are_named() {
    use crate::support::eventually;

    let pipeline = source("orders", "")
        + &source("quiet", "")
        + r#"
[overload]
patience = "1s"

[scopes.each]
entity = "customer"
window = { after = "10s" }
emit = "early"
state_budget = "500B"
events = [{ role = "order", source = "orders", where = "who <> 'slow' AND who <> 'nobody'" }]

[scopes.stuck]
entity = "customer"
window = { tumbling = "10s" }
events = [{ role = "order", source = "orders" }, { role = "other", source = "quiet" }]

[scopes.hasty]
entity = "customer"
window = { tumbling = "10s" }
events = [{ role = "order", source = "orders", where = "who = 'slow'" }]
"#;
    let orders = events(&[[(1, "ann"); 6].as_slice(), &[(2, "nobody")]].concat());
    let scratch = prepare(&pipeline, &[("orders", &orders), ("quiet", &[])]);
    scratch.edit("p.toml", "tick = '1s'", "tick = '20ms'");
    let start = || scratch.start("corrflow run p.toml --out out --workers 2").until_it_says("running");
    let add = |times: &[(i64, &str)], until: &str, records: usize| {
        scratch.append("orders.jsonl", &crate::support::handwritten::lines(&events(times)));
        eventually(until, || scratch.records(&format!("out/{until}.jsonl")).len() >= records);
    };
    let running = start();
    add(&[], "correlation.each", 1);
    add(&[(3, "bob"), (4, "bob")], "dlq.shed", 1);
    drop(running);
    let running = start();
    scratch.run("corrflow resume p.toml eech --state out/.corrflow-state").expect(2, &["did you mean `each`?"]);
    scratch.run("corrflow resume p.toml each --state out/.corrflow-state").expect(0, &[]);
    add(&[], "audit", 7);
    let tried = ["warn", "shed", "suspend", "resume"];
    assert_eq!(actions(&scratch, "each"), [&tried[..], &tried[..3]].concat());
    add(&[(25, "nobody")], "correlation.each", 3);
    add(&[(25, "cy")], "correlation.each", 4);
    assert_eq!(actions(&scratch, "each")[7..], ["resume", "relieved"]);
    assert_eq!(
        columns(&scratch, "dlq.shed", &["/scope", "/reason", "/from", "/to", "/events"]),
        ["each suspended 7 9 2"]
    );
    assert_eq!(
        columns(&scratch, "correlation.each", &["/entity", "/gaps/0/reason"]),
        ["ann -", "ann suspended", "ann suspended", "cy -"]
    );

    eventually("the warning of lateness", || {
        scratch.append("orders.jsonl", &crate::support::handwritten::lines(&events(&[(1, "slow")])));
        running.stderr().contains("`hasty` keep coming too late; allowed_lateness = \"16s\" would cover 99%")
    });
    running.until_it_says("`stuck` is held back by partition 0 of source `quiet`").stop().expect(0, &[]);
}
