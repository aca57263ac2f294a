//! Rolling windows: one alert for each burst, also for the scopes and insights that read it.

use serde_json::{Value, json};

use crate::support::handwritten::{assert_refused, columns, prepare, replay, source};
use crate::support::{Scratch, all_features, finals};

const GUESSING: &str = r#"
[scopes.guessing]
entity = "customer"
window = { rolling = "60s" }
allowed_lateness = "30s"
events = [{ role = "failure", source = "log", where = "kind = 'fail'", min = 10 }]
"#;

const READERS: &str = r#"
[sources.hits]
scope = "guessing"
every_hit = true

[sources.bursts]
scope = "guessing"

[scopes.break_in]
operator = "sequence"
entity = "customer"
within = "60s"
events = [{ role = "attack", source = "hits" }, { role = "success", source = "log", where = "kind = 'ok'" }]

[scopes.again]
entity = "customer"
window = { rolling = "1h" }
values = { failures = "sum($burst.counts.failure)" }
events = [{ role = "burst", source = "bursts", min = 3 }]

[insights.attack]
scopes = ["guessing"]
statement = "{subject} failed {guessing.counts.failure} times"
"#;

fn pipeline(readers: &str) -> String {
    "checkpoint_interval = '0s'\n".to_owned() + &source("log", "") + GUESSING + readers
}

fn event(at: i64, seen: i64, who: &str, kind: &str) -> Value {
    json!({ "at": at, "seen": seen, "who": who, "kind": kind })
}

/// The start, the failures and the seconds between them of each of seven attacks on `ann`. The longest lasts ten times
/// the width, and she is broken into at its end.
const ATTACKS: [(i64, i64, i64); 7] =
    [(55, 10, 1), (290, 40, 2), (600, 200, 3), (1400, 12, 6), (1700, 25, 1), (1990, 11, 0), (2300, 60, 4)];

/// The attacks, of whose failures some arrive late, beside a customer who fails too slowly to be reported.
fn attacked() -> Scratch {
    let mut random = fastrand::Rng::with_seed(5);
    let failures = ATTACKS.iter().flat_map(|(start, count, every)| (0..*count).map(move |nth| start + nth * every));
    let mut log: Vec<_> = failures.map(|at| (at + [0, 0, 0, 4, 25][random.usize(..5)], at, "ann", "fail")).collect();
    log.extend((0..2800).step_by(7).map(|at| (at, at, "bob", "fail")));
    log.extend([(1210, 1210, "ann", "ok"), (1210, 1210, "bob", "ok"), (1350, 1350, "ann", "ok")]);
    log.sort();
    let log: Vec<_> = log.into_iter().map(|(seen, at, who, kind)| event(at, seen, who, kind)).collect();
    let scratch = prepare(&pipeline(READERS), &[("log", &log)]);
    scratch.run("corrflow replay p.toml --out out --strict --workers 1").expect(0, &[]);
    scratch
}

fn finals_of(scratch: &Scratch, folder: &str, scope: &str) -> Vec<Value> {
    finals(scratch.records(&format!("{folder}/correlation.{scope}.jsonl"))).into_values().collect()
}

fn final_columns(scratch: &Scratch, output: &str, pointers: &[&str]) -> Vec<String> {
    let rows = columns(scratch, output, &[&["/status"], pointers].concat());
    rows.iter().filter_map(|row| row.strip_prefix("final ").map(str::to_owned)).collect()
}

#[test]
fn a_burst_is_reported_at_its_first_hit_and_once_more_with_all_its_events() {
    let failures = (115..140).map(|at| event(at, at, "ann", "fail"));
    let log: Vec<_> = failures.chain([228, 229].map(|at| event(at, at, "bob", "fail"))).collect();
    let scratch = replay(&pipeline(""), &[("log", &[log, vec![event(400, 400, "bob", "ok")]].concat())]);
    let shown = ["/version", "/status", "/counts/failure", "/window/start", "/window/end", "/emitted_at"];
    assert_eq!(
        columns(&scratch, "correlation.guessing", &shown).join("\n").replace("1970-01-01T00:", ""),
        "1 confirmed 10 01:04.000001Z 02:04.000001Z 02:06Z\n2 final 25 01:04.000001Z 02:19.000001Z 03:50Z"
    );
}

#[test]
fn a_burst_whose_first_hit_moves_names_the_one_that_replaces_it() {
    let log: Vec<_> = (10..22).map(|at| event(at, at, "ann", "fail")).chain([event(5, 25, "ann", "fail")]).collect();
    let scratch = replay(&pipeline(""), &[("log", &[log, vec![event(400, 400, "bob", "ok")]].concat())]);
    let versions = columns(&scratch, "correlation.guessing", &["/status", "/counts/failure"]);
    assert_eq!(versions, ["confirmed 10", "confirmed 10", "retracted 10", "final 13"]);
    let records = scratch.records("out/correlation.guessing.jsonl");
    assert_eq!((&records[2]["id"], &records[2]["replaced_by"]), (&records[0]["id"], &records[3]["id"]));
}

