//! What `make test` reports. Its script runs with a made-up cargo, whose only suite is this very test program.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::{env, fs};

use corrflow_test_tools::has;
use serde_json::json;

/// Runs the script on the ignored tests of this file that match `filter`. Gives whether it succeeded, and its output.
fn make_test(filter: &str, ci: &str) -> (bool, String) {
    let folder = tempfile::tempdir().unwrap();
    let artifact = json!({
        "executable": folder.path().join("suite"),
        "manifest_path": folder.path().join("Cargo.toml"),
        "profile": { "test": true },
        "target": { "kind": ["test"], "name": "made_up" },
    });
    let suite = format!("exec \"$TEST_PROGRAM\" --ignored {filter} \"$@\"");
    for (name, command) in [("cargo", format!("echo '{artifact}'")), ("suite", suite)] {
        fs::write(folder.path().join(name), format!("#!/bin/sh\n{command}\n")).unwrap();
        fs::set_permissions(folder.path().join(name), PermissionsExt::from_mode(0o700)).unwrap();
    }
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/test.py"));
    script.env("CARGO", folder.path().join("cargo")).env("TEST_PROGRAM", env::current_exe().unwrap()).env("CI", ci);
    let output = script.output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

// One test, because a script that one thread is writing cannot be run while another thread starts a process.
#[test]
fn skipped_tests_are_named_at_the_end_and_fail_in_ci() {
    let (is_success, report) = make_test("needs_", "");
    let end = "1 passed, 0 failed, 2 skipped\n\
               Skipped, because no-such-tool is not installed:\n    \
               made_up needs_a_missing_tool\n    \
               made_up needs_a_missing_tool_twice\n";
    assert!(is_success && report.ends_with(end), "{report}");

    let (is_success, report) = make_test("needs_", "true");
    assert!(!is_success && report.contains("1 passed, 2 failed, 0 skipped\nFailed: made_up\n"), "{report}");
    assert!(report.contains("CI must run every test, but: no-such-tool is not installed"), "{report}");

    let (is_success, report) = make_test("crashes", "");
    assert!(!is_success && report.ends_with("Failed: made_up\n"), "{report}");
}

#[test]
#[ignore = "input for the test above"]
fn needs_a_shell() {
    assert!(has("sh"));
}

#[test]
#[ignore = "input for the test above"]
fn needs_a_missing_tool() {
    assert!(!has("no-such-tool"));
}

#[test]
#[ignore = "input for the test above"]
fn needs_a_missing_tool_twice() {
    assert!(!has("no-such-tool") && !has("no-such-tool"));
}

#[test]
#[ignore = "input for the test above"]
fn crashes_before_the_harness_can_report() {
    std::process::exit(3);
}
