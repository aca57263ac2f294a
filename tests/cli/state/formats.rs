//! What earlier releases stored still opens. Each folder in `tests/fixtures` was written by one release; add to them,
//! and never change them.

use std::collections::BTreeSet;
use std::fs;

use corrflow_connectors::state::StateFolder;

use crate::support::{Scratch, eventually, finals};

const SCOPES: [&str; 5] = ["tumbling", "sliding", "session", "around", "global"];

const SHOPS: [&str; 2] = ["tests/fixtures/format-1/shop", "tests/fixtures/format-2/shop"];

/// Release 0.1 wrote no `pipeline` in its results.
fn unnamed(mut records: Vec<serde_json::Value>) -> Vec<serde_json::Value> {
    records.iter_mut().filter_map(|it| it.as_object_mut()).for_each(|it| _ = it.shift_remove("pipeline"));
    records
}

/// What release 0.1 had written of a sum was a float, which may be off in its last digit.
fn as_decimals(mut records: Vec<serde_json::Value>) -> Vec<serde_json::Value> {
    for value in records.iter_mut().filter_map(|it| it["values"].as_object_mut()).flat_map(|it| it.values_mut()) {
        *value = value.as_f64().map(|float| format!("{float:.12e}")).into();
    }
    records
}

#[test]
fn a_replay_of_format_1_resumes() {
    let scratch = Scratch::copy_of("tests/fixtures/format-1");
    scratch.run("corrflow replay mixed.toml --out plain").expect(0, &[]);
    scratch.run("corrflow replay mixed.toml --out replay/out --state replay/state").expect(0, &["Resuming after"]);
    for scope in SCOPES {
        let [resumed, plain] =
            ["replay/out", "plain"].map(|out| scratch.records(&format!("{out}/correlation.{scope}.jsonl")));
        let versions = |records: &[serde_json::Value]| {
            records.iter().map(|it| format!("{} {}", it["id"], it["version"])).collect::<Vec<_>>()
        };
        assert_eq!(versions(&resumed), versions(&plain), "{scope}");
        assert_eq!(finals(unnamed(as_decimals(resumed))), finals(unnamed(as_decimals(plain))), "{scope}");
    }
    assert_eq!(scratch.summary("replay/out"), scratch.summary("plain"));
}

#[test]
fn a_replay_with_every_kind_of_state_resumes() {
    SHOPS.into_iter().for_each(resumes);
}

fn resumes(shop: &str) {
    let scratch = Scratch::copy_of(shop);
    let notices = scratch.records("out/notice.shop.jsonl").len();
    scratch.run("corrflow replay shop.toml --out plain").expect(0, &[]);
    scratch.run("corrflow replay shop.toml --out out --state state --workers 3").expect(0, &["Resuming after"]);
    for file in fs::read_dir(scratch.path("plain")).unwrap().map(|entry| entry.unwrap().file_name()) {
        let Some(name) = file.to_str().filter(|name| name.ends_with(".jsonl")) else { continue };
        let [resumed, plain] = ["out", "plain"].map(|out| unnamed(scratch.records(&format!("{out}/{name}"))));
        assert_eq!(resumed, plain, "{name}");
    }
    // The stored counts have none of these.
    let [resumed, plain] = ["out", "plain"].map(|out| {
        let mut summary = scratch.summary(out);
        summary["scopes"]["watched"]["excluded_by_null"].take();
        summary
    });
    assert_eq!(resumed, plain);
    assert!((1..scratch.records("out/notice.shop.jsonl").len()).contains(&notices));
}

/// The letters and numbers are those of `src/state/checkpoint/keys.rs` and of `RowKind`.
#[test]
fn those_checkpoints_hold_every_kind_of_state() {
    SHOPS.into_iter().for_each(holds_every_kind_of_state);
}

const ROW_KINDS: [&str; 9] = ["", "folded", "version", "lookup", "changed", "onset", "sighting", "", "table"];

/// Each owner in a replay's checkpoint, with each kind of thing that it has there.
fn kinds_of_state(scratch: &Scratch, state: &str, pipeline: &str) -> BTreeSet<String> {
    let folder = StateFolder::open(&scratch.path(state), pipeline, "replay", None).unwrap();
    let database = folder.load(folder.checkpoints().unwrap().first()).unwrap();
    let kind = |key: &[u8]| {
        let (owner, rest) = key.split_at(key.iter().position(|byte| *byte == 0).unwrap());
        let what = match (owner[0], &rest[1..]) {
            (_, [1, ..]) => "segment",
            (b's' | b'm', [0, kind, ..]) => ROW_KINDS[usize::from(*kind)],
            _ => "row",
        };
        format!("{} {} {what}", char::from(owner[0]), String::from_utf8_lossy(&owner[1..]))
    };
    database.scan().map(|pair| kind(&pair.unwrap().0)).collect()
}

fn holds_every_kind_of_state(shop: &str) {
    let scratch = Scratch::copy_of(shop);
    let held = kinds_of_state(&scratch, "state", "shop");
    let wanted = "e customer segment, f  row, i pay segment, m again changed, m basket changed, m pair segment, \
                  n busy row, s again segment, s again version, s chain segment, s chain version, s spend folded, \
                  s stormy segment, s watched lookup";
    wanted.split(", ").for_each(|kind| assert!(held.contains(kind), "no {kind:?} in {held:#?}"));
}

