//! Files as people save them, and rules that cannot run.

use serde_json::json;

use super::{matches, prepare, replay, rule, versions};

const PLAIN: &str = "s: {f: 1}, condition: s";

#[test]
fn files_are_read_as_people_save_them() {
    let block = |name: &str| {
        format!(
            "# note\ntitle: T\nname: {name}\nlogsource:\n  product: app\ndetection:\n  s:\n    f: 1\n  condition: >\n    s\n"
        )
    };
    let scratch =
        prepare(&format!("%YAML 1.2\n---\n{}...\n---\n---\n# nothing\n", block("marks")), &[json!({ "f": 1 })]);
    scratch
        .write("rules/windows.YML", format!("\u{feff}{}---\r\n{}", block("bom"), block("crlf")).replace('\n', "\r\n"));
    let wide = format!("\u{feff}{}", block("wide"));
    scratch.write("rules/wide.yaml", Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes)));
    scratch.write("rules/anchor.yml", rule("anchor", "t: &t {f: 1}, s: {<<: *t, g: null}, condition: s"));
    scratch.write(
        "rules/shared.yml",
        "action: global\ntitle: T\nlogsource: {product: app}\ndetection: {condition: s}\n---\n\
         detection: {s: {f: 2}}\n---\naction: repeat\ndetection: {s: {f: 1}}\n",
    );
    scratch.write("rules/workflow.yml", "name: tests\non: [push]\n");
    let found = Vec::from_iter(matches(&replay(&scratch)).into_keys());
    assert_eq!(found, ["anchor", "bom", "crlf", "marks", "shared-2", "wide"]);
}

#[test]
fn a_rule_that_cannot_run_is_named_and_stops_no_other() {
    let counting = |name: &str, rest: &str| format!("---\ntitle: Rule {name}\nname: {name}\ncorrelation: {{{rest}}}\n");
    let count_of = |name, rules| {
        counting(name, &format!("type: event_count, rules: [{rules}], timespan: 1m, condition: {{gte: 2}}"))
    };
    let faulty = [
        ("---\ntitle: Rule tab\ndetection:\n\ts: 1\n".to_owned(), "has a tab"),
        (rule("twice", "s: {f: 1, f: 2}, condition: s"), "`f` stands twice"),
        (rule("modifier", "s: {f|near: 1}, condition: s"), "near"),
        (rule("clash", "s: {f|cidr|contains: 1}, condition: s"), "do not go together"),
        (rule("regex", "s: {f|re: '(?=a)'}, condition: s"), "look-around"),
        (rule("network", "s: {f|cidr: ten}, condition: s"), "is not a network"),
        (rule("nested", "s: {f: {g: 1}}, condition: s"), "a value is a map"),
        (rule("empty", "s: , condition: s"), "neither a field nor a keyword"),
        (rule("list", "s: {f|expand: '%admins%'}, condition: s"), "add `admins` to [lists]"),
        (rule("unknown", "s: {f: 1}, condition: s and all of t*"), "names `t*`"),
        (rule("old", "s: {f: 1}, condition: s | count() > 5"), "write a correlation rule"),
        (rule("deep", &format!("s: {{f: 1}}, condition: {}s", "not (".repeat(9_000))), "deep"),
        (rule("tall", &format!("s: {}{}, condition: s", "[".repeat(500), "]".repeat(500))), "is not YAML"),
        (rule("elsewhere", PLAIN).replace("app", "okta"), "no input for the log source: product okta"),
        (rule("retired", PLAIN) + "status: deprecated\n", "deprecated"),
        (count_of("dangling", "good, nobody"), "the id or name `nobody`"),
        (count_of("circle", "circle"), "in a circle"),
        (count_of("after", "regex"), "`regex` is left out"),
        (count_of("unfed", "elsewhere"), "product okta"),
        (count_of("never", "good").replace("gte: 2", "lt: 1"), "no span with an event"),
        (count_of("endless", "good").replace("1m", "99999999999y"), "timespan"),
        (count_of("slip", "good").replace("timespan", "group_by: f, timespan"), "did you mean `group-by`?"),
    ];
    let rules = String::from_iter(faulty.iter().map(|(text, _)| text.as_str())) + &rule("good", PLAIN);
    let scratch = prepare(&rules, &[json!({ "f": 1 })]);
    let listing = scratch.run("corrflow validate p.toml --all").expect(0, &["1 scope"]).stdout;
    for ((text, words), line) in faulty.iter().zip(listing.lines()) {
        let title = text.lines().nth(1).unwrap().strip_prefix("title: ").unwrap();
        assert!(line.contains("rules/rules.yml:") && line.contains(title) && line.contains(words), "{words}: {line}");
    }
    scratch.run("corrflow replay p.toml --out out").expect(0, &["1 Sigma rule loaded, 22 left out", "Rule elsewhere"]);
    assert_eq!(json!(matches(&versions(&scratch))), json!({ "good": [0] }));
    scratch.write("rules/rules.yml", &faulty[4].0);
    scratch.run("corrflow validate p.toml").expect(2, &["none of the Sigma rules can run", "Rule regex"]);
}

