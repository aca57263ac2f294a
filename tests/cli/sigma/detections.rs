//! What detection rules and filters match.

use serde_json::{Value, json};

use super::{matches, prepare, replay, rule};

/// Each case is a selection, the values of `f` that it matches, and some that it does not.
fn separates(cases: &[(&str, Value, Value)]) {
    let (mut rules, mut events, mut expected) = (String::new(), Vec::new(), Vec::new());
    for (case, (selection, matching, others)) in cases.iter().enumerate() {
        rules += &rule(&format!("r{case}"), &format!("s: {selection}, own: {{case: {case}}}, condition: own and s"));
        let event = |value: &Value| match value {
            Value::Object(fields) => {
                Value::Object(fields.clone().into_iter().chain([("case".into(), case.into())]).collect())
            }
            value => json!({ "case": case, "f": value }),
        };
        let first = events.len() as u64;
        events.extend(matching.as_array().unwrap().iter().map(event));
        expected.push(Vec::from_iter(first..events.len() as u64));
        events.extend(others.as_array().unwrap().iter().map(event));
    }
    let scratch = prepare(&rules, &events);
    scratch.append("p.toml", "[lists]\nadmins = ['root', 'adm_*']\nports = [22, 3389]\nhome_nets = ['10.0.0.0/8']\n");
    let mut found = matches(&replay(&scratch));
    for (case, expected) in expected.into_iter().enumerate() {
        assert_eq!(found.remove(&format!("r{case}")).unwrap_or_default(), expected, "{}", cases[case].0);
    }
}

#[test]
fn values_wildcards_and_escapes() {
    separates(&[
        ("{f: Cmd.EXE}", json!(["cmd.exe", ["x", "CMD.exe"]]), json!(["cmd.exe ", "cmdxexe", null, {}])),
        ("{f: ÄRGER}", json!(["ärger"]), json!(["arger"])),
        ("{f: 'a?c*'}", json!(["abc", "aéc\nd"]), json!(["ac", "xabc"])),
        (r"{f: 'a\*\?'}", json!(["a*?"]), json!(["abc", r"a\bc"])),
        (r"{f: 'c:\w\\x\\*'}", json!([r"C:\w\x\y"]), json!([r"c:\w\\x\y", r"c:\w\x*"])),
        (r"{f: 'a\\\*'}", json!([r"a\*"]), json!([r"a\b"])),
        (r"{f: ['\\\a', '\\\\b']}", json!([r"\\a", r"\\b"]), json!([r"\a", r"\b"])),
        (r"{f|contains: '\t\'}", json!([r"c:\t\x"]), json!([r"c:\t*"])),
        ("{f: '%a_'}", json!(["%a_"]), json!(["xab"])),
        ("{f: 7}", json!([7, "7"]), json!([70, "07"])),
        ("{f: 0x10}", json!(["0x10", 16]), json!([10])),
        ("{f: 1.10}", json!(["1.10", 1.1]), json!([1.11])),
        ("{f|contains: 123e45}", json!(["x123E45"]), json!(["1.23e47"])),
        ("{f: 123456789012345678901234}", json!(["123456789012345678901234"]), json!(["123456789012345678901235"])),
        ("{f: true}", json!([true, "True"]), json!([false, 1])),
        ("{f: null}", json!([null, {}]), json!(["", "null"])),
        ("{f: ''}", json!([""]), json!([null, {}, " "])),
        ("{f: '*'}", json!(["", "a"]), json!([null, {}])),
        ("{f.g: 1, h: 2}", json!([{ "f": { "g": 1 }, "h": 2 }, { "f.g": 1, "h": 2 }]), json!([{ "h": 2 }])),
        ("[{f: a}, {g: b}]", json!(["a", { "g": "b" }]), json!(["b"])),
        ("[evil, 'b*d one']", json!(["so EVIL", { "g": { "h": ["a bad one!"] } }]), json!([{ "evil": 1 }, "bad"])),
        ("{'|all': [one, two]}", json!(["two one", { "f": "one", "g": "two" }]), json!(["one"])),
    ]);
}

