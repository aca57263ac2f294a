//! The peer: the Java project in `flink/`, built with Maven and run on a local mini-cluster.
//!
//! Time and CPU are the job's alone, in a JVM that earlier runs have warmed. Memory is the peak
//! resident size of that JVM. A JVM fills whatever heap it is given, so the peer is timed with
//! several and credited with the best of each: see [`Ladder`].

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::cache::Cache;
use crate::measure::{self, Cost, Finished, Runs};
use crate::report::Report;
use crate::trace::Trace;
use crate::workload::Workload;

const POM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/flink/pom.xml");

/// How much slower than the best a heap may be and still stand for Flink's memory.
const HEAP_TOLERANCE: f64 = 1.1;
/// A JVM that takes this many times as long as the quickest is far outside [`HEAP_TOLERANCE`], and is stopped.
const THRASHING: f64 = 1.5;
/// Below a heap that is this much slower than the best, none will be within [`HEAP_TOLERANCE`], even with noise.
const HOPELESS: f64 = 1.25;
/// What a time limit allows for starting the JVM and the cluster.
const START_SECONDS: f64 = 60.0;
/// The exit code under `-XX:+ExitOnOutOfMemoryError`.
const OUT_OF_MEMORY: i32 = 3;

const JVM_OPTIONS: &[&str] = &[
    "-XX:+ExitOnOutOfMemoryError",
    // The state is large and read at random. Only Linux has this option, hence the next.
    "-XX:+UseTransparentHugePages",
    "-XX:+IgnoreUnrecognizedVMOptions",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
];

/// What survives one collection is window state, which survives many: promote it without copying
/// it between survivor spaces, and give their room to new objects.
const PARALLEL_GC_OPTIONS: &[&str] =
    &["-XX:InitialTenuringThreshold=0", "-XX:MaxTenuringThreshold=0", "-XX:SurvivorRatio=64"];

/// The pipelines' `max_skew` and `allowed_lateness` together.
const WAIT_FOR_LATE_EVENTS: &str = "-Dpeer.max-skew-seconds=62";

/// How the peer's JVM is run.
#[derive(clap::Args)]
#[command(next_help_heading = "Flink")]
#[group(id = "flink")]
pub struct Settings {
    /// The heap sizes to time, in MiB: from the largest down, until one is clearly too small. By default 512, 768,
    /// 1024, 2048 and 4096 for w1, and 4096 for w5.
    #[arg(long, value_name = "MIB", value_delimiter = ',')]
    flink_heaps: Vec<u32>,

    /// Untimed runs that warm each JVM.
    #[arg(long, value_name = "N", default_value_t = 1)]
    flink_warmups: u32,

    /// The time that a JVM may take for each run of a million events, besides a minute to start. One that takes
    /// half as long again as the quickest before it is stopped sooner.
    #[arg(long, value_name = "SECONDS", default_value_t = 40)]
    flink_limit: u32,

    /// The garbage collector.
    #[arg(long, value_name = "NAME", default_value = "Parallel")]
    #[arg(value_parser = ["Parallel", "G1", "Serial", "Z", "Shenandoah"])]
    flink_collector: String,

    /// One more JVM option; -Dflink.KEY=VALUE sets an option of Flink's.
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    flink_option: Vec<String>,
}

/// The compiled peer.
pub struct Flink<'a> {
    settings: &'a Settings,
    classpath: String,
    parallelism: u32,
}

impl<'a> Flink<'a> {
    /// Compiles the peer into the cache.
    pub fn build(settings: &'a Settings, parallelism: u32, cache: &Cache) -> Result<Self> {
        eprintln!("Building the Flink peer");
        let target = cache.path("flink");
        let mut maven = Command::new("mvn");
        maven.args(["--batch-mode", "--quiet", "--file", POM, "compile"]);
        maven.arg(format!("-Dpeer.target={}", target.display()));
        measure::run(&mut maven)
            .and_then(Finished::success)
            .context("cannot build the Flink peer, which needs Maven and JDK 17 or later")?;
        let jars = fs::read_to_string(target.join("classpath.txt")).context("Maven did not write the class path")?;
        let classpath = format!("{}:{}", target.join("classes").display(), jars.trim());
        Ok(Self { settings, classpath, parallelism })
    }

    /// Runs the trace's workload once, with the largest heap, for its final results.
    ///
    /// CEP cannot revise a match, and sets aside every event behind the watermark. So its watermark is held back
    /// until it admits all that corrflow does.
    pub fn replay(&self, trace: &Trace, out: &Path) -> Result<()> {
        let heap_mib = self.heaps(trace.workload).pop().context("--flink-heaps is empty")?;
        let options: &[_] = if trace.workload == Workload::W5 { &[WAIT_FOR_LATE_EVENTS] } else { &[] };
        let mut java = self.command(trace, heap_mib, options, 1, out);
        let jvm = measure::run_within(&mut java, Some(self.limit(trace, 1)))?;
        ensure!(!jvm.timed_out, "Flink was stopped at its time limit; raise --flink-limit or --flink-heaps");
        jvm.success().map(drop)
    }

