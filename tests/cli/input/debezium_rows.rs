//! Tables and deletes from Debezium, in the shapes that its connectors write. The records are invented.

use serde_json::{Value, json};

use crate::support::Scratch;

const TEN_O_CLOCK: i64 = 1_772_445_600_000;

/// Payments to A, B and C at 10:01, 10:11 and 10:21. Each one to a listed account is a correlation.
const WATCHED: &str = r#"
[sources.payments]
path = "payments.jsonl"
time = "at"
entities = { account = "payee" }
max_skew = "5s"

[scopes.listed]
entity = "account"
window = { tumbling = "5m" }
context.listed = { table = "watch", matches = "payee" }
events = [{ role = "payment", source = "payments", where = "$listed" }]

[tables.watch]
path = "watch*.jsonl"
format = "debezium"
"#;

const ORDERS: &str = r#"
[scopes.orders]
entity = "customer"
window = { tumbling = "1d" }
events = [{ role = "order", source = "orders", fields = ["amount"] }]

[sources.orders]
path = "orders.jsonl"
format = "debezium"
entities = { customer = "customer" }
max_skew = "unbounded"
"#;

fn at(minute: i64) -> i64 {
    TEN_O_CLOCK + minute * 60_000
}

fn change(op: &str, minute: i64, before: Value, after: Value) -> Value {
    json!({ "op": op, "before": before, "after": after, "source": { "connector": "postgresql", "ts_ms": at(minute) } })
}

fn row(id: u32, account: impl Into<Value>, minute: i64) -> Value {
    json!({ "id": id, "account": account.into(), "updated_at": at(minute) })
}

