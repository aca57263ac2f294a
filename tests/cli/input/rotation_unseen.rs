//! Rotations that leave little to go by: files that were never seen, cannot be read, or look alike.

use std::fs;
use std::process::Command;

use corrflow_test_tools::has;
use serde_json::json;

use crate::support::rotated_log::{Log, RUN};
use crate::support::{Scratch, eventually};

/// Starts and stops a run, once it knows the log.
fn run_briefly(log: &Log) {
    let running = log.start("");
    eventually("the first survey", || {
        log.scratch.run("grep -rq started out/.corrflow-ledger && echo yes").stdout == "yes\n"
    });
    running.stop().expect(0, &[]);
}

/// File times are coarse, and a real rotation does not come within a millisecond of the last.
fn write_later(log: &Log, count: u64) {
    log.shell("touch before && until touch after && [ after -nt before ]; do :; done");
    log.write(count);
}

fn gaps(log: &Log) -> Vec<String> {
    log.scratch.records("out/audit.jsonl").iter().map(|it| it["reason"].as_str().unwrap().to_owned()).collect()
}

/// The program, without root's right to read anything.
fn unprivileged(arguments: &str) -> String {
    let is_root = Command::new("id").arg("-u").output().unwrap().stdout == b"0\n";
    let plain = if is_root { "setpriv --bounding-set -dac_override,-dac_read_search" } else { "" };
    format!("exec {plain} \"$PROGRAM\" {arguments}")
}

#[test]
fn a_log_that_was_empty_until_a_stop_keeps_its_rotated_files() {
    let modes = [
        "create, extension .log",
        "copytruncate, compress, extension .log",
        "create, olddir ../old, createolddir",
        "copytruncate, olddir ../old, createolddir",
    ];
    for directives in modes.into_iter().filter(|_| has("logrotate")) {
        let log = Log::new("var/logs/app.log", "'var/logs/app.log'");
        run_briefly(&log);
        for _ in 0..3 {
            write_later(&log, 20);
            log.rotate(directives);
        }
        log.write(1);
        log.expect_each_once(log.start(""));
    }
}

#[test]
fn the_rest_of_a_file_is_read_although_a_copy_of_its_start_was_found_first() {
    for path in ["'logs/app.log'", "'logs/app.log*'"] {
        let log = Log::new("logs/app.log", path);
        log.scratch.edit("p.toml", "emit =", "allowed_lateness = '1h'\nemit =");
        log.write(5);
        log.expect_each_once(log.start(""));
        log.shell("cp logs/app.log logs/app.log.2");
        write_later(&log, 22);
        log.shell("gzip < logs/app.log > hidden && touch logs/new && mv logs/new logs/app.log");
        write_later(&log, 5);
        let mut running = log.start("");
        log.await_last(&mut running);
        log.shell("mv hidden logs/app.log.1.gz");
        eventually("the rest", || log.counts().len() == 32);
        log.expect_each_once(running);
    }
}

#[test]
fn a_file_that_may_be_another_log_leaves_a_gap_on_record() {
    let log = Log::plain();
    run_briefly(&log);
    write_later(&log, 5);
    log.shell("cp logs/app.log logs/app.1.log && : > logs/app.log");
    log.write(1);
    let mut running = log.start("");
    log.await_last(&mut running);
    running.stop().expect(0, &["app.1.log", "may have been rotated"]);
    assert_eq!((gaps(&log), log.counts().len()), (vec!["vanished".to_owned()], 1));
}

#[test]
fn a_rotated_file_that_cannot_be_read_stops_the_run_until_it_can() {
    for (spoil, mend, said) in [("xz", "unxz", "xz or bzip2"), ("chmod 0", "chmod 644", "check its permissions")] {
        let log = Log::plain();
        log.write(5);
        log.expect_each_once(log.start(""));
        log.shell("mv logs/app.log logs/app.log.2");
        write_later(&log, 5);
        log.shell(&format!("mv logs/app.log logs/app.log.1 && {spoil} logs/app.log.1"));
        log.write(5);
        log.scratch.run(&unprivileged("run p.toml --out out")).expect(1, &["app.log.1", said, "--accept-gaps"]);
        log.shell(&format!("{mend} logs/app.log.1*"));
        log.expect_each_once(log.start(""));
    }
}

#[test]
fn of_files_in_xz_only_those_that_were_never_read_are_gaps() {
    let log = Log::plain();
    let mut running = log.start("");
    for number in 1..=3 {
        write_later(&log, 5);
        log.await_last(&mut running);
        log.shell(&format!("mv logs/app.log logs/app.log.{number} && : > logs/app.log && xz logs/app.log.{number}"));
    }
    write_later(&log, 1);
    log.expect_each_once(running);
    log.shell("mv logs/app.log logs/app.log.4 && : | xz > logs/app.log.5.xz");
    write_later(&log, 5);
    log.shell("mv logs/app.log logs/app.log.6 && xz logs/app.log.6");
    log.write(1);
    let mut running = log.start("--accept-gaps");
    log.await_last(&mut running);
    running.stop().expect(0, &["app.log.6.xz"]);
    assert_eq!((gaps(&log).len(), log.counts().len()), (1, 17));
}

