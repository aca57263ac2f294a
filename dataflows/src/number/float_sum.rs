//! A sum of floats that is the same in any order and any grouping.

use serde::{Deserialize, Serialize};

use super::dyadic::Dyadic;

/// The exact sum of the terms' binary values, and their count. It is stored in checkpoints.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct FloatSum {
    value: Dyadic,
    count: u64,
    has_terms: bool,
    /// Whether a term was not finite.
    overflowed: bool,
}

impl FloatSum {
    pub fn add(&mut self, term: f64) {
        let value = if term.is_finite() { Dyadic::from_f64(term) } else { Dyadic::default() };
        self.merge(&Self { value, count: 1, has_terms: true, overflowed: !term.is_finite() });
    }

    pub fn merge(&mut self, other: &Self) {
        self.value = self.value.plus(&other.value);
        self.count += other.count;
        self.has_terms |= other.has_terms;
        self.overflowed |= other.overflowed;
    }

    /// The float nearest to the total. `None` if there was no term, or if a term or the total is not finite.
    pub fn total(&self) -> Option<f64> {
        Some(self.value.to_f64()).filter(|total| self.has_terms && !self.overflowed && total.is_finite())
    }

    pub fn terms(&self) -> u64 {
        self.count
    }
}