#[test]
fn seven_attacks_are_seven_alerts_for_every_reader_and_under_any_emit() {
    let scratch = attacked();
    let counts = final_columns(&scratch, "correlation.guessing", &["/counts/failure"]);
    assert_eq!(counts, ATTACKS.map(|(_, count, _)| count.to_string()));
    assert_eq!(final_columns(&scratch, "correlation.again", &["/counts/burst", "/values/failures"]), ["7 71"]);
    assert_eq!(final_columns(&scratch, "insight.p", &["/subject/entity"]), ["ann"; 7]);

    // The success is confirmed by the next record, long before the burst is final.
    let break_ins = columns(&scratch, "correlation.break_in", &["/status", "/entity", "/emitted_at"]);
    assert_eq!(break_ins[0], "confirmed ann 1970-01-01T00:20:12Z");
    let cited = final_columns(&scratch, "correlation.break_in", &["/evidence/0/id"]);
    let longest = &final_columns(&scratch, "correlation.guessing", &["/id"])[2];
    assert_eq!(cited, [format!("{longest}+{}", (1152 - 627) * 1_000_000)]);

    for (emit, flags) in [("final", ""), ("early", ""), ("on_close", "--batch")] {
        scratch.edit("p.toml", "allowed_lateness", &format!("emit = '{emit}'\nallowed_lateness"));
        scratch.run(&format!("corrflow replay p.toml --out other --overwrite --strict {flags}")).expect(0, &[]);
        scratch.edit("p.toml", &format!("emit = '{emit}'\n"), "");
        for scope in ["guessing", "break_in", "again"] {
            assert_eq!(finals_of(&scratch, "other", scope), finals_of(&scratch, "out", scope), "{scope} {emit}");
        }
    }
}

#[test]
fn a_stretch_of_time_has_the_whole_of_a_burst_that_began_long_before() {
    let scratch = attacked();
    let stretch = "--from 1970-01-01T00:19:00Z --to 1970-01-01T00:20:00Z";
    scratch.edit("p.toml", "max_skew", "max_future = '1s'\nmax_skew");
    scratch.run(&format!("corrflow replay p.toml --out out --overwrite {stretch}")).expect(0, &[]);
    assert_eq!(columns(&scratch, "correlation.guessing", &["/status", "/counts/failure"]), ["final 200"]);
}

#[test]
fn shortcuts_and_spilling_change_no_byte() {
    let scratch = attacked();
    let spilling = cfg!(feature = "state").then_some(("tiny-memory,small-rounds", "--memory 1GiB --spill spill"));
    for (fault, flags) in [("no-shortcuts", "")].into_iter().chain(spilling) {
        let command = format!("corrflow replay p.toml --out other --overwrite --workers 3 {flags}");
        scratch.run(&format!("CORRFLOW_FAULT={fault} {command}")).expect(0, &[]);
        assert_eq!(scratch.tree("other"), scratch.tree("out"), "{fault}");
    }
}

#[cfg(feature = "state")]
#[test]
fn a_replay_that_crashes_again_and_again_writes_the_same_bytes() {
    let scratch = attacked();
    let attempt = |run: usize| {
        let command = format!("corrflow replay p.toml --out resumed --state state --workers {}", run % 3 + 1);
        scratch.run(&format!("CORRFLOW_FAULT=small-rounds,after-checkpoint:{} {command}", run % 5 + 2))
    };
    let (crashes, ended) = (0..).map(|run| (run, attempt(run))).find(|(_, ended)| ended.status.is_some()).unwrap();
    ended.expect(0, &[]);
    assert!(crashes > 3, "only {crashes} crashes");
    assert_eq!(scratch.tree("resumed"), scratch.tree("out"));
}

