//! A source's `latency`, and the warning about a scope that waits for a slow source.

use corrflow_dataflows::runtime::Emit;
use serde::Deserialize;

use super::decode::decode;
use super::node::Node;
use super::report::Report;
use crate::plan::{Scope, Source};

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
    let mut latency_of = |source: usize| {
        let (source, table) = &sources[source];
        let declared = table.get("latency").and_then(|latency| decode(latency, report).intact());
        let is_events = source.max_skew.is_some();
        let written = table.get("latency").and_then(Node::text).unwrap_or_default();
        Some((declared.or(is_events.then_some(Latency::Seconds))?, source, written))
    };
    let latencies: Vec<_> = scope.inputs.iter().filter_map(|input| latency_of(input.source)).collect();
    for (latency, slow, written) in &latencies {
        let waits = *latency >= Latency::Hourly && slow.idle_timeout().is_none() && scope.emit != Emit::Early;
        if waits && let Some((_, fast, _)) = latencies.iter().find(|(other, ..)| other < latency) {
            let (slow, fast) = (&slow.name, &fast.name);
            let message =
                format!("`{slow}` is {written}, so every result waits for it, however soon `{fast}` delivers");
            let help = format!(
                "split the scope; or give `{slow}` an idle_timeout, and a max_silence that covers its delay; \
                 or set emit = \"early\""
            );
            report.warn(&node.at_name(), message, help);
        }
    }
}
