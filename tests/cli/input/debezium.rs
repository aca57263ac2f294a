//! A file of Debezium changes, replayed. The records are invented.

use serde_json::{Value, json};

use crate::support::Scratch;

const PIPELINE: &str = r#"
[sources.orders]
path = "orders.jsonl"
format = "debezium"
time = "source.ts_ms"
event_id = ["id", "op"]
entities = { customer = "email" }
derive = { email = "lower(email)" }
max_skew = "1m"

[scopes.activity]
entity = "customer"
window = { tumbling = "1h" }
values = { total = "sum($change.amount)" }

[[scopes.activity.events]]
role = "change"
source = "orders"
fields = ["op", "amount", "row.source"]
"#;

const TEN_O_CLOCK: i64 = 1_772_445_600_000;

fn change(op: &str, at: i64, amount: &str) -> String {
    let row = json!({"id": 1, "email": "Ann@Example.com", "amount": amount, "source": "web"});
    let (before, after) = if op == "d" { (row, Value::Null) } else { (Value::Null, row) };
    let amount =
        json!({"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}, "field": "amount"});
    let record = json!({
        "schema": {"fields": [{"field": "before", "fields": [amount]}, {"field": "after", "fields": [amount]}]},
        "payload": {"before": before, "after": after, "source": {"ts_ms": at}, "op": op, "ts_ms": TEN_O_CLOCK + 500},
    });
    format!("{record}\n")
}

#[test]
fn each_change_is_an_event_with_its_rows_fields() {
    let scratch = Scratch::new();
    scratch.write("p.toml", PIPELINE);
    let (update, delete) = (change("u", TEN_O_CLOCK + 1000, "MDk="), change("d", TEN_O_CLOCK + 2000, "+w=="));
    scratch.write("orders.jsonl", [change("r", 0, "ZA=="), change("r", 0, "ZA=="), update, delete].concat());
    scratch.append("orders.jsonl", "{\"id\":2}\n");
    scratch.run("corrflow replay p.toml --out out").expect(0, &[]);

    let found = &scratch.records("out/correlation.activity.jsonl")[0];
    assert_eq!((&found["entity"], &found["values"]["total"]), (&json!("ann@example.com"), &json!(124.4)));
    let evidence = found["evidence"].as_array().unwrap().iter().map(|event| json!([event["time"], event["fields"]]));
    let expected = [
        json!(["2026-03-02T10:00:00.5Z", {"op": "r", "amount": 1.0, "row.source": "web"}]),
        json!(["2026-03-02T10:00:01Z", {"op": "u", "amount": 123.45, "row.source": "web"}]),
        json!(["2026-03-02T10:00:02Z", {"op": "d", "amount": -0.05, "row.source": "web"}]),
    ];
    assert_eq!(evidence.collect::<Vec<_>>(), expected);
    assert_eq!(scratch.summary("out")["sources"]["orders"]["duplicates"], 1);
    let quarantined = scratch.records("out/dlq.ingest.jsonl");
    assert!(matches!(&quarantined[..], [only] if only["message"].as_str().unwrap().starts_with("not a Debezium")));
}
