//! `--memory`: state goes to RocksDB and comes back, and no byte of output changes.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::handwritten::{prepare, source};
use crate::support::{Scratch, eventually, mixed, project};

const TINY: &str = "CORRFLOW_FAULT=tiny-memory,small-rounds";
const LIMITED: &str = "--memory 1GiB --spill spill";
const SPILLED: &str = "of state went to disk";

fn spill_folders(scratch: &Scratch) -> usize {
    fs::read_dir(scratch.path("spill")).map_or(0, Iterator::count)
}

#[test]
fn every_kind_of_window_and_the_ids_spill_and_give_the_same_bytes() {
    let scratch = mixed::scratch(400);
    for flags in ["", "--batch"] {
        scratch.run(&format!("corrflow replay mixed.toml --out plain --overwrite {flags}")).expect(0, &[]);
        let limited = format!("{TINY} corrflow replay mixed.toml --out out --overwrite --workers 3 {LIMITED} {flags}");
        scratch.run(&limited).expect(0, &[SPILLED]);
        assert_eq!(scratch.tree("out"), scratch.tree("plain"));
        assert_eq!(spill_folders(&scratch), 0);
    }
}

#[test]
fn so_do_the_examples_with_their_context_tables_and_baselines() {
    let mut spilled = 0;
    for example in fs::read_dir(project("examples")).unwrap().map(|entry| entry.unwrap().path()) {
        if !example.join("pipeline.toml").exists() || example.join("Cargo.toml").exists() {
            continue;
        }
        let scratch = Scratch::copy_of(example.to_str().unwrap());
        scratch.run("corrflow replay pipeline.toml --out plain").expect(0, &[]);
        let ended = scratch.run(&format!("{TINY} corrflow replay pipeline.toml --out out {LIMITED}")).expect(0, &[]);
        assert_eq!(scratch.tree("out"), scratch.tree("plain"), "{example:?}");
        spilled += usize::from(ended.stderr.contains(SPILLED));
    }
    assert!(spilled >= 3, "only {spilled} examples spilled");
}

#[test]
fn memory_calls_for_checkpoints_and_a_crash_leaves_nothing_for_long() {
    let scratch = mixed::scratch(400);
    scratch.edit("mixed.toml", "checkpoint_interval = \"0s\"", "checkpoint_interval = \"1h\"");
    scratch.run("corrflow replay mixed.toml --out plain").expect(0, &[]);
    let resumable = "corrflow replay mixed.toml --out out --state state";
    for workers in 1..=3 {
        let ended = scratch.run(&format!("{TINY},after-checkpoint:4 {resumable} {LIMITED} --workers {workers}"));
        assert_eq!((ended.status, spill_folders(&scratch)), (None, 1), "{}", ended.stderr);
    }
    // A checkpoint says nothing of what was spilled, so the limit can change or go.
    scratch.run(&format!("{resumable} --memory 2GiB --spill spill")).expect(0, &["Resuming after"]);
    assert_eq!(scratch.tree("out"), scratch.tree("plain"));
    assert_eq!(spill_folders(&scratch), 0);
}

#[test]
fn a_run_leaves_the_spill_folder_of_another_alone() {
    let scratch = mixed::scratch(100);
    let live = scratch.start(&format!("{TINY} corrflow run mixed.toml --out live {LIMITED}")).until_it_says("running");
    eventually("a correlation", || !scratch.records("live/correlation.session.jsonl").is_empty());
    scratch.run(&format!("corrflow replay mixed.toml --out out {LIMITED}")).expect(0, &[]);
    assert_eq!(spill_folders(&scratch), 1);
    live.stop().expect(0, &[SPILLED]);
    assert_eq!(spill_folders(&scratch), 0);
}

/// Ids and events of many times what a small machine keeps in memory, for two scopes that share a buffer. The last
/// records are duplicates of the first, and the second payments of a few customers.
fn large() -> Scratch {
    let event = |id: usize, who: usize| json!({ "id": format!("{id:02000}"), "at": 0, "seen": 0, "who": who });
    let log =
        (0..20_000).map(|it| event(it, it)).chain((0..50).flat_map(|it| [event(it, it), event(20_000 + it, 7 * it)]));
    let scope = |name| {
        format!(
            "[scopes.{name}]\nentity = 'customer'\nwindow = {{ tumbling = '1h' }}\nevents = [{{ role = 'pay', source = 'log', min = 2 }}]\n"
        )
    };
    prepare(&(source("log", "event_id = 'id'") + &scope("a") + &scope("b")), &[("log", &log.collect::<Vec<_>>())])
}

