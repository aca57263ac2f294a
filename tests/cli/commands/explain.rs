//! `corrflow explain`: each kind of reason, and agreement with `replay`.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::handwritten::{prepare, source};

#[track_caller]
fn explain(scratch: &Scratch, arguments: &str) -> Value {
    serde_json::from_str(&scratch.run(&format!("corrflow explain {arguments} --json")).expect(0, &[]).stdout).unwrap()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().unwrap().iter()
}

/// Each version is the replay's and has a cause, each window without one has a reason, and none blames the governor.
/// Gives the kinds of these, and the records' fates.
#[track_caller]
fn agrees(scratch: &Scratch, pipeline: &str, scope: &str, entity: &str) -> Vec<String> {
    let explained = explain(scratch, &format!("{pipeline} --scope {scope} --entity {entity} --limit 100000"));
    let mut replayed = scratch.records(&format!("out/correlation.{scope}.jsonl"));
    replayed.retain(|version| version["entity"] == entity);
    let versions = || items(&explained["windows"]).flat_map(|window| items(&window["versions"]));
    let mut told: Vec<_> = versions().map(|version| version["record"].clone()).collect();
    [&mut told, &mut replayed].into_iter().for_each(|it| it.sort_by_key(Value::to_string));
    assert_eq!(told, replayed, "{scope}");
    let mut facts = Vec::new();
    for version in versions() {
        assert_eq!(version["reasons"] == json!([]), version["record"]["status"] != "retracted", "{version}");
        assert_ne!(version["causes"], json!([]));
        facts.extend(items(&version["causes"]).chain(items(&version["reasons"])).map(|fact| (fact, version)));
    }
    for window in items(&explained["windows"]) {
        assert_eq!(window["reasons"] == json!([]), window["stands"], "{window}");
        facts.extend(items(&window["reasons"]).map(|fact| (fact, window)));
    }
    for (fact, within) in &facts {
        assert!(fact["kind"] != "governor" && fact["kind"] != "given_up", "{scope}: {within}");
    }
    let kinds = facts.iter().map(|(fact, _)| &fact["kind"]).chain(items(&explained["records"]).map(|it| &it["fate"]));
    kinds.map(|kind| kind.as_str().unwrap().to_owned()).collect()
}

#[test]
fn it_agrees_with_replay_on_every_kind_of_window() {
    let scratch = crate::support::mixed::scratch(150);
    scratch.edit("mixed.toml", "total < 900", "total < 200");
    scratch.run("corrflow replay mixed.toml --out out --workers 2").expect(0, &[]);
    let mut kinds = Vec::new();
    for (scope, entity) in ["tumbling", "sliding", "session", "around", "global", "sequence"].into_iter().zip(0..) {
        let own = agrees(&scratch, "mixed.toml", scope, &format!("c{entity}"));
        let mut late = scratch.records("out/dlq.late.jsonl");
        late.retain(|it| it["scope"] == scope && it["raw"].as_str().unwrap().contains(&format!("\"c{entity}\"")));
        assert_eq!(own.iter().filter(|kind| *kind == "late").count(), late.len(), "{scope}");
        kinds.extend(own);
    }
    for kind in
        ["event", "watermark", "too_few", "having", "forbidden_step", "late", "duplicate", "quarantined", "no_role"]
    {
        assert!(kinds.iter().any(|it| it == kind), "no {kind}");
    }
}

#[test]
fn it_agrees_with_replay_on_rolling_windows() {
    let scratch = crate::support::mixed::scratch(150);
    scratch.edit("mixed.toml", "total < 900", "total < 200");
    scratch.edit("mixed.toml", "tumbling = \"20s\"", "rolling = \"3s\"");
    scratch.run("corrflow replay mixed.toml --out out --workers 2").expect(0, &[]);
    let kinds: Vec<_> = (0..6).flat_map(|who| agrees(&scratch, "mixed.toml", "tumbling", &format!("c{who}"))).collect();
    for kind in ["event", "watermark", "too_few", "having", "absorbed"] {
        assert!(kinds.iter().any(|it| it == kind), "no {kind}");
    }
}

