//! A library of scopes that share roles writes what the same scopes write when they share nothing, and holds less.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::Scratch;
#[cfg(feature = "state")]
use crate::support::eventually;
use crate::support::handwritten::{lines, source};

const REPLAY: &str = "corrflow replay p.toml";
const START_MS: i64 = 1_772_409_600_000;

const COMMON: [&str; 5] =
    ["kind = 'login'", "kind = 'login'", "kind = 'login' AND desk <> 0", "kind = 'fail'", "amount > 120"];
const WINDOWS: [&str; 11] = [
    "window = { rolling = '5s' }",
    "window = { rolling = '13s' }",
    "window = { sliding = '12s', every = '4s' }",
    "window = { sliding = '31s', every = '10s' }",
    "window = { sliding = '5s', every = '1s' }",
    "window = { tumbling = '7s' }",
    "window = { tumbling = '20s' }",
    "window = { before = '9s', after = '3s' }",
    "window = { after = '6s' }",
    "window = { session = '4s' }",
    "operator = 'sequence'\nwithin = '14s'",
];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// Four records a second. Most customers have no rare event, so most of their events never leave the pool.
fn trace(random: &mut Rng, name: &str, count: i64) -> String {
    let record = |index: i64| {
        let (seen, customers) = (START_MS + index * 250, if random.u8(..3) == 0 { 3 } else { 30 });
        let behind = random.choice([0, 0, 0, 0, 0, 0, 0, 0, 900, 1900, 4000, 9000, 25_000]).unwrap();
        let rare = format!("rare{}", random.u8(..6));
        let mut record = json!({
            "id": format!("{name}{index}"), "at": seen - behind, "seen": seen, "desk": random.u8(..3),
            "who": format!("c{}", random.u8(..customers)), "amount": f64::from(random.u16(..2000)) / 10.0,
            "kind": random.choice(["login", "login", "login", "login", "login", "fail", "fail", &rare]),
            "note": "n".repeat(random.usize(..150)),
        });
        match random.u8(..50) {
            0 => record["who"] = json!(null),
            1 => record["who"] = json!(["c1", format!("c{}", random.u8(2..30))]),
            2 => record["desk"] = json!(null),
            3 => record["amount"] = json!("much"),
            _ => {}
        }
        record
    };
    lines(&(0..count).map(record).collect::<Vec<_>>())
}

/// A common role, and a rare one or a threshold of its own.
fn scope(random: &mut Rng, number: usize, budgets: &[&str]) -> String {
    let window = pick(random, &WINDOWS);
    let is_sequence = window.contains("sequence");
    let rare = format!("kind = 'rare{}' AND amount >= {}", random.u8(..6), if random.bool() { 0 } else { number });
    let mut text = format!(
        "[scopes.s{number}]\nentity = 'customer'\n{window}\nallowed_lateness = '{}'\nemit = '{}'\nstate_budget = '{}'\n\
         values = {{ {} }}\n",
        pick(random, &["0s", "3s", "10s"]),
        pick(random, &["early", "on_close", "final"]),
        pick(random, budgets),
        pick(random, &["", "total = 'sum($r0.amount)'", "most = 'max($r1.desk)', n = 'count($r0)'"]),
    );
    if is_sequence {
        text += pick(random, &["", "overlap = 'skip'\n", "overlap = 'all'\n", "max_skipped = 1\n"]);
    }
    let mut conditions = [pick(random, &COMMON), if random.u8(..3) == 0 { pick(random, &COMMON) } else { &rare }];
    random.shuffle(&mut conditions);
    let other = pick(random, &["left", "left", "right"]);
    let key = pick(random, &["", "", "", "entity_key = ['who', 'desk']\npartial_key = true"]);
    for (role, condition) in conditions.into_iter().chain(random.bool().then_some("kind = 'fail'")).enumerate() {
        let counts: &[_] = match (is_sequence, role) {
            (true, 0) => &["", "", "times = 2"],
            (true, 1) => &["", "", "provided = 'desk = $r0.desk'", "provided = 'amount > $r0.amount'"],
            (true, _) => &["", "absent = true"],
            (false, 2) => &["min = 0", "min = 0\nmax = 0"],
            (false, _) if condition == rare => &["", "", "or = [{ source = 'left', where = \"amount < 4\" }]"],
            (false, _) => &["", "min = 2", "min = 4", "min = 2\ndistinct = 'desk'"],
        };
        // An alternative would need a key of its own.
        let count = Some(pick(random, counts)).filter(|count| key.is_empty() || !count.starts_with("or"));
        text += &format!(
            "[[scopes.s{number}.events]]\nrole = 'r{role}'\nsource = '{}'\nwhere = \"{condition}\"\nfields = [{}]\n{}\n{key}\n",
            if condition == rare { other } else { "left" },
            pick(random, &["", "'amount'", "'note', 'desk'"]),
            count.unwrap_or_default(),
        );
    }
    text
}

