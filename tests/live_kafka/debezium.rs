//! Debezium changes and derived fields, from a topic and through a canonical one.

use serde_json::{Value, json};

use crate::pipeline::{Pipeline, beat, columns, payment, with};

#[test]
fn both_stages_read_a_change_and_derive_from_it_alike() {
    let Some(pipeline) = Pipeline::new("changes") else { return };
    let keys = "format = \"debezium\"\ncanonical = \"card\"\n\
                derive = { customer = \"lower(customer)\", note = \"concat(op, ':', amount * 2)\" }";
    let pipeline = pipeline.add("[sources.cards]", keys).with_topics();
    let change = |row: String| format!(r#"{{"schema":null,"payload":{{"before":null,"after":{row},"op":"c"}}}}"#);
    pipeline.produce(0, [change(with(&payment("p-1", "ANN", 0), "amount", 21))]);
    (0..2).for_each(|partition| pipeline.produce(partition, [change(beat(partition, 60))]));

    let (ingest, mut correlate) = (pipeline.run("--stage ingest"), pipeline.run("--stage correlate"));
    correlate.sees(1, || pipeline.finals());
    ingest.stop();
    correlate.stop();
    let found = &pipeline.finals()[0];
    assert_eq!((&found["entity"], &found["evidence"][0]["fields"]), (&json!("ann"), &json!({"note": "c:42"})));
}

/// Payments whose `note` is in the table, as a correlation each.
fn watching(name: &str, keys: &str) -> Option<Pipeline> {
    let table = format!("[tables.watch]\ntopic = \"NAME.watch\"\nformat = \"debezium\"\n{keys}\n[sources.cards]");
    let pipeline =
        Pipeline::new(name)?.add("[scopes.NAME]", "context.listed = { table = \"watch\", matches = \"note\" }");
    Some(pipeline.replace("beat IS NULL", "$listed").replace("[sources.cards]", &table).with_topics())
}

fn send(pipeline: &Pipeline, key: &Value, op: &str, second: u64, account: &str) {
    let (row, source) = (json!({ "account": account }), json!({ "ts_ms": (1_700_000_040 + second) * 1000 }));
    let change = json!({ "op": op, if op == "d" { "before" } else { "after" }: row, "source": source });
    pipeline.broker.produce_keyed(&format!("{}.watch", pipeline.name), [(key.to_string(), change.to_string())]);
}

fn bury(pipeline: &Pipeline, key: &Value) {
    pipeline.broker.produce_tombstone(&format!("{}.watch", pipeline.name), &key.to_string());
}

/// Pays each account once, and gives those that were listed.
fn listed(pipeline: &Pipeline, second: u64, accounts: &[&str]) -> Vec<String> {
    pipeline.produce(0, accounts.iter().map(|account| with(&payment(account, account, second), "note", *account)));
    pipeline.advance(3600);
    let mut run = pipeline.run("");
    run.sees(1, || pipeline.finals());
    run.stop();
    assert!(pipeline.values("dlq.resolution").is_empty() && pipeline.values("dlq.ingest").is_empty());
    columns(&pipeline.finals(), &["/entity"])
}

#[test]
fn a_table_without_a_key_goes_by_the_records_and_tombstones_remove_rows() {
    let Some(pipeline) = watching("buried", "") else { return };
    let wrapped = |id: u32| json!({ "schema": { "type": "struct" }, "payload": { "id": id } });
    let keys = [json!({ "id": 1 }), json!({ "id": 2 }), wrapped(3), wrapped(4), json!({ "id": 5, "line": "a|b" })];
    keys.iter().for_each(|key| send(&pipeline, key, "c", 0, "unread"));
    [&keys[1], &keys[3]].into_iter().for_each(|key| bury(&pipeline, key));
    assert_eq!(listed(&pipeline, 10, &["1", "2", "3", "4", "5|a\\|b"]), ["1", "3", "5|a\\|b"]);
}

#[test]
fn the_records_key_finds_a_row_that_is_listed_under_another_column() {
    let Some(pipeline) = watching("rekeyed", "key = \"account\"") else { return };
    let id = |id: u32| json!({ "id": id });
    (1..).zip(["buried", "deleted", "renamed", "1"]).for_each(|(n, account)| send(&pipeline, &id(n), "c", 0, account));
    send(&pipeline, &json!({ "account": "own" }), "c", 0, "own");
    bury(&pipeline, &json!({ "account": "own" }));
    bury(&pipeline, &id(1));
    send(&pipeline, &id(2), "d", 1, "");
    send(&pipeline, &id(3), "u", 1, "new");
    assert_eq!(listed(&pipeline, 10, &["buried", "deleted", "renamed", "new", "own", "1"]), ["1", "new"]);
}

/// The tombstone's timestamp is years after the row's return.
#[test]
fn a_tombstone_does_not_outlast_a_row_that_is_inserted_again() {
    let Some(pipeline) = watching("returned", "key = \"account\"\ntime = \"source.ts_ms\"") else { return };
    for account in ["back", "gone"] {
        send(&pipeline, &json!({ "account": account }), "c", 0, account);
        send(&pipeline, &json!({ "account": account }), "d", 5, account);
        bury(&pipeline, &json!({ "account": account }));
    }
    send(&pipeline, &json!({ "account": "back" }), "c", 6, "back");
    assert_eq!(listed(&pipeline, 10, &["back", "gone"]), ["back"]);
}
