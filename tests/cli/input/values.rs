//! Numbers as people write them, values that are none, and nulls that switch a rule off.

use serde_json::{Value, json};

use crate::support::{Ended, Scratch};

const SOURCE: &str = "tick = '20ms'
[sources.s]
path = 'a.csv'
time = 't'
event_id = 'id'
entities = { e = 'u' }
max_skew = '0s'
";

fn scope(name: &str, condition: &str, more: &str) -> String {
    format!(
        "[scopes.{name}]\nentity = 'e'\nwindow = {{ tumbling = '1h' }}\n{more}\n\
         [[scopes.{name}.events]]\nrole = 'hit'\nsource = 's'\nwhere = \"{condition}\"\n"
    )
}

/// `rows` are those of the columns `u`, `kind` and `x`.
fn prepare(pipeline: &str, rows: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    let rows: String =
        rows.iter().enumerate().map(|(id, row)| format!("{id},{},{row}\n", 1_772_445_600 + id)).collect();
    scratch.write("a.csv", format!("id,t,u,kind,x\n{rows}"));
    scratch.write("p.toml", format!("{SOURCE}{pipeline}"));
    scratch
}

fn replay(scratch: &Scratch, words: &[&str]) -> Ended {
    scratch.run("corrflow replay p.toml --out out --overwrite --workers 2").expect(0, words)
}

/// Each correlation's entity, and what is at `pointer` in it.
fn found(scratch: &Scratch, scope: &str, pointer: &str) -> Vec<String> {
    let records = scratch.records(&format!("out/correlation.{scope}.jsonl"));
    let mut found: Vec<_> = records
        .iter()
        .map(|it| format!("{} {}", it["entity"].as_str().unwrap(), it.pointer(pointer).unwrap()))
        .collect();
    found.sort();
    found
}

fn non_numbers(scratch: &Scratch, source: &str) -> Vec<String> {
    let fields = scratch.summary("out")["sources"][source]["not_numbers"].as_array().unwrap().clone();
    fields.iter().map(|it| format!("{} {} {}", it["field"].as_str().unwrap(), it["records"], it["example"])).collect()
}

const TOTAL: &str = "values = { total = 'sum($hit.x)' }\nhaving = 'total >= 1000'";

#[test]
fn amounts_in_any_spelling_add_up_exactly() {
    let rows = [
        "a,k,525.56",
        "a,k,261.65",
        "a,k,212.79",
        "b,k,\"1,250.00\"",
        "b,k, 12 ",
        "b,k,$40",
        "b,k,(30.00)",
        "b,k,12.50-",
    ];
    let scratch = prepare(&(scope("big", "kind = 'k'", TOTAL) + &scope("debit", "x < 0", "")), &rows);
    assert!(!replay(&scratch, &[]).stderr.contains("warning"));
    assert_eq!(found(&scratch, "big", "/values/total"), ["a 1000", "b 1259.5"]);
    assert_eq!(found(&scratch, "debit", "/counts/hit"), ["b 2"]);
}

#[test]
fn what_is_no_number_is_counted_once_wherever_it_is_used_as_one() {
    let sequence = "[scopes.q]\noperator = 'sequence'\nentity = 'e'\nwithin = '1h'\nevents = [\
        { role = 'a', source = 's', where = \"kind = 'k'\" },\
        { role = 'b', source = 's', where = \"kind = 'k'\", provided = 'x > $a.x' }]";
    let deviation = "[scopes.d]\noperator = 'deviation'\nentity = 'e'\nwindow = { tumbling = '1m' }\nhorizon = '1h'\n\
        events = [{ role = 'a', source = 's', where = \"kind = 'k'\", measure = 'sum(x)' }]";
    let pooled = scope("one", "kind = 'k'", TOTAL) + &scope("two", "kind <> 'j' AND x > 1", TOTAL);
    let derived = "derive = { y = \"coalesce(x, 0) * 2\" }\n".to_owned() + &scope("one", "y > 1", "");
    let uses = [
        scope("one", "kind = 'k' AND x > 1", ""),
        scope("one", "kind = 'k' AND trim(x) > 1", ""),
        scope("one", "kind = 'k'", TOTAL),
        pooled,
        sequence.into(),
        deviation.into(),
    ];
    for (pipeline, count) in uses.iter().map(|it| (it, 2)).chain([(&derived, 3)]) {
        let scratch = prepare(pipeline, &["a,k,5", "a,k,N/A", "a,k,", "a,k,12%", "a,j,other"]);
        // A duplicate and a quarantined record are no events.
        scratch.append("a.csv", "1,1772445601,a,k,N/A\n9,never,a,k,N/A\n");
        let said = format!("in {count} records of source `s`, `x` is not a number");
        replay(
            &scratch,
            &[&said, "such as \"N/A\" at partition 0, offset 1", &format!("{count} with no number in `x`")],
        );
        assert_eq!(non_numbers(&scratch, "s"), [format!("x {count} \"N/A\"")], "{pipeline}");
    }
}