struct Library {
    scratch: Scratch,
    sources: String,
    scopes: Vec<String>,
}

impl Library {
    fn new(seed: u64, scopes: usize, budgets: &[&str]) -> Self {
        let (scratch, mut random) = (Scratch::new(), Rng::with_seed(seed));
        let mut sources = "tick = '1s'\ncheckpoint_interval = '0s'\n".to_owned();
        for name in ["left", "right"] {
            scratch.write(&format!("{name}.jsonl"), trace(&mut random, name, 280));
            sources +=
                &source(name, "event_id = 'id'\ndedup_window = '0s'").replace("max_skew = '0s'", "max_skew = '2s'");
        }
        let scopes = (0..scopes).map(|number| scope(&mut random, number, budgets)).collect();
        let library = Self { scratch, sources, scopes };
        library.write();
        library
    }

    fn write(&self) {
        self.scratch.write("p.toml", self.sources.clone() + &self.scopes.concat());
    }

    /// Replays it into `plain` with no shortcuts, and returns the exit status.
    fn replay_plainly(&self, flags: &str) -> i32 {
        let ended = self.scratch.run(&format!("CORRFLOW_FAULT=no-shortcuts {REPLAY} --out plain {flags}"));
        assert!(matches!(ended.status, Some(0 | 1)), "{}", ended.stderr);
        let scopes = self.scratch.summary("plain")["scopes"].take();
        let has_fired = |counts: &&Value| counts["emitted"] != 0;
        assert!(scopes.as_object().unwrap().values().filter(has_fired).count() * 3 > self.scopes.len(), "{scopes}");
        ended.status.unwrap()
    }

    #[track_caller]
    fn assert_same(&self, one: &str, other: &str, case: &str) {
        let (one, other) = (self.scratch.tree(one), self.scratch.tree(other));
        let differing: BTreeSet<_> =
            one.keys().chain(other.keys()).filter(|it| one.get(*it) != other.get(*it)).collect();
        assert!(differing.is_empty(), "{case}: {differing:?} differ");
    }
}

const NO_BUDGETS: &[&str] = &["1GiB"];
const BUDGETS: &[&str] = &["1GiB", "1GiB", "24KiB", "14KiB", "8KiB", "2KiB", "1KiB"];

/// Its open bursts cannot be shed, so it is suspended now and then.
const OVER_BUDGET: &str = r#"[scopes.over]
entity = "customer"
window = { rolling = "20s" }
state_budget = "1500B"
events = [{ role = "login", source = "left", where = "kind = 'login'", min = 2 }]
"#;

/// `POOL_SEEDS=FROM` tries ten other seeds.
fn seeds(usual: std::ops::Range<u64>) -> std::ops::Range<u64> {
    std::env::var("POOL_SEEDS").ok().and_then(|from| from.parse().ok()).map_or(usual, |from| from..from + 10)
}

#[test]
fn late_events_budgets_workers_and_spilling_change_no_byte() {
    let mut actions = BTreeSet::new();
    for seed in seeds(0..4) {
        let (scopes, budgets, flags) =
            [(12, NO_BUDGETS, ""), (16, BUDGETS, ""), (40, NO_BUDGETS, ""), (12, NO_BUDGETS, "--batch")]
                [seed as usize % 4];
        let mut library = Library::new(seed, scopes, budgets);
        library.scopes.extend((budgets == BUDGETS).then(|| OVER_BUDGET.to_owned()));
        library.write();
        let status = library.replay_plainly(flags);
        let spilling = if cfg!(feature = "state") && scopes < 20 { "small-rounds,tiny-memory" } else { "" };
        for (faults, workers) in [("", 1), ("small-rounds", 3), (spilling, 2)] {
            let line = format!("CORRFLOW_FAULT={faults} {REPLAY} --out out --overwrite --workers {workers} {flags}");
            library.scratch.run(&line).expect(status, &[]);
            library.assert_same("out", "plain", &format!("seed {seed}, {workers} workers"));
        }
        let audit = library.scratch.records("out/audit.jsonl");
        actions.extend(audit.iter().map(|record| record["action"].as_str().unwrap().to_owned()));
    }
    assert!(["warn", "shed", "suspend"].iter().all(|action| actions.contains(*action)), "{actions:?}");
}