#[cfg(feature = "state")]
#[test]
fn a_live_run_that_is_killed_during_each_attack_gives_seven_alerts() {
    use crate::support::{eventually, handwritten::lines};

    let scratch = attacked();
    let mut log = scratch.records("log.jsonl");
    scratch.write("log.jsonl", "");
    scratch.edit("p.toml", "tick = '1s'", "tick = '20ms'");
    scratch.edit("p.toml", "checkpoint_interval = '0s'", "checkpoint_interval = '50ms'");
    let live = |scope: &str| scratch.records(&format!("live/correlation.{scope}.jsonl"));
    let ids = |status: &str| live("guessing").iter().filter(|it| it["status"] == status).count();
    for (nth, (start, count, every)) in ATTACKS.into_iter().enumerate() {
        let running = scratch.start(&format!("corrflow run p.toml --out live --workers {}", nth % 3 + 1));
        let until = start + (count * every / 2).max(10 * every + 35);
        let piece: Vec<_> = log.extract_if(.., |it| it["seen"].as_i64() <= Some(until)).collect();
        scratch.append("log.jsonl", &lines(&piece));
        eventually("an alert", || ids("confirmed") - ids("retracted") > nth);
        running.signal("KILL");
        assert_eq!(running.wait().status, None);
    }
    let running = scratch.start("corrflow run p.toml --out live");
    scratch.append("log.jsonl", &lines(&[log, vec![event(9000, 9000, "bob", "ok")]].concat()));
    eventually("the last final", || !finals_of(&scratch, "live", "again").is_empty());
    running.stop().expect(0, &[]);
    assert_eq!(ids("final"), 7);
    for scope in ["guessing", "break_in", "again"] {
        assert_eq!(finals_of(&scratch, "live", scope), finals_of(&scratch, "out", scope), "{scope}");
    }
}

#[test]
fn aliases_changes_context_and_tables_revise_bursts_to_those_of_a_batch() {
    let scratch = all_features::scratch(1, 120);
    let windows = [
        "tumbling = \"10s\"",
        "session = \"3s\"",
        "sliding = \"10s\", every = \"5s\"",
        "sliding = \"40s\", every = \"20s\"",
    ];
    let rolling = |pipeline: String, (old, width)| pipeline.replace(old, &format!("rolling = '{width}s'"));
    let pipeline = windows.into_iter().zip([5, 3, 4, 40]).fold(all_features::PIPELINE.to_owned(), rolling);
    scratch.write("shop.toml", pipeline.replace("allowed_lateness = \"15s\"", "allowed_lateness = '1h'"));
    scratch.run("corrflow replay shop.toml --out stream --workers 3").expect(0, &["moved by an alias", "withdrawn"]);
    scratch.run("corrflow replay shop.toml --out batch --batch").expect(0, &[]);
    for scope in ["pair", "basket", "watched", "again"] {
        let [stream, batch] = ["stream", "batch"].map(|out| all_features::finals_of(&scratch, out, scope));
        assert!(stream == batch && !batch.is_empty(), "{scope}");
    }

    scratch.write("shop.toml", pipeline);
    scratch.run("corrflow replay shop.toml --out out --workers 2").expect(0, &[]);
    scratch.run("CORRFLOW_FAULT=no-shortcuts,small-rounds corrflow replay shop.toml --out slow").expect(0, &[]);
    assert_eq!(scratch.records("out/insight.shop.jsonl"), scratch.records("slow/insight.shop.jsonl"));
    assert_eq!(scratch.records("out/correlation.again.jsonl"), scratch.records("slow/correlation.again.jsonl"));
    assert_eq!(scratch.summary("out")["scopes"]["again"]["late"], 0);
}

#[test]
fn explain_tells_when_a_burst_was_over_and_how_near_others_came() {
    let scratch = attacked();
    let explain = |flags: &str| scratch.run(&format!("corrflow explain p.toml --scope guessing {flags}"));
    explain("--entity bob").expect(0, &["role `failure` has 9 events, and needs 10"]);
    let told = explain("--entity ann --at 1970-01-01T00:15:00Z");
    let told = told.expect(0, &["failure=200", "nothing can revise it from 1970-01-01T00:21:27Z on"]);
    assert!(!told.stdout.contains("gave up"), "{}", told.stdout);
    scratch.edit("p.toml", "allowed_lateness", "emit = 'final'\nallowed_lateness");
    let waiting = explain("--entity ann --at 1970-01-01T00:10:10Z --as-of 1970-01-01T00:20:50Z");
    waiting.expect(0, &["waits for the watermark to reach 1970-01-01T00:21:27Z"]);
}

#[test]
fn what_does_not_go_with_a_rolling_window_is_refused() {
    let scratch = prepare(&(pipeline(READERS) + &source("news", "")), &[("log", &[]), ("news", &[])]);
    let broadcast = "min = 10 }, { role = 'news', source = 'news', broadcast = { key = 'k', matches = 'k' } }";
    let edits = [
        ("min = 10 }", broadcast, "broadcast events cannot join"),
        ("window = { rolling = \"60s\" }", "window = { rolling = '0s' }", "cannot be of zero length"),
        ("window = { rolling = \"60s\" }", "window = { rolling = '1m', every = '1s' }", "do not make one window"),
        ("window = { rolling = \"60s\" }", "window = { tumbling = '1m' }", "has no rolling window"),
        ("[scopes.again]", "[scopes.again]\noperator = 'deviation'\nhorizon = '9d'", "windows that follow one another"),
        ("max_skew", "every_hit = true\nmax_skew", "every_hit"),
    ];
    assert_refused(&scratch, &edits);
}
