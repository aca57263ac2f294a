//! corrflow against itself on W1: with more events, entities, width, workers, processes or scopes.

use std::cell::Cell;
use std::path::Path;
use std::thread;

use anyhow::{Result, ensure};

use super::Bench;
use crate::corrflow::{free_address, total};
use crate::generator::{CUSTOMERS, Shape, Spec};
use crate::launcher;
use crate::measure::Cost;
use crate::report::Target;
use crate::rounds::Rounds;
use crate::trace::Trace;
use crate::workload::Workload::W1;

const USUAL: &str = "corrflow, w1";
const LINEAR: Target = Target::AtMost(10.0);
const SCALED_TIME: Target = Target::AtMost(11.0);
const SCALED_MEMORY: Target = Target::AtMost(1.2);
const SECOND_WORKER: Target = Target::AtLeast(1.7);
const PROCESSES_OVER_THREADS: Target = Target::AtLeast(0.8);
const SCOPES: u32 = 50;
const SCOPES_EVENTS: u64 = 2_000_000;
const SCOPES_TIME: Target = Target::AtMost(10.0);

/// Ten times the events.
pub fn events(bench: &mut Bench) -> Result<()> {
    let spec = bench.traces.spec(W1);
    let (usual, longer) = (bench.trace(W1, spec)?, bench.trace(W1, Spec { events: spec.events * 10, ..spec })?);
    let rounds = Rounds::time(bench.rounds, || bench.time(&usual), || bench.time(&longer))?;
    bench.report.figures(USUAL, usual.events, &rounds.first);
    bench.report.figures(USUAL, longer.events, &rounds.second);
    bench.report.ratio("Time for 10 times the events", rounds.slowdown(), SCALED_TIME);
    let memory = rounds.ratio(|usual, longer| longer.peak_mib / usual.peak_mib);
    bench.report.ratio("Memory for 10 times the events", memory, SCALED_MEMORY);
    Ok(())
}

/// As many events over ten times the customers.
pub fn entities(bench: &mut Bench) -> Result<()> {
    let spec = bench.traces.spec(W1);
    let (usual, more) = (bench.trace(W1, spec)?, Spec { shape: Shape::Customers(10 * CUSTOMERS), ..spec });
    let more = bench.trace(W1, more)?;
    let rounds = Rounds::time(bench.rounds, || bench.time(&usual), || bench.time(&more))?;
    report_tenfold("the entities", &usual, &rounds, bench);
    Ok(())
}

/// A window ten times as wide.
pub fn width(bench: &mut Bench) -> Result<()> {
    let trace = bench.usual_trace(W1)?;
    let wide = trace.variant("wide", &W1.edited("tumbling = \"60s\"", "tumbling = \"600s\""))?;
    let rounds = Rounds::time(bench.rounds, || bench.time(&trace), || bench.time_variant(&trace, &wide))?;
    report_tenfold("the window width", &trace, &rounds, bench);
    Ok(())
}

fn report_tenfold(what: &str, trace: &Trace, rounds: &Rounds, bench: &mut Bench) {
    bench.both_figures([USUAL, &format!("{USUAL}, 10 times {what}")], trace, rounds);
    bench.report.ratio(&format!("Time for 10 times {what}"), rounds.slowdown(), LINEAR);
    let memory = rounds.ratio(|usual, tenfold| tenfold.peak_mib / usual.peak_mib);
    bench.report.ratio(&format!("Memory for 10 times {what}"), memory, LINEAR);
}

/// Two workers against one.
pub fn workers(bench: &mut Bench) -> Result<()> {
    let trace = bench.usual_trace(W1)?;
    let rounds = Rounds::time(bench.rounds, || time_workers(2, &trace, bench), || time_workers(1, &trace, bench))?;
    bench.both_figures([&format!("{USUAL}, 2 workers"), &format!("{USUAL}, 1 worker")], &trace, &rounds);
    bench.report.ratio("Throughput of 2 workers over 1", rounds.slowdown(), SECOND_WORKER);
    Ok(())
}

