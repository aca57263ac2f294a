//! Throughput from Kafka to Kafka: each engine works off the same backlog, flat out.
//!
//! A run is over when a `read_committed` consumer has all the final results of a replay from files, and counts only if
//! they are the same. Its CPU is the engine's own process's until then. Its seconds end when the last of them was
//! written, so that they do not depend on when the next commit falls.

use std::cell::Cell;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};

use super::contender::{Aim, Contender, start_job, stop_job};
use super::receiver::Receiver;
use super::stage::{INPUT, Stage};
use crate::agreement::{self, Finals};
use crate::background::Background;
use crate::generator::{Lateness, Spec};
use crate::measure::Cost;
use crate::parts::Bench;
use crate::peers::{Jvm, Peers};
use crate::report::{Target, grouped};
use crate::rounds::Rounds;
use crate::trace::Trace;
use crate::workload::Workload;

const PER_CPU_SECOND: Target = Target::AtLeast(3.0);
const EVENTS: u64 = 4_000_000;
/// Fewer than a producer's queue holds.
const FLUSH_EVERY: usize = 50_000;
/// A topic has no end, so logins from this much later make every result final.
const CLOSING_AFTER_MS: u64 = 600_000;
/// Enough customers for some to reach every worker of every engine.
const CLOSING_CUSTOMERS: u32 = 64;
/// An engine is given a minute, and the time that this many events a second would take.
const SLOWEST_RATE: u64 = 10_000;

/// How engines work off a backlog.
#[derive(clap::Args)]
#[command(next_help_heading = "Kafka")]
#[group(id = "kafka")]
pub struct Settings {
    /// The interval of checkpoints, and of Kafka Streams' commits, where throughput is measured.
    #[arg(long, value_name = "MS", default_value_t = 5000, value_parser = clap::value_parser!(u32).range(100..=300_000))]
    pub kafka_interval: u32,
}

/// Times W1 on corrflow in turns with each peer.
pub fn run(settings: &Settings, peers: &Peers, bench: &mut Bench) -> Result<()> {
    let interval_ms = settings.kafka_interval;
    let backlog = Backlog::load(Workload::W1, bench)?;
    let time = |peer| {
        let mut jvm = backlog.warm(peer, peers)?;
        let theirs = || backlog.time_peer(&mut jvm).with_context(|| peer.to_string());
        Rounds::time(bench.rounds, || backlog.time_corrflow(interval_ms), theirs).map(|rounds| (peer, rounds))
    };
    let outcomes =
        [Contender::Flink { interval_ms, has_changelog: false }, Contender::Streams { interval_ms }].map(time);
    let Backlog { trace, expected, .. } = backlog;
    // One peer's failure does not cost the other's figures.
    for (peer, rounds) in outcomes.iter().flatten() {
        bench.both_figures(["corrflow, w1 on Kafka", &format!("{peer}, w1 on Kafka")], &trace, rounds);
        let ratio = rounds.ratio(|ours, theirs| theirs.cpu_seconds / ours.cpu_seconds);
        bench.report.ratio(&format!("Events per CPU second over {peer}"), ratio, PER_CPU_SECOND);
    }
    outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))?;
    let results = grouped(expected.count() as u64);
    bench.report.note(format!("On Kafka, every run of each engine committed the same {results} final results."));
    Ok(())
}

/// A trace in a topic, and the results that it must give.
pub struct Backlog<'a> {
    pub trace: Trace,
    stage: Stage<'a>,
    expected: Finals,
    runs: Cell<u32>,
}

impl<'a> Backlog<'a> {
    /// Starts a broker and fills its input.
    pub fn load(workload: Workload, bench: &'a Bench) -> Result<Self> {
        let events = bench.traces.events.unwrap_or(EVENTS);
        let spec = Spec { events, lateness: Lateness::NoneTooLate, ..bench.traces.spec(workload) };
        let (trace, out) = (bench.trace(workload, spec)?, bench.cache.scratch()?);
        bench.corrflow.replay(&trace.pipeline(), events, &[], out.path())?;
        let expected = Finals::read(out.path())?;

        let stage = Stage::set_up(workload, &bench.corrflow, bench.cache)?;
        eprintln!("Writing {} events to Kafka", grouped(events));
        let (writer, closing_ms) = (stage.broker.writer(), spec.end_ms() + CLOSING_AFTER_MS);
        for (file, partition) in trace.partitions().iter().zip(0..) {
            for (number, line) in BufReader::new(File::open(file)?).split(b'\n').enumerate() {
                writer.send(INPUT, partition, &line?);
                if number % FLUSH_EVERY == 0 {
                    writer.flush();
                }
            }
            for number in 0..CLOSING_CUSTOMERS {
                let id = format!("closing-{partition}-{number}");
                let login =
                    format!(r#"{{"event_id":"{id}","occurred_at":{closing_ms},"customer":"{id}","type":"login"}}"#);
                writer.send(INPUT, partition, login.as_bytes());
            }
        }
        writer.flush();
        Ok(Self { trace, stage, expected, runs: Cell::new(0) })
    }

    /// Starts a peer's JVM, and warms it.
    pub fn warm(&self, peer: Contender, peers: &Peers) -> Result<Jvm> {
        eprintln!("Timing {peer}");
        let mut jvm = peer.start(Aim::Throughput, &self.stage, peers)?;
        for _ in 0..peers.settings.warmups {
            self.time_peer(&mut jvm).with_context(|| peer.to_string())?;
        }
        Ok(jvm)
    }

    /// A peer's clocks start when its job is running.
    pub fn time_peer(&self, jvm: &mut Jvm) -> Result<Cost> {
        start_job(jvm, &self.next_run())?;
        let cpu_before = jvm.process.cpu_seconds()?;
        let cost = self.await_results(&mut jvm.process, cpu_before)?;
        stop_job(jvm).map(|()| cost)
    }

    /// corrflow's CPU is that of its whole process.
    fn time_corrflow(&self, checkpoint_ms: u32) -> Result<Cost> {
        self.await_results(&mut self.stage.start_corrflow(&self.next_run(), checkpoint_ms)?, 0.0).context("corrflow")
    }

    /// Clears the stage, and gives a name for the run.
    fn next_run(&self) -> String {
        self.stage.clear_output();
        format!("run{}", self.runs.replace(self.runs.get() + 1))
    }

    fn await_results(&self, engine: &mut Background, cpu_before: f64) -> Result<Cost> {
        let started_ms = SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as i64;
        let deadline = Instant::now() + Duration::from_secs(60 + self.trace.events / SLOWEST_RATE);
        // They are only kept for now, to spare the cores.
        let (mut lines, mut written_ms) = (Vec::new(), started_ms);
        let received = Receiver::connect(&self.stage.broker)?.receive(
            |it| {
                let line = str::from_utf8(it.json)?;
                if line.contains(r#""status":"final""#) {
                    lines.push(line.to_owned());
                    written_ms = written_ms.max(it.written_unix_ms);
                }
                Ok(lines.len() >= self.expected.count())
            },
            || {
                ensure!(Instant::now() < deadline, "it ran out of time:\n{}", engine.said());
                engine.check_running()
            },
        );
        received.with_context(|| format!("after {} of {} final results", lines.len(), self.expected.count()))?;
        let cost = Cost {
            seconds: (written_ms - started_ms) as f64 / 1e3,
            cpu_seconds: engine.cpu_seconds()? - cpu_before,
            peak_mib: engine.peak_mib()?,
        };
        let mut finals = Finals::default();
        lines.iter().try_for_each(|line| finals.add(line))?;
        agreement::check(&self.expected, &finals).map(|_| cost)
    }
}
