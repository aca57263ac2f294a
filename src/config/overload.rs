//! The `[overload]` table, by which a pipeline agrees to give things up.

use corrflow_dataflows::Duration;

use super::deserializer::Keys;
use super::node::Node;
use super::report::Report;
use super::table::{Schema, Table};
use crate::plan::{Overload, Scope, Step};

pub(super) const KEYS: Keys =
    &["max_lag", "patience", "last_step", "suspend_below", "min_confidence", "narrow_to", "max_shed"];

pub(super) fn read(node: Option<&Node>, scopes: &[Option<Scope>], report: &mut Report) -> Overload {
    let usual = Overload {
        max_lag: None,
        patience: Duration::from_secs(30),
        last_step: Step::ShedInput,
        suspend_below: scopes.iter().flatten().map(|scope| scope.priority).max().unwrap_or(0),
        min_confidence: 0.8,
        narrow_to: 50,
        max_shed: 50,
    };
    let Some(table) = node.and_then(|node| Table::open(node, &Schema::of(KEYS), report)) else {
        return Overload { last_step: Step::Backpressure, ..usual };
    };
    let mut share = |key, range: std::ops::RangeInclusive<f64>| {
        let share: f64 = table.optional(key, report)?;
        if !range.contains(&share) {
            report.error(
                table.at(key),
                format!("{share} is out of range"),
                format!("write from {} to {}", range.start(), range.end()),
            );
        }
        Some(share)
    };
    let percent = |share: f64| (share * 100.0).round() as u8;
    let min_confidence = share("min_confidence", 0.0..=1.0).unwrap_or(usual.min_confidence);
    let narrow_to = share("narrow_to", 0.01..=0.99).map_or(usual.narrow_to, percent);
    let max_shed = share("max_shed", 0.01..=1.0).map_or(usual.max_shed, percent);
    let patience = table.optional("patience", report).unwrap_or(usual.patience);
    if patience < Duration::from_secs(1) {
        report.error(table.at("patience"), "lag cannot be judged in so short a time", "write \"1s\" or more");
    }
    Overload {
        max_lag: table.optional("max_lag", report),
        patience,
        last_step: table.optional("last_step", report).unwrap_or(usual.last_step),
        suspend_below: table.optional("suspend_below", report).unwrap_or(usual.suspend_below),
        min_confidence,
        narrow_to,
        max_shed,
    }
}
