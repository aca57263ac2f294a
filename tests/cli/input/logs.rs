//! Syslog, container logs, text and encodings, through the commands.

use serde_json::json;

use crate::support::{Scratch, eventually};

const RUN: &str = "corrflow run p.toml --out out --workers 2";

fn scratch(keys: &str) -> Scratch {
    let scratch = Scratch::new();
    let scope = "[scopes.all]\nentity = 'user'\nwindow = 'global'\nevents = [{ role = 'hit', source = 's' }]";
    scratch.write("p.toml", format!("name = 'p'\ntick = '20ms'\n{scope}\n[sources.s]\nmax_skew = '0s'\n{keys}\n"));
    scratch
}

/// Each entity with its last count, as in `ann 2, bo 1`.
fn counts(scratch: &Scratch) -> String {
    let versions = scratch.records("out/correlation.all.jsonl");
    let last: std::collections::BTreeMap<_, _> =
        versions.iter().map(|it| (it["entity"].as_str().unwrap(), &it["counts"]["hit"])).collect();
    last.iter().map(|(entity, count)| format!("{entity} {count}")).collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn sees(scratch: &Scratch, expected: &str) {
    eventually(expected, || counts(scratch) == expected);
}

#[test]
fn pairs_in_syslog_are_read_from_standard_input() {
    let keys = "path = '-'\nformat = 'syslog'\ntime = 'time'\nyear = 2025\nentities = { user = 'user' }\n\
                derive.user = \"coalesce(cef(message, 'suser'), logfmt(message, 'user'))\"";
    let scratch = scratch(keys);
    scratch.write(
        "a",
        b"Dec 31 23:59:59 h CEF:0|a|b|1|2|c|3|suser=ann lee msg=\xff\nJan  1 00:00:00 h a: user=\"ann lee\"\n\
                         Jan  1 00:00:01 h a: user=Zo\xeb\n",
    );
    scratch.run("corrflow replay p.toml --out out < a").expect(0, &["`encoding`"]);
    assert_eq!(counts(&scratch), "ann lee 2");
    assert_eq!(scratch.records("out/dlq.ingest.jsonl")[0]["offset"], 2);
}

#[test]
fn faults_in_the_keys_are_named() {
    for (keys, words) in [
        ("format = 'syslog'", "no field `user`"),
        ("format = 'text'\npattern = '(?<time>.*) (?<usr>.*)'", "did you mean `usr`"),
        ("format = 'text'\npattern = '(?<time>'", "unclosed group"),
        ("pattern = '(?<time>.*)'", "format = \"text\""),
        ("encoding = 'ansi'", "windows-1252"),
        ("format = 'csv'", "\"user\" twice, as columns 2 and 3"),
    ] {
        let scratch = scratch(&format!("path = 'a'\ntime = 'time'\nentities = {{ user = 'user' }}\n{keys}"));
        scratch.write("a", "time,user,user\n");
        scratch.run("corrflow validate p.toml").expect(2, &[words]);
    }
}

#[test]
fn a_split_line_is_joined_across_a_kill_and_kept_at_a_rotation() {
    let scratch = scratch("path = '0.log'\nformat = 'cri'\ntime = 'time'\nentities = { user = 'message' }");
    let add =
        |lines: &[&str]| lines.iter().for_each(|it| scratch.append("0.log", &format!("2026-03-02T10:00:00Z {it}\n")));
    let run = format!("{RUN} --state state");
    scratch.write("0.log", "");
    add(&["stdout P a", "stderr F bo", "stdout P n"]);
    let running = scratch.start(&run);
    sees(&scratch, "bo 1");
    running.stop().expect(0, &[]);
    add(&["stderr P c", "stdout F n"]);
    let running = scratch.start(&run);
    sees(&scratch, "ann 1, bo 1");
    drop(running);

    add(&["stdout P b", "stderr F y", "stdout P o"]);
    let running = scratch.start(&run);
    sees(&scratch, "ann 1, bo 1, cy 1");
    std::fs::rename(scratch.path("0.log"), scratch.path("0.log.20260302-100000")).unwrap();
    scratch.write("0.log", "2026-03-02T10:00:01Z stdout F di\n");
    sees(&scratch, "ann 1, bo 2, cy 1, di 1");
    drop(running);
    add(&["stdout F di"]);
    let running = scratch.start(&run);
    sees(&scratch, "ann 1, bo 2, cy 1, di 2");
    running.stop().expect(0, &[]);
    assert!(scratch.records("out/dlq.ingest.jsonl").is_empty());
}

#[test]
fn a_run_resumes_below_a_second_header_and_takes_an_encoding_with_no_reset() {
    let scratch = scratch("path = 'a.csv'\ntime = 't'\nentities = { user = 'payer' }");
    scratch.write("a.csv", b"t,payer,payee\n1,Zo\xeb,x\nt,payee,payer\n2,x\xe9,ann\n");
    let run = format!("{RUN} --state state");
    let running = scratch.start(&run);
    sees(&scratch, "ann 1");
    running.stop().expect(0, &["`encoding`"]);
    scratch.append("p.toml", "encoding = 'windows-1252'\n");
    scratch.append("a.csv", "3,x,ann\n");
    let running = scratch.start(&run);
    scratch.run("corrflow dlq replay p.toml --out out").expect(0, &["Fed 1 record"]);
    sees(&scratch, "Zoë 1, ann 2");
    running.stop().expect(0, &[]);
}

#[test]
fn lines_that_a_pattern_missed_are_fed_once_it_is_mended() {
    let keys =
        "path = 'a.log'\nformat = 'text'\npattern = '^(?<t>\\d+) (?<u>\\w+)$'\ntime = 't'\nentities = { user = 'u' }";
    let scratch = scratch(keys);
    scratch.write("a.log", "1 ann\n2 ann!\nnoise\n");
    let running = scratch.start(RUN);
    eventually("the dlq", || scratch.records("out/dlq.ingest.jsonl").len() == 2);
    running.stop().expect(0, &[]);
    assert_eq!(scratch.records("out/dlq.ingest.jsonl")[0]["raw"], json!("2 ann!"));
    scratch.edit("p.toml", "$'", "'");
    scratch.run("corrflow dlq replay p.toml --out out").expect(0, &["Fed 1 record", "1 still malformed"]);
    let running = scratch.start(&format!("{RUN} --reset-scope all"));
    scratch.append("a.log", "3 ann?\n");
    sees(&scratch, "ann 2");
    running.stop().expect(0, &[]);
}
