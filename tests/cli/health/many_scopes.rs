//! The account, `status`, the log and the metrics of a pipeline with a library of rules.

use std::collections::BTreeMap;

use corrflow_test_tools::has;
use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::library::{SINGLE, events, library, rules};
use crate::support::web::Served;

const SCREEN: usize = 30;
const WINDOWED: &str = "window = { tumbling = '10s' }";

fn status(scratch: &Scratch, flags: &str) -> Value {
    serde_json::from_str(&scratch.run(&format!("corrflow status out --json {flags}")).stdout).unwrap()
}

#[test]
fn a_thousand_scopes_fit_a_screen_and_those_that_never_match_are_no_trouble() {
    let all = rules(0..999, SINGLE) + &rules([999], &format!("{SINGLE}\nenabled = false"));
    let scratch = library(&all, &(events(0..40, 1) + &events([19, 19, 3, 3, 3], 2)));
    let tally = "1,000 scopes: 40 fired (8 critical, 8 high, 8 medium, 8 low, 8 info), 959 matched nothing, 1 disabled";
    let words = [tally, "and 28 more that fired", "all scopes: 45 admitted", "45 versions emitted"];
    let account = scratch.run("corrflow replay p.toml --out out").expect(0, &words).stderr;
    let shown = scratch.run("corrflow status out --strict").expect(0, &words).expect(0, &["No trouble found."]).stdout;
    for text in [account, shown] {
        assert!(text.lines().count() < SCREEN && !text.contains("note:"), "{text}");
        let first = text.lines().skip_while(|line| !line.contains(tally)).nth(1).unwrap();
        assert_eq!(
            first.split_whitespace().collect::<Vec<_>>().join(" "),
            "critical rule_19 3 versions Sign 19 was seen"
        );
    }
    let chosen =
        scratch.run("corrflow status out --scope 'rule_99?' --scope rule_3").expect(0, &["UNMATCHED", "disabled"]);
    assert_eq!(chosen.stdout.lines().filter(|line| line.starts_with("rule_")).count(), 3 * 11);
    assert_eq!(status(&scratch, "--scope rule_3")["scopes"][0]["rule"]["severity"], "high");
    scratch.run("corrflow status out --scope rule3").expect(2, &["fits no scope", "`rule_3`"]);

    let logged = scratch.run("corrflow replay p.toml --out out --overwrite --log-format json").expect(0, &[]).stderr;
    let account: Value = serde_json::from_str(logged.lines().find(|it| it.contains("\"account\"")).unwrap()).unwrap();
    assert_eq!(account["summary"]["scopes"].as_object().unwrap().len(), 40);
}

#[test]
fn a_cause_that_many_scopes_share_is_told_once_and_the_users_own_scope_keeps_its_note() {
    let late: String =
        (0..100).map(|kind| format!("{}\n", json!({ "at": 1, "seen": 99, "who": "ann", "kind": kind }))).collect();
    let scratch = library(&rules(0..200, WINDOWED), &(events([0], 50) + &late));
    scratch.append("p.toml", &rules([777], WINDOWED));
    let words =
        ["likewise `rule_1`, `rule_2`, `rule_3` and 96 more, 100 scopes in all [late]", "set aside by rule_0 (1)"];
    let account = scratch.run("corrflow replay p.toml --out out").expect(0, &words).stderr;
    assert!(account.lines().count() < SCREEN, "{account}");
    let report = status(&scratch, "");
    let told = report["diagnoses"].as_array().unwrap().iter().map(|it| json!([it["code"], it["scope"], it["scopes"]]));
    assert_eq!(told.collect::<Value>(), json!([["late", null, 100], ["nothing_matches", "rule_777", null]]));
    assert_eq!(report["scopes"].as_array().unwrap().iter().filter(|it| it["warnings"] == json!(["late"])).count(), 100);

    scratch.write("log.jsonl", events([5000], 1));
    scratch.run("corrflow replay p.toml").expect(0, &["no event plays a role in any of 200 scopes"]);
}

