//! Ingestion and correlation as two deployments, compared with one.

use std::fs;

use serde_json::{Value, json};

use crate::pipeline::{Pipeline, columns, payment, with};
use crate::process::Process;

/// A CSV file that falls silent, and a topic that never speaks.
const MORE_SOURCES: &str = r#"
[sources.calls]
path = "calls.csv"
canonical = "call"
time = "at"
entities = { customer = "caller" }
max_skew = "0s"
idle_timeout = "1s"
max_silence = "2s"

[sources.chats]
topic = "raw.NAME.chats"
canonical = "chat"
time = "at"
entities = { customer = "customer" }
max_skew = "0s"
idle_timeout = "1s"
max_silence = "2s"

[[scopes.NAME.events]]
role = "call"
source = "calls"
min = 0
fields = ["about"]

[[scopes.NAME.events]]
role = "chat"
source = "chats"
min = 0
"#;

const CALLS: &str = "\
at,caller,about
2023-11-14T22:14:05Z,c-1,\"card, declined\"
2023-11-14T22:14:06Z,,withheld
never,c-2,lost
2023-11-14T22:15:10Z,c-2,balance
";

/// The finals, and the `dlq` records with their keys, of the same input to a deployment for each of `stages`.
fn outcome(name: &str, stages: &[&str]) -> Option<(Vec<Value>, Vec<Value>)> {
    let pipeline =
        Pipeline::new(name)?.add("[sources.cards]", "canonical = \"card\"").add("fields = [\"note\"]", MORE_SOURCES);
    fs::write(pipeline.path("calls.csv"), CALLS).unwrap();
    let pipeline = pipeline.with_topics();
    let start = || stages.iter().map(|stage| pipeline.run(&format!("--stage {stage}"))).collect::<Vec<_>>();
    let produce = |records: &[(&[u8], String)]| pipeline.broker.produce_keyed(&pipeline.raw(), records.iter().cloned());

    let (first, second) = (payment("p-1", "c-1", 0), payment("p-2", "c-2", 70));
    produce(&[(b"a", first.clone()), (b"a", first), (b"b", "{".to_owned()), (b"\xfe", payment("p-0", "", 1))]);
    produce(&[(b"c", second.clone())]);
    pipeline.advance(80);
    let mut runs = start();
    runs[0].sees(1, || pipeline.finals());
    // Once the idle sources have let the watermark go, it rests here until the next beat.
    produce(&[(b"d", payment("p-3", "c-1", 2))]);
    runs[0].sees(1, || pipeline.values("dlq.late"));
    runs.into_iter().for_each(Process::kill);

    produce(&[(b"c", second), (b"e", payment("p-4", "c-2", 90))]);
    pipeline.advance(120);
    let mut runs = start();
    runs[0].sees(2, || pipeline.finals());
    runs.into_iter().for_each(|run| drop(run.stop()));

    let mut finals = pipeline.finals();
    finals.iter_mut().for_each(|it| (it["id"], it["pipeline"], it["scope"]) = Default::default());
    let mut dlq = Vec::new();
    for topic in ["dlq.ingest", "dlq.resolution", "dlq.late"] {
        for record in pipeline.read(topic) {
            let mut value = record.value;
            // How far the watermark had come is a matter of timing.
            (value["pipeline"], value["scope"], value["watermark"]) = Default::default();
            (value["topic"], value["key"]) = (json!(topic), json!(record.key));
            dlq.push(value);
        }
    }
    dlq.sort_by_key(|it| ["topic", "source", "offset"].map(|field| it[field].to_string()));
    Some((finals, dlq))
}

#[test]
fn two_deployments_give_the_finals_and_dlq_records_of_one() {
    let Some((finals, mut dlq)) = outcome("together", &["all"]) else { return };
    let counts: Vec<_> = finals.iter().map(|it| it["counts"].clone()).collect();
    assert_eq!(counts, [json!({ "payment": 1, "call": 1, "chat": 0 }), json!({ "payment": 2, "call": 1, "chat": 0 })]);
    assert_eq!(dlq.len(), 5, "{dlq:#?}");

    // A canonical record holds a CSV row as an object.
    let row = dlq.iter_mut().find(|it| it["raw"] == "2023-11-14T22:14:06Z,,withheld").unwrap();
    row["raw"] = r#"{"at":"2023-11-14T22:14:06Z","caller":"","about":"withheld"}"#.into();
    assert_eq!(outcome("apart", &["correlate", "ingest"]), Some((finals, dlq)));
}

/// Neither scope groups by the class under which the canonical records are keyed.
const OF_SINGLE_EVENTS: &str = r#"
[scopes.NAME_any]
operator = "single_event"
events = [{ role = "paid", source = "cards", where = "beat IS NULL" }]

[scopes.NAME_new]
operator = "first_seen"
entity = "shop"
horizon = "1h"
learning = "0s"
events = [{ role = "paid", source = "cards", where = "beat IS NULL", entity_key = "shop", value = "customer" }]
"#;

#[test]
fn single_events_and_firsts_go_by_their_own_keys_and_are_written_once_across_a_kill() {
    let Some(pipeline) = Pipeline::new("singles") else { return };
    let pipeline = pipeline.add("[sources.cards]", "canonical = \"card\"").add("fields = [\"note\"]", OF_SINGLE_EVENTS);
    let pipeline = pipeline.add("name = \"NAME\"", "checkpoint_interval = \"1s\"").with_topics();
    let start = || ["correlate", "ingest"].map(|stage| pipeline.run(&format!("--stage {stage}")));
    let paid = |id, customer, second| with(&payment(id, customer, second), "shop", "kiosk");
    let shown = |scope: &str| {
        let records = pipeline.values(&format!("correlation.NAME_{scope}"));
        columns(&records, &["/evidence/0/id", "/entity", "/version", "/status"])
    };

    // No watermark moves while the other partition is silent, and the alerts do not wait for one.
    pipeline.produce(0, [paid("p-1", "c-1", 10), paid("p-2", "", 11)]);
    let mut runs = start();
    runs[0].until_equal(&["p-1  1 final", "p-2  1 final"], || shown("any"));
    pipeline.advance(80);
    runs[0].until_equal(&["p-1 kiosk 1 final"], || shown("new"));
    runs.into_iter().for_each(Process::kill);

    pipeline.produce(0, [paid("p-0", "c-0", 0), paid("p-3", "c-1", 90), paid("p-4", "c-2", 91)]);
    pipeline.advance(120);
    let mut runs = start();
    runs[0].until_equal(&["p-1 kiosk 1 final", "p-4 kiosk 1 final"], || shown("new"));
    assert_eq!(shown("any"), ["p-0  1 final", "p-1  1 final", "p-2  1 final", "p-3  1 final", "p-4  1 final"]);
    runs.into_iter().for_each(|run| drop(run.stop()));
}
