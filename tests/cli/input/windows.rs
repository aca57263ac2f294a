//! Windows events: EVTX files, and the JSON that tools make of them.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::evtx::{self, CHUNK_BYTES, CHUNK_HEADER_BYTES, Element, HEADER_BYTES};

const TIME: &str = "2026-03-02T10:00:00Z";

/// A pipeline whose one correlation shows these fields of every event.
fn showing(logsource: &str, path: &str, fields: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    let source = format!("[sources.s]\nlogsource = {logsource:?}\npath = {path:?}\nmax_skew = 'unbounded'\n");
    let scope = "[scopes.all]\nentity = 'host'\nwindow = 'global'\nemit = 'final'\nmax_evidence = 100\n";
    scratch.write("p.toml", format!("{source}{scope}events = [{{ role = 'e', source = 's', fields = {fields:?} }}]"));
    scratch
}

fn shown(scratch: &Scratch) -> Vec<Value> {
    scratch.run("corrflow replay p.toml --out out --overwrite").expect(0, &[]);
    let records = scratch.records("out/correlation.all.jsonl");
    assert!(records.iter().all(|record| record["entity"] == "pc-1"), "{records:?}");
    records.iter().flat_map(|it| it["evidence"].as_array().unwrap()).map(|it| it["fields"].clone()).collect()
}

fn logon(user: &str) -> Element {
    evtx::event("Security", 4625, TIME, &[("TargetUserName", user)])
}

fn users(scratch: &Scratch) -> String {
    shown(scratch).iter().map(|fields| fields["TargetUserName"].as_str().unwrap()).collect()
}

#[test]
fn every_tool_s_json_gives_the_same_fields() {
    let guid = "0cce9210-69ae-11d9-bed3-505054503030";
    let (provider, created) = (json!({ "Name": "P" }), json!({ "SystemTime": TIME }));
    let named = |key: &str| json!([{ key: "User", "#text": "ann" }, { key: "RuleGuid", "#text": guid }]);
    let data = json!({ "User": "ann", "RuleGuid": format!("{{{guid}}}") });
    let inside = json!({ "Provider": { "#attributes": provider }, "TimeCreated": { "#attributes": created },
        "EventID": { "#attributes": { "Qualifiers": 0 }, "#text": 7 }, "Channel": "C", "Computer": "pc-1" });
    let beside = json!({ "Provider_attributes": provider, "TimeCreated_attributes": created, "EventID": 7,
        "EventID_attributes": { "Qualifiers": 0 }, "Channel": "C", "Computer": "pc-1" });
    let shapes = [
        json!({ "Event": { "System": inside, "EventData": { "User": "ann", "RuleGuid": guid } } }),
        json!({ "Event_attributes": {}, "Event": { "EventData": data, "System": beside } }),
        json!({ "Event": { "System": inside, "UserData": { "Any_attributes": {}, "Any": data } } }),
        json!({ "Event": { "System": beside, "EventData": { "Data": named("@Name") } } }),
        json!({ "EventId": 7, "Provider": "P", "Channel": "C", "Computer": "pc-1", "TimeCreated": TIME,
            "Payload": json!({ "EventData": { "Data": named("@Name") } }).to_string() }),
        json!({ "@timestamp": TIME, "host": { "name": "collector" }, "winlog": { "event_id": 7, "channel": "C",
            "provider_name": "P", "computer_name": "pc-1", "event_data": data } }),
        json!({ "@timestamp": TIME, "event_id": 7, "log_name": "C", "source_name": "P", "computer_name": "pc-1",
            "event_data": data }),
        json!({ "EventTime": TIME, "EventID": 7, "Channel": "C", "SourceName": "P", "Hostname": "pc-1", "User": "ann",
            "RuleGuid": data["RuleGuid"] }),
    ];
    let expected =
        json!({ "EventID": 7, "Channel": "C", "Provider_Name": "P", "User": "ann", "RuleGuid": data["RuleGuid"] });
    let scratch = showing("windows-nested", "e.json", &["EventID", "Channel", "Provider_Name", "User", "RuleGuid"]);
    for text in [shapes.each_ref().map(|it| format!("{it}\n")), shapes.each_ref().map(|it| format!("{it:#}"))] {
        scratch.write("e.json", text.concat());
        assert_eq!(shown(&scratch), vec![expected.clone(); shapes.len()]);
    }
}

