//! The parts of the benchmark, the order in which they run and the targets that they are held to.

use std::path::PathBuf;

use anyhow::Result;
use clap::{ValueEnum, value_parser};

use crate::agreement::{self, Finals};
use crate::cache::Cache;
use crate::checkpoints;
use crate::corrflow::Corrflow;
use crate::flights::Year;
use crate::flink::{self, Flink};
use crate::generator::{Lateness, Spec};
use crate::hot_key;
use crate::measure::Cost;
use crate::report::{Report, Target, grouped};
use crate::trace::{Trace, TraceOptions};
use crate::workload::Workload;

const THROUGHPUT_OVER_FLINK: Target = Target::AtLeast(3.0);
const MEMORY_OVER_FLINK: Target = Target::AtMost(1.0 / 3.0);
const SCALE: u64 = 10;
const SCALED_TIME: Target = Target::AtMost(11.0);
const SCALED_MEMORY: Target = Target::AtMost(1.2);
/// The year of flights is held against Flink's time for this many events of W1.
const FLIGHTS_YARDSTICK_EVENTS: u64 = 6_000_000;
const FLIGHTS_TIME: Target = Target::AtMost(0.5);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Check that both engines give the same final results when no event is too late.
    Agreement,
    /// Time corrflow on each workload.
    Corrflow,
    /// Time Flink on each workload.
    Flink,
    /// Time corrflow on the first workload and on ten times its events.
    Scale,
    /// Time corrflow on a year of flights.
    Flights,
    /// Time corrflow on the first workload with ten checkpoints and with none.
    Checkpoints,
    /// Time corrflow on one key with all its events in one window, and with ten times as many.
    HotKey,
    /// Time W4 from Kafka to Kafka on a broker of its own, then kill corrflow and see what it reads again.
    #[cfg(feature = "kafka")]
    Latency,
    /// Hold W4 to a fifth of its input rate for five minutes, and watch its memory and its lag.
    #[cfg(feature = "kafka")]
    Throttle,
}

/// What to run.
#[derive(clap::Args)]
pub struct Options {
    /// The parts to run, by default all. A ratio is printed when both of its sides were measured.
    #[arg(long, value_delimiter = ',', default_values_t = Part::value_variants().to_vec(), value_enum)]
    #[arg(hide_default_value = true)]
    parts: Vec<Part>,

    /// The workloads, by default all.
    #[arg(long, value_delimiter = ',', default_values_t = [Workload::W1, Workload::W5], value_enum)]
    #[arg(hide_default_value = true)]
    workload: Vec<Workload>,

    #[command(flatten)]
    trace: TraceOptions,

    /// Timed runs of each measurement, of which the median counts.
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    runs: u32,

    /// corrflow's workers and Flink's parallelism.
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u32).range(1..))]
    workers: u32,

    /// The binary to measure.
    #[arg(long, value_name = "PATH", default_value = "target/release/corrflow")]
    corrflow: PathBuf,

    /// The pipeline for the year of flights.
    #[arg(long, value_name = "PATH", default_value = "examples/flights/disruption.toml")]
    flights_pipeline: PathBuf,

    /// Fail when a target is missed, and not only when the engines disagree.
    #[arg(long)]
    pub strict: bool,

    #[command(flatten)]
    flink: flink::Settings,

    #[command(flatten)]
    hot_key: hot_key::Settings,

    #[cfg(feature = "kafka")]
    #[command(flatten)]
    latency: crate::latency::Settings,

    #[cfg(feature = "kafka")]
    #[command(flatten)]
    throttle: crate::latency::throttle::Settings,
}

/// Runs the chosen parts. Their figures are in `report` even if a later part fails.
pub fn run(options: &Options, report: &mut Report) -> Result<()> {
    let wants = |part| options.parts.contains(&part);
    let mut suite = Suite { options, cache: Cache::from_env()?, report };

    // Whatever is missing should come to light now, and not after minutes of timing.
    if options.parts.iter().any(|&part| part != Part::Flink) {
        suite.corrflow()?;
    }
    #[cfg(feature = "kafka")]
    options.latency.check()?;
    let year = wants(Part::Flights).then(|| Year::cached(&options.flights_pipeline, &suite.cache)).transpose()?;
    let peer = (wants(Part::Agreement) || wants(Part::Flink))
        .then(|| Flink::build(&options.flink, options.workers, &suite.cache))
        .transpose()?;

    let first = options.workload[0];
    let (mut unscaled, mut flink_w1) = (None, None);
    for &workload in &options.workload {
        let (events, is_scaled) = (options.trace.events(workload), wants(Part::Scale) && workload == first);
        let ours = (wants(Part::Corrflow) || is_scaled).then(|| suite.time_corrflow(workload, events)).transpose()?;
        unscaled = unscaled.or(ours.filter(|_| is_scaled));
        if let Some(peer) = peer.as_ref().filter(|_| wants(Part::Flink)) {
            let theirs = suite.time_flink(workload, peer, ours)?;
            flink_w1 = flink_w1.or((workload == Workload::W1).then_some(theirs));
        }
    }
    if let Some(unscaled) = unscaled {
        suite.scale(first, unscaled)?;
    }
    if let Some(year) = year {
        suite.flights(&year, flink_w1)?;
    }
    if wants(Part::Checkpoints) {
        let trace = suite.trace(first, options.trace.events(first), Lateness::SomeTooLate)?;
        checkpoints::run(&suite.corrflow()?, &trace, options.runs, &suite.cache, suite.report)?;
    }
    if wants(Part::HotKey) {
        hot_key::run(&options.hot_key, &suite.corrflow()?, options.runs, &suite.cache, suite.report)?;
    }
    #[cfg(feature = "kafka")]
    if wants(Part::Latency) {
        crate::latency::run(&options.latency, &suite.corrflow()?, options.trace.seed, &suite.cache, suite.report)?;
    }
    #[cfg(feature = "kafka")]
    if wants(Part::Throttle) {
        let seed = options.trace.seed;
        crate::latency::throttle::run(&options.throttle, &suite.corrflow()?, seed, &suite.cache, suite.report)?;
    }
    // Last, as it makes this process large, and Linux counts a parent's peak memory into that of its later children.
    if let Some(peer) = peer.as_ref().filter(|_| wants(Part::Agreement)) {
        options.workload.iter().try_for_each(|&workload| suite.agreement(workload, peer))?;
    }
    Ok(())
}

