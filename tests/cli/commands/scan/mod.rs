//! `corrflow scan`.

mod exports;
mod files;
mod mappings;
mod output;

use serde_json::{Value, json};

use crate::support::{Ended, Scratch};

const SYSMON: &str = "Microsoft-Windows-Sysmon/Operational";
const TIME: &str = "2026-03-02T10:00:00Z";
const PROCESSES: &str = "product: windows, category: process_creation";

/// A document with one rule. `detection` has the selection `s`, and the condition `s` unless it gives another.
fn rule(title: &str, logsource: &str, detection: &str) -> String {
    let condition = if detection.contains("condition:") { "" } else { ", condition: s" };
    let head = format!("---\ntitle: {title}\nname: {title}\nauthor: Ann\nlevel: high\n");
    format!("{head}logsource: {{{logsource}}}\ndetection: {{{detection}{condition}}}\n")
}

/// A rule for three matches of the rule `base` within a minute.
fn thrice(base: &str, group_by: &str) -> String {
    let rest = "timespan: 1m, condition: {gte: 3}";
    format!("---\ntitle: thrice\ncorrelation: {{type: event_count, rules: [{base}], group-by: [{group_by}], {rest}}}\n")
}

fn with_rules(rules: &[String]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("rules.yml", rules.concat());
    scratch
}

/// With the one rule `evil`, for a process of that name.
fn with_evil() -> Scratch {
    with_rules(&[rule("evil", PROCESSES, "s: {Image|endswith: evil.exe}")])
}

fn process(image: &str, time: &str) -> Value {
    json!({ "EventID": 1, "Channel": SYSMON, "Computer": "pc-1", "TimeCreated": time, "Image": image })
}

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

fn scan(scratch: &Scratch, arguments: &str) -> Ended {
    scratch.run(&format!("corrflow scan --rules rules.yml {arguments}"))
}

fn matches(ended: &Ended) -> Vec<Value> {
    ended.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Each match as its rule and the places of its evidence, sorted.
fn found(ended: &Ended) -> Vec<String> {
    let tell = |found: &Value| {
        let places = found["evidence"].as_array().unwrap().iter().map(|it| format!(" {}:{}", it["file"], it["record"]));
        format!("{}{}", found["rule"]["title"], places.collect::<String>()).replace('"', "")
    };
    let mut all: Vec<_> = matches(ended).iter().map(tell).collect();
    all.sort();
    all
}
