//! Lines up the rows of a table of correlations, for a person at a terminal.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

const HEADINGS: [&str; 8] = ["EMITTED (UTC)", "SCOPE", "ENTITY", "WINDOW", "V", "STATUS", "CONF", "COUNTS"];
const STATUS: usize = 5;

pub(crate) struct Table {
    headings: &'static [&'static str],
    /// The column that is coloured, and the style of each of its texts.
    colours: (usize, fn(&str) -> Style),
    /// Columns only ever grow, because rows are printed before the later ones are known.
    widths: Vec<usize>,
    has_headings: bool,
}

impl Table {
    pub fn new(headings: &'static [&'static str], coloured: usize, style_of: fn(&str) -> Style) -> Self {
        let widths = headings.iter().map(|heading| heading.len()).collect();
        Self { headings, colours: (coloured, style_of), widths, has_headings: false }
    }

    /// For rows in the encoding [`TableRow`](crate::record::Encoding::TableRow).
    pub(super) fn of_versions() -> Self {
        Self::new(&HEADINGS, STATUS, |status| match status {
            "provisional" => AnsiColor::Cyan.on_default(),
            "confirmed" => AnsiColor::Yellow.on_default(),
            "final" => AnsiColor::Green.on_default(),
            _ => AnsiColor::Red.on_default(),
        })
    }

    /// Each row has tabs between its cells. A cell beyond the headings goes on a line of its own.
    pub fn rows<'a>(&mut self, rows: impl Iterator<Item = &'a [u8]>) -> String {
        let rows: Vec<Vec<_>> = rows.flat_map(str::from_utf8).map(|row| row.split('\t').collect()).collect();
        for row in &rows {
            self.widths.iter_mut().zip(row).for_each(|(width, cell)| *width = cell.width().max(*width));
        }
        let mut text = String::new();
        if !rows.is_empty() && !std::mem::replace(&mut self.has_headings, true) {
            self.print(self.headings, |_| Style::new().bold(), &mut text);
        }
        let ((coloured, style_of), dim) = (self.colours, Style::new().dimmed());
        for row in &rows {
            let (cells, more) = row.split_at(row.len().min(self.widths.len()));
            self.print(
                cells,
                |column| if column == coloured { style_of(row[column]) } else { Style::new() },
                &mut text,
            );
            more.iter().filter(|cell| !cell.is_empty()).for_each(|cell| _ = writeln!(text, "  {dim}{cell}{dim:#}"));
        }
        text
    }

    fn print(&self, row: &[&str], style: impl Fn(usize) -> Style, text: &mut String) {
        for (column, (cell, width)) in row.iter().zip(&self.widths).enumerate() {
            let (style, gap) = (style(column), if column + 1 == row.len() { 0 } else { width - cell.width() + 2 });
            let _ = write!(text, "{style}{cell}{style:#}{:gap$}", "");
        }
        text.push('\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Encoding;

    #[test]
    fn an_entity_cannot_drive_the_terminal() {
        let record = br#"{"id":"a","evidence":[],"version":2,"status":"final","scope":"s","entity":"a\u001b[2J\nb","confidence":0.84,
            "window":{"start":"2026-03-02T23:55:00Z","end":"2026-03-03T00:00:00Z"},"counts":{"fault":2},
            "values":{"total":null},"emitted_at":"2026-03-03T00:04:00.1Z"}"#;
        let mut table = Table { has_headings: true, ..Table::of_versions() };
        let mut encoded = Vec::new();
        Encoding::TableRow { shows_seconds: true }.encode(&serde_json::from_slice(record).unwrap(), &mut encoded);
        let row = anstream::adapter::strip_str(&table.rows([&encoded[..]].into_iter())).to_string();
        let cells: Vec<_> = row.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect();
        let window = "03-02 23:55 to 03-03 00:00";
        assert_eq!(
            cells,
            ["2026-03-03 00:04:00", "s", r"a\u{1b}[2J\nb", window, "2", "final", "0.840", "fault=2 total=null"]
        );
    }
}