struct Suite<'a> {
    options: &'a Options,
    cache: Cache,
    report: &'a mut Report,
}

impl Suite<'_> {
    fn agreement(&self, workload: Workload, peer: &Flink) -> Result<()> {
        let trace = self.trace(workload, self.options.trace.events(workload), Lateness::NoneTooLate)?;
        eprintln!("Checking that the engines agree on {}", workload.name());
        let scratch = self.cache.scratch()?;
        let (ours, theirs) = (scratch.path().join("corrflow"), scratch.path().join("flink"));
        self.corrflow()?.replay(&trace.pipeline(), &ours)?;
        peer.replay(&trace, &theirs)?;
        let results = agreement::check(&Finals::read(&ours)?, &Finals::read(&theirs)?)?;
        println!(
            "corrflow and {} agree on all {} final results of {} over {} events.",
            workload.peer(),
            grouped(results as u64),
            trace.workload.name(),
            grouped(trace.events),
        );
        Ok(())
    }

    fn time_corrflow(&mut self, workload: Workload, events: u64) -> Result<Cost> {
        let trace = self.trace(workload, events, Lateness::SomeTooLate)?;
        eprintln!("Timing corrflow on {} events of {}", grouped(events), workload.name());
        let runs = self.corrflow()?.time(&trace.pipeline(), events, self.options.runs, &self.cache)?;
        self.report.figures(&format!("corrflow, {}", trace.workload.name()), events, &runs);
        Ok(runs.median())
    }

    /// Returns the cost with Flink's fastest heap.
    fn time_flink(&mut self, workload: Workload, peer: &Flink, ours: Option<Cost>) -> Result<Cost> {
        let trace = self.trace(workload, self.options.trace.events(workload), Lateness::SomeTooLate)?;
        let ladder = peer.time(&trace, self.options.runs, &self.cache, self.report)?;
        for rung in ladder.rungs() {
            let label = format!("{}, {}, {} MiB heap", workload.peer(), workload.name(), rung.heap_mib);
            self.report.figures(&label, trace.events, &rung.runs);
        }
        let (fastest, leanest) = (ladder.fastest(), ladder.leanest());
        if let Some(ours) = ours {
            self.report.ratio(
                &format!(
                    "Throughput on {} over {}'s best ({} MiB heap)",
                    workload.name(),
                    workload.peer(),
                    fastest.heap_mib
                ),
                fastest.runs.median().seconds / ours.seconds,
                THROUGHPUT_OVER_FLINK,
            );
        }
        // Only W1 has a target for memory, and so a search for the smallest heap.
        if let Some(ours) = ours.filter(|_| workload == Workload::W1) {
            self.report.ratio(
                &format!("Memory on w1 over Flink's ({} MiB heap)", leanest.heap_mib),
                ours.peak_mib / leanest.runs.median().peak_mib,
                MEMORY_OVER_FLINK,
            );
        }
        Ok(fastest.runs.median())
    }

    fn scale(&mut self, workload: Workload, base: Cost) -> Result<()> {
        let scaled = self.time_corrflow(workload, self.options.trace.events(workload) * SCALE)?;
        let (time, memory) = (scaled.seconds / base.seconds, scaled.peak_mib / base.peak_mib);
        self.report.ratio(&format!("Time for {SCALE} times the events"), time, SCALED_TIME);
        self.report.ratio(&format!("Memory for {SCALE} times the events"), memory, SCALED_MEMORY);
        Ok(())
    }

    fn flights(&mut self, year: &Year, flink_w1: Option<Cost>) -> Result<()> {
        eprintln!("Timing corrflow on the year of flights");
        let runs = self.corrflow()?.time(&year.pipeline, year.events, self.options.runs, &self.cache)?;
        self.report.figures("corrflow, year of flights", year.events, &runs);

        let events = self.options.trace.events(Workload::W1);
        if let Some(flink) = flink_w1 {
            let yardstick = flink.seconds * FLIGHTS_YARDSTICK_EVENTS as f64 / events as f64;
            let scaled = if events == FLIGHTS_YARDSTICK_EVENTS { "" } else { " (pro rata)" };
            let size = grouped(FLIGHTS_YARDSTICK_EVENTS);
            let label = format!("Flights' time over Flink's for {size} events{scaled}");
            self.report.ratio(&label, runs.median().seconds / yardstick, FLIGHTS_TIME);
        }
        Ok(())
    }

    fn corrflow(&self) -> Result<Corrflow> {
        Corrflow::new(&self.options.corrflow, self.options.workers)
    }

    fn trace(&self, workload: Workload, events: u64, lateness: Lateness) -> Result<Trace> {
        let seed = self.options.trace.seed;
        Trace::cached(workload, Spec { events, seed, lateness, shape: workload.shape() }, &self.cache)
    }
}
