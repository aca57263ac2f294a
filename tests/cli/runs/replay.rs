//! What a replay computes and says.

use serde_json::{Value, json};

use crate::support::pumps::{event, pumps};
use crate::support::{Scratch, finals, mixed};

fn history(records: &[Value]) -> Vec<Value> {
    records.iter().map(|it| json!([it["version"], it["status"], it["confidence"]])).collect()
}

#[test]
fn late_events_revise_then_retract_and_later_ones_are_set_aside() {
    let scratch = pumps(&[
        event("a", 10, 10, "fault"),
        event("b", 61, 61, "ok"),
        event("c", 20, 70, "fault"),
        event("c", 20, 75, "fault"),
        event("d", 30, 80, "fault"),
        event("e", 200, 200, "ok"),
        event("f", 40, 210, "fault"),
    ]);
    let advice =
        ["25.0% of the events of scope `faults` came too late", "allowed_lateness = \"150s\"", "max_skew = \"90s\""];
    scratch.run("corrflow replay pumps.toml --out out").expect(0, &advice);
    let records = scratch.records("out/correlation.faults.jsonl");
    assert_eq!(
        history(&records),
        [json!([1, "confirmed", 0.5]), json!([2, "confirmed", 0.75]), json!([3, "retracted", 0.75])]
    );
    assert_eq!(records[1]["supersedes"], format!("{}@1", records[0]["id"].as_str().unwrap()));
    assert_eq!(records[1]["emitted_at"], "1970-01-01T00:01:11Z");
    let citation = json!({ "role": "fault", "source": "log", "id": "c", "time": "1970-01-01T00:00:20Z", "fields": { "code": [7, "x"] } });
    assert_eq!(records[1]["evidence"][1], citation);
    let late = scratch.records("out/dlq.late.jsonl");
    assert_eq!((late.len(), late[0]["raw"].as_str()), (1, Some(event("f", 40, 210, "fault").trim_end())));
    assert_eq!(scratch.summary("out")["sources"]["log"]["duplicates"], 1);
}

#[test]
fn the_advised_settings_keep_every_event() {
    for (old, advised) in
        [("allowed_lateness = \"10s\"", "allowed_lateness = \""), ("max_skew = \"2s\"", "max_skew = \"")]
    {
        let scratch = mixed::scratch(200);
        let said = scratch
            .run("corrflow replay mixed.toml --out before")
            .expect(0, &["of scope `tumbling` came too late"])
            .stderr;
        let value = said.split(advised).nth(1).unwrap().split('"').next().unwrap();
        scratch.edit("mixed.toml", old, &format!("{advised}{value}\""));
        scratch.run("corrflow replay mixed.toml --out after").expect(0, &[]);
        assert_eq!(scratch.summary("after")["scopes"]["tumbling"]["late"], 0, "{advised}{value}");
    }
}

#[test]
fn no_byte_depends_on_workers_rounds_or_the_gate() {
    let scratch = mixed::scratch(300);
    for flags in ["", "--batch"] {
        scratch.run(&format!("corrflow replay mixed.toml --out plain --overwrite --workers 1 {flags}")).expect(0, &[]);
        assert!(scratch.summary("plain")["scopes"].as_object().unwrap().values().all(|scope| scope["admitted"] != 0));
        for (fault, workers) in [("", 4), ("small-rounds", 3), ("no-shortcuts", 2)] {
            let line = format!(
                "CORRFLOW_FAULT={fault} corrflow replay mixed.toml --out other --overwrite --workers {workers} {flags}"
            );
            scratch.run(&line).expect(0, &[]);
            assert_eq!(scratch.tree("other"), scratch.tree("plain"), "{line}");
        }
    }
}

