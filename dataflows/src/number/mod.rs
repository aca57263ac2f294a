//! Numbers as records write them: integers of any length, and 64-bit floats.
//!
//! A [`Number`] is its exact value, so `1` equals `1.0` and a 30-digit integer differs from its neighbour. A
//! [`Sum`] keeps every bit until it is read, so its result does not depend on how work was divided.

mod arithmetic;
mod dyadic;
mod spelled;
mod sum;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use spelled::DecimalMark;
pub use sum::Sum;

/// 2^63, the first float beyond `i64`.
const BEYOND_I64: f64 = -(i64::MIN as f64);

/// An integer of any length or a float, never NaN. Only integers beyond 64 bits allocate.
///
/// ```
/// use corrflow_dataflows::number::Number;
///
/// assert_eq!(Number::parse("1.0"), Number::parse("1"));
/// assert!(Number::parse("9007199254740993") > Number::parse("9007199254740992.0"));
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Number(Repr);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Repr {
    Integer(i64),
    Float(f64),
    /// An integer beyond `i64`, with no `+` or leading zero. Decimal text is read and compared in linear time,
    /// whatever its length.
    Long(Arc<String>),
}

impl Number {
    /// Reads an optional sign, digits with an optional point, and an optional exponent, with no space around them.
    /// A float too large for 64 bits is infinite.
    #[inline]
    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(integer) = text.parse() {
            return Some(Self(Repr::Integer(integer)));
        }
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        // Apart from `inf` and `nan`, the standard library's grammar of floats is ours.
        if !matches!(unsigned.as_bytes().first(), Some(b'0'..=b'9' | b'.')) {
            return None;
        }
        if unsigned.bytes().all(|byte| byte.is_ascii_digit()) {
            let sign = if text.starts_with('-') { "-" } else { "" };
            return Some(Self(Repr::Long(Arc::new([sign, unsigned.trim_start_matches('0')].concat()))));
        }
        Self::from_f64(text.parse().ok()?)
    }

    /// The number with this value, or `None` for NaN.
    pub fn from_f64(float: f64) -> Option<Self> {
        // Adding zero turns -0.0 into 0.0.
        (!float.is_nan()).then_some(Self(Repr::Float(float + 0.0)))
    }

    /// False for the two infinities, which JSON cannot write.
    pub fn is_finite(&self) -> bool {
        !matches!(self.0, Repr::Float(float) if float.is_infinite())
    }

    /// The nearest float, which is infinite for an integer beyond the range of floats.
    pub fn to_f64(&self) -> f64 {
        match &self.0 {
            Repr::Integer(integer) => *integer as f64,
            Repr::Float(float) => *float,
            Repr::Long(digits) => digits.parse().unwrap_or(f64::INFINITY),
        }
    }

    fn cmp_unlike(&self, other: &Self) -> Ordering {
        // Rounding keeps order, so only numbers that round to the same float need a closer look.
        let rounded = self.to_f64().total_cmp(&other.to_f64());
        rounded.then_with(|| match (&self.0, &other.0) {
            (Repr::Float(_), Repr::Float(_)) => Ordering::Equal,
            (Repr::Integer(left), Repr::Integer(right)) => left.cmp(right),
            (Repr::Integer(left), Repr::Float(right)) => i128::from(*left).cmp(&(*right as i128)),
            (Repr::Long(left), Repr::Long(right)) => cmp_digits(left, right),
            (Repr::Long(left), Repr::Integer(right)) => cmp_digits(left, &right.to_string()),
            (Repr::Long(_), Repr::Float(right)) if right.is_infinite() => 0.0_f64.total_cmp(right),
            (Repr::Long(left), Repr::Float(right)) => cmp_digits(left, &format!("{right:.0}")),
            (Repr::Float(_), _) | (_, Repr::Long(_)) => other.cmp_unlike(self).reverse(),
        })
    }
}

/// Compares two integers of the same sign, written without leading zeros.
fn cmp_digits(left: &str, right: &str) -> Ordering {
    let by_size = (left.len(), left).cmp(&(right.len(), right));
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

/// Equal numbers print the same, and [`Number::parse`] reads back the same value. A whole number has no point.
impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Integer(integer) => write!(out, "{integer}"),
            Repr::Float(float) if float.is_infinite() => out.write_str(if *float < 0.0 { "-1e999" } else { "1e999" }),
            Repr::Float(float) if float.fract() != 0.0 && float.abs() < 1e-6 => write!(out, "{float:e}"),
            Repr::Float(float) if float.fract() != 0.0 => write!(out, "{float}"),
            Repr::Float(float) if float.abs() < BEYOND_I64 => write!(out, "{}", *float as i64),
            Repr::Float(float) => out.write_str(&self.round_form().unwrap_or_else(|| format!("{float:.0}"))),
            Repr::Long(digits) => out.write_str(self.round_form().as_ref().unwrap_or(digits)),
        }
    }
}

impl Number {
    /// The form `1e30`, if it is exact and short. Other large numbers print in full, since they may be integers
    /// whose every digit matters.
    fn round_form(&self) -> Option<String> {
        let float = self.to_f64();
        let text = format!("{float:e}");
        let digits = text.bytes().take_while(|&byte| byte != b'e').filter(u8::is_ascii_digit).count();
        (float.abs() >= 1e21 && digits <= 12 && Self(Repr::Float(float)) == *self).then_some(text)
    }
}
