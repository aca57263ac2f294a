//! Correlations as the rows of a table, for a person at a terminal.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use corrflow_dataflows::runtime::Status;
use unicode_width::UnicodeWidthStr;

use crate::base::text::printable;
use crate::plan::Plan;
use crate::record::{Correlation, Window, status_name};

const HEADINGS: [&str; 8] = ["EMITTED (UTC)", "SCOPE", "ENTITY", "WINDOW", "V", "STATUS", "CONF", "COUNTS"];
const STATUS: usize = 5;
const MAX_ENTITY_CHARS: usize = 40;

pub(super) struct Table {
    /// Columns only ever grow, as rows are printed before the later ones are known.
    widths: [usize; HEADINGS.len()],
    has_headings: bool,
    /// How much of a time of day to show: `10:04` or `10:04:05`.
    time_chars: usize,
}

impl Table {
    pub fn new(plan: &Plan) -> Self {
        const MINUTE: i64 = 60_000_000;
        let time_chars = if plan.tick.micros() % MINUTE == 0 { 5 } else { 8 };
        Self { widths: HEADINGS.map(str::len), has_headings: false, time_chars }
    }

    pub fn rows(&mut self, correlations: impl Iterator<Item = Correlation>) -> String {
        let rows: Vec<_> = correlations.map(|correlation| (correlation.status, self.cells(&correlation))).collect();
        for (_, row) in &rows {
            self.widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.width().max(*width));
        }
        let mut text = String::new();
        if !rows.is_empty() && !std::mem::replace(&mut self.has_headings, true) {
            self.print(&HEADINGS.map(str::to_owned), |_| Style::new().bold(), &mut text);
        }
        for (status, row) in &rows {
            let colour = match status {
                Status::Provisional => AnsiColor::Cyan,
                Status::Confirmed => AnsiColor::Yellow,
                Status::Final => AnsiColor::Green,
                Status::Retracted => AnsiColor::Red,
            };
            self.print(row, |column| if column == STATUS { colour.on_default() } else { Style::new() }, &mut text);
        }
        text
    }

    fn print(&self, row: &[String; HEADINGS.len()], style: impl Fn(usize) -> Style, text: &mut String) {
        for (column, (cell, width)) in row.iter().zip(self.widths).enumerate() {
            let (style, gap) = (style(column), if column + 1 == row.len() { 0 } else { width - cell.width() + 2 });
            let _ = write!(text, "{style}{cell}{style:#}{:gap$}", "");
        }
        text.push('\n');
    }

    fn cells(&self, correlation: &Correlation) -> [String; HEADINGS.len()] {
        let figures = correlation.figures().map(|(name, value)| format!("{}={value}", printable(name, usize::MAX)));
        let emitted = correlation.emitted_at.to_string();
        [
            emitted.replace('T', " ").chars().take(11 + self.time_chars).collect(),
            correlation.scope.clone(),
            printable(&correlation.entity, MAX_ENTITY_CHARS),
            window(correlation.window, &emitted),
            correlation.version.to_string(),
            status_name(correlation.status).to_owned(),
            format!("{:.3}", correlation.confidence),
            figures.collect::<Vec<_>>().join(" "),
        ]
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entity_cannot_drive_the_terminal() {
        let record = br#"{"id":"a","evidence":[],"version":2,"status":"final","scope":"s","entity":"a\u001b[2J\nb","confidence":0.84,
            "window":{"start":"2026-03-02T23:55:00Z","end":"2026-03-03T00:00:00Z"},"counts":{"fault":2},
            "values":{"total":null},"emitted_at":"2026-03-03T00:04:00.1Z"}"#;
        let mut table = Table { widths: HEADINGS.map(str::len), has_headings: true, time_chars: 8 };
        let row = anstream::adapter::strip_str(&table.rows(serde_json::from_slice(record).into_iter())).to_string();
        let cells: Vec<_> = row.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect();
        let window = "03-02 23:55 to 03-03 00:00";
        assert_eq!(
            cells,
            ["2026-03-03 00:04:00", "s", r"a\u{1b}[2J\nb", window, "2", "final", "0.840", "fault=2 total=null"]
        );
    }
}
