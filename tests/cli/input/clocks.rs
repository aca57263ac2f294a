//! Files that fall silent for a while, or hold a record with the wrong time.

use serde_json::{Value, json};

use crate::support::pumps::{event, pumps};
use crate::support::{Scratch, eventually};

const REPLAY: &str = "corrflow replay pumps.toml --out out";
const START: i64 = 1_772_000_040;
const YEAR_2099: i64 = 4_070_908_800;

fn history(scratch: &Scratch) -> Vec<Value> {
    scratch
        .records("out/correlation.faults.jsonl")
        .iter()
        .map(|it| json!([it["status"], it["counts"]["fault"]]))
        .collect()
}

/// With no `arrival` key, and a record for each time. The first is a fault.
fn timed(times: impl IntoIterator<Item = i64>) -> Scratch {
    let record =
        |(number, at): (usize, i64)| event(&number.to_string(), at, 0, if number == 0 { "fault" } else { "ok" });
    let scratch = pumps(&times.into_iter().enumerate().map(record).collect::<Vec<_>>());
    scratch.edit("pumps.toml", "arrival = \"seen\"\n", "");
    scratch
}

#[test]
fn silence_confirms_a_result_and_only_max_silence_makes_it_final() {
    for (keys, expected, late) in [
        ("", json!([["confirmed", 1], ["confirmed", 2], ["final", 2]]), 0),
        ("max_silence = '1m'", json!([["confirmed", 1], ["final", 1]]), 1),
    ] {
        let scratch = pumps(&[event("a", 10, 10, "fault"), event("b", 20, 600, "fault"), event("c", 610, 610, "ok")]);
        scratch.edit("pumps.toml", "max_skew", &format!("idle_timeout = '10s'\n{keys}\nmax_skew"));
        scratch.run(REPLAY).expect(0, &[]);
        assert_eq!(json!(history(&scratch)), expected);
        assert_eq!(scratch.summary("out")["scopes"]["faults"]["late"], late);
    }
}

#[test]
fn a_record_of_2099_is_set_aside_and_proves_no_absence() {
    for place in 1..=3 {
        let mut times = vec![START, START + 1, START + 2];
        times.insert(place, YEAR_2099);
        let scratch = timed(times);
        scratch.run(REPLAY).expect(0, &[]);
        let set_aside = scratch.records("out/dlq.ingest.jsonl");
        assert_eq!(
            set_aside.iter().map(|it| json!([it["offset"], it["reason"]])).collect::<Vec<_>>(),
            [json!([place, "future_time"])]
        );
        assert_eq!((history(&scratch), &scratch.summary("out")["scopes"]["faults"]["undecided"]), (vec![], &json!(1)));
    }
}

#[test]
fn a_file_that_holds_only_a_record_of_2099_proves_no_absence() {
    let scratch = timed([START, START + 1]);
    scratch.edit("pumps.toml", "log.jsonl", "*log.jsonl");
    scratch.write("other-log.jsonl", event("far", YEAR_2099, 0, "ok"));
    scratch.run(REPLAY).expect(0, &["1 future_time", "1 undecided"]);
}

#[test]
fn outliers_are_the_same_wherever_blocks_are_cut() {
    let lead = |number: i64| match number % 700 {
        0 => YEAR_2099 - START,
        100..180 => 1800,
        _ => 0,
    };
    let scratch = timed((0..3100).map(|number| START + number + lead(number)));
    scratch.edit("pumps.toml", "where = \"kind = 'fault'\"\nmax = 2\n", "");
    scratch.run(REPLAY).expect(0, &["5 quarantined", "3,095 admitted", " 0 late"]);
    scratch.run("CORRFLOW_FAULT=small-rounds corrflow replay pumps.toml --out small --workers 3").expect(0, &[]);
    assert_eq!(scratch.records("small/correlation.faults.jsonl"), scratch.records("out/correlation.faults.jsonl"));
}

#[test]
fn a_file_that_is_newest_first_is_whole_in_a_batch() {
    let scratch = timed((0..50).map(|day| START - day * 86_400));
    scratch.run("corrflow replay pumps.toml --out out --batch").expect(0, &["0 quarantined", "1 admitted"]);
}

#[test]
fn a_jump_at_the_end_of_a_followed_file_is_believed_after_a_stop_too() {
    let scratch = timed([START, START + 1, START + 600]);
    scratch.edit("pumps.toml", "allowed_lateness", "emit = 'early'\nallowed_lateness");
    let running = scratch.start("corrflow run pumps.toml --out out");
    eventually("a version", || !history(&scratch).is_empty());
    running.stop().expect(0, &[]);
    let _running = scratch.start("corrflow run pumps.toml --out out");
    eventually("the final", || history(&scratch).contains(&json!(["final", 1])));
}
