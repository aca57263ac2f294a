//! `single_event`, through the whole program.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::handwritten::{assert_refused, columns, prepare, replay, source};

const ALERT: &str = r#"
[scopes.alert]
operator = "single_event"
entity = "customer"
events = [
  { role = "big", source = "pay", where = "amount > 100", fields = ["amount"], weight = 0.5 },
  { role = "huge", source = "pay", where = "amount > 1000", weight = 0.5 },
]
"#;

fn payment(id: &str, (at, seen): (i64, i64), who: Option<&str>, amount: i64) -> Value {
    json!({ "id": id, "at": at, "seen": seen, "who": who, "amount": amount })
}

fn payments() -> Vec<Value> {
    vec![
        payment("a", (100, 100), Some("ann"), 200),
        payment("b", (100, 100), Some("ann"), 2000),
        payment("small", (101, 101), Some("ann"), 5),
        payment("a", (100, 102), Some("ann"), 200),
        payment("nameless", (103, 103), None, 300),
        payment("old", (1, 104), Some("bob"), 400),
        payment("last", (200, 200), Some("bob"), 5),
    ]
}

const SHOWN: [&str; 6] = ["/emitted_at", "/evidence/0/id", "/entity", "/version", "/status", "/confidence"];

#[test]
fn each_event_is_one_final_in_its_tick_whatever_the_watermark() {
    for skew in ["'0s'", "'unbounded'"] {
        let pipeline = source("pay", "event_id = 'id'").replace("'0s'", skew) + ALERT;
        let scratch = replay(&pipeline, &[("pay", &payments())]);
        assert_eq!(
            columns(&scratch, "correlation.alert", &SHOWN),
            [
                "1970-01-01T00:01:41Z a ann 1 final 0.5",
                "1970-01-01T00:01:41Z b ann 1 final 0.75",
                "1970-01-01T00:01:44Z nameless  1 final 0.5",
                "1970-01-01T00:01:45Z old bob 1 final 0.5",
            ]
        );
        let ids = columns(&scratch, "correlation.alert", &["/id"]);
        assert_eq!(BTreeSet::from_iter(&ids).len(), 4);
        let counts = &scratch.summary("out")["scopes"]["alert"];
        assert_eq!(json!([counts["admitted"], counts["late"], counts["unresolved"]]), json!([4, 0, 0]));

        scratch.run("corrflow replay p.toml --out batch --batch --workers 1").expect(0, &[]);
        let in_batch = scratch.records("batch/correlation.alert.jsonl").into_iter().map(|it| it["id"].clone());
        assert_eq!(in_batch.filter(|id| ids.iter().any(|own| id == own)).count(), 4);
    }
}

#[test]
fn it_needs_no_entity_and_holds_no_id_beyond_the_dedup_window() {
    let pipeline = source("pay", "event_id = 'id'\ndedup_window = '10s'")
        .replace("max_skew = '0s'", "max_skew = 'unbounded'")
        + &ALERT.replace("entity = \"customer\"\n", "");
    let copies = [100, 105, 150].map(|seen| payment("a", (100, seen), Some("ann"), 200));
    let scratch = replay(&pipeline, &[("pay", &copies)]);
    assert_eq!(
        columns(&scratch, "correlation.alert", &["/emitted_at", "/entity"]),
        ["1970-01-01T00:01:41Z ", "1970-01-01T00:02:31Z "]
    );
    scratch.run("corrflow explain p.toml").expect(0, &["Events without an entity", "2 correlations", "a duplicate"]);
    let insight = "[insights.all]\nscopes = ['alert']\nstatement = 'x'\n[scopes.alert]";
    assert_refused(&scratch, &[("[scopes.alert]", insight, "`alert` names none")]);
}

#[test]
fn an_event_that_an_alias_can_move_has_the_usual_statuses() {
    let pipeline = source("pay", "identifiers = { card = 'who' }\nunresolved = 'quarantine'")
        + "[entities.customer]\nidentifiers = { id = 'exact', card = 'exact' }\n"
        + "[aliases.links]\npath = 'links.jsonl'\narrival = 'seen'\nentity = 'customer'\n"
        + "identifiers = { id = 'id', card = 'card' }\n"
        + &ALERT.replace("events =", "allowed_lateness = '1m'\nevents =");
    let paid = [(100, Some("41"), 200), (101, None, 200), (102, None, 1), (300, None, 1)];
    let paid = paid.map(|(at, who, amount)| payment("", (at, at), who, amount));
    let scratch = replay(&pipeline, &[("pay", &paid), ("links", &[json!({ "id": "ann", "card": 41, "seen": 110 })])]);
    assert_eq!(
        columns(&scratch, "correlation.alert", &["/entity", "/status"]),
        ["card:41 confirmed", " confirmed", "ann confirmed", "card:41 retracted", "ann final", " final"]
    );
}

#[test]
fn insights_chains_and_ranges_of_time_take_its_correlations() {
    let pipeline = source("pay", "event_id = 'id'")
        + ALERT
        + r#"
[sources.alerts]
scope = "alert"
[scopes.sure]
operator = "single_event"
entity = "customer"
events = [{ role = "alert", source = "alerts", where = "confidence > 0" }]
[scopes.twice]
entity = "customer"
window = { tumbling = "1m" }
events = [{ role = "alert", source = "alerts", min = 2 }]
[insights.noisy]
scopes = ["alert"]
statement = "{subject} has {count}"
"#;
    let scratch = replay(&pipeline, &[("pay", &payments())]);
    let times = |scope: &str| {
        let all = columns(&scratch, &format!("correlation.{scope}"), &["/emitted_at", "/entity", "/status"]);
        assert_eq!(all.len(), 4);
        all
    };
    assert_eq!(times("sure"), times("alert"));
    assert_eq!(columns(&scratch, "correlation.twice", &["/entity", "/counts/alert"]), ["ann 2"]);
    let statements = BTreeSet::from_iter(columns(&scratch, "insight.p", &["/statement"]));
    assert_eq!(Vec::from_iter(statements), ["ann has 2", "bob has 1"]);

    scratch
        .run("corrflow replay p.toml --out part --from 1970-01-01T00:01:42Z --to 1970-01-01T00:02:00Z")
        .expect(0, &[]);
    let part = scratch.records("part/correlation.alert.jsonl");
    assert_eq!(part.iter().map(|it| &it["evidence"][0]["id"]).collect::<Vec<_>>(), ["nameless"]);
}

#[test]
fn explain_names_the_event_and_the_test_that_it_fails() {
    let tested = ALERT.replace("events =", "values = { paid = 'sum($big.amount)' }\nhaving = 'paid < 1000'\nevents =");
    let scratch = prepare(&(source("pay", "event_id = 'id'") + &tested), &[("pay", &payments())]);
    let words = ["1 correlation in 2 events", "because pay a of", "is not true of paid=2000", "plays no role"];
    let ended = scratch.run("corrflow explain p.toml --entity ann").expect(0, &words);
    assert!(!ended.stdout.contains("watermark reached"), "{}", ended.stdout);
    scratch.run("corrflow explain p.toml").expect(0, &["because pay nameless of"]);
}
