//! Broken set-ups each get their own diagnosis, and no other, wherever the user looks.

use serde_json::{Value, json};

use crate::support::web::Served;
use crate::support::{Scratch, eventually, free_peers};

const PIPELINE: &str = "tick = '20ms'
[sources.orders]
path = 'orders-*.jsonl'
time = 'at'
arrival = 'seen'
entities = { customer = 'customer_id' }
max_skew = '0s'
[scopes.each]
entity = 'customer'
window = { tumbling = '10s' }
events = [{ role = 'order', source = 'orders' }]
";

pub fn order(second: u64) -> String {
    delayed(second, second)
}

fn delayed(second: u64, until: u64) -> String {
    format!("{}\n", json!({ "at": 1_700_000_000 + second, "seen": 1_700_000_000 + until, "customer_id": "ann" }))
}

fn orders(seconds: impl Iterator<Item = u64>) -> String {
    seconds.map(order).collect()
}

fn with_files(files: &[String]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("p.toml", PIPELINE);
    files.iter().enumerate().for_each(|(number, text)| scratch.write(&format!("orders-{number}.jsonl"), text));
    scratch
}

pub fn stalled() -> Scratch {
    let scratch = with_files(&[orders(0..1000), order(0)]);
    scratch.edit("p.toml", "max_skew", "idle_timeout = '10m'\nmax_skew");
    scratch
}

pub struct Broken {
    pub code: &'static str,
    pub advice: &'static str,
    pub prepare: fn() -> Scratch,
    /// What comes after the first records, and the file that it comes in.
    rest: fn() -> Option<(&'static str, String)>,
}

pub const BROKEN: [Broken; 4] = [
    Broken {
        code: "wrong_format",
        advice: "set `format` to \"csv\"",
        prepare: || with_files(&["at,customer_id\n1700000000,ann\n1700000001,bob\n".to_owned()]),
        rest: || None,
    },
    Broken {
        code: "wrong_key",
        advice: "did you mean `customerId`?",
        prepare: || with_files(&[orders(0..50).replace("customer_id", "customerId")]),
        rest: || None,
    },
    Broken {
        code: "late",
        advice: "allowed_lateness = \"17m\"",
        prepare: || with_files(&[orders(999..1001)]),
        rest: || Some(("orders-0.jsonl", (0..99).map(|second| delayed(second, 1001)).collect())),
    },
    Broken { code: "stalled_partition", advice: "the clock of what writes to it", prepare: stalled, rest: || None },
];

fn warnings(report: &Value) -> Vec<&str> {
    let warnings = report["diagnoses"].as_array().unwrap().iter().filter(|it| it["severity"] == "warning");
    warnings.map(|it| it["code"].as_str().unwrap()).collect()
}

impl Broken {
    pub fn provoke(&self, scratch: &Scratch, served: &Served) {
        served.until("the first records", |report| report["sources"][0]["read"] != 0);
        (self.rest)().iter().for_each(|(file, text)| scratch.append(file, text));
        served.until(self.code, |report| warnings(report) == [self.code]);
    }

