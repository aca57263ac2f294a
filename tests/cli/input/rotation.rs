//! Followed files that are rotated, by the real `logrotate` and by hand.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use corrflow_test_tools::has;
use serde_json::json;

use crate::support::rotated_log::{Log, RUN};
use crate::support::{Scratch, eventually};

/// Rotates while it runs, during a stop and after a kill, with a path and with a glob that finds the rotated files too.
fn assert_each_record_is_read_once(name: &'static str, directives: &str) {
    for path in [format!("'{name}'"), "'**/app*'".to_owned()].into_iter().filter(|_| has("logrotate")) {
        let log = Log::new(name, &path);
        let write_and_rotate = |counts: &[u64]| {
            for count in counts {
                log.write(*count);
                log.rotate(directives);
            }
        };
        log.write(3);
        let mut running = log.start("");
        write_and_rotate(&[100, 1, 150]);
        log.write(20);
        log.await_last(&mut running);
        running.stop().expect(0, &[]);

        write_and_rotate(&[5, 40]);
        let mut running = log.start("--workers 2");
        log.await_last(&mut running);
        write_and_rotate(&[30]);
        log.await_last(&mut running);
        drop(running);

        write_and_rotate(&[7]);
        log.write(2);
        let mut running = log.start("--workers 3");
        log.await_last(&mut running);
        log.write(1);
        log.expect_each_once(running);
    }
}

macro_rules! modes {
    ($($test:ident: $name:literal, $directives:literal;)*) => {
        $(#[test]
        fn $test() {
            assert_each_record_is_read_once($name, $directives);
        })*
    };
}

modes! {
    create: "logs/app.log", "create";
    nocreate: "logs/app.log", "nocreate";
    copytruncate: "logs/app.log", "copytruncate";
    copy: "logs/app.log", "copy";
    compress: "logs/app.log", "create, compress";
    delaycompress: "logs/app.log", "create, compress, delaycompress";
    dateext: "logs/app.log", "create, compress, dateext, dateformat -%Y%m%dNUMBER";
    olddir: "logs/app.log", "copytruncate, compress, olddir old, createolddir";
    olddir_beside: "var/logs/app.log", "create, compress, olddir ../old, createolddir";
    renamecopy: "logs/app.log", "renamecopy, create";
    extension: "logs/app.log", "copytruncate, extension .log";
    addextension: "logs/app.log", "create, addextension .old";
    addextension_copy: "logs/app.log", "copy, addextension .old";
    addextension_copytruncate: "logs/app.log", "copytruncate, compress, addextension .old";
    csv: "logs/app.csv", "nocreate, compress, delaycompress";
}

#[test]
fn files_that_were_rotated_before_the_first_start_are_read_only_if_the_path_finds_them() {
    for (path, first) in [("'logs/app.log'", 21), ("'logs/app.log*'", 1)].into_iter().filter(|_| has("logrotate")) {
        let log = Log::new("logs/app.log", path);
        for _ in 0..2 {
            log.write(10);
            log.rotate("create, compress, delaycompress");
        }
        let mut running = log.start("");
        log.write(10);
        log.rotate("create, compress, delaycompress");
        log.write(10);
        log.await_last(&mut running);
        running.stop().expect(0, &[]);
        assert_eq!(log.counts(), (first..=40).map(|n| (n, 1)).collect());
        assert_eq!(log.scratch.summary("out")["sources"]["log"]["read"], 41 - first);
    }
}

#[test]
fn lines_that_reach_a_file_after_its_rotation_are_read() {
    let log = Log::plain();
    log.scratch.edit("p.toml", "max_skew = '0s'", "max_skew = '1h'");
    log.write(5);
    let mut running = log.start("");
    log.shell("mv logs/app.log logs/app.log.1");
    log.write(5);
    log.await_last(&mut running);
    log.scratch.append("logs/app.log.1", &log.lines(2));
    log.await_last(&mut running);
    drop(running);
    // Its last line has no end, and never gets one.
    log.scratch.append("logs/app.log.1", log.lines(2).trim_end());
    let mut running = log.start("");
    log.await_last(&mut running);
    drop(running);
    log.shell("gzip logs/app.log.1");
    log.write(1);
    log.expect_each_once(log.start(""));
}

#[test]
fn a_writer_that_does_not_append_leaves_a_hole_that_is_passed_over() {
    let log = Log::plain();
    let (mut writer, mut running) = (File::create(log.scratch.path(log.name)).unwrap(), log.start(""));
    for number in 1..=3 {
        writer.write_all(log.lines(600).as_bytes()).unwrap();
        log.await_last(&mut running);
        log.shell(&format!("gzip < logs/app.log > logs/app.log.{number}.gz && : > logs/app.log"));
    }
    drop(running);
    writer.write_all(log.lines(1).as_bytes()).unwrap();
    log.expect_each_once(log.start(""));
}

