//! Other forms than JSON in which a sink can ask for correlations.
//!
//! The workers make them from the typed record, in parallel, and the sink finds them in [`Line::encoded`]. So a sink
//! never has to parse JSON. A new form is a variant of [`Encoding`] and an arm in its `encode`.
//!
//! [`Line::encoded`]: super::Line::encoded

use serde::{Deserialize, Serialize};

use super::correlation::Correlation;
use super::fields::{Window, status_name};
use crate::base::text::printable;

const MAX_ENTITY_CHARS: usize = 40;

/// The leader sends it to all workers when a run starts.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Encoding {
    /// The cells of a row for a terminal, with tabs between them. No cell has a control character.
    TableRow { shows_seconds: bool },
}

impl Encoding {
    pub fn encode(self, correlation: &Correlation, out: &mut Vec<u8>) {
        match self {
            Self::TableRow { shows_seconds } => out.extend(table_cells(correlation, shows_seconds).join("\t").bytes()),
        }
    }
}

fn table_cells(correlation: &Correlation, shows_seconds: bool) -> [String; 8] {
    let figures = correlation.figures().map(|(name, value)| format!("{}={value}", printable(name, usize::MAX)));
    let emitted = correlation.emitted_at.to_string();
    let shown = if shows_seconds { "2026-03-02T10:04:05".len() } else { "2026-03-02T10:04".len() };
    [
        emitted[..shown].replace('T', " "),
        printable(&correlation.scope, usize::MAX),
        printable(&correlation.entity, MAX_ENTITY_CHARS),
        window(correlation.window, &emitted),
        correlation.version.to_string(),
        status_name(correlation.status).to_owned(),
        format!("{:.3}", correlation.confidence),
        figures.collect::<Vec<_>>().join(" "),
    ]
}

/// A window's bounds, each without its date if that is the date just before it in the row.
fn window(bounds: Window, emitted: &str) -> String {
    let (Some(start), Some(end)) = (bounds.start, bounds.end) else { return "all time".into() };
    let (start, end) = (start.to_string(), end.to_string());
    let whole_minutes = start.ends_with(":00Z") && end.ends_with(":00Z");
    let short = |time: &str, before: &str| {
        let time = time.strip_suffix(if whole_minutes { ":00Z" } else { "Z" }).unwrap_or(time);
        let repeated = [11, 5].into_iter().find(|length| time.get(..*length) == before.get(..*length));
        time[repeated.unwrap_or(0)..].replace('T', " ")
    };
    format!("{} to {}", short(&start, emitted), short(&end, &start))
}
