//! Remembered ids had suspended a scope of format 1. It goes on without a reset, with or without its budget.

use serde_json::{Value, json};

use crate::support::{Scratch, eventually};

fn suspended_by_ids() -> [Scratch; 2] {
    let both = [(); 2].map(|()| Scratch::copy_of("tests/fixtures/format-1-suspended"));
    both[0].edit("p.toml", "state_budget = \"1KiB\"", "");
    both
}

fn column(scratch: &Scratch, file: &str, field: &str) -> Vec<Value> {
    scratch.records(file).iter().map(|record| record[field].clone()).collect()
}

/// Of the 16 customers, the first so many were admitted before, and all from `resumed` on after.
#[track_caller]
fn assert_emitted(scratch: &Scratch, out: &str, before: usize, resumed: usize) {
    let mut entities = column(scratch, &format!("{out}/correlation.each.jsonl"), "entity");
    entities.sort_by_key(|entity| entity.as_str().unwrap()[1..].parse::<u32>().unwrap());
    entities.dedup();
    assert_eq!(entities, (0..before).chain(resumed..16).map(|it| json!(format!("c{}", 5 * it))).collect::<Vec<_>>());
}

/// The run was killed with the suspension in the ticks after its checkpoint.
#[test]
fn recovery_decides_as_the_run_did_and_then_resumes_the_scope() {
    for scratch in suspended_by_ids() {
        let running = scratch.start("corrflow run p.toml --out live/out --state live/state").until_it_says("running");
        eventually("the last customer", || {
            column(&scratch, "live/out/correlation.each.jsonl", "entity").contains(&json!("c75"))
        });
        running.stop().expect(0, &["reading 2 ticks with 18 records again"]);
        assert_eq!(column(&scratch, "live/out/audit.jsonl", "action")[..3], ["warn", "suspend", "resume"]);
        assert_eq!(scratch.summary("live/out")["scopes"]["each"]["shed"], 2);
        assert_emitted(&scratch, "live/out", 4, 6);
    }
}

#[test]
fn a_replay_resumes_the_scope_and_owns_up_to_what_it_had_lost() {
    let [scratch, _] = suspended_by_ids();
    let ended = scratch.run("corrflow replay p.toml --out replay/out --state replay/state");
    ended.expect(1, &["Resuming after 32 records", "scope `each` gave up 4 events"]);
    assert_eq!(column(&scratch, "replay/out/audit.jsonl", "action"), ["warn", "suspend", "resume"]);
    assert_emitted(&scratch, "replay/out", 3, 7);
}