#[test]
fn finals_equal_a_batch_over_the_admitted_events() {
    let scratch = mixed::scratch(300);
    scratch.run("corrflow replay mixed.toml --out stream").expect(0, &[]);
    for scope in ["tumbling", "sliding", "session", "around", "sequence"] {
        let late = scratch.records("stream/dlq.late.jsonl").into_iter().filter(|late| late["scope"] == scope);
        let late: Vec<_> = late.map(|late| format!("{}\n", late["raw"].as_str().unwrap())).collect();
        assert!(!late.is_empty());
        for seed in 0..2 {
            // A bad record keeps the place of a late one, as a sequence's id depends on its first event's offset.
            let admitted = mixed::lines(seed, 300)
                .into_iter()
                .map(|line| if late.contains(&line) { "late\n".into() } else { line });
            scratch.write(&format!("events-{seed}.jsonl"), admitted.collect::<String>());
        }
        scratch.run("corrflow replay mixed.toml --out batch --overwrite --batch").expect(0, &[]);
        let [stream, batch] =
            ["stream", "batch"].map(|out| finals(scratch.records(&format!("{out}/correlation.{scope}.jsonl"))));
        assert!(!batch.is_empty());
        assert_eq!(stream, batch, "{scope}");
    }
}

#[test]
fn the_demo_shows_revisions_as_json_in_a_pipe_and_as_a_table_on_a_terminal() {
    let scratch = Scratch::copy_of("examples/flights");
    let piped =
        scratch.run("corrflow replay disruption.toml").expect(0, &["read 7,114 records", "events a second"]).stdout;
    let records: Vec<Value> = piped.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        records
            .iter()
            .any(|it| it["scope"] == "weather_disruption" && it["status"] == "confirmed" && it["version"] == 5)
    );
    assert!(records.is_sorted_by_key(|record| record["emitted_at"].as_str()));
    if scratch.run("script -qec true /dev/null").status == Some(0) {
        let shown = scratch.run("script -qec '\"$PROGRAM\" replay disruption.toml 2>/dev/null' /dev/null </dev/null");
        let table = shown.expect(0, &["EMITTED (UTC)", "delay=3 weather=1"]).stdout;
        assert_eq!(table.lines().count(), records.len() + 1);
    }
}

#[test]
fn bad_records_are_quarantined_with_their_text_and_strict_fails_on_them() {
    let scratch = pumps(&[]);
    let good = event("a", 10, 10, "fault");
    let bad: [&[u8]; 4] = [b"<html>\n", b"{\"id\":\"\xff\"}\n", b"{\"at\":\"03/02/2026\"}\n", b"{\"at\":11}\n"];
    scratch.write("log.jsonl", [&bad.concat(), good.as_bytes(), event("b", 9000, 12, "ok").as_bytes()].concat());
    scratch.run("corrflow replay pumps.toml --out out").expect(0, &["5 quarantined (2 malformed, 1 bad_time"]);
    let records = scratch.records("out/dlq.ingest.jsonl");
    let reasons: Vec<_> = records.iter().map(|record| record["reason"].as_str().unwrap()).collect();
    assert_eq!(reasons, ["malformed", "malformed", "bad_time", "missing_id", "future_time"]);
    assert_eq!((&records[0]["raw"], &records[1]["raw_base64"]), (&json!("<html>"), &json!("eyJpZCI6Iv8ifQ==")));
    assert!(records[2]["message"].as_str().unwrap().contains("time_format"));
    assert_eq!(scratch.summary("out")["scopes"]["faults"]["admitted"], 1);
    scratch.run("corrflow replay pumps.toml --strict").expect(1, &["--strict: 5 records", "dlq.ingest: {"]);
    scratch.write("log.jsonl", good);
    scratch.run("corrflow replay pumps.toml --strict").expect(0, &[]);
}

#[test]
fn slips_that_are_no_errors_get_warnings() {
    let scratch = pumps(&[event("a", 10, 10, "fault")]);
    scratch.edit("pumps.toml", "kind =", "knid =");
    scratch.edit("pumps.toml", "event_id = \"id\"\n", "");
    scratch.run("corrflow validate pumps.toml").expect(0, &["pumps is valid", "warning", "event_id"]);
    scratch.run("corrflow replay pumps.toml").expect(0, &["no record of source `log` had the field `knid`"]);
}

#[test]
fn each_file_of_a_source_has_the_format_of_its_extension() {
    let scratch = pumps(&[event("a", 10, 70, "fault")]);
    scratch.write("log.csv", "id,at,seen,pump,kind,code\nb,20,70,p-7,fault,7\n");
    scratch.edit("pumps.toml", "log.jsonl", "log.*");
    scratch.run("corrflow replay pumps.toml --strict").expect(0, &["\"counts\":{\"fault\":2}", "{\"code\":\"7\"}"]);
}
