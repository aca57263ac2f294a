//! Logs as tools export them: none of their events may be missed in silence.

use serde_json::json;

use super::{PROCESSES, SYSMON, TIME, found, lines, process, rule, scan, with_evil, with_rules};
use crate::support::evtx;

#[test]
fn an_event_is_found_wherever_it_has_its_data() {
    let scratch = with_evil();
    let data = json!({ "Image": "evil.exe" });
    let with = |key: &str, data| json!({ "EventID": 1, "Channel": SYSMON, "TimeCreated": TIME, key: data });
    let shapes = [
        with("EventData", data.clone()),
        with("event_data", data.clone()),
        with("UserData", json!({ "Any": data })),
        with("EventData", json!([{ "@Name": "Image", "#text": "evil.exe" }])),
        json!({ "EventID": 1, "TimeCreated": TIME, "EventData": data }),
        json!({ "EventID": 1, "Channel": "Sysmon", "TimeCreated": TIME, "Image": "evil.exe" }),
        json!({ "_index": "a", "_source": process("evil.exe", TIME) }),
        json!({ "preview": false, "result": with("EventData", data) }),
    ];
    for shape in shapes {
        scratch.write("e.json", format!("{shape}\n"));
        let ended = scan(&scratch, "e.json").expect(0, &[TIME]);
        assert_eq!(found(&ended), ["evil e.json:1"], "{shape}");
        assert!(!ended.stderr.contains("warning"), "{shape}: {}", ended.stderr);
    }
}

#[test]
fn the_captions_of_evtx_dump_are_no_records() {
    let scratch = with_evil();
    let system = json!({ "EventID": 1, "Channel": SYSMON, "TimeCreated": { "#attributes": { "SystemTime": TIME } } });
    let event = json!({ "Event": { "System": system, "EventData": { "Image": "evil.exe" } } });
    let indented = format!("Record 9\n{event:#}\nRecord 10\n{event:#}\n");
    for text in [indented.replace('\n', "\r\n"), indented, format!("Record 9\n{event}\nRecord 10\n{event}\n")] {
        scratch.write("e", text);
        assert_eq!(found(&scan(&scratch, "e").expect(0, &["on 2 records"])), ["evil e:1", "evil e:2"]);
    }
}

#[test]
fn files_that_the_rules_do_not_fit_are_named() {
    let scratch = with_evil();
    let beat = json!({ "event_id": 1, "channel": SYSMON });
    scratch.write("ecs", lines(&[json!({ "@timestamp": TIME, "process": { "name": "evil.exe" }, "winlog": beat })]));
    scratch.write("other", lines(&[json!({ "EventID": 1, "Channel": "X", "TimeCreated": TIME, "Image": "evil.exe" })]));
    scratch.write("app", lines(&[json!({ "time": TIME, "image": "evil.exe" })]));
    scratch.write("clean", lines(&[process("fine.exe", TIME)]));
    let lack = "the records lack fields that the rules test: `Image`";
    let words = [&format!("ecs: {lack}"), &format!("app: {lack}"), "other: no record is of a log source", "--mappings"];
    scan(&scratch, "ecs other app").expect(0, &words);
    assert!(!scan(&scratch, "clean").expect(0, &["no matches"]).stderr.contains("warning"));
}

#[test]
fn a_cut_evtx_file_makes_the_scan_incomplete() {
    let scratch = with_evil();
    let chunk = [evtx::event(SYSMON, 1, TIME, &[("Image", "evil.exe")])];
    scratch.write("e.evtx", &evtx::file(&[&chunk, &chunk])[..evtx::HEADER_BYTES + evtx::CHUNK_BYTES + 100]);
    let ended = scan(&scratch, "e.evtx").expect(1, &["EVTX file is damaged", "1 file could not be read whole"]);
    assert_eq!(found(&ended), ["evil e.evtx:1"]);
    assert!(!ended.stderr.contains("`raw`"), "{}", ended.stderr);
}

#[test]
fn ambiguous_dates_stop_no_plain_rule() {
    let scratch = with_evil();
    scratch.write("iso", lines(&[process("evil.exe", TIME)]));
    scratch.write("us", lines(&[process("evil.exe", "3/1/2024 10:00:00 AM")]));
    let ended = scan(&scratch, "iso us").expect(0, &["in \"us\", times such as", "--time-format"]);
    assert_eq!(found(&ended), ["evil iso:1", "evil us:1"]);
}

#[test]
fn a_long_event_is_scanned_and_advice_names_flags() {
    let scratch = with_evil();
    let mut event = process("evil.exe", TIME);
    event["Padding"] = "x".repeat(2 << 20).into();
    scratch.write("long", lines(&[event]));
    assert_eq!(found(&scan(&scratch, "long").expect(0, &["windows: 1 record"])), ["evil long:1"]);

    let text = lines(&[process("fine.exe", TIME), process("?evil.exe", TIME)]) + "text\n";
    scratch.write("latin", text.bytes().map(|it| if it == b'?' { 0xe9 } else { it }).collect::<Vec<_>>());
    let ended = scan(&scratch, "latin").expect(0, &["--encoding windows-1252"]);
    assert!(!ended.stderr.contains("encoding ="), "{}", ended.stderr);
    let ended = scan(&scratch, "latin --encoding windows-1252").expect(0, &["latin:3", "see --logsource"]);
    assert_eq!(found(&ended), ["evil latin:2"]);
}

#[test]
fn a_misspelt_modifier_is_not_valid() {
    let scratch = with_rules(&[rule("typo", PROCESSES, "s: {Image|endwith: a}")]);
    scratch.write("e", lines(&[process("a", TIME)]));
    scan(&scratch, "e").expect(2, &["not valid: 1 rule", "endwith"]);
}
