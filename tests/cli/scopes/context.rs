//! Entity context, reference tables and broadcast roles, as a pipeline file gives them.

use serde_json::json;

use crate::support::handwritten::{assert_refused, columns, prepare, replay, source};

fn abroad() -> String {
    source("pay", "")
        + &source("profile", "idle_timeout = '1s'")
        + r#"
[scopes.abroad]
entity = "customer"
window = { tumbling = "10s" }
allowed_lateness = "20s"
context.home = { source = "profile", ttl = "60s", removed = "closed" }
events = [{ role = "pay", source = "pay", where = "amount > 0 AND country <> $home.country", fields = ["$home.country"] }]
"#
}

#[test]
fn an_event_sees_the_context_of_its_own_time_and_a_late_update_revises_it() {
    let pay = |at, who| json!({ "at": at, "seen": at, "who": who, "country": "FR", "amount": 5 });
    let home = |at, seen, who, country| json!({ "at": at, "seen": seen, "who": who, "country": country });
    let mut pays = [(1, "ann"), (5, "ann"), (6, "bob"), (15, "cy"), (61, "ann"), (62, "bob"), (63, "ann")]
        .map(|(at, who)| pay(at, who))
        .to_vec();
    pays.push(json!({ "at": 99, "seen": 99, "who": "ann", "amount": 0 }));
    let closed = json!({ "at": 50, "seen": 50, "who": "bob", "closed": true });
    let homes =
        [home(2, 2, "ann", "DE"), home(3, 3, "bob", "DE"), home(4, 20, "bob", "FR"), home(40, 40, "bob", "IT"), closed];
    let scratch = replay(&abroad(), &[("pay", &pays), ("profile", &homes)]);
    assert_eq!(
        columns(
            &scratch,
            "correlation.abroad",
            &["/entity", "/status", "/counts/pay", "/evidence/0/fields/$home.country"]
        ),
        ["ann confirmed 1 DE", "bob confirmed 1 DE", "bob retracted 1 DE", "ann final 1 DE", "ann final 1 DE"]
    );
    let summary = &scratch.summary("out")["scopes"]["abroad"];
    assert_eq!([&summary["admitted"], &summary["unmatched"], &summary["context_updates"]], [7, 1, 5]);
}

