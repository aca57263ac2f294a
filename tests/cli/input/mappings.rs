//! Mappings as defaults for a source, and the keys `fields` and `prefixes`. `commands/scan` tests what they supply.

use serde_json::json;

use crate::support::Scratch;

const PIPELINE: &str = "include = ['mine.toml']
[sources.s]
logsource = 'mine'
path = 'log'
max_skew = '1s'
[scopes.all]
entity = 'host'
window = 'global'
events = [{ role = 'e', source = 's', fields = ['user'] }]
";

fn with_mapping(mapping: &str, log: &str) -> Scratch {
    let scratch = Scratch::new();
    [("p.toml", PIPELINE), ("mine.toml", mapping), ("log", log)].iter().for_each(|it| scratch.write(it.0, it.1));
    scratch
}

#[test]
fn a_field_is_the_first_of_its_paths_that_a_record_has() {
    let mapping = "[logsources.mine]\ntime = 't'\nhost = 'h'\nprefixes = 'data'\nfields = { user = ['a', 'b.c'] }";
    let records =
        [json!({ "a": "1", "b": { "c": "no" } }), json!({ "b": { "c": "2" } }), json!({ "data": { "a": "3" } })];
    let line = |record: &serde_json::Value| format!("{{\"t\":1,\"h\":\"pc\",{}\n", &record.to_string()[1..]);
    let scratch = with_mapping(mapping, &records.iter().map(line).collect::<String>());
    scratch.run("corrflow replay p.toml --out out").expect(0, &[]);
    let last = scratch.records("out/correlation.all.jsonl").pop().unwrap();
    let users: Vec<_> = last["evidence"].as_array().unwrap().iter().map(|it| &it["fields"]["user"]).collect();
    assert_eq!(users, ["1", "2", "3"]);
}

#[test]
fn a_source_overrides_its_mapping_and_a_mapping_the_one_it_extends() {
    let mapping = "[logsources.mine]\nextends = 'syslog'\ntime_zone = 'Asia/Tokyo'\nhost = 'src_ip'";
    let log =
        "Mar  2 10:00:00 web sshd[1]: Failed password for invalid user x from 6.6.6.6 from 192.0.2.7 port 22 ssh2\n";
    let scratch = with_mapping(mapping, log);
    scratch.edit("p.toml", "path =", "year = 2026\ntime_zone = 'Europe/Paris'\npath =");
    let words = [r#""entity":"192.0.2.7""#, r#""time":"2026-03-02T09:00:00Z","fields":{"user":"x"}"#];
    scratch.run("corrflow replay p.toml").expect(0, &words);
}

#[test]
fn every_shipped_mapping_is_valid() {
    let scratch = with_mapping("", "");
    let known = scratch.run("corrflow validate p.toml").expect(2, &["there is no mapping `mine`"]).stderr;
    assert_eq!(known.matches("error").count(), 2, "{known}");
    for name in
        "windows windows-nested windows-bare sysmon-linux syslog journald auditd cloudtrail access-log w3c".split(' ')
    {
        scratch.write("p.toml", PIPELINE.replace("'mine'", &format!("'{name}'")).replace("'user'", ""));
        scratch.run("corrflow validate p.toml").expect(0, &[]);
    }
}

#[test]
fn a_faulty_mapping_is_shown_where_it_is_written() {
    for (mapping, words) in [
        ("extends = 'windos'", ["mine.toml:2", "did you mean `windows`"]),
        ("extends = 'other'\n[logsources.other]\nextends = 'mine'", ["mine.toml:", "in a circle"]),
        ("extends = 'windows'\nsupplies = [{ catgory = 'x' }]", ["mine.toml:3", "did you mean `category`"]),
        ("extends = 'windows'\nsupplies = [{ when = { a.b = 1 } }]", ["mine.toml:3", "quotes around a dotted name"]),
        ("extends = 'windows'\nformat = 'xml'", ["mine.toml:3", "logsources.mine.format"]),
    ] {
        let scratch = with_mapping(&format!("[logsources.mine]\n{mapping}"), "");
        scratch.run("corrflow validate p.toml").expect(2, &words);
    }
}
