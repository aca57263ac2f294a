//! Exact binary fractions, which hold any sum of integers and finite floats without rounding.

use num_bigint::BigInt;
use serde::{Deserialize, Serialize};

/// `mantissa · 2^exponent`. Each value has one form, so derived equality is equality of values: the mantissa is
/// odd (or both parts are zero), and is `Big` only if it must be. The derived order is not numeric.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Dyadic {
    Small(i128, i32),
    Big(Box<BigInt>, i32),
}

impl Default for Dyadic {
    fn default() -> Self {
        Self::Small(0, 0)
    }
}

impl Dyadic {
    pub(super) fn new(mantissa: i128, exponent: i32) -> Self {
        match mantissa.trailing_zeros() {
            i128::BITS => Self::default(),
            zeros => Self::Small(mantissa >> zeros, exponent + zeros as i32),
        }
    }

    pub(super) fn from_big(mantissa: BigInt, exponent: i32) -> Self {
        let Some(zeros) = mantissa.trailing_zeros() else { return Self::default() };
        let (mantissa, exponent) = (mantissa >> zeros, exponent + zeros as i32);
        match i128::try_from(&mantissa) {
            Ok(small) => Self::Small(small, exponent),
            Err(_) => Self::Big(Box::new(mantissa), exponent),
        }
    }

    /// The value of a finite float.
    pub(super) fn from_f64(float: f64) -> Self {
        let bits = float.to_bits();
        let fraction = i128::from(bits & ((1 << 52) - 1));
        let (size, exponent) = match (bits >> 52) as i32 & 0x7ff {
            0 => (fraction, -1074),
            biased => (fraction | 1 << 52, biased - 1075),
        };
        Self::new(if float < 0.0 { -size } else { size }, exponent)
    }

    pub(super) fn plus(&self, other: &Self) -> Self {
        let exponent = self.exponent().min(other.exponent());
        let small = || self.small_at(exponent)?.checked_add(other.small_at(exponent)?);
        match small() {
            Some(mantissa) => Self::new(mantissa, exponent),
            None => Self::from_big(self.big_at(exponent) + other.big_at(exponent), exponent),
        }
    }

    /// The nearest float; of two as near, the even one.
    pub(super) fn to_f64(&self) -> f64 {
        let (mantissa, exponent) = match self {
            Self::Small(mantissa, exponent) => (*mantissa, *exponent),
            Self::Big(mantissa, exponent) => {
                // The dropped bits are never all zero. Setting the last bit keeps a near tie from looking like one.
                let dropped = mantissa.bits() - 100;
                let top = i128::try_from(&**mantissa >> dropped).expect("100 bits fit");
                (top | 1, exponent + dropped as i32)
            }
        };
        // In two steps, because the whole factor may be beyond the range of floats when the product is not.
        let exponent = exponent.clamp(-2000, 2000);
        mantissa as f64 * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2)
    }

    /// The exact value, if it is whole.
    pub(super) fn to_integer(&self) -> Option<BigInt> {
        (self.exponent() >= 0).then(|| self.big_at(0))
    }

    fn exponent(&self) -> i32 {
        let (Self::Small(_, exponent) | Self::Big(_, exponent)) = self;
        *exponent
    }

    /// The mantissa that goes with an exponent no larger than this value's own, if it fits.
    fn small_at(&self, exponent: i32) -> Option<i128> {
        let Self::Small(mantissa, own) = self else { return None };
        let shift = own.abs_diff(exponent);
        mantissa.checked_shl(shift).filter(|shifted| shifted >> shift == *mantissa)
    }

    fn big_at(&self, exponent: i32) -> BigInt {
        let shift = self.exponent().abs_diff(exponent);
        match self {
            Self::Small(mantissa, _) => BigInt::from(*mantissa) << shift,
            Self::Big(mantissa, _) => &**mantissa << shift,
        }
    }
}

/// Exact on every platform, which `powi` does not promise.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
