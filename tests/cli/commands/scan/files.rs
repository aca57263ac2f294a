//! Which files a scan reads, and how it finds their kind and their times.

use serde_json::json;

use super::{PROCESSES, SYSMON, TIME, found, lines, matches, process, rule, scan, thrice, with_evil, with_rules};
use crate::support::evtx;

#[test]
fn each_file_of_a_folder_is_read_in_its_own_way() {
    let scratch = with_evil();
    let flat = [process("fine.exe", TIME), process("evil.exe", TIME)];
    let system = json!({ "EventID": 1, "Channel": SYSMON, "TimeCreated_attributes": { "SystemTime": TIME } });
    let nested =
        |image: &str| format!("{:#}", json!({ "Event": { "System": system, "EventData": { "Image": image } } }));
    let binary = ["fine.exe", "evil.exe"].map(|image| evtx::event(SYSMON, 1, TIME, &[("Image", image)]));
    scratch.write("logs/flat.log", lines(&flat));
    scratch.write("logs/array.json", json!(flat).to_string());
    scratch.write("logs/wrapped.json", json!({ "count": 2, "events": flat }).to_string());
    scratch.write("logs/deep/nested.json", nested("fine.exe") + &nested("evil.exe"));
    scratch.write("logs/e.evtx", evtx::file(&[&binary]));
    scratch.write("logs/unused.evtx", evtx::file(&[]));
    scratch.write("logs/table.txt", format!("EventID;UtcTime;Image\n5;{TIME};evil.exe\n1;{TIME};evil.exe\n"));
    scratch.write("logs/README.md", "evil.exe, and\nmore, about it\n");
    scratch.write("logs/.hidden", lines(&flat));
    scratch.run("gzip logs/flat.log; ln -s . logs/circle").expect(0, &[]);
    let ended =
        scan(&scratch, "logs logs/e.evtx").expect(0, &["12 records of 7 files", "README.md", "2 files left out"]);
    let files = ["array.json", "deep/nested.json", "e.evtx", "flat.log.gz", "table.txt", "wrapped.json"];
    assert_eq!(found(&ended), files.map(|file| format!("evil logs/{file}:2")));
    assert!(matches(&ended).iter().all(|found| found["evidence"][0]["time"] == TIME));
}

#[test]
fn standard_input_is_read_and_leaves_no_copy() {
    let scratch = with_evil();
    scratch.write("a", lines(&[process("evil.exe", TIME)]));
    scratch.write("b", evtx::file(&[&[evtx::event(SYSMON, 1, TIME, &[("Image", "evil.exe")])]]));
    for (feed, argument) in [("cat a", ""), ("gzip -c b", "-")] {
        let line = format!("mkdir -p tmp; export TMPDIR=tmp; {feed} | corrflow scan --rules rules.yml {argument}");
        assert_eq!(found(&scratch.run(&line).expect(0, &[])), ["evil -:1"]);
    }
    assert!(scratch.tree("tmp").is_empty());
}

#[test]
fn order_and_far_times_lose_nothing_and_bursts_span_files() {
    let base = rule("base", PROCESSES, "s: {Image: a}");
    let scratch = with_rules(&[base, thrice("base", "Computer"), rule("plain", PROCESSES, "s: {Image: b}")]);
    let (a, b) = (|time| process("a", time), |time| process("b", time));
    scratch
        .write("1", lines(&[a("2026-03-02T10:00:20Z"), b("2999-01-01"), b("1971-01-01"), a("2026-03-02T09:59:50Z")]));
    scratch.write("2", lines(&[a("2026-03-05"), a(TIME)]));
    let ended = scan(&scratch, "1 2 --workers 1").expect(0, &["3 matches of 2 rules"]);
    assert_eq!(found(&ended), ["plain 1:2", "plain 1:3", "thrice 1:4 2:2 1:1"]);
    assert!(matches(&ended).iter().all(|found| found["status"] == "final" && found["version"] == 1));
    assert_eq!(scan(&scratch, "1 2 --workers 3").stdout, ended.stdout);
}