const SMALL_MACHINE: &str = "CORRFLOW_FAULT=small-machine TMPDIR=spill corrflow";

#[test]
fn with_no_flag_state_goes_to_disk_only_once_it_outgrows_the_machine() {
    let scratch = large();
    let ample = scratch.run("TMPDIR=spill corrflow replay p.toml --out plain").expect(0, &["50 duplicates"]);
    assert!(!ample.stderr.contains(SPILLED) && !scratch.path("spill").exists());
    assert_eq!(scratch.records("plain/correlation.b.jsonl").len(), 50);
    scratch.run(&format!("{SMALL_MACHINE} replay p.toml --out out --workers 2")).expect(0, &[SPILLED]);
    assert_eq!((scratch.tree("out"), spill_folders(&scratch)), (scratch.tree("plain"), 0));

    // With nowhere to go it stays, and none is lost.
    fs::remove_dir(scratch.path("spill")).unwrap();
    scratch.write("spill", "");
    scratch.run(&format!("{SMALL_MACHINE} replay p.toml --out kept")).expect(0, &["stays in memory", "--spill"]);
    assert_eq!(scratch.tree("kept"), scratch.tree("plain"));
}

#[test]
fn spilled_records_are_their_owners_alone_and_go_however_the_process_ends() {
    let scratch = mixed::scratch(10);
    scratch.edit("mixed.toml", "events-*.jsonl", "-");
    scratch.run("mkfifo pipe").expect(0, &[]);
    // The replay waits for input for as long as this is open.
    let _pipe = fs::File::options().read(true).write(true).open(scratch.path("pipe")).unwrap();
    for (signal, left) in [("TERM", 0), ("INT", 0), ("KILL", 1)] {
        let replay = scratch.start("umask 0; corrflow replay mixed.toml --spill spill < pipe");
        let folder = || Some(fs::read_dir(scratch.path("spill")).ok()?.next()?.ok()?.path());
        eventually("a database", || folder().is_some_and(|folder| folder.join("db/CURRENT").exists()));
        assert_eq!(folder().unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o700);
        replay.signal(signal);
        assert_eq!((replay.wait().status, spill_folders(&scratch)), (None, left), "{signal}");
    }
    scratch.run("TMPDIR=spill corrflow replay mixed.toml < events-0.jsonl").expect(0, &[]);
    assert_eq!(spill_folders(&scratch), 0);
}

#[test]
fn a_bad_limit_a_bad_folder_and_a_full_disk_are_explained() {
    let scratch = mixed::scratch(10);
    scratch.run("corrflow replay mixed.toml --memory 4G").expect(2, &["is not a size", "256MiB"]);
    scratch.run("corrflow replay mixed.toml --memory 1MiB").expect(2, &["64MiB or more"]);
    scratch.run("corrflow replay mixed.toml --spill mixed.toml").expect(1, &["cannot create", "--spill"]);
    scratch.run("corrflow replay mixed.toml --memory 1GiB --spill mixed.toml").expect(1, &["cannot create", "--spill"]);

    // Events that no window emits, and more of them than the write buffers hold.
    let event =
        |n| json!({ "id": format!("{n:01000}"), "at": 0, "seen": 0, "who": n, "kind": "pay" }).to_string() + "\n";
    scratch.write("events-0.jsonl", (0..6_000).map(event).collect::<String>());
    let full = "trap '' XFSZ; ulimit -f 400; CORRFLOW_FAULT=tiny-memory corrflow replay mixed.toml --out out";
    scratch
        .run(&format!("{full} --memory 64MiB --spill spill"))
        .expect(1, &["the database in", "free space", "--spill"]);
    assert!(!scratch.path("out/summary.json").exists());
    assert_eq!(spill_folders(&scratch), 0);
}