#[test]
fn it_agrees_with_replay_through_aliases_changes_context_and_writeback() {
    let mut kinds = Vec::new();
    for seed in 0..2 {
        let scratch = crate::support::all_features::scratch(seed, 60);
        scratch.run("corrflow replay shop.toml --out out --workers 2").expect(0, &[]);
        let entity = scratch.records("out/correlation.pair.jsonl").pop().unwrap()["entity"].take();
        kinds.extend(
            crate::support::all_features::SCOPES
                .map(|scope| agrees(&scratch, "shop.toml", scope, entity.as_str().unwrap()))
                .concat(),
        );
    }
    for kind in ["moved_here", "withdrawn", "update", "no_departure", "missing_step", "absorbed"] {
        assert!(kinds.iter().any(|it| it == kind), "no {kind}");
    }
}

fn staged(scope: &str, events: &[(i64, i64, &str, &str)]) -> Scratch {
    let record = |(id, (at, seen, who, kind)): (usize, &(i64, i64, &str, &str))| json!({ "id": id, "at": at, "seen": seen, "who": who, "kind": kind, "amount": 10 * id });
    let records: Vec<_> = events.iter().enumerate().map(record).collect();
    prepare(&(source("log", "event_id = 'id'") + "[scopes.s]\nentity = 'customer'\n" + scope), &[("log", &records)])
}

const COUNTING: &str = r#"window = { tumbling = '10s' }
allowed_lateness = '5s'
values = { total = 'sum($pay.amount)' }
having = 'total >= 10'
min_confidence = 0.7
events = [
  { role = 'pay', source = 'log', where = "kind = 'pay'", weight = 0.5 },
  { role = 'call', source = 'log', where = "kind = 'call'", max = 0 },
]"#;

#[test]
fn each_failed_test_is_given_with_its_figures() {
    let scratch = staged(
        COUNTING,
        &[
            (1, 1, "ann", "pay"),
            (2, 2, "bob", "pay"),
            (3, 3, "bob", "pay"),
            (11, 11, "cat", "call"),
            (4, 12, "bob", "pay"),
            (5, 13, "bob", "call"),
            (27, 27, "dan", "pay"),
            (6, 28, "ann", "pay"),
            (28, 28, "dan", "pay"),
        ],
    );
    let says =
        |arguments: &str, words: &[&str]| scratch.run(&format!("corrflow explain p.toml {arguments}")).expect(0, words);
    says("--entity ann", &["\"total >= 10\" is not true of total=0", "confidence is 0.5, and `min_confidence` is 0.7"]);
    says("--entity cat", &["role `pay` has 0 events, and needs 1", "role `call` counts 1, and its `max` is 0"]);
    says("--entity dan", &["undecided", "until 1970-01-01T00:00:30Z, and the input ends at 1970-01-01T00:00:29Z"]);
    says("--entity bob --as-of 8", &["waits for the watermark to reach 1970-01-01T00:00:10Z", "partition 0 of `log`"]);
    says("--entity bob --at 15", &["none holds that time"]);
    says("--entity dan --as-of 8", &["its first record is taken only at 1970-01-01T00:00:28Z"]);
    says("--entity Bob", &["no record names this entity; the most similar are \"bob\""]);
    says("--entity bob", &["pay=3 (was 2)", "A live run could have differed"]);
    scratch.run("corrflow explain p.toml --entity bob --scope z").expect(2, &["no scope \"z\"", "`s`"]);

    let bob = explain(&scratch, "p.toml --entity bob --at 2");
    let story = items(&bob["windows"][0]["versions"])
        .map(|it| json!([it["causes"][0]["kind"], it["causes"][0]["id"], it["reasons"][0]["kind"]]));
    assert_eq!(
        story.collect::<Value>(),
        json!([["watermark", null, null], ["event", "4", null], ["event", "5", "too_many"]])
    );

    // The lateness that it names is enough, and the second before is not.
    assert_eq!(explain(&scratch, "p.toml --entity ann")["records"][1]["needs"], "18s");
    scratch.edit("p.toml", "'5s'", "'17s'");
    says("--entity ann", &["came too late"]);
    scratch.edit("p.toml", "'17s'", "'18s'");
    says("--entity ann", &["1 correlation in 1 window"]);
}