#[cfg(feature = "state")]
#[test]
fn a_restart_goes_on_with_or_without_pools_and_with_the_scopes_in_any_order() {
    for seed in seeds(4..6) {
        let (mut library, mut random) =
            (Library::new(seed, 14, [NO_BUDGETS, BUDGETS][seed as usize % 2]), Rng::with_seed(seed));
        let (status, mut kills) = (library.replay_plainly(""), 0);
        loop {
            let (sharing, workers) = (["", "", "no-shortcuts", "tiny-memory", ""][kills % 5], 1 + kills % 3);
            let faults = format!("CORRFLOW_FAULT=small-rounds,after-checkpoint:{},{sharing}", 3 + kills);
            let ended = library.scratch.run(&format!("{faults} {REPLAY} --out out --state state --workers {workers}"));
            if ended.status.is_some() {
                ended.expect(status, &[]);
                break;
            }
            kills += 1;
            // Later on, the checkpoint may be that of the finished replay, which takes no other pipeline.
            if matches!(kills, 1 | 3 | 4) {
                random.shuffle(&mut library.scopes);
                library.write();
            }
        }
        assert!(kills >= 4, "only {kills} kills");
        // Outputs that all scopes write to are in the order of the scopes.
        let (out, plain) = (library.scratch.tree("out"), library.scratch.tree("plain"));
        for (name, hash) in plain.iter().filter(|(name, _)| name.to_string_lossy().starts_with("correlation.")) {
            assert_eq!(out[name], *hash, "seed {seed}: {name:?}");
        }
        assert_eq!(library.scratch.summary("out")["scopes"], library.scratch.summary("plain")["scopes"], "seed {seed}");
    }
}

#[cfg(feature = "state")]
#[test]
fn a_new_or_changed_scope_sees_none_of_the_events_that_were_stored_for_others() {
    let mut library = Library::new(6, 14, NO_BUDGETS);
    let status = library.replay_plainly("");
    let resumable = format!("{REPLAY} --out out --state state");
    let killed = library.scratch.run(&format!("CORRFLOW_FAULT=small-rounds,after-checkpoint:5 {resumable}"));
    assert_eq!(killed.status, None, "{}", killed.stderr);
    library.scratch.run("cp -a out out-before && cp -a state state-before").expect(0, &[]);

    let twins: Vec<_> = library.scopes.iter().map(|scope| scope.replace("scopes.s", "scopes.twin")).collect();
    library.scopes[0] = library.scopes[0].replace("values = {", "max_evidence = 2\nvalues = {");
    library.scopes.remove(1);
    library.scopes.extend(twins);
    library.write();
    let resumed = format!("{resumable} --reset-scope s0 --reset-scope s1 --workers 2");
    library.scratch.run(&resumed).expect(status, &["Resuming after"]);
    library.scratch.run("mv out pooled && rm -r state && mv out-before out && mv state-before state").expect(0, &[]);
    library.scratch.run(&format!("CORRFLOW_FAULT=no-shortcuts {resumed}")).expect(status, &["Resuming after"]);
    library.assert_same("pooled", "out", "after the change");

    let correlations = |folder, scope: String| library.scratch.records(&format!("{folder}/correlation.{scope}.jsonl"));
    assert!((2..14).all(|at| correlations("pooled", format!("s{at}")) == correlations("plain", format!("s{at}"))));
    let cited = (0..14).flat_map(|at| correlations("pooled", format!("twin{at}"))).flat_map(|mut it| {
        it["evidence"].take().as_array().unwrap().iter().map(|it| it["id"].to_string()).collect::<Vec<_>>()
    });
    let cited: BTreeSet<_> = cited.collect();
    assert!(cited.len() > 20 && (0..4).all(|index| !cited.contains(&format!("\"left{index}\""))), "{cited:?}");
}

