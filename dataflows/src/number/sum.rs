//! A sum that is the same in any order and any grouping.

use serde::{Deserialize, Serialize};

use super::dyadic::Dyadic;
use super::{Number, Repr};

/// An exact sum and a count. It is rounded only when read, and only if a float went in.
///
/// Ordinary terms are added in 128 bits. Terms of very different sizes move the sum to the heap, where it takes
/// less than 300 bytes. Sums of the same terms are equal; their order is arbitrary, not numeric.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sum {
    value: Dyadic,
    count: u64,
    has_float: bool,
    /// Whether a term was beyond the range of floats. Leaving those out is what bounds the size of `value`.
    overflowed: bool,
}

impl Sum {
    /// Adds one term.
    pub fn add(&mut self, number: &Number) {
        self.count += 1;
        self.has_float |= number.is_float();
        let term = match &number.0 {
            Repr::Integer(integer) => Some(Dyadic::new((*integer).into(), 0)),
            _ if number.to_f64().is_infinite() => None,
            Repr::Float(float) => Some(Dyadic::from_f64(*float)),
            Repr::Long(_) => number.to_big().map(|integer| Dyadic::from_big(integer, 0)),
        };
        match term {
            Some(term) => self.value = self.value.plus(&term),
            None => self.overflowed = true,
        }
    }

    /// Adds all the terms of another sum.
    pub fn merge(&mut self, other: &Self) {
        self.value = self.value.plus(&other.value);
        self.count += other.count;
        self.has_float |= other.has_float;
        self.overflowed |= other.overflowed;
    }

    /// The exact total of integers, or the float nearest to the exact total if there was a float among the terms.
    /// `None` if there was no term, or if a term or the total is beyond the range of floats.
    pub fn total(&self) -> Option<Number> {
        let nearest = self.value.to_f64();
        if self.count == 0 || self.overflowed || nearest.is_infinite() {
            None
        } else if self.has_float {
            Number::from_f64(nearest)
        } else {
            self.value.to_integer()
        }
    }

    /// The number of terms.
    pub fn terms(&self) -> u64 {
        self.count
    }

    /// The total divided by the number of terms.
    pub fn mean(&self) -> Option<Number> {
        self.total()?.divided_by(&self.count.into())
    }
}