#[test]
fn an_event_is_not_its_own_context() {
    let pipeline = source("login", "")
        + r#"
[scopes.moved]
entity = "customer"
window = { tumbling = "1s" }
context.last = { source = "login", ttl = "1h" }
events = [{ role = "login", source = "login", where = "city <> $last.city", fields = ["city", "$last.city"] }]
"#;
    let login = |(at, city)| json!({ "at": at, "seen": at, "who": "ann", "city": city });
    let scratch = replay(&pipeline, &[("login", &[(1, "Oslo"), (2, "Oslo"), (2, "Lima"), (3, "Lima")].map(login))]);
    assert_eq!(
        columns(&scratch, "correlation.moved", &["/counts/login", "/evidence/0/fields"]),
        [r#"1 {"city":"Lima","$last.city":"Oslo"}"#]
    );
}

fn watched(table: &str) -> String {
    source("pay", "")
        + &format!(
            r#"
[tables.watch]
path = "watch.jsonl"
key = "account"
{table}

[scopes.watched]
entity = "customer"
window = {{ tumbling = "10s" }}
allowed_lateness = "10s"
context.listed = {{ table = "watch", matches = "payee" }}
events = [{{ role = "pay", source = "pay", where = "$listed", fields = ["$listed.why"] }}]
"#
        )
}

#[test]
fn a_table_without_times_holds_from_the_start_and_has_a_limit() {
    let pays =
        [("ann", "x"), ("bob", "y")].map(|(who, payee)| json!({ "at": 1, "seen": 9, "who": who, "payee": payee }));
    let rows =
        [("x", "old"), ("x", "mule"), ("z", "mule")].map(|(account, why)| json!({ "account": account, "why": why }));
    let scratch = replay(&watched(""), &[("pay", &pays), ("watch", &rows)]);
    assert_eq!(columns(&scratch, "correlation.watched", &["/entity", "/evidence/0/fields/$listed.why"]), ["ann mule"]);

    scratch.append("pay.jsonl", "{\"at\":20,\"seen\":20}\n");
    scratch.append("watch.jsonl", &"{\"account\":\"x\"}\n".repeat(50_000));
    scratch.edit("p.toml", "allowed_lateness", "max_broadcast_size = '1KiB'\nallowed_lateness");
    scratch.run("corrflow replay p.toml").expect(1, &["scope `watched`", "max_broadcast_size of 1024 bytes"]);
}

#[test]
fn an_update_that_is_too_late_holds_for_what_is_not_final_and_is_on_record() {
    let pays = [1, 25, 31, 45, 70].map(|at| json!({ "at": at, "seen": at, "who": "ann", "payee": "x" }));
    let rows =
        [json!({ "account": "x", "at": 0, "seen": 35 }), json!({ "account": "x", "at": 40, "seen": 40, "off": true })];
    let scratch =
        replay(&watched("time = 'at'\narrival = 'seen'\nremoved = 'off'"), &[("pay", &pays), ("watch", &rows)]);
    let versions = columns(&scratch, "correlation.watched", &["/window/start", "/status"]);
    let finals: Vec<_> = versions.iter().filter_map(|it| it.strip_suffix(" final")).collect();
    assert_eq!(finals, ["1970-01-01T00:00:20Z", "1970-01-01T00:00:30Z"]);
    assert_eq!(columns(&scratch, "dlq.late", &["/source", "/applies_from"]), ["watched.listed 1970-01-01T00:00:20Z"]);
}

#[test]
fn slips_in_context_are_located() {
    assert_refused(
        &prepare(&abroad(), &[("pay", &[]), ("profile", &[])]),
        &[
            ("ttl = \"60s\", ", "", "the key `ttl` is missing"),
            ("source = \"profile\"", "source = \"profil\"", "did you mean `profile`?"),
            ("context.home", "context.pay", "has a role `pay` too"),
            ("{ tumbling = \"10s\" }", "\"global\"", "cannot take an event back"),
            ("fields = [", "distinct = [\"a\", \"$home.b\"], fields = [", "part of a key"),
        ],
    );
    assert_refused(
        &prepare(&watched(""), &[("pay", &[]), ("watch", &[])]),
        &[
            ("key = \"account\"", "", "the key `key` is missing"),
            ("table = \"watch\"", "table = \"wach\"", "did you mean `watch`?"),
            ("matches = \"payee\"", "matches = \"payee\", ttl = \"1h\"", "have no time"),
            ("source = \"pay\"", "source = \"watch\"", "is a table, not a source"),
        ],
    );
}

#[test]
fn slips_in_broadcast_and_deviation_are_located() {
    let pipeline = source("pay", "")
        + &source("news", "")
        + r#"
[scopes.joined]
entity = "customer"
window = { tumbling = "10s" }
events = [
  { role = "pay", source = "pay" },
  { role = "news", source = "news", broadcast = { key = "shop", matches = "shop" } },
]

[scopes.odd]
operator = "deviation"
entity = "customer"
window = { tumbling = "1h" }
horizon = "30d"
events = [{ role = "spend", source = "pay", measure = "sum(amount)" }]
"#;
    let scratch = prepare(&pipeline, &[("pay", &[]), ("news", &[])]);
    scratch.run("corrflow validate p.toml").expect(0, &[]);
    assert_refused(
        &scratch,
        &[
            ("{ tumbling = \"10s\" }", "{ session = \"10s\" }", "cannot join the windows"),
            ("  { role = \"pay\", source = \"pay\" },\n", "", "the first role is what"),
            ("\"news\", source = \"news\"", "\"news\", source = \"pay\"", "need the same `broadcast`"),
            (", matches = \"shop\"", "", "the key `matches` is missing"),
            ("\"30d\"", "\"91d\"", "at most 90d"),
            ("\"30d\"", "\"2h\"", "`warm_up` asks for 7"),
            ("sum(amount)", "middle(amount)", "is not a measure"),
            ("{ tumbling = \"1h\" }", "{ session = \"1h\" }", "windows that follow one another"),
        ],
    );
}
