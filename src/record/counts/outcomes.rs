//! Counts how the insights that rested on a scope turned out, by the confidence that the scope had.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const BANDS: usize = 5;

/// For each band of confidence, how many insights proved wrong and how many right. A consumer can correct itself, so
/// the counts of a single round may be negative.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Outcomes([[i64; 2]; BANDS]);

/// The outcomes in one band of a scope's confidence. Each band is a fifth wide, and those without outcomes are left out.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct PrecisionBand {
    /// The lowest confidence in the band.
    pub from: f64,
    /// Where the next band starts.
    pub to: f64,
    /// The insights that proved right.
    pub right: i64,
    /// Those that proved wrong.
    pub wrong: i64,
    /// The share that proved right.
    pub precision: f64,
}

impl Outcomes {
    pub fn add(&mut self, confidence: f64, is_right: bool, by: i64) {
        let band = (confidence * 1e6).round() as usize / (1_000_000 / BANDS);
        self.0[band.min(BANDS - 1)][usize::from(is_right)] += by;
    }

    pub(super) fn add_all(&mut self, other: &Self) {
        self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()).for_each(|(total, count)| *total += count);
    }

    pub fn bands(&self) -> impl Iterator<Item = PrecisionBand> {
        let filled = self.0.into_iter().enumerate().filter(|(_, [wrong, right])| wrong + right > 0);
        filled.map(|(index, [wrong, right])| {
            let [from, to] = [index, index + 1].map(|bound| bound as f64 / BANDS as f64);
            PrecisionBand { from, to, right, wrong, precision: right as f64 / (right + wrong) as f64 }
        })
    }
}
