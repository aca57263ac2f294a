//! What one key costs when all its events are in one window: ten times the events should take about ten times as long.
//!
//! One worker does the work of a key, so the measure is CPU time. Start-up would flatter the ratio, so the time of
//! a run with hardly any events is taken off both sides.

mod cases;
mod trace;

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::cache::Cache;
use crate::corrflow::{Corrflow, summary};
use crate::launcher;
use crate::measure::{Cost, Runs};
use crate::report::{Report, Target};
use cases::{CASES, Case, Order};

/// Enough for a correlation in every case.
const HARDLY_ANY: u64 = 50;
/// So many fit in a day.
const MOST: u64 = 8_000_000;
const GROWTH: u64 = 10;
/// Linear is 10 and quadratic 100. A logarithmic factor makes 12, and the larger run outgrows the caches.
const NEAR_LINEAR: Target = Target::AtMost(15.0);
/// Short runs are noisy and cheap, so there are this many times as many.
const SHORT_RUNS: u32 = 3;
/// A run is stopped at this many times the seconds of the one with fewer events, and a few more.
const HOPELESS: f64 = 40.0;
const SPARE: Duration = Duration::from_secs(5);

/// Which cases to run.
#[derive(clap::Args)]
#[command(next_help_heading = "Hot key")]
#[group(id = "hot-key")]
pub struct Settings {
    /// Run only the cases whose names hold this text.
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    hot_key_cases: String,

    /// The events in the larger run of each case. Where the smaller is mostly start-up, both get ten times as many.
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    #[arg(value_parser = clap::value_parser!(u64).range(100_000..=MOST))]
    hot_key_events: u64,
}

/// Times each case at two sizes, and reports the ratio.
pub fn run(settings: &Settings, corrflow: &Corrflow, runs: u32, cache: &Cache, report: &mut Report) -> Result<()> {
    let all = CASES.iter().flat_map(|case| case.orders.iter().map(move |&order| Trial { case, order, corrflow, runs }));
    let chosen: Vec<_> = all.filter(|trial| trial.name().contains(&settings.hot_key_cases)).collect();
    ensure!(!chosen.is_empty(), "no hot-key case has `{}` in its name; try `sequence`", settings.hot_key_cases);
    for trial in chosen {
        eprintln!("Timing a hot key: {}", trial.name());
        trial.judge(settings.hot_key_events, cache, report).with_context(|| format!("hot key: {}", trial.name()))?;
    }
    Ok(())
}

struct Trial<'a> {
    case: &'a Case,
    order: Order,
    corrflow: &'a Corrflow,
    runs: u32,
}

impl Trial<'_> {
    fn name(&self) -> String {
        format!("{}, {}", self.case.name, self.order.name())
    }

    fn judge(&self, mut events: u64, cache: &Cache, report: &mut Report) -> Result<()> {
        let short = |events| self.time(events, self.runs * SHORT_RUNS, None, cache)?.context("a run was stopped");
        let (start_up, mut fewer) = (short(HARDLY_ANY)?.median(), short(events / GROWTH)?.median());
        if fewer.cpu_seconds < 2.0 * start_up.cpu_seconds && events * GROWTH <= MOST {
            (fewer, events) = (short(events)?.median(), events * GROWTH);
        }
        ensure!(fewer.cpu_seconds > start_up.cpu_seconds, "the runs are too short to tell from start-up");
        let label = format!("Hot key, {}", self.name());
        let check = format!("{label}: CPU for {GROWTH} times the events");
        let limit = Duration::from_secs_f64(fewer.seconds * HOPELESS) + SPARE;
        match self.time(events, self.runs, Some(limit), cache)? {
            Some(runs) => {
                let work = |cost: Cost| cost.cpu_seconds - start_up.cpu_seconds;
                report.figures(&label, events, &runs);
                report.ratio(&check, work(runs.median()) / work(fewer), NEAR_LINEAR);
            }
            None => report.ratio(&format!("{check}, until stopped"), limit.as_secs_f64() / fewer.seconds, NEAR_LINEAR),
        }
        Ok(())
    }

    /// Gives `None` if a run was stopped at `limit`.
    fn time(&self, events: u64, runs: u32, limit: Option<Duration>, cache: &Cache) -> Result<Option<Runs>> {
        let input = cache.scratch()?;
        let pipeline = trace::write(self.case, self.order, events, input.path()).context("cannot write the trace")?;
        let mut costs = Vec::new();
        for _ in 0..runs {
            let out = cache.scratch()?;
            let mut replay = self.corrflow.command("replay", &pipeline);
            let run = launcher::run(replay.arg("--out").arg(out.path()), limit)?;
            if run.timed_out {
                return Ok(None);
            }
            costs.push(run.success()?.cost);
            let scope = &summary(out.path())?["scopes"]["hot"];
            let count = |name| scope[name].as_u64().unwrap_or(0);
            ensure!(count("admitted") >= events, "the scope did not admit all {events} events: {scope}");
            ensure!(count("emitted") > 0, "the scope emitted nothing: {scope}");
        }
        Runs::new(costs).map(Some)
    }
}
