//! The latency of W4 beside the peers', at half the top rate of the slower one.
//!
//! Each engine has a fresh broker. Flink is tried with several checkpoint intervals, and is credited with the best
//! that it keeps up with.

use anyhow::{Context, Result, ensure};
use clap::value_parser;

use super::{measure, start_corrflow};
use crate::kafka::backlog::{self, Backlog};
use crate::kafka::contender::{Aim, Contender, start_job};
use crate::kafka::stage::Stage;
use crate::measure::Runs;
use crate::parts::Bench;
use crate::peers::Peers;
use crate::report::{Percentiles, Target};
use crate::workload::Workload::W4;

const STREAMS: Contender = Contender::Streams { interval_ms: 100 };
const P99_OVER_PEER: Target = Target::AtMost(1.0);
const SECOND_TRY_SLOWER: u32 = 3;

/// How the latencies are compared.
#[derive(clap::Args)]
#[command(next_help_heading = "Latency of the peers")]
#[group(id = "peer-latency")]
pub struct Settings {
    /// Events a second. By default the peers' top rates are measured, and it is half the lower; or a third of
    /// that, if a peer then falls behind.
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    peer_latency_rate: Option<u32>,

    /// The length of each run, with its warm-up.
    #[arg(long, value_name = "SECONDS", default_value_t = 85)]
    peer_latency_seconds: u32,

    /// Windows that close this early are not counted. The first close at 32 s, and a JVM compiles that code only then.
    #[arg(long, value_name = "SECONDS", default_value_t = 55)]
    peer_latency_warmup: u32,

    /// Flink's checkpoint intervals to try, in ms. A `c` after one turns on its state changelog.
    #[arg(long, value_name = "MS[c]", value_delimiter = ',', default_value = "100c,100", value_parser = flink_at)]
    flink_intervals: Vec<Contender>,
}

fn flink_at(text: &str) -> Result<Contender> {
    let interval_ms = text.strip_suffix('c').unwrap_or(text).parse()?;
    Ok(Contender::Flink { interval_ms, has_changelog: text.ends_with('c') })
}

/// Measures corrflow, Kafka Streams and Flink, one after the other.
pub fn run(
    settings: &Settings,
    load: &super::Settings,
    flat_out: &backlog::Settings,
    peers: &Peers,
    bench: &mut Bench,
) -> Result<()> {
    let (latency_seconds, latency_warmup) = (settings.peer_latency_seconds, settings.peer_latency_warmup);
    ensure!(latency_warmup < latency_seconds, "--peer-latency-seconds must be more than --peer-latency-warmup");
    let load = &super::Settings { latency_seconds, latency_warmup, ..*load };
    let mut rate = settings.peer_latency_rate.map_or_else(|| half_the_top_rate(flat_out, peers, bench), Ok)?;
    let mut unmatched = compare(rate, settings, load, peers, bench)?;
    // A short backlog flatters a peer that slows down as its state grows.
    if !unmatched.is_empty() && settings.peer_latency_rate.is_none() {
        rate = rate.div_ceil(SECOND_TRY_SLOWER);
        unmatched = compare(rate, settings, load, peers, bench)?;
    }
    ensure!(unmatched.is_empty(), "{} did not keep up; set --peer-latency-rate below {rate}", unmatched.join(" and "));
    Ok(())
}

/// Gives the peers that did not keep up.
fn compare(
    rate: u32,
    settings: &Settings,
    load: &super::Settings,
    peers: &Peers,
    bench: &mut Bench,
) -> Result<Vec<&'static str>> {
    let mut unmatched = Vec::new();
    let ours = record(time(None, rate, load, peers, bench).context("corrflow")?, bench);
    for (name, contenders) in [("Kafka Streams", &[STREAMS][..]), ("Flink", &settings.flink_intervals)] {
        let mut best = None;
        for &peer in contenders {
            match time(Some(peer), rate, load, peers, bench) {
                Ok(measured) => best = Some(record(measured, bench).min(best.unwrap_or(f64::INFINITY))),
                Err(error) => bench.report.note(format!("{peer} did not sustain {rate} events a second: {error:#}")),
            }
        }
        match best {
            Some(best) => bench.report.ratio(
                &format!("Latency at p99 over {name}, {rate} events a second"),
                ours / best,
                P99_OVER_PEER,
            ),
            None => unmatched.push(name),
        }
    }
    Ok(unmatched)
}

fn half_the_top_rate(flat_out: &backlog::Settings, peers: &Peers, bench: &mut Bench) -> Result<u32> {
    let (backlog, mut costs) = (Backlog::load(W4, bench)?, Vec::new());
    for peer in [Contender::Flink { interval_ms: flat_out.kafka_interval, has_changelog: false }, STREAMS] {
        costs.push((peer, backlog.time_peer(&mut backlog.warm(peer, peers)?).with_context(|| peer.to_string())?));
    }
    let (events, mut slowest) = (backlog.trace.events, 0.0);
    for (peer, cost) in costs {
        bench.report.figures(&format!("{peer}, w4 on Kafka"), events, &Runs::new(vec![cost])?);
        slowest = cost.seconds.max(slowest);
    }
    Ok((events as f64 / slowest / 2.0).ceil() as u32)
}

/// Measures a peer, or else corrflow.
fn time(
    peer: Option<Contender>,
    rate: u32,
    load: &super::Settings,
    peers: &Peers,
    bench: &Bench,
) -> Result<(Percentiles, String)> {
    let (stage, seed) = (Stage::set_up(W4, &bench.corrflow, bench.cache)?, bench.traces.seed);
    let Some(peer) = peer else { return measure("corrflow", rate, load, seed, &stage, &mut start_corrflow(&stage)?) };
    let mut jvm = peer.start(Aim::Latency, &stage, peers)?;
    start_job(&mut jvm, "peer")?;
    measure(&peer.to_string(), rate, load, seed, &stage, &mut jvm.process)
}

/// Reports a run, and returns its p99.
fn record((percentiles, note): (Percentiles, String), bench: &mut Bench) -> f64 {
    let p99_ms = percentiles.p99_ms;
    bench.report.latency(percentiles);
    bench.report.note(note);
    p99_ms
}
