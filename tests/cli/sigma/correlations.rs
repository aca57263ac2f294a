//! What correlation rules find.

use serde_json::{Value, json};

use super::{numbered, prepare, replay, rule};
use crate::support::finals;
use crate::support::handwritten::lines;

/// The rules `a`, `b` and `c` match the events of their `kind`.
fn parts() -> String {
    ["a", "b", "c"].map(|kind| rule(kind, &format!("s: {{kind: {kind}}}, condition: s"))).concat()
}

/// `more` are further keys of its section. Its timespan is a minute.
fn correlation(name: &str, kind: &str, rules: &str, more: &str) -> String {
    format!(
        "---\ntitle: Rule {name}\nname: {name}\ncorrelation: {{type: {kind}, rules: [{rules}], timespan: 1m, {more}}}\n"
    )
}

/// Each line is a user and events such as `a10` or `a10=7`: a kind, a time in seconds and perhaps a value `v`.
fn story(lines: &[&str]) -> Vec<Value> {
    let mut events = Vec::new();
    for (user, written) in lines.iter().map(|line| line.split_once(' ').unwrap()) {
        for event in written.split(' ') {
            let (at, value) = event[1..].split_once('=').map_or((&event[1..], None), |(at, value)| (at, Some(value)));
            events.push(json!({ "user": user, "kind": &event[..1], "at": at.parse::<u64>().unwrap(), "v": value }));
        }
    }
    events.sort_by_key(|event| event["at"].as_u64());
    events
}

/// The entity of each final alert of the scopes whose names start so.
fn alerts(versions: &[Value], scope: &str) -> Vec<String> {
    let own = versions.iter().filter(|it| it["status"] == "final" && it["scope"].as_str().unwrap().starts_with(scope));
    let mut entities: Vec<_> = own.map(|it| it["entity"].as_str().unwrap().to_owned()).collect();
    entities.sort();
    entities
}

/// Each case is the type, the rules and the condition of a rule that groups by user, and the users of its alerts.
#[track_caller]
fn finds(events: &[Value], cases: &[(&str, &str, &str, &str)]) -> Vec<Value> {
    let of_case = |(case, (kind, rules, condition, _)): (usize, &(&str, &str, &str, _))| {
        correlation(&format!("r{case}_"), kind, rules, &format!("group-by: [user], condition: {condition}"))
    };
    let versions = replay(&prepare(&(parts() + &String::from_iter(cases.iter().enumerate().map(of_case))), events));
    for (case, written) in cases.iter().enumerate() {
        assert_eq!(alerts(&versions, &format!("r{case}_")).join(" "), written.3, "{written:?}");
    }
    versions
}

#[test]
fn counts_are_rolling_with_one_alert_an_incident() {
    let events = story(&[
        "astride a58 a59 a61",
        "exact a100 a130 a160",
        "long a0 a20 a40 a60 a80 a100 a120 a140",
        "mixed a10 b11 b12",
        "twice a0 a1 a2 a500 a501 a502",
    ]);
    let versions = finds(
        &events,
        &[
            ("event_count", "a", "{gte: 3}", "astride long twice twice"),
            ("event_count", "a, b", "{gt: 2}", "astride long mixed twice twice"),
            ("event_count", "a, a", "{gt: 3}", ""),
        ],
    );
    let long = versions.iter().filter(|it| it["scope"] == "r0_" && it["entity"] == "long");
    let shown = long.map(|it| json!([it["status"], it["counts"]["event"]]));
    assert_eq!(Value::from_iter(shown), json!([["confirmed", 3], ["final", 8]]));
}

#[test]
fn an_upper_bound_holds_of_the_whole_burst() {
    let events = story(&["one a0=5", "three a0=5 a1=5 a2=5", "five a0=5 a1=5 a2=5 a3=5 a4=5", "z c900"]);
    finds(
        &events,
        &[
            ("event_count", "a", "{lt: 3}", "one"),
            ("event_count", "a", "{lte: 3}", "one three"),
            ("event_count", "a", "{eq: 3}", "three"),
            ("event_count", "a", "{neq: 3}", "five one"),
            ("event_count", "a", "{gt: 1, lte: 4}", "three"),
            ("value_sum", "a", "{field: v, gte: 10, lt: 20.5}", "three"),
        ],
    );
    let slowing = story(&["slows a0 a10 a20 a30 a40 a50 a60 a110 a160 a210 a260", "steady a0 a10 a20 a30 a40 a50"]);
    finds(&slowing, &[("event_count", "a", "{lt: 3}", "slows")]);
}

