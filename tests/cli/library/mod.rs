//! Libraries of rules: what a scope says of itself, `include`, lists and macros, `--scope`, and shared tables.

mod include;
mod lists;
mod picks;
mod rules;
mod tables;

use serde_json::{Value, json};

use crate::support::Scratch;
use crate::support::handwritten::{columns, prepare, source};

/// A scope that reports each ten seconds in which a customer has events of `pay` that meet the condition.
fn scope(name: &str, condition: &str, more: &str) -> String {
    format!(
        "[scopes.{name}]\nentity = 'customer'\nwindow = {{ tumbling = '10s' }}\n{more}\n\
         events = [{{ role = 'pay', source = 'pay', where = \"\"\"{condition} \"\"\" }}]\n"
    )
}

fn pay(at: i64, who: &str) -> Value {
    json!({ "at": at, "seen": at, "who": who })
}

/// Writes `p.toml`, with `top` before the source `pay` and `rest` after it, and events of ann, bob and cy.
fn pipeline(top: &str, rest: &str) -> Scratch {
    prepare(&format!("{top}\n{}{rest}", source("pay", "")), &[("pay", &[pay(1, "ann"), pay(2, "bob"), pay(3, "cy")])])
}

#[track_caller]
fn replay(scratch: &Scratch, flags: &str) {
    scratch.run(&format!("corrflow replay p.toml --out out --overwrite {flags}")).expect(0, &[]);
}

/// The entities of a scope's versions.
fn found(scratch: &Scratch, scope: &str) -> String {
    columns(scratch, &format!("correlation.{scope}"), &["/entity"]).join(" ")
}

/// The scopes of the last replay, in the order of its plan.
fn scopes(scratch: &Scratch) -> String {
    let summary = scratch.summary("out");
    summary["scopes"].as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ")
}

/// The names that a start with the state in `state` would need `--reset-scope` for.
#[cfg(feature = "state")]
#[track_caller]
fn changed(scratch: &Scratch) -> String {
    let said = scratch.run("corrflow validate p.toml --state state").expect(0, &[]).stdout;
    said.lines().filter_map(|line| Some(line.split_once("--reset-scope ")?.1)).collect::<Vec<_>>().join(" ")
}

/// A live run into `out`, on events of `pay` that a test appends.
#[cfg(feature = "state")]
mod live {
    use super::{Scratch, columns, pay};
    use crate::support::handwritten::lines;
    use crate::support::{Running, eventually};

    pub fn start(scratch: &Scratch, flags: &str) -> Running {
        let text = std::fs::read_to_string(scratch.path("p.toml")).unwrap();
        scratch.write("p.toml", text.replace("tick = '1s'", "tick = '20ms'\ncheckpoint_interval = '1h'"));
        scratch.start(&format!("corrflow run p.toml --out out {flags}")).until_it_says("running")
    }

    /// Appends events, and waits until their ticks are committed. A bad record after them shows that.
    pub fn send(scratch: &Scratch, running: &mut Running, events: &[(i64, &str)]) {
        let bad = || columns(scratch, "dlq.ingest", &["/source"]).iter().filter(|it| *it == "pay").count();
        let events = lines(&events.iter().map(|(at, who)| pay(*at, who)).collect::<Vec<_>>());
        for text in [events + "bad\n", "bad\n".to_owned()] {
            let before = bad();
            scratch.append("pay.jsonl", &text);
            eventually("a later tick", || {
                assert!(!running.has_ended(), "{}", running.stderr());
                bad() > before
            });
        }
    }
}
