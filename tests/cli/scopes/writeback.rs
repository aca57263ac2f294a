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
fn a_correlation_is_an_event_however_deeply_its_evidence_is_nested() {
    let pipeline = pipeline().replace("max = 3", "fields = ['note']");
    let scratch = prepare(&pipeline, &[]);
    let note = "[".repeat(126) + &"]".repeat(126);
    scratch.write("pay.jsonl", format!("{{\"at\":1,\"seen\":1,\"who\":\"ann\",\"note\":{note}}}\n").repeat(2));
    scratch.run("corrflow replay p.toml --out out").expect(0, &[]);
    assert_eq!(scratch.summary("out")["scopes"]["again"]["admitted"], 1);
}

/// Bursts by user and host, and a scope with this role that takes them by host.
fn regrouped(role: &str) -> String {
    let first = r#"
[sources.logins]
path = "logins.jsonl"
time = "at"
max_skew = "0s"
entities = { pair = ["user", "host"] }

[scopes.burst]
title = "Burst"
severity = "high"
tags = ["t1110", "brute"]
entity = "pair"
window = { tumbling = "10s" }
values = { total = "sum($try.size)", none = "max($try.none)" }
events = [{ role = "try", source = "logins", min = 2, fields = ["size", "tags"] }]

[sources.bursts]
scope = "burst"
entities = { host = "entity.2" }
derive = { twice = "values.total * 2" }

[scopes.again]
entity = "host"
window = { tumbling = "1m" }
"#;
    format!("name = 'p'\n{first}events = [{{ role = 'burst', source = 'bursts', {role} }}]")
}

fn logins() -> [serde_json::Value; 4] {
    [(1, "ann", 1.5), (2, "ann", 2.0), (3, "b|ob", 4.0), (4, "b|ob", 8.0)].map(|(at, user, size)| {
        json!({ "at": 1_700_000_000 + at, "user": user, "host": "dc\\1", "size": size, "tags": [user, "a\"b"] })
    })
}

#[test]
fn every_field_reads_as_it_does_in_the_record() {
    let names = "id version supersedes status pipeline scope depth entity window window.start window.end confidence \
                 counts counts.try values values.total values.none emitted_at evidence rule rule.title \
                 rule.severity rule.tags rule.references rule.author";
    let names: Vec<_> = names.split(' ').collect();
    let scratch = replay(&regrouped(&format!("fields = {names:?}")), &[("logins", &logins())]);
    let upstream = scratch.records("out/correlation.burst.jsonl");
    let evidence = scratch.records("out/correlation.again.jsonl").pop().unwrap()["evidence"].take();
    assert_eq!(evidence.as_array().unwrap().len(), 2);
    for cited in evidence.as_array().unwrap() {
        let record = upstream.iter().rfind(|it| it["id"] == cited["id"]).unwrap();
        for name in &names {
            assert_eq!(&cited["fields"][name], name.split('.').fold(record, |value, key| &value[key]), "{name}");
        }
    }
}

#[test]
fn a_scope_regroups_by_parts_of_the_entity_and_reads_the_evidence() {
    let role = "where = \"evidence.fields.tags = 'b|ob' AND twice = 24 AND rule.tags = 'brute'\", \
                fields = ['entity.1', 'entity.3', 'evidence.fields.size']";
    let scratch = replay(&regrouped(role), &[("logins", &logins())]);
    let last = scratch.records("out/correlation.again.jsonl").pop().unwrap();
    assert_eq!((&last["entity"], &last["counts"]["burst"]), (&json!("dc\\1"), &json!(1)));
    let fields = ["entity.1", "entity.3", "evidence.fields.size"].map(|name| &last["evidence"][0]["fields"][name]);
    assert_eq!(fields, [&json!("b|ob"), &json!(null), &json!([4.0, 8.0])]);
    assert_refused(
        &scratch,
        &[
            ("fields.size", "fields.sise", "did you mean `evidence.fields.size`?"),
            ("entity.2", "entity.0", "did you mean `entity.1`?"),
        ],
    );
}
