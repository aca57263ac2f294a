//! Where a source's topic is first read from.

use std::thread;
use std::time::{Duration, SystemTime};

use crate::pipeline::{Pipeline, payment};

fn starting(name: &str, start: &str) -> Option<Pipeline> {
    Some(Pipeline::eager(name)?.add("[sources.cards]", &format!("start = \"{start}\"")).with_topics())
}

#[test]
fn earliest_is_the_first_record_that_the_topic_still_holds() {
    let Some(pipeline) = starting("earliest", "earliest") else { return };
    pipeline.produce(0, [payment("p-1", "deleted", 0), payment("p-2", "kept", 1)]);
    pipeline.broker.delete_records(&pipeline.raw(), 0, 1);
    let mut run = pipeline.run("");
    assert_eq!(run.sees(1, || pipeline.entities()), ["kept"]);
}

#[test]
fn latest_skips_what_is_there_at_the_first_start_only() {
    let Some(pipeline) = starting("latest", "latest") else { return };
    pipeline.produce(0, [payment("p-1", "before", 0)]);
    let mut run = pipeline.run("").running();
    pipeline.produce(0, [payment("p-2", "during", 1)]);
    run.sees(1, || pipeline.entities());
    run.stop();

    pipeline.produce(1, [payment("p-3", "while stopped", 2)]);
    assert_eq!(pipeline.run("").sees(2, || pipeline.entities()), ["during", "while stopped"]);
}

#[test]
fn a_time_is_compared_with_the_records_timestamps() {
    let Some(pipeline) = starting("timed", "2000-01-01T00:00:00Z") else { return };
    (0..2).for_each(|partition| pipeline.produce(partition, [payment(&format!("p-{partition}"), "before", 0)]));
    // Timestamps count milliseconds.
    thread::sleep(Duration::from_millis(2));
    let now = jiff::Timestamp::try_from(SystemTime::now()).unwrap();
    let pipeline = pipeline.replace("2000-01-01T00:00:00Z", &now.to_string());
    pipeline.produce(0, [payment("p-2", "after", 1)]);

    let mut run = pipeline.run("").running();
    pipeline.produce(1, [payment("p-3", "later", 2)]);
    assert_eq!(run.sees(2, || pipeline.entities()), ["after", "later"]);
}
