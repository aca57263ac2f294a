//! The four operations of conditions.
//!
//! `+`, `-` and `*` are exact. So is a quotient that ends within 18 decimal places; any other is rounded once, to a
//! float. An operation with no answer gives `None`.

use num_bigint::{BigInt, Sign};

use super::dyadic::Dyadic;
use super::scaled::Scaled;
use super::{EXACT_IN_FLOAT, MAX_SCALE, Number, Repr, power_of_ten};

impl Number {
    pub(crate) fn plus(&self, other: &Self) -> Option<Self> {
        self.combine(other, i64::checked_add, Scaled::plus, |a, b| a + b)
    }

    pub(crate) fn minus(&self, other: &Self) -> Option<Self> {
        self.combine(other, i64::checked_sub, |a, b| a.plus(&b.times(&Scaled::Small(-1, 0))), |a, b| a - b)
    }

    pub(crate) fn times(&self, other: &Self) -> Option<Self> {
        self.combine(other, i64::checked_mul, Scaled::times, |a, b| a * b)
    }

    pub(crate) fn divided_by(&self, other: &Self) -> Option<Self> {
        if *other == Self::from(0_i64) {
            return None;
        }
        if !self.is_finite() || !other.is_finite() {
            return Self::from_f64(self.to_f64() / other.to_f64());
        }
        let unit = i128::from(power_of_ten(MAX_SCALE));
        let is_exact_in_float = |sides: &[i128; 2]| sides.iter().all(|it| it.unsigned_abs() <= EXACT_IN_FLOAT.into());
        if let Some([dividend, divisor]) = self.aligned(other).filter(is_exact_in_float) {
            return match dividend * unit % divisor {
                0 => Some(Scaled::Small(dividend * unit / divisor, MAX_SCALE.into()).to_number()),
                _ => Self::from_f64(dividend as f64 / divisor as f64),
            };
        }
        let sides = [Scaled::of(self)?, Scaled::of(other)?];
        let [dividend, divisor] = sides.each_ref().map(|side| side.big_at(sides[0].scale().max(sides[1].scale())));
        let digits = (&dividend * unit).checked_div(&divisor)?;
        match &digits * &divisor == &dividend * unit {
            true => Some(Scaled::new(digits, MAX_SCALE.into()).to_number()),
            false => Self::from_f64(quotient(&dividend, &divisor)),
        }
    }

    #[inline]
    fn combine(
        &self,
        other: &Self,
        integers: impl Fn(i64, i64) -> Option<i64>,
        decimals: impl Fn(&Scaled, &Scaled) -> Scaled,
        infinities: impl Fn(f64, f64) -> f64,
    ) -> Option<Self> {
        if let (Repr::Integer(left), Repr::Integer(right)) = (&self.0, &other.0)
            && let Some(result) = integers(*left, *right)
        {
            return Some(result.into());
        }
        if !self.is_finite() || !other.is_finite() {
            return Self::from_f64(infinities(self.to_f64(), other.to_f64()));
        }
        Some(decimals(&Scaled::of(self)?, &Scaled::of(other)?).to_number())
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
