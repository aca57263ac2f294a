//! `first_seen`, where the dataflow's own tests do not reach.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::handwritten::{assert_refused, columns, prepare, replay, source};

fn pipeline(keys: &str, value: &str) -> String {
    let scope = "[scopes.new]\noperator = 'first_seen'\nentity = 'customer'\nhorizon = '100s'";
    source("log", "") + &format!("{scope}\n{keys}\nevents = [{{ role = 'login', source = 'log', value = {value} }}]\n")
}

fn logins(events: &[(i64, &str, Value)]) -> Vec<Value> {
    events
        .iter()
        .map(|(at, who, from)| json!({ "at": at, "seen": at, "who": who, "from": from, "os": "a|b" }))
        .collect()
}

fn firsts(scratch: &Scratch) -> Vec<String> {
    columns(scratch, "correlation.new", &["/evidence/0/id", "/entity", "/evidence/0/fields/new_values"])
}

fn story() -> Vec<Value> {
    logins(&[
        (1, "ann", json!(null)),
        (10, "ann", json!("GB")),
        (19, "ann", json!("FR")),
        (20, "ann", json!(["FR", "US", "BR", "US"])),
        (20, "ann", json!("US")),
        (30, "bob", json!("US")),
        (109, "ann", json!("GB")),
        (119, "ann", json!("FR")),
        (120, "ann", json!("US")),
        (220, "ann", json!("JP")),
        (230, "ann", json!("GB")),
    ])
}

#[test]
fn a_value_is_new_after_the_learning_and_again_after_the_horizon() {
    let scratch = replay(&pipeline("learning = '10s'", "'from'"), &[("log", &story())]);
    assert_eq!(firsts(&scratch), [r#"0:3 ann ["BR","US"]"#, r#"0:8 ann ["US"]"#, r#"0:10 ann ["GB"]"#]);
    scratch.run("corrflow explain p.toml --entity ann").expect(
        0,
        &[
            "3 correlations in 10 events",
            "its `value` is null",
            "learning until 1970-01-01T00:00:20Z; it has been known since 1970-01-01T00:00:10Z",
            "\"US\" is not new: log 0:3 of",
            "learning until 1970-01-01T00:03:50Z",
        ],
    );
    scratch
        .run("corrflow replay p.toml --out part --from 1970-01-01T00:01:50Z --to 1970-01-01T00:03:00Z")
        .expect(0, &[]);
    assert_eq!(scratch.records("part/correlation.new.jsonl").len(), 1);
}

#[test]
fn without_learning_a_new_entity_is_reported_and_all_entities_can_be_one() {
    let text = pipeline("learning = '0s'\nlearning_until = 1970-01-01T00:00:25Z", "['from', 'os']");
    let scratch = replay(&text, &[("log", &story()[..6])]);
    assert_eq!(firsts(&scratch), [r#"0:5 bob ["US|a\\|b"]"#]);

    let text = pipeline("learning = '0s'", "'from'").replace("entity = 'customer'", "entity = '*'");
    let scratch = replay(&text, &[("log", &story()[..6])]);
    assert_eq!(firsts(&scratch), [r#"0:1 * ["GB"]"#, r#"0:2 * ["FR"]"#, r#"0:3 * ["BR","US"]"#]);
}

#[test]
fn slips_are_located() {
    let scratch = prepare(&pipeline("learning = '10s'", "'from'"), &[("log", &story())]);
    assert_refused(
        &scratch,
        &[
            ("learning = '10s'", "", "learning = \"7d\""),
            ("'100s'", "'0s'", "a value cannot be known for 0s"),
            ("'10s'", "'10s'\nlearning_until = 'Monday'", "\"Monday\" is not a time"),
            (", value = 'from'", "", "value = \"country\""),
            ("value =", "fields = ['new_values'], value =", "the operator adds `new_values`"),
        ],
    );
}

/// Seeded sign-ins, some of them late, and some from a list of places.
fn traffic(count: i64, users: u32) -> Vec<Value> {
    let mut random = fastrand::Rng::with_seed(7);
    let login = |step: i64| {
        let (seen, places) = (1000 + step / 4, [random.u8(..12), random.u8(..40)]);
        let at = seen - if random.u8(..5) == 0 { random.i64(0..30) } else { 0 };
        let from = if random.u8(..6) == 0 { json!(places) } else { json!(places[0]) };
        json!({ "at": at, "seen": seen, "who": random.u32(..users), "from": from })
    };
    (0..count).map(login).collect()
}

#[test]
fn what_it_knows_counts_for_its_budget_and_does_not_grow_with_the_input() {
    let scratch =
        replay(&pipeline("learning = '10s'\nstate_budget = '35KiB'", "'from'"), &[("log", &traffic(8000, 10))]);
    scratch.edit("p.toml", "'100s'", "'1d'");
    scratch.run("corrflow replay p.toml --out long").expect(1, &["state_budget"]);
}

#[cfg(feature = "state")]
#[test]
fn killed_again_and_again_both_operators_write_the_bytes_of_a_run_without_shortcuts() {
    let alert = "[scopes.alert]\noperator = 'single_event'\nentity = 'customer'\n\
                 events = [{ role = 'rare', source = 'log', where = '\"from\" = 3' }]";
    let text = "checkpoint_interval = '1us'\n".to_owned()
        + &pipeline("learning = '20s'\nallowed_lateness = '20s'", "'from'")
        + alert;
    for flags in ["", "--batch"] {
        let (scratch, mut random, mut kills) =
            (prepare(&text, &[("log", &traffic(900, 8))]), fastrand::Rng::with_seed(1), 0);
        scratch
            .run(&format!("CORRFLOW_FAULT=no-shortcuts corrflow replay p.toml --out plain --workers 1 {flags}"))
            .expect(0, &[]);
        assert!(["new", "alert"].iter().all(|it| scratch.records(&format!("plain/correlation.{it}.jsonl")).len() > 30));
        let attempt = || {
            let (nth, workers) = (random.u32(1..=3), random.u8(1..=3));
            let command = format!("corrflow replay p.toml --out out --state state --workers {workers} {flags}");
            scratch.run(&format!("CORRFLOW_FAULT=small-rounds,after-checkpoint:{nth} {command}"))
        };
        let ended = std::iter::repeat_with(attempt).inspect(|_| kills += 1).find(|it| it.status.is_some());
        ended.unwrap().expect(0, &[]);
        assert!(kills > 2, "only {kills} runs with {flags:?}");
        assert_eq!(scratch.tree("out"), scratch.tree("plain"), "{flags}");
    }
}
