//! `corrflow dlq`, `corrflow recanonicalize` and `corrflow feedback`.

use std::fs;

use serde_json::{Value, json};

use crate::pipeline::{Pipeline, beat, payment};
use crate::process::{Process, assert_says};

/// Runs a command up to the step at which it is killed.
fn crash(pipeline: &Pipeline, words: &str, step: &str) {
    let output = pipeline.command(words).env("CORRFLOW_FAULT", step).output().unwrap();
    assert_eq!(output.status.code(), None, "{}", String::from_utf8_lossy(&output.stderr));
}

/// The partition, offset, id and entity of each event in a canonical topic.
fn events(pipeline: &Pipeline, topic: &str) -> Vec<Value> {
    let events = pipeline.values(topic).into_iter().filter(|it| it["kind"] == "event");
    let mut events: Vec<_> = events.map(|it| json!([it["partition"], it["offset"], it["id"], it["entity"]])).collect();
    events.sort_by_key(Value::to_string);
    events
}

#[test]
fn quarantined_records_are_fed_once_through_kills() {
    let Some(pipeline) = Pipeline::eager("mended") else { return };
    let pipeline = pipeline.add("[sources.cards]", "canonical = \"card\"\nmax_record_size = \"100B\"");
    // Without ids, nothing but the retry log keeps a record from counting twice.
    let pipeline = pipeline.replace("event_id = \"id\"", "").with_topics();
    let long = |second| payment(&"x".repeat(100), "c-1", second);
    pipeline.produce(1, [payment("p", "c-1", 0), long(1), "{".to_owned(), long(2)]);
    let mut run = pipeline.run("");
    run.sees(3, || pipeline.values("dlq.ingest"));
    run.stop();
    assert_says(&pipeline.spawn("dlq replay --stage ingest").exits(2), &["no run has written"]);
    assert_says(&pipeline.spawn("dlq list").exits(0), &["malformed          3          0", "partition 1, offset "]);

    let pipeline = pipeline.replace("100B", "1KiB");
    let mut run = pipeline.run("").running();
    crash(&pipeline, "dlq replay", "retries-acknowledged:1");
    assert_says(&pipeline.spawn("dlq replay").exits(0), &["Fed 2 records; 0 fed before, 1 left", "1 still malformed"]);
    run.sees(3, || events(&pipeline, "canonical.NAME.card"));
    pipeline.broker.add_partitions(&pipeline.raw(), 3);
    pipeline.produce(2, [payment("q", "c-1", 3)]);
    run.sees(4, || events(&pipeline, "canonical.NAME.card"));
    run.kill();

    assert_says(&pipeline.spawn("dlq replay").exits(0), &["Fed 0 records; 2 fed before, 1 left"]);
    (0..3).for_each(|partition| pipeline.produce(partition, [beat(partition, 60)]));
    let mut run = pipeline.run("");
    let finals = run.sees(1, || pipeline.finals());
    run.stop();
    let ids: Vec<_> = finals[0]["evidence"].as_array().unwrap().iter().map(|it| &it["id"]).collect();
    assert_eq!(ids, ["1:0", "1:1", "1:3", "2:0"]);
    let paid = events(&pipeline, "canonical.NAME.card").into_iter().filter(|it| it[3] == "c-1");
    assert_eq!(Value::from_iter(paid.map(|it| json!([it[0], it[1]]))), json!([[1, 0], [1, 1], [1, 3], [2, 0]]));
    assert_says(&pipeline.spawn("dlq list").exits(0), &["malformed          1          2"]);
    assert_eq!(pipeline.broker.read_topic(&pipeline.raw()).len(), 8);
}

const RESOLUTION: &str = r#"
[entities.customer]
identifiers = { id = "exact", card = "digits" }

[aliases.crm]
path = "crm.csv"
entity = "customer"
time = "since"
identifiers = { id = "id", card = "card" }
"#;

