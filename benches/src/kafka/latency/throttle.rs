//! Backpressure: the engine gets a fifth of the speed that it needs for some minutes, and then all of it again.
//!
//! The throttle is SIGSTOP. The engine is let go for a moment whenever it has done less than its share, which its
//! ledger tells. W4's sessions go on growing for minutes, so its memory is held against that of a replay of the same
//! events, which has the same state and no backlog.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use corrflow_test_broker::Follower;
use serde_json::Value;

use super::schedule::Schedule;
use super::sender::Sender;
use super::{LEDGER, secs, start_corrflow};
use crate::background::Background;
use crate::kafka::stage::Stage;
use crate::parts::Bench;
use crate::report::{Report, Target, grouped};
use crate::trace::Trace;
use crate::workload::Workload;

const RATE: u32 = 20_000;
const SLOWDOWN: u64 = 5;
/// W4 keeps events for 92 s.
const WARM_UP: Duration = Duration::from_secs(120);
const AWAKE: Duration = Duration::from_millis(30);
const POLL: Duration = Duration::from_millis(100);
const CAUGHT_UP: Duration = Duration::from_secs(1);
/// The generator is not what is measured here.
const GENERATOR_BACKLOG: Duration = Duration::from_secs(10);
/// The backlog grows to some 800 MiB, of which none may be held.
const MEMORY_GROWTH: Target = Target::AtMost(1.5);

/// How the throttle part is run.
#[derive(clap::Args)]
#[command(next_help_heading = "Throttle")]
#[group(id = "throttle")]
pub struct Settings {
    /// For how long the engine is throttled. It has as long again to catch up.
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = value_parser!(u32).range(30..))]
    throttle_seconds: u32,
}

/// Runs W4 on a broker of its own: unhindered, throttled, and unhindered until it has caught up.
pub fn run(settings: &Settings, bench: &mut Bench) -> Result<()> {
    let stage = Stage::set_up(Workload::W4, &bench.corrflow, bench.cache)?;
    let (broker, engine) = (&stage.broker, start_corrflow(&stage)?);
    let (sender, ledger) = (Sender::connect(broker)?, broker.follow(&[LEDGER]));
    let (schedule, stop) = (Schedule::starting_now(RATE, bench.traces.seed), AtomicBool::new(false));
    let mut watch = Watch { engine, ledger, schedule: &schedule, read: 0, done: 0, awaited: Vec::new() };
    let peak_mib = thread::scope(|scope| {
        let sending = scope.spawn(|| sender.send(&schedule, 0, GENERATOR_BACKLOG, &stop));
        let outcome = watch.judge(secs(settings.throttle_seconds), bench.report);
        stop.store(true, Ordering::Relaxed);
        sending.join().expect("the sender does not panic").and(outcome)
    })?;
    ensure!(broker.read_topic("dlq.shed").is_empty(), "corrflow shed input, though the log had room");
    let (events, folder, state) = (watch.done, bench.cache.scratch()?, bench.cache.scratch()?);
    drop(watch);
    let trace = Trace::of(Workload::W4, events, || schedule.events(), folder.path())?;
    let flags = ["--state", &state.path().to_string_lossy()];
    let replay_mib = bench.corrflow.time_once(&trace.pipeline(), events, &flags, bench.cache)?.peak_mib;
    bench.report.ratio("Throttled: peak memory over that of a replay", peak_mib / replay_mib, MEMORY_GROWTH);
    bench.report.note(format!("A replay of the same {} events took {replay_mib:.0} MiB.", grouped(events)));
    Ok(())
}

struct Watch<'a> {
    engine: Background,
    ledger: Follower,
    schedule: &'a Schedule,
    /// The records in all manifests, and in those whose output is committed.
    read: u64,
    done: u64,
    /// Each tick that is not done, with `read` after it.
    awaited: Vec<(u64, u64)>,
}

impl Watch<'_> {
    /// Gives the engine's peak memory in MiB.
    fn judge(&mut self, length: Duration, report: &mut Report) -> Result<f64> {
        eprintln!("Sending {} events a second; warming up for {WARM_UP:?}", grouped(RATE.into()));
        self.until(WARM_UP, |_| Ok(false))?;
        let (warm_mib, before) = (self.engine.peak_mib()?, self.done);

        eprintln!("Throttling for {length:?}");
        let (start, schedule) = (Instant::now(), self.schedule);
        self.engine.signal("STOP")?;
        self.until(length, |watch| {
            if watch.done < before + schedule.due_within(start.elapsed()) / SLOWDOWN {
                watch.engine.signal("CONT")?;
                thread::sleep(AWAKE);
                watch.engine.signal("STOP")?;
            }
            Ok(false)
        })?;
        let (share, lag) = ((self.done - before) as f64 / schedule.due_within(length) as f64, self.lag());

        self.engine.signal("CONT")?;
        let recovery = self.until(length, |watch| Ok(watch.lag() <= CAUGHT_UP))?;
        let peak_mib = self.engine.peak_mib()?;
        report.ratio("Throttled: lag at the end, s", self.lag().as_secs_f64(), Target::AtMost(CAUGHT_UP.as_secs_f64()));
        report.note(format!(
            "Throttled for {length:?}, corrflow did {share:.2} of its input and fell {lag:.0?} behind. It then ran \
             for {recovery:.0?}. Its peak memory was {warm_mib:.0} MiB before and {peak_mib:.0} MiB in all."
        ));
        Ok(peak_mib)
    }

    /// Follows the ledger until `is_over` or for `longest`, and gives the time that took.
    fn until(&mut self, longest: Duration, mut is_over: impl FnMut(&mut Self) -> Result<bool>) -> Result<Duration> {
        let start = Instant::now();
        loop {
            self.engine.check_running()?;
            self.ledger.poll().iter().try_for_each(|record| self.note(record)).context("cannot read the ledger")?;
            if start.elapsed() >= longest || is_over(self)? {
                return Ok(start.elapsed());
            }
            thread::sleep(POLL);
        }
    }

    fn note(&mut self, record: &[u8]) -> Result<()> {
        let record: Value = serde_json::from_slice(record)?;
        let (manifest, progress) = (&record["entry"]["manifest"], &record["entry"]["progress"]);
        if let Some(moves) = manifest["moves"].as_array() {
            self.read += moves.iter().filter_map(|it| it["records"].as_u64()).sum::<u64>();
            self.awaited.push((manifest["number"].as_u64().context("a manifest has no number")?, self.read));
        } else {
            let through = progress["done_through"].as_u64().context("a record is neither manifest nor progress")?;
            let done = self.awaited.extract_if(.., |(tick, _)| *tick <= through).last();
            self.done = done.map_or(self.done, |(_, read)| read);
        }
        Ok(())
    }

    /// How long ago the first record that is not done fell due.
    fn lag(&self) -> Duration {
        self.schedule.due(self.done).elapsed()
    }
}