#[test]
fn unnamed_data_is_a_list_and_data_cannot_pass_for_the_channel() {
    let scratch = showing("windows", "e.evtx", &["Data", "Channel", "EventData_Channel"]);
    let events = [&[("", "a"), ("", "é\n")][..], &[("", "one")], &[("Channel", "Security")]];
    scratch.write("e.evtx", evtx::file(&[&events.map(|data| evtx::event("System", 104, TIME, data))]));
    let fields = |data: Value, own: Value| json!({ "Data": data, "Channel": "System", "EventData_Channel": own });
    let none = || Value::Null;
    let expected =
        [fields(json!(["a", "é\n"]), none()), fields("one".into(), none()), fields(none(), "Security".into())];
    assert_eq!(shown(&scratch), expected);
}

#[test]
fn an_evtx_file_is_read_under_any_name_and_compressed() {
    let scratch = showing("windows", "log*", &["TargetUserName"]);
    let unused_chunk = vec![0; CHUNK_BYTES];
    scratch.write("a", [evtx::file(&[&[logon("a"), logon("b")], &[logon("c")]]), unused_chunk].concat());
    scratch.run("cp a log.EVTX; gzip -c a > log.evtx.gz; cp a log3").expect(0, &[]);
    assert_eq!(users(&scratch), "abcabcabc");
    assert!(scratch.records("out/dlq.ingest.jsonl").is_empty());
}

#[test]
fn damage_is_quarantined_and_the_rest_is_read() {
    let scratch = showing("windows", "e.evtx", &["TargetUserName"]);
    let whole = evtx::file(&[&[logon("a"), logon("b")], &[logon("c")], &[logon("d"), logon("e")]]);
    let [first, second, third] = [0, 1, 2].map(|chunk| HEADER_BYTES + chunk * CHUNK_BYTES);
    let with = |at: usize| [&whole[..at], b"\xff\xff", &whole[at + 2..]].concat();
    let record = usize::from(u16::from_le_bytes([4, 5].map(|at| whole[first + CHUNK_HEADER_BYTES + at])));
    for (file, left, place) in [
        (with(second), "abde", second),
        (with(first + CHUNK_HEADER_BYTES), "bcde", first),
        (with(first + CHUNK_HEADER_BYTES + 28), "bcde", first),
        ([&whole[..second], &[0; CHUNK_BYTES], &whole[third..]].concat(), "abde", second),
        ([&whole[..third + CHUNK_HEADER_BYTES + record], &[0; CHUNK_BYTES]].concat(), "abcd", third),
        (whole[..third].to_vec(), "abc", third),
    ] {
        scratch.write("e.evtx", file);
        assert_eq!(users(&scratch), left);
        let [fault] = &scratch.records("out/dlq.ingest.jsonl")[..] else { panic!("not one fault for {left}") };
        assert!(fault["message"].as_str().unwrap().contains("EVTX file is damaged"), "{fault}");
        assert!(fault["raw"].as_str().unwrap().contains(&format!("at byte {place}")), "{fault}");
    }
}

#[test]
fn no_damage_stops_a_replay() {
    let scratch = showing("windows", "*.evtx", &["TargetUserName"]);
    let (whole, mut random) = (evtx::file(&[&[logon("a"), logon("b")], &[logon("c")]]), fastrand::Rng::with_seed(1));
    for number in 0..200 {
        let mut file = whole.clone();
        (0..=number % 5).for_each(|_| file[HEADER_BYTES + random.usize(..1500)] = random.u8(..));
        scratch.write(&format!("{number}.evtx"), file);
    }
    scratch.edit("p.toml", "source = 's'", "source = 's', where = \"TargetUserName = 'c'\"");
    scratch.run("corrflow replay p.toml --out out").expect(0, &[]);
    assert_eq!(scratch.summary("out")["scopes"]["all"]["admitted"], 200);
}

#[test]
fn what_cannot_be_read_as_evtx_is_refused() {
    let scratch = showing("windows", "e.evtx", &["TargetUserName"]);
    scratch.write("e.evtx", evtx::file(&[&[logon("a")]]));
    scratch.run("corrflow run p.toml --out out --state state").expect(2, &["EVTX file cannot be followed"]);
    scratch.write("e.evtx", "<Events></Events>");
    scratch.run("corrflow replay p.toml").expect(2, &["does not start as an EVTX file does"]);
}
