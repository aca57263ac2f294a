//! The account and `status` name what keeps a replay from using its input, and leave sound input alone.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::handwritten::{prepare, source};

const START: u64 = 1_700_000_000;
const PAIR: &str = "[scopes.pair]\nentity = 'customer'\nwindow = { tumbling = '10s' }\nevents = [
  { role = 'pay', source = 'log', where = \"kind = 'pay'\" },
  { role = 'call', source = 'log', where = \"kind = 'call'\" },
]\n";

/// 200 records, one a second, in which three customers pay twice for each call.
fn log(keys: &str, edit: impl Fn(u64, &mut Value)) -> Scratch {
    let record = |number: u64| {
        let (at, who) = (START + number, format!("c-{}", number / 3 % 3));
        let kind = if number % 3 == 2 { "call" } else { "pay" };
        let mut record = json!({ "id": number, "at": at, "seen": at, "who": who, "kind": kind });
        edit(number, &mut record);
        record
    };
    prepare(&(source("log", keys) + PAIR), &[("log", &(0..200).map(record).collect::<Vec<_>>())])
}

/// Checks that just these are diagnosed, in the same words for any number of workers, and gives the report.
#[track_caller]
fn diagnosed(scratch: &Scratch, codes: &[&str], words: &[&str]) -> Value {
    scratch.run("corrflow replay p.toml --out out --overwrite --workers 1").expect(0, words);
    scratch
        .run("CORRFLOW_FAULT=small-rounds corrflow replay p.toml --out again --overwrite --workers 3")
        .expect(0, &[]);
    assert_eq!(scratch.tree("again"), scratch.tree("out"));
    let status = scratch.run("corrflow status out").expect(0, words).stdout;
    assert_eq!(status.contains("No trouble found."), codes.is_empty(), "{status}");
    let report: Value = serde_json::from_str(&scratch.run("corrflow status out --json").stdout).unwrap();
    let told = |it: &Value| format!("{} {}", it["severity"].as_str().unwrap(), it["code"].as_str().unwrap());
    assert_eq!(report["diagnoses"].as_array().unwrap().iter().map(told).collect::<Vec<_>>(), codes, "{status}");
    report
}

fn roles(scope: &Value) -> Vec<Value> {
    scope["roles"].as_array().unwrap().iter().map(|it| json!([it["name"], it["matched"], it["admitted"]])).collect()
}

#[test]
fn each_role_has_its_count_also_where_scopes_share_a_buffer() {
    let scratch = log("", |number, record| {
        if number == 2 {
            record["who"] = Value::Null;
        }
    });
    let other = PAIR.replace("pair", "other").replace("'pay'\"", "'pay' AND id < 30\"");
    for scopes in [1, 2] {
        let report = diagnosed(&scratch, &[], &[]);
        assert_eq!(report["scopes"].as_array().unwrap().len(), scopes);
        assert_eq!(roles(&report["scopes"][0]), [json!(["pay", 134, 134]), json!(["call", 66, 65])]);
        if let Some(scope) = report["scopes"].get(1) {
            assert_eq!(roles(scope), [json!(["pay", 20, 20]), json!(["call", 66, 65])]);
        } else {
            scratch.append("p.toml", &other);
        }
    }
    scratch.run("corrflow replay p.toml").expect(0, &["by role: pay 134, call 66 (65 admitted)"]);
    scratch
        .run("corrflow replay p.toml --log-format json")
        .expect(0, &[r#""source":"log","matched":66,"admitted":65"#]);
    let status = scratch.run("corrflow status out").stdout;
    assert!(status.lines().any(|line| line.split_whitespace().eq(["pair", "call", "log", "66", "65"])), "{status}");
}

#[test]
fn a_role_without_events_is_named() {
    let scratch = log("", |_, _| {});
    scratch.edit("p.toml", "kind = 'call'\"", "kind = 'Call'\"");
    let words = ["role `call` of scope `pair`, so the scope has emitted nothing", "`kind = 'Call'` held for no record"];
    diagnosed(&scratch, &["note role_never_matches"], &words);
    scratch.edit("p.toml", "'Call'\"", "'Call'\", max = 0");
    diagnosed(&scratch, &["note role_never_matches"], &["role `call`", "its absence has always held"]);

    // Too few of the scope's events for a diagnosis of their own.
    let scratch = log("", |number, record| match number {
        2 | 5 => record["who"] = Value::Null,
        _ => record["kind"] = "pay".into(),
    });
    diagnosed(
        &scratch,
        &["warning role_set_aside"],
        &["role `call` of scope `pair` has matched 2 events and kept none"],
    );
}

#[test]
fn no_output_is_named_beside_lateness() {
    let scratch = log("", |number, record| {
        if number % 10 == 9 {
            record["at"] = (START + number - 60).into();
        }
    });
    diagnosed(&scratch, &["warning late"], &[]);
    scratch.edit("p.toml", "role = 'pay',", "role = 'pay', min = 50,");
    diagnosed(&scratch, &["warning late", "note no_correlation"], &["and emitted nothing"]);
}

#[test]
fn less_than_half_of_the_input_is_enough_for_a_warning() {
    let spoilt = |field: &'static str, count: u64| {
        log("", move |number, record| {
            if number * count % 200 < count {
                record[field] = Value::Null;
            }
        })
    };
    diagnosed(
        &spoilt("at", 90),
        &["warning quarantined"],
        &["45.0% of the records of source `log` have no readable time"],
    );
    strict_status_is(&spoilt("at", 3), 1);
    strict_status_is(&spoilt("at", 2), 0);
    diagnosed(&spoilt("who", 90), &["warning no_entity"], &["45.0% of the events of scope `pair` have no entity"]);
    let mixed = log("event_id = 'id'", |number, record| match number % 10 {
        0 | 1 => record["at"] = Value::Null,
        2 => record["id"] = Value::Null,
        _ => {}
    });
    diagnosed(&mixed, &["warning quarantined"], &["30.0% of the records", "(60), of which 40 have no readable time"]);
}

#[track_caller]
fn strict_status_is(scratch: &Scratch, status: i32) {
    scratch.run("corrflow replay p.toml --out out").expect(0, &[]);
    scratch.run("corrflow status out --strict").expect(status, &[]);
}

#[test]
fn a_wrong_event_id_is_told_from_true_copies() {
    let example = "The id \"c-0\" was kept for 2023-11-14T22:13:20Z and dropped for 2023-11-14T22:13:21Z";
    let words = ["98.5% of the records of source `log` are dropped as duplicates of an earlier `who`", example];
    let codes = ["warning wrong_event_id", "note role_never_matches"];
    diagnosed(&log("event_id = 'who'", |_, _| {}), &codes, &words);

    let repeating = |every: u64, copies: u64| {
        log("event_id = 'id'", move |number, record| {
            let original = number - (number % every).min(copies) * u64::from(number % every <= copies);
            (record["id"], record["at"]) = (original.into(), (START + original).into());
        })
    };
    diagnosed(&repeating(10, 1), &[], &[]);
    diagnosed(&repeating(4, 1), &["note duplicates"], &["25.0% of the records"]);
    let scratch = repeating(4, 3);
    scratch.edit("p.toml", "'10s'", "'100s'");
    diagnosed(&scratch, &["warning duplicates"], &["75.0% of the records"]);
}

#[test]
fn an_arrival_that_gives_no_time_is_named() {
    let scratch = log("", |_, _| {});
    scratch.edit("p.toml", "'seen'", "'seen_at'");
    let words = ["no record of source `log` has its `arrival` field `seen_at`", "did you mean `seen`?", "(200)"];
    diagnosed(&scratch, &["warning wrong_arrival"], &words);
    // Nothing is quarantined then, and everything comes in one tick.
    scratch.edit("p.toml", "max_skew", "max_future = '36500d'\nmax_skew");
    diagnosed(&scratch, &["warning wrong_arrival"], &["each arrived with the record before it"]);

    let unreadable = |every: u64| {
        log("", move |number, record| {
            if number % every == 1 {
                record["seen"] = "soon".into();
            }
        })
    };
    diagnosed(&unreadable(4), &["warning wrong_arrival"], &["25.0% of the records", "\"seen\":\"soon\""]);
    diagnosed(&unreadable(200), &[], &[]);
}

#[test]
fn keys_that_look_alike_are_in_the_report() {
    let scratch = log("", |number, record| {
        if number == 150 {
            record["who"] = "C-1".into();
        }
    });
    diagnosed(&scratch, &["note lookalike_keys"], &["differ only by letter case", "lower(who)"]);
    #[cfg(feature = "state")]
    crate::support::web::Served::start(&scratch, "corrflow run p.toml")
        .until("the note", |report| report["diagnoses"][0]["code"] == "lookalike_keys");
}

#[cfg(feature = "state")]
#[test]
fn counts_by_role_outlive_a_restart_and_begin_again_with_a_changed_scope() {
    use crate::support::web::Served;

    let scratch = log("", |_, _| {});
    let run = |flags: &str, read: u64| {
        let served = Served::start(&scratch, &format!("corrflow run p.toml --out out {flags}"));
        let report = served.until("the records", |it| it["phase"] == "running" && it["sources"][0]["read"] == read);
        served.running.stop().expect(0, &[]);
        roles(&report["scopes"][0])
    };
    let pay = format!("{}\n", json!({ "at": START + 500, "who": "ann", "kind": "pay" }));
    run("", 200);
    scratch.append("log.jsonl", &pay);
    assert_eq!(run("", 201), [json!(["pay", 135, 135]), json!(["call", 66, 66])]);
    scratch.edit("p.toml", "role = 'call'", "role = 'ring'");
    scratch.append("log.jsonl", &pay);
    assert_eq!(run("--reset-scope pair", 202), [json!(["pay", 1, 1]), json!(["ring", 0, 0])]);

    let old = Scratch::copy_of("tests/fixtures/format-2/shop");
    let said = old.run("corrflow replay shop.toml --out out --state state").expect(0, &["by role, since the upgrade"]);
    assert!(!said.stderr.contains("[role_"), "{}", said.stderr);
}
