//! `examples/payments`: one pipeline file for `replay` and `run`.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::pipeline::{Pipeline, finals};
use crate::process::assert_says;

#[test]
fn the_example_gives_the_same_finals_live_as_in_a_replay() {
    let Some(pipeline) = Pipeline::new("payments") else { return };
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/payments");
    fs::copy(example.join("payments.toml"), pipeline.path("pipeline.toml")).unwrap();
    // The files are not there yet: only a replay needs them.
    let pipeline = pipeline.replace("127.0.0.1:9092", "BROKERS");
    let pipeline =
        pipeline.add("[sources.cards]", "max_silence = \"5s\"").add("[sources.calls]", "max_silence = \"5s\"");
    let pipeline = pipeline.add("partitions = 2", "settings.socket.connection.setup.timeout.ms = 120000").with_topics();
    for source in ["cards", "calls"] {
        let file = format!("{source}.jsonl");
        fs::copy(example.join(&file), pipeline.path(&file)).unwrap();
        pipeline.broker.produce(
            &format!("raw.{source}.customer"),
            0,
            fs::read_to_string(pipeline.path(&file)).unwrap().lines(),
        );
    }
    pipeline.spawn("replay --out replayed").exits(0);
    let replayed = |name: &str| -> Vec<Value> {
        let text = fs::read_to_string(pipeline.path(&format!("replayed/{name}.jsonl"))).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let expected = finals(replayed("correlation.decline_then_call"));
    assert_eq!(expected.iter().map(|it| &it["entity"]).collect::<Vec<_>>(), ["c-17", "c-42"]);

    let mut run = pipeline.run("");
    let live = || finals(pipeline.values("correlation.decline_then_call"));
    run.sees(expected.len(), live);
    assert_says(&run.stop(), &["1 duplicate, 1 quarantined (1 bad_time)"]);
    assert_eq!(live(), expected);
    assert_eq!(pipeline.values("dlq.ingest"), replayed("dlq.ingest"));
}
