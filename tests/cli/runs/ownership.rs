//! What is someone else's stays as it is, and raw records are for their owner alone.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Scratch, eventually};

const PIPELINE: &str = r#"
name = "doors"

[sources.log]
path = "log.jsonl"
time = "at"
entities = { door = "door" }
max_skew = "0s"

[scopes.opened]
entity = "door"
window = { tumbling = "1m" }
emit = "early"
events = [{ role = "opening", source = "log" }]
"#;
const REPLAY: &str = "corrflow replay p.toml --out out --overwrite";

fn doors() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("p.toml", PIPELINE);
    scratch.write("log.jsonl", "{\"at\":100,\"door\":\"a\"}\n{\"at\":101,\"secret\":1}\n{\"secret\":2}\n");
    scratch
}

fn mode(scratch: &Scratch, name: &str) -> u32 {
    fs::metadata(scratch.path(name)).unwrap().permissions().mode() & 0o777
}

#[test]
fn overwrite_keeps_lookalikes_and_copies() {
    let scratch = doors();
    scratch.run(REPLAY).expect(0, &[]);
    let names = "correlation.notes.jsonl dlq.mine.jsonl audit.2025.jsonl insight.q3.jsonl notice.board.jsonl \
                 canonical.urls.jsonl .corrflow-notes .corrflow-state/notes correlation.folder.jsonl/inside";
    names.split(' ').for_each(|name| scratch.write(&format!("out/{name}"), "{\"id\":1}\n"));
    scratch.write("out/correlation.empty.jsonl", "");
    for (from, to) in [("correlation.opened", "correlation.monday"), ("dlq.ingest", "dlq.ingest.monday")] {
        fs::copy(scratch.path(&format!("out/{from}.jsonl")), scratch.path(&format!("out/{to}.jsonl"))).unwrap();
    }
    symlink("correlation.monday.jsonl", scratch.path("out/correlation.link.jsonl")).unwrap();
    let before = scratch.tree("out");
    scratch.run(REPLAY).expect(0, &[]);
    assert_eq!(scratch.tree("out"), before);
}

#[test]
fn a_file_of_someone_else_under_a_needed_name_is_refused() {
    for name in ["summary.json", "correlation.opened.jsonl", "audit.jsonl", "dlq.ingest.jsonl"] {
        let scratch = doors();
        scratch.run(REPLAY).expect(0, &[]);
        scratch.write(&format!("out/{name}"), "{\"mine\":true}");
        let before = scratch.tree("out");
        scratch.run(REPLAY).expect(2, &[name, "only what corrflow wrote"]);
        assert_eq!(scratch.tree("out"), before);
    }
    let scratch = doors();
    scratch.start("corrflow run p.toml --out out").until_it_says("running").stop().expect(0, &[]);
    scratch.write("out/audit.jsonl", "mine");
    scratch.run("corrflow run p.toml --out out").expect(2, &["audit.jsonl", "is not output of corrflow"]);
}

#[test]
fn overwrite_clears_what_the_release_and_a_crash_left() {
    for fixture in ["shop", "payments", "live", "replay"] {
        let scratch = Scratch::copy_of(&format!("tests/fixtures/format-1/{fixture}"));
        scratch.write("p.toml", PIPELINE.replace("doors", fixture));
        scratch.write("log.jsonl", "{\"at\":100,\"door\":\"a\"}\n");
        scratch.write("out/correlation.opened.jsonl", "{\"id\":\"9f");
        scratch.run(REPLAY).expect(0, &[]);
        let mut names: Vec<_> = scratch.tree("out").into_keys().map(|name| name.display().to_string()).collect();
        // Where no report names its scope, an empty file could be anyone's.
        names.retain(|name| fixture == "payments" || fs::metadata(scratch.path("out").join(name)).unwrap().len() > 0);
        assert_eq!(names, [".corrflow-status.json", "correlation.opened.jsonl", "summary.json"], "{fixture}");
    }
}

#[test]
fn what_a_run_is_using_is_never_overwritten() {
    for flags in ["--out out", "--out out --state state", "--out elsewhere --state out/.corrflow-state"] {
        let scratch = doors();
        let running = scratch.start(&format!("corrflow run p.toml {flags}")).until_it_says("running");
        scratch.run(REPLAY).expect(2, &["is in use"]);
        scratch.append("log.jsonl", "{\"at\":102,\"door\":\"b\"}\n");
        let output = format!("{}/correlation.opened.jsonl", flags.split(' ').nth(1).unwrap());
        eventually("both doors", || scratch.records(&output).len() == 2);
        running.stop().expect(0, &[]);
        scratch.run(REPLAY).expect(0, &[]);
        assert!(!scratch.path("out/.corrflow-state").exists() && !scratch.path("out/.corrflow-ledger").exists());
    }
}

#[test]
fn a_folder_takes_one_writer_and_one_pipeline() {
    let scratch = doors();
    let running = scratch.start("corrflow run p.toml --out out --state state").until_it_says("running");
    scratch.run("corrflow run p.toml --out out --state second").expect(2, &["is in use"]);
    running.stop().expect(0, &[]);
    scratch.write("other.toml", PIPELINE.replace("doors", "other"));
    let before = scratch.tree("out");
    scratch.run("corrflow run other.toml --out out --state third").expect(2, &["output of pipeline `doors`"]);
    assert_eq!(scratch.tree("out"), before);
}

#[test]
fn whatever_holds_raw_records_is_private_and_results_are_not() {
    let scratch = doors();
    let running = scratch.start("umask 022; corrflow run p.toml --out out").until_it_says("running");
    eventually("a record that is set aside", || scratch.records("out/dlq.ingest.jsonl").len() == 1);
    running.stop().expect(0, &[]);
    scratch.run("umask 022; corrflow dlq replay p.toml --out out").expect(0, &[]);
    let files: Vec<_> = scratch.tree("out").into_keys().map(|name| name.display().to_string()).collect();
    let open: Vec<_> = files.iter().filter(|name| mode(&scratch, &format!("out/{name}")) != 0o600).collect();
    assert_eq!(open, ["correlation.opened.jsonl", "summary.json"]);
    assert!(files.iter().any(|name| name.ends_with("CURRENT")) && files.iter().any(|name| name.contains("retry")));
    let folders = ["out", "out/.corrflow-state", "out/.corrflow-ledger"];
    assert_eq!(folders.map(|name| mode(&scratch, name)), [0o755, 0o700, 0o700]);

    scratch.run("umask 022; corrflow recanonicalize p.toml --out rebuilt").expect(0, &[]);
    assert_eq!(mode(&scratch, "rebuilt/canonical.log.jsonl"), 0o600);
}

#[test]
fn what_the_release_left_open_is_closed_but_a_group_keeps_its_access() {
    let scratch = Scratch::copy_of("tests/fixtures/format-1");
    let names = ["live/out/dlq.ingest.jsonl", "live/state/checkpoints", "live/out/.corrflow-ledger"];
    for (name, mode) in names.into_iter().zip([0o644, 0o755, 0o750]) {
        fs::set_permissions(scratch.path(name), fs::Permissions::from_mode(mode)).unwrap();
    }
    let running = scratch.start("corrflow run mixed.toml --out live/out --state live/state");
    running.until_it_says("running").stop().expect(0, &[]);
    assert_eq!(names.map(|name| mode(&scratch, name)), [0o600, 0o700, 0o750]);
}
