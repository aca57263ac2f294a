//! The figures and their ratios against the targets, as Markdown tables or JSON, and notes on them.

use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::measure::{Runs, Spread};

/// The bound that a ratio is meant to keep.
#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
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
#[derive(Default, Deserialize, Serialize)]
pub struct Report {
    figures: Vec<Figures>,
    latencies: Vec<Percentiles>,
    pub checks: Vec<Check>,
    notes: Vec<String>,
}

#[derive(Deserialize, Serialize)]
struct Figures {
    label: String,
    events: u64,
    runs: Runs,
}

/// The latencies of one run at a steady rate.
#[derive(Deserialize, Serialize)]
pub struct Percentiles {
    pub label: String,
    pub events_per_second: u32,
    pub correlations: u64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub p999_ms: f64,
    pub max_ms: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

/// A ratio and its target. The median is judged.
#[derive(Deserialize, Serialize)]
pub struct Check {
    pub label: String,
    pub measured: Spread,
    pub target: Target,
    pub met: bool,
}

impl Report {
    /// Adds runs over `events` events.
    pub fn figures(&mut self, label: &str, events: u64, runs: &Runs) {
        self.figures.push(Figures { label: label.to_owned(), events, runs: runs.clone() });
    }

    /// Adds a run at a steady rate.
    #[cfg(feature = "kafka")]
    pub fn latency(&mut self, percentiles: Percentiles) {
        self.latencies.push(percentiles);
    }

    /// Adds a sentence below the tables.
    pub fn note(&mut self, note: String) {
        self.notes.push(note);
    }

    /// Adds a ratio and judges it.
    pub fn ratio(&mut self, label: &str, measured: impl Into<Spread>, target: Target) {
        let measured = measured.into();
        self.checks.push(Check { label: label.to_owned(), measured, target, met: target.is_met(measured.median) });
    }

    /// How many ratios fell short of their target.
    pub fn missed(&self) -> usize {
        self.checks.iter().filter(|check| !check.met).count()
    }

    /// Writes all of it as JSON, with every run on its own.
    pub fn save(&self, path: &Path) -> Result<()> {
        fs::write(path, serde_json::to_vec_pretty(self)?).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Reads what [`Self::save`] wrote.
    pub fn load(path: &Path) -> Result<Self> {
        let json = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        serde_json::from_slice(&json).with_context(|| format!("{} is not what --json writes", path.display()))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let figures = ["Run", "Events", "Seconds", "Range", "Events/s", "CPU seconds", "Peak MiB"];
        table(f, figures, &Vec::from_iter(self.figures.iter().map(Figures::row)))?;
        let latencies =
            ["Run", "Events/s", "Correlations", "p50 ms", "p99 ms", "p99.9 ms", "Max ms", "CPU seconds", "Peak MiB"];
        table(f, latencies, &Vec::from_iter(self.latencies.iter().map(Percentiles::row)))?;
        let checks = ["Check", "Measured", "Range", "Target", "Verdict"];
        table(f, checks, &Vec::from_iter(self.checks.iter().map(Check::row)))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "\n{note}"))
    }
}

impl Figures {
    fn row(&self) -> [String; 7] {
        let median = self.runs.median();
        [
            self.label.clone(),
            grouped(self.events),
            format!("{:.2}", median.seconds),
            range(self.runs.seconds()),
            whole(self.events as f64 / median.seconds),
            format!("{:.2}", median.cpu_seconds),
            whole(median.peak_mib),
        ]
    }
}

impl Percentiles {
    fn row(&self) -> [String; 9] {
        [
            self.label.clone(),
            grouped(self.events_per_second.into()),
            grouped(self.correlations),
            whole(self.p50_ms),
            whole(self.p99_ms),
            whole(self.p999_ms),
            whole(self.max_ms),
            format!("{:.2}", self.cpu_seconds),
            whole(self.peak_mib),
        ]
    }
}

impl Check {
    fn row(&self) -> [String; 5] {
        let Self { label, measured, target, met } = self;
        let verdict = if *met { "met" } else { "MISSED" };
        [label.clone(), format!("{:.2}", measured.median), range(*measured), target.to_string(), verdict.into()]
    }
}

fn range(Spread { least, most, .. }: Spread) -> String {
    if least < most { format!("{least:.2} to {most:.2}") } else { String::new() }
}

fn whole(figure: f64) -> String {
    grouped(figure.round() as u64)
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
    fn figures_and_verdicts_are_laid_out_and_survive_json() {
        let mut report = Report::default();
        report.figures("w1", 6_000_000, &runs(&[(2.0, 1024.0), (1.5, 900.0), (3.0, 1100.0)]));
        report.ratio("Speed", Spread::of([3.0, 2.5, 4.0]), Target::AtLeast(3.0));
        report.ratio("Memory", 0.4, Target::AtMost(1.0 / 3.0));
        let file = tempfile::NamedTempFile::new().unwrap();
        report.save(file.path()).unwrap();
        let report = Report::load(file.path()).unwrap();
        assert_eq!(report.missed(), 1);
        assert_eq!(
            report.to_string(),
            "
| Run |    Events | Seconds |        Range |  Events/s | CPU seconds | Peak MiB |
| --- | --------: | ------: | -----------: | --------: | ----------: | -------: |
| w1  | 6,000,000 |    2.00 | 1.50 to 3.00 | 3,000,000 |        4.00 |    1,024 |

| Check  | Measured |        Range |        Target | Verdict |
| ------ | -------: | -----------: | ------------: | ------: |
| Speed  |     3.00 | 2.50 to 4.00 | at least 3.00 |     met |
| Memory |     0.40 |              |  at most 0.33 |  MISSED |
"
        );
    }
}