#[test]
fn an_ambiguous_amount_is_named_and_the_advice_settles_it() {
    let scratch = prepare(&scope("big", "TRUE", TOTAL), &["a,k,n/a", "a,k,\"1,250\""]);
    replay(&scratch, &["such as \"1,250\"", "can mean 1250 or 1.25", "number(x, '.')"]);
    assert!(found(&scratch, "big", "/values/total").is_empty());
    scratch.edit("p.toml", "max_skew", "nulls = ['n/a']\nderive = { x = \"number(x, '.')\" }\nmax_skew");
    assert!(!replay(&scratch, &[]).stderr.contains("warning"));
    assert_eq!(found(&scratch, "big", "/values/total"), ["a 1250"]);
}

#[test]
fn events_that_an_exception_loses_to_a_null_are_counted_and_explained() {
    let pipeline = scope("one", "kind = 'k' AND x <> 'backup'", "") + &scope("two", "kind = 'k' AND x LIKE 'a%'", "");
    let scratch = prepare(&pipeline, &["a,k,", "a,k,", "a,j,", "a,k,backup", "b,k,ann"]);
    let ended = replay(&scratch, &["role `hit` of scope `one` left out 2 events only because `x` was null"]);
    assert!(!ended.stderr.contains("scope `two` left out"), "{}", ended.stderr);
    for (scope, by_exception) in [("one", 2), ("two", 0)] {
        let expected = json!([{ "role": "hit", "field": "x", "events": 2, "by_exception": by_exception }]);
        assert_eq!(scratch.summary("out")["scopes"][scope]["excluded_by_null"], expected);
    }
    scratch.run("corrflow explain p.toml --scope one --entity a").expect(0, &["only because the test of `x` is null"]);
    for (mended, expected) in
        [("coalesce(x <> 'backup', TRUE)", &["a 2", "b 1"][..]), ("x <> 'backup' AND x IS NOT NULL", &["b 1"])]
    {
        scratch.write("p.toml", SOURCE.to_owned() + &scope("one", &format!("kind = 'k' AND {mended}"), ""));
        assert!(!replay(&scratch, &[]).stderr.contains("null"));
        assert_eq!(found(&scratch, "one", "/counts/hit"), expected);
    }
}

fn with_table(condition: &str, rows: &[&str]) -> Scratch {
    let context = "context.c = { table = 't', matches = 'u' }";
    let scratch = prepare(&(scope("one", condition, context) + "[tables.t]\npath = 't.csv'\nkey = 'u'\n"), rows);
    scratch.write("t.csv", "u,tier,limit\na,,\"1,000.00\"\nb,gold,none\n");
    scratch
}

const OVER_LIMIT: &str = "$c.tier <> 'vip' AND x * 1 > $c.limit";

#[test]
fn the_fields_of_a_table_are_judged_like_an_event_s() {
    let scratch = with_table(OVER_LIMIT, &["a,k,2000", "a,k,5", "b,k,2000"]);
    replay(&scratch, &["left out 1 event only because `$c.tier` was null"]);
    assert_eq!(non_numbers(&scratch, "one.c"), ["limit 1 \"none\""]);
    let scratch = with_table("$c.tier = '' AND x = ''", &["a,k,", "a,k,1", "b,k,", "z,k,"]);
    replay(&scratch, &[]);
    assert_eq!(found(&scratch, "one", "/counts/hit"), ["a 1"]);
}

