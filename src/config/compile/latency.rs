//! Warns of a scope whose results would all wait for a source that is much slower than its others.

use corrflow_dataflows::runtime::Emit;

use crate::config::keys::{Latency, SOURCE};
use crate::config::toml::Node;
use crate::plan::{Scope, Source};

/// `table` is the scope's. Each source comes with its own table.
pub(super) fn warn_of_slow_source(scope: &Scope, table: &Node, sources: &[(Source, Node)]) {
    if scope.operator.declaration().windows.are_final_on_arrival() {
        return;
    }
    let latency_of = |(source, table): &(Source, Node)| {
        // A source in no order, or one that holds back no watermark, counts only if it declares a latency.
        table.optional(SOURCE.latency).or(source.max_skew.map(|_| SOURCE.latency.default()))
    };
    let read = scope.inputs.iter().map(|input| &sources[input.source]);
    let latencies: Vec<_> = read.filter_map(|source| Some((latency_of(source)?, source))).collect();
    for (latency, (slow, slow_table)) in &latencies {
        let waits = *latency >= Latency::Hourly && slow.idle_timeout().is_none() && scope.emit != Emit::Early;
        if waits && let Some((_, (fast, _))) = latencies.iter().find(|(other, _)| other < latency) {
            let (slow, fast, written) =
                (&slow.name, &fast.name, slow_table.text_of(SOURCE.latency).unwrap_or_default());
            let message =
                format!("`{slow}` is {written}, so every result waits for it, however soon `{fast}` delivers");
            let help = format!(
                "split the scope; or give `{slow}` an idle_timeout, and a max_silence that covers its delay; \
                 or set emit = \"early\""
            );
            table.at_name().warn(message, help);
        }
    }
}
