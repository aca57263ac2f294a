//! `corrflow feedback`, and the example whose consumer uses it.

use std::fs;

use serde_json::json;

use crate::support::{Scratch, eventually};

const ID: &str = "0a410a410a410a410a410a410a410a41";

#[test]
fn three_sources_make_one_insight_and_its_consumer_hears_of_its_withdrawal() {
    let scratch = Scratch::copy_of("examples/insight");
    let start = || {
        let consumer = scratch.start("exec python3 consumer.py pipeline.toml out --corrflow=\"$PROGRAM\"");
        (scratch.start("corrflow run pipeline.toml --out out"), consumer)
    };
    let (run, consumer) = start();
    drop((consumer.until_it_says("The report is in"), run));
    scratch.append("logins.jsonl", &fs::read_to_string(scratch.path("late.jsonl")).unwrap());
    let (run, _consumer) = start();
    eventually("the notice", || scratch.records("journal.jsonl").len() >= 3);
    run.stop().expect(0, &["1 notified"]);

    let insights = scratch.records("out/insight.takeover.jsonl");
    let told: Vec<_> = insights.iter().map(|it| json!([it["subject"]["entity"], it["status"]])).collect();
    assert_eq!(told, [json!(["c-17", "confirmed"]), json!(["c-17", "retracted"])]);
    assert_eq!(insights[0]["statement"], "c-17 signed in on a new device, had the limit raised and paid 2400");
    let step = |step, detail| json!({ "step": step, "insight": insights[0]["id"], "version": 1, "detail": detail });
    assert_eq!(
        scratch.records("journal.jsonl"),
        [step("acted", "Freeze the card of c-17"), step("reported", ""), step("told", "retracted")]
    );
    assert_eq!(scratch.records("out/notice.takeover.jsonl").len(), 1);
}

#[test]
fn a_report_is_checked_and_gets_a_line_of_its_own() {
    let scratch = Scratch::copy_of("examples/insight");
    let report = |flags: &str| scratch.run(&format!("corrflow feedback pipeline.toml wrong --consumer desk {flags}"));
    report("--insight 17 --version 1").expect(2, &["`id` of an insight"]);
    report(&format!("--insight {ID} --version 0")).expect(2, &["from 1"]);
    report(&format!("--insight {ID} --version 1 --at noon")).expect(2, &["write a time"]);
    assert!(!scratch.path("feedback.jsonl").exists());

    scratch.write("feedback.jsonl", "{}");
    let sound = format!("--insight {ID} --version 2 --at 2025-03-03T10:00+01:00");
    report(&sound).expect(0, &["feedback.jsonl"]);
    let sent =
        json!({ "insight": ID, "version": 2, "consumer": "desk", "report": "wrong", "at": "2025-03-03T09:00:00Z" });
    assert_eq!(scratch.records("feedback.jsonl"), [json!({}), sent]);

    scratch.edit("pipeline.toml", "[feedback]", "[feedback]\npath = 'reports.csv'");
    report(&sound).expect(2, &["JSON lines"]);
    scratch.edit("pipeline.toml", "[feedback]\npath = 'reports.csv'", "");
    report(&sound).expect(2, &["add a [feedback] table"]);
}
