//! Scopes that share a buffer, and a last tick that is drained in steps, write what the plain way does.

use fastrand::Rng;

use crate::support::{Scratch, mixed};

const CONDITIONS: [&str; 5] = ["kind = 'pay'", "kind = 'call'", "kind <> 'pay'", "kind = 'pay' AND desk = 1", "TRUE"];
const REPLAY: &str = "corrflow replay p.toml";

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// Two sources over many customers, and scopes that mostly agree on the window and on little else.
fn scratch(seed: u64, scopes: usize) -> Scratch {
    let (scratch, mut random) = (Scratch::new(), Rng::with_seed(seed));
    let mut pipeline = "tick = '2s'\ncheckpoint_interval = '0s'\n".to_owned();
    // The time that a replay takes grows with both the scopes and the records.
    let records = if scopes > 8 { 80 } else { 240 };
    for (number, source) in (0..).zip(["left", "right"]) {
        let crowded = |line: String| line.replace("\"who\":\"c", &format!("\"who\":\"c{}", random.u8(..4)));
        scratch.write(
            &format!("{source}.jsonl"),
            mixed::lines(seed + number, records).into_iter().map(crowded).collect::<String>(),
        );
        pipeline += &format!(
            "[sources.{source}]\npath = '{source}.jsonl'\ntime = 'at'\narrival = 'seen'\nevent_id = 'id'\n\
             entities = {{ customer = 'who' }}\nmax_skew = '2s'\ndedup_window = '1s'\n"
        );
    }
    for number in 0..scopes {
        let window =
            pick(&mut random, &[["tumbling = '20s'"; 7].as_slice(), &["sliding = '30s', every = '5s'"]].concat());
        let emit = pick(&mut random, &["early", "on_close", "final"]);
        let budget = pick(&mut random, &["1GiB", "1GiB", "1GiB", "9KiB", "5KiB", "2KiB"]);
        let values = pick(&mut random, &["", "total = 'sum($r0.amount)'", "most = 'max($r1.desk)', n = 'count($r0)'"]);
        pipeline += &format!(
            "[scopes.s{number}]\nentity = 'customer'\nwindow = {{ {window} }}\nallowed_lateness = '10s'\n\
             emit = '{emit}'\nstate_budget = '{budget}'\nvalues = {{ {values} }}\n"
        );
        let sources = if random.bool() { ["left", "right", "left"] } else { ["right", "left", "left"] };
        for (role, source) in sources.iter().enumerate() {
            let own = format!("amount > {}", random.u8(..200));
            let condition = if random.u8(..3) == 0 { &own } else { pick(&mut random, &CONDITIONS) };
            let count =
                if role < 2 { ["", "min = 2", "distinct = 'desk'"] } else { ["", "min = 0", "min = 0\nmax = 0"] };
            let count = pick(&mut random, &count);
            let fields = pick(&mut random, &["", "'amount'", "'desk', 'amount'"]);
            pipeline += &format!(
                "[[scopes.s{number}.events]]\nrole = 'r{role}'\nsource = '{source}'\nwhere = \"{condition}\"\n\
                 fields = [{fields}]\n{count}\n"
            );
        }
    }
    scratch.write("p.toml", pipeline);
    scratch
}

/// That of a replay which has written `plain`.
fn status(scratch: &Scratch) -> i32 {
    i32::from(!scratch.records("plain/dlq.shed.jsonl").is_empty())
}

#[test]
fn the_output_is_that_of_scopes_that_share_nothing() {
    let mut actions = Vec::new();
    for (seed, scopes, flags) in [(1, 2, ""), (2, 5, ""), (3, 8, ""), (4, 40, ""), (5, 8, "--batch")] {
        let scratch = scratch(seed, scopes);
        let plain = scratch.run(&format!("CORRFLOW_FAULT=no-shortcuts {REPLAY} --out plain {flags}"));
        let status = status(&scratch);
        plain.expect(status, &[]);
        let spilling = if cfg!(feature = "state") { "small-rounds,tiny-memory" } else { "" };
        for (faults, workers) in [("", 1), ("small-rounds", 3), (spilling, 2)] {
            let line = format!("CORRFLOW_FAULT={faults} {REPLAY} --out out --overwrite --workers {workers} {flags}");
            scratch.run(&line).expect(status, &[]);
            assert_eq!(scratch.tree("out"), scratch.tree("plain"), "seed {seed}, {workers} workers");
        }
        assert!((0..scopes).any(|scope| !scratch.records(&format!("out/correlation.s{scope}.jsonl")).is_empty()));
        actions.extend(scratch.records("out/audit.jsonl").iter().map(|record| record["action"].clone()));
    }
    assert!(actions.iter().any(|action| action == "shed"));
    assert!(actions.windows(2).all(|pair| pair[1] != "suspend" || pair[0] == "shed"));
}

#[test]
fn standard_output_does_not_depend_on_the_workers() {
    let scratch = scratch(6, 6);
    let [one, three] =
        [1, 3].map(|workers| scratch.run(&format!("{REPLAY} --batch --workers {workers}")).expect(0, &[]));
    assert!(one.stdout.lines().count() > 50 && one.stdout == three.stdout);
}

#[cfg(feature = "state")]
#[test]
fn a_checkpoint_has_each_scopes_events_whether_or_not_they_were_shared() {
    let (scratch, mut kills) = (scratch(7, 8), 0);
    scratch.run(&format!("{REPLAY} --out plain")).expect(status(&scratch), &[]);
    loop {
        let (sharing, workers) = (["", "", "no-shortcuts", "tiny-memory"][kills % 4], 1 + kills % 3);
        let faults = format!("CORRFLOW_FAULT=small-rounds,after-checkpoint:{},{sharing}", 4 + kills);
        let ended = scratch.run(&format!("{faults} {REPLAY} --out out --state state --workers {workers}"));
        if ended.status.is_some() {
            ended.expect(status(&scratch), &[]);
            break;
        }
        kills += 1;
    }
    assert!(kills >= 3, "only {kills} kills");
    assert_eq!(scratch.tree("out"), scratch.tree("plain"));
}
