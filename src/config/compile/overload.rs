//! Reads the `[overload]` table, by which a pipeline agrees to give things up.

use corrflow_dataflows::Duration;

use crate::config::keys::{OVERLOAD, PIPELINE, TableKeys};
use crate::config::toml::Node;
use crate::plan::{Overload, Scope, Step};

/// Without the table, every key has its default but the last step is backpressure.
pub(super) fn read(root: &Node, scopes: &[Option<Scope>]) -> Overload {
    let written = root.get(PIPELINE.overload).and_then(|node| OVERLOAD.open(node));
    let is_allowed = written.is_some();
    let table = written.unwrap_or_else(|| root.with_entries(Vec::new()));
    let share = |key, least: f64, most: f64| {
        let share: f64 = table.or_default(key);
        if !(least..=most).contains(&share) {
            table.locate(key).error(format!("{share} is out of range"), format!("write from {least} to {most}"));
        }
        share
    };
    let percent = |share: f64| (share * 100.0).round() as u8;
    let min_confidence = share(OVERLOAD.min_confidence, 0.0, 1.0);
    let narrow_to = percent(share(OVERLOAD.narrow_to, 0.01, 0.99));
    let max_shed = percent(share(OVERLOAD.max_shed, 0.01, 1.0));
    let patience = table.or_default(OVERLOAD.patience);
    if patience < Duration::from_secs(1) {
        table.locate(OVERLOAD.patience).error("lag cannot be judged in so short a time", "write \"1s\" or more");
    }
    let highest_priority = scopes.iter().flatten().map(|scope| scope.priority).max().unwrap_or(0);
    Overload {
        max_lag: table.optional(OVERLOAD.max_lag),
        patience,
        last_step: if is_allowed { table.or_default(OVERLOAD.last_step) } else { Step::Backpressure },
        suspend_below: table.optional(OVERLOAD.suspend_below).unwrap_or(highest_priority),
        min_confidence,
        narrow_to,
        max_shed,
    }
}
