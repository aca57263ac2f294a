//! `replay --state`: crashes, damage, and pipelines that change.

use std::fs;

use crate::support::{Scratch, eventually, mixed};

const RESUMABLE: &str = "corrflow replay mixed.toml --out out --state state";

fn with_plain_output(count: i64, flags: &str) -> Scratch {
    let scratch = mixed::scratch(count);
    scratch.run(&format!("corrflow replay mixed.toml --out plain {flags}")).expect(0, &[]);
    scratch
}

/// Leaves the state of a replay that was killed just after its third checkpoint.
fn interrupt(scratch: &Scratch) {
    let ended = scratch.run(&format!("CORRFLOW_FAULT=small-rounds,after-checkpoint:3 {RESUMABLE}"));
    assert_eq!(ended.status, None, "{}", ended.stderr);
}

/// Oldest first.
fn checkpoints(scratch: &Scratch) -> Vec<String> {
    let names = fs::read_dir(scratch.path("state/checkpoints")).into_iter().flatten().flatten();
    let mut names: Vec<_> = names.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort_by_key(|name| name.split('-').next().unwrap().parse::<u64>().ok());
    names
}

#[test]
fn killed_again_and_again_on_other_worker_counts_it_writes_the_bytes_of_one_run() {
    for flags in ["", "--batch"] {
        let (scratch, mut random, mut kills) = (with_plain_output(400, flags), fastrand::Rng::with_seed(3), 0);
        loop {
            let faults = [("after-output", 15 + kills * 3), ("before-checkpoint", 3), ("after-checkpoint", 2)];
            let (step, most) = faults[kills as usize % faults.len()];
            let (nth, workers) = (random.u32(1..=most), random.u8(1..=4));
            let ended = scratch
                .run(&format!("CORRFLOW_FAULT=small-rounds,{step}:{nth} {RESUMABLE} --workers {workers} {flags}"));
            if ended.status.is_some() {
                ended.expect(0, &[]);
                break;
            }
            kills += 1;
        }
        assert!(kills >= 3, "only {kills} kills");
        assert_eq!(scratch.tree("out"), scratch.tree("plain"));
        scratch.run(&format!("{RESUMABLE} {flags}")).expect(0, &["finished already"]);
        assert_eq!(scratch.tree("out"), scratch.tree("plain"));
    }
}

#[test]
fn sigterm_stops_it_at_a_checkpoint() {
    let scratch = with_plain_output(1500, "");
    let running = scratch.start(&format!("CORRFLOW_FAULT=small-rounds {RESUMABLE}"));
    eventually("the output folder", || scratch.path("out/correlation.global.jsonl").exists());
    running.stop().expect(1, &["the same command resumes"]);
    scratch.run(RESUMABLE).expect(0, &["Resuming after"]);
    assert_eq!(scratch.tree("out"), scratch.tree("plain"));
}

#[test]
fn a_damaged_checkpoint_falls_back_to_the_one_before_or_to_the_start() {
    for damaged in [1, usize::MAX] {
        let scratch = with_plain_output(400, "");
        interrupt(&scratch);
        for name in checkpoints(&scratch).iter().rev().take(damaged) {
            scratch.write(&format!("state/checkpoints/{name}/CURRENT"), "MANIFEST-999999\n");
        }
        let ended = scratch.run(RESUMABLE).expect(0, &["is damaged"]);
        assert_eq!(ended.stderr.contains("Resuming after"), damaged == 1, "{}", ended.stderr);
        assert_eq!(scratch.tree("out"), scratch.tree("plain"));
    }
}

#[test]
fn state_that_is_not_this_replays_is_refused_untouched() {
    let scratch = mixed::scratch(400);
    interrupt(&scratch);
    let lasting = || (scratch.tree("state/checkpoints"), scratch.tree("out"));
    let before = lasting();
    let changes = [
        ("mixed.toml", "\"mixed\"", "\"other\"", "holds the state of pipeline \"mixed\""),
        ("mixed.toml", "\"100ms\"", "\"1s\"", "another `tick`"),
        ("events-1.jsonl", "\"1-9\"", "\"1-9 and more\"", "other sizes"),
        ("state/corrflow-state.json", "1", "99", "state format 99"),
    ];
    for (file, old, new, message) in changes {
        scratch.edit(file, old, new);
        scratch.run(RESUMABLE).expect(2, &[message]);
        scratch.edit(file, new, old);
        assert_eq!(lasting(), before, "{message}");
    }
    scratch.run("corrflow replay mixed.toml --out elsewhere --state state").expect(2, &["does not hold the output"]);
    scratch.run("corrflow replay mixed.toml --out out --state new").expect(2, &["is not empty"]);
    scratch.run("corrflow run mixed.toml --out live --state state").expect(2, &["holds the state of a \"replay\""]);
    assert_eq!(lasting(), before);
}

#[test]
fn a_changed_scope_needs_a_reset_and_the_others_keep_their_state() {
    let scratch = with_plain_output(400, "");
    interrupt(&scratch);
    scratch.edit("mixed.toml", "{ session = \"6s\" }", "{ session = \"7s\" }");
    scratch.edit(
        "mixed.toml",
        "entity = \"customer\"\nwindow = { tumbling = \"20s\" }",
        "window={tumbling='20s'} # the same\nentity='customer'",
    );
    let told = ["scope session: changed, it needs --reset-scope session", "scope tumbling: unchanged"];
    scratch.run("corrflow validate mixed.toml --state state").expect(0, &told);
    scratch.run(RESUMABLE).expect(2, &["scope `session` has changed", "--reset-scope session"]);
    scratch.run(&format!("{RESUMABLE} --reset-scope session")).expect(0, &["Resuming after"]);
    let (out, plain) = (scratch.tree("out"), scratch.tree("plain"));
    for (name, hash) in plain.iter().filter(|(name, _)| name.to_string_lossy().starts_with("correlation.")) {
        assert_eq!(out[name] == *hash, !name.ends_with("correlation.session.jsonl"), "{name:?}");
    }
}

#[test]
fn a_scope_keeps_its_id_and_its_state_when_others_are_added_removed_or_reordered() {
    let scratch = with_plain_output(400, "");
    interrupt(&scratch);
    let pipeline = mixed::pipeline();
    let mut parts = pipeline.split("\n[scopes.");
    let (sources, mut scopes) = (parts.next().unwrap(), parts.collect::<Vec<_>>());
    // The copy has the windows of the original, so the two now share a pool.
    let added = scopes[0].replace("tumbling]", "added]").replace("tumbling.events", "added.events");
    scopes.retain(|scope| !scope.starts_with("sliding]"));
    scopes.extend([added.as_str(), sources]);
    scopes.reverse();
    scratch.write("mixed.toml", scopes.join("\n[scopes."));

    let kept = ["tumbling", "session", "around", "global", "sequence"];
    let preview = scratch.run("corrflow validate mixed.toml --state state");
    let preview = preview.expect(0, &["scope added: new", "scope sliding: removed"]);
    assert!(kept.iter().all(|scope| preview.stdout.contains(&format!("scope {scope}: unchanged"))));
    scratch.run(&format!("{RESUMABLE} --reset-scope sliding --workers 3")).expect(0, &["Resuming after"]);
    for scope in kept {
        let [out, plain] =
            ["out", "plain"].map(|folder| scratch.records(&format!("{folder}/correlation.{scope}.jsonl")));
        assert!(out == plain && !out.is_empty(), "{scope}");
    }
}
