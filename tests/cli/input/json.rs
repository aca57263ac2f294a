//! JSON as people have it: arrays in conditions, keys and values; wrapped and batched records; keys that look alike.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::Scratch;

/// `source` and `scope` are further keys; `scope` has the roles.
fn pipeline(key: &str, source: &str, scope: &str) -> String {
    format!(
        "[sources.s]\npath = \"a.jsonl\"\ntime = \"t\"\nentities = {{ e = {key} }}\nmax_skew = \"5s\"\n{source}\n\
         [scopes.hit]\nentity = \"e\"\n{scope}\n"
    )
}

fn burst(role: &str) -> String {
    format!("window = {{ tumbling = \"1h\" }}\n[[scopes.hit.events]]\nrole = \"a\"\nsource = \"s\"\n{role}")
}

fn write_events(scratch: &Scratch, events: &[Value]) {
    let timed = |(second, event): (usize, &Value)| {
        let mut event = event.clone();
        event["t"] = (1_772_445_600 + second).into();
        format!("{event}\n")
    };
    scratch.write("a.jsonl", events.iter().enumerate().map(timed).collect::<String>());
}

/// The last version of each correlation of a scope, by entity.
fn standing(scratch: &Scratch, scope: &str) -> BTreeMap<String, Value> {
    let versions = scratch.records(&format!("out/correlation.{scope}.jsonl"));
    versions.into_iter().map(|it| (it["entity"].as_str().unwrap().to_owned(), it)).collect()
}

#[track_caller]
fn replay(pipeline: &str, events: &[Value]) -> (Scratch, BTreeMap<String, Value>) {
    let scratch = Scratch::new();
    scratch.write("p.toml", pipeline);
    write_events(&scratch, events);
    scratch.run("corrflow replay p.toml --out out --workers 2").expect(0, &[]);
    let found = standing(&scratch, "hit");
    (scratch, found)
}

fn counts(found: &BTreeMap<String, Value>) -> Value {
    found.iter().map(|(entity, it)| (entity.clone(), it["counts"]["a"].clone())).collect()
}

