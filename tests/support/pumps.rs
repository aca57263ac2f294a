//! The smallest pipeline: one source and one scope, which counts the faults of a pump.

use serde_json::json;

use crate::support::Scratch;

pub const PUMPS: &str = r#"name = "pumps"
tick = "1s"

[sources.log]
path = "log.jsonl"
time = "at"
arrival = "seen"
event_id = "id"
entities = { pump = "pump" }
max_skew = "0s"

[scopes.faults]
entity = "pump"
window = { tumbling = "1m" }
allowed_lateness = "1m"

[[scopes.faults.events]]
role = "fault"
source = "log"
where = "kind = 'fault'"
max = 2
weight = 0.5
fields = ["code"]
"#;

/// A record of `PUMPS`; times are seconds since the epoch.
pub fn event(id: &str, at: i64, seen: i64, kind: &str) -> String {
    format!("{}\n", json!({ "id": id, "at": at, "seen": seen, "pump": "p-7", "kind": kind, "code": [7, "x"] }))
}

pub fn pumps(events: &[String]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("pumps.toml", PUMPS);
    scratch.write("log.jsonl", events.concat());
    scratch
}