#[test]
fn empty_text_is_told_from_a_missing_field_in_every_kind_of_condition() {
    let sequence = "[scopes.q]\noperator = 'sequence'\nentity = 'e'\nwithin = '1h'\n\
        events = [{ role = 'a', source = 's' }, { role = 'b', source = 's', provided = \"$a.x = ''\" }]\n";
    let scopes = scope("plain", "x = ''", "") + &scope("derived", "y IN ('', 'z')", "") + sequence;
    let scratch = prepare(&format!("derive = {{ y = 'lower(x)' }}\n{scopes}"), &[]);
    scratch.edit("p.toml", "a.csv", "a.jsonl");
    let values = [("a", json!("")), ("a", json!("sh")), ("b", Value::Null), ("b", json!("sh"))];
    let line = |(id, (u, x))| format!("{}\n", json!({ "id": id, "t": 1_772_445_600 + id, "u": u, "x": x }));
    scratch.write("a.jsonl", (0..).zip(values).map(line).collect::<String>());
    replay(&scratch, &[]);
    assert_eq!(["plain", "derived"].map(|scope| found(&scratch, scope, "/counts/hit")), [["a 1"], ["a 1"]]);
    assert_eq!(found(&scratch, "q", "/counts/b"), ["a 1"]);
}

#[test]
fn spellings_of_an_address_are_one_entity() {
    let rows = ["10.0.0.7,Security,", "::ffff:10.0.0.7,SECURITY,", "2001:0DB8::0:1,security,", "100.0.0.7,security,"];
    let condition = "in_network(u, '10.0.0.0/8', '2001:db8::/32') AND kind ILIKE 'security'";
    let scratch = prepare(&("derive = { u = 'ip(u)' }\n".to_owned() + &scope("one", condition, "")), &rows);
    replay(&scratch, &[]);
    assert_eq!(found(&scratch, "one", "/counts/hit"), ["10.0.0.7 2", "2001:db8::1 1"]);
}

#[cfg(feature = "state")]
#[test]
fn a_live_run_says_so_in_its_status_and_counts_on_after_a_restart() {
    let scratch = with_table(OVER_LIMIT, &["a,k,2000", "b,k,lots"]);
    let status =
        || serde_json::from_str::<Value>(&scratch.run("corrflow status out --json").stdout).unwrap_or_default();
    let has = |events: u64| {
        let status = status();
        let excluded = status["scopes"][0]["excluded_by_null"].as_array().cloned().unwrap_or_default();
        excluded.iter().any(|it| it["field"] == "$c.tier" && it["events"] == events)
    };
    let start = || scratch.start("corrflow run p.toml --out out --state state").until_it_says("running");
    let running = start();
    crate::support::eventually("the excluded event", || has(1));
    let said = ["`x` is not a number", "\"lots\"", "`limit` is not a number", "only because `$c.tier` was null"];
    let shown = scratch.run("corrflow status out").stdout;
    assert!(said.iter().all(|words| shown.contains(words)), "{shown}");
    running.stop().expect(0, &said);
    let running = start();
    scratch.append("a.csv", "2,1772445602,a,k,3000\n");
    crate::support::eventually("the second one", || has(2));
    running.stop().expect(0, &[]);
    assert!(has(2));
    assert_eq!(non_numbers(&scratch, "s"), ["x 1 \"lots\""]);
}

#[cfg(feature = "state")]
#[test]
fn what_release_0_1_made_of_stored_numbers_is_revised() {
    let scratch = Scratch::copy_of("tests/fixtures/format-1-numbers");
    let versions = |scope: &str| {
        let told =
            |it: &Value| format!("{} {} {}", it["version"], it["status"].as_str().unwrap(), it["values"]["total"]);
        scratch.records(&format!("out/correlation.{scope}.jsonl")).iter().map(told).collect::<Vec<_>>().join(", ")
    };
    let running = scratch.start("corrflow run p.toml --out out --state state").until_it_says("running");
    scratch.append("a.csv", "2026-03-02T10:00:10Z,c3,212.79\n");
    crate::support::eventually("the exact sum", || !versions("folded").is_empty());
    scratch.append("a.csv", "2026-03-02T10:15:00Z,c2,1\n");
    crate::support::eventually("the finals", || versions("big").contains("final"));
    running.stop().expect(0, &["Resuming after"]);
    for (scope, expected) in [
        ("folded", "1 provisional 1000"),
        ("big", "1 provisional 1255, 2 final 1255"),
        ("big_closed", "1 confirmed 1255, 2 final 1255"),
        ("small", "1 provisional 5, 2 retracted null"),
        ("small_closed", "1 confirmed 5, 2 retracted null"),
        ("rising", "1 confirmed null, 2 final null"),
        ("falling", "1 confirmed null, 2 retracted null"),
    ] {
        assert_eq!(versions(scope), expected, "{scope}");
    }
    for scope in ["small", "small_closed", "falling"] {
        let records = scratch.records(&format!("out/correlation.{scope}.jsonl"));
        assert_eq!((&records[0]["id"], &records[0]["window"]), (&records[1]["id"], &records[1]["window"]), "{scope}");
    }
}
