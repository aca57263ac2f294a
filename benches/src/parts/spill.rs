//! A scope with ten times more state than `--memory`, against Flink with as much memory for RocksDB.
//!
//! No event of the trace is too late, so the outputs of the timed runs themselves are compared.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Bench, versus};
use crate::agreement::{self, Finals};
use crate::flink::Flink;
use crate::generator::{Lateness, Spec};
use crate::measure::Runs;
use crate::peers::{Peers, Tuning};
use crate::report::{Target, grouped};
use crate::rounds::Rounds;
use crate::workload::Workload::Spill;

const STATE_OVER_LIMIT: Target = Target::AtLeast(10.0);
const PEAK_OVER_LIMIT: Target = Target::AtMost(1.5);
/// The limit for which the workload's usual size is meant.
const USUAL_MIB: u32 = 128;
/// The JVM is warmed on this many times fewer events, which still make RocksDB flush.
const FEWER_TO_WARM: u64 = 7;

/// Flink's heap comes on top of the limit, and holds the timers.
const HEAP_MIB: u32 = 512;
const ROCKSDB_OPTIONS: &[&str] = &[
    "state.backend.type=rocksdb",
    "state.backend.rocksdb.timer-service.factory=HEAP",
    "state.backend.rocksdb.use-bloom-filter=true",
    // Nearly all accesses are writes.
    "state.backend.rocksdb.memory.write-buffer-ratio=0.7",
    "state.backend.rocksdb.memory.partitioned-index-filters=true",
    "state.backend.rocksdb.compaction.style=UNIVERSAL",
    "state.backend.rocksdb.compression.per.level=NO_COMPRESSION",
];

/// How the spill part is run.
#[derive(clap::Args)]
#[command(next_help_heading = "Spill")]
#[group(id = "spill")]
pub struct Settings {
    /// corrflow's --memory, and the memory of Flink's RocksDB. Unless --events is given, the trace grows with it.
    #[arg(long, value_name = "MIB", default_value_t = USUAL_MIB, value_parser = clap::value_parser!(u32).range(1..))]
    spill_mib: u32,
}

/// Runs corrflow without a limit, and then with it in turns with Flink.
pub fn run(settings: &Settings, flink: &versus::Settings, peers: &Peers, bench: &mut Bench) -> Result<()> {
    let (mib, limit) = (settings.spill_mib, format!("{}MiB", settings.spill_mib));
    let events = bench.traces.events.unwrap_or(Spill.events() * u64::from(mib) / u64::from(USUAL_MIB));
    let spec = Spec { events, lateness: Lateness::NoneTooLate, ..bench.traces.spec(Spill) };
    let (trace, unlimited) = (bench.trace(Spill, spec)?, bench.cache.scratch()?);

    let logical_mib = fullest_mib(&bench.corrflow.ask(&["validate", "--sample"], &trace.pipeline())?)?;
    let free = bench.corrflow.replay(&trace.pipeline(), events, &[], unlimited.path())?.cost;
    bench.report.figures("corrflow, spill, no limit", events, &Runs::new(vec![free])?);
    bench.report.ratio("Spill: logical bytes over the limit", logical_mib / f64::from(mib), STATE_OVER_LIMIT);
    bench.report.ratio(
        "Spill: peak memory with no limit over the limit",
        free.peak_mib / f64::from(mib),
        STATE_OVER_LIMIT,
    );
    bench.report.note(format!("At its fullest, the state of spill is {logical_mib:.0} MiB in logical bytes."));

    let expected = records(unlimited.path())?;
    let ours = || {
        let out = bench.cache.scratch()?;
        let cost = bench.corrflow.replay(&trace.pipeline(), events, &["--memory", &limit], out.path())?.cost;
        ensure!(records(out.path())? == expected, "corrflow's output differs with --memory {limit}");
        Ok(cost)
    };

    let mut options = Vec::from_iter(ROCKSDB_OPTIONS.iter().map(|option| format!("-Dflink.{option}")));
    options.push(format!("-Dflink.taskmanager.memory.managed.size={mib}m"));
    // The default of 64 MiB is allocated in blocks so large that a small limit would flush nearly empty tables.
    options.push(format!("-Dflink.state.backend.rocksdb.writebuffer.size={}kb", u64::from(mib) * 1024 / 8));
    let mut peer = Flink::start(peers, Spill.jobs()[0], &Tuning { options, ..Tuning::with_heap(HEAP_MIB) })?;
    let shorter = bench.trace(Spill, Spec { events: events.div_ceil(FEWER_TO_WARM), ..spec })?;
    (0..peers.settings.warmups).try_for_each(|_| peer.run(&shorter, flink.limit(&trace)).map(drop))?;
    let rounds = Rounds::time(bench.rounds, ours, || peer.run(&trace, flink.limit(&trace)).context("Flink"))?;

    let labels = [&format!("corrflow, spill, --memory {limit}"), &format!("Flink, spill, {limit} for RocksDB")];
    bench.both_figures(labels.map(String::as_str), &trace, &rounds);
    let peak = rounds.ratio(|ours, _| ours.peak_mib / f64::from(mib));
    bench.report.ratio("Spill: highest peak memory over the limit", peak.most, PEAK_OVER_LIMIT);
    let results = agreement::check(&Finals::read(unlimited.path())?, &Finals::read(&peer.out())?)?;
    bench.report.ratio("Spill: throughput over Flink on RocksDB", rounds.slowdown(), Spill.speed_up());
    bench.report.note(format!(
        "On spill, corrflow writes the same bytes with and without --memory, and agrees with Flink on all {} final \
         results.",
        grouped(results as u64),
    ));
    Ok(())
}

/// The correlations and `dlq` records in an output folder, by file.
fn records(out: &Path) -> Result<BTreeMap<OsString, Vec<u8>>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(out)? {
        let entry = entry?;
        if entry.path().extension().is_some_and(|extension| extension == "jsonl") {
            files.insert(entry.file_name(), fs::read(entry.path())?);
        }
    }
    Ok(files)
}

/// Reads what `validate --sample` measured, and not what it projects from that for a whole day.
fn fullest_mib(said: &str) -> Result<f64> {
    let mib = || {
        let (_, size) = said.split_once("scaled up from ").or_else(|| said.split_once("(windows "))?;
        let (number, unit) = size.split_once(' ')?;
        let power = ["KiB", "MiB", "GiB", "TiB"].iter().position(|name| unit.starts_with(name))?;
        Some(number.parse::<f64>().ok()? * 1024f64.powi(power as i32 - 1))
    };
    mib().with_context(|| format!("`validate --sample` gave no size of the state:\n{}", said.trim_end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_state_is_what_was_measured_and_not_what_was_projected() {
        let short = "scope s: 84.22 GiB, 8% of 1.00 TiB (windows 84.22 GiB; scaled up from 1.50 GiB, as it is short)";
        assert_eq!(fullest_mib(short).unwrap(), 1536.0);
        assert_eq!(fullest_mib("scope s: 512.00 KiB, 0% of 1.00 TiB (windows 512.00 KiB)").unwrap(), 0.5);
        assert!(fullest_mib("spill is valid").is_err());
    }
}
