//! What a scope's finals must be: `corrflow replay --batch` over the events that it admitted.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::harness::PIPELINE;
use crate::input::SOURCES;

/// `admitted` holds each event with the name of its source.
pub fn correlations(program: &Path, scope: &str, admitted: &[(&str, &Value)]) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    // The other scopes admitted other events, and would only cost time.
    let mut pipeline: toml::Table = PIPELINE.parse().unwrap();
    pipeline["scopes"].as_table_mut().unwrap().retain(|name, _| name == scope);
    fs::write(folder.path().join("pipeline.toml"), pipeline.to_string()).unwrap();
    // In the order of time, so that none is an outlier.
    let mut admitted = admitted.to_vec();
    admitted.sort_by_key(|(_, event)| event["time"].as_i64());
    for source in SOURCES {
        let lines = admitted.iter().filter(|(own, _)| *own == source).map(|(_, event)| format!("{event}\n"));
        fs::write(folder.path().join(format!("{source}.jsonl")), lines.collect::<String>()).unwrap();
    }
    let arguments = ["replay", "pipeline.toml", "--batch", "--strict", "--out", "out"];
    let replay = Command::new(program).args(arguments).current_dir(&folder).output().unwrap();
    assert!(replay.status.success(), "{}", String::from_utf8_lossy(&replay.stderr));
    let output = fs::read_to_string(folder.path().join(format!("out/correlation.{scope}.jsonl"))).unwrap_or_default();
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
