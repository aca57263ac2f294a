//! Latency from Kafka to Kafka, and how much input recovery reads again.
//!
//! The load is open-loop: each record is due at a fixed time ([`schedule`]), and a correlation is timed from when the
//! record that closed its window ([`closing`]) was due, not from when it was sent. So a stall anywhere, in the
//! harness too, counts in full. The clock stops when a `read_committed` consumer has the first version.

mod closing;
pub mod peers;
mod schedule;
mod sender;
mod tally;
pub mod throttle;

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::value_parser;

use super::receiver::Receiver;
use super::stage::Stage;
use crate::background::Background;
use crate::corrflow::number_before;
use crate::parts::Bench;
use crate::report::{Percentiles, Target, grouped};
use crate::workload::Workload;
use schedule::Schedule;
use sender::Sender;
use tally::Tally;

/// The pipeline's. A test holds it to the file.
const MAX_SKEW_MS: u64 = 2_000;
const INTERVAL_SECONDS: u32 = 60;
/// The name of the deployment, and its ledger.
const NAME: &str = "w4";
const LEDGER: &str = "manifest.w4";
/// How long after the end of a run its last correlations may take.
const PATIENCE: Duration = Duration::from_secs(30);

const P99_MS: Target = Target::AtMost(500.0);

/// How the latency part is run.
#[derive(clap::Args)]
#[command(next_help_heading = "Latency")]
#[group(id = "latency")]
pub struct Settings {
    /// Events a second, in the part `latency`.
    #[arg(long, value_name = "N", default_value_t = 20_000, value_parser = value_parser!(u32).range(1..))]
    latency_rate: u32,

    /// The length of the run, with its warm-up.
    #[arg(long, value_name = "SECONDS", default_value_t = 85)]
    latency_seconds: u32,

    /// Windows that close this early are not counted. Few close in the first 32 s, the gap and the skew.
    #[arg(long, value_name = "SECONDS", default_value_t = 40)]
    latency_warmup: u32,

    /// Fail if, after the warm-up, the broker's acknowledgements fall further behind the schedule than this.
    #[arg(long, value_name = "SECONDS", default_value_t = 1)]
    latency_backlog: u32,
}

impl Settings {
    /// Fails unless a checkpoint falls due between the warm-up and the end.
    fn check(&self) -> Result<()> {
        let due = (u64::from(self.latency_warmup / INTERVAL_SECONDS) + 1) * u64::from(INTERVAL_SECONDS);
        ensure!(
            u64::from(self.latency_seconds) > due,
            "the first checkpoint after the warm-up is due at {due} s; raise --latency-seconds beyond that",
        );
        Ok(())
    }
}

/// Measures W4 on a broker of its own, then kills the engine and starts it again.
pub fn run(settings: &Settings, bench: &mut Bench) -> Result<()> {
    settings.check()?;
    let &Settings { latency_rate: rate, latency_seconds: seconds, latency_warmup: warmup, .. } = settings;
    let stage = Stage::set_up(Workload::W4, &bench.corrflow, bench.cache)?;
    let mut engine = start_corrflow(&stage)?;
    let (percentiles, note) = measure("corrflow", rate, settings, bench.traces.seed, &stage, &mut engine)?;
    drop(engine);
    let report = &mut *bench.report;
    report.ratio("Latency at p99, ms", percentiles.p99_ms, P99_MS);
    report.latency(percentiles);
    report.note(note);

    eprintln!("Killed corrflow; starting it again");
    // It only says that it is running once it has recovered, so a recovery that fails is not reported as done.
    let said = start_corrflow(&stage)?.said();
    let resuming = said.lines().find(|line| line.contains("Resuming after tick"));
    let again = resuming.and_then(|line| number_before("record", line));
    let again = again.with_context(|| format!("corrflow did not say how many records it read again:\n{said}"))?;
    let again_seconds = again as f64 / f64::from(rate);
    report.ratio("Input read again after kill -9, s", again_seconds, Target::AtMost(INTERVAL_SECONDS.into()));
    // The engine had read every measured record, so its last checkpoint is no older than this.
    let checkpoint_at = f64::from(seconds) - again_seconds;
    ensure!(checkpoint_at >= f64::from(warmup), "corrflow completed no checkpoint after the warm-up");
    report.note(format!(
        "Recovery read {} records again, from a checkpoint at {checkpoint_at:.0} s or later.",
        grouped(again)
    ));
    Ok(())
}

