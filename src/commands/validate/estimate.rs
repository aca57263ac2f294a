//! `validate --sample`: each scope's state, estimated from a replay of the pipeline's files.

use corrflow_dataflows::Duration;
use corrflow_dataflows::runtime::Usage;

use crate::base::log::warn;
use crate::plan::{Plan, Scope};
use crate::record::{Counts, round_up};

/// Says what was measured over a trace of this `span`, and warns of each scope that would come near its budget.
pub(super) fn describe(plan: &Plan, counts: &Counts, span: Duration) -> String {
    let mut lines =
        vec![format!("State at its fullest, over a trace of {}:", Duration::from_micros(round_up(span.micros())))];
    for (scope, counts) in plan.scopes.iter().zip(&counts.scopes) {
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
