//! Canonical topics: what their records hold, where they go, and what that saves.

use serde_json::{Value, json};

use crate::pipeline::{Pipeline, Written, payment, with};
use crate::process::assert_says;

fn events(pipeline: &Pipeline) -> Vec<Written> {
    pipeline.read("canonical.NAME.card").into_iter().filter(|record| record.value["kind"] == "event").collect()
}

#[test]
fn each_event_is_written_once_for_each_class_where_the_java_client_puts_its_entity() {
    let Some(pipeline) = Pipeline::new("classes") else { return };
    pipeline.broker.create_topic("canonical.classes.card", 12, &[]);
    let pipeline = pipeline.replace("customer = \"customer\"", "customer = \"customer\", shop = \"shop\"");
    let pipeline = pipeline.add("[sources.cards]", "canonical = \"card\"").with_topics();
    let first = with(&payment("p-1", "foobar", 0), "shop", 21);
    pipeline.produce(
        1,
        [first.clone(), first.clone(), with(&payment("p-2", "abc", 1), "shop", "a-little-bit-long-string")],
    );
    pipeline.advance(60);
    let mut run = pipeline.run("--stage ingest");
    let is_last = |record: &Written| record.value["watermark"] == "2023-11-14T22:15:00Z";
    run.sees(12, || pipeline.read("canonical.NAME.card").into_iter().filter(is_last).collect());
    run.stop();

    // The hashes are those in the tests of Kafka's own `Utils.murmur2`.
    let expected = [
        ("p-1", "customer", "foobar", -790_332_482),
        ("p-1", "shop", "21", -973_932_308),
        ("p-2", "customer", "abc", 479_470_107),
        ("p-2", "shop", "a-little-bit-long-string", -985_981_536_i32),
    ];
    let events: Vec<_> = events(&pipeline).into_iter().filter(|it| it.value["data"]["beat"].is_null()).collect();
    assert_eq!(events.len(), expected.len());
    for (id, class, entity, hash) in expected {
        let found = events.iter().find(|it| it.value["id"] == id && it.value["class"] == class).unwrap();
        assert_eq!((found.key.as_deref(), &found.value["entity"]), (Some(entity.as_bytes()), &json!(entity)));
        assert_eq!(found.partition, (hash & i32::MAX).cast_unsigned() % 12);
    }
    let mut found = events.into_iter().find(|it| it.value["entity"] == "foobar").unwrap().value;
    assert!(found["arrival"].take().is_string());
    let expected = json!({
        "format": 1, "kind": "event", "pipeline": "classes", "source": "cards", "partition": 1, "offset": 0, "key": null,
        "arrival": null, "time": "2023-11-14T22:14:00Z", "id": "p-1", "class": "customer", "entity": "foobar",
        "data": serde_json::from_str::<Value>(&first).unwrap(),
    });
    assert_eq!(found, expected);
    let marked = pipeline.read("canonical.NAME.card").into_iter().filter(is_last).map(|record| record.partition);
    assert!(marked.eq(0..12));
}

#[test]
fn a_scope_on_canonical_topics_moves_no_event_between_workers() {
    let [Some(raw), Some(canonical)] = ["shuffled", "colocated"].map(Pipeline::new) else { return };
    // Without ids, all that can travel is events.
    let raw = raw.replace("event_id = \"id\"", "");
    let canonical = canonical.add("[sources.cards]", "canonical = \"card\"");
    let [raw, canonical] = [raw, canonical].map(Pipeline::with_topics);
    for pipeline in [&raw, &canonical] {
        for partition in 0..2 {
            pipeline
                .produce(partition, (0..40).map(|it| payment(&format!("p-{partition}-{it}"), &format!("c-{it}"), it)));
        }
        pipeline.advance(60);
    }
    let mut run = raw.run("");
    run.sees(40, || raw.finals());
    let said = run.stop();
    assert!(said.contains("2 workers exchanged") && !said.contains("exchanged 0 bytes"), "{said}");

    let (ingest, mut correlate) = (canonical.run("--stage ingest"), canonical.run("--stage correlate"));
    correlate.sees(40, || canonical.finals());
    ingest.stop();
    assert_says(&correlate.stop(), &["80 admitted", "2 workers exchanged 0 bytes"]);
}