#[test]
fn every_modifier() {
    separates(&[
        ("{f|startswith: ab}", json!(["ABc"]), json!(["cab"])),
        ("{f|endswith: [ab, cd]}", json!(["xAB", "cd"]), json!(["abx"])),
        ("{f|contains|all: [a, b]}", json!(["b a"]), json!(["a"])),
        ("{f|contains|cased: Ab}", json!(["xAb"]), json!(["xab"])),
        ("{f|exists: true}", json!(["", null]), json!([{}])),
        ("{f|exists: false}", json!([{}]), json!(["", null])),
        ("{f|neq: [a, 2]}", json!(["b", {}]), json!(["A", 2])),
        ("{f|contains|windash: ' -no-x'}", json!(["p /no-x", "p –no-x", "p ―NO-x"]), json!(["p -no/x", "p +no-x"])),
        ("{f|windash: '-a -b /c -d (e)'}", json!(["/A —b -c -d (e)"]), json!(["-a -b -c +d (e)", "-a -b -c -d (e) "])),
        (r"{f|re: '^a\d{2}$'}", json!(["a12", "a12\n"]), json!(["A12", "a123"])),
        ("{f|re|i: 'b+'}", json!(["aBc"]), json!(["a"])),
        ("{f|re|m: '^b$'}", json!(["a\nb\nc"]), json!(["ab"])),
        ("{f|re|s: 'a.b'}", json!(["a\nb"]), json!(["ab"])),
        (r"{f|re: '\<a\>{x}[\w-.][[&&]'}", json!(["<a>{x}-[", "<a>{x}.&"]), json!(["a{x}-["])),
        ("{f|base64: abc}", json!(["YWJj"]), json!(["abc"])),
        (
            "{f|base64offset|contains: secret}",
            json!(["c2VjcmV0IQ==", "IXNlY3JldCE=", "ISFzZWNyZXQh"]),
            json!(["c2VjcmFz"]),
        ),
        ("{f|wide|base64: cmd}", json!(["YwBtAGQA"]), json!(["Y21k"])),
        ("{f|utf16le|base64offset|contains: é€}", json!(["eADpAKwgeAA="]), json!(["eABlAKwgeAA="])),
        ("{f|utf16be|base64: cmd}", json!(["AGMAbQBk"]), json!(["YwBtAGQA"])),
        ("{f|utf16|base64: cmd}", json!(["//5jAG0AZAA="]), json!(["YwBtAGQA"])),
        ("{f|wide|contains: ab}", json!(["a\0b\0"]), json!(["ab"])),
        ("{f|gt: 5}", json!([6, "5.5", "0x10"]), json!([5, "x", {}])),
        ("{f|gte: 5, f|lt: 7.5}", json!([5, 7]), json!([4, 7.5])),
        ("{f|lte: -1}", json!([-1]), json!([0])),
        ("{f|minute: 5, f|hour: 23}", json!(["2026-03-02T23:05:00+02:00"]), json!(["2026-03-02T21:05:00Z"])),
        ("{f|day: 2, f|week: 10, f|month: 3, f|year: 2026}", json!(["2026-03-02 00:00:00"]), json!(["2025-03-02"])),
        ("{f|hour|gte: 22}", json!(["2026-03-02T22:00:00Z"]), json!(["2026-03-02T21:59:59Z"])),
        ("{f|cidr: [10.0.0.0/8, 'fe80::/10']}", json!(["10.1.2.3", "FE80::1"]), json!(["110.0.0.1", "ten"])),
        ("{f|fieldref: g}", json!([{ "f": "a", "g": "A" }]), json!([{ "f": "a", "g": "b" }, "g", {}])),
        ("{f|fieldref|neq: g}", json!([{ "f": "a", "g": "b" }]), json!([{ "f": "a", "g": "a" }])),
        ("{f|fieldref|endswith: g}", json!([{ "f": "ab", "g": "b" }]), json!([{ "f": "ab", "g": "a" }])),
        ("{f|expand: '%admins%'}", json!(["ROOT", "adm_1"]), json!(["%admins%"])),
        (r"{f|expand: '\%%admins%:%ports%'}", json!(["%root:22"]), json!(["root:22", "%root:23"])),
        ("{f|cidr|expand: '%home-nets%'}", json!(["10.0.0.1"]), json!(["11.0.0.1"])),
    ]);
}

#[test]
fn conditions_have_two_values() {
    let conditions = [
        ("not s_a", vec![0, 2, 4]),
        ("s_a or s_b and _c", vec![1, 3]),
        ("(s_a OR s_b) AND NOT _c", vec![1, 2, 3]),
        ("1 of them", vec![1, 2, 3]),
        ("all of them", vec![3]),
        ("1 of _*", vec![4]),
        ("all of *_*", vec![3]),
        ("s_b and not 1 of filter*", vec![2, 3]),
        ("[all of s*, _c]", vec![3, 4]),
    ];
    let of_condition = |(case, (condition, _)): (usize, &(&str, _))| {
        rule(&format!("r{case}"), &format!("s_a: {{a: 1}}, s_b: {{b: 1}}, _c: {{c: 1}}, condition: {condition}"))
    };
    let events = [json!({}), json!({ "a": 1 }), json!({ "b": 1 }), json!({ "a": 1, "b": 1 }), json!({ "c": 1 })];
    let found =
        matches(&replay(&prepare(&String::from_iter(conditions.iter().enumerate().map(of_condition)), &events)));
    for (case, (condition, expected)) in conditions.iter().enumerate() {
        assert_eq!(&found[&format!("r{case}")], expected, "{condition}");
    }
}

