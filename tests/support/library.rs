//! A pipeline that includes a library of many rules, each of which looks for its own `kind` of event.

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::handwritten::{lines, source};

pub const SINGLE: &str = "operator = 'single_event'";
pub const SEVERITIES: [&str; 5] = ["info", "low", "medium", "high", "critical"];

/// The scopes `rule_N`, on the source `log`. Each has these `keys` too.
pub fn rules(numbers: impl IntoIterator<Item = usize>, keys: &str) -> String {
    let rule = |number: usize| {
        let (severity, author) = (SEVERITIES[number % 5], ["Ann Lee", "Bo Chen, Cy Dow"][number % 2]);
        format!(
            "[scopes.rule_{number}]\ntitle = 'Sign {number} was seen'\nseverity = '{severity}'\nauthor = '{author}'\n\
             tags = ['attack.t{}.{}']\nentity = 'customer'\n{keys}\n\
             events = [{{ role = 'sign', source = 'log', where = 'kind = {number}' }}]\n",
            number / 10,
            number % 10
        )
    };
    numbers.into_iter().map(rule).collect()
}

/// One event of each kind, at this second.
pub fn events(kinds: impl IntoIterator<Item = usize>, second: u64) -> String {
    let events: Vec<Value> =
        kinds.into_iter().map(|kind| json!({ "at": second, "seen": second, "who": "ann", "kind": kind })).collect();
    lines(&events)
}

/// Writes `p.toml`, which includes the `rules`, and `log.jsonl`.
pub fn library(rules: &str, events: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("p.toml", format!("tick = '50ms'\ninclude = ['rules.toml']\n{}", source("log", "")));
    scratch.write("rules.toml", rules);
    scratch.write("log.jsonl", events);
    scratch
}
