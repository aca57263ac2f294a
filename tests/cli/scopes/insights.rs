//! Insights, and feedback on them.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::handwritten::{assert_refused, columns, lines, prepare, replay, source};

fn pipeline() -> String {
    source("log", "event_id = 'id'")
        + r#"
[scopes.failed]
entity = "customer"
window = { tumbling = "10s" }
allowed_lateness = "20s"
events = [{ role = "fail", source = "log", where = "kind = 'fail'", weight = 0.5 }, { role = "ok", source = "log", where = "kind = 'ok'", max = 0 }]

[insights.locked_out]
scopes = ["failed"]
statement = "{subject} failed in {count} windows, {failed.counts.fail} times at worst"
action = "Close the account of {subject}"
irreversible = true
suppress = "15s"
expires = "1m"

[feedback]
"#
}

/// Ann has a burst of two windows, and one more later. Bob's failure is refuted.
fn played() -> Scratch {
    let events = [
        (1, 1, "ann", "fail"),
        (2, 2, "bob", "fail"),
        (11, 11, "ann", "fail"),
        (12, 12, "ann", "fail"),
        (3, 15, "bob", "ok"),
        (21, 21, "cy", "none"),
        (31, 31, "cy", "none"),
        (41, 41, "ann", "fail"),
        (61, 61, "cy", "none"),
        (99, 99, "cy", "none"),
    ];
    let log = events.map(
        |(at, seen, who, kind)| json!({ "id": format!("e{at}"), "at": at, "seen": seen, "who": who, "kind": kind }),
    );
    replay(&pipeline(), &[("log", &log)])
}

fn about<'a>(records: &'a [Value], who: &str) -> Vec<&'a Value> {
    records.iter().filter(|record| record["subject"]["entity"] == who).collect()
}

#[test]
fn a_burst_is_one_insight_and_what_cannot_be_undone_waits_for_a_final() {
    let scratch = played();
    let said =
        columns(&scratch, "insight.p", &["/statement", "/version", "/status", "/confidence", "/action/recommended"]);
    assert_eq!(
        said.iter().filter(|it| it.starts_with("ann")).collect::<Vec<_>>(),
        [
            "ann failed in 1 windows, 1 times at worst 1 confirmed 0.5 null",
            "ann failed in 2 windows, 2 times at worst 2 confirmed 0.75 null",
            "ann failed in 2 windows, 2 times at worst 3 confirmed 0.75 Close the account of ann",
            "ann failed in 2 windows, 2 times at worst 4 confirmed 0.75 Close the account of ann",
            "ann failed in 2 windows, 2 times at worst 5 final 0.75 Close the account of ann",
            "ann failed in 1 windows, 1 times at worst 1 confirmed 0.5 null",
            "ann failed in 1 windows, 1 times at worst 2 final 0.5 Close the account of ann",
        ]
    );
    let insights = scratch.records("out/insight.p.jsonl");
    let closed = about(&insights, "ann")[4];
    assert_eq!([&closed["expires_at"], &closed["evidence"][1]["evidence"][1]["id"]], ["1970-01-01T00:01:20Z", "e12"]);
    assert_eq!(closed["supersedes"], format!("{}@4", closed["id"].as_str().unwrap()));
    assert_eq!(about(&insights, "bob").iter().map(|it| &it["status"]).collect::<Vec<_>>(), ["confirmed", "retracted"]);
}

#[test]
fn whoever_acted_is_told_once_whenever_it_reports() {
    let scratch = played();
    let insights = scratch.records("out/insight.p.jsonl");
    let [ann, bob] = ["ann", "bob"].map(|who| about(&insights, who)[0]["id"].clone());
    let report = |at, insight: &Value, version, consumer, report| json!({ "at": at, "insight": insight, "version": version, "consumer": consumer, "report": report });
    scratch.write(
        "feedback.jsonl",
        lines(&[
            report(12, &ann, 2, "too_early", "acted"),
            report(13, &bob, 1, "prompt", "acted"),
            report(13, &bob, 1, "prompt", "acted"),
            report(14, &ann, 1, "prompt", "acted"),
            report(25, &ann, 2, "content", "acted"),
            report(70, &bob, 1, "slow", "acted"),
            report(71, &bob, 1, "prompt", "acted"),
            report(72, &ann, 5, "judge", "wrong"),
            report(73, &ann, 5, "judge", "right"),
            report(74, &bob, 1, "judge", "wrong"),
            report(75, &bob, 1, "judge", "maybe"),
        ]),
    );
    scratch
        .run("corrflow replay p.toml --out out --overwrite --workers 2")
        .expect(0, &["0.6 to 0.8: 1 of 1 proved right"]);
    assert_eq!(
        columns(&scratch, "notice.p", &["/consumer", "/entity", "/acted_on", "/reason", "/version", "/emitted_at"]),
        [
            "prompt bob 1 retracted 2 1970-01-01T00:00:16Z",
            "prompt ann 1 superseded 2 1970-01-01T00:00:22Z",
            "slow bob 1 retracted 2 1970-01-01T00:01:11Z",
        ]
    );
    assert_eq!(columns(&scratch, "dlq.resolution", &["/offset", "/reason"]), ["0 unknown_insight"]);
    assert_eq!(columns(&scratch, "dlq.ingest", &["/offset"]), ["10"]);
    assert_eq!(
        scratch.summary("out")["scopes"]["failed"]["precision"],
        json!([
            { "from": 0.4, "to": 0.6, "right": 0, "wrong": 1, "precision": 0.0 },
            { "from": 0.6, "to": 0.8, "right": 1, "wrong": 0, "precision": 1.0 },
        ])
    );
}

#[test]
fn an_endless_burst_stays_small() {
    let log: Vec<_> =
        (0..300).map(|n| json!({ "id": n, "at": n * 10, "seen": n * 10, "who": "ann", "kind": "fail" })).collect();
    let last = replay(&pipeline(), &[("log", &log)]).records("out/insight.p.jsonl").pop().unwrap();
    assert_eq!(
        (&last["status"], &last["correlations"], last["evidence"].as_array().unwrap().len()),
        (&json!("final"), &json!(299), 20)
    );
}

#[test]
fn slips_in_insights_are_located() {
    assert_refused(
        &prepare(&pipeline(), &[("log", &[])]),
        &[
            ("[\"failed\"]", "[\"faild\"]", "did you mean `failed`?"),
            ("counts.fail}", "counts.fial}", "counts.fail, counts.ok"),
            ("{subject} failed", "{subject failed", "there is nothing called"),
            ("action = ", "# ", "there is no action"),
            ("suppress", "min_scopes = 2\nsuppress", "write 1 to 1"),
            ("suppress", "severity = 'dire'\nsuppress", "critical"),
        ],
    );
}