#[test]
fn values_are_counted_summed_averaged_and_ranked() {
    let events = story(&["same a0=1 a1=1 a2=1 a3", "varied a0=1 a1=2 b2=9", "rare a0=x a1=x a2=x a3=x a4=y"]);
    finds(
        &events,
        &[
            ("value_count", "a", "{field: v, gte: 2}", "rare varied"),
            ("value_count", "a, b", "{field: [v, kind], gte: 3}", "varied"),
            ("value_count", "a", "{field: v, eq: 1}", "same"),
            ("value_sum", "a, b", "{field: v, gt: 3}", "varied"),
            ("value_avg", "a", "{field: v, gt: 1.25}", "varied"),
            ("value_avg", "a, b", "{field: v, lt: -1}", ""),
            ("value_percentile", "a, b", "{field: v, percentile: 50, gte: 2}", "varied"),
            ("value_percentile", "a", "{field: v, lte: 20}", "rare"),
        ],
    );
}

#[test]
fn temporal_rules_ask_for_several_kinds_of_event() {
    let events = story(&["abab a0 b1 a2 b3", "abc a0 b1 c2", "ac a0 c1", "apart a0 b60", "cba c58 b59 a61", "z c900"]);
    finds(
        &events,
        &[
            ("temporal", "a, b", "null", "abab abc cba"),
            ("temporal", "a, b, c", "{gte: 2}", "abab abc ac cba"),
            ("temporal", "a, b, c", "{eq: 2}", "abab ac"),
            ("temporal", "a, b, c", "a and (c or b) and not b", "ac"),
            ("temporal_ordered", "a, b", "null", "abab abc"),
            ("temporal_ordered", "a, a", "null", "abab"),
            ("temporal_ordered", "a, b, c", "{gte: 2}", "abab abc ac"),
        ],
    );
}

#[test]
fn groups_follow_aliases_across_sources() {
    let aliases = "group-by: [address, site], aliases: {address: {a: to, b: from}}";
    let rules = parts()
        + &correlation("hop", "temporal_ordered", "a, b", aliases)
        + &correlation("total", "event_count", "a, b", "condition: {gte: 5}");
    let events =
        [json!({ "kind": "a", "from": "x", "to": "y" }), json!({ "kind": "b", "from": "x" }), json!({ "kind": "a" })];
    let scratch = prepare(&rules, &events);
    scratch.append("p.toml", "[sources.more]\npath = 'more.csv'\nlogsource = 'app'\ntime = 'at'\nmax_skew = '0s'\n");
    scratch.write("more.csv", "at,host,kind,from,site\n5,h,b,y,\n6,h,b,y,north\n");
    let versions = replay(&scratch);
    assert_eq!((alerts(&versions, "hop"), alerts(&versions, "total")), (vec!["y|".to_owned()], vec!["*".to_owned()]));
}

/// Many failures on one host, and then a success for the user on any host.
fn chain(inner_groups: &str) -> String {
    parts()
        + &correlation("outer", "temporal_ordered", "inner, b", "group-by: [user]")
        + &correlation("inner", "event_count", "a", &format!("group-by: [{inner_groups}], condition: {{gte: 3}}"))
}

#[test]
fn a_chain_follows_an_incident_for_as_long_as_it_lasts() {
    let mut events = story(&[
        "early b0 a1 a2 a3",
        "few a0 a1 b2",
        "late a0 a1 a2 b62",
        "long a0 a20 a40 a60 a80 a100 a120 a140 b150 b151",
        "quick a0 a1 a2 b3",
        "z c160 c170",
    ]);
    events.iter_mut().for_each(|event| event["host"] = format!("{}|{}", event["kind"], event["user"]).into());
    for inner_groups in ["user", "host, user", "host"] {
        let versions = replay(&prepare(&chain(inner_groups), &events));
        assert_eq!(alerts(&versions, "outer"), ["long", "quick"], "by {inner_groups}");
        assert!(versions.iter().all(|it| it["scope"] == "outer" || it["scope"] == "c"), "{versions:?}");
        // The alert does not wait for the hour of allowed lateness.
        let first = versions.iter().find(|it| it["entity"] == "quick").unwrap();
        assert!(first["status"] == "confirmed" && first["emitted_at"].as_str() < Some("1970-01-01T00:01"), "{first}");
    }
}