    #[track_caller]
    fn is_all_in(&self, text: &str) {
        assert_eq!(text.matches("warning:").count(), 1, "{text}");
        assert!(text.contains(&format!("[{}]", self.code)) && text.contains(self.advice), "{text}");
    }
}

#[test]
fn a_live_run_names_each_fault_in_its_console_its_status_and_its_account() {
    for case in BROKEN {
        let scratch = (case.prepare)();
        let served = Served::start(&scratch, "corrflow run p.toml --out out --workers 2");
        case.provoke(&scratch, &served);
        case.is_all_in(&scratch.run(&format!("corrflow status {}", served.address)).expect(0, &[]).stdout);
        eventually("the folder's report", || scratch.run("corrflow status out").stdout.contains(case.code));
        let said = served.running.stop().expect(0, &[]).stderr;
        case.is_all_in(said.split_once(" a second").unwrap().1);
        case.is_all_in(&scratch.run("corrflow status out --strict").expect(1, &["live run, stopped"]).stdout);
    }
}

#[test]
fn a_replay_names_each_fault_in_its_account_and_in_the_folder_that_it_leaves() {
    for mut case in BROKEN {
        let scratch = (case.prepare)();
        (case.rest)().iter().for_each(|(file, text)| scratch.append(file, text));
        // A file that has ended holds nothing back.
        if case.code == "stalled_partition" {
            scratch.append("orders-1.jsonl", &order(1000));
            scratch.edit("p.toml", "idle_timeout = '10m'", "");
            case.advice = "give the source an idle_timeout";
        }
        case.is_all_in(&scratch.run("corrflow replay p.toml --out out --workers 1").expect(0, &[]).stderr);
        case.is_all_in(&scratch.run("corrflow status out").expect(0, &["replay, finished"]).stdout);
        assert_eq!(warnings(&Served::finished(&scratch, "corrflow console out").json("status")), [case.code]);
        scratch.run("CORRFLOW_FAULT=small-rounds corrflow replay p.toml --out again --workers 3").expect(0, &[]);
        assert_eq!(scratch.tree("again"), scratch.tree("out"), "{}", case.code);
    }
}

#[test]
fn sound_set_ups_get_no_warning() {
    let both_silent = orders((0..50).chain(5000..5050));
    let timed_out = with_files(&[orders(0..1000), orders([0, 1000].into_iter())]);
    timed_out.edit("p.toml", "max_skew", "idle_timeout = '5s'\nmax_skew");
    for scratch in [stalled(), with_files(&[both_silent.clone(), both_silent]), timed_out] {
        scratch.run("corrflow replay p.toml --out out").expect(0, &[]);
        scratch.run("corrflow status out --strict").expect(0, &["No trouble found."]);
    }
}

#[test]
fn other_faults_have_other_codes() {
    let edits = [
        ("time = 'at'", "time = 'when'", "[wrong_time]"),
        ("time = 'at'", "time = 'at'\nevent_id = 'id'", "[missing_id]"),
        ("'orders' }", "'orders', where = \"customer_id = 'bob'\" }", "[nothing_matches]"),
        ("'orders' }", "'orders', min = 11 }", "[no_correlation]"),
        ("entity =", "state_budget = '1KiB'\nallowed_lateness = '1h'\nentity =", "[shed]"),
        ("window =", "state_budget = '100B'\nwindow = 'global' #", "[suspended]"),
    ];
    for (old, new, code) in edits {
        let scratch = with_files(&[orders(0..50)]);
        scratch.edit("p.toml", old, new);
        let said =
            scratch.run("corrflow replay p.toml --out out").expect(new.contains("budget").into(), &[code]).stderr;
        assert_eq!(said.matches("help:").count(), 1, "{said}");
    }
}

#[test]
fn a_diagnosis_outlives_a_restart_but_not_the_mending_of_the_pipeline() {
    let scratch = (BROKEN[1].prepare)();
    for _ in 0..2 {
        let served = Served::start(&scratch, "corrflow run p.toml --out out");
        served.until("the fault", |report| report["phase"] == "running" && warnings(report) == ["wrong_key"]);
        served.running.stop().expect(0, &["[wrong_key]"]);
    }
    scratch.edit("p.toml", "customer_id", "customerId");
    scratch.append("orders-0.jsonl", &order(60).replace("customer_id", "customerId"));
    let served = Served::start(&scratch, "corrflow run p.toml --out out --reset-scope each");
    let report = served.until("the new record", |report| report["sources"][0]["read"] == 51);
    let said = served.running.stop().expect(0, &[]).stderr;
    assert!(warnings(&report).is_empty() && !said.contains("warning"), "{report} {said}");
}

#[test]
fn process_0_knows_the_partitions_that_its_peer_reads() {
    let (scratch, peers) = (stalled(), free_peers(2));
    let line = |process| format!("corrflow run p.toml --out out --workers 1 --peers {peers} --process {process}");
    let (peer, served) = (scratch.start(&(line(1) + " --listen 0")), Served::start(&scratch, &line(0)));
    let report =
        served.until("the stall", |it| warnings(it) == ["stalled_partition"] && it["sources"][0]["read"] == 1001);
    let partitions = report["sources"][0]["partitions"].as_array().unwrap();
    let told: Vec<_> = partitions.iter().map(|it| json!([it["records"], it["backlog"], it["holds_back"]])).collect();
    assert_eq!(told, [json!([1000, 0, []]), json!([1, 0, ["each"]])]);
    assert!(report["scopes"][0]["state_bytes"]["windows"].as_u64().unwrap() >= 1001 * 96);
    served.running.stop().expect(0, &["[stalled_partition]"]);
    peer.wait().expect(0, &["process 0 serves the console"]);
}

#[test]
fn the_json_log_names_a_fault_that_lasts_and_then_its_end() {
    let scratch = with_files(&["at,customer_id\n".repeat(3)]);
    scratch.append("p.toml", "[overload]\npatience = '1s'\n");
    let running = scratch.start("corrflow run p.toml --out out --log-format json").until_it_says("wrong_format");
    eventually("the end of it", || {
        scratch.append("orders-0.jsonl", &order(0));
        running.stderr().contains("resolved")
    });
    let said = running.stop().expect(0, &[]).stderr;
    let records: Vec<Value> = said.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let told: Vec<_> = records.iter().map(|it| json!([it["level"], it["event"], it["source"]])).collect();
    let about = |level, event| json!([level, event, "orders"]);
    let expected = [json!(["info", "running", null]), about("warning", "wrong_format"), about("info", "resolved")];
    assert_eq!(told[..3], expected, "{said}");
    assert_eq!(records[3]["summary"], scratch.summary("out"));
    let failed = scratch.run("corrflow run nowhere.toml --log-format json").expect(2, &["\"event\":\"failure\""]);
    assert!(failed.stderr.lines().all(|line| serde_json::from_str::<Value>(line).unwrap()["time"].is_string()));
}