/// Each condition, and what it says of the objects in `items`, written out.
type Twin = (&'static str, fn(&[Value]) -> bool);

fn numbers(items: &[Value]) -> impl Iterator<Item = i64> {
    items.iter().filter_map(|item| item["n"].as_i64())
}

fn tags(items: &[Value]) -> Vec<&str> {
    let all =
        items.iter().flat_map(|item| item["tags"].as_array().map_or(std::slice::from_ref(&item["tags"]), |it| it));
    all.filter_map(Value::as_str).collect()
}

fn lacks(items: &[Value], unwanted: &[&str]) -> bool {
    !tags(items).is_empty() && tags(items).iter().all(|tag| !unwanted.contains(tag))
}

#[test]
fn conditions_on_arrays_agree_with_loops() {
    let twins: [Twin; 16] = [
        ("items.tags = 'a'", |it| tags(it).contains(&"a")),
        ("items.tags = 'a' AND items.tags = 'b'", |it| tags(it).contains(&"a") && tags(it).contains(&"b")),
        ("items.tags <> 'a'", |it| lacks(it, &["a"])),
        ("NOT items.tags <> 'a'", |it| tags(it).contains(&"a")),
        ("items.tags NOT IN ('a', 'b')", |it| lacks(it, &["a", "b"])),
        ("items.tags NOT LIKE 'a%'", |it| lacks(it, &["a", "ab"])),
        ("upper(items.tags) IN ('AB', 'X')", |it| tags(it).contains(&"ab")),
        ("(items.tags = 'a') = FALSE", |it| lacks(it, &["a"])),
        ("regexp_extract(items.tags, 'b', 0) IS NULL", |it| tags(it).iter().all(|tag| !tag.contains('b'))),
        ("items IS NOT NULL", |it| !it.is_empty()),
        ("items.n IS NULL", |it| numbers(it).count() == 0),
        ("items.n > 7", |it| numbers(it).any(|n| n > 7)),
        ("items.n BETWEEN 4 AND 5", |it| numbers(it).any(|n| (4..=5).contains(&n))),
        ("items.n NOT BETWEEN 4 AND 5", |it| numbers(it).count() > 0 && numbers(it).all(|n| !(4..=5).contains(&n))),
        ("items.n * items.m > 30", |it| {
            it.iter().any(|it| it["n"].as_i64().zip(it["m"].as_i64()).is_some_and(|(n, m)| n * m > 30))
        }),
        ("coalesce(items.n, items.m) = 3", |it| it.iter().any(|it| it["n"].as_i64().or(it["m"].as_i64()) == Some(3))),
    ];
    let random = &mut Rng::with_seed(1);
    let item = |random: &mut Rng| {
        let mut tags: Vec<_> =
            (0..random.usize(..4)).map(|_| json!(["a", "b", "ab", "c"][random.usize(..4)])).collect();
        let tags = if random.bool() { tags.pop().unwrap_or_default() } else { tags.into() };
        let members = [("n", json!(random.u8(..10))), ("m", json!(random.u8(..10))), ("tags", tags)];
        members.into_iter().filter(|_| random.u8(..4) > 0).collect::<Value>()
    };
    let all: Vec<Vec<_>> = (0..400).map(|_| (0..random.usize(..4)).map(|_| item(random)).collect()).collect();
    let events: Vec<_> = all.iter().enumerate().map(|(key, items)| json!({ "u": key, "items": items })).collect();
    let role = |(number, (condition, _)): (usize, &Twin)| {
        format!("[[scopes.hit.events]]\nrole = \"r{number}\"\nsource = \"s\"\nmin = 0\nwhere = \"{condition}\"\n")
    };
    let roles: String = twins.iter().enumerate().map(role).collect();
    let (_, found) = replay(&pipeline("\"u\"", "", &(burst("") + &roles)), &events);
    for (key, items) in all.iter().enumerate() {
        for (number, (condition, twin)) in twins.iter().enumerate() {
            let count = &found[&key.to_string()]["counts"][format!("r{number}")];
            assert_eq!(*count == 1, twin(items), "{condition} of {}", json!(items));
        }
    }
}

#[test]
fn an_event_belongs_to_each_of_its_keys_and_counts_once() {
    let many: Vec<_> = (0..1001).collect();
    let keys = [json!(["a", "b", "a", "", null]), json!(["b", 17.0]), json!("17"), json!([]), json!(many)];
    let second =
        "[scopes.other]\nentity = \"e\"\nwindow = { tumbling = \"1h\" }\nevents = [{ role = \"a\", source = \"s\" }]";
    for scopes in [burst(""), burst(second)] {
        let (scratch, found) = replay(&pipeline("\"u\"", "", &scopes), &keys.clone().map(|u| json!({ "u": u })));
        assert_eq!(counts(&found), json!({ "a": 1, "b": 2, "17": 2 }));
        let summary = &scratch.summary("out")["scopes"]["hit"];
        assert_eq!([&summary["admitted"], &summary["unresolved"], &summary["unmatched"]], [3, 2, 0]);
        let reasons = scratch.records("out/dlq.resolution.jsonl").into_iter().filter(|it| it["scope"] == "hit");
        assert_eq!(reasons.map(|it| it["reason"].clone()).collect::<Vec<_>>(), ["no_key", "too_many_keys"]);
        let explained = scratch.run("corrflow explain p.toml --scope hit --entity b --json").expect(0, &[]).stdout;
        assert!(explained.contains("\"0:0\"") && explained.contains("\"0:1\""), "{explained}");
    }
}

#[cfg(feature = "state")]
#[test]
fn a_wrapped_file_with_lists_of_keys_gives_through_kills_what_a_line_for_each_key_gives() {
    let roles = "events = [{ role = \"a\", source = \"s\", where = \"n < 5\" }, { role = \"b\", source = \"s\", where = \"n > 3\" }]";
    let kinds = [
        "window = { tumbling = \"20s\" }",
        "window = { tumbling = \"20s\" }\nemit = \"early\"",
        "window = { sliding = \"20s\", every = \"5s\" }",
        "window = { session = \"6s\" }",
        "window = { before = \"5s\" }",
        "window = \"global\"",
        "operator = \"sequence\"\nwithin = \"20s\"",
    ];
    let scope = |(number, kind)| format!("[scopes.k{number}]\nentity = \"e\"\n{kind}\n{roles}\n");
    let scopes = burst("") + "\n" + &kinds.iter().enumerate().map(scope).collect::<String>();
    let (scratch, random) = (Scratch::new(), &mut Rng::with_seed(2));
    let (mut listed, mut lines) = (Vec::new(), String::new());
    for id in 0..1500 {
        let keys: std::collections::BTreeSet<_> = (0..random.usize(1..5)).map(|_| random.u8(..9)).collect();
        let (time, number) = (1_772_445_600 + id + random.u64(..9), random.u8(..9));
        let event = |key: Value| json!({ "id": id, "t": time, "n": number, "u": key });
        lines.extend(keys.iter().map(|key| format!("{}\n", event(json!(key)))));
        listed.push(event(json!(keys)));
    }
    let source = "event_id = \"id\"\ndedup_window = \"0s\"\narrival = \"t\"";
    scratch.write("a.jsonl", lines);
    scratch.write("a.json", json!({ "r": listed }).to_string());
    scratch.write("lines.toml", pipeline("\"u\"", source, &scopes));
    scratch.write(
        "p.toml",
        pipeline("\"u\"", &format!("{source}\nrecords = \"r\""), &scopes).replace("a.jsonl", "a.json"),
    );
    scratch.edit("p.toml", "[sources", "checkpoint_interval = \"0s\"\n[sources");
    scratch.run("corrflow replay lines.toml --out lines").expect(0, &[]);
    let resumable = "corrflow replay p.toml --out out --state state --workers";
    for workers in [3, 1, 2] {
        let killed = scratch.run(&format!("CORRFLOW_FAULT=small-rounds,after-checkpoint:1 {resumable} {workers}"));
        assert_eq!(killed.status, None, "{}", killed.stderr);
    }
    scratch.run(&format!("{resumable} 2")).expect(0, &["Resuming after"]);
    for (number, kind) in kinds.iter().enumerate() {
        let [mut found, mut expected] = ["out", "lines"].map(|out| {
            let versions = scratch.records(&format!("{out}/correlation.k{number}.jsonl")).into_iter();
            let parts = ["entity", "window", "version", "status", "counts", "evidence", "emitted_at"];
            versions.map(|it| json!(parts.map(|part| &it[part])).to_string()).collect::<Vec<_>>()
        });
        found.sort();
        expected.sort();
        assert!(!found.is_empty() && found == expected, "{kind}");
    }
}

#[test]
fn the_parts_of_a_key_come_from_one_item() {
    let events = [json!({ "h": 1.0, "to": [{ "ip": "a", "port": 22 }, { "ip": "b", "port": 80 }, { "ip": "c" }] })];
    let (_, found) = replay(&pipeline(r#"["h", "to.ip", "to.port"]"#, "", &burst("")), &events);
    assert_eq!(counts(&found), json!({ "1|a|22": 1, "1|b|80": 1 }));
}

#[test]
fn values_take_each_item_and_derived_fields_map_them() {
    let derive = "derive = { cost = \"lines.price * lines.count\", to = \"lower(to)\", bulk = \"lines.count > 2\" }";
    let scope = "values = { total = \"sum($a.cost)\", top = \"max($a.lines.price)\" }\n".to_owned()
        + &burst("distinct = \"to\"\nfields = [\"cost\", \"to\", \"bulk\", \"lines.price\"]");
    let lines = json!([{ "price": 10, "count": 3 }, { "price": 7, "count": 1 }]);
    let events = [json!(["A", "b"]), json!(["B", "a", "a"]), json!("a"), json!(["A"])];
    let (_, found) =
        replay(&pipeline("\"u\"", derive, &scope), &events.map(|to| json!({ "u": 1, "to": to, "lines": lines })));
    assert_eq!((&found["1"]["counts"]["a"], &found["1"]["values"]), (&json!(2), &json!({ "total": 74, "top": 10 })));
    let fields = json!({ "cost": [30, 7], "to": ["a", "b"], "bulk": true, "lines.price": [10, 7] });
    assert_eq!(found["1"]["evidence"][0]["fields"], fields);
}

#[test]
fn a_later_step_can_share_an_item_with_an_earlier_one() {
    let scope = |provided| {
        format!(
            "operator = \"sequence\"\nwithin = \"1m\"\nevents = [{{ role = \"a\", source = \"s\", where = \"k = 'a'\" }}, \
             {{ role = \"b\", source = \"s\", where = \"k = 'b'\", provided = \"{provided}\" }}]"
        )
    };
    let pairs =
        [("x", json!([1, 2]), json!([3, 2])), ("y", json!([1, 2]), json!([3, 4])), ("z", json!(2), json!([2, 2]))];
    let both = |(u, a, b)| [json!({ "u": u, "k": "a", "ip": a }), json!({ "u": u, "k": "b", "ip": b })];
    let events = pairs.map(both).concat();
    for (provided, expected) in [("ip = $a.ip", "x z"), ("ip <> $a.ip", "y"), ("ip + 0 < $a.ip OR ip = 4", "y")] {
        let (_, found) = replay(&pipeline("\"u\"", "", &scope(provided)), &events);
        assert_eq!(found.into_keys().collect::<Vec<_>>().join(" "), expected, "{provided}");
    }
}

#[test]
fn a_list_finds_the_first_row_that_a_table_has() {
    let table = "[tables.bad]\npath = \"bad.jsonl\"\nkey = \"ips\"";
    let scope = "context = { bad = { table = \"bad\", matches = \"seen\" } }\n".to_owned()
        + &burst("where = \"$bad.kinds = 'scan' AND seen <> 'own'\"\nfields = [\"$bad.name\"]");
    let scratch = Scratch::new();
    scratch.write("p.toml", pipeline("\"u\"", table, &scope));
    scratch
        .write("bad.jsonl", r#"[{"ips":["p","q"],"name":"one","kinds":["spam","scan"]},{"ips":"r","kinds":"spam"}]"#);
    let seen = [json!(["o", "q", "r"]), json!(["r", "q"]), json!(["p", "own"]), json!(["o"])];
    write_events(&scratch, &seen.iter().enumerate().map(|(u, it)| json!({ "u": u, "seen": it })).collect::<Vec<_>>());
    scratch.run("corrflow replay p.toml --out out").expect(0, &[]);
    let found = standing(&scratch, "hit");
    assert_eq!((found.len(), &found["0"]["evidence"][0]["fields"]["$bad.name"]), (1, &json!("one")));
}

fn wrapped(numbers: std::ops::Range<usize>) -> String {
    let event = |n| json!({ "t": 1_772_445_600 + n, "u": [format!("a{}", n % 7), format!("b{}", n % 3)], "pad": "-" });
    json!({ "Records": numbers.map(event).collect::<Vec<_>>(), "next": [{ "t": 0 }] }).to_string()
}

#[test]
fn a_wrapper_is_read_or_its_field_is_named() {
    let scratch = Scratch::new();
    scratch.write("a.jsonl", wrapped(0..21));
    scratch.write("p.toml", pipeline("\"u\"", "", &burst("where = \"pad IS NULL\"")));
    scratch.write("piped.toml", pipeline("\"u\"", "", &burst("")).replace("a.jsonl", "-"));
    scratch.run("corrflow replay p.toml --out out").expect(2, &["records = \"Records\""]);
    scratch.run("corrflow replay piped.toml --out out < a.jsonl").expect(2, &["records = \"Records\""]);
    scratch.edit("p.toml", "max_skew", "records = \"Records\"\nnulls = [\"-\"]\nmax_skew");
    scratch.run("corrflow replay p.toml --out out").expect(0, &[]);
    let found = counts(&standing(&scratch, "hit"));
    assert_eq!([&found["a0"], &found["b2"]], [3, 7]);
    scratch.edit("piped.toml", "max_skew", "records = \"Records\"\nmax_skew");
    scratch.run("gzip -c a.jsonl a.jsonl | corrflow replay piped.toml --out piped").expect(0, &[]);
    assert_eq!(scratch.summary("piped")["sources"]["s"]["read"], 42);
}

#[cfg(feature = "state")]
#[test]
fn a_followed_wrapper_resumes_between_its_items() {
    use crate::support::eventually;

    let (scratch, text) = (Scratch::new(), wrapped(0..300) + &wrapped(300..630));
    let scope = "emit = \"early\"\n".to_owned() + &burst("");
    scratch.write("p.toml", pipeline("\"u\"", "records = \"Records\"", &scope));
    let mut written = 0;
    for (end, signal) in
        [(text.len() / 5, "KILL"), (text.len() / 3, "TERM"), (text.len() * 3 / 4, "KILL"), (text.len(), "TERM")]
    {
        scratch.append("a.jsonl", &text[std::mem::replace(&mut written, end)..end]);
        let running = scratch.start("corrflow run p.toml --out out --state state --workers 2");
        let whole = text[..end].matches("\"-\"}").count() as u64;
        let total = |class: char| {
            let own = standing(&scratch, "hit").into_iter().filter(move |(entity, _)| entity.starts_with(class));
            own.map(|(_, it)| it["counts"]["a"].as_u64().unwrap()).sum::<u64>()
        };
        eventually("each event, once for each key", || [total('a'), total('b')] == [whole; 2]);
        running.signal(signal);
        assert!(!running.wait().stderr.contains("panicked"));
    }
    assert_eq!(standing(&scratch, "hit")["b0"]["counts"]["a"], 210);
    assert!(scratch.records("out/dlq.ingest.jsonl").is_empty());
}

#[test]
fn keys_that_look_alike_are_named_with_the_derive_that_joins_them() {
    let pairs = [
        (["Ann", "ann"], "letter case", "lower(u)"),
        (["DE89 3704", "DE893704"], "spaces", "replace(u, ' ', '')"),
        (["db.example.", "db.example"], "a final period", "regexp_extract(u, '(?s)^(.*?)[.]?$', 1)"),
        (["Zo\u{eb}", "Zoe\u{308}"], "Unicode form", "normalize(u)"),
        (["\u{ff21}1\t", "a1"], "Unicode form and surrounding spaces and letter case", "lower(trim(normalize(u)))"),
    ];
    for (keys, difference, call) in pairs {
        let (scratch, derive) = (Scratch::new(), format!("derive = {{ u = \"{call}\" }}"));
        scratch.write("p.toml", pipeline("\"u\"", "", &burst("")));
        write_events(&scratch, &keys.map(|u| json!({ "u": u })));
        scratch.run("corrflow replay p.toml --out apart").expect(0, &[&format!("only by {difference},"), &derive]);
        #[cfg(feature = "state")]
        scratch.start("corrflow run p.toml --out live --state state").until_it_says(&derive).stop();
        scratch.write("p.toml", pipeline("\"u\"", &derive, &burst("")));
        assert!(!scratch.run("corrflow replay p.toml --out out").expect(0, &[]).stderr.contains("differ only"));
        assert_eq!(standing(&scratch, "hit").len(), 1);
    }
}
