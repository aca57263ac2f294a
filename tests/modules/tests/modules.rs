//! Users' operators from end to end: the adapter, its messages, the test kit and the tutorial.

use std::fs;
use std::process::Command;

use corrflow::testing::Trial;
use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_corrflow-test-modules");
const MANUAL: &str = include_str!("../../../docs/modules.md");
const TUMBLING: &str = r#"{ tumbling = "1m" }"#;
const SESSION: &str = r#"{ session = "8s" }"#;
const ROLES: &str = r#"events = [
    { role = "any", source = "transfers", min = 0 },
    { role = "large", source = "transfers", where = "amount > 80", min = 0 },
]"#;

fn counter(window: &str, more: &str) -> String {
    let roles = ROLES.replace(", min = 0", "");
    format!("operator = 'counter'\nentity = 'account'\nwindow = {window}\namount = 'amount'\n{more}\n{roles}")
}

fn pipeline(scope: &str) -> String {
    let source = "path = 'transfers.jsonl'\ntime = 'time'\nentities = { account = 'account' }\nmax_skew = '0s'";
    format!("tick = '1s'\ncheckpoint_interval = '0s'\n[sources.transfers]\n{source}\n[scopes.test]\n{scope}")
}

/// One a second, each up to 20 seconds out of order.
fn transfers(count: u32) -> String {
    let mut random = fastrand::Rng::with_seed(5);
    let line = |second| {
        let (time, amount) = (1000 + second - random.u32(..20), f64::from(random.u32(..1000)) / 10.0);
        json!({"time": time, "account": random.char('a'..='d'), "payee": random.char('a'..='d'), "amount": amount})
    };
    (0..count).map(line).map(|line| format!("{line}\n")).collect()
}

fn folder(pipeline: &str, transfers: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("test.toml"), pipeline).unwrap();
    fs::write(folder.path().join("transfers.jsonl"), transfers).unwrap();
    folder
}

/// The exit status, standard output and standard error.
fn replay(pipeline: &str, transfers: &str, workers: u8) -> (Option<i32>, String, String) {
    let folder = folder(pipeline, transfers);
    let arguments = ["replay", "test.toml", "--strict", "--workers", &workers.to_string()];
    let ended = Command::new(PROGRAM).args(arguments).current_dir(&folder).output().unwrap();
    (ended.status.code(), String::from_utf8(ended.stdout).unwrap(), String::from_utf8(ended.stderr).unwrap())
}

#[track_caller]
fn output(pipeline: &str, transfers: &str, workers: u8) -> String {
    let (status, output, said) = replay(pipeline, transfers, workers);
    assert_eq!(status, Some(0), "{said}");
    output
}

