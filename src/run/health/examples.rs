//! The last record that was set aside for each source and reason, so that a diagnosis can show one.

use std::collections::BTreeSet;

use memchr::memmem;

use crate::base::text::printable;
use crate::plan::Plan;
use crate::record::{Counts, Example, Line, Output, QuarantineReason, Quarantined, Stream, Unresolved};

const SHOWN_CHARS: usize = 200;

/// Updates the examples in `totals`. The round's counts say which lines to look for, so most rounds parse none.
pub(super) fn note(plan: &Plan, outputs: &[Output], lines: &[Line<'_>], totals: &mut Counts) {
    let mut wanted = BTreeSet::new();
    for Counts { sources, scopes, .. } in outputs.iter().map(|output| &output.counts) {
        for (source, counts) in sources.iter().enumerate() {
            let reasons = QuarantineReason::ALL.into_iter().filter(|reason| counts.quarantined[*reason as usize] > 0);
            wanted.extend(reasons.map(|reason| (Stream::Ingest, source, reason.name())));
        }
        for (scope, _) in scopes.iter().filter(|(_, counts)| counts.unresolved > 0) {
            for input in &plan.scopes[scope].inputs {
                wanted.extend(["no_key", "no_alias"].map(|reason| (Stream::Resolution, input.source, reason)));
            }
        }
    }
    for (stream, source, reason) in wanted {
        let (place, pattern) = ((source as u32).to_be_bytes(), format!(",\"reason\":\"{reason}\""));
        let finder = memmem::Finder::new(&pattern);
        // The order of a line that is set aside starts with its source.
        let mut own = lines.iter().filter(|line| line.stream == stream && line.order.starts_with(&place));
        if let Some(example) = own.rfind(|line| finder.find(line.text).is_some()).and_then(|line| read(line)) {
            totals.sources[source].examples.insert(reason.to_owned(), example);
        }
    }
}

fn read(line: &Line<'_>) -> Option<Example> {
    let (text, message) = match line.stream {
        Stream::Ingest => line.read().map(|Quarantined { text, message, .. }| (text, message))?,
        _ => line.read().map(|Unresolved { text, message, .. }| (text, message.unwrap_or_default()))?,
    };
    Some(Example { message: printable(&message, SHOWN_CHARS * 2), ..Example::of(&text.raw) })
}
