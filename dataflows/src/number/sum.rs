//! A sum that is the same in any order and any grouping.

use num_bigint::BigInt;
use serde::{Deserialize, Serialize};

use super::Number;
use super::dyadic::Dyadic;
use super::scaled::Scaled;

/// An exact sum and a count.
///
/// Ordinary terms are added in 128 bits. Terms of very different sizes move the sum to the heap, where it takes
/// less than 2 KiB. Sums of the same terms are equal; their order is arbitrary, not numeric.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Sum {
    value: Scaled,
    count: u64,
    /// Whether a term was beyond the range of floats. Leaving those out is what bounds the size of `value`.
    overflowed: bool,
}

impl Sum {
    /// Adds one term.
    pub fn add(&mut self, number: &Number) {
        self.count += 1;
        match term(number) {
            Some(term) => self.value = self.value.plus(&term),
            None => self.overflowed = true,
        }
    }

    /// Adds all the terms of another sum.
    pub fn merge(&mut self, other: &Self) {
        self.value = self.value.plus(&other.value);
        self.count += other.count;
        self.overflowed |= other.overflowed;
    }

    /// The exact total. `None` if there was no term, or if a term or the total is beyond the range of floats.
    pub fn total(&self) -> Option<Number> {
        (self.count > 0 && !self.overflowed).then(|| self.value.to_number()).filter(is_in_range)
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

/// A sum from which terms can be taken out again.
#[derive(Debug, Default)]
pub(crate) struct RunningSum {
    in_range: Sum,
    /// How many terms are beyond the range of floats.
    overflows: u64,
}

impl RunningSum {
    /// Adds a term if `times` is 1, and takes it out if that is -1.
    pub fn change(&mut self, number: &Number, times: i8) {
        let count = match term(number) {
            Some(term) => {
                self.in_range.value = self.in_range.value.plus(&term.times(&Scaled::Small(times.into(), 0)));
                &mut self.in_range.count
            }
            None => &mut self.overflows,
        };
        *count = count.saturating_add_signed(times.into());
    }

    /// `None` while a term is beyond the range of floats.
    pub fn get(&self) -> Option<&Sum> {
        (self.overflows == 0).then_some(&self.in_range)
    }
}

#[inline]
fn term(number: &Number) -> Option<Scaled> {
    is_in_range(number).then(|| Scaled::of(number)).flatten()
}

fn is_in_range(number: &Number) -> bool {
    number.small().is_some() || number.to_f64().is_finite()
}

/// A sum in a checkpoint.
#[derive(Serialize, Deserialize)]
struct Stored {
    value: StoredValue,
    count: u64,
    /// Of a binary value: whether its terms were rounded to floats.
    is_rounded: bool,
    overflowed: bool,
}

/// Format 1 has the first two, which are those of a [`Dyadic`].
#[derive(Serialize, Deserialize)]
enum StoredValue {
    SmallBinary(i128, i32),
    BigBinary(Box<BigInt>, i32),
    Small(i128, u32),
    Big(Box<BigInt>, u32),
}

impl From<Sum> for Stored {
    fn from(Sum { value, count, overflowed }: Sum) -> Self {
        let value = match value {
            Scaled::Small(digits, scale) => StoredValue::Small(digits, scale),
            Scaled::Big(digits, scale) => StoredValue::Big(digits, scale),
        };
        Self { value, count, is_rounded: false, overflowed }
    }
}

impl From<Stored> for Sum {
    fn from(Stored { value, count, is_rounded, overflowed }: Stored) -> Self {
        let value = match value {
            StoredValue::SmallBinary(bits, exponent) => from_binary(&Dyadic::Small(bits, exponent), is_rounded),
            StoredValue::BigBinary(bits, exponent) => from_binary(&Dyadic::Big(bits, exponent), is_rounded),
            StoredValue::Small(digits, scale) => Some(Scaled::Small(digits, scale)),
            StoredValue::Big(digits, scale) => Some(Scaled::Big(digits, scale)),
        };
        Self { count, overflowed: overflowed || value.is_none(), value: value.unwrap_or_default() }
    }
}

/// Floats are good for 15 digits, so rounding to those gives back the sum of the decimals that the terms were.
fn from_binary(value: &Dyadic, is_rounded: bool) -> Option<Scaled> {
    let nearest = value.to_f64();
    match value.to_integer() {
        Some(integer) if !is_rounded || nearest.abs() >= 1e15 => Some(Scaled::new(integer, 0)),
        _ => Scaled::of(&Number::parse(&format!("{nearest:.14e}"))?),
    }
}
