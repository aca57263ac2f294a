//! Latency from Kafka to Kafka, and how much input recovery reads again.
//!
//! The load is open-loop: each record is due at a fixed time ([`schedule`]), and a correlation is timed from when the
//! record that closed its window ([`closing`]) was due, not from when it was sent. So a stall anywhere, in the
//! harness too, counts in full. The clock stops when a `read_committed` consumer has the first version.

mod closing;
mod engine;
mod receiver;
mod schedule;
mod sender;
mod tally;
pub mod throttle;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use corrflow_test_broker::{Broker, Options};

use crate::cache::Cache;
use crate::corrflow::Corrflow;
use crate::report::{Report, Target, grouped};
use engine::Engine;
use receiver::Receiver;
use schedule::Schedule;
use sender::Sender;
use tally::{Latencies, Tally};

const PIPELINE: &str = include_str!("../../pipelines/w4.toml");
// What the harness must know of the pipeline. A test holds these to the file.
const BROKERS: &str = "127.0.0.1:9092";
const INPUT: &str = "raw.events.customer";
const OUTPUT: &str = "correlation.decline_and_call";
const LEDGER: &str = "manifest.w4";
const MAX_SKEW_MS: u64 = 2_000;
const INTERVAL_SECONDS: u32 = 60;

const P99_MS: Target = Target::AtMost(500.0);

/// How the latency part is run.
#[derive(clap::Args)]
#[command(next_help_heading = "Latency")]
#[group(id = "latency")]
pub struct Settings {
    /// Events a second.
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
    pub fn check(&self) -> Result<()> {
        let due = (u64::from(self.latency_warmup / INTERVAL_SECONDS) + 1) * u64::from(INTERVAL_SECONDS);
        ensure!(
            u64::from(self.latency_seconds) > due,
            "the first checkpoint after the warm-up is due at {due} s; raise --latency-seconds beyond that",
        );
        Ok(())
    }
}

/// Measures W4 on a broker of its own, then kills the engine and starts it again.
pub fn run(settings: &Settings, corrflow: &Corrflow, seed: u64, cache: &Cache, report: &mut Report) -> Result<()> {
    let &Settings { latency_rate: rate, latency_seconds: seconds, latency_warmup: warmup, latency_backlog } = settings;
    let scratch = cache.scratch()?;
    let (broker, pipeline) = set_up(corrflow, scratch.path())?;
    let (sender, receiver) = (Sender::connect(&broker)?, Receiver::connect(&broker)?);
    let mut engine = Engine::start(corrflow, &pipeline)?;

    eprintln!("Sending {} events a second for {seconds} s", grouped(rate.into()));
    let schedule = Schedule::starting_now(rate, seed);
    let measured = schedule.due_within(secs(warmup))..schedule.due_within(secs(seconds));
    let (mut tally, stop) = (Tally::new(&schedule, measured.clone()), AtomicBool::new(false));
    let (sent, received) = thread::scope(|scope| {
        let sending = scope.spawn(|| sender.send(&schedule, measured.start, secs(latency_backlog), &stop));
        let received = receiver.receive(&mut tally, || engine.check_running().map(|()| !sending.is_finished()));
        stop.store(true, Ordering::Relaxed);
        (sending.join().expect("the sender does not panic"), received)
    });
    let backlog = sent?;
    received?;
    engine.kill();

    ensure!(!tally.on_close.is_empty(), "no correlation's window closed after the warm-up");
    report.ratio("Latency at p99, ms", tally.on_close.quantile_ms(0.99), P99_MS);
    report.note(format!(
        "Latency of w4 at {} events a second, from {warmup} s to {seconds} s: {}. \
         The broker's acknowledgements were at most {} ms behind the schedule.",
        grouped(rate.into()),
        tally.on_close,
        backlog.as_millis(),
    ));
    report.note(format!("Of that, until corrflow cut the tick: {}.", tally.until_tick));
    note_stragglers(&tally.by_straggler, report);

    eprintln!("Killed corrflow; starting it again");
    let again = Engine::records_read_again(corrflow, &pipeline)?;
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

/// Starts a broker with the topics of W4, and writes the pipeline into `folder`.
fn set_up(corrflow: &Corrflow, folder: &Path) -> Result<(Broker, PathBuf)> {
    eprintln!("Starting a Kafka broker");
    let broker = Broker::start(Options::default()).context("this part needs Java and Kafka's jars")?;
    let pipeline = folder.join("w4.toml");
    fs::write(&pipeline, PIPELINE.replace(BROKERS, broker.address())).context("cannot write the pipeline")?;
    corrflow.apply_topics(&pipeline)?;
    Ok((broker, pipeline))
}

fn note_stragglers(latencies: &Latencies, report: &mut Report) {
    if !latencies.is_empty() {
        report.note(format!("Correlations with an event sent after their window closed, timed from it: {latencies}."));
    }
}

fn secs(seconds: u32) -> Duration {
    Duration::from_secs(seconds.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generator::PARTITIONS;

    #[test]
    fn the_constants_are_those_of_the_pipeline() {
        for line in [
            format!("brokers = \"{BROKERS}\""),
            format!("name = \"{}\"", LEDGER.replace("manifest.", "")),
            format!("partitions = {PARTITIONS}"),
            format!("topic = \"{INPUT}\""),
            format!("[{}]", OUTPUT.replace("correlation", "scopes")),
            format!("max_skew = \"{}s\"", MAX_SKEW_MS / 1000),
            format!("checkpoint_interval = \"{INTERVAL_SECONDS}s\""),
        ] {
            assert!(PIPELINE.lines().any(|it| it == line), "{line}");
        }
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
