//! A seeded trace with duplicates, late and bad records, and a pipeline with every kind of scope over it.

use serde_json::json;

use crate::support::Scratch;

const WINDOWS: [(&str, &str); 5] = [
    ("tumbling", "window = { tumbling = \"20s\" }"),
    ("sliding", "window = { sliding = \"30s\", every = \"10s\" }\nemit = \"final\""),
    ("session", "window = { session = \"6s\" }\nemit = \"early\""),
    ("around", "window = { before = \"8s\", after = \"3s\" }"),
    ("global", "window = \"global\"\nmax_evidence = 2"),
];

const SEQUENCE: &str = r#"
[scopes.sequence]
operator = "sequence"
entity = "customer"
within = "15s"
allowed_lateness = "10s"
values = { total = "sum($pay.amount)" }
events = [
  { role = "pay", source = "events", where = "kind = 'pay'" },
  { role = "other", source = "events", where = "kind = 'other'", absent = true },
  { role = "call", source = "events", where = "kind = 'call'", provided = "desk <= $pay.desk" },
]
"#;

pub fn pipeline() -> String {
    let source = r#"name = "mixed"
tick = "100ms"
checkpoint_interval = "0s"

[sources.events]
path = "events-*.jsonl"
time = "at"
arrival = "seen"
event_id = "id"
entities = { customer = "who" }
max_skew = "2s"
dedup_window = "30s"
"#;
    let scope = |(name, window): (&str, &str)| {
        format!(
            r#"
[scopes.{name}]
entity = "customer"
{window}
allowed_lateness = "10s"
values = {{ total = "sum($pay.amount)" }}
having = "total < 900"

[[scopes.{name}.events]]
role = "pay"
source = "events"
where = "kind = 'pay'"
weight = 0.3
fields = ["amount"]

[[scopes.{name}.events]]
role = "call"
source = "events"
where = "kind = 'call'"
distinct = "desk"
weight = 0.5
"#
        )
    };
    source.to_owned() + &WINDOWS.map(scope).concat() + SEQUENCE
}

/// The lines of one partition: two a second, from March 2026.
pub fn lines(seed: u64, count: i64) -> Vec<String> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut lines = Vec::<String>::new();
    for index in 0..count {
        let seen = 1_772_409_600_000 + index * 500;
        let behind = random.choice([0, 0, 0, 0, 0, 0, 900, 1500, 7000, 45_000]).unwrap();
        let mut record = json!({
            "id": format!("{seed}-{index}"), "at": seen - behind, "seen": seen, "who": format!("c{}", random.u8(..6)),
            "kind": random.choice(["pay", "pay", "call", "other"]), "amount": f64::from(random.u16(..2000)) / 10.0,
            "desk": random.u8(..3),
        });
        match random.u8(..40) {
            0 => record["who"] = json!(null),
            1 => record["at"] = json!("soon"),
            2 if index > 5 => lines.push(lines[lines.len() - 3].clone()),
            3 => lines.push("{\"cut\n".to_owned()),
            _ => {}
        }
        lines.push(format!("{record}\n"));
    }
    lines
}

/// A folder with `mixed.toml` and two partitions of so many records.
pub fn scratch(count: i64) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("mixed.toml", pipeline());
    (0..2).for_each(|seed| scratch.write(&format!("events-{seed}.jsonl"), lines(seed, count).concat()));
    scratch
}
