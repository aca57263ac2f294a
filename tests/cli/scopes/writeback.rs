//! Correlations as the events of other scopes.

use serde_json::json;

use crate::support::handwritten::{assert_refused, columns, prepare, replay, source};

fn pipeline() -> String {
    source("pay", "")
        + r#"
[sources.bursts]
scope = "burst"

[scopes.again]
entity = "customer"
window = { tumbling = "1m" }
emit = "early"
values = { payments = "sum($burst.counts.pay)" }
events = [{ role = "burst", source = "bursts", min = 2 }]

[scopes.burst]
entity = "customer"
window = { tumbling = "10s" }
allowed_lateness = "30s"
events = [{ role = "pay", source = "pay", min = 2, max = 3 }]
"#
}

#[test]
fn revisions_flow_through_and_no_derived_event_is_late() {
    let times = [
        (1, 1),
        (2, 2),
        (11, 11),
        (12, 12),
        (21, 21),
        (3, 22),
        (4, 23),
        (31, 31),
        (32, 32),
        (41, 41),
        (85, 85),
        (200, 200),
    ];
    let scratch =
        replay(&pipeline(), &[("pay", &times.map(|(at, seen)| json!({ "at": at, "seen": seen, "who": "ann" })))]);
    assert_eq!(
        columns(&scratch, "correlation.again", &["/status", "/values/payments", "/depth", "/emitted_at"]),
        [
            "provisional 4 1 1970-01-01T00:00:22Z",
            "provisional 5 1 1970-01-01T00:00:23Z",
            "retracted 5 1 1970-01-01T00:00:24Z",
            "provisional 4 1 1970-01-01T00:00:42Z",
            "final 4 1 1970-01-01T00:03:21Z",
        ]
    );
    let (last, upstream) =
        (scratch.records("out/correlation.again.jsonl").pop().unwrap(), scratch.records("out/correlation.burst.jsonl"));
    let cited = upstream.iter().rfind(|it| it["id"] == last["evidence"][0]["id"]).unwrap();
    assert_eq!(last["evidence"][0]["fields"]["evidence"], cited["evidence"]);
    assert_eq!(scratch.summary("out")["scopes"]["again"]["late"], 0);
}

#[test]
fn slips_in_writeback_are_located() {
    assert_refused(
        &prepare(&pipeline(), &[("pay", &[])]),
        &[
            ("source = \"pay\"", "source = \"bursts\"", "in a circle"),
            ("tick = ", "max_depth = 0\ntick = ", "`max_depth` is 0"),
            ("counts.pay", "counts.pey", "did you mean `counts.pay`?"),
            ("scope = \"burst\"", "scope = \"bust\"", "did you mean `burst`?"),
            ("scope = \"burst\"", "scope = \"burst\"\ntime = 'at'", "gives its correlations their ids and times"),
            ("{ tumbling = \"10s\" }", "\"global\"", "have no time"),
        ],
    );
}

#[test]
fn a_correlation_that_is_nested_too_deeply_to_be_an_event_is_set_aside() {
    let pipeline = pipeline().replace("max = 3", "fields = ['note']");
    let scratch = prepare(&pipeline, &[]);
    let note = "[".repeat(126) + &"]".repeat(126);
    scratch.write("pay.jsonl", format!("{{\"at\":1,\"seen\":1,\"who\":\"ann\",\"note\":{note}}}\n").repeat(2));
    scratch.run("corrflow replay p.toml --out out").expect(0, &[]);
    assert_eq!(columns(&scratch, "dlq.ingest", &["/source", "/reason"]), ["bursts malformed"]);
}
