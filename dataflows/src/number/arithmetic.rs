//! The four operations of conditions.
//!
//! Integers stay exact under `+`, `-` and `*`, and their quotient is rounded once. Beside a float an integer is
//! first rounded to a float. An operation with no answer gives `None`.

use num_bigint::{BigInt, Sign};

use super::dyadic::Dyadic;
use super::{Number, Repr};

/// Longer integers take no part in arithmetic, whose cost would grow with the square of their length.
const MAX_DIGITS: usize = 4300;
/// Integers up to this size are floats too.
const EXACT_IN_FLOAT: u64 = 1 << f64::MANTISSA_DIGITS;

impl Number {
    pub(crate) fn plus(&self, other: &Self) -> Option<Self> {
        self.combine(other, i64::checked_add, |a, b| a + b, |a, b| a + b)
    }

    pub(crate) fn minus(&self, other: &Self) -> Option<Self> {
        self.combine(other, i64::checked_sub, |a, b| a - b, |a, b| a - b)
    }

    pub(crate) fn times(&self, other: &Self) -> Option<Self> {
        self.combine(other, i64::checked_mul, |a, b| a * b, |a, b| a * b)
    }

    pub(crate) fn divided_by(&self, other: &Self) -> Option<Self> {
        if other.to_f64() == 0.0 {
            return None;
        }
        let small = |number: &Self| matches!(number.0, Repr::Integer(n) if n.unsigned_abs() <= EXACT_IN_FLOAT);
        if self.is_float() || other.is_float() || (small(self) && small(other)) {
            return Self::from_f64(self.to_f64() / other.to_f64());
        }
        Self::from_f64(quotient(&self.to_big()?, &other.to_big()?))
    }

    #[inline]
    fn combine(
        &self,
        other: &Self,
        small: impl Fn(i64, i64) -> Option<i64>,
        big: impl Fn(BigInt, BigInt) -> BigInt,
        float: impl Fn(f64, f64) -> f64,
    ) -> Option<Self> {
        if let (Repr::Integer(left), Repr::Integer(right)) = (&self.0, &other.0)
            && let Some(result) = small(*left, *right)
        {
            return Some(result.into());
        }
        if self.is_float() || other.is_float() {
            return Self::from_f64(float(self.to_f64(), other.to_f64()));
        }
        Self::parse(&big(self.to_big()?, other.to_big()?).to_string())
    }

    pub(super) fn is_float(&self) -> bool {
        matches!(self.0, Repr::Float(_))
    }

    /// `None` for a float, and for an integer too long to compute with.
    pub(super) fn to_big(&self) -> Option<BigInt> {
        match &self.0 {
            Repr::Integer(integer) => Some(BigInt::from(*integer)),
            Repr::Long(digits) if digits.trim_start_matches('-').len() <= MAX_DIGITS => digits.parse().ok(),
            Repr::Long(_) | Repr::Float(_) => None,
        }
    }
}

/// The float nearest to the exact quotient.
fn quotient(dividend: &BigInt, divisor: &BigInt) -> f64 {
    // More bits than a float holds, and a last one that tells whether anything remains.
    let shift = (64 + divisor.bits()).saturating_sub(dividend.bits());
    let scaled = dividend.magnitude() << shift;
    let whole = &scaled / divisor.magnitude();
    let remains = &whole * divisor.magnitude() != scaled;
    let sign = if dividend.sign() == divisor.sign() { Sign::Plus } else { Sign::Minus };
    Dyadic::from_big(BigInt::from_biguint(sign, (whole << 1_u8) + u8::from(remains)), -(shift as i32) - 1).to_f64()
}
