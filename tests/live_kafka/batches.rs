//! Kafka records that each hold a batch of events, and events whose key is a list.

use serde_json::{Value, json};

use crate::process::assert_says;
use crate::site::{Site, payment, told, with};

fn ids(correlation: &Value) -> Value {
    correlation["evidence"].as_array().unwrap().iter().map(|event| event["id"].clone()).collect()
}

#[test]
fn each_event_of_a_batch_counts_once_through_a_kill_and_a_retry() {
    let Some(site) = Site::eager("batched") else { return };
    // Without ids, nothing but offsets keeps an event from counting twice.
    let site = site.replace("event_id = \"id\"", "max_record_size = \"100B\"").with_topics();
    let (paid, long) = (payment("p", "c-1", 0), payment(&"x".repeat(100), "c-1", 0));
    let records = [format!("[{paid},{long},{paid}]"), "[]".to_owned(), paid.clone(), format!("{paid}\n{paid}\0")];
    site.produce(0, records.into_iter().chain([format!("[{}{{}}]", "{},".repeat(1 << 16))]));
    let mut run = site.run("");
    let set_aside = run.sees(2, || site.values("dlq.ingest"));
    run.kill();
    assert_eq!(told(&set_aside, &["/offset", "/item", "/reason"]), ["0 1 malformed", "4 - malformed"]);
    assert_says(&told(&set_aside, &["/message"]).concat(), &["over 65536 events"]);
    site.run("").running().stop();

    let site = site.replace("100B", "1KiB");
    assert_says(&site.spawn("dlq replay").exits(0), &["Fed 1 record; 0 fed before, 1 left"]);
    let mut run = site.run("");
    site.produce(0, [format!("[{paid},{paid}]")]);
    run.until("all events", || site.correlations().into_iter().find(|it| it["counts"]["payment"] == 8));
    run.kill();
    site.advance(60);
    let mut run = site.run("");
    let finals = run.sees(1, || site.finals());
    run.stop();
    assert_eq!(ids(&finals[0]), json!(["0:0.0", "0:0.1", "0:0.2", "0:2", "0:3.0", "0:3.1", "0:5.0", "0:5.1"]));
    assert_eq!(site.values("dlq.ingest").len(), 2);
}

#[test]
fn a_wrapper_names_its_field_and_is_fed_again_as_its_events() {
    let Some(site) = Site::eager("wrapped") else { return };
    let site = site.replace("event_id = \"id\"", "").with_topics();
    let wrapper = format!("{{\"Records\":[{0},7,{0}]}}", payment("p", "c-1", 0));
    site.produce(0, [wrapper.clone()]);
    let mut run = site.run("");
    assert_says(&told(&run.sees(1, || site.values("dlq.ingest")), &["/message"])[0], &["set records = \"Records\""]);
    run.stop();

    let site = site.add("[sources.cards]", "records = \"Records\"");
    assert_says(&site.spawn("dlq replay").exits(0), &["Fed 1 record"]);
    site.produce(0, [wrapper]);
    let mut run = site.run("--reset-scope wrapped");
    let whole = run.until("all events", || site.correlations().into_iter().find(|it| it["counts"]["payment"] == 4));
    run.stop();
    assert_eq!(ids(&whole), json!(["0:0.0", "0:0.2", "0:1.0", "0:1.2"]));
    assert_eq!(told(&site.values("dlq.ingest"), &["/offset", "/item"]), ["0 -", "0 1", "1 1"]);
}

#[test]
fn batches_and_lists_of_keys_pass_through_a_canonical_topic() {
    let Some(site) = Site::new("listed") else { return };
    let site = site.replace("event_id = \"id\"", "canonical = \"card\"").with_topics();
    let shared = with(&payment("a", "", 0), "customer", ["c-2", "c-1"].as_slice());
    site.produce(0, [format!("[{shared},{}]", payment("b", "c-2", 0))]);
    site.advance(60);
    let (ingest, mut correlate) = (site.run("--stage ingest").running(), site.run("--stage correlate"));
    let finals = correlate.sees(2, || site.finals());
    correlate.stop();
    ingest.stop();
    assert_eq!(Value::from_iter(finals.iter().map(ids)), json!([["0:0.0"], ["0:0.0", "0:0.1"]]));
    let events = site.values("canonical.NAME.card").into_iter().filter(|it| it["item"].is_number()).collect::<Vec<_>>();
    assert_eq!(told(&events, &["/item", "/entity", "/entities"]), [r#"0 c-1 ["c-1","c-2"]"#, "1 c-2 -"]);
}
