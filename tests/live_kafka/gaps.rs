//! Input that is gone: the run stops and names it, and goes on only when told to.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::pipeline::{Pipeline, payment};
use crate::process::{Process, assert_says};

/// A run that has read the payments of `c-0` and `c-1`, at offsets 0 and 1 of the only partition.
fn after_two_payments(name: &str) -> Option<(Pipeline, Process)> {
    let pipeline = Pipeline::eager(name)?;
    pipeline.broker.create_topic(&pipeline.raw(), 1, &[]);
    let pipeline = pipeline.with_topics();
    pay(&pipeline, 0..2);
    let mut run = pipeline.run("");
    run.sees(2, || pipeline.entities());
    Some((pipeline, run))
}

/// All at the same time, so that no watermark moves and causes a checkpoint.
fn pay(pipeline: &Pipeline, customers: std::ops::Range<u32>) {
    pipeline.produce(0, customers.map(|it| payment(&format!("p-{it}"), &format!("c-{it}"), 0)));
}

/// The entities whose latest versions say that input was lost.
fn doubted(pipeline: &Pipeline) -> Vec<String> {
    let latest: BTreeMap<_, _> = pipeline.correlations().into_iter().map(|it| (it["id"].to_string(), it)).collect();
    let doubted = latest.values().filter(|it| it["gaps"][0]["reason"] == "input_lost");
    let mut entities: Vec<_> = doubted.map(|it| it["entity"].as_str().unwrap().to_owned()).collect();
    entities.sort();
    entities
}

/// Goes on until `count` correlations are in doubt, and gives the one audit record's reason and range.
fn accept(pipeline: &Pipeline, count: usize) -> Value {
    let mut run = pipeline.run("--accept-gaps");
    run.sees(count, || doubted(pipeline));
    run.sees(1, || pipeline.values("audit.NAME"));
    assert_says(&run.stop(), &["Going on, as --accept-gaps says"]);
    // The gap is behind it now.
    pipeline.run("").stop();
    let [gap] = &pipeline.values("audit.NAME")[..] else { panic!("more than one audit record") };
    assert_eq!([&gap["action"], &gap["scope"], &gap["source"]], ["gap", &pipeline.name, "cards"]);
    json!([gap["reason"], gap["partition"], gap["from"], gap["to"]])
}

#[test]
fn offsets_lost_to_retention() {
    let Some((pipeline, run)) = after_two_payments("retention") else { return };
    run.stop();
    pay(&pipeline, 2..6);
    pipeline.broker.delete_records(&pipeline.raw(), 0, 5);
    let phrases = ["\"raw.retention.customer\", partition 0", "offsets 2 to 4 were deleted", "--accept-gaps"];
    assert_says(&pipeline.run("").exits(1), &phrases);
    assert_eq!(accept(&pipeline, 3), json!(["retention", 0, 2, 5]));
    assert_eq!(doubted(&pipeline), ["c-0", "c-1", "c-5"]);
}

#[test]
fn a_topic_created_anew() {
    let Some((pipeline, run)) = after_two_payments("recreated") else { return };
    run.stop();
    pipeline.broker.delete_topic(&pipeline.raw());
    pipeline.broker.create_topic(&pipeline.raw(), 1, &[]);
    // The old offset exists in the new topic too, so only the topic's id tells.
    pay(&pipeline, 2..5);
    let phrases = ["\"raw.recreated.customer\" was created anew", "from 2 on in partition 0", "--accept-gaps"];
    assert_says(&pipeline.run("").exits(1), &phrases);
    assert_eq!(accept(&pipeline, 5), json!(["replaced", 0, 2, null]));
    assert_eq!(doubted(&pipeline), ["c-0", "c-1", "c-2", "c-3", "c-4"]);
}

#[test]
fn records_that_recovery_needs_again() {
    let Some((pipeline, run)) = after_two_payments("unrecovered") else { return };
    run.kill();
    pay(&pipeline, 2..3);
    pipeline.broker.delete_records(&pipeline.raw(), 0, 2);
    assert_says(&pipeline.run("").exits(1), &["recovery needs", "offsets 0 to 1 were deleted", "--accept-gaps"]);
    assert_eq!(accept(&pipeline, 1), json!(["recovery", 0, 0, 2]));
    assert_eq!(pipeline.entities(), ["c-0", "c-1", "c-2"]);
    assert_eq!(doubted(&pipeline), ["c-2"]);
}