#[test]
fn a_chain_counts_incidents_and_generate_lets_its_parts_alert() {
    let counting =
        |name, rules, more| correlation(name, "event_count", rules, &format!("condition: {{gte: 2}}, {more}"));
    let rules = parts()
        + &counting("bursts", "a", "group-by: [user, v], generate: true")
        + &counting("users", "bursts", "group-by: [v]")
        + "generate: true\n"
        + &correlation("deep", "temporal_ordered", "users, b", "group-by: [v]")
        + &correlation("deeper", "temporal_ordered", "deep, c", "group-by: [v]");
    let events =
        story(&["ann a0=x a1=x a2=x a3=x", "bob a4=x a5=x", "cy a0=y a1=y a2=y a3=y", "di b6=x b7=y c8=x c9=y"]);
    let versions = replay(&prepare(&rules, &events));
    assert_eq!(alerts(&versions, "bursts"), ["ann|x", "bob|x", "cy|y"]);
    assert_eq!((alerts(&versions, "a").len(), alerts(&versions, "users").len()), (10, 0));
    assert_eq!(alerts(&versions, "deep"), ["x"]);
}

#[test]
fn late_events_change_no_final() {
    let by_user = |condition: &str| format!("group-by: [user], generate: true, condition: {condition}");
    let rules = chain("host, user")
        + &correlation("count", "event_count", "a, b", &by_user("{gte: 5}"))
        + &correlation("range", "event_count", "a", &by_user("{gte: 2, lt: 4}"))
        + &correlation("distinct", "value_count", "a, c", &by_user("{field: v, gt: 3}"))
        + &correlation("sum", "value_sum", "b", &by_user("{field: v, gt: 12}"))
        + &correlation("mean", "value_avg", "b", &by_user("{field: v, gt: 7}"))
        + &correlation("rank", "value_percentile", "c", &by_user("{field: v, percentile: 90, lt: 2}"))
        + &correlation("near", "temporal", "a, b, c", &by_user("null"))
        + &correlation("ordered", "temporal_ordered", "c, b, a", &by_user("null"));
    let mut random = fastrand::Rng::with_seed(17);
    let event = |step: u64| {
        let (kind, user) = (["a", "a", "b", "c"][random.usize(..4)], random.u8(..4));
        json!({ "at": 5 * step + random.u64(..5), "kind": kind, "user": user, "host": random.u8(..2), "v": random.u8(..10) })
    };
    let events: Vec<_> = (0..400).map(event).collect();
    let scratch = prepare(&rules, &events);
    scratch.append("p.toml", "[sigma]\nallowed_lateness = '3m'\n");
    let in_order = replay(&scratch);
    for scope in ["outer", "count", "range", "distinct", "sum", "mean", "rank", "near", "ordered"] {
        assert!(!alerts(&in_order, scope).is_empty(), "{scope} finds nothing");
    }
    let mut delayed = numbered(&events);
    delayed.iter_mut().for_each(|event| event["seen"] = (event["at"].as_u64().unwrap() + random.u64(..170)).into());
    delayed.sort_by_key(|event| event["seen"].as_u64());
    scratch.write("log.jsonl", lines(&delayed));
    let shuffled = replay(&scratch);
    assert!(shuffled.iter().any(|it| it["status"] == "retracted"));
    // The id of a match of single events, or of a sequence, follows from their places in the file.
    let comparable = |versions: Vec<Value>| {
        let own = versions.into_iter().filter(|it| it["scope"].as_str().unwrap().len() > 1);
        finals(own.map(without_ids_of_matches).collect())
    };
    assert_eq!(comparable(in_order), comparable(shuffled));
}

fn without_ids_of_matches(mut version: Value) -> Value {
    let evidence = version["evidence"].as_array_mut().unwrap();
    evidence.iter_mut().filter(|it| it["role"] == "in_order").for_each(|it| it["id"] = Value::Null);
    version
}

#[cfg(feature = "state")]
#[test]
fn rules_run_live_and_keep_their_state_when_their_metadata_changes() {
    let events = numbered(&story(&["ann a0 a1", "ann a2 b3", "z c100 c101"]));
    let scratch = prepare(&chain("user"), &[]);
    scratch.edit("p.toml", "arrival = \"seen\"\n", "");
    scratch.write("log.jsonl", lines(&[events[0].clone(), events[1].clone(), json!({ "n": 9, "at": 1, "kind": "c" })]));
    let run_until = |scope: &str| {
        let running = scratch.start("corrflow run p.toml --out out --state state");
        let file = format!("out/correlation.{scope}.jsonl");
        crate::support::eventually("an alert", || !scratch.records(&file).is_empty());
        running.stop().expect(0, &[]);
        scratch.records(&file).remove(0)
    };
    run_until("c");
    scratch.edit("rules/rules.yml", "title: Rule outer", "title: Renamed\nlevel: high");
    scratch.edit("rules/rules.yml", "title: Rule a", "title: Also renamed");
    scratch.append("log.jsonl", &lines(&events[2..]));
    let alert = run_until("outer");
    assert_eq!(
        json!([alert["entity"], alert["rule"]["title"], alert["rule"]["severity"]]),
        json!(["ann", "Renamed", "high"])
    );
}