/// Two processes of one worker against one of two.
pub fn processes(bench: &mut Bench) -> Result<()> {
    let trace = bench.usual_trace(W1)?;
    let rounds = Rounds::time(bench.rounds, || time_cluster(&trace, bench), || time_workers(2, &trace, bench))?;
    bench.both_figures([&format!("{USUAL}, 2 processes"), &format!("{USUAL}, 2 threads")], &trace, &rounds);
    bench.report.ratio("Throughput of 2 processes over 2 threads", rounds.slowdown(), PROCESSES_OVER_THREADS);
    Ok(())
}

fn time_workers(workers: u32, trace: &Trace, bench: &Bench) -> Result<Cost> {
    bench.corrflow.with_workers(workers).time_once(&trace.pipeline(), trace.events, &[], bench.cache)
}

/// The time of the slower process, and the CPU and memory of both.
fn time_cluster(trace: &Trace, bench: &Bench) -> Result<Cost> {
    let (corrflow, out) = (bench.corrflow.with_workers(1), bench.cache.scratch()?);
    let peers = format!("{},{}", free_address()?, free_address()?);
    let mut second = corrflow.command("replay", &trace.pipeline());
    second.arg("--out").arg(out.path()).args(["--peers", &peers, "--process", "1"]);
    let (first, second) = thread::scope(|scope| {
        let second = scope.spawn(|| launcher::run(&second, None)?.success());
        let first =
            corrflow.replay(&trace.pipeline(), trace.events, &["--peers", &peers, "--process", "0"], out.path());
        (first, second.join().expect("the launcher does not panic"))
    });
    let (first, second) = (first?.cost, second?.cost);
    Ok(Cost {
        seconds: first.seconds.max(second.seconds),
        cpu_seconds: first.cpu_seconds + second.cpu_seconds,
        peak_mib: first.peak_mib + second.peak_mib,
    })
}

/// Fifty scopes against one, with the same output between them.
pub fn scopes(bench: &mut Bench) -> Result<()> {
    let events = bench.traces.events.unwrap_or(SCOPES_EVENTS);
    let trace = bench.trace(W1, Spec { events, ..bench.traces.spec(W1) })?;
    let (many, emitted) = (trace.variant("scopes", &many_scopes())?, Cell::new(None));
    let time = |pipeline: &Path| {
        let out = bench.cache.scratch()?;
        let cost = bench.corrflow.replay(pipeline, events, &[], out.path())?.cost;
        let versions = total(out.path(), "scopes", "emitted")?;
        let before = emitted.replace(Some(versions)).unwrap_or(versions);
        ensure!(versions == before, "{} emitted {versions} versions, and not {before}", pipeline.display());
        Ok(cost)
    };
    let rounds = Rounds::time(bench.rounds, || time(&trace.pipeline()), || time(&many))?;
    bench.both_figures([USUAL, &format!("{USUAL}, {SCOPES} scopes")], &trace, &rounds);
    bench.report.ratio(&format!("Time for {SCOPES} scopes over 1"), rounds.slowdown(), SCOPES_TIME);
    Ok(())
}

/// Each scope takes the calls of its own range of customers, but all declines and logins.
fn many_scopes() -> String {
    let (sources, scope) = W1.pipeline().split_at(W1.pipeline().find("[scopes.").expect("W1 has a scope"));
    let scopes = (0..SCOPES).map(|number| {
        let (first, last) = (CUSTOMERS / SCOPES * number, CUSTOMERS / SCOPES * (number + 1) - 1);
        let calls = format!("type = 'call' AND customer BETWEEN 'c-{first:06}' AND 'c-{last:06}'");
        scope.replace("decline_and_call", &format!("decline_and_call_{number}")).replace("type = 'call'", &calls)
    });
    sources.to_owned() + &scopes.collect::<String>()
}
