//! The figures and their ratios against the targets, as Markdown tables, and notes on them.

use std::fmt;

use crate::measure::Runs;

/// The bound that a ratio is meant to keep.
#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

impl Target {
    fn is_met(self, ratio: f64) -> bool {
        match self {
            Self::AtLeast(bound) => ratio >= bound,
            Self::AtMost(bound) => ratio <= bound,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AtLeast(bound) => write!(f, "at least {bound:.2}"),
            Self::AtMost(bound) => write!(f, "at most {bound:.2}"),
        }
    }
}

/// What has been measured so far.
#[derive(Default)]
pub struct Report {
    figures: Vec<[String; 7]>,
    ratios: Vec<[String; 4]>,
    notes: Vec<String>,
    /// How many ratios fell short of their target.
    pub missed: usize,
}

impl Report {
    /// Adds the medians of runs over `events` events.
    pub fn figures(&mut self, label: &str, events: u64, runs: &Runs) {
        let (median, (fastest, slowest)) = (runs.median(), runs.range());
        self.figures.push([
            label.to_owned(),
            grouped(events),
            format!("{:.2}", median.seconds),
            format!("{fastest:.2} to {slowest:.2}"),
            grouped((events as f64 / median.seconds) as u64),
            format!("{:.2}", median.cpu_seconds),
            grouped(median.peak_mib.round() as u64),
        ]);
    }

    /// Adds a sentence below the tables.
    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    /// Adds a ratio and judges it.
    pub fn ratio(&mut self, label: &str, ratio: f64, target: Target) {
        let met = target.is_met(ratio);
        self.missed += usize::from(!met);
        let verdict = if met { "met" } else { "MISSED" };
        self.ratios.push([label.into(), format!("{ratio:.2}"), target.to_string(), verdict.into()]);
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let figures = ["Run", "Events", "Seconds", "Range", "Events/s", "CPU seconds", "Peak MiB"];
        table(f, figures, &self.figures)?;
        table(f, ["Check", "Measured", "Target", "Verdict"], &self.ratios)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "\n{note}"))
    }
}

/// Writes nothing if there are no rows. The first column is aligned left, the others right.
fn table<const N: usize>(f: &mut fmt::Formatter<'_>, header: [&str; N], rows: &[[String; N]]) -> fmt::Result {
    if rows.is_empty() {
        return Ok(());
    }
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).fold(header[column].len(), usize::max));
    let rule = std::array::from_fn(|column| match column {
        0 => "-".repeat(widths[0]),
        _ => "-".repeat(widths[column] - 1) + ":",
    });
    writeln!(f)?;
    for row in [header.map(String::from), rule].iter().chain(rows) {
        write!(f, "| {:1$} |", row[0], widths[0])?;
        for (cell, width) in row.iter().zip(widths).skip(1) {
            write!(f, " {cell:>width$} |")?;
        }
        writeln!(f)?;
    }
    Ok(())
}

/// Puts commas between thousands.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::measure::tests::runs;

    #[test]
    fn figures_and_verdicts_are_laid_out() {
        let mut report = Report::default();
        report.figures("w1", 6_000_000, &runs(&[(2.0, 1024.0), (1.5, 900.0), (3.0, 1100.0)]));
        report.ratio("Speed", 3.0, Target::AtLeast(3.0));
        report.ratio("Memory", 0.4, Target::AtMost(1.0 / 3.0));
        assert_eq!(report.missed, 1);
        assert_eq!(
            report.to_string(),
            "
| Run |    Events | Seconds |        Range |  Events/s | CPU seconds | Peak MiB |
| --- | --------: | ------: | -----------: | --------: | ----------: | -------: |
| w1  | 6,000,000 |    2.00 | 1.50 to 3.00 | 3,000,000 |        4.00 |    1,024 |

| Check  | Measured |        Target | Verdict |
| ------ | -------: | ------------: | ------: |
| Speed  |     3.00 | at least 3.00 |     met |
| Memory |     0.40 |  at most 0.33 |  MISSED |
"
        );
    }
}