fn start_corrflow(stage: &Stage) -> Result<Background> {
    stage.start_corrflow(NAME, INTERVAL_SECONDS * 1000)
}

/// Sends the load to an engine that is running. Returns its latencies, and a sentence with the details.
fn measure(
    label: &str,
    rate: u32,
    settings: &Settings,
    seed: u64,
    stage: &Stage,
    engine: &mut Background,
) -> Result<(Percentiles, String)> {
    let &Settings { latency_seconds: seconds, latency_warmup: warmup, latency_backlog, .. } = settings;
    let (sender, receiver) = (Sender::connect(&stage.broker)?, Receiver::connect(&stage.broker)?);
    eprintln!("Sending {label} {} events a second for {seconds} s", grouped(rate.into()));
    let (schedule, cpu_before) = (Schedule::starting_now(rate, seed), engine.cpu_seconds()?);
    let measured = schedule.due_within(secs(warmup))..schedule.due_within(secs(seconds));
    let (mut tally, stop) = (Tally::new(&schedule, measured.clone()), AtomicBool::new(false));
    let deadline = tally.end() + PATIENCE;
    let (sent, received) = thread::scope(|scope| {
        let sending = scope.spawn(|| sender.send(&schedule, measured.start, secs(latency_backlog), &stop));
        let received = receiver.receive(
            |it| tally.note(it.partition, it.json, Instant::now()).map(|()| tally.is_complete()),
            || {
                ensure!(!sending.is_finished(), "the generator stopped");
                ensure!(Instant::now() < deadline, "it was still behind {PATIENCE:?} after the end of the run");
                engine.check_running()
            },
        );
        stop.store(true, Ordering::Relaxed);
        (sending.join().expect("the sender does not panic"), received)
    });
    let backlog = sent?;
    received.with_context(|| format!("with {} so far", tally.on_close))?;
    ensure!(tally.on_close.count() > 0, "no correlation's window closed after the warm-up");

    let [p50_ms, p99_ms, p999_ms, max_ms] = [0.5, 0.99, 0.999, 1.0].map(|share| tally.on_close.quantile_ms(share));
    let percentiles = Percentiles {
        label: format!("{label}, w4"),
        events_per_second: rate,
        correlations: tally.on_close.count(),
        p50_ms,
        p99_ms,
        p999_ms,
        max_ms,
        cpu_seconds: engine.cpu_seconds()? - cpu_before,
        peak_mib: engine.peak_mib()?,
    };
    let note = format!(
        "{label}, from {warmup} s to {seconds} s: the broker's acknowledgements were at most {} ms behind the schedule. \
         Until `emitted_at`: {}. Timed from an event that was sent after the window closed: {}.",
        backlog.as_millis(),
        tally.until_tick,
        tally.by_straggler,
    );
    Ok((percentiles, note))
}

fn secs(seconds: u32) -> Duration {
    Duration::from_secs(seconds.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_skew_is_that_of_the_pipeline() {
        assert!(Workload::W4.pipeline().contains(&format!("max_skew = \"{}s\"", MAX_SKEW_MS / 1000)));
    }

    #[test]
    fn a_run_must_span_a_checkpoint_after_its_warm_up() {
        let spans = |latency_warmup, latency_seconds| {
            Settings { latency_rate: 1, latency_seconds, latency_warmup, latency_backlog: 1 }.check().is_ok()
        };
        assert!(spans(40, 85) && spans(60, 121));
        assert!(!spans(40, 60) && !spans(60, 120));
    }
}
