//! W8: many different scopes over W1's trace, each of which takes a few merchants. Cost is to follow the scopes that an
//! event matches, and not those that exist.

use std::fs;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::Bench;
use crate::background::Background;
use crate::corrflow::total;
use crate::generator::{MERCHANTS, Spec};
use crate::report::{Target, grouped};
use crate::rounds::Rounds;
use crate::workload::Workload::W1;

const FEW: u32 = 10;
const MANY: u32 = 1000;
const MERCHANTS_EACH: u32 = 3;
const TIME: Target = Target::AtMost(3.0);
const PEAK_MB: Target = Target::AtMost(300.0);

const IDLE_SCOPES: u32 = 3000;
const IDLE_EVENTS: u64 = 20_000;
const IDLE_PERCENT: Target = Target::AtMost(5.0);
/// Long enough for the run to read its few events, and then for several checkpoints.
const SETTLING: Duration = Duration::from_secs(5);
const IDLING: Duration = Duration::from_secs(30);

/// The rules that the scopes take in turn: the keys of a scope, and the condition and keys of each of its roles. `W`
/// stands for a width. A merchant has one event a second, so rules about merchants fire often.
const RULES: [(&str, &[(&str, &str)]); 8] = [
    ("entity = 'customer'\nwindow = { tumbling = 'W' }", &[("type = 'declined'", ""), ("type = 'call'", "")]),
    ("entity = 'merchant'\nwindow = { tumbling = 'W' }", &[("type = 'declined'", "min = 12")]),
    ("entity = 'customer'\nwindow = { sliding = 'W', every = '10s' }", &[("type = 'purchase'", "min = 2")]),
    ("entity = 'customer'\nwindow = { session = 'W' }", &[("type = 'login'", ""), ("type = 'declined'", "")]),
    ("entity = 'customer'\nwindow = { before = 'W' }", &[("type = 'call'", ""), ("amount > 500", "")]),
    (
        "entity = 'merchant'\nwindow = { rolling = 'W' }",
        &[("type = 'call' AND amount > 500", "min = 4\ndistinct = 'country'")],
    ),
    (
        "entity = 'customer'\noperator = 'sequence'\nwithin = 'W'",
        &[("type = 'login'", ""), ("type = 'purchase' AND channel <> 'pos'", "")],
    ),
    ("entity = 'customer'\noperator = 'single_event'", &[("type = 'declined' AND amount > 990", "")]),
];

/// W1's source with so many scopes. The first ones are the same for any number.
fn pipeline(scopes: u32) -> String {
    let edited = W1.edited("{ customer = \"customer\" }", "{ customer = \"customer\", merchant = \"merchant\" }");
    let mut text = edited[..edited.find("[scopes.").expect("W1 has a scope")].to_owned();
    for (number, (keys, roles)) in (0..scopes).zip(RULES.iter().cycle()) {
        let keys = keys.replace('W', &format!("{}s", 20 + 10 * (number % 11)));
        text += &format!("[scopes.s{number}]\n{keys}\nallowed_lateness = '60s'\n");
        let merchant = |index| format!("'m-{:04}'", (number * MERCHANTS_EACH + index) % MERCHANTS);
        let merchants = Vec::from_iter((0..MERCHANTS_EACH).map(merchant)).join(", ");
        for (role, (condition, keys)) in roles.iter().enumerate() {
            text += &format!(
                "[[scopes.s{number}.events]]\nrole = 'r{role}'\nsource = 'events'\n\
                 where = \"merchant IN ({merchants}) AND {condition}\"\n{keys}\n"
            );
        }
    }
    text
}

/// A thousand scopes against ten. The ten must write the same among the thousand as alone.
pub fn run(bench: &mut Bench) -> Result<()> {
    let trace = bench.usual_trace(W1)?;
    let (few, many) = (trace.variant("w8-few", &pipeline(FEW))?, trace.variant("w8", &pipeline(MANY))?);
    let outs = [bench.cache.scratch()?, bench.cache.scratch()?];
    for (pipeline, out) in [&few, &many].into_iter().zip(&outs) {
        bench.corrflow.replay(pipeline, trace.events, &[], out.path())?;
    }
    for scope in 0..FEW {
        let [alone, among_many] = [0, 1].map(|side| correlations(outs[side].path(), scope));
        ensure!(alone == among_many, "the scope s{scope} writes other correlations among {MANY} than among {FEW}");
    }
    let rounds = Rounds::time(bench.rounds, || bench.time_variant(&trace, &few), || bench.time_variant(&trace, &many))?;
    let labels = [FEW, MANY].map(|scopes| format!("corrflow, w8, {} scopes", grouped(scopes.into())));
    bench.both_figures([&labels[0], &labels[1]], &trace, &rounds);
    bench.report.ratio("W8: time for 1,000 scopes over 10", rounds.slowdown(), TIME);
    bench.report.ratio("W8: peak MB with 1,000 scopes", rounds.ratio(|_, many| many.peak_mib * 1.048_576), PEAK_MB);
    let (admitted, emitted) =
        (total(outs[1].path(), "scopes", "admitted")?, total(outs[1].path(), "scopes", "emitted")?);
    bench.report.note(format!(
        "W8's scopes admit {} events and write {} versions.",
        grouped(admitted),
        grouped(emitted)
    ));
    Ok(())
}

/// A scope that found nothing may have no file.
fn correlations(out: &Path, scope: u32) -> Vec<u8> {
    fs::read(out.join(format!("correlation.s{scope}.jsonl"))).unwrap_or_default()
}

/// The CPU time of a live run whose scopes have open windows, and whose files have stopped growing.
pub fn idle(bench: &mut Bench) -> Result<()> {
    let trace = bench.trace(W1, Spec { events: IDLE_EVENTS, ..bench.traces.spec(W1) })?;
    // With a timeout the watermarks follow the clock, so that the run has ticks to compute.
    let text = pipeline(IDLE_SCOPES).replace("max_skew =", "idle_timeout = \"1s\"\nmax_skew =");
    let (pipeline, scratch) = (trace.variant("w8-idle", &text)?, bench.cache.scratch()?);
    let mut command = bench.corrflow.command("run", &pipeline);
    command.arg("--out").arg(scratch.path().join("out")).arg("--state").arg(scratch.path().join("state"));
    let mut engine = Background::start("corrflow", &mut command, &scratch.path().join("log"))?;
    thread::sleep(SETTLING);
    let (before, started) = (engine.cpu_seconds()?, Instant::now());
    thread::sleep(IDLING);
    let share = (engine.cpu_seconds()? - before) / started.elapsed().as_secs_f64();
    engine.check_running().context("the idle run did not last")?;
    bench.report.ratio("Percent of a core for 3,000 idle scopes", share * 100.0, IDLE_PERCENT);
    Ok(())
}
