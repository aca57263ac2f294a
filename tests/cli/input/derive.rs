//! Derived fields, in every place where a field can be named.

use serde_json::json;

use crate::support::Scratch;

const PIPELINE: &str = r#"
[sources.logs]
path = "logs.csv"
time = "at"
arrival = "at"
event_id = "request"
entities = { machine = "vm" }
max_skew = "1m"

[sources.logs.derive]
at = "concat(day, ' ', clock)"
line = "lower(line)"
vm = "regexp_extract(line, 'instance: ([0-9a-f-]+)', 1)"
request = "regexp_extract(line, 'req-[0-9]+', 0)"
seconds = "regexp_extract(line, 'took ([0-9]+)', 1) / 1000"
slow = "seconds > 1"
date = "day"

[scopes.slow]
entity = "machine"
window = { tumbling = "1h" }
values = { total = "sum($call.seconds)" }

[[scopes.slow.events]]
role = "call"
source = "logs"
where = "slow"
fields = ["seconds", "slow", "line", "date"]
"#;

const ROWS: [[&str; 3]; 5] = [
    ["2026-03-02", "10:00:01", "REQ-1 Instance: AB-1 took 1500"],
    ["2026-03-02", "10:00:02", "req-1 instance: ab-1 took 1500"],
    ["2026-03-02", "10:00:03", "req-2 instance: ab-1 took 20"],
    ["2026-03-02", "10:00:04", "req-3 instance: ab-1 took 3000"],
    ["2026-03-02", "10:00:05", "req-4 took 9000"],
];

fn logs() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("p.toml", PIPELINE);
    scratch.write("logs.csv", format!("day,clock,line\n{}\n", ROWS.map(|row| row.join(",")).join("\n")));
    let objects = ROWS.map(|[day, clock, line]| format!("{}\n", json!({"day": day, "clock": clock, "line": line})));
    scratch.write("logs.jsonl", objects.concat());
    scratch
}

#[test]
fn derived_fields_are_times_keys_conditions_values_and_evidence() {
    let scratch = logs();
    // The rows repeat an id at another time, and one has no machine.
    let ended = scratch.run("corrflow replay p.toml --out csv").expect(0, &["[wrong_event_id]", "[no_entity]"]);
    assert_eq!(ended.stderr.matches("warning").count(), 2, "{}", ended.stderr);
    let found = scratch.records("csv/correlation.slow.jsonl");
    assert_eq!((found.len(), &found[0]["entity"], &found[0]["values"]), (1, &json!("ab-1"), &json!({"total": 4.5})));
    let fields = json!({"seconds": 1.5, "slow": true, "line": "req-1 instance: ab-1 took 1500", "date": "2026-03-02"});
    assert_eq!(
        found[0]["evidence"][0],
        json!({"role": "call", "source": "logs", "id": "req-1", "time": "2026-03-02T10:00:01Z", "fields": fields})
    );
    assert_eq!(scratch.summary("csv")["sources"]["logs"]["duplicates"], 1);
    assert_eq!(scratch.records("csv/dlq.resolution.jsonl")[0]["raw"], ROWS[4].join(","));

    scratch.edit("p.toml", "logs.csv", "logs.jsonl");
    scratch.run("corrflow replay p.toml --out json --workers 3").expect(0, &[]);
    assert_eq!(scratch.records("json/correlation.slow.jsonl"), found);
}

#[test]
fn a_missing_input_is_named_and_the_field_derived_from_it_is_not() {
    let scratch = logs();
    scratch.edit("p.toml", "date = \"day\"", "date = \"dya\"");
    let ended = scratch.run("corrflow validate p.toml").expect(2, &["sources.logs.derive.date", "no column `dya`"]);
    assert_eq!(ended.stderr.matches("no column").count(), 1, "{}", ended.stderr);
    scratch.edit("p.toml", "logs.csv", "logs.jsonl");
    let ended = scratch.run("corrflow replay p.toml").expect(0, &["had the field `dya`"]);
    assert_eq!(ended.stderr.matches("had the field").count(), 1, "{}", ended.stderr);
}

#[test]
fn a_slip_gives_one_located_message() {
    for (old, new, words) in [
        ("lower(line)", "lowr(line)", ["p.toml:12", "did you mean `lower`?"]),
        ("concat(day,", "concat(date,", ["sources.logs.derive.at", "`date` is derived further down"]),
        ("\"seconds > 1\"", "5", ["sources.logs.derive.slow", "expected"]),
        ("machine = \"vm\"", "machine = \"vms\"", ["no column `vms`", "did you mean `vm`?"]),
    ] {
        let scratch = logs();
        scratch.edit("p.toml", old, new);
        let ended = scratch.run("corrflow validate p.toml").expect(2, &words);
        assert_eq!(ended.stderr.matches("-->").count(), 1, "{}", ended.stderr);
    }
}

#[cfg(feature = "state")]
#[test]
fn a_live_run_resumes_with_derived_fields_and_notices_when_they_change() {
    let scratch = logs();
    scratch.edit("p.toml", "window =", "emit = \"early\"\nwindow =");
    let command = "corrflow run p.toml --out out --state state";
    let has_total = |total: f64| {
        let is_it = |found: &serde_json::Value| found["values"]["total"] == total;
        crate::support::eventually("the total", || scratch.records("out/correlation.slow.jsonl").iter().any(is_it));
    };
    let killed = scratch.start(command);
    has_total(4.5);
    drop(killed);
    scratch.append(
        "logs.csv",
        "2026-03-02,10:00:06,req-3 took 3000\n2026-03-02,10:00:07,req-5 instance: ab-1 took 2000\n",
    );
    let resumed = scratch.start(command);
    has_total(6.5);
    resumed.stop().expect(0, &["Resuming"]);

    let preview = || scratch.run("corrflow validate p.toml --state state").stdout;
    let unchanged = preview();
    scratch.edit("p.toml", "lower(line)", "upper(line)");
    assert_ne!(preview(), unchanged);
}
