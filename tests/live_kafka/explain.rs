//! `corrflow explain` on what topics retain.

use std::fs::File;

use serde_json::Value;

use crate::pipeline::{Pipeline, payment};

#[test]
fn a_live_runs_final_is_explained_from_its_topic() {
    let Some(pipeline) = Pipeline::new("explained") else { return };
    let pipeline = pipeline.with_topics();
    pipeline.produce(0, [payment("a", "ann", 1), payment("b", "ann", 2), payment("b", "ann", 2)]);
    pipeline.advance(3600);
    let mut run = pipeline.run("");
    let live = run.sees(1, || pipeline.finals());
    run.stop();

    let printed = File::create(pipeline.path("explained.json")).unwrap();
    assert!(pipeline.command("explain --topics --entity ann --json").stdout(printed).status().unwrap().success());
    let explained: Value = serde_json::from_reader(File::open(pipeline.path("explained.json")).unwrap()).unwrap();
    let last = &explained["windows"][0]["versions"].as_array().unwrap().last().unwrap()["record"];
    assert_eq!(
        ["id", "status", "counts", "evidence"].map(|key| &last[key]),
        [&live[0]["id"], &"final".into(), &live[0]["counts"], &live[0]["evidence"]]
    );
    assert_eq!(explained["records"][2]["fate"], "duplicate");
    assert!(explained["live"].to_string().contains("the topics' timestamps"));
}
