//! An output folder with more scopes than the process may have files open.

use crate::support::Scratch;
use crate::support::library::{SINGLE, events, library, rules};

fn correlation_files(scratch: &Scratch) -> usize {
    scratch.tree("out").keys().filter(|name| name.to_string_lossy().starts_with("correlation.")).count()
}

#[test]
fn of_thousands_of_scopes_only_those_that_fire_have_a_file() {
    let fired = || (0..3000).step_by(10);
    let scratch = library(&rules(0..3000, SINGLE), &(events(fired(), 1) + &events(fired(), 2)));
    for flags in ["--workers 1", "--workers 2 --overwrite"] {
        scratch.run(&format!("ulimit -n 256; corrflow replay p.toml --out out {flags}")).expect(0, &["300 fired"]);
        assert_eq!(correlation_files(&scratch), 300);
        assert!(fired().all(|it| scratch.records(&format!("out/correlation.rule_{it}.jsonl")).len() == 2));
    }
    let scopes = &scratch.summary("out")["scopes"];
    assert_eq!(scopes.as_object().unwrap().len(), 3000);
    assert_eq!([&scopes["rule_0"]["unmatched"], &scopes["rule_2999"]["unmatched"]], [598, 600]);
}

#[cfg(feature = "state")]
#[test]
fn a_live_run_commits_the_positions_that_moved_and_recovers_them_all() {
    use crate::support::eventually;

    let scratch = library(&rules(0..300, SINGLE), &events(0..200, 1));
    let run =
        |fault: &str| scratch.start(&format!("ulimit -n 128; CORRFLOW_FAULT={fault} corrflow run p.toml --out out"));
    let has_committed = |versions: &str| {
        eventually(versions, || scratch.run("corrflow status out").stdout.contains(&format!("; {versions} versions")));
    };
    // The fourth tick with output is written and not committed.
    let running = run("output-sent:4");
    has_committed("200");
    for (kind, versions) in [(7, "201"), (250, "202")] {
        scratch.append("log.jsonl", &events([kind], 2));
        has_committed(versions);
    }
    scratch.append("log.jsonl", &events(100..300, 3));
    assert_eq!(running.wait().status, None);
    let ledger = std::fs::read_to_string(scratch.path("out/.corrflow-ledger/000000000000")).unwrap();
    assert_eq!(["rule_0\"", "rule_7\""].map(|name| ledger.matches(name).count()), [1, 2]);

    let running = run("");
    has_committed("402");
    running.stop().expect(0, &["300 fired"]);
    let versions = |number: usize| scratch.records(&format!("out/correlation.rule_{number}.jsonl")).len();
    assert_eq!([0, 7, 199, 250, 299].map(versions), [1, 2, 2, 2, 1]);
    assert_eq!((0..300).map(versions).sum::<usize>(), 402);
    assert!(!scratch.path("out/.corrflow-scopes.json").exists());

    // The counts of scopes that had nothing come back from a checkpoint too.
    scratch.append("rules.toml", &rules(300..302, SINGLE));
    let validated = scratch.run("corrflow validate p.toml --state out/.corrflow-state");
    validated.expect(0, &["300 scopes: unchanged", "rule_301: new"]);
    for (kind, versions) in [(300, "403"), (0, "404")] {
        scratch.append("log.jsonl", &events([kind], 4));
        let running = run("");
        has_committed(versions);
        running.stop().expect(0, &[]);
    }
    let scopes = &scratch.summary("out")["scopes"];
    assert_eq!([1, 300, 301].map(|it| scopes[format!("rule_{it}")]["unmatched"].clone()), [403, 1, 2]);
}
