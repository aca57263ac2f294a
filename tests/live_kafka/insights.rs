//! Writeback, insights, feedback and notices.

use serde_json::{Value, json};

use crate::pipeline::{Pipeline, columns, latest, payment, with};
use crate::process::assert_says;

const MORE: &str = r#"
[[scopes.NAME.events]]
role = "refund"
source = "cards"
where = "refund"
max = 0

[sources.minutes]
scope = "NAME"

[scopes.NAME_again]
entity = "customer"
window = { tumbling = "1d" }
emit = "early"
events = [{ role = "minute", source = "minutes", min = 2 }]

[insights.regular]
scopes = ["NAME_again"]
statement = "{subject} paid in {NAME_again.counts.minute} minutes"

[feedback]
"#;

#[test]
fn a_late_event_withdraws_an_insight_and_whoever_acted_is_told_once() {
    let Some(pipeline) = Pipeline::new("advice") else { return };
    let pipeline =
        pipeline.add("[scopes.NAME]", "allowed_lateness = \"5m\"").add("fields = [\"note\"]", MORE).with_topics();
    let insights = || latest(pipeline.values("insight.NAME"));
    let standing = || columns(&insights(), &["/statement", "/version", "/status"]);
    let notices = || columns(&pipeline.values("notice.NAME"), &["/consumer", "/entity", "/acted_on", "/reason"]);
    let report = |insight: &Value, consumer: &str, word: &str| {
        let report = json!({ "insight": insight["id"], "version": 1, "consumer": consumer, "report": word });
        pipeline.broker.produce_keyed("feedback.advice", [(consumer, report.to_string())]);
    };

    let pay = |(who, second)| payment(&format!("{who}-{second}"), who, second);
    pipeline.produce(0, [("ann", 1), ("bob", 2), ("ann", 61), ("bob", 62)].map(pay));
    pipeline.advance(120);
    let mut run = pipeline.run("");
    run.until_equal(&["ann paid in 2 minutes 1 provisional", "bob paid in 2 minutes 1 provisional"], standing);
    let [ann, bob] =
        ["ann", "bob"].map(|who| insights().into_iter().find(|it| it["subject"]["entity"] == who).unwrap());
    assert_eq!(ann["evidence"][0]["evidence"][1]["fields"]["evidence"][0]["id"], "ann-61");
    [&ann, &ann, &bob].into_iter().for_each(|insight| report(insight, "prompt", "acted"));
    // This one comes after those, so once it has been refused they have been heard.
    report(&json!({ "id": "0".repeat(32) }), "prompt", "acted");
    run.sees(1, || pipeline.values("dlq.resolution"));
    run.stop();

    let mut run = pipeline.spawn("run --workers 3");
    pipeline.produce(1, [with(&payment("refund", "ann", 3), "refund", true)]);
    run.until_equal(&["prompt ann 1 retracted"], notices);
    run.kill();

    report(&ann, "prompt", "acted");
    report(&ann, "slow", "wrong");
    report(&ann, "slow", "acted");
    pipeline.advance(90_000);
    let mut run = pipeline.run("");
    let all = ["prompt ann 1 retracted", "slow ann 1 retracted"];
    run.until_equal(&all, notices);
    run.until_equal(&["ann paid in 2 minutes 2 retracted", "bob paid in 2 minutes 2 final"], standing);
    assert_says(&run.stop(), &["7 read", "1 refused, 2 notified", "0 of 1 proved right"]);
    assert_eq!(notices(), all);
    let keyed = |topic, by: &str| {
        pipeline
            .read(topic)
            .iter()
            .all(|it| it.key.as_deref() == it.value.pointer(by).unwrap().as_str().map(str::as_bytes))
    };
    assert!(keyed("notice.NAME", "/consumer") && keyed("insight.NAME", "/subject/entity"));
    let derived = latest(pipeline.values("correlation.NAME_again"));
    assert_eq!(columns(&derived, &["/entity", "/status", "/depth"]), ["ann retracted 1", "bob final 1"]);
}
