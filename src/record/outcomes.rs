//! How the insights that rested on a scope turned out, by that scope's confidence in them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const BANDS: usize = 5;

/// For each band, how many proved wrong and how many right. A consumer can correct itself, so a round's may be negative.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Outcomes([[i64; 2]; BANDS]);

impl Outcomes {
    pub fn add(&mut self, confidence: f64, is_right: bool, by: i64) {
        let band = (confidence * 1e6).round() as usize / (1_000_000 / BANDS);
        self.0[band.min(BANDS - 1)][usize::from(is_right)] += by;
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()).for_each(|(total, count)| *total += count);
    }

    /// For each band with an outcome: its bounds, how many proved right, and of how many.
    pub fn bands(&self) -> impl Iterator<Item = ([f64; 2], i64, i64)> {
        let band = |(index, [wrong, right]): (usize, [i64; 2])| {
            ([index, index + 1].map(|bound| bound as f64 / BANDS as f64), right, right + wrong)
        };
        self.0.into_iter().enumerate().map(band).filter(|(.., all)| *all > 0)
    }

    pub fn summary(&self) -> Value {
        let band = |([from, to], right, all): ([f64; 2], i64, i64)| {
            let precision = right as f64 / all as f64;
            json!({ "from": from, "to": to, "right": right, "wrong": all - right, "precision": precision })
        };
        self.bands().map(band).collect()
    }
}
