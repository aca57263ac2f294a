//! `corrflow validate`: checks a pipeline, and on request says what it would do with some input or some state.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;

use corrflow_dataflows::Duration;
use corrflow_dataflows::runtime::Usage;

use super::common::{LISTS_RULES, ONE_WORKER, print, refused, unusable};
use super::flags::PickFlags;
use crate::base::error::Result;
use crate::base::log::{say, warn};
use crate::base::text::counted;
use crate::config::{Loaded, Loader, Operators, Problems};
use crate::plan::{Plan, Purpose, Scope};
use crate::record::{Counts, round_up};
use crate::run::replay;
use crate::state::checkpoint;

/// Of more scopes than this, `--sample` lists the largest.
const MAX_LISTED: usize = 20;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The pipeline file
    pipeline: PathBuf,
    /// Also replay the files, and estimate each scope's state against its budget
    #[arg(long)]
    sample: bool,
    /// Also say what a run of this pipeline would keep of the state in this folder
    #[arg(long, value_name = "DIR", conflicts_with = "picks")]
    state: Option<PathBuf>,
    /// Show every problem, every Sigma rule that is left out and every scope, however many there are
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    scopes: PickFlags,
}

impl Arguments {
    pub fn run(&self, operators: &Operators) -> Result<()> {
        let loader = |purpose| Loader { picks: &self.scopes.picks, ..Loader::new(&self.pipeline, purpose, operators) };
        let Loaded { plan, sigma, .. } = self.check(loader(Purpose::Validate))?;
        match self.all {
            true => sigma.listing().try_for_each(|line| print(format!("left out: {line}")))?,
            false => sigma.summary(LISTS_RULES).into_iter().for_each(warn),
        }
        let sources = plan.sources.iter().filter(|source| !source.is_later_use()).count();
        let (sources, scopes) = (counted(sources as u64, "source"), counted(plan.scopes.len() as u64, "scope"));
        let disabled = match plan.scopes.iter().filter(|scope| !scope.is_enabled).count() {
            0 => String::new(),
            count => format!(" ({count} disabled)"),
        };
        let picked = if plan.picks.is_empty() { "" } else { ", as far as --scope picks it" };
        print(format!("{} is valid{picked}: {sources}, {scopes}{disabled}", plan.name))?;
        let load_for =
            |purpose| Ok(Arc::new(loader(purpose).load().map_err(|faults| refused(&self.pipeline, &faults))?.plan));
        if self.sample {
            let plan = load_for(Purpose::Replay)?;
            // State is measured at every tick, so more workers would only wait for one another.
            let options = replay::Options { sample: true, ..replay::Options::on(ONE_WORKER) };
            if let Some(account) = replay::replay(&plan, &options)? {
                print(describe_state(&plan, &account.counts, account.span, self.all))?;
            }
        }
        self.state.iter().try_for_each(|state| checkpoint::preview(state, &load_for, &plan.name).and_then(print))
    }

    /// Loads the pipeline, and shows its problems.
    fn check(&self, loader: Loader<'_>) -> Result<Loaded> {
        let show = |problems: &Problems| {
            if !problems.is_empty() {
                say(if self.all { problems.render_all() } else { problems.render() });
            }
        };
        let loaded = loader.load().inspect(|loaded| show(&loaded.warnings)).inspect_err(show);
        loaded.map_err(|_| unusable(loader.path))
    }
}

/// Says what was measured over a trace of this `span`, and warns of each scope that would come near its budget.
fn describe_state(plan: &Plan, counts: &Counts, span: Duration, lists_all: bool) -> String {
    let mut lines =
        vec![format!("State at its fullest, over a trace of {}:", Duration::from_micros(round_up(span.micros())))];
    let estimated = counts.of_scopes(plan).map(|(scope, it)| (scope, it, steady_state(plan, scope, it.peak, span)));
    let (mut scopes, mut others): (Vec<_>, _) = (estimated.collect(), Vec::new());
    if scopes.len() > MAX_LISTED && !lists_all {
        scopes.sort_by_key(|(scope, _, estimate)| Reverse((is_near_budget(scope, estimate), estimate.total())));
        others = scopes.split_off(MAX_LISTED);
    }
    for (scope, counts, estimate) in scopes {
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
        if let Some((share, _)) = share.filter(|_| is_near_budget(scope, &estimate)) {
            warn(format_args!(
                "scope `{name}` would use {share:.0}% of its state_budget; raise or remove that, or shorten its window or \
                 allowed_lateness"
            ));
        }
    }
    if !others.is_empty() {
        let total = size(others.iter().map(|(.., estimate)| estimate.total()).sum());
        let near = others.iter().filter(|(scope, _, estimate)| is_near_budget(scope, estimate)).count();
        let near = if near > 0 { format!(", {near} of them near their budgets") } else { String::new() };
        lines.push(format!("  {}: {total} in all{near}; --all lists them", counted(others.len() as u64, "more scope")));
    }
    lines.join("\n")
}

fn is_near_budget(scope: &Scope, estimate: &Usage) -> bool {
    scope.state_budget.is_some_and(|budget| estimate.budgeted() as f64 >= 0.8 * budget as f64)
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
