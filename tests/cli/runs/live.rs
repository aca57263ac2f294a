//! `corrflow run` on files that grow.

use std::collections::HashMap;

use serde_json::json;

use crate::support::pumps::{event, pumps};
use crate::support::{Scratch, eventually, finals, mixed};

const PUMPS: &str = "corrflow run pumps.toml --out out";

fn live_pumps(events: &[String]) -> Scratch {
    let scratch = pumps(events);
    scratch.edit("pumps.toml", "tick = \"1s\"", "tick = \"20ms\"");
    scratch
}

fn wait_for_versions(scratch: &Scratch, count: usize) -> Vec<serde_json::Value> {
    eventually("a version", || scratch.records("out/correlation.faults.jsonl").len() >= count);
    let records = scratch.records("out/correlation.faults.jsonl");
    records.iter().map(|record| json!([record["version"], record["status"], record["counts"]["fault"]])).collect()
}

#[test]
fn it_follows_a_file_through_a_stop_and_waits_for_whole_lines() {
    let scratch = live_pumps(&[event("a", 10, 0, "fault"), event("b", 61, 0, "ok")]);
    let running = scratch.start(PUMPS);
    assert_eq!(wait_for_versions(&scratch, 1), [json!([1, "confirmed", 1])]);
    let late = event("c", 20, 0, "fault");
    scratch.append("log.jsonl", &late[..20]);
    running.stop().expect(0, &["read 2 records", "0 quarantined"]);
    let running = scratch.start(PUMPS).until_it_says("running");
    scratch.append("log.jsonl", &(late[20..].to_owned() + &event("a", 10, 0, "fault")));
    wait_for_versions(&scratch, 2);
    scratch.append("log.jsonl", &event("d", 120, 0, "ok"));
    assert_eq!(wait_for_versions(&scratch, 3)[1..], [json!([2, "confirmed", 2]), json!([3, "final", 2])]);
    running.stop().expect(0, &["reading 0 ticks with 0 records again", "1 duplicate"]);
}

#[test]
fn a_silent_source_goes_idle_and_time_goes_on() {
    let scratch = live_pumps(&[event("a", 59, 0, "fault")]);
    scratch.edit("pumps.toml", "max_skew", "idle_timeout = \"200ms\"\nmax_skew");
    let _running = scratch.start(PUMPS);
    assert_eq!(wait_for_versions(&scratch, 1), [json!([1, "confirmed", 1])]);
}

#[test]
fn a_new_file_is_read_from_its_start() {
    let scratch = live_pumps(&[event("a", 10, 0, "fault")]);
    scratch.edit("pumps.toml", "log.jsonl", "*log.jsonl");
    scratch.edit("pumps.toml", "allowed_lateness", "emit = \"early\"\nallowed_lateness");
    let _running = scratch.start(PUMPS);
    wait_for_versions(&scratch, 1);
    scratch.write("another-log.jsonl", event("b", 11, 0, "fault"));
    assert_eq!(wait_for_versions(&scratch, 2)[1], json!([2, "provisional", 2]));
}

#[test]
fn a_file_that_is_edited_within_what_was_read_stops_the_run_unless_gaps_are_accepted() {
    let start = event("a", 10, 0, "fault").repeat(20);
    let scratch = live_pumps(&[start.clone(), event("b", 61, 0, "ok")]);
    let running = scratch.start(PUMPS);
    wait_for_versions(&scratch, 1);
    running.stop().expect(0, &[]);
    let running = scratch.start(PUMPS).until_it_says("running");
    scratch.write("log.jsonl", [start, event("c", 20, 0, "fault"), event("d", 62, 0, "ok")].concat());
    running.wait().expect(1, &["was cut short or edited", "--accept-gaps"]);
    scratch.run(PUMPS).expect(1, &["was cut short or edited"]);
    let running = scratch.start(&format!("{PUMPS} --accept-gaps"));
    // "At most two faults" cannot be asserted of a window that may have lost some.
    assert_eq!(wait_for_versions(&scratch, 2)[1], json!([2, "retracted", 1]));
    scratch.append("log.jsonl", "bad\n");
    eventually("the file's end", || !scratch.records("out/dlq.ingest.jsonl").is_empty());
    running.stop().expect(0, &[]);
    assert_eq!(scratch.summary("out")["sources"]["log"]["read"], 44);
    let audit = scratch.records("out/audit.jsonl");
    assert_eq!(
        audit.iter().map(|it| json!([it["scope"], it["action"], it["reason"]])).collect::<Vec<_>>(),
        [json!(["faults", "gap", "replaced"])]
    );
}

#[test]
fn a_second_instance_fences_the_first() {
    let scratch = live_pumps(&[event("a", 10, 0, "fault"), event("b", 61, 0, "ok")]);
    let first = scratch.start(PUMPS);
    wait_for_versions(&scratch, 1);
    let second = scratch.start(PUMPS).until_it_says("running");
    first.wait().expect(1, &["fenced"]);
    second.stop().expect(0, &[]);
    assert_eq!(wait_for_versions(&scratch, 1).len(), 1);
}

