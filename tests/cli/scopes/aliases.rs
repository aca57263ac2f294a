//! Entity resolution.

use serde_json::{Value, json};

use crate::support::handwritten::{assert_refused, columns, prepare, replay, source};

fn pipeline(unresolved: &str) -> String {
    r#"
[entities.customer]
identifiers = { id = "exact", card = "digits", email = "lower" }
ignore = { email = ["None@example.com"] }
max_cluster = 4

[aliases.crm]
path = "crm.jsonl"
arrival = "seen"
entity = "customer"
identifiers = { id = "id", card = "card", email = "email" }

[scopes.both]
entity = "customer"
window = { tumbling = "10s" }
allowed_lateness = "20s"
events = [{ role = "pay", source = "pay" }, { role = "mail", source = "mail", min = 0 }]
"#
    .to_owned()
        + &source("pay", &format!("identifiers = {{ card = 'pan' }}\nunresolved = '{unresolved}'"))
        + &source("mail", "identifiers = { email = 'from' }")
}

fn pay(at: i64, pan: &str) -> Value {
    json!({ "at": at, "seen": at, "pan": pan })
}

const SAID: [&str; 4] = ["/entity", "/status", "/counts/pay", "/counts/mail"];

#[test]
fn a_late_alias_revises_what_is_not_final() {
    let pays = [pay(1, "41-11"), pay(2, "42 22"), pay(12, "1"), pay(40, "1"), pay(55, "4222")];
    let mails = [json!({ "at": 3, "seen": 3, "from": " Ann@Example.com" })];
    let crm = [
        json!({ "seen": 0, "id": "ann", "email": "ann@example.com" }),
        json!({ "seen": 15, "id": "ann", "card": "4111" }),
        json!({ "seen": 50, "id": "bob", "card": "4222" }),
    ];
    let scratch = replay(&pipeline("keep"), &[("pay", &pays), ("mail", &mails), ("crm", &crm)]);
    let said: Vec<_> =
        columns(&scratch, "correlation.both", &SAID).into_iter().filter(|it| !it.starts_with("card:1 ")).collect();
    assert_eq!(
        said,
        [
            "card:4111 confirmed 1 0",
            "card:4222 confirmed 1 0",
            "ann confirmed 1 1",
            "card:4111 retracted 1 0",
            "ann final 1 1",
            "card:4222 final 1 0",
            "bob final 1 0",
        ]
    );
    assert_eq!(scratch.summary("out")["scopes"]["both"]["moved"], 1);
}

#[test]
fn what_cannot_be_resolved_is_set_aside_if_the_source_says_so() {
    let (pays, crm) = ([pay(1, "4111"), pay(2, "4222"), pay(3, "n/a")], [json!({ "id": "ann", "card": "4111" })]);
    let scratch = replay(&pipeline("quarantine"), &[("pay", &pays), ("mail", &[]), ("crm", &crm)]);
    assert_eq!(columns(&scratch, "correlation.both", &SAID), ["ann final 1 0"]);
    assert_eq!(columns(&scratch, "dlq.resolution", &["/offset", "/reason"]), ["1 no_alias", "2 no_key"]);
}

#[test]
fn a_placeholder_does_not_merge_everyone() {
    for (email, entities, refused) in [("nobody@example.com", 19, 18), ("none@example.com", 20, 0)] {
        let crm: Vec<_> = (10..30).map(|n| json!({ "id": format!("c{n}"), "card": n, "email": email })).collect();
        let pays: Vec<_> = (10..30).map(|n| pay(1, &n.to_string())).collect();
        let scratch = prepare(&pipeline("keep"), &[("pay", &pays), ("mail", &[]), ("crm", &crm)]);
        scratch.edit("p.toml", "max_cluster = 4", "max_cluster = 5");
        scratch.run("corrflow replay p.toml --out out --workers 2").expect(0, &[]);
        assert_eq!(scratch.records("out/correlation.both.jsonl").len(), entities);
        assert_eq!(columns(&scratch, "dlq.resolution", &["/reason"]), vec!["cluster_limit"; refused]);
    }
}

#[test]
fn slips_in_resolution_are_located() {
    assert_refused(
        &prepare(&pipeline("keep"), &[("pay", &[]), ("mail", &[]), ("crm", &[])]),
        &[
            ("{ card = 'pan' }", "{ cart = 'pan' }", "did you mean `card`?"),
            ("\"digits\"", "\"numbers\"", "digits"),
            ("id = \"id\", card = \"card\", ", "", "links two identifiers"),
            ("max_cluster = 4", "max_cluster = 1", "write 2 to"),
            ("ignore = { email", "ignore = { mail", "did you mean `email`?"),
            ("{ tumbling = \"10s\" }", "\"global\"", "cannot take an event back"),
        ],
    );
}

#[test]
fn the_deletion_of_an_alias_is_set_aside() {
    let pipeline = pipeline("keep").replace("arrival = \"seen\"", "format = 'debezium'");
    let crm = [json!({ "op": "d", "before": { "id": "ann", "card": "41" }, "source": {} })];
    let scratch = replay(&pipeline, &[("crm", &crm), ("pay", &[pay(1, "41")]), ("mail", &[])]);
    assert_eq!(columns(&scratch, "correlation.both", &SAID), ["card:41 final 1 0"]);
    assert!(columns(&scratch, "dlq.ingest", &["/message"])[0].contains("cannot be taken back"));
}
