//! Lines of a log as the records of a topic.

use serde_json::json;

use crate::pipeline::Pipeline;

#[test]
fn syslog_records_pass_through_a_canonical_topic_as_objects() {
    let Some(pipeline) = Pipeline::new("syslog") else { return };
    let keys = "format = \"syslog\"\ncanonical = \"card\"\nderive = { at = \"time\", id = \"pid\", note = \"app\", \
                customer = \"logfmt(message, 'user')\", beat = \"logfmt(message, 'beat')\" }";
    let pipeline = pipeline.add("[sources.cards]", keys).with_topics();
    pipeline.produce(
        0,
        ["<38>1 2023-11-14T22:14:00Z gate su 1 - - user=ann\n".to_owned(), "[{\"a\":1},{\"a\":2}]".to_owned()],
    );
    for partition in 0..2 {
        pipeline.produce(partition, [format!("2023-11-14T22:15:00Z gate cron[9{partition}]: user=nobody beat=1")]);
    }
    let (ingest, mut correlate) = (pipeline.run("--stage ingest"), pipeline.run("--stage correlate"));
    correlate.sees(1, || pipeline.finals());
    ingest.stop();
    correlate.stop();
    let found = &pipeline.finals()[0];
    assert_eq!((&found["entity"], &found["evidence"][0]["fields"]), (&json!("ann"), &json!({"note": "su"})));
    assert_eq!(pipeline.values("dlq.ingest").len(), 1);
}
