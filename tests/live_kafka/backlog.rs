//! Catching up, falling silent, and partitions that appear or lie in the remote tier.

use corrflow_test_broker::eventually;

use crate::pipeline::{Pipeline, beat, payment, with};
use crate::process::assert_says;

/// Payments of about 4 kB, spread evenly over twenty minutes.
fn bulk(customer: &str, count: u64) -> impl Iterator<Item = String> {
    let padded =
        move |it| with(&payment(&format!("{customer}-{it}"), customer, it * 1200 / count), "pad", "x".repeat(4000));
    (0..count).map(padded)
}

fn payments(pipeline: &Pipeline) -> u64 {
    pipeline.finals().iter().map(|it| it["counts"]["payment"].as_u64().unwrap()).sum()
}

#[test]
fn a_backlog_of_uneven_partitions_makes_nothing_late_or_idle() {
    let Some(pipeline) = Pipeline::new("backlog") else { return };
    // Any wait for the busy partition is longer than this, and its 20 MB need at least three ticks.
    let pipeline = pipeline.add("[sources.cards]", "idle_timeout = \"1ms\"\nmax_silence = \"1ms\"").with_topics();
    pipeline.produce(0, bulk("busy", 5000).chain([beat(0, 1200)]));
    pipeline.produce(1, bulk("calm", 20).chain([beat(1, 1200)]));
    let mut run = pipeline.run("");
    run.sees(40, || pipeline.finals());
    assert_says(&run.stop(), &["5,020 admitted", " 0 late"]);
    assert_eq!(payments(&pipeline), 5020);
}

#[test]
fn after_max_silence_results_are_final_without_a_partition() {
    let Some(pipeline) = Pipeline::new("silent") else { return };
    let pipeline = pipeline.add("[sources.cards]", "idle_timeout = \"1s\"\nmax_silence = \"2s\"").with_topics();
    pipeline.produce(0, [payment("p-1", "c-1", 0), beat(0, 60)]);
    let mut run = pipeline.run("");
    assert_eq!(run.sees(1, || pipeline.finals())[0]["entity"], "c-1");

    pipeline.produce(1, [payment("p-2", "c-2", 1)]);
    assert_eq!(run.sees(1, || pipeline.values("dlq.late"))[0]["id"], "p-2");
}

#[test]
fn a_new_partition_is_read_from_its_start() {
    let Some(pipeline) = Pipeline::eager("growing") else { return };
    let pipeline = pipeline.add("[sources.cards]", "start = \"latest\"").with_topics();
    let mut run = pipeline.run("").running();
    pipeline.broker.add_partitions(&pipeline.raw(), 3);
    pipeline.produce(2, [payment("p-1", "while running", 0)]);
    run.sees(1, || pipeline.entities());
    run.stop();

    pipeline.broker.add_partitions(&pipeline.raw(), 4);
    pipeline.produce(3, [payment("p-2", "while stopped", 1)]);
    assert_eq!(pipeline.run("").sees(2, || pipeline.entities()), ["while running", "while stopped"]);
}

#[test]
fn segments_in_the_remote_tier_are_read() {
    let Some(pipeline) = Pipeline::new("remote") else { return };
    let config = [("remote.storage.enable", "true"), ("local.retention.ms", "1"), ("segment.bytes", "1048576")];
    pipeline.broker.create_topic(&pipeline.raw(), 1, &config);
    let pipeline = pipeline.with_topics();
    pipeline.produce(0, bulk("c-1", 700).chain([beat(0, 1200)]));
    let first_segment = pipeline.broker.data_folder().join("raw.remote.customer-0/00000000000000000000.log");
    assert!(first_segment.parent().unwrap().exists());
    eventually("the first segment has left the broker's disk", || (!first_segment.exists()).then_some(()));

    pipeline.run("").sees(20, || pipeline.finals());
    assert_eq!(payments(&pipeline), 700);
}
