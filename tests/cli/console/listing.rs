//! The console's list, page by page, against a plain reading of the output files.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::handwritten::{prepare, source};
use crate::support::web::Served;
use crate::support::{Scratch, free_peers};

const SCOPES: [(&str, &str); 3] = [
    ("few", "window = { tumbling = '20s' }\nevents = [{ role = 'any', source = 'log', max = 2, fields = ['entity'] }]"),
    ("visit", "window = { session = '4s' }\nevents = [{ role = 'any', source = 'log' }]"),
    ("ever", "window = 'global'\nevents = [{ role = 'any', source = 'log' }]"),
];

/// Many versions share a tick, and each status is some correlation's last while the run goes on.
fn busy() -> Scratch {
    let mut random = fastrand::Rng::with_seed(3);
    let record = |number: u64| {
        let (seen, who) = (100 + number / 4, format!("{}{}", ["a", "b,\""][random.usize(..2)], random.u8(..12)));
        json!({ "at": seen - random.u64(..8), "seen": seen, "who": who, "entity": "a1" })
    };
    let scope = |(name, keys)| {
        format!("[scopes.{name}]\nentity = 'customer'\nemit = 'early'\nallowed_lateness = '20s'\n{keys}\n")
    };
    prepare(&(source("log", "") + &SCOPES.map(scope).concat()), &[("log", &(0..400).map(record).collect::<Vec<_>>())])
}

fn second(stamp: &Value) -> Option<i64> {
    stamp.as_str().map(|text| text.parse::<jiff::Timestamp>().unwrap().as_second())
}

/// The last version of each id, in the order of a listing.
fn latest(scratch: &Scratch) -> Vec<Value> {
    let files = SCOPES.map(|(scope, _)| scratch.records(&format!("out/correlation.{scope}.jsonl")));
    let mut seen = HashSet::new();
    let mut all: Vec<_> = files.into_iter().flat_map(|it| it.into_iter().rev()).collect();
    all.retain(|version| seen.insert(version["id"].clone()));
    all.sort_by_key(|it| std::cmp::Reverse(it["emitted_at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap()));
    all
}

fn ids(versions: &[Value]) -> Vec<String> {
    versions.iter().map(|it| format!("{}@{}", it["id"], it["version"])).collect()
}

#[track_caller]
fn pages_agree(served: &Served, all: &[Value], filter: &str, fits: impl Fn(&Value) -> bool) {
    const LIMIT: usize = 17;
    let expected: Vec<_> = all.iter().filter(|it| fits(it)).cloned().collect();
    assert!(!expected.is_empty(), "{filter}");
    let mut cursors = vec![Value::Null];
    for (number, page) in expected.chunks(LIMIT).enumerate() {
        let before = cursors[number].as_str().unwrap_or_default();
        let listing = served.json(&format!("correlations?limit={LIMIT}&before={before}&{filter}"));
        assert_eq!(ids(listing["correlations"].as_array().unwrap()), ids(page), "{filter}, page {number}");
        let is_last = number * LIMIT + page.len() == expected.len();
        assert_eq!(
            [&listing["skipped"], &listing["newer"]],
            [&json!(number * LIMIT), &cursors[number.saturating_sub(1)]]
        );
        assert_eq!((listing["older"].is_null(), &listing["complete"]), (is_last, &json!(is_last)));
        cursors.push(listing["older"].clone());
    }
}

#[test]
fn pages_give_each_correlation_once_under_any_filter() {
    let scratch = busy();
    scratch.run("corrflow replay p.toml --out out").expect(0, &[]);
    let all = latest(&scratch);
    let meets = |it: &Value, from, to| {
        second(&it["window"]["start"]).is_none_or(|start| start < to && Some(from) < second(&it["window"]["end"]))
    };
    for line in ["corrflow console out", "corrflow replay p.toml"] {
        let served = Served::finished(&scratch, line);
        pages_agree(&served, &all, "", |_| true);
        pages_agree(&served, &all, "status=retracted", |it| it["status"] == "retracted");
        pages_agree(&served, &all, "status=confirmed,final&scope=few", |it| {
            it["status"] == "final" && it["scope"] == "few"
        });
        pages_agree(&served, &all, "entity=a1", |it| it["entity"].as_str().unwrap().starts_with("a1"));
        pages_agree(&served, &all, "entity=b,%22", |it| it["entity"].as_str().unwrap().starts_with('b'));
        pages_agree(&served, &all, "from=1970-01-01T00:02Z&to=1970-01-01T00:02:20Z", |it| meets(it, 120, 140));
        pages_agree(&served, &all, "to=1970-01-01+00:02&status=final", |it| {
            meets(it, 0, 120) && it["status"] == "final"
        });
        // The versions before the last do not count.
        assert_eq!(served.json("correlations?status=provisional")["correlations"], json!([]));
        for query in ["status=done", "from=soon", "before=x", "from=2026-01-02&to=2026-01-01"] {
            let answer = served.get(&format!("/api/v1/correlations?{query}"));
            assert!(answer.status == 400 && answer.body.contains("must be"), "{query}: {}", answer.body);
        }
    }
}

#[test]
fn the_versions_in_memory_are_those_written_also_in_a_cluster_and_for_a_period() {
    let (scratch, peers) = (busy(), free_peers(2));
    scratch.edit("p.toml", "[scopes.ever]", "[scopes.ever]\nvalues = { total = 'avg($any.at)' }");
    let period = "--from 1970-01-01T00:02Z --to 1970-01-01T00:02:30Z".to_owned();
    let _peer = scratch.start(&format!("corrflow replay p.toml --workers 1 --peers {peers} --process 1"));
    for (flags, alone) in [(format!("--peers {peers} --process 0"), ""), (period.clone(), &period)] {
        let in_memory = Served::finished(&scratch, &format!("corrflow replay p.toml --workers 1 {flags}"));
        let on_disk = Served::finished(&scratch, &format!("corrflow replay p.toml --out out --overwrite {alone}"));
        let all = latest(&scratch);
        pages_agree(&in_memory, &all, "", |_| true);
        for version in all.iter().step_by(5) {
            let path =
                format!("correlations/{}/{}", version["scope"].as_str().unwrap(), version["id"].as_str().unwrap());
            assert_eq!(in_memory.json(&path), on_disk.json(&path));
        }
    }
}

#[cfg(feature = "state")]
#[test]
fn a_page_stays_in_its_place_while_newer_correlations_come() {
    let scratch = busy();
    let served = Served::start(&scratch, "corrflow run p.toml --out out");
    served.until("the records", |report| report["sources"][0]["read"] == 400);
    let all = latest(&scratch);
    for status in ["provisional", "confirmed"] {
        pages_agree(&served, &all, &format!("status={status}"), |it| it["status"] == status);
    }
    let second_page =
        format!("correlations?limit=9&before={}", served.json("correlations?limit=9")["older"].as_str().unwrap());
    let before = served.json(&second_page);
    scratch.append("log.jsonl", "{\"at\":195,\"who\":\"new\"}\n");
    served.until("one more", |report| report["sources"][0]["read"] == 401);
    let after = served.json(&second_page);
    assert_eq!((&after["correlations"], &after["skipped"]), (&before["correlations"], &json!(9 + SCOPES.len())));
}
