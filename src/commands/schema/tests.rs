//! Holds the outputs of a real replay against the types that the schemas are made from.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::json;

use crate::commands::common::{load_quietly, replay_alone};
use crate::config::Operators;
use crate::plan::Purpose;
use crate::record::{
    Audit, CitedCorrelation, Correlation, CorrelationLine, InsightVersion, OutputRecord, Quarantined, Shed, TooLate,
    Unresolved, status_name,
};

const PIPELINE: &str = r#"
tick = "1s"

[sources.pay]
path = "pay.jsonl"
entities = { customer = "who" }
time = "at"
arrival = "seen"
time_format = "unix_us"
max_skew = "1s"

[sources.visits]
scope = "visit"

[scopes.visit]
title = "A \",\"entity\":\"x\", \u0008é"
severity = "high"
tags = ["a,", "window"]
entity = "customer"
allowed_lateness = "10s"
window = { session = "3s" }
emit = "early"
values = { total = "sum($pay.amount)" }
events = [{ role = "pay", source = "pay", weight = 0.3, fields = ["amount", "note"] }]

[scopes.again]
entity = "customer"
window = { tumbling = "100s" }
events = [{ role = "visit", source = "visits" }]

[scopes.tight]
entity = "customer"
state_budget = "4KiB"
window = { tumbling = "200s" }
events = [{ role = "pay", source = "pay" }]

[insights.busy]
scopes = ["visit", "again", "tight"]
statement = "{subject}"
"#;

/// Events that are out of order, with the numbers and the text that are hardest to write the same way twice.
fn events() -> Vec<u8> {
    let (mut random, mut text) = (fastrand::Rng::with_seed(1), b"\xff is not JSON \x08\n".to_vec());
    for second in 0..300_i64 {
        let seen = (1_772_445_600 + second) * 1_000_000;
        let at = seen - random.i64(0..15_000_000);
        let who = json!(random.choice([None, Some("a"), Some("b\u{8}\u{c}\"é"), Some("c")]).unwrap());
        let amount = random.choice(["1", "0.10", "1e-9", "1e30", "12345678901234567890123", "null"]).unwrap();
        let note = r#"{"text":"\ud800","id":1.0}"#;
        text.extend(
            format!("{{\"who\":{who},\"at\":{at},\"seen\":{seen},\"amount\":{amount},\"note\":{note}}}\n").bytes(),
        );
    }
    text
}

/// Reads an output back, and checks that each record's type writes the very bytes that the replay did.
fn read_back<R: OutputRecord + DeserializeOwned>(out: &Path, name: &str) -> Vec<R> {
    let text = std::fs::read_to_string(out.join(format!("{name}.jsonl"))).unwrap();
    let read = |line| {
        let record: R = serde_json::from_str(line).unwrap();
        assert_eq!(String::from_utf8(record.to_json()).unwrap(), line);
        record
    };
    assert!(!text.is_empty(), "{name}");
    text.lines().map(read).collect()
}

#[test]
fn every_output_is_the_serde_form_of_its_type() {
    let folder = tempfile::tempdir().unwrap();
    let [pipeline, out] = ["pipeline.toml", "out"].map(|name| folder.path().join(name));
    std::fs::write(&pipeline, PIPELINE).unwrap();
    std::fs::write(folder.path().join("pay.jsonl"), events()).unwrap();
    let plan = load_quietly(&pipeline, Purpose::Replay, &Operators::built_in()).unwrap();
    replay_alone(&plan, Some(&out), None).unwrap();

    read_back::<Quarantined>(&out, "dlq.ingest");
    read_back::<Unresolved>(&out, "dlq.resolution");
    read_back::<TooLate>(&out, "dlq.late");
    read_back::<Shed>(&out, "dlq.shed");
    read_back::<Audit>(&out, "audit");
    let scopes = ["correlation.visit", "correlation.again", "correlation.tight"];
    let versions: Vec<Correlation> = scopes.iter().flat_map(|name| read_back(&out, name)).collect();
    assert!(versions.iter().any(|it| it.replaced_by.is_some()) && versions.iter().any(|it| !it.gaps.is_empty()));
    for version in &versions {
        let json = version.to_json();
        let line = CorrelationLine(&json);
        assert_eq!((line.id(), line.status_name()), (Some(&*version.id), Some(status_name(version.status))));
        assert_eq!((line.window(), line.emitted_at()), (Some(version.window), Some(version.emitted_at)));
        assert_eq!(line.is_first_version(), version.version == 1);
        assert!(line.has_entity(&CorrelationLine::entity_pattern(&version.entity)));
    }

    // An insight gets its correlations as values, and the scope's own output is written by hand.
    for cited in read_back::<InsightVersion>(&out, "insight.pipeline").into_iter().flat_map(|it| it.evidence) {
        let written = versions.iter().find(|it| (&it.id, it.version) == (&cited.id, cited.version)).unwrap();
        assert!(*cited == CitedCorrelation::from(written.clone()), "{written:?}");
    }
}
