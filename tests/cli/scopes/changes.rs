//! Change data with `changes = "revise"`.

use serde_json::{Value, json};

use crate::support::handwritten::{assert_refused, columns, prepare, replay};

const PIPELINE: &str = r#"
[sources.orders]
path = "orders.jsonl"
format = "debezium"
changes = "revise"
primary_key = "id"
time = "at"
arrival = "ts_ms"
time_format = "unix_s"
entities = { customer = "who" }
max_skew = "0s"

[scopes.open]
entity = "customer"
window = { tumbling = "10s" }
allowed_lateness = "20s"
emit = "early"
values = { total = "sum($order.amount)" }
events = [{ role = "order", source = "orders", where = "amount > 0" }]
"#;

/// `before` is always wrong, as it must not be trusted.
fn change(seen: i64, op: &str, (id, at, who, amount): (i64, i64, &str, i64)) -> Value {
    let after = (op != "d").then(|| json!({ "id": id, "at": at, "who": who, "amount": amount }));
    json!({ "op": op, "ts_ms": seen, "before": { "id": id, "who": "nobody" }, "after": after, "source": {} })
}

const SAID: [&str; 3] = ["/entity", "/status", "/values/total"];

#[test]
fn an_update_replaces_the_event_and_a_delete_withdraws_it() {
    let orders = [
        change(1, "r", (1, 1, "ann", 5)),
        change(2, "r", (1, 1, "ann", 5)),
        change(3, "u", (1, 1, "ann", 7)),
        change(4, "u", (1, 1, "bob", 7)),
        change(5, "c", (2, 5, "bob", 1)),
        change(6, "d", (1, 0, "", 0)),
        Value::Null,
        change(7, "u", (2, 5, "bob", 0)),
        change(8, "d", (9, 0, "", 0)),
        change(9, "u", (2, 5, "bob", 2)),
        change(50, "c", (3, 50, "cy", 0)),
    ];
    let scratch = replay(PIPELINE, &[("orders", &orders)]);
    assert_eq!(
        columns(&scratch, "correlation.open", &SAID),
        [
            "ann provisional 5",
            "ann provisional 7",
            "ann retracted 7",
            "bob provisional 7",
            "bob provisional 8",
            "bob provisional 1",
            "bob retracted 1",
            "bob provisional 2",
            "bob final 2",
        ]
    );
    let summary = scratch.summary("out");
    assert_eq!([&summary["sources"]["orders"]["quarantined"], &summary["scopes"]["open"]["withdrawn"]], [0, 4]);
}

#[test]
fn a_move_takes_both_halves_or_neither() {
    let orders = [
        change(1, "c", (1, 1, "ann", 5)),
        change(41, "c", (2, 41, "bob", 1)),
        change(42, "u", (1, 42, "ann", 6)),
        change(43, "u", (2, 2, "bob", 2)),
        change(44, "d", (1, 0, "", 0)),
        json!({ "op": "t", "ts_ms": 45, "source": {} }),
    ];
    let scratch = replay(PIPELINE, &[("orders", &orders)]);
    assert_eq!(
        columns(&scratch, "correlation.open", &SAID),
        ["ann provisional 5", "ann final 5", "bob provisional 1", "bob final 1"]
    );
    assert_eq!(
        columns(&scratch, "dlq.late", &["/offset", "/replaces_time"]),
        ["2 1970-01-01T00:00:01Z", "3 -", "4 1970-01-01T00:00:01Z"]
    );
    assert_eq!(columns(&scratch, "dlq.ingest", &["/offset"]), ["5"]);
}

#[test]
fn slips_in_change_data_are_located() {
    assert_refused(
        &prepare(PIPELINE, &[("orders", &[])]),
        &[
            ("primary_key = \"id\"", "", "the key `primary_key` is missing"),
            ("primary_key", "event_id = 'x'\nprimary_key", "remove `event_id`"),
            ("\"debezium\"", "\"json\"", "add format = \"debezium\""),
            ("changes = \"revise\"", "", "has no use here"),
        ],
    );
}
