//! What reaches the output topics: under which key, how soon, and only once.

use serde_json::json;

use crate::pipeline::{Pipeline, payment, with};
use crate::process::assert_says;

#[test]
fn correlations_are_keyed_by_entity_and_dlq_records_keep_their_key() {
    let Some(pipeline) = Pipeline::new("keys").map(Pipeline::with_topics) else { return };
    let records = [
        (&b"good"[..], payment("p-1", "c-1", 0)),
        (b"\xff\x00binary", "not json".to_owned()),
        (b"anonymous", payment("p-2", "", 1)),
    ];
    pipeline.broker.produce_keyed(&pipeline.raw(), records);
    pipeline.advance(60);
    let mut run = pipeline.run("");
    let correlations = run.sees(1, || pipeline.read("correlation.NAME"));
    assert_eq!(
        (correlations[0].key.as_deref(), &correlations[0].value["status"]),
        (Some(&b"c-1"[..]), &json!("final"))
    );

    let late = payment("p-3", "c-1", 2);
    pipeline.broker.produce_keyed(&pipeline.raw(), [("tardy", &late)]);
    run.sees(1, || pipeline.read("dlq.late"));
    run.stop();
    for (topic, key, raw) in [
        ("dlq.ingest", &b"\xff\x00binary"[..], "not json"),
        ("dlq.resolution", b"anonymous", &payment("p-2", "", 1)),
        ("dlq.late", b"tardy", &late),
    ] {
        let found: Vec<_> =
            pipeline.read(topic).into_iter().map(|it| (it.key.unwrap(), it.value["raw"].clone())).collect();
        assert_eq!(found, [(key.to_vec(), json!(raw))]);
    }
}

#[test]
fn output_needs_no_checkpoint_and_a_stopped_run_reads_nothing_again() {
    let Some(pipeline) = Pipeline::eager("resume").map(Pipeline::with_topics) else { return };
    pipeline.produce(0, [payment("p-1", "c-1", 0)]);
    let mut run = pipeline.run("");
    run.sees(1, || pipeline.entities());
    run.kill();

    let mut run = pipeline.run("").running();
    assert_says(&run.said(), &["Resuming after tick 0;", "with 1 record again"]);
    pipeline.produce(1, [payment("p-2", "c-2", 1)]);
    run.sees(2, || pipeline.entities());
    run.stop();

    pipeline.produce(0, [payment("p-2", "c-2", 1), payment("p-3", "c-1", 2)]);
    pipeline.advance(60);
    let mut run = pipeline.run("");
    run.sees(2, || pipeline.finals());
    assert_says(&run.stop(), &["with 0 records again", "read 4 records", "after 2 in earlier runs", "1 duplicate"]);
    assert_eq!(pipeline.finals().iter().map(|it| &it["counts"]["payment"]).collect::<Vec<_>>(), [2, 1]);
    for entity in ["c-1", "c-2"] {
        let own = pipeline.correlations().into_iter().filter(|it| it["entity"] == entity);
        let versions: Vec<_> = own.map(|it| it["version"].as_u64().unwrap()).collect();
        assert_eq!(versions, (1..=versions.len() as u64).collect::<Vec<_>>());
    }
}

#[test]
fn the_ledger_is_trimmed_to_the_checkpoint_before_last() {
    let Some(pipeline) = Pipeline::eager("trimmed").map(Pipeline::with_topics) else { return };
    let manifests = || -> Vec<_> {
        pipeline.values("manifest.NAME").iter().filter_map(|it| it["entry"]["manifest"]["number"].as_u64()).collect()
    };
    let mut last_ticks = Vec::new();
    for count in 1..=3 {
        pipeline.produce(0, [payment(&format!("p-{count}"), &format!("c-{count}"), 0)]);
        let mut run = pipeline.run("");
        run.sees(count, || pipeline.entities());
        run.stop();
        last_ticks.push(*manifests().last().unwrap());
    }
    assert_eq!(manifests(), Vec::from_iter(last_ticks[1] + 1..=last_ticks[2]));
}

#[test]
fn a_second_instance_fences_the_first() {
    let Some(pipeline) = Pipeline::eager("fenced").map(Pipeline::with_topics) else { return };
    pipeline.produce(0, [payment("p-1", "c-1", 0)]);
    let mut first = pipeline.run("--state here");
    first.sees(1, || pipeline.entities());

    // The second has a folder of its own, as on another host, and the third shares that.
    let second = pipeline.run("--state elsewhere").running();
    assert_says(&first.exits(1), &["fenced", "another instance"]);
    let mut third = pipeline.run("--state elsewhere").running();
    assert_says(&second.exits(1), &["fenced", "another instance"]);

    pipeline.produce(0, [payment("p-2", "c-2", 1)]);
    third.sees(2, || pipeline.entities());
    third.stop();
    assert_eq!(pipeline.entities(), ["c-1", "c-2"]);
}

#[test]
fn a_record_too_large_for_the_broker_is_shortened_or_dropped_with_a_notice() {
    let Some(pipeline) = Pipeline::new("oversize") else { return };
    pipeline.broker.create_topic("correlation.oversize", 2, &[("max.message.bytes", "4096")]);
    let pipeline = pipeline.add("[sources.cards]", "canonical = \"card\"").with_topics();
    let long = "x".repeat(10_000);
    pipeline.produce(0, [with(&payment("p-1", "c-1", 0), "note", &*long), long.clone(), payment("p-2", &long, 1)]);
    pipeline.produce(1, (0..50).map(|number| with(&payment(&format!("q-{number}"), "c-2", 2), "note", "small")));
    pipeline.advance(60);
    let mut run = pipeline.run("");
    let finals = run.sees(2, || pipeline.finals());
    let notices = run.sees(5, || pipeline.values("dlq.output"));
    run.stop();

    let (cut, whole) = (&finals[0], &finals[1]);
    assert_eq!((&cut["truncated"], &cut["evidence"][0]["id"]), (&json!(true), &json!("p-1")));
    assert_eq!((whole.get("truncated"), &whole["evidence"][0]["fields"]["note"]), (None, &json!("small")));
    assert_eq!(pipeline.values("dlq.ingest")[0]["truncated"], true);
    let mut notices: Vec<_> =
        notices.iter().map(|it| [&it["topic"], &it["action"]].map(|it| it.as_str().unwrap())).collect();
    notices.sort_unstable();
    let expected = [
        ["canonical.oversize.card", "dropped"],
        ["canonical.oversize.card", "dropped"],
        ["correlation.oversize", "dropped"],
        ["correlation.oversize", "truncated"],
        ["dlq.ingest", "truncated"],
    ];
    assert_eq!(notices, expected);
}
