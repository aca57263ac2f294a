//! What a run on Kafka says of a partition that has gone silent.

use serde_json::{Value, json};

use crate::pipeline::{Pipeline, beat, payment};
use crate::process::assert_says;

#[test]
fn a_stalled_partition_is_named_until_it_moves() {
    let Some(pipeline) = Pipeline::new("stalled") else { return };
    let pipeline = pipeline.add("[sources.cards]", "idle_timeout = \"9m\"").with_topics();
    pipeline.produce(0, [payment("p-1", "ann", 1), beat(0, 600)]);
    pipeline.produce(1, [beat(1, 0)]);
    let mut run = pipeline.run("--listen 0").running();
    let address = run.said().split("http://").nth(1).unwrap().split('/').next().unwrap().to_owned();
    let status = |flags: &[&str]| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_corrflow"));
        String::from_utf8(command.args(["status", &address]).args(flags).output().unwrap().stdout).unwrap()
    };
    let report = || serde_json::from_str::<Value>(&status(&["--json"])).ok();
    let phrase =
        "held back by partition 1 of source `cards` (\"raw.stalled.customer\"), which is 10m behind the newest";
    run.until("the stall", || status(&[]).contains(phrase).then_some(()));
    let held = json!({ "source": "cards", "partition": 1, "behind_seconds": 600.0 });
    assert_eq!(report().unwrap()["scopes"][0]["held_by"], held);

    pipeline.produce(1, [beat(1, 600)]);
    let moved = run.until("a result", || report().filter(|it| it["scopes"][0]["funnel"]["emitted"] == 1));
    assert_eq!(pipeline.entities(), ["ann"]);
    assert!(moved["diagnoses"].as_array().unwrap().iter().all(|it| it["severity"] == "note"), "{moved}");

    pipeline.produce(1, [beat(1, 1800)]);
    run.until("the other's stall", || status(&[]).contains("held back by partition 0").then_some(()));
    assert_says(&run.stop(), &["partition 0 of source `cards`", "20m behind", "[stalled_partition]"]);
}
