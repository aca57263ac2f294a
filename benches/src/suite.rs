//! The parts of the benchmark, and the options that choose and size them.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{ValueEnum, value_parser};

use crate::cache::Cache;
use crate::corrflow::Corrflow;
use crate::flights::Year;
#[cfg(feature = "kafka")]
use crate::kafka::{backlog, latency};
use crate::parts::{Bench, checkpoints, console, decode, hot_key, library, pools, scaling, sigma, spill, versus};
use crate::peers::{self, Peers};
use crate::report::{Report, Target, grouped};
use crate::trace::TraceOptions;
use crate::workload::Workload;

/// The year of flights is held against Flink's time for this many events of W1.
const FLIGHTS_YARDSTICK_EVENTS: u64 = 6_000_000;
const FLIGHTS_TIME: Target = Target::AtMost(0.5);

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Check that corrflow and Flink give the same final results on each workload when no event is too late.
    Agreement,
    /// Time corrflow and Flink in turns on each workload.
    Flink,
    /// Time corrflow alone on each workload. It runs only if it is named.
    Corrflow,
    /// Time corrflow on a year of flights; it is judged if `flink` has timed w1.
    Flights,
    /// W1 against decoding its four fields with serde_json.
    Decode,
    /// W1 with 2 workers against 1.
    Workers,
    /// W1 with 2 processes against 2 threads.
    Processes,
    /// 1,000 sliding scopes that share a role against 10.
    Pools,
    /// W1 as 50 scopes against 1.
    Scopes,
    /// 1,000 different scopes against 10, each on a few merchants.
    W8,
    /// A live run of 3,000 scopes that has no input.
    Idle,
    /// W1 with ten times the events.
    Scale,
    /// W1 with ten times the entities.
    Entities,
    /// W1 with ten times the window width.
    Width,
    /// W1 with ten checkpoints and with none.
    Checkpoints,
    /// W1 with the console open and the metrics scraped, and without.
    Console,
    /// SigmaHQ's Windows rules on recorded events, against a handful of them and against rsigma.
    W9,
    /// Ten times more state than --memory, against Flink on RocksDB.
    Spill,
    /// One key with all its events in one window, and with ten times as many.
    HotKey,
    /// W1 from Kafka to Kafka, flat out, against Flink and Kafka Streams.
    #[cfg(feature = "kafka")]
    Kafka,
    /// The latency of W4 from Kafka to Kafka, against Flink's and Kafka Streams'.
    #[cfg(feature = "kafka")]
    PeerLatency,
    /// The latency of W4 at a set rate; then kill corrflow and see what it reads again.
    #[cfg(feature = "kafka")]
    Latency,
    /// Hold W4 to a fifth of its input rate for five minutes, and watch its memory and its lag.
    #[cfg(feature = "kafka")]
    Throttle,
}

/// What to run.
#[derive(clap::Args)]
pub struct Options {
    /// The parts to run, in this order; by default all.
    #[arg(long, value_delimiter = ',', value_enum, hide_default_value = true)]
    #[arg(default_values_t = Part::value_variants().iter().copied().filter(|&part| part != Part::Corrflow))]
    parts: Vec<Part>,

    /// The workloads of the parts `agreement`, `flink` and `corrflow`; by default w1 to w7.
    #[arg(long, value_delimiter = ',', default_values_t = Workload::NUMBERED, value_enum, hide_default_value = true)]
    workload: Vec<Workload>,

    #[command(flatten)]
    trace: TraceOptions,

    /// How often each side of a comparison is timed. The sides take turns, and the median counts.
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,

    /// corrflow's workers and the peers' parallelism.
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u32).range(1..))]
    workers: u32,

    /// The binary to measure.
    #[arg(long, value_name = "PATH", default_value = "target/release/corrflow")]
    corrflow: PathBuf,

    /// The pipeline for the year of flights.
    #[arg(long, value_name = "PATH", default_value = "examples/flights/disruption.toml")]
    flights_pipeline: PathBuf,

    /// Where the results are written as JSON, after each part; by default results.json in the cache.
    #[arg(long, value_name = "PATH")]
    json: Option<PathBuf>,

    /// Fail when a target is missed, and not only when the engines disagree.
    #[arg(long)]
    pub strict: bool,

    #[command(flatten)]
    peers: peers::Settings,

    #[command(flatten)]
    flink: versus::Settings,

    #[command(flatten)]
    spill: spill::Settings,

    #[command(flatten)]
    hot_key: hot_key::Settings,

    #[command(flatten)]
    sigma: sigma::Settings,

    #[cfg(feature = "kafka")]
    #[command(flatten)]
    backlog: backlog::Settings,

    #[cfg(feature = "kafka")]
    #[command(flatten)]
    latency: latency::Settings,

    #[cfg(feature = "kafka")]
    #[command(flatten)]
    peer_latency: latency::peers::Settings,

    #[cfg(feature = "kafka")]
    #[command(flatten)]
    throttle: latency::throttle::Settings,
}

