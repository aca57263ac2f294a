//! corrflow against Flink with heap state: whether they agree, and how fast each is.
//!
//! A JVM fills whatever heap it is given, and no two run alike. So Flink is timed in several, each in turns with
//! corrflow, and is credited with the speed of the best and the memory of the smallest that comes close.

use std::time::Duration;

use anyhow::{Context, Result};

use super::Bench;
use crate::agreement::{self, Finals};
use crate::flink::Flink;
use crate::generator::{EVENTS_PER_MS, Lateness, Spec};
use crate::peers::{GaveUp, Peers, Tuning};
use crate::report::{Target, grouped};
use crate::rounds::Rounds;
use crate::trace::Trace;
use crate::workload::{Job, Workload};

const MEMORY_OVER_FLINK: Target = Target::AtMost(0.2);
/// How much slower than the best a heap may be and still stand for Flink's memory.
const HEAP_TOLERANCE: f64 = 1.1;
/// Below a heap that is this much slower than the best, none will be within [`HEAP_TOLERANCE`], even with noise.
const HOPELESS: f64 = 1.25;
/// A run that takes this many times as long as Flink's quickest on the workload cannot be its best, and is stopped.
const THRASHING: f64 = 3.0;
/// What a time limit allows for starting the JVM and the cluster.
const START: Duration = Duration::from_secs(30);

/// The trace of the agreement check spans at least this, which is more than any window and its lateness.
const AGREEMENT_MS: u64 = 15 * 60_000;
/// W3 has several results for each event, and gets this many times fewer.
const FEWER_FOR_W3: u64 = 5;

/// How Flink is run on files.
#[derive(clap::Args)]
#[command(next_help_heading = "Flink")]
#[group(id = "flink")]
pub struct Settings {
    /// A JVM is timed with each of these heaps, in MiB: from the largest down, until one is clearly too small. A
    /// size may be repeated. By default 512, 768, 1024, 2048 and 4096 for w1, and 4096 for the others.
    #[arg(long, value_name = "MIB", value_delimiter = ',')]
    flink_heaps: Vec<u32>,

    /// Jobs to leave out, of the workloads that have two.
    #[arg(long, value_name = "JOB", value_delimiter = ',', value_parser = ["w2", "w2-in-window", "w3", "w3-sql"])]
    flink_skip: Vec<String>,

    /// The time that a run may take for each million events. One that takes three times as long as Flink's quickest
    /// on the same workload is stopped sooner.
    #[arg(long, value_name = "SECONDS", default_value_t = 200)]
    flink_limit: u32,

    /// The size of the agreement check's trace, a fifth of it for w3. Under 9 million, customers and rate are thinned
    /// so that it still spans 15 minutes.
    #[arg(long, value_name = "N", default_value_t = 300_000, value_parser = clap::value_parser!(u64).range(10_000..))]
    agreement_events: u64,
}

impl Settings {
    /// How long one run over `trace` may take.
    pub fn limit(&self, trace: &Trace) -> Duration {
        START + Duration::from_secs_f64((trace.events as f64 / 1e6).max(1.0) * f64::from(self.flink_limit))
    }

    fn jobs(&self, workload: Workload) -> impl Iterator<Item = Job> {
        workload.jobs().into_iter().filter(|job| !self.flink_skip.iter().any(|name| name == job.name))
    }

    /// Largest first.
    fn heaps(&self, workload: Workload) -> Vec<u32> {
        let mut heaps = match workload {
            _ if !self.flink_heaps.is_empty() => self.flink_heaps.clone(),
            Workload::W1 => vec![512, 768, 1024, 2048, 4096],
            _ => vec![4096],
        };
        heaps.sort_unstable_by(|a, b| b.cmp(a));
        heaps
    }
}

/// Fails unless each job has corrflow's final results, on a trace in which no event is too late.
pub fn agree(settings: &Settings, workload: Workload, peers: &Peers, bench: &mut Bench) -> Result<()> {
    let events = settings.agreement_events / if workload == Workload::W3 { FEWER_FOR_W3 } else { 1 };
    let thinning = (AGREEMENT_MS * EVENTS_PER_MS).div_ceil(events) as u32;
    let spec = Spec { events, thinning, lateness: Lateness::NoneTooLate, ..bench.traces.spec(workload) };
    let (trace, out) = (bench.trace(workload, spec)?, bench.cache.scratch()?);
    let pipeline = match workload {
        Workload::W7 => trace.variant("patient", &workload.edited("lateness = \"4h\"", "lateness = \"24h\""))?,
        _ => trace.pipeline(),
    };
    bench.corrflow.replay(&pipeline, trace.events, &[], out.path())?;
    let ours = Finals::read(out.path())?;
    for job in settings.jobs(workload) {
        eprintln!("Checking that corrflow and {} agree on {}", job.engine, workload.name());
        let options = vec![format!("-Dpeer.hold-back-seconds={}", job.hold_back_seconds)];
        let tuning = Tuning { options, ..Tuning::with_heap(settings.heaps(workload)[0]) };
        let mut flink = Flink::start(peers, job, &tuning)?;
        flink.run(&trace, settings.limit(&trace)).context(job.engine)?;
        let results = agreement::check(&ours, &Finals::read(&flink.out())?).context(job.engine)?;
        bench.report.note(format!(
            "corrflow and {} agree on all {} final results of {} over {} events.",
            job.engine,
            grouped(results as u64),
            workload.name(),
            grouped(trace.events),
        ));
    }
    Ok(())
}