/// The run was killed with manifests after its last checkpoint, and recovery compares their output's digests.
#[test]
fn a_live_run_of_format_1_recovers_from_its_ledger() {
    let scratch = Scratch::copy_of("tests/fixtures/format-1");
    let before = scratch.records("live/out/correlation.session.jsonl");
    let running = scratch.start("corrflow run mixed.toml --out live/out --state live/state").until_it_says("running");
    (0..2)
        .for_each(|file| scratch.append(&format!("events-{file}.jsonl"), "{\"id\":\"last\",\"at\":\"2026-03-03\"}\n"));
    let after = || scratch.records("live/out/correlation.session.jsonl");
    eventually("the last sessions' end", || after().len() > before.len());
    let ended = running.stop().expect(0, &["Resuming after tick"]);
    assert!(!ended.stderr.contains("reading 0 ticks") && !ended.stderr.contains("after tick 0"), "{}", ended.stderr);
    let after = after();
    assert!(after.starts_with(&before));
    assert!(
        after[before.len()..]
            .iter()
            .any(|new| new["status"] == "final" && before.iter().any(|old| old["id"] == new["id"]))
    );
}

/// Its log was rotated before the checkpoint. After that came an outlier, an edit of its table and ticks of silence.
#[test]
fn a_live_run_of_format_2_recovers_from_its_ledger() {
    let scratch = Scratch::copy_of("tests/fixtures/format-2/live");
    let records = || scratch.records("out/correlation.burst.jsonl");
    let (before, running) = (records(), scratch.start("corrflow run run.toml --out out --state state"));
    let running = running.until_it_says("running");
    scratch.append("app.log", "{\"user\":\"zoe\",\"at\":\"2026-03-02T10:01:00Z\"}\n");
    eventually("two finals", || records().len() >= before.len() + 2);
    running.stop().expect(0, &["Resuming after tick 12", "with 3 records again"]);
    let told = |it: &serde_json::Value| format!("{} {} {} {}", it["entity"], it["version"], it["status"], it["counts"]);
    let added: Vec<_> = records().strip_prefix(&before[..]).unwrap().iter().map(told).collect();
    assert_eq!(added, [r#""ann" 4 "final" {"hit":4}"#, r#""bob" 2 "final" {"hit":2}"#]);
    assert_eq!(scratch.summary("out")["sources"]["log"]["read"], 9);
}

const RULES: [&str; 8] = ["burst", "break_in", "new_country", "slow", "busy", "abroad", "staff_failed", "staff_abroad"];

#[test]
fn a_replay_of_format_3_resumes() {
    let scratch = Scratch::copy_of("tests/fixtures/format-3");
    let held = kinds_of_state(&scratch, "replay/state", "rules");
    for kind in ["s burst folded", "s burst onset", "s new_country sighting", "p ", "l "] {
        assert!(held.iter().any(|it| it.starts_with(kind)), "no {kind:?} in {held:#?}");
    }
    scratch.run("corrflow replay p.toml --out plain").expect(0, &[]);
    scratch.run("corrflow replay p.toml --out replay/out --state replay/state --workers 3").expect(0, &["Resuming"]);
    for scope in RULES {
        let [resumed, plain] =
            ["replay/out", "plain"].map(|out| scratch.records(&format!("{out}/correlation.{scope}.jsonl")));
        assert!(!plain.is_empty() && resumed == plain, "{scope}");
    }
}

/// Its last progress records hold only the positions that had moved.
#[test]
fn a_live_run_of_format_3_recovers_from_its_ledger() {
    let scratch = Scratch::copy_of("tests/fixtures/format-3");
    let records = |out: &str, scope: &str| scratch.records(&format!("{out}/correlation.{scope}.jsonl"));
    scratch.run("corrflow replay p.toml --out plain").expect(0, &[]);
    let before = RULES.map(|scope| records("live/out", scope));
    let running = scratch.start("corrflow run p.toml --out live/out --state live/state").until_it_says("running");
    eventually("the last slow login", || records("live/out", "slow").len() == records("plain", "slow").len());
    running.stop().expect(0, &["Resuming after tick"]);
    let mut added = 0;
    for (scope, before) in RULES.into_iter().zip(before) {
        let (after, plain) = (records("live/out", scope), finals(records("plain", scope)));
        let versions: BTreeSet<_> = after.iter().map(|it| format!("{} {}", it["id"], it["version"])).collect();
        assert!(after.starts_with(&before) && versions.len() == after.len(), "{scope}");
        added += after.len() - before.len();
        assert!(finals(after).iter().all(|(id, record)| plain.get(id) == Some(record)), "{scope}");
    }
    assert!(added > 20, "only {added} versions came after the restart");
}

#[test]
fn a_report_and_rule_tests_of_format_1_are_read() {
    let scratch = Scratch::copy_of("tests/fixtures/format-1/payments");
    scratch.run("corrflow status out").expect(0, &["payments: replay, finished", "decline_then_call  13"]);
    scratch.run("corrflow test").expect(0, &["3 tests passed"]);
}
