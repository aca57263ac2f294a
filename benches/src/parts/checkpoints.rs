//! What ten checkpoints cost a replay.
//!
//! Runs with and without `--state` take turns, so that a machine whose speed drifts slows both alike. The interval is
//! in wall time, so it is derived from a first run, and shortened if a run then takes too few checkpoints.

use anyhow::{Context, Result};

use crate::cache::Cache;
use crate::corrflow::{Corrflow, number_before};
use crate::measure::Runs;
use crate::report::{Report, Target};
use crate::trace::Trace;

const WANTED: u64 = 10;
const PERCENT_LOST: Target = Target::AtMost(25.0);
/// Slow storage spaces checkpoints out whatever the interval, so shortening it may never help.
const ATTEMPTS: u32 = 3;

/// Times `runs` pairs of replays, and reports the throughput that those with checkpoints lose.
pub fn run(corrflow: &Corrflow, trace: &Trace, runs: u32, cache: &Cache, report: &mut Report) -> Result<()> {
    eprintln!("Timing corrflow with and without checkpoints");
    let time_plain = || corrflow.time_once(&trace.pipeline(), trace.events, &[], cache);
    // The first run fills the page cache, and would make the interval too long.
    time_plain()?;
    let mut interval_ms = (time_plain()?.seconds * 1e3) as u64 / (WANTED + 1);
    let (mut plain, mut kept, mut counts) = (Vec::new(), Vec::new(), Vec::new());
    let mut attempt = 1;
    while counts.len() < runs as usize {
        interval_ms = interval_ms.max(1);
        let text = format!("checkpoint_interval = \"{interval_ms}ms\"\n{}", trace.workload.pipeline());
        let (pipeline, out, state) = (trace.variant("checkpoints", &text)?, cache.scratch()?, cache.scratch()?);
        let run =
            corrflow.replay(&pipeline, trace.events, &["--state", &state.path().to_string_lossy()], out.path())?;
        drop((out, state));
        let count = checkpoints_written(&run.output)?;
        if count < WANTED && attempt < ATTEMPTS {
            eprintln!("Only {count} checkpoints at {interval_ms} ms; starting over with a shorter interval");
            (interval_ms, attempt) = (interval_ms * count / (WANTED + 2), attempt + 1);
            (plain, kept, counts) = Default::default();
            continue;
        }
        counts.push(count);
        kept.push(run.cost);
        plain.push(time_plain()?);
    }

    let (plain, kept, name) = (Runs::new(plain)?, Runs::new(kept)?, trace.workload.name());
    report.figures(&format!("corrflow, {name}, without state"), trace.events, &plain);
    report.figures(&format!("corrflow, {name}, with checkpoints"), trace.events, &kept);
    let fewest = counts.iter().copied().min().unwrap_or(0);
    report.ratio("Checkpoints in the run with the fewest", fewest as f64, Target::AtLeast(WANTED as f64));
    let lost = 100.0 * (1.0 - plain.median().seconds / kept.median().seconds);
    if fewest >= WANTED {
        report.ratio("Throughput lost to checkpoints, %", lost, PERCENT_LOST);
    } else {
        report.note(format!("Checkpoints cost {lost:.0}% of the throughput, but were too few to judge it."));
    }
    report.note(format!("With checkpoint_interval = \"{interval_ms}ms\", the runs wrote {counts:?} checkpoints."));
    Ok(())
}

fn checkpoints_written(account: &str) -> Result<u64> {
    let mut lines = account.lines().filter(|line| line.contains(" written"));
    lines
        .find_map(|line| number_before("checkpoint", line))
        .with_context(|| format!("corrflow did not say how many checkpoints it wrote:\n{}", account.trim_end()))
}