#[test]
fn the_examples_are_explained_as_their_readmes_tell() {
    let cases: [(&str, &str, &[&str]); 9] = [
        ("account_takeover", "bob", &["retracted", "fits step `step_up`, which must be absent"]),
        (
            "account_takeover",
            "cat",
            &["step `transfer` does not follow", "provided = \"payee = $added.payee\" is not true of 1"],
        ),
        ("account_takeover", "dan", &["was admitted as `added`, after the correlation was due"]),
        ("order_without_payment", "A104", &["undecided"]),
        ("order_without_payment", "A099", &["only an event of role `placed` opens one"]),
        (
            "unusual_spending",
            "bob",
            &["no baseline", "fewer earlier observations than `warm_up`", "observed 310", "needs 4 above"],
        ),
        ("unusual_spending", "cat", &["after the correlation was due"]),
        ("watch_list", "dan", &["retracted", "because profiles", "updated the context"]),
        ("watch_list", "cat", &["with their context, its events play no role"]),
    ];
    for (example, entity, words) in cases {
        let scratch = Scratch::copy_of(&format!("examples/{example}"));
        scratch.run(&format!("corrflow explain pipeline.toml --entity {entity}")).expect(0, words);
    }
}

#[test]
fn a_match_that_overlaps_names_the_one_that_was_taken() {
    let steps = r#"operator = 'sequence'
within = '10s'
events = [{ role = 'a', source = 'log', where = "kind = 'a'" }, { role = 'b', source = 'log', where = "kind = 'b'" }]"#;
    let scratch =
        staged(steps, &[(1, 1, "x", "a"), (2, 2, "x", "a"), (3, 3, "x", "b"), (4, 4, "x", "a"), (20, 20, "x", "b")]);
    let windows = explain(&scratch, "p.toml --entity x")["windows"].take();
    assert_eq!((&windows[0]["stands"], &windows[1]["reasons"][0]["by"]), (&json!(true), &windows[0]["id"]));
    assert_eq!(windows[2]["reasons"][0]["next"]["id"], "4");
}

#[test]
fn what_a_budget_took_is_told() {
    let names: Vec<_> = (0..300).map(|number| format!("c{number}")).collect();
    let events: Vec<_> = (0..).zip(&names).map(|(at, who)| (at / 10, at / 10, who.as_str(), "pay")).collect();
    let scope = "window = { tumbling = '1m' }\nstate_budget = '8KiB'\nevents = [{ role = 'pay', source = 'log' }]";
    let scratch = staged(scope, &events);
    scratch.run("corrflow replay p.toml --out out").expect(1, &["gave up"]);
    let shed = scratch.records("out/dlq.shed.jsonl");
    for record in [&shed[0], &shed[shed.len() - 1]] {
        let command = format!("corrflow explain p.toml --entity c{}", record["id"].as_str().unwrap());
        let words = format!("was given up by the scope ({})", record["reason"].as_str().unwrap());
        scratch.run(&command).expect(0, &[&words, "`state_budget`"]);
    }
}

#[test]
fn a_producers_text_cannot_steer_the_terminal() {
    let scratch = staged(COUNTING, &[(1, 1, "a\u{1b}[2J", "pay"), (2, 2, "b", "\u{202e}\u{9b}")]);
    for arguments in ["a", "b", "b --json"] {
        let shown = scratch.run(&format!("corrflow explain p.toml --entity {arguments}")).expect(0, &[]).stdout;
        assert!(!shown.contains(['\u{1b}', '\u{202e}', '\u{9b}']), "{shown:?}");
    }
}