#[test]
fn thousands_of_rules_without_input_take_a_few_lines() {
    let unfed =
        (0..2_000).map(|number| rule(&format!("r{number}"), PLAIN).replace("app", &format!("p{}", number % 50)));
    let scratch = prepare(&(String::from_iter(unfed) + &rule("good", PLAIN)), &[]);
    let said =
        scratch.run("corrflow validate p.toml").expect(0, &["2,000 rules", "40 rules: product p0", "--all"]).stderr;
    assert!(said.lines().count() < 10, "{said}");
}

#[test]
fn copies_run_once_and_references_prefer_their_own_file() {
    let with_id = |value| {
        format!("title: T\nid: one\nlogsource: {{product: app}}\ndetection: {{s: {{f: {value}}}, condition: s}}\n")
    };
    let pair = |name, value| {
        rule("part", &format!("s: {{f: {value}}}, condition: s"))
            + &format!("---\nname: {name}\ncorrelation: {{type: temporal, rules: [part], timespan: 1m}}\n")
    };
    let scratch = prepare(&with_id(1), &[json!({ "f": 1 }), json!({ "f": 2 })]);
    scratch.write("rules/x/copy.yml", with_id(1));
    scratch.write("rules/x/rules.yml", with_id(2));
    scratch.write("rules/y.yml", pair("y", 1));
    scratch.write("rules/z.yml", pair("z", 2));
    scratch
        .run("corrflow replay p.toml --out out --scope 'rules*' --scope y --scope z")
        .expect(0, &["has the same id", "a copy of"]);
    let finals = Vec::from_iter(versions(&scratch).into_iter().filter(|it| it["status"] == "final"));
    assert_eq!(json!(matches(&finals)), json!({ "rules-one": [0], "rules-one-2": [1], "y": [0], "z": [1] }));
}

#[test]
fn a_pipeline_can_exclude_rules_and_their_parts_stay_silent() {
    let with_level = |(name, level)| rule(name, PLAIN) + &format!("level: {level}\n");
    let rules = [("minor", "low"), ("noisy_1", "high"), ("kept", "medium")].map(with_level).concat()
        + &rule("part", PLAIN)
        + "---\nname: noisy_2\ncorrelation: {type: temporal, rules: [part], timespan: 1m}\n"
        + &rule("half", PLAIN)
        + &rule("other_half", PLAIN).replace("app", "okta")
        + "---\nname: whole\ncorrelation: {type: temporal, rules: [half, other_half], timespan: 1m}\n";
    let scratch = prepare(&rules, &[json!({ "f": 1 })]);
    scratch.append("p.toml", "[sigma]\nmin_severity = 'medium'\nexclude = ['noisy_*']\n");
    scratch.run("corrflow replay p.toml --out out").expect(0, &["excluded: 3 rules", "is left out: 2 rules"]);
    assert_eq!(json!(matches(&versions(&scratch))), json!({ "kept": [0] }));
}