    /// Times `runs` runs with each heap, from the largest down. Heaps that are left out are noted in `report`.
    pub fn time(&self, trace: &Trace, runs: u32, cache: &Cache, report: &mut Report) -> Result<Ladder> {
        let warmups = self.settings.flink_warmups;
        let (mut heaps, name) = (self.heaps(trace.workload), trace.workload.name());
        let (mut rungs, mut limit, mut best) = (Vec::new(), self.limit(trace, warmups + runs), f64::INFINITY);
        while let Some(heap_mib) = heaps.pop() {
            eprintln!("Timing Flink on {name} with a heap of {heap_mib} MiB");
            let out = cache.scratch()?;
            let mut java = self.command(trace, heap_mib, &[], warmups + runs, out.path());
            let jvm = measure::run_within(&mut java, Some(limit))?;
            if jvm.timed_out {
                report.note(format!("On {name}, Flink's {heap_mib} MiB heap hit its time limit of {limit:.0?}."));
                break;
            }
            if jvm.status.code() == Some(OUT_OF_MEMORY) {
                report.note(format!("On {name}, Flink's {heap_mib} MiB heap ran out of memory."));
                break;
            }
            limit = limit.min(Duration::from_secs_f64(jvm.cost.seconds * THRASHING));
            let costs: Vec<Cost> = job_costs(&jvm.success()?).skip(warmups as usize).collect();
            ensure!(costs.len() == runs as usize, "Flink reported {} runs of {runs}", costs.len());
            let runs = Runs::new(costs)?;
            let seconds = runs.median().seconds;
            rungs.push(Rung { heap_mib, runs });
            best = best.min(seconds);
            if seconds > best * HOPELESS {
                break;
            }
        }
        if !heaps.is_empty() {
            report.note(format!("On {name}, Flink's heaps of {heaps:?} MiB were not tried: a larger was too small."));
        }
        Ladder::new(rungs)
    }

    /// Smallest first.
    fn heaps(&self, workload: Workload) -> Vec<u32> {
        let mut heaps = match workload {
            _ if !self.settings.flink_heaps.is_empty() => self.settings.flink_heaps.clone(),
            Workload::W1 => vec![512, 768, 1024, 2048, 4096],
            Workload::W5 | Workload::Spill => vec![4096],
        };
        heaps.sort_unstable();
        heaps
    }

    fn limit(&self, trace: &Trace, runs: u32) -> Duration {
        let millions = trace.events as f64 / 1e6 * f64::from(runs);
        Duration::from_secs_f64(START_SECONDS + millions * f64::from(self.settings.flink_limit))
    }

    fn command(&self, trace: &Trace, heap_mib: u32, options: &[&str], runs: u32, out: &Path) -> Command {
        let mut java = Command::new(java());
        java.args(JVM_OPTIONS)
            .arg(format!("-XX:+Use{}GC", self.settings.flink_collector))
            .args(if self.settings.flink_collector == "Parallel" { PARALLEL_GC_OPTIONS } else { &[] })
            .args([format!("-Xms{heap_mib}m"), format!("-Xmx{heap_mib}m")])
            .arg(format!("-Dflink.parallelism.default={}", self.parallelism))
            .args(options)
            .args(&self.settings.flink_option)
            .args(["-cp", &self.classpath, "corrflow.peer.Main"])
            .args([trace.workload.name(), &runs.to_string()])
            .arg(out)
            .args(trace.partitions());
        java
    }
}

/// The JVM that Maven compiled for.
fn java() -> PathBuf {
    match std::env::var_os("JAVA_HOME") {
        Some(home) if !home.is_empty() => Path::new(&home).join("bin/java"),
        _ => "java".into(),
    }
}

/// Reads the line that the peer prints after each job, among whatever else the JVM said.
fn job_costs(jvm: &Finished) -> impl Iterator<Item = Cost> {
    #[derive(Deserialize)]
    struct Job {
        seconds: f64,
        cpu_seconds: f64,
    }
    let jobs = jvm.output.lines().filter_map(|line| serde_json::from_str(line).ok());
    jobs.map(|Job { seconds, cpu_seconds }| Cost { seconds, cpu_seconds, ..jvm.cost })
}

/// Flink's runs with one heap size.
pub struct Rung {
    pub heap_mib: u32,
    pub runs: Runs,
}

/// Flink's runs with each heap size that sufficed, smallest first.
pub struct Ladder(Vec<Rung>);

impl Ladder {
    fn new(mut rungs: Vec<Rung>) -> Result<Self> {
        ensure!(!rungs.is_empty(), "Flink finished with no heap; raise --flink-heaps or --flink-limit");
        rungs.sort_by_key(|rung| rung.heap_mib);
        Ok(Self(rungs))
    }

    /// Every heap that sufficed.
    pub fn rungs(&self) -> &[Rung] {
        &self.0
    }

    /// The heap that stands for Flink's speed.
    pub fn fastest(&self) -> &Rung {
        let seconds = |rung: &Rung| rung.runs.median().seconds;
        let fastest = self.0.iter().min_by(|a, b| seconds(a).total_cmp(&seconds(b)));
        fastest.expect("a ladder has a rung")
    }

    /// The heap that stands for Flink's memory: the smallest within 10% of the best time.
    pub fn leanest(&self) -> &Rung {
        let limit = self.fastest().runs.median().seconds * HEAP_TOLERANCE;
        let leanest = self.0.iter().find(|rung| rung.runs.median().seconds <= limit);
        leanest.expect("the fastest rung is within the limit")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::tests::runs;

    #[test]
    fn speed_and_memory_come_from_different_heaps() {
        let rungs = [(4096, 10.2), (512, 11.1), (2048, 10.0), (1024, 10.9)]
            .map(|(heap_mib, seconds)| Rung { heap_mib, runs: runs(&[(seconds, 0.0)]) });
        let ladder = Ladder::new(rungs.into()).unwrap();
        assert_eq!(ladder.fastest().heap_mib, 2048);
        assert_eq!(ladder.leanest().heap_mib, 1024);
    }
}