/// Times corrflow and each job in turns. Returns the median seconds of Flink's quickest JVM.
pub fn time(settings: &Settings, workload: Workload, peers: &Peers, bench: &mut Bench) -> Result<f64> {
    let (trace, name) = (bench.usual_trace(workload)?, workload.name());
    let mut quickest = None;
    for job in settings.jobs(workload) {
        let mut ladder = Ladder::default();
        for heap_mib in settings.heaps(workload) {
            let label = format!("{}, {name}, {heap_mib} MiB heap", job.engine);
            if ladder.rules_out(heap_mib) {
                bench.report.note(format!("{label}: not tried, as a larger was too small."));
                continue;
            }
            eprintln!("Timing {label}");
            let sooner = quickest.map(|seconds| START + Duration::from_secs_f64(seconds * THRASHING));
            let limit = settings.limit(&trace).min(sooner.unwrap_or(Duration::MAX));
            let mut flink = Flink::start(peers, job, &Tuning::with_heap(heap_mib))?;
            let warmed = (0..peers.settings.warmups).try_for_each(|_| flink.time_once(&trace, limit).map(drop));
            match warmed
                .and_then(|()| Rounds::time(bench.rounds, || bench.time(&trace), || flink.time_once(&trace, limit)))
            {
                Ok(rounds) => {
                    bench.both_figures([&format!("corrflow, {name}"), &label], &trace, &rounds);
                    bench.report.note(format!("{label}: {}.", flink.overheads()));
                    quickest = Some(rounds.second.median().seconds.min(quickest.unwrap_or(f64::INFINITY)));
                    ladder.0.push(Rung { heap_mib, rounds });
                }
                Err(error) => {
                    bench.report.note(format!("{label}: it {}.", error.downcast::<GaveUp>()?));
                    break;
                }
            }
        }
        if let Some(Rung { heap_mib, rounds }) = ladder.fastest() {
            let label = format!("Throughput on {name} over {} ({heap_mib} MiB heap)", job.engine);
            bench.report.ratio(&label, rounds.slowdown(), workload.speed_up());
        }
        // Only W1 has a target for memory, and so a search for the smallest heap.
        if let Some(Rung { heap_mib, rounds }) = ladder.leanest().filter(|_| workload == Workload::W1) {
            let memory = rounds.ratio(|ours, theirs| ours.peak_mib / theirs.peak_mib);
            bench.report.ratio(&format!("Memory on w1 over Flink ({heap_mib} MiB heap)"), memory, MEMORY_OVER_FLINK);
        }
    }
    quickest.context("no job of Flink's finished; raise --flink-heaps or --flink-limit")
}

/// The rounds with one JVM.
struct Rung {
    heap_mib: u32,
    rounds: Rounds,
}

impl Rung {
    /// JVMs run minutes apart, so they are compared by their time over corrflow's beside them.
    fn slowness(&self) -> f64 {
        self.rounds.slowdown().median
    }
}

/// The JVMs that finished, largest first.
#[derive(Default)]
struct Ladder(Vec<Rung>);

impl Ladder {
    fn fastest(&self) -> Option<&Rung> {
        self.0.iter().min_by(|a, b| a.slowness().total_cmp(&b.slowness()))
    }

    fn leanest(&self) -> Option<&Rung> {
        let limit = self.fastest()?.slowness() * HEAP_TOLERANCE;
        self.0.iter().rfind(|rung| rung.slowness() <= limit)
    }

    fn rules_out(&self, heap_mib: u32) -> bool {
        let is_hopeless = |(last, best): (&Rung, &Rung)| {
            heap_mib < last.heap_mib && last.heap_mib < best.heap_mib && last.slowness() > best.slowness() * HOPELESS
        };
        self.0.last().zip(self.fastest()).is_some_and(is_hopeless)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::tests::runs;

    #[test]
    fn heaps_are_judged_against_corrflow_in_the_same_minute() {
        let rung = |(heap_mib, ours, theirs)| Rung {
            heap_mib,
            rounds: Rounds { first: runs(&[(ours, 0.0)]), second: runs(&[(theirs, 0.0)]) },
        };
        let ladder =
            Ladder([(4096, 1.0, 10.2), (2048, 2.0, 20.0), (1024, 2.0, 21.8), (768, 0.5, 7.0)].map(rung).into());
        assert_eq!(ladder.fastest().unwrap().heap_mib, 2048);
        assert_eq!(ladder.leanest().unwrap().heap_mib, 1024);
        assert!(ladder.rules_out(512) && !ladder.rules_out(768));
    }
}
