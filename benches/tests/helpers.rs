//! The subcommands that the harness runs as processes of their own.

use std::hint::black_box;
use std::process::Command;

fn harness(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_corrflow-bench")).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_large_parent_is_not_charged_to_what_it_launches() {
    let ballast = black_box(vec![1u8; 256 << 20]);
    let finished: serde_json::Value = serde_json::from_str(&harness(&["launch", "--", "true"])).unwrap();
    drop(ballast);
    let peak_mib = finished["cost"]["peak_mib"].as_f64().unwrap();
    assert!(peak_mib > 0.0 && peak_mib < 64.0, "{finished}");
}

#[test]
fn bare_decoding_counts_lines_that_straddle_its_buffer() {
    let dir = tempfile::tempdir().unwrap();
    let dir = dir.path().to_str().unwrap();
    harness(&["generate", "--events", "10001", "--dir", dir]);
    assert_eq!(harness(&["decode", &format!("{dir}/events-0.jsonl"), &format!("{dir}/events-1.jsonl")]), "10001\n");
}
