//! `corrflow validate`: checks a pipeline, and on request says what it would do with some input or some state.

use std::path::PathBuf;

use corrflow_dataflows::Duration;
use corrflow_dataflows::runtime::Usage;

use super::common::{ONE_WORKER, load, load_quietly, print};
use crate::base::error::Result;
use crate::base::log::warn;
use crate::base::text::counted;
use crate::config::Operators;
use crate::plan::{Plan, Purpose, Scope};
use crate::record::{Counts, round_up};
use crate::run::replay;
use crate::state::checkpoint;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The pipeline file
    pipeline: PathBuf,
    /// Also replay the files, and estimate each scope's state against its budget
    #[arg(long)]
    sample: bool,
    /// Also say what a run of this pipeline would keep of the state in this folder
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
}

impl Arguments {
    pub fn run(&self, operators: &Operators) -> Result<()> {
        let plan = load(&self.pipeline, Purpose::Validate, operators)?;
        let (sources, scopes) =
            (counted(plan.sources.len() as u64, "source"), counted(plan.scopes.len() as u64, "scope"));
        print(format!("{} is valid: {sources}, {scopes}", plan.name))?;
        let load_for = |purpose| load_quietly(&self.pipeline, purpose, operators);
        if self.sample {
            let plan = load_for(Purpose::Replay)?;
            // State is measured at every tick, so more workers would only wait for one another.
            let options = replay::Options { sample: true, ..replay::Options::on(ONE_WORKER) };
            if let Some(account) = replay::replay(&plan, &options)? {
                print(describe_state(&plan, &account.counts, account.span))?;
            }
        }
        self.state.iter().try_for_each(|state| checkpoint::preview(state, &load_for, &plan.name).and_then(print))
    }
}

/// Says what was measured over a trace of this `span`, and warns of each scope that would come near its budget.
fn describe_state(plan: &Plan, counts: &Counts, span: Duration) -> String {
    let mut lines =
        vec![format!("State at its fullest, over a trace of {}:", Duration::from_micros(round_up(span.micros())))];
    for (scope, counts) in counts.of_scopes(plan) {
        let estimate = steady_state(plan, scope, counts.peak, span);
        let parts = estimate.categories().into_iter().filter(|(_, bytes)| *bytes > 0);
        let parts: Vec<_> = parts.map(|(name, bytes)| format!("{name} {}", size(bytes))).collect();
        let scaled = if estimate == counts.peak {
            String::new()
        } else {
            format!("; scaled up from {}, as the trace is short", size(counts.peak.total()))
        };
        let share = scope.state_budget.map(|budget| (estimate.budgeted() as f64 / budget as f64 * 100.0, size(budget)));
        let used = share.as_ref().map(|(share, budget)| format!(", {share:.0}% of its budget of {budget}"));
        let (name, total) = (&scope.name, size(estimate.total()));
        lines.push(format!("  scope {name}: {total}{} ({}{scaled})", used.unwrap_or_default(), parts.join(", ")));
        if let Some((share @ 80.0.., _)) = share {
            warn(format_args!(
                "scope `{name}` would use {share:.0}% of its state_budget; raise or remove that, or shorten its window or \
                 allowed_lateness"
            ));
        }
    }
    lines.join("\n")
}

/// Scales up the state of a short trace, because events and ids keep growing until the oldest expire. Context and
/// baselines grow with the number of entities and not with time, so they stay as measured.
fn steady_state(plan: &Plan, scope: &Scope, peak: Usage, span: Duration) -> Usage {
    let sources = || scope.inputs.iter().map(|input| &plan.sources[input.source]);
    let skew = sources().filter_map(|source| source.max_skew).max().unwrap_or_default();
    let width = scope.operator.declaration().windows.width();
    let life = width.map_or(0, |width| width.micros() + scope.allowed_lateness.micros() + skew.micros());
    let remembered = sources().filter(|it| it.deduplicates()).map(|it| it.dedup_window.micros().max(life)).max();
    let scaled = |bytes: u64, life: i64| (bytes as f64 * (life as f64 / span.micros().max(1) as f64).max(1.0)) as u64;
    Usage { windows: scaled(peak.windows, life), dedup: scaled(peak.dedup, remembered.unwrap_or(0)), ..peak }
}

fn size(bytes: u64) -> String {
    indicatif::HumanBytes(bytes).to_string()
}