#[test]
fn a_scope_without_output_has_not_fired_anywhere() {
    let all = rules(0..30, SINGLE) + &rules([30], &format!("{SINGLE}\noutput = false"));
    let scratch = library(&all, &events([1, 30], 1));
    let words = ["1 fired (1 low), 1 matched events without firing", "; 1 version emitted"];
    scratch.run("corrflow replay p.toml --out out").expect(0, &words);
    scratch.run("corrflow status out").expect(0, &words);
    let served = Served::finished(&scratch, "corrflow replay p.toml");
    assert_eq!(served.json("overview")["searchable"], json!(["rule_1"]));
    assert_eq!(served.json("correlations")["complete"], true);
    assert_eq!(total(&series(&served, ""), "versions_total"), 1.0);
}

#[cfg(feature = "state")]
#[test]
fn a_partition_that_holds_back_every_scope_is_logged_once() {
    let scratch = library(&rules(0..150, WINDOWED), &events([0], 1));
    scratch.edit("p.toml", "'log.jsonl'", "['log.jsonl', 'other.jsonl']\nidle_timeout = '1h'");
    scratch.append("p.toml", "[overload]\npatience = '1s'\nlast_step = 'backpressure'\n");
    scratch.write("other.jsonl", events([1], 9000));
    let running = scratch.start("corrflow run p.toml --out out").until_it_says("150 scopes in all");
    let shown = scratch.run("corrflow status out").expect(0, &["150 scopes in all [stalled_partition]"]).stdout;
    assert!(shown.lines().count() < SCREEN, "{shown}");
    assert_eq!(status(&scratch, "")["sources"][0]["partitions"][0]["holds_back"].as_array().unwrap().len(), 150);
    // What is written every second has no room for each scope.
    assert!(scratch.path("out/.corrflow-status.json").metadata().unwrap().len() < 5000);
    scratch.append("log.jsonl", &events([0], 9000));
    let running = running.until_it_says("stalled_partition is over");
    assert_eq!(running.stderr().matches("held back").count(), 1, "{}", running.stderr());
}

/// Each series of a scope, with its value.
fn series(served: &Served, query: &str) -> BTreeMap<String, f64> {
    let page = served.get(&format!("/metrics{query}")).body;
    let samples =
        page.lines().filter(|line| line.starts_with("corrflow_scope_")).map(|it| it.rsplit_once(' ').unwrap());
    samples.map(|(name, value)| (name.to_owned(), value.parse().unwrap_or(f64::INFINITY))).collect()
}

fn total(series: &BTreeMap<String, f64>, words: &str) -> f64 {
    series.iter().filter(|(name, _)| name.contains(words)).map(|(_, value)| value).sum()
}

#[test]
fn the_series_are_bounded_their_totals_are_right_and_none_falls_when_a_rule_goes() {
    let scratch = library(&rules(0..500, SINGLE), &events((0..50).chain([777]), 1));
    scratch.append("p.toml", &rules([777], SINGLE));
    let served = Served::finished(&scratch, "corrflow replay p.toml");
    let (usual, each) = (series(&served, ""), series(&served, "?scope=*"));
    assert!(usual.len() < 100 && each.len() > 5000, "{usual:#?}");
    for words in ["status=\"final\"", "outcome=\"admitted\"", "outcome=\"unmatched\""] {
        assert_eq!(total(&usual, words), total(&each, words), "{words}");
    }
    let versions = |series, scope| total(series, &format!("versions_total{{pipeline=\"p\",scope=\"{scope}\""));
    let some = series(&served, "?scope=rule_3,rule_1?");
    assert_eq!(
        [versions(&usual, "rule_777"), versions(&usual, "others:high"), versions(&usual, "rule_3")],
        [1.0, 10.0, 0.0]
    );
    assert_eq!([versions(&some, "rule_3"), versions(&some, "others:high")], [1.0, 7.0]);
    assert_eq!(served.get("/metrics?scope=[").status, 400);
    if has("promtool") {
        scratch.write("metrics.txt", served.get("/metrics").body);
        scratch.run("promtool check metrics < metrics.txt").expect(0, &[]);
    }

    scratch.write("rules.toml", rules((0..500).filter(|it| *it != 3), SINGLE));
    let after = series(&Served::finished(&scratch, "corrflow replay p.toml"), "");
    assert_eq!(versions(&after, "others:high"), 9.0);
    assert!(after.iter().all(|(name, value)| usual.get(name).is_none_or(|before| before <= value)));

    // A pipeline file with very many scopes of its own is bounded too.
    scratch.append("p.toml", &rules(1000..1500, SINGLE));
    assert!(series(&Served::finished(&scratch, "corrflow replay p.toml"), "").len() < 2000);
}