/// Runs the chosen parts. One that fails is noted in `report`, and the others still run.
pub fn run(options: &Options, report: &mut Report) -> Result<()> {
    let cache = Cache::from_env()?;
    let json = options.json.clone().unwrap_or_else(|| cache.path("results.json"));
    let corrflow = Corrflow::new(&options.corrflow, options.workers)?;
    // A bad path should come to light now, and not after minutes of timing.
    report.save(&json)?;
    let bench = Bench { corrflow, cache: &cache, traces: options.trace, rounds: options.rounds, report };
    let (mut suite, mut failed) = (Suite { options, bench, peers: None, flink_w1_seconds: None }, Vec::new());
    for &part in &options.parts {
        let is_by_workload = matches!(part, Part::Agreement | Part::Flink | Part::Corrflow);
        for &workload in if is_by_workload { &options.workload[..] } else { &[Workload::W1] } {
            let name = part.to_possible_value().context("a part has no name")?.get_name().to_owned();
            let name = if is_by_workload { format!("{name} on {}", workload.name()) } else { name };
            eprintln!("Part {name}");
            let started = Instant::now();
            if let Err(error) = suite.run(part, workload) {
                eprintln!("Part {name} FAILED: {error:#}");
                suite.bench.report.note(format!("Part {name} FAILED: {error:#}"));
                failed.push(name);
            }
            eprintln!("That took {:.0?}", started.elapsed());
            suite.bench.report.save(&json)?;
        }
    }
    ensure!(failed.is_empty(), "these parts failed: {}", failed.join(", "));
    Ok(())
}

struct Suite<'a> {
    options: &'a Options,
    bench: Bench<'a>,
    /// Built by the first part that needs them.
    peers: Option<Peers<'a>>,
    flink_w1_seconds: Option<f64>,
}

impl Suite<'_> {
    fn run(&mut self, part: Part, workload: Workload) -> Result<()> {
        let Self { options, bench, peers, flink_w1_seconds } = self;
        let cache = bench.cache;
        let mut peers = || -> Result<Peers> {
            let built = peers.take().map_or_else(|| Peers::build(&options.peers, options.workers, cache), Ok)?;
            Ok(peers.insert(built).clone())
        };
        match part {
            Part::Agreement => versus::agree(&options.flink, workload, &peers()?, bench),
            Part::Flink => {
                let seconds = versus::time(&options.flink, workload, &peers()?, bench)?;
                *flink_w1_seconds = flink_w1_seconds.or((workload == Workload::W1).then_some(seconds));
                Ok(())
            }
            Part::Corrflow => alone(workload, bench),
            Part::Flights => flights(&Year::cached(&options.flights_pipeline, cache)?, *flink_w1_seconds, bench),
            Part::Decode => decode::run(bench),
            Part::Workers => scaling::workers(bench),
            Part::Processes => scaling::processes(bench),
            Part::Pools => pools::run(bench),
            Part::Scopes => scaling::scopes(bench),
            Part::W8 => library::run(bench),
            Part::Idle => library::idle(bench),
            Part::Scale => scaling::events(bench),
            Part::Entities => scaling::entities(bench),
            Part::Width => scaling::width(bench),
            Part::Checkpoints => {
                checkpoints::run(&bench.corrflow, &bench.usual_trace(workload)?, bench.rounds, cache, bench.report)
            }
            Part::Console => console::run(bench),
            Part::W9 => sigma::run(&options.sigma, bench),
            Part::Spill => spill::run(&options.spill, &options.flink, &peers()?, bench),
            Part::HotKey => hot_key::run(&options.hot_key, &bench.corrflow, bench.rounds, cache, bench.report),
            #[cfg(feature = "kafka")]
            Part::Kafka => backlog::run(&options.backlog, &peers()?, bench),
            #[cfg(feature = "kafka")]
            Part::PeerLatency => {
                latency::peers::run(&options.peer_latency, &options.latency, &options.backlog, &peers()?, bench)
            }
            #[cfg(feature = "kafka")]
            Part::Latency => latency::run(&options.latency, bench),
            #[cfg(feature = "kafka")]
            Part::Throttle => latency::throttle::run(&options.throttle, bench),
        }
    }
}

fn alone(workload: Workload, bench: &mut Bench) -> Result<()> {
    let trace = bench.usual_trace(workload)?;
    let runs = bench.corrflow.time(&trace.pipeline(), trace.events, bench.rounds, bench.cache)?;
    bench.report.figures(&format!("corrflow, {}", workload.name()), trace.events, &runs);
    Ok(())
}

fn flights(year: &Year, flink_w1_seconds: Option<f64>, bench: &mut Bench) -> Result<()> {
    let runs = bench.corrflow.time(&year.pipeline, year.events, bench.rounds, bench.cache)?;
    bench.report.figures("corrflow, year of flights", year.events, &runs);
    if let Some(seconds) = flink_w1_seconds {
        let events = bench.traces.spec(Workload::W1).events;
        let yardstick = seconds * FLIGHTS_YARDSTICK_EVENTS as f64 / events as f64;
        let scaled = if events == FLIGHTS_YARDSTICK_EVENTS { "" } else { " (pro rata)" };
        let label = format!("Flights' time over Flink's for {} events{scaled}", grouped(FLIGHTS_YARDSTICK_EVENTS));
        bench.report.ratio(&label, runs.median().seconds / yardstick, FLIGHTS_TIME);
    }
    Ok(())
}