#[test]
fn a_function_of_events_writes_the_bytes_of_the_built_in_operator_in_every_kind_of_window() {
    let overlapping = [r#"{ sliding = "30s", every = "10s" }"#, r#"{ before = "5s", after = "3s" }"#];
    for window in [TUMBLING, SESSION, r#""global""#].into_iter().chain(overlapping) {
        for (emit, workers) in [("early", 2), ("on_close", 3)] {
            let rules = format!("allowed_lateness = '30s'\nemit = '{emit}'");
            let scoring = "values = { total = 'sum($any.amount)' }\nmax_evidence = 3";
            let built_in = format!("entity = 'account'\nwindow = {window}\n{rules}\n{scoring}\n{ROLES}");
            let expected = output(&pipeline(&built_in), &transfers(150), 1);
            assert!(expected.contains("\"final\""));
            assert_eq!(output(&pipeline(&counter(window, &rules)), &transfers(150), workers), expected, "{window}");
        }
    }
}

#[test]
fn a_rolling_window_is_refused() {
    let (status, _, said) = replay(&pipeline(&counter("{ rolling = '1m' }", "")), &transfers(1), 1);
    assert!(status == Some(2) && said.contains("only `co_occurrence` takes a rolling window"), "{said}");
}

/// Sessions and global windows keep their summaries in checkpoints. Only a debug build has the switches to crash.
#[cfg(all(feature = "state", debug_assertions))]
#[test]
fn folded_events_survive_kills_on_other_worker_counts() {
    for window in [r#"{ session = "20s" }"#, r#""global""#] {
        let (pipeline, transfers) =
            (pipeline(&counter(window, "allowed_lateness = '30s'\nemit = 'early'")), transfers(200));
        let folder = folder(&pipeline, &transfers);
        let has_ended = |kills: &u32| {
            let line = format!("replay test.toml --out out --state state --workers {}", kills % 3 + 1);
            let mut command = Command::new(PROGRAM);
            command.args(line.split(' ')).env("CORRFLOW_FAULT", "small-rounds,after-checkpoint:2");
            command.current_dir(&folder).output().unwrap().status.code().is_some()
        };
        assert!((0..).find(has_ended).unwrap() >= 2);
        let resumed = fs::read_to_string(folder.path().join("out/correlation.test.jsonl")).unwrap();
        assert_eq!(resumed, output(&pipeline, &transfers, 1), "{window}");
    }
}

#[test]
fn a_busy_entitys_events_come_once_and_go_once() {
    const EVENTS: u64 = 4000;
    let line = |index| format!("{{\"time\":{},\"account\":\"busy\",\"amount\":1}}\n", index / 20);
    let transfers: String = (0..EVENTS).map(line).collect();
    for window in [r#"{ tumbling = "1h" }"#, SESSION, r#""global""#] {
        let scope = counter(window, &format!("emit = 'early'\nmost_updates = {}", 2 * EVENTS));
        let output = output(&pipeline(&scope), &transfers, 1);
        let last: Value = serde_json::from_str(output.lines().last().unwrap()).unwrap();
        assert_eq!([&last["version"], &last["counts"]["any"], &last["values"]["total"]], [200, EVENTS, EVENTS]);
    }
}

#[test]
fn a_mistake_stops_the_run_with_a_message() {
    let cases = [
        (TUMBLING, "undeclared_field", "uses the field `amount` and has not declared it"),
        (TUMBLING, "due", "`due`"),
        (TUMBLING, "next_window", "Counter` made a finding whose start and `due` are not a pane's window"),
        (SESSION, "other_subject", "which has no such session"),
        (TUMBLING, "one_subject", "made two findings about \"all\" in one window"),
        (TUMBLING, "extra_value", "wrong number of values: 2 for 1 declared"),
        (TUMBLING, "extra_count", "more counts than roles: 9 for 2"),
        (TUMBLING, "stray_role", "the role numbered 200"),
        (TUMBLING, "negates", "retracted a finding that it never made"),
        (TUMBLING, "panics", "the operators that this program adds (`counter`, `round_trip`)"),
    ];
    for (window, mistake, message) in cases {
        let scope = counter(window, &format!("allowed_lateness = '30s'\nmistake = '{mistake}'"));
        let (status, output, said) = replay(&pipeline(&scope), &transfers(100), 2);
        assert_eq!((status, output.as_str()), (Some(1), ""), "{mistake}: {said}");
        assert!(said.contains(message) && !said.contains("corrflow has a defect"), "{mistake}: {said}");
        assert_eq!(said.contains("panicked at tests/modules/src/counter.rs"), mistake == "panics", "{said}");
    }
}

#[test]
fn so_does_a_full_modules_mistake() {
    let roles = "events = [{ role = 'any', source = 'transfers' }]";
    let scope = format!("operator = 'misshapen'\nentity = 'account'\nwindow = {TUMBLING}\n{roles}");
    let folder = folder(&pipeline(&scope), &transfers(100));
    let mut command = Command::new(PROGRAM);
    command.current_dir(&folder).args(["replay", "test.toml"]).env("WITH_MODULE", "misshapen");
    let ended = command.output().unwrap();
    let said = String::from_utf8(ended.stderr).unwrap();
    assert!(ended.status.code() == Some(1) && said.contains("with 1 values for 0 declared"), "{said}");
    assert!(ended.stdout.is_empty());
}

#[test]
fn a_missing_role_and_a_setting_that_the_engine_would_take_are_reported() {
    let (status, _, said) = replay(&pipeline(&counter(TUMBLING, "mistake = 'missing_role'")), "", 1);
    assert!(status == Some(2) && said.contains("scopes.test.events: this operator needs a role `refund`"), "{said}");

    let ended = Command::new(PROGRAM).arg("--help").env("WITH_MODULE", "clashing").output().unwrap();
    let said = String::from_utf8(ended.stderr).unwrap();
    assert!(ended.status.code() == Some(1) && said.contains("`clashing` has a setting `emit`"), "{said}");
}

#[test]
fn the_kit_passes_a_sound_operator() {
    let trial = Trial::new(PROGRAM, &counter(SESSION, "allowed_lateness = '20s'")).source("transfers", &transfers(60));
    let seen = trial.run().unwrap();
    assert!(seen.finals > 0 && seen.revisions > 0 && seen.retractions > 0, "{seen:?}");
}

#[test]
fn the_kit_names_the_seed_and_the_first_difference() {
    let (events, sound) = (transfers(60), counter(TUMBLING, ""));
    let cases = [
        (counter(TUMBLING, "mistake = 'keeps_first_arrival'"), events.clone(), "differs from that of --batch in `"),
        (counter(TUMBLING, "mistake = 'tells_workers'"), events.clone(), "line 1 of the output depends on the number"),
        (counter(TUMBLING, "mistake = 'panics'"), events.clone(), "a slip of the user's"),
        (
            sound.replace("\"transfers\" }", "\"transfers\", where = 'FALSE' }").replace("80", "800"),
            events.clone(),
            "no correlation",
        ),
        (sound, events + r#"{"time":1000}"#, "1 record went to dlq"),
    ];
    for (scope, events, message) in cases {
        let failure =
            Trial::new(PROGRAM, &scope).source("transfers", &events).seeds(4..6).run().unwrap_err().to_string();
        assert!(failure.starts_with("seed 4: ") && failure.contains(message), "{failure}");
        let kept = std::path::Path::new(failure.rsplit_once("its files are in ").unwrap().1);
        assert!(kept.join("pipeline.toml").exists());
        fs::remove_dir_all(kept).unwrap();
    }
}

#[test]
fn the_kit_refuses_what_it_cannot_use() {
    let trial = || Trial::new(PROGRAM, &counter(TUMBLING, ""));
    let cases = [
        (trial(), "no event"),
        (trial().source("transfers", "\n{\"at\":1}"), "line 2 of the source `transfers`"),
        (trial().source("transfers", &transfers(5)).seeds(0..0), "no seed"),
        (Trial::new(PROGRAM, "[scopes.a]\nentity = 'account'"), "without a [scopes.NAME] header"),
    ];
    for (trial, message) in cases {
        let failure = trial.run().unwrap_err().to_string();
        assert!(failure.contains(message), "{failure}");
    }
}

fn block(language: &str) -> &'static str {
    MANUAL.split_once(&format!("```{language}\n")).and_then(|(_, rest)| rest.split_once("```")).unwrap().0
}

#[test]
fn the_tutorial_is_true() {
    assert!(block("rust,no_run").starts_with(include_str!("../src/round_trip.rs").split_once("\n\n").unwrap().1));

    let (pipeline, events) = (block("toml"), block("json"));
    let tell = |line| {
        let it: Value = serde_json::from_str(line).unwrap();
        json!([it["entity"], it["status"], it["values"], it["counts"]["transfer"]])
    };
    assert_eq!(
        output(pipeline, events, 2).lines().map(tell).collect::<Vec<_>>(),
        [
            json!(["ann|bob", "confirmed", {"sent": 1000, "returned": 950}, 2]),
            json!(["ann|bob", "confirmed", {"sent": 1000, "returned": 990}, 3]),
            json!(["ann|bob", "final", {"sent": 1000, "returned": 990}, 3]),
        ]
    );
    let (_, _, said) = replay(&pipeline.replace("0.9", "90"), events, 1);
    assert!(said.replace("test.toml", "trips.toml").starts_with(block("text")), "{said}");

    let scope = pipeline.split_once("[scopes.round_trips]\n").unwrap().1;
    assert_eq!(Trial::new(PROGRAM, scope).source("transfers", events).run().unwrap().finals, 6);
}
