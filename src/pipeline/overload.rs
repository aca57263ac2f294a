//! The `[overload]` table, and the warning about a scope that waits for a slow source.

use corrflow_dataflows::Duration;
use corrflow_dataflows::runtime::Emit;
use serde::Deserialize;

use super::decode::decode;
use super::deserializer::Keys;
use super::node::Node;
use super::report::Report;
use super::table::{Schema, Table};
use crate::governor::{Overload, Step};
use crate::plan::{Scope, Source};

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
    let Some(table) = node.and_then(|node| Table::open(node, &Schema::of(KEYS), report)) else { return usual };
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

/// How long after they happen a source's events are delivered.
#[derive(Clone, Copy, PartialEq, PartialOrd, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Latency {
    Seconds,
    Minutes,
    Hourly,
    Daily,
}

/// Warns if the scope's results would wait for a much slower source than its fastest. `node` is the scope's table.
pub(super) fn warn_of_slow_source(scope: &Scope, node: &Node, sources: &[(Source, Node)], report: &mut Report) {
    let mut class = |source: usize| {
        let (source, table) = &sources[source];
        let declared = table.get("latency").and_then(|latency| decode(latency, report).intact());
        let is_events = source.max_skew.is_some();
        Some((declared.or(is_events.then_some(Latency::Seconds))?, source, table.get("latency").and_then(Node::text)))
    };
    let classes: Vec<_> = scope.inputs.iter().filter_map(|input| class(input.source)).collect();
    for (class, slow, name) in
        classes.iter().filter(|(class, slow, _)| *class >= Latency::Hourly && slow.idle_timeout.is_none())
    {
        let Some((_, fast, _)) = classes.iter().find(|(other, ..)| other < class).filter(|_| scope.emit != Emit::Early)
        else {
            continue;
        };
        report.warn(
            &node.at_name(),
            format!("`{}` is {}, so every result waits for it, however soon `{}` delivers", slow.name, name.unwrap_or_default(), fast.name),
            format!("split the scope; or give `{}` an idle_timeout, and the scope an allowed_lateness that covers it; or set emit = \"early\"", slow.name),
        );
    }
}
