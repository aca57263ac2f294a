//! What goes wrong around a replay gets a clear message, and harms nothing that was there.

use crate::support::Scratch;
use crate::support::pumps::{event, pumps};

#[test]
fn a_bad_pipeline_gets_all_its_faults_at_once() {
    let scratch = pumps(&[]);
    scratch.edit("pumps.toml", "max_skew", "max_skwe");
    scratch.edit("pumps.toml", "\"1m\" }", "\"1 minute\" }");
    scratch.edit("pumps.toml", "log.jsonl", "logs.jsonl");
    let faults = [
        "pumps.toml:5:",
        "did you mean \"log.jsonl\"",
        "pumps.toml:10:",
        "max_skew",
        "pumps.toml:14:",
        "not a duration",
    ];
    scratch.run("corrflow validate pumps.toml").expect(2, &faults);
    scratch.run("corrflow replay pumps.toml --out out").expect(2, &faults);
    assert!(!scratch.path("out").exists());
    scratch.run("corrflow replay absent.toml").expect(2, &["cannot read the pipeline \"absent.toml\""]);
    scratch.run("corrflow replay pumps.toml --workers 0").expect(2, &["--workers"]);
}

#[test]
fn an_existing_folder_is_neither_mixed_with_nor_emptied_unasked() {
    let scratch = pumps(&[event("a", 10, 10, "fault")]);
    scratch.edit("pumps.toml", "scopes.faults]", "scopes.old]");
    scratch.edit("pumps.toml", "scopes.faults.", "scopes.old.");
    scratch.run("corrflow replay pumps.toml --out out").expect(0, &[]);
    scratch.edit("pumps.toml", "scopes.old]", "scopes.faults]");
    scratch.edit("pumps.toml", "scopes.old.", "scopes.faults.");
    scratch.write("out/notes.txt", "mine");
    let before = scratch.tree("out");
    scratch.run("corrflow replay pumps.toml --out out").expect(2, &["is not empty", "--overwrite"]);
    assert_eq!(scratch.tree("out"), before);
    scratch.run("corrflow replay pumps.toml --out out --overwrite").expect(0, &[]);
    let names: Vec<_> = scratch.tree("out").into_keys().map(|name| name.display().to_string()).collect();
    assert_eq!(names, [".corrflow-status.json", "correlation.faults.jsonl", "notes.txt", "summary.json"]);
    scratch.run("corrflow replay pumps.toml --out log.jsonl").expect(2, &["is not a folder"]);

    scratch.write("out/dlq.ingest.jsonl", event("a", 10, 10, "fault"));
    scratch.edit("pumps.toml", "log.jsonl", "out/dlq.ingest.jsonl");
    scratch.run("corrflow replay pumps.toml --out out --overwrite").expect(2, &["would remove the input"]);
}

#[test]
fn a_full_disk_and_a_closed_pipe_are_failures_with_a_message() {
    let scratch = Scratch::copy_of("examples/flights");
    scratch
        .run("trap '' XFSZ; ulimit -f 20; corrflow replay disruption.toml --out out")
        .expect(1, &["cannot write", "free some space"]);
    assert!(!scratch.path("out/summary.json").exists());
    if std::path::Path::new("/dev/full").exists() {
        scratch.run("corrflow replay disruption.toml > /dev/full").expect(1, &["standard output", "free some space"]);
    }
    let closed = scratch.run("{ \"$PROGRAM\" replay disruption.toml; echo \"status $?\" >&2; } | head -n 1");
    closed.expect(0, &["its reader has gone", "status 1"]);
}
