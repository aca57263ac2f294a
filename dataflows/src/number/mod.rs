//! Numbers as records write them: decimals of any length.
//!
//! A [`Number`] is its exact value, so `1` equals `1.0`, `0.1` is a tenth, and a 30-digit integer differs from its
//! neighbour. A [`Sum`] keeps every digit, so its result does not depend on how work was divided.

mod arithmetic;
mod dyadic;
mod float_sum;
mod scaled;
mod spelled;
#[cfg(test)]
mod spelled_tests;
mod sum;
#[cfg(test)]
mod tests;
mod text;

use std::cmp::Ordering;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use float_sum::FloatSum;
pub(crate) use spelled::DecimalMark;
pub(crate) use sum::RunningSum;
pub use sum::Sum;

/// The most decimal places of a number in 64 bits. With that, any two of them can be aligned in 128.
const MAX_SCALE: u8 = 18;
/// Integers up to this size are floats too.
const EXACT_IN_FLOAT: u64 = 1 << f64::MANTISSA_DIGITS;

/// A decimal number of any length, or infinity. Only those beyond 18 digits allocate.
///
/// ```
/// use corrflow_dataflows::number::Number;
///
/// assert_eq!(Number::parse("1.0"), Number::parse("1"));
/// assert!(Number::parse("9007199254740993") > Number::parse("9007199254740992.9"));
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Number(Repr);

/// It is stored in checkpoints, by the places of its variants.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Repr {
    Integer(i64),
    /// Never NaN. It stands for the shortest decimal that rounds to it, which is what it prints as.
    Float(f64),
    /// What fits no other form, with no `+`, exponent or needless zero. Decimal text is read and compared in linear
    /// time, whatever its length.
    Long(Arc<String>),
    /// Its digits, of which the last is not 0, and how many of them follow the point: 1 to [`MAX_SCALE`].
    Decimal(i64, u8),
}

impl Number {
    /// The shortest decimal that rounds to this float, or `None` for NaN.
    pub fn from_f64(float: f64) -> Option<Self> {
        // Adding zero turns -0.0 into 0.0.
        (!float.is_nan()).then_some(Self(Repr::Float(float + 0.0)))
    }

    /// False for the two infinities, which JSON cannot write.
    pub fn is_finite(&self) -> bool {
        !matches!(self.0, Repr::Float(float) if float.is_infinite())
    }

    /// The nearest float, which is infinite for a number beyond the range of floats.
    pub fn to_f64(&self) -> f64 {
        match &self.0 {
            Repr::Integer(integer) => *integer as f64,
            Repr::Float(float) => *float,
            // Both sides are exact, so the quotient is rounded once.
            Repr::Decimal(digits, scale) if digits.unsigned_abs() <= EXACT_IN_FLOAT => {
                *digits as f64 / power_of_ten(*scale) as f64
            }
            Repr::Decimal(..) | Repr::Long(_) => self.plain().parse().unwrap_or(f64::INFINITY),
        }
    }

    /// Its billionths, and by how many of them that can be off. `None` from 1e19 on.
    pub(crate) fn in_billionths(&self) -> Option<(i128, i128)> {
        if let Some((digits, scale)) = self.small() {
            let (scaled, divisor) = (i128::from(digits) * 1_000_000_000, i128::from(power_of_ten(scale)));
            return Some((scaled / divisor, i128::from(scaled % divisor != 0)));
        }
        let scaled = Some(self.to_f64()).filter(|float| float.abs() < 1e19).map(|float| (float * 1e9) as i128)?;
        Some((scaled, 2 + (scaled.abs() >> 50)))
    }

    /// `scale` is at most [`MAX_SCALE`].
    #[inline]
    fn from_small(mut digits: i64, mut scale: u8) -> Self {
        while scale > 0 && digits % 10 == 0 {
            (digits, scale) = (digits / 10, scale - 1);
        }
        Self(if scale == 0 { Repr::Integer(digits) } else { Repr::Decimal(digits, scale) })
    }

    /// Its digits and decimal places, if it is held so.
    #[inline]
    fn small(&self) -> Option<(i64, u8)> {
        match self.0 {
            Repr::Integer(integer) => Some((integer, 0)),
            Repr::Decimal(digits, scale) => Some((digits, scale)),
            Repr::Float(_) | Repr::Long(_) => None,
        }
    }

    /// The digits of both with the same number of decimal places, if both are small.
    #[inline]
    fn aligned(&self, other: &Self) -> Option<[i128; 2]> {
        let ((left, left_scale), (right, right_scale)) = (self.small()?, other.small()?);
        let widened = |digits, by| i128::from(digits) * i128::from(power_of_ten(by));
        Some([
            widened(left, right_scale.saturating_sub(left_scale)),
            widened(right, left_scale.saturating_sub(right_scale)),
        ])
    }

    fn cmp_unlike(&self, other: &Self) -> Ordering {
        if let Some([left, right]) = self.aligned(other) {
            return left.cmp(&right);
        }
        // Rounding keeps order, so only numbers that round to the same float need a closer look.
        let rounded = self.to_f64().total_cmp(&other.to_f64());
        rounded.then_with(|| match (&self.0, &other.0) {
            (Repr::Float(_), Repr::Float(_)) => Ordering::Equal,
            (Repr::Float(left), _) if left.is_infinite() => left.total_cmp(&0.0),
            (_, Repr::Float(right)) if right.is_infinite() => 0.0_f64.total_cmp(right),
            _ => cmp_plain(&self.plain(), &other.plain()),
        })
    }
}

#[inline]
fn power_of_ten(exponent: u8) -> i64 {
    10_i64.pow(exponent.into())
}

/// Compares two numbers of the same sign, written without needless zeros.
fn cmp_plain(left: &str, right: &str) -> Ordering {
    let point = |text: &str| text.find('.').unwrap_or(text.len());
    let by_size = (point(left), left).cmp(&(point(right), right));
    if left.starts_with('-') { by_size.reverse() } else { by_size }
}

impl Ord for Number {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            (Repr::Integer(left), Repr::Integer(right)) => left.cmp(right),
            _ => self.cmp_unlike(other),
        }
    }
}

impl PartialOrd for Number {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

impl From<i64> for Number {
    fn from(integer: i64) -> Self {
        Self(Repr::Integer(integer))
    }
}

impl From<u64> for Number {
    fn from(integer: u64) -> Self {
        i64::try_from(integer).map_or_else(|_| Self(Repr::Long(Arc::new(integer.to_string()))), Self::from)
    }
}
