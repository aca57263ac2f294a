//! Replays of the pipeline that uses every feature at once.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::support::all_features::{self, PIPELINE, SCOPES, add_feedback, finals_of};
use crate::support::handwritten::lines;

#[test]
fn with_nothing_too_late_the_finals_are_those_of_plain_events_that_were_resolved_beforehand() {
    let scratch = all_features::scratch(1, 120);
    let patient = PIPELINE.replace("allowed_lateness = \"15s\"", "allowed_lateness = \"1h\"");
    scratch.write("shop.toml", &patient);
    scratch.run("corrflow replay shop.toml --out stream --workers 3").expect(0, &["moved by an alias", "withdrawn"]);

    let resolved = |who: &str| format!("c{}", who.chars().last().filter(|it| *it != '1').unwrap_or('0'));
    let mut rows = BTreeMap::new();
    for change in scratch.records("orders.jsonl") {
        rows.insert(change["after"]["id"].as_i64().or(change["before"]["id"].as_i64()), change["after"].clone());
    }
    let orders = rows.into_values().filter(|row| !row.is_null()).collect();
    for (file, mut records) in
        [("pay", scratch.records("pay.jsonl")), ("visit", scratch.records("visit.jsonl")), ("orders", orders)]
    {
        records
            .iter_mut()
            .for_each(|it| it["who"] = resolved(it["who"].as_str().or(it["card"].as_str()).unwrap()).into());
        scratch.write(&format!("{file}.jsonl"), lines(&records));
    }
    let plain =
        patient[..patient.find("[entities.").unwrap()].to_owned() + &patient[patient.find("[tables.").unwrap()..];
    let plain = plain.replace("identifiers = { card = \"card\" }", "entities = { customer = \"who\" }");
    scratch.write("shop.toml", plain.replace("format = \"debezium\"\nchanges = \"revise\"\nprimary_key", "event_id"));
    scratch.run("corrflow replay shop.toml --out plain --batch --workers 1").expect(0, &[]);
    for scope in SCOPES {
        assert!(finals_of(&scratch, "plain", scope).len() > 1, "{scope}");
        assert_eq!(finals_of(&scratch, "stream", scope), finals_of(&scratch, "plain", scope), "{scope}");
    }
}

#[test]
fn every_insight_ends_and_every_consumer_of_a_changed_one_has_one_notice() {
    let scratch = all_features::scratch(2, 240);
    add_feedback(&scratch);
    scratch.run("corrflow replay shop.toml --out out --workers 2").expect(0, &[]);
    let mut versions = BTreeMap::<String, Vec<Value>>::new();
    scratch
        .records("out/insight.shop.jsonl")
        .into_iter()
        .for_each(|it| versions.entry(it["id"].to_string()).or_default().push(it));
    for own in versions.values() {
        assert!(own.iter().zip(1..).all(|(it, number)| it["version"] == number));
        assert!(["final", "retracted"].contains(&own.last().unwrap()["status"].as_str().unwrap()));
    }
    let claim = |it: &Value| {
        let cited = it["evidence"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["id"], it["window"], it["counts"], it["values"], it["evidence"]]));
        json!([it["status"] == "retracted", it["statement"], it["confidence"], cited.collect::<Vec<_>>()])
    };
    // A consumer, an insight, and the first version after the one acted on that claims something else.
    let change = |insight: &Value, version: &Value, consumer: &Value| {
        let later = &versions[&insight.to_string()][version.as_u64().unwrap() as usize - 1..];
        later
            .iter()
            .find(|it| claim(it) != claim(&later[0]))
            .map(|it| format!("{consumer} {insight} {}", it["version"]))
    };
    let acted = scratch.records("feedback.jsonl").into_iter().filter(|report| report["report"] == "acted");
    let owed: BTreeSet<_> = acted.filter_map(|it| change(&it["insight"], &it["version"], &it["consumer"])).collect();
    let notices = scratch.records("out/notice.shop.jsonl");
    let mut sent: Vec<_> =
        notices.iter().map(|it| change(&it["insight"], &it["acted_on"], &it["consumer"]).unwrap()).collect();
    sent.sort();
    assert!(owed.len() > 5 && notices.iter().any(|it| it["reason"] == "retracted"), "{}", owed.len());
    assert_eq!(sent, Vec::from_iter(owed));
}

#[cfg(feature = "state")]
#[test]
fn killed_again_and_again_on_other_worker_counts_it_writes_the_bytes_of_one_run() {
    for (flags, seconds) in [("", 100), ("--batch", 60)] {
        let (scratch, mut random, mut kills) = (all_features::scratch(3, seconds), fastrand::Rng::with_seed(4), 0);
        add_feedback(&scratch);
        scratch.run(&format!("corrflow replay shop.toml --out plain --workers 1 {flags}")).expect(0, &[]);
        let mut attempt = || {
            let (nth, workers) = (random.u32(1..=2), random.u8(1..=3));
            let command = format!("corrflow replay shop.toml --out out --state state --workers {workers} {flags}");
            scratch.run(&format!("CORRFLOW_FAULT=small-rounds,after-checkpoint:{nth} {command}"))
        };
        std::iter::repeat_with(&mut attempt)
            .inspect(|_| kills += 1)
            .find(|it| it.status.is_some())
            .unwrap()
            .expect(0, &[]);
        assert!(kills > 3, "only {kills} runs with {flags:?}");
        assert_eq!(scratch.tree("out"), scratch.tree("plain"), "{flags}");
    }
}

#[cfg(feature = "state")]
#[test]
fn two_processes_write_the_bytes_of_one() {
    let scratch = all_features::scratch(5, 60);
    add_feedback(&scratch);
    scratch.run("corrflow replay shop.toml --out plain --workers 1").expect(0, &[]);
    let peers = crate::support::free_peers(2);
    let start = |process| {
        scratch.start(&format!("corrflow replay shop.toml --out out --workers 2 --peers {peers} --process {process}"))
    };
    [0, 1].map(start).into_iter().for_each(|process| drop(process.wait().expect(0, &[])));
    assert_eq!(scratch.tree("out"), scratch.tree("plain"));
}