#[test]
fn an_alert_has_its_rule_and_its_evidence_with_or_without_a_host() {
    let rules = "title: Root login\nid: 5D1C9A70-0000-4000-8000-000000000001\nlevel: informational\nauthor: Ann\n\
                 tags: [attack.t1078]\nreferences: https://example.com/a\nfields: [ip]\n\
                 logsource: {product: App, service: login}\ndetection: {s: {user: root}, condition: s}\n";
    let login = json!({ "kind": "login", "user": "root", "ip": "10.0.0.1", "other": 1, "host": "h1" });
    let late = json!({ "kind": "login", "user": "root", "at": 0, "seen": 900_000 });
    let alerts = replay(&prepare(rules, &[login, json!({ "kind": "job", "user": "root", "at": 800_000 }), late]));
    let shown = |it: &Value| json!([it["scope"], it["status"], it["entity"], it["evidence"][0]["fields"]]);
    assert_eq!(
        Value::from_iter(alerts.iter().map(shown)),
        json!([
            ["rules-5d1c9a70", "final", "h1", { "ip": "10.0.0.1", "user": "root", "n": 0 }],
            ["rules-5d1c9a70", "final", "", { "ip": null, "user": "root", "n": 2 }],
        ])
    );
    assert_eq!(
        alerts[0]["rule"],
        json!({
            "id": "5D1C9A70-0000-4000-8000-000000000001", "title": "Root login", "severity": "info", "author": "Ann",
            "tags": ["attack.t1078"], "references": ["https://example.com/a"],
        })
    );
}

#[test]
fn a_filter_drops_what_its_selections_describe() {
    let filter = |name: &str, logsource: &str, rules: &str, condition: &str| {
        format!(
            "---\ntitle: {name}\nlogsource: {{product: {logsource}}}\n\
             filter: {{rules: {rules}, s: {{user: {name}}}, condition: {condition}}}\n"
        )
    };
    let all = ["one", "two"].map(|name| rule(name, "s: {user: '*'}, condition: all of them")).concat();
    let scratch = prepare(&all, &["ann", "bob", "cy", "di"].map(|user| json!({ "user": user })));
    let filters =
        [filter("ann", "app", "[one]", "not s"), filter("bob", "app", "two", "s"), filter("cy", "app", "any", "not s")];
    scratch.write("rules/filters.yml", filters.concat() + &filter("di", "other", "any", "not s"));
    scratch
        .run("corrflow replay p.toml --out out")
        .expect(0, &["this filter drops", "no included detection rule of product other"]);
    assert_eq!(json!(matches(&super::versions(&scratch))), json!({ "one": [1, 3], "two": [0, 3] }));
}

#[test]
fn a_field_that_a_log_lacks_never_helps_a_rule_to_match() {
    let windows =
        |name, detection| rule(name, detection).replace("product: app", "product: windows, category: process_creation");
    let rules = windows("either", r"a: {Image|endswith: '\x.exe'}, b: {OriginalFileName: x.exe}, condition: a or b")
        + &windows("renamed", r"a: {Image|endswith: '\x.exe'}, b: {OriginalFileName: x.exe}, condition: a and not b");
    let scratch = prepare(&rules, &[]);
    scratch.edit("p.toml", "logsource = \"app\"", "logsource = \"windows\"");
    scratch.edit("p.toml", "log.jsonl", "log.csv");
    scratch.write(
        "log.csv",
        "n,at,seen,Channel,EventID,Image,NewProcessName\n\
         0,1,1,Microsoft-Windows-Sysmon/Operational,1,c:\\x.exe,\n1,2,2,Security,4688,,c:\\x.exe\n2,3,3,Security,1,c:\\x.exe,\n",
    );
    let ended = scratch.run("corrflow replay p.toml --out out").expect(0, &[]);
    assert!(!ended.stderr.contains("OriginalFileName"), "{}", ended.stderr);
    let shown = |it: &Value| json!([it["scope"], it["evidence"][0]["id"], it["evidence"][0]["fields"]["Image"]]);
    assert_eq!(
        Value::from_iter(super::versions(&scratch).iter().map(shown)),
        json!([["either", "0", r"c:\x.exe"], ["either", "1", r"c:\x.exe"], ["renamed", "0", r"c:\x.exe"]])
    );
}

#[test]
fn explain_names_the_selection_that_failed() {
    let rules = rule(
        "r",
        "main: {user: root, ip|cidr: 10.0.0.0/8}, ok: {via: vpn}, odd: {via: x}, condition: main and not (ok or odd)",
    );
    let login = |ip, via| json!({ "host": "h", "kind": "login", "user": "root", "ip": ip, "via": via });
    let events = [login("11.0.0.1", "ssh"), login("10.0.0.1", "vpn"), json!({ "host": "h" })];
    let scratch = prepare(&rules.replace("product: app}", "product: app, service: login}\nid: r-1"), &events);
    let words = [
        "`main` failed",
        "main: it is false that ip is in '10.0.0.0/8'; the value is \"11.0.0.1\"",
        "`ok` excludes it",
        "is not of the rule's log source",
        "kind is 'login'; the value is null",
    ];
    let text = scratch.run("corrflow explain p.toml --scope r-1 --entity h").expect(0, &words).stdout;
    assert!(!text.contains("odd") && !text.contains("user is"), "{text}");
    let json = scratch.run("corrflow explain p.toml --entity h --json").expect(0, &[]).stdout;
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["records"][1]["selections"][0]["selection"], "ok");
}