/// Scopes that want a login, and an event of their own.
#[cfg(feature = "state")]
fn rare_scopes(count: usize) -> String {
    let scope = |at: usize| {
        format!(
            "[scopes.s{at}]\nentity = 'customer'\nwindow = {{ sliding = '{}m', every = '10m' }}\nemit = 'early'\nevents = [\n\
             {{ role = 'login', source = 'log', where = \"kind = 'login'\" }},\n\
             {{ role = 'rare', source = 'log', where = \"kind = 'rare{at}'\" }}]\n",
            20 + at % 30
        )
    };
    (0..count).map(scope).collect()
}

#[cfg(feature = "state")]
#[test]
fn a_retry_meets_the_events_that_the_pool_holds() {
    let scratch = Scratch::new();
    let log = "[sources.log]\npath = 'log.jsonl'\ntime = 'at'\nentities = { customer = 'who' }\nmax_skew = '0s'\n";
    scratch.write(
        "p.toml",
        format!("tick = '20ms'\n{}{}", log.replace("time =", "max_future = '0s'\ntime ="), rare_scopes(3)),
    );
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let event = |at: u64, kind: &str| lines(&[json!({ "at": at, "who": "ann", "kind": kind })]);
    scratch.write("log.jsonl", event(now - 2, "login") + &event(now + 60, "rare1"));
    let running = scratch.start("corrflow run p.toml --out out --workers 2");
    eventually("the dlq", || scratch.records("out/dlq.ingest.jsonl").len() == 1);
    running.stop().expect(0, &[]);

    scratch.edit("p.toml", "max_future = '0s'", "max_future = '1h'");
    let running = scratch.start("corrflow run p.toml --out out --workers 3");
    scratch.run("corrflow dlq replay p.toml --out out").expect(0, &["Fed 1 record"]);
    let has_logins =
        |count: u64| scratch.records("out/correlation.s1.jsonl").iter().any(|it| it["counts"]["login"] == count);
    eventually("the retry's correlation", || has_logins(1));
    scratch.append("log.jsonl", &event(now - 1, "login"));
    eventually("the next login", || has_logins(2));
    running.stop().expect(0, &[]);
}

#[cfg(all(feature = "state", target_os = "linux"))]
#[test]
fn memory_and_checkpoints_hold_a_shared_role_once() {
    const EVENTS: i64 = 20_000;
    let (scratch, mut random) = (Scratch::new(), Rng::with_seed(1));
    let event = |index: i64| {
        let kind = if index % 100 == 0 { format!("rare{}", random.u8(..200)) } else { "login".to_owned() };
        let at = START_MS + index * 10;
        json!({ "at": at, "seen": at, "who": format!("c{}", random.u32(..5000)), "kind": kind })
    };
    scratch.write("log.jsonl", lines(&(0..EVENTS).map(event).collect::<Vec<_>>()));
    let [few, many] = [10, 200].map(|scopes| {
        scratch.write("p.toml", format!("checkpoint_interval = '0s'\n{}{}", source("log", ""), rare_scopes(scopes)));
        let bench = scratch.run("corrflow bench p.toml --json --workers 1").expect(0, &[]);
        let peak = serde_json::from_str::<Value>(&bench.stdout).unwrap()["peak_bytes"].as_i64().unwrap();
        let line = format!("CORRFLOW_FAULT=after-checkpoint:1 {REPLAY} --out out{scopes} --state state{scopes}");
        assert_eq!(scratch.run(&line).status, None);
        let used = scratch.run(&format!("du -sb state{scopes}/checkpoints")).expect(0, &[]).stdout;
        (peak, used.split_whitespace().next().unwrap().parse::<i64>().unwrap())
    });
    // A copy for each scope would take over 100 bytes an event in memory, and over 5 in a checkpoint.
    let copies = 190 * EVENTS;
    assert!(many.0 - few.0 < 10 * copies, "{few:?} and {many:?} bytes");
    assert!(few.1 > EVENTS && many.1 - few.1 < copies / 10, "{few:?} and {many:?} bytes");
}