#[test]
fn a_file_that_is_replaced_by_a_longer_copy_is_read_on() {
    let log = Log::plain();
    log.write(30);
    let mut running = log.start("");
    for aside in ["true", "mv logs/app.log logs/app.log~"] {
        log.await_last(&mut running);
        log.shell("cp logs/app.log next");
        log.scratch.append("next", &log.lines(3));
        log.shell(&format!("{aside} && mv next logs/app.log"));
    }
    log.expect_each_once(running);
}

#[test]
fn of_several_copies_the_fullest_is_read() {
    let log = Log::plain();
    log.write(20);
    log.expect_each_once(log.start(""));
    for number in [3, 1] {
        log.write(20);
        log.shell(&format!("cp logs/app.log logs/app.log.{}", number + 1));
        log.write(5);
        log.shell(&format!("mv logs/app.log logs/app.log.{number} && gzip logs/app.log.{number}"));
    }
    log.write(1);
    log.expect_each_once(log.start(""));
}

#[test]
fn files_that_start_alike_are_told_apart() {
    let log = Log::new("logs/a.log", "'logs/*.log'");
    let banner = "starting\n".repeat(300);
    log.scratch.edit("p.toml", "max_skew = '0s'", "max_skew = '1h'");
    log.scratch.write("logs/a.log", banner.clone() + &log.lines(3));
    let mut running = log.start("");
    log.await_last(&mut running);
    log.scratch.write("logs/b.log", banner.clone() + &log.lines(3));
    log.await_last(&mut running);
    running.stop().expect(0, &[]);
    log.shell("cp logs/a.log logs/a.log.1");
    log.scratch.write("logs/a.log", banner + &log.lines(9));
    let mut running = log.start("");
    log.await_last(&mut running);
    running.stop().expect(0, &["900 quarantined"]);
    assert_eq!(log.counts(), (1..=15).map(|n| (n, 1)).collect());
}

#[cfg(target_os = "linux")]
#[test]
fn a_renamed_file_is_read_once_and_a_deleted_one_is_closed() {
    let log = Log::new("logs/a.log", "'logs/*'");
    log.write(5);
    let mut running = log.start("");
    log.await_last(&mut running);
    log.shell("mv logs/a.log logs/done.txt");
    log.scratch.append("logs/done.txt", &log.lines(1));
    log.await_last(&mut running);
    log.scratch.write("logs/b.log", log.lines(5));
    log.await_last(&mut running);
    log.shell("gzip logs/b.log && rm logs/done.txt");
    eventually("the files to be closed", || {
        let open = fs::read_dir(format!("/proc/{}/fd", running.id())).unwrap().flatten();
        !open.flat_map(|entry| fs::read_link(entry.path())).any(|file| file.to_string_lossy().contains("/logs/"))
    });
    log.scratch.write("logs/c.log", log.lines(5));
    log.expect_each_once(running);
}

#[test]
fn a_file_with_two_names_is_read_once() {
    let log = Log::new("logs/b.log", "['logs/*.log', 'logs/b.log']");
    log.write(5);
    symlink("b.log", log.scratch.path("logs/a.log")).unwrap();
    log.shell("ln logs/b.log logs/c.log");
    log.scratch.run("corrflow replay p.toml --out replayed").expect(0, &["read 5 records"]);
    let mut running = log.start("");
    log.await_last(&mut running);
    log.scratch.write("logs/d.log", log.lines(5));
    log.shell("ln -sfn d.log logs/a.log");
    log.expect_each_once(running);
}

#[test]
fn a_link_that_moves_from_file_to_file_is_one_log() {
    let log = Log::new("logs/first", "'current'");
    log.write(5);
    symlink("logs/first", log.scratch.path("current")).unwrap();
    let mut running = log.start("");
    log.await_last(&mut running);
    drop(running);
    log.write(5);
    log.scratch.write("logs/second", log.lines(5));
    log.shell("ln -sfn logs/second current");
    log.expect_each_once(log.start(""));
}

#[test]
fn a_file_that_vanishes_during_a_stop_leaves_a_gap_on_record() {
    let log = Log::plain();
    log.write(5);
    log.expect_each_once(log.start(""));
    log.scratch.write(log.name, log.lines(9));
    let mut running = log.start("");
    log.await_last(&mut running);
    running.stop().expect(0, &["may have held more", "read 9 records"]);
    assert_eq!(log.scratch.records("out/audit.jsonl").iter().map(|it| &it["reason"]).collect::<Vec<_>>(), ["vanished"]);
}

#[test]
fn a_line_that_is_deleted_from_a_log_stops_the_run_and_doubles_nothing() {
    let log = Log::plain();
    log.write(40);
    let mut running = log.start("");
    log.await_last(&mut running);
    log.shell("sed -i.old 30d logs/app.log && rm logs/app.log.old");
    running.wait().expect(1, &["was cut short or edited", "--accept-gaps"]);
    assert_eq!(log.scratch.records("out/dlq.late.jsonl").len(), 0);
}

