//! What earlier releases stored still opens. Each folder in `tests/fixtures` was written by one release; add to them,
//! and never change them.

use crate::replay::finals;
use crate::support::{Scratch, eventually};

const SCOPES: [&str; 5] = ["tumbling", "sliding", "session", "around", "global"];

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
        assert_eq!(finals(resumed), finals(plain), "{scope}");
    }
    assert_eq!(scratch.summary("replay/out"), scratch.summary("plain"));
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