#[test]
fn a_link_that_moves_on_twice_during_a_stop_misses_no_file() {
    let log = Log::new("logs/app-2026-03-01.log", "'logs/current'");
    log.scratch.write("logs/app-2026-02-28.log", "{\"n\":99}\n");
    log.shell("ln -s app-2026-03-01.log logs/current");
    log.write(5);
    log.expect_each_once(log.start(""));
    write_later(&log, 1);
    for day in [2, 3] {
        log.scratch.write(&format!("logs/app-2026-03-0{day}.log"), log.lines(5));
        log.shell(&format!("ln -sfn app-2026-03-0{day}.log logs/current"));
    }
    log.expect_each_once(log.start(""));
}

#[test]
fn files_that_share_a_long_banner_are_all_read() {
    for pack in ["true", "gzip"] {
        let (log, banner) = (Log::plain(), "starting\n".repeat(20));
        log.scratch.write("logs/app.log.9", banner.clone() + "{\"n\":999}\n");
        log.scratch.write(log.name, &banner);
        log.write(20);
        let mut running = log.start("");
        log.await_last(&mut running);
        running.stop().expect(0, &[]);
        for (number, count) in [(3, 2), (2, 3), (1, 60)] {
            write_later(&log, count);
            log.shell(&format!("mv logs/app.log logs/app.log.{number} && {pack} logs/app.log.{number}"));
            log.scratch.write(log.name, &banner);
        }
        log.write(30);
        let mut running = log.start("");
        log.await_last(&mut running);
        running.stop().expect(0, &[]);
        assert_eq!(log.counts(), (1..=115).map(|n| (n, 1)).collect(), "{pack}");
        assert_eq!(log.scratch.summary("out")["sources"]["log"]["read"], 115 + 4 * 20, "{pack}");
    }
}

#[test]
fn a_header_goes_on_applying_to_files_that_have_none() {
    for path in ["'logs/app.csv'", "'logs/*'"].into_iter().filter(|_| has("logrotate")) {
        let log = Log::new("logs/app.csv", path);
        let rotate_and_write = || {
            log.rotate("copytruncate, compress, delaycompress");
            log.scratch.append(log.name, &log.lines(20));
        };
        log.write(5);
        let mut running = log.start("");
        log.await_last(&mut running);
        rotate_and_write();
        log.await_last(&mut running);
        drop(running);
        rotate_and_write();
        log.expect_each_once(log.start(""));
        rotate_and_write();
        rotate_and_write();
        log.expect_each_once(log.start("--workers 2"));
        log.scratch
            .run("corrflow run p.toml --out anew")
            .expect(if path.contains('*') { 1 } else { 2 }, &["has no column"]);
        log.rotate("create");
        log.scratch.append(log.name, "m,other\n1,x\n");
        assert!(log.scratch.run(RUN).stderr.contains("has no column"));
    }
}

#[test]
fn a_last_line_without_its_end_counts_once_the_next_day_has_a_file() {
    for (extension, header, count) in [("log", "", 1), ("csv", "n,other\n", 3)] {
        let name = if header.is_empty() { "logs/app-2026-03-01.log" } else { "logs/app-2026-03-01.csv" };
        let log = Log::new(name, "'logs/*'");
        log.scratch.edit("p.toml", "max_skew = '0s'", "max_skew = '1h'");
        log.scratch.write(name, header.to_owned() + log.lines(count).trim_end());
        let running = log.start("");
        log.scratch.write(&format!("logs/app-2026-03-02.{extension}"), header.to_owned() + &log.lines(2));
        eventually("yesterday's last line", || log.counts().contains_key(&count));
        log.expect_each_once(running);
    }
}

#[test]
fn a_link_into_a_folder_that_cannot_be_read_is_reported_as_such() {
    let log = Log::new("logs/app.log", "'logs/*.log'");
    log.shell("mkdir shut && : > shut/b.log && ln -s ../shut/b.log logs/b.log && chmod 0 shut");
    let outcome = log.scratch.run(&unprivileged("replay p.toml"));
    log.shell("chmod 700 shut");
    outcome.expect(2, &["b.log", "check its permissions"]);
}

#[test]
fn a_run_of_format_1_that_crashed_without_a_checkpoint_finds_its_rotated_files() {
    for pack in ["true", "gzip"] {
        let scratch = Scratch::copy_of("tests/fixtures/format-1-crash");
        let line = |n: u64| format!("{}\n", json!({ "n": n }));
        scratch.append("logs/app.log", &line(31));
        scratch
            .run(&format!("cd logs && mv app.log.1 app.log.2 && mv app.log app.log.1 && {pack} app.log.1"))
            .expect(0, &[]);
        scratch.write("logs/app.log", (100..150).map(line).collect::<String>());
        let mut running = scratch.start(RUN);
        let has_last = || scratch.records("out/correlation.each.jsonl").iter().any(|it| it["entity"] == "149");
        eventually("the last record", || running.has_ended() || has_last());
        running.stop().expect(0, &["Resuming after"]);
        let summary = scratch.summary("out");
        assert_eq!([&summary["sources"]["log"]["read"], &summary["scopes"]["each"]["admitted"]], [81, 81], "{summary}");
    }
    let scratch = Scratch::copy_of("tests/fixtures/format-1-crash");
    fs::write(scratch.path("logs/app.log"), "{\"n\":1000}\n".repeat(50)).unwrap();
    scratch.run(RUN).expect(1, &["when the earlier release crashed", "--accept-gaps"]);
}