fn create(minute: i64, row: Value) -> Value {
    change("c", minute, Value::Null, row)
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn watched(keys: &str, changes: &[Value]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("p.toml", format!("{WATCHED}{keys}"));
    let payments = [1, 11, 21].map(|minute| ["A", "B", "C"].map(|payee| json!({ "at": at(minute), "payee": payee })));
    scratch.write("payments.jsonl", lines(payments.as_flattened()));
    scratch.write("watch.jsonl", lines(changes));
    scratch
}

/// Each payment to a listed account, as the account and the tens of its minute.
fn listed(scratch: &Scratch, flags: &str) -> String {
    scratch.run(&format!("corrflow replay p.toml --out out {flags}")).expect(0, &[]);
    let found = scratch.records("out/correlation.listed.jsonl");
    let told =
        |it: &Value| format!("{}{}", it["entity"].as_str().unwrap(), &it["window"]["start"].as_str().unwrap()[14..15]);
    let mut found: Vec<_> = found.iter().map(told).collect();
    found.sort();
    found.join(" ")
}

const BY_COLUMN: &str = "key = \"account\"\ntime = \"updated_at\"\n";

#[test]
fn a_delete_takes_effect_when_it_happened() {
    let (first, again) = (create(0, row(1, "A", 0)), create(16, row(2, "A", 16)));
    for before in [row(1, "A", 0), json!({ "account": "A", "updated_at": 0 }), json!({ "account": "A" })] {
        let changes = [first.clone(), change("d", 6, before, Value::Null), Value::Null, again.clone()];
        assert_eq!(listed(&watched(BY_COLUMN, &changes), ""), "A0 A2");
    }
}

#[test]
fn an_update_takes_the_old_key_off_the_table() {
    for (keys, updated_at, expected) in [
        (BY_COLUMN, 6, "A0 B1 B2"),
        (BY_COLUMN, 0, "A0 B1 B2"),
        ("key = \"account\"", 6, "B0 B1 B2"),
        ("key = \"name\"\nderive = { name = \"upper(account)\" }\ntime = \"source.ts_ms\"", 0, "A0 B1 B2"),
    ] {
        let changes = [create(0, row(1, "A", 0)), change("u", 6, row(1, "A", 0), row(1, "B", updated_at))];
        assert_eq!(listed(&watched(keys, &changes), ""), expected, "{keys}");
    }
    let changes = [create(0, row(1, "A", 0)), change("u", 6, row(1, "A", 0), row(1, Value::Null, 6))];
    assert_eq!(listed(&watched(BY_COLUMN, &changes), ""), "A0");
}

#[test]
fn an_update_with_a_placeholder_for_its_key_leaves_the_row() {
    let changes = [create(0, row(1, "A", 0)), change("u", 6, Value::Null, row(1, "__debezium_unavailable_value", 6))];
    let scratch = watched(&format!("{BY_COLUMN}primary_key = \"id\""), &changes);
    assert_eq!(listed(&scratch, ""), "A0 A1 A2");
    assert!(scratch.records("out/dlq.ingest.jsonl")[0].to_string().contains("REPLICA IDENTITY FULL"));
}

/// PostgreSQL's default: an update has no `before`, and a delete has only the primary key.
fn without_old_values() -> [Value; 5] {
    [
        create(0, row(1, "A", 0)),
        create(0, row(2, "C", 0)),
        change("u", 6, Value::Null, row(1, "B", 6)),
        change("u", 7, Value::Null, row(2, "C", 7)),
        change("d", 16, json!({ "id": 2, "account": "", "updated_at": 0 }), Value::Null),
    ]
}

#[test]
fn a_primary_key_finds_the_row_where_a_change_has_no_old_values() {
    let keys = format!("{BY_COLUMN}primary_key = \"id\"");
    for workers in 1..=3 {
        let scratch = watched(&keys, &without_old_values()[..2]);
        scratch.write("watch2.jsonl", lines(&without_old_values()[2..]));
        assert_eq!(listed(&scratch, &format!("--workers {workers}")), "A0 B1 B2 C0 C1");
    }
    let taken_over =
        [create(0, row(1, "A", 0)), create(5, row(2, "A", 5)), change("d", 6, row(1, "A", 0), Value::Null)];
    assert_eq!(listed(&watched(&keys, &taken_over), ""), "A0 A1 A2");
}

#[test]
#[cfg(feature = "state")]
fn primary_keys_are_remembered_over_a_restart() {
    let scratch = watched(&format!("{BY_COLUMN}primary_key = \"id\""), &without_old_values()[..2]);
    let payments = std::fs::read_to_string(scratch.path("payments.jsonl")).unwrap();
    scratch.write("payments.jsonl", "");
    let read = || {
        scratch.path("live/summary.json").exists() && scratch.summary("live")["sources"]["listed.listed"]["read"] == 2
    };
    scratch.edit("p.toml", "[sources", "checkpoint_interval = \"100ms\"\n[sources");
    let running = scratch.start("corrflow run p.toml --out live --workers 2");
    crate::support::eventually("the rows", read);
    running.stop().expect(0, &[]);
    scratch.append("watch.jsonl", &lines(&without_old_values()[2..]));
    scratch.append("payments.jsonl", &(payments + &lines(&[json!({ "at": at(50), "payee": "Z" })])));
    let running = scratch.start("corrflow run p.toml --out live --workers 3");
    let found = || scratch.records("live/correlation.listed.jsonl");
    crate::support::eventually("the last window", || {
        found().iter().any(|it| it["window"]["start"] == "2026-03-02T10:20:00Z")
    });
    running.stop().expect(0, &[]);
    assert_eq!(found().iter().map(|it| it["entity"].as_str().unwrap()).collect::<String>(), "ACBCB");
}

/// Each event, as its entity, time and amount.
fn events(keys: &str, changes: &[Value]) -> (Vec<String>, usize) {
    let scratch = Scratch::new();
    scratch.write("p.toml", format!("{ORDERS}{keys}"));
    scratch.write("orders.jsonl", lines(changes));
    scratch.run("corrflow replay p.toml --out out --batch").expect(0, &[]);
    let mut events = Vec::new();
    for found in scratch.records("out/correlation.orders.jsonl") {
        let told =
            |it: &Value| format!("{} {} {}", found["entity"], it["time"], it["fields"]["amount"]).replace('"', "");
        events.extend(found["evidence"].as_array().unwrap().iter().map(told));
    }
    (events, scratch.records("out/dlq.resolution.jsonl").len())
}

#[test]
fn the_zeros_that_a_delete_may_invent_are_no_entity() {
    let delete = |customer: Value| {
        change("d", 6, json!({ "id": 0, "customer": customer, "amount": 0, "created": at(-500) }), Value::Null)
    };
    let invented = [json!(0), json!(""), json!(0.0), json!("0.00"), json!(false), json!("AA==")].map(delete);
    let mut whole = delete(json!(0));
    whole["source"]["connector"] = "mysql".into();
    let changes = [&invented[..], &[whole, delete(json!(7))]].concat();
    let expected = ["0 2026-03-02T10:06:00Z 0", "7 2026-03-02T10:06:00Z 0"].map(str::to_owned);
    let keys = "time = \"created\"\nevent_id = \"id\"\ndedup_window = \"0s\"\n";
    assert_eq!(events(keys, &changes), (expected.to_vec(), 6));
    let derived = format!("{keys}derive = {{ customer = \"concat('c', customer + 0)\" }}");
    assert_eq!(events(&derived, &[delete(json!(7))]).0, ["c7 2026-03-02T10:06:00Z 0"]);
}

#[test]
fn a_zone_applies_to_a_datetime_and_not_to_an_instant() {
    let order = json!({ "customer": 1, "ms": at(0), "us": at(0) * 1000, "zoned": "2026-03-02T10:00:00Z" });
    let mut bare = create(0, order);
    (bare["ts_us"], bare["ts_ns"]) = ((at(0) * 1000 + 5).into(), (at(0) * 1_000_000 + 7000).into());
    let columns =
        json!([{ "field": "ms", "type": "int64" }, { "field": "us", "name": "io.debezium.time.MicroTimestamp" }]);
    let wrapped = json!({ "schema": { "fields": [{ "field": "after", "fields": columns }] }, "payload": bare });
    for (record, field, expected) in [
        (&bare, "ms", "09:00:00"),
        (&bare, "us", "09:00:00"),
        (&bare, "either", "09:00:00"),
        (&bare, "zoned", "10:00:00"),
        (&bare, "source.ts_ms", "10:00:00"),
        (&bare, "ts_us", "10:00:00.000005"),
        (&wrapped, "ts_ns", "10:00:00.000007"),
        (&wrapped, "us", "09:00:00"),
        (&wrapped, "ms", "10:00:00"),
    ] {
        let keys = format!(
            "time = \"{field}\"\ntime_zone = \"Europe/Paris\"\nderive = {{ either = \"coalesce(ms, ts_ms)\" }}"
        );
        assert_eq!(
            events(&keys, std::slice::from_ref(record)).0,
            [format!("1 2026-03-02T{expected}Z null")],
            "{field}"
        );
    }
}