#[test]
fn a_file_that_is_removed_with_records_unread_stops_the_run() {
    let log = Log::plain();
    log.write(3000);
    let mut running = log.scratch.start(&format!("CORRFLOW_FAULT=slow {RUN}"));
    eventually("a record", || running.has_ended() || !log.counts().is_empty());
    running.stop().expect(0, &[]);
    log.shell("mkdir -p far/away/old && mv logs/app.log far/away/old/kept && : > logs/app.log");
    log.scratch.run(RUN).expect(1, &["no copy of the rest was found", "--accept-gaps"]);
    log.scratch.edit("p.toml", "'logs/app.log'", "['logs/app.log', 'far/away/old/*']");
    log.write(1);
    log.expect_each_once(log.start(""));
}

#[test]
fn recovery_soon_ceases_to_need_a_rotated_file() {
    let log = Log::plain();
    log.scratch.edit("p.toml", "tumbling = '1s'", "tumbling = '1d'");
    log.write(5);
    let mut running = log.start("");
    log.await_last(&mut running);
    log.shell("mv logs/app.log logs/app.log.1");
    log.write(5);
    eventually("a checkpoint", || log.scratch.path("out/summary.json").exists());
    drop(running);
    log.shell("rm logs/app.log.1");
    log.write(1);
    log.expect_each_once(log.start(""));
}

#[test]
fn a_run_of_format_1_resumes_after_a_rotation() {
    let [rotated, plain] = [true, false].map(|is_rotated| {
        let scratch = Scratch::copy_of("tests/fixtures/format-1");
        for file in ["events-0.jsonl", "events-1.jsonl"] {
            scratch.append(file, "before\n");
            if is_rotated {
                scratch.run(&format!("gzip < {file} > {file}.1.gz && rm {file}")).expect(0, &[]);
            }
            scratch.append(file, "after\n");
        }
        let mut running = scratch.start("corrflow run mixed.toml --out live/out --state live/state");
        let quarantined = || scratch.records("live/out/dlq.ingest.jsonl");
        eventually("the ends", || {
            running.has_ended() || quarantined().iter().filter(|it| it["raw"] == "after").count() == 2
        });
        running.stop().expect(0, &["Resuming after"]);
        let places = quarantined().into_iter().map(|it| json!([it["partition"], it["offset"], it["raw"]]).to_string());
        (scratch.summary("live/out")["sources"]["events"]["read"].clone(), places.collect::<BTreeSet<_>>())
    });
    assert_eq!(rotated, plain);
}

#[test]
fn a_file_of_aliases_may_be_edited_and_needs_no_last_line_end() {
    let log = Log::plain();
    log.scratch.edit("p.toml", "entities = { number = 'n' }", "identifiers = { n = 'n' }");
    log.scratch.edit("p.toml", "tumbling = '1s'", "tumbling = '1d'");
    let aliases = "[entities.number]\nidentifiers = { name = 'exact', n = 'exact' }\n\
                   [aliases.names]\npath = 'names.csv'\nentity = 'number'\nidentifiers = { name = 'name', n = 'n' }\n";
    log.scratch.append("p.toml", aliases);
    let others: String = (100..130).map(|n| format!("n{n},{n}\n")).collect();
    log.scratch.write("names.csv", format!("name,n\n{others}one,1"));
    log.write(2);
    let mut running = log.start("");
    let mut await_entity = |name: &str| {
        eventually(name, || {
            assert!(!running.has_ended(), "{}", running.stderr());
            log.scratch.records("out/correlation.each.jsonl").iter().any(|it| it["entity"] == name)
        });
    };
    await_entity("one");
    log.scratch.write("names.csv", format!("name,n\n{others}two,2\none,1\n"));
    await_entity("two");
}

#[test]
fn a_missing_file_is_a_fault_only_at_the_first_start() {
    let log = Log::new("logs/app.log", "['logs/app.log', 'logs/ap.log']");
    log.scratch.run(RUN).expect(2, &["p.toml:", "there is no file", "did you mean"]);
}

#[test]
fn a_folder_that_cannot_be_read_is_an_error() {
    for (path, mode) in [("'*/app.log'", 0o600), ("'*/app.log'", 0), ("['logs/app.log', 'shut/deep/*.log']", 0)] {
        let log = Log::new("logs/app.log", path);
        log.scratch.write("shut/deep/app.log", "");
        // Root may read anything, unless it gives that up.
        let is_root = Command::new("id").arg("-u").output().unwrap().stdout == b"0\n";
        let plain = if is_root { "setpriv --bounding-set -dac_override,-dac_read_search" } else { "" };
        let command = |arguments: &str| format!("exec {plain} \"$PROGRAM\" {arguments}");
        let running = log.scratch.start(&command("run p.toml --out out")).until_it_says("running");
        fs::set_permissions(log.scratch.path("shut"), fs::Permissions::from_mode(mode)).unwrap();
        running.wait().expect(1, &["shut", "check its permissions"]);
        log.scratch.run(&command("replay p.toml")).expect(2, &["shut", "check its permissions"]);
        fs::set_permissions(log.scratch.path("shut"), fs::Permissions::from_mode(0o700)).unwrap();
    }
}