#[test]
fn a_generation_is_rebuilt_once_through_a_kill_and_ingestion_goes_on_from_it() {
    let Some(pipeline) = Pipeline::new("rebuilt") else { return };
    let pipeline = pipeline.add("[sources.cards]", "canonical = \"card\"").with_topics();
    pipeline.produce(0, [payment("a", "41", 0), payment("b", "41", 1), "{".to_owned()]);
    pipeline.produce(1, [payment("c", "none", 2)]);
    let mut run = pipeline.run("--stage ingest");
    let first = run.sees(3, || events(&pipeline, "canonical.NAME.card"));
    run.stop();
    assert_says(&pipeline.spawn("recanonicalize").exits(2), &["generation = 2"]);

    // The one link that matters is newer than the events, and behind more than a tick's worth of others.
    let padding = format!("pad,7,1,{}\n", "x".repeat(10_000)).repeat(900);
    fs::write(pipeline.path("crm.csv"), format!("id,card,since,note\nx,8,1710000000,\n{padding}ann,41,1710000000,\n"))
        .unwrap();
    let pipeline = pipeline.replace("entities = { customer = \"customer\" }", "identifiers = { card = \"customer\" }");
    let pipeline = pipeline.add("fields = [\"note\"]", RESOLUTION).add("[kafka]", "generation = 2").with_topics();
    assert_says(&pipeline.run("").exits(2), &["--stage ingest"]);
    crash(&pipeline, "recanonicalize --workers 2", "output-committed:1");
    let said = pipeline.spawn("recanonicalize --json --workers 1").exits(0);
    assert_says(&said, &["0 unchanged", "2 moved", "1 newly quarantined", "2 customer 41 -> ann", r#""to":"ann"}"#]);

    pipeline.produce(1, [payment("d", "41", 3)]);
    let mut run = pipeline.run("--stage ingest");
    run.sees(4, || events(&pipeline, "canonical.NAME.card.g2"));
    run.stop();
    let second = json!([[0, 0, "a", "ann"], [0, 1, "b", "ann"], [1, 0, "c", null], [1, 1, "d", "ann"]]);
    assert_eq!(Value::from(events(&pipeline, "canonical.NAME.card.g2")), second);
    assert_eq!(events(&pipeline, "canonical.NAME.card"), first);
    assert_eq!(pipeline.values("dlq.ingest").len(), 2);
    assert_says(&pipeline.spawn("dlq list").exits(0), &["malformed          1          0"]);
}

#[test]
fn a_report_reaches_the_run_and_its_consumer_is_told_once_through_a_kill() {
    let Some(pipeline) = Pipeline::eager("reported") else { return };
    let insight = "[insights.paid]\nscopes = [\"NAME\"]\nstatement = \"{subject} paid\"\n[feedback]";
    let pipeline = pipeline.add("fields = [\"note\"]", insight).with_topics();
    pipeline.produce(0, [payment("a", "c-1", 0)]);
    let mut run = pipeline.run("");
    let id = run.sees(1, || pipeline.values("insight.NAME"))[0]["id"].as_str().unwrap().to_owned();
    let mut report = pipeline.command("feedback");
    Process::spawn(report.args(["acted", "--insight", &id, "--version", "1", "--consumer", "desk"])).exits(0);
    let keys: Vec<_> = pipeline.read("feedback.NAME").into_iter().map(|it| it.key).collect();
    assert_eq!(keys, [Some(id.clone().into_bytes())]);
    run.kill();

    pipeline.produce(0, [payment("b", "c-1", 1)]);
    let mut run = pipeline.run("");
    run.sees(1, || pipeline.values("notice.NAME"));
    run.stop();
    let notices =
        pipeline.values("notice.NAME").into_iter().map(|it| json!([it["consumer"], it["insight"], it["reason"]]));
    assert_eq!(Value::from_iter(notices), json!([["desk", id, "superseded"]]));
}
