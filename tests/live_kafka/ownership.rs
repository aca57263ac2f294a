//! Two pipelines that would write the same topic.

use serde_json::{Value, json};

use crate::pipeline::{Pipeline, columns, payment};
use crate::process::assert_says;

/// A pipeline with the scope and the input of `first`, under another name.
fn twin(first: &Pipeline, name: &str) -> Pipeline {
    Pipeline::eager(&first.name).unwrap().replace("name = \"NAME\"", &format!("name = \"{name}\"")).with_topics()
}

fn all(pipeline: &Pipeline, topic: &str) -> Vec<Value> {
    pipeline.broker.read_topic(topic).iter().map(|record| serde_json::from_slice(&record.value).unwrap()).collect()
}

#[test]
fn a_topic_is_refused_to_a_second_pipeline_until_that_is_told_to_share() {
    let Some(first) = Pipeline::eager("owned").map(Pipeline::with_topics) else { return };
    let (running, second) = (first.run("").running(), twin(&first, "intruder"));
    let refusal = ["topic \"correlation.owned\" belongs to pipeline \"owned\"", "shared_topics"];
    assert_says(&second.run("").exits(2), &refusal);

    first.produce(0, [payment("p-1", "ann", 0)]);
    let second = second.add("[kafka]", "shared_topics = [\"correlation.NAME\"]");
    let records = second.run("").sees(2, || all(&first, "correlation.owned"));
    assert_eq!(columns(&records, &["/pipeline", "/entity"]), ["intruder ann", "owned ann"]);
    assert_eq!(records[0]["id"], records[1]["id"]);
    running.stop();
    first.run("").stop();
}

#[test]
fn a_topic_without_an_owner_is_judged_by_its_last_records() {
    let Some(pipeline) = Pipeline::eager("inherited").map(Pipeline::with_topics) else { return };
    pipeline.broker.produce("correlation.inherited", 0, [json!({ "id": "1", "scope": "inherited" }).to_string()]);
    pipeline.run("").stop();

    let pipeline = Pipeline::eager("abandoned").unwrap().with_topics();
    pipeline.broker.produce("correlation.abandoned", 1, [json!({ "id": "1", "pipeline": "earlier" }).to_string()]);
    assert_says(&pipeline.run("").exits(2), &["belongs to pipeline \"earlier\""]);
}

#[test]
fn canonical_events_have_one_writer_too() {
    let canonical = |pipeline: Pipeline| {
        pipeline.add("[sources.cards]", "canonical = \"card\"").add("[kafka]", "domain = \"NAME\"")
    };
    let Some(first) = Pipeline::eager("published").map(canonical).map(Pipeline::with_topics) else { return };
    first.advance(0);
    let records = first.run("--stage ingest").sees(4, || all(&first, "canonical.published.card"));
    assert!(records.iter().all(|record| record["pipeline"] == "published"), "{records:?}");
    let second = canonical(twin(&first, "republished")).with_topics();
    assert_says(&second.run("--stage ingest").exits(2), &["\"canonical.published.card\" belongs to"]);
}

#[test]
fn another_pipeline_of_the_same_name_does_not_fence_the_first() {
    let Some(first) = Pipeline::eager("namesake").map(Pipeline::with_topics) else { return };
    let mut running = first.run("");
    first.produce(0, [payment("p-1", "ann", 0)]);
    running.sees(1, || first.entities());
    let second = twin(&first, "namesake").replace("tumbling = \"1m\"", "tumbling = \"2m\"");
    assert_says(&second.run("").exits(2), &["another `name`"]);
    first.produce(0, [payment("p-2", "bob", 1)]);
    assert_eq!(running.sees(2, || first.entities()), ["ann", "bob"]);
    running.stop();
}

#[test]
fn a_scope_moves_to_a_topic_of_its_own_and_keeps_its_state() {
    let Some(pipeline) = Pipeline::eager("moving").map(Pipeline::with_topics) else { return };
    pipeline.produce(0, [payment("p-1", "ann", 0)]);
    let mut run = pipeline.run("");
    let before = run.sees(1, || pipeline.correlations());
    run.stop();

    let pipeline = pipeline.add("[scopes.NAME]", "topic = \"alerts.NAME\"").with_topics();
    pipeline.produce(0, [payment("p-2", "ann", 1)]);
    let after = pipeline.run("").sees(1, || pipeline.values("alerts.NAME"));
    assert_eq!((&after[0]["id"], &after[0]["counts"]["payment"]), (&before[0]["id"], &json!(2)));
    assert_eq!(pipeline.correlations(), before);
    assert_says(&pipeline.replace("alerts.NAME", "dlq.late").run("").exits(2), &["holds other records"]);
}
