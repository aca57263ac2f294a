//! Scopes share dataflows and watermarks, and rest while they have nothing to do. Each still writes what it would alone.

use crate::support::{Scratch, mixed};

const SCOPES: usize = 27;
const RULES: [&str; 9] = [
    "window = { tumbling = 'Ws' }",
    "window = { sliding = 'Ws', every = '5s' }\nemit = 'final'",
    "window = { session = 'Ws' }\nemit = 'early'",
    "window = { before = 'Ws', after = '3s' }",
    "window = { rolling = 'Ws' }",
    "window = 'global'",
    "operator = 'sequence'\nwithin = 'Ws'",
    "operator = 'single_event'",
    "window = { tumbling = 'Ws' }\nvalues = { total = 'sum($pay.amount)' }\nhaving = 'total > 150'",
];

/// Each scope takes a narrow band of amounts, so that it has no event in most rounds.
fn scope(number: usize) -> String {
    let rule = RULES[number % RULES.len()].replace('W', &(15 + number).to_string());
    let band = format!("amount BETWEEN {} AND {}", 6 * number, 6 * number + 45);
    let distinct = if number % 2 == 1 && rule.starts_with("window") { ", distinct = 'desk'" } else { "" };
    format!(
        "[scopes.s{number}]\nentity = 'customer'\nallowed_lateness = '{}s'\n{rule}\nevents = [\n\
         {{ role = 'pay', source = 'events', where = \"kind = 'pay' AND {band}\" }},\n\
         {{ role = 'next', source = 'events', where = \"kind <> 'pay' AND {band}\"{distinct} }}]\n",
        number % 4 * 5
    )
}

fn pipeline(scopes: impl Iterator<Item = usize>) -> String {
    let mixed = mixed::pipeline();
    mixed[..mixed.find("[scopes.").unwrap()].to_owned() + &scopes.map(scope).collect::<String>()
}

/// A folder in which the scopes have been replayed into `plain`, each with its own dataflow and in every round.
fn replayed_plainly() -> Scratch {
    let scratch = mixed::scratch(200);
    scratch.write("p.toml", pipeline(0..SCOPES));
    scratch.run("CORRFLOW_FAULT=no-shortcuts corrflow replay p.toml --out plain").expect(0, &[]);
    scratch
}

#[test]
fn each_scope_writes_what_it_would_alone() {
    let scratch = replayed_plainly();
    for (faults, workers) in [("", 1), ("small-rounds", 1), ("small-rounds", 3)] {
        let line = format!("CORRFLOW_FAULT={faults} corrflow replay p.toml --out out --overwrite --workers {workers}");
        scratch.run(&line).expect(0, &[]);
        assert_eq!(scratch.tree("out"), scratch.tree("plain"), "{faults} on {workers} workers");
    }
    for number in RULES.len()..2 * RULES.len() {
        scratch.write("p.toml", pipeline([number].into_iter()));
        scratch.run("corrflow replay p.toml --out alone --overwrite").expect(0, &[]);
        let [alone, shared] =
            ["alone", "out"].map(|out| scratch.records(&format!("{out}/correlation.s{number}.jsonl")));
        assert!(!alone.is_empty() && alone == shared, "scope {number}");
    }
}

#[cfg(feature = "state")]
#[test]
fn resting_scopes_go_on_after_crashes_on_any_workers() {
    let (scratch, mut kills) = (replayed_plainly(), 0);
    loop {
        let (faults, workers) = (format!("small-rounds,after-checkpoint:{}", 3 + 2 * kills), 1 + kills % 3);
        let flags = format!("--out out --state state --workers {workers}");
        if scratch.run(&format!("CORRFLOW_FAULT={faults} corrflow replay p.toml {flags}")).status.is_some() {
            break;
        }
        kills += 1;
    }
    assert!(kills >= 2, "only {kills} kills");
    assert_eq!(scratch.tree("out"), scratch.tree("plain"));
}