#[test]
fn a_pipeline_changes_only_at_a_checkpoint() {
    let scratch = live_pumps(&[event("a", 10, 0, "fault"), event("b", 61, 0, "ok")]);
    let running = scratch.start(PUMPS);
    wait_for_versions(&scratch, 1);
    drop(running);
    let added = "[scopes.any]\nentity = \"pump\"\nwindow = \"global\"\n[[scopes.any.events]]\nrole = \"any\"\nsource = \"log\"\n[scopes.faults]";
    scratch.edit("pumps.toml", "[scopes.faults]", added);
    scratch.run(PUMPS).expect(2, &["did not stop at a checkpoint"]);
    scratch.edit("pumps.toml", added, "[scopes.faults]");
    scratch.start(PUMPS).until_it_says("running").stop().expect(0, &[]);
    scratch.edit("pumps.toml", "[scopes.faults]", added);
    scratch.append("log.jsonl", &event("c", 20, 0, "fault"));
    let _running = scratch.start(PUMPS);
    assert_eq!(wait_for_versions(&scratch, 2)[1], json!([2, "confirmed", 2]));
    eventually("the new scope", || !scratch.records("out/correlation.any.jsonl").is_empty());
    assert_eq!(scratch.records("out/correlation.any.jsonl")[0]["counts"], json!({ "any": 1 }));
}

#[test]
fn without_an_output_it_is_a_preview_that_keeps_nothing() {
    let scratch = live_pumps(&[event("a", 10, 0, "fault"), event("b", 61, 0, "ok")]);
    let running = scratch.start("corrflow run pumps.toml > shown");
    eventually("a version", || !scratch.records("shown").is_empty());
    running.stop().expect(0, &["preview"]);
    scratch.run("corrflow run pumps.toml --state state").expect(2, &["--state needs output that lasts"]);
}

#[test]
fn through_kills_at_every_step_nothing_is_lost_or_doubled() {
    let (scratch, mut random) = (mixed::scratch(0), fastrand::Rng::with_seed(11));
    // With this lateness nothing is too late, however the ticks fall.
    scratch
        .write("mixed.toml", mixed::pipeline().replace("\"10s\"\nvalues", "\"60s\"\nvalues").replace("100ms", "10ms"));
    let mut partitions = [0, 1].map(|seed| mixed::lines(seed, 400).into_iter());
    let steps = [
        "manifest-sent",
        "manifest-committed",
        "output-sent",
        "output-committed",
        "before-checkpoint",
        "after-checkpoint",
        "pointer-committed",
    ];
    for step in steps.iter().chain(&steps) {
        let (nth, workers) = (random.u8(1..=2), random.u8(1..=3));
        let mut running = scratch
            .start(&format!("CORRFLOW_FAULT={step}:{nth} corrflow run mixed.toml --out out --workers {workers}"));
        eventually("the crash", || {
            for (file, lines) in partitions.iter_mut().enumerate() {
                scratch.append(&format!("events-{file}.jsonl"), &lines.next().unwrap_or_else(|| "bad\n".to_owned()));
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
            running.has_ended()
        });
        let ended = running.wait();
        assert_eq!(ended.status, None, "{}", ended.stderr);
    }
    for (file, lines) in partitions.into_iter().enumerate() {
        let last =
            json!({ "id": format!("last-{file}"), "at": "2026-03-03T00:00:00Z", "seen": "2026-03-03T00:00:00Z" });
        scratch.append(&format!("events-{file}.jsonl"), &format!("{}{last}\n", lines.collect::<String>()));
    }
    scratch.run("corrflow replay mixed.toml --out batch --batch").expect(0, &[]);
    let running = scratch.start("corrflow run mixed.toml --out out").until_it_says("running");
    let sources =
        |out: &str| scratch.path(out).join("summary.json").exists().then(|| scratch.summary(out)["sources"].clone());
    eventually("all records", || {
        sources("out").is_some_and(|it| it["events"]["read"] == sources("batch").unwrap()["events"]["read"])
    });
    running.stop().expect(0, &[]);
    assert_eq!(sources("out"), sources("batch"));
    for name in ["dlq.ingest", "dlq.resolution"] {
        let [live, batch] = ["out", "batch"].map(|out| {
            let mut records: Vec<_> =
                scratch.records(&format!("{out}/{name}.jsonl")).iter().map(ToString::to_string).collect();
            records.sort();
            records
        });
        assert_eq!(live, batch);
    }
    for scope in ["tumbling", "sliding", "session", "around", "sequence"] {
        let [live, batch] = ["out", "batch"].map(|out| scratch.records(&format!("{out}/correlation.{scope}.jsonl")));
        let mut versions = HashMap::new();
        for record in &live {
            assert_eq!(
                record["version"],
                *versions.entry(record["id"].to_string()).and_modify(|it| *it += 1).or_insert(1)
            );
        }
        assert!(!batch.is_empty());
        assert_eq!(finals(live), finals(batch), "{scope}");
    }
}
