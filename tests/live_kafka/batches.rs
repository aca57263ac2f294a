//! Kafka records that each hold a batch of events, and events whose key is a list.

use serde_json::{Value, json};

use crate::pipeline::{Pipeline, columns, payment, with};
use crate::process::assert_says;

fn ids(correlation: &Value) -> Value {
    correlation["evidence"].as_array().unwrap().iter().map(|event| event["id"].clone()).collect()
}

#[test]
fn each_event_of_a_batch_counts_once_through_a_kill_and_a_retry() {
    let Some(pipeline) = Pipeline::eager("batched") else { return };
    // Without ids, nothing but offsets keeps an event from counting twice.
    let pipeline = pipeline.replace("event_id = \"id\"", "max_record_size = \"100B\"").with_topics();
    let (paid, long) = (payment("p", "c-1", 0), payment(&"x".repeat(100), "c-1", 0));
    let records = [format!("[{paid},{long},{paid}]"), "[]".to_owned(), paid.clone(), format!("{paid}\n{paid}\0")];
    pipeline.produce(0, records.into_iter().chain([format!("[{}{{}}]", "{},".repeat(1 << 16))]));
    let mut run = pipeline.run("");
    let set_aside = run.sees(2, || pipeline.values("dlq.ingest"));
    run.kill();
    assert_eq!(columns(&set_aside, &["/offset", "/item", "/reason"]), ["0 1 malformed", "4 - malformed"]);
    assert_says(&columns(&set_aside, &["/message"]).concat(), &["over 65536 events"]);
    pipeline.run("").running().stop();

    let pipeline = pipeline.replace("100B", "1KiB");
    assert_says(&pipeline.spawn("dlq replay").exits(0), &["Fed 1 record; 0 fed before, 1 left"]);
    let mut run = pipeline.run("");
    pipeline.produce(0, [format!("[{paid},{paid}]")]);
    run.until("all events", || pipeline.correlations().into_iter().find(|it| it["counts"]["payment"] == 8));
    run.kill();
    pipeline.advance(60);
    let mut run = pipeline.run("");
    let finals = run.sees(1, || pipeline.finals());
    run.stop();
    assert_eq!(ids(&finals[0]), json!(["0:0.0", "0:0.1", "0:0.2", "0:2", "0:3.0", "0:3.1", "0:5.0", "0:5.1"]));
    assert_eq!(pipeline.values("dlq.ingest").len(), 2);
}

#[test]
fn a_wrapper_names_its_field_and_is_fed_again_as_its_events() {
    let Some(pipeline) = Pipeline::eager("wrapped") else { return };
    let pipeline = pipeline.replace("event_id = \"id\"", "").with_topics();
    let wrapper = format!("{{\"Records\":[{0},7,{0}]}}", payment("p", "c-1", 0));
    pipeline.produce(0, [wrapper.clone()]);
    let mut run = pipeline.run("");
    assert_says(
        &columns(&run.sees(1, || pipeline.values("dlq.ingest")), &["/message"])[0],
        &["set records = \"Records\""],
    );
    run.stop();

    let pipeline = pipeline.add("[sources.cards]", "records = \"Records\"");
    assert_says(&pipeline.spawn("dlq replay").exits(0), &["Fed 1 record"]);
    pipeline.produce(0, [wrapper]);
    let mut run = pipeline.run("--reset-scope wrapped");
    let whole = run.until("all events", || pipeline.correlations().into_iter().find(|it| it["counts"]["payment"] == 4));
    run.stop();
    assert_eq!(ids(&whole), json!(["0:0.0", "0:0.2", "0:1.0", "0:1.2"]));
    assert_eq!(columns(&pipeline.values("dlq.ingest"), &["/offset", "/item"]), ["0 -", "0 1", "1 1"]);
}

#[test]
fn batches_and_lists_of_keys_pass_through_a_canonical_topic() {
    let Some(pipeline) = Pipeline::new("listed") else { return };
    let pipeline = pipeline.replace("event_id = \"id\"", "canonical = \"card\"").with_topics();
    let shared = with(&payment("a", "", 0), "customer", ["c-2", "c-1"].as_slice());
    pipeline.produce(0, [format!("[{shared},{}]", payment("b", "c-2", 0))]);
    pipeline.advance(60);
    let (ingest, mut correlate) = (pipeline.run("--stage ingest").running(), pipeline.run("--stage correlate"));
    let finals = correlate.sees(2, || pipeline.finals());
    correlate.stop();
    ingest.stop();
    assert_eq!(Value::from_iter(finals.iter().map(ids)), json!([["0:0.0"], ["0:0.0", "0:0.1"]]));
    let events =
        pipeline.values("canonical.NAME.card").into_iter().filter(|it| it["item"].is_number()).collect::<Vec<_>>();
    assert_eq!(columns(&events, &["/item", "/entity", "/entities"]), [r#"0 c-1 ["c-1","c-2"]"#, "1 c-2 -"]);
}

#[test]
fn a_value_that_is_no_number_is_reported_at_the_offset_of_its_batch() {
    let Some(pipeline) = Pipeline::eager("batched_text") else { return };
    let pipeline = pipeline.add("[scopes.NAME]", "values = { total = 'sum($payment.amount)' }").with_topics();
    let paid = |id, amount| with(&payment(id, "c-1", 0), "amount", amount);
    pipeline.produce(0, [paid("p-1", "1"), format!("[{},{}]", paid("p-2", "2"), paid("p-3", "much"))]);
    let mut run = pipeline.run("");
    run.until("all events", || pipeline.correlations().into_iter().find(|it| it["counts"]["payment"] == 3));
    assert_says(&run.stop(), &["such as \"much\" at partition 0, offset 1 [not_a_number]"]);
}