#[test]
fn a_file_that_is_sorted_newest_first_is_not_held_in_one_tick() {
    let scratch = with_evil();
    let events: Vec<_> = (0..2500).map(|age| process("evil.exe", &(1_800_000_000 - age).to_string())).collect();
    scratch.write("e", lines(&events));
    let all = matches(&scan(&scratch, "e").expect(0, &["2,500 matches"]));
    assert_eq!(all.chunk_by(|a, b| a["emitted_at"] == b["emitted_at"]).count(), 3);
}

#[test]
fn a_record_without_a_time_goes_to_plain_rules_only() {
    let scratch =
        with_rules(&[rule("base", "", "s: {Image: a}"), thrice("base", "Image"), rule("plain", "", "s: {Image: a}")]);
    scratch.write("some", lines(&[process("b", TIME), process("b", TIME), process("a", "soon")]));
    scratch.write("none", lines(&vec![json!({ "Image": "a" }); 3]));
    scratch.write("none.csv", "other,column\nx,y\n");
    let ended = scan(&scratch, "some none none.csv").expect(0, &["5 records without a usable time, first at some:3"]);
    assert_eq!(found(&ended), ["plain none:1", "plain none:2", "plain none:3", "plain some:3"]);
}

#[test]
fn a_log_of_no_known_kind_gets_every_rule_and_a_guessed_time() {
    let negative = rule("negative", "product: other", "s: {port: 22}, condition: not s");
    let scratch = with_rules(&[rule("login", "product: shop", "s: {user.name: ann}"), negative]);
    scratch.write("a.json", lines(&[json!({ "ts": 1_772_445_600, "paid": "2026-03-03", "user": { "name": "Ann" } })]));
    scratch.write("b.csv", "user.name,when\nbob,13/03/2026 10:00\nann,02/03/2026 10:00\n");
    let ended = scan(&scratch, "a.json b.csv").expect(0, &["of no known kind", "time in `ts`", "time in `when`"]);
    assert_eq!(found(&ended), ["login a.json:1", "login b.csv:2"]);
    assert!(matches(&ended).iter().all(|found| found["evidence"][0]["time"] == TIME));

    scan(&scratch, "a.json --time paid --time-zone Asia/Tokyo").expect(0, &[r#""time":"2026-03-02T15:00:00Z""#]);
    scan(&scratch, "a.json --time payd").expect(2, &["no file has times in \"payd\""]);
    scratch.edit("b.csv", "13/03", "01/03");
    assert_eq!(found(&scan(&scratch, "b.csv").expect(0, &["can be read in two ways"])), ["login b.csv:2"]);
    scan(&scratch, "b.csv --time-format '%d/%m/%Y %H:%M'").expect(0, &[TIME]);
}

#[test]
fn a_bad_file_or_record_is_named_and_stops_no_other() {
    let scratch = with_evil();
    let event = lines(&[process("evil.exe", TIME)]);
    scratch.write("torn", format!("{event}{{\"EventID\n{event}"));
    let ended = scan(&scratch, "torn").expect(0, &["1 record of 1 file could not be read", "torn:2: not valid JSON"]);
    assert_eq!(found(&ended), ["evil torn:1", "evil torn:3"]);

    scratch.write("a.zip", b"PK\x03\x04 and so on");
    scratch.write("whole", &event);
    scratch.run("gzip -c whole | head -c -4 > cut.gz").expect(0, &[]);
    let words = ["\"a.zip\": it is a zip archive", "\"cut.gz\": it is damaged", "2 files could not be read whole"];
    assert_eq!(found(&scan(&scratch, "a.zip cut.gz whole").expect(1, &words)), ["evil cut.gz:1", "evil whole:1"]);
}

#[test]
fn what_cannot_be_scanned_is_refused() {
    let scratch = with_evil();
    scratch.write("events", lines(&[process("evil.exe", TIME)]));
    scan(&scratch, "evnts").expect(2, &["did you mean \"events\""]);
    scan(&scratch, "events --rules absent").expect(2, &["--rules: there is no file \"absent\""]);
    scan(&scratch, "events --logsource windos").expect(2, &["did you mean `windows`"]);
    scan(&scratch, "events --logsource cloudtrail").expect(0, &["no rule ran", "evil", "no input"]);
    scan(&scratch, "< /dev/null").expect(0, &["no records"]);
    scratch.write("rules.yml", "title: [");
    scan(&scratch, "events").expect(2, &["rules.yml", "no Sigma rule that can be run"]);
}
