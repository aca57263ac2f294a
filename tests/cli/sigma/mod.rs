//! Sigma rules in a pipeline. All rules and events here are written for these tests.

mod correlations;
mod detections;
mod loading;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::handwritten::lines;

const PIPELINE: &str = r#"
include = ["rules"]

[logsources.app]
product = "app"
host = "host"
evidence = ["n"]
supplies = [{}, { service = "login", when = { kind = "login" } }]

[sources.log]
path = "log.jsonl"
logsource = "app"
time = "at"
arrival = "seen"
event_id = "n"
max_skew = "0s"
"#;

/// A detection rule for the log of [`PIPELINE`]. `detection` is a YAML map without its braces.
fn rule(name: &str, detection: &str) -> String {
    format!("---\ntitle: Rule {name}\nname: {name}\nlogsource: {{product: app}}\ndetection: {{{detection}}}\n")
}

/// Each event gets its place in the list as `n`, and as its time `at` unless it has one.
fn numbered(events: &[Value]) -> Vec<Value> {
    let number = |(n, event): (usize, &Value)| {
        let (mut event, at) = (event.clone(), event.get("at").cloned().unwrap_or(json!(n)));
        (event["n"], event["seen"], event["at"]) = (json!(n), event.get("seen").unwrap_or(&at).clone(), at.clone());
        event
    };
    events.iter().enumerate().map(number).collect()
}

fn prepare(rules: &str, events: &[Value]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("p.toml", PIPELINE);
    scratch.write("rules/rules.yml", rules);
    scratch.write("log.jsonl", lines(&numbered(events)));
    scratch
}

/// Replays the pipeline, of which no rule may be left out, and gives every version that it wrote.
#[track_caller]
fn replay(scratch: &Scratch) -> Vec<Value> {
    let ended = scratch.run("rm -rf out; corrflow replay p.toml --out out --workers 2").expect(0, &[]);
    assert!(!ended.stderr.contains("left out"), "{}", ended.stderr);
    versions(scratch)
}

fn versions(scratch: &Scratch) -> Vec<Value> {
    let files = scratch.tree("out").into_keys().map(|path| path.display().to_string());
    files.filter(|name| name.starts_with("correlation.")).flat_map(|it| scratch.records(&format!("out/{it}"))).collect()
}

/// For each scope that has any, the numbers of the events that it matched.
fn matches(versions: &[Value]) -> BTreeMap<String, Vec<u64>> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for version in versions {
        let number = version["evidence"][0]["fields"]["n"].as_u64().unwrap();
        found.entry(version["scope"].as_str().unwrap().to_owned()).or_default().push(number);
    }
    found
}
