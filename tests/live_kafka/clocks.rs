//! Producers that pause, hold a transaction open, or have the wrong time.

use std::time::{Duration, SystemTime};

use serde_json::Value;

use crate::pipeline::{Pipeline, beat, columns, latest, payment, with};
use crate::process::assert_says;

fn statuses(pipeline: &Pipeline) -> Vec<String> {
    columns(&latest(pipeline.correlations()), &["/entity", "/status", "/counts/payment"])
}

fn payments(correlations: &[Value]) -> u64 {
    correlations.iter().map(|it| it["counts"]["payment"].as_u64().unwrap()).sum()
}

/// One whose raw topic has one partition, and its producers' timestamps.
fn on_create_time(name: &str) -> Option<Pipeline> {
    let pipeline = Pipeline::new(name)?;
    pipeline.broker.create_topic(&pipeline.raw(), 1, &[("message.timestamp.type", "CreateTime")]);
    Some(pipeline.with_topics())
}

/// Of about 1 kB, so that a backlog takes many ticks.
fn padded(number: u64, second: u64) -> String {
    with(&payment(&format!("p-{number}"), "c-1", second), "pad", "x".repeat(1000))
}

#[test]
fn an_empty_partition_holds_nothing_back_with_no_option_set() {
    let Some(pipeline) = Pipeline::new("empty").map(Pipeline::with_topics) else { return };
    pipeline.produce(0, [payment("p-1", "c-1", 0), payment("p-2", "c-2", 61)]);
    let mut run = pipeline.run("");
    run.until_equal(&["c-1 confirmed 1"], || statuses(&pipeline));

    pipeline.produce(1, [payment("p-3", "c-1", 1), beat(1, 61)]);
    run.until_equal(&["c-1 final 2"], || statuses(&pipeline));
}

#[test]
fn a_producer_that_pauses_loses_nothing_in_one_deployment_or_two() {
    for (name, stages) in [("pause", &["all"][..]), ("relayed", &["ingest", "correlate"])] {
        let Some(pipeline) = Pipeline::new(name) else { return };
        let pipeline = pipeline.add("[sources.cards]", "idle_timeout = \"200ms\"\ncanonical = \"card\"").with_topics();
        let start = || stages.iter().map(|stage| pipeline.run(&format!("--stage {stage}"))).collect::<Vec<_>>();
        pipeline.produce(0, [payment("p-1", "c-1", 59)]);
        let mut runs = start();
        runs[0].until_equal(&["c-1 confirmed 1"], || statuses(&pipeline));
        drop(runs);

        let mut runs = start();
        pipeline.produce(0, [payment("p-2", "c-1", 59)]);
        runs[0].until_equal(&["c-1 confirmed 2"], || statuses(&pipeline));
        pipeline.advance(60);
        runs[0].until_equal(&["c-1 final 2"], || statuses(&pipeline));
    }
}

#[test]
fn an_open_transaction_is_not_silence() {
    let Some(pipeline) = Pipeline::new("open") else { return };
    let pipeline = pipeline.add("[sources.cards]", "idle_timeout = \"1s\"\nmax_silence = \"1s\"").with_topics();
    let producer = pipeline.broker.begin_transaction("open-producer");
    producer.send(&pipeline.raw(), 1, payment("p-2", "c-1", 1).as_bytes());
    producer.flush();
    pipeline.produce(0, [payment("p-1", "c-1", 0), beat(0, 60)]);
    let mut run = pipeline.run("").running();
    // No verdict rests on this: it only gives a wrong run the time to go wrong.
    std::thread::sleep(Duration::from_secs(5));
    producer.commit();
    run.until_equal(&["c-1 final 2"], || statuses(&pipeline));
}

#[test]
fn a_fast_producer_makes_nothing_in_a_backlog_late_nor_after_a_crash() {
    let Some(pipeline) = on_create_time("fast") else { return };
    let lead = |number: u64| if number % 1000 >= 900 && number < 29_000 { 900 } else { 0 };
    pipeline.produce(0, (0..30_000).map(|number| padded(number, number / 50 + lead(number))));
    pipeline.run("").sees(1, || pipeline.finals());

    pipeline.produce(0, [beat(0, 3000)]);
    let mut run = pipeline.run("");
    run.until("all payments are final", || (payments(&pipeline.finals()) == 30_000).then_some(()));
    assert_says(&run.stop(), &["30,000 admitted", " 0 late"]);
    assert_eq!(payments(&latest(pipeline.correlations())), 30_000);

    assert_says(&pipeline.spawn("replay --topics --out out").exits(0), &["30,000 admitted", " 0 late"]);
}

/// It is too little ahead for an outlier, and the clock does not hold it back, as the backlog is older than that.
#[test]
fn one_record_that_is_a_minute_fast_makes_nothing_late_after_a_stop() {
    let Some(pipeline) = on_create_time("minute") else { return };
    let pipeline = pipeline.replace("\"1m\"", "\"1s\"");
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let at = |number: u64| now - 25 + number / 1000 + if number == 100 { 60 } else { 0 };
    pipeline.produce(0, (0..25_000).map(|number| with(&padded(number, 0), "at", at(number))));
    let mut run = pipeline.run("");
    run.sees(25, || pipeline.finals());
    assert_says(&run.stop(), &["25,000 admitted", " 0 late"]);
}
