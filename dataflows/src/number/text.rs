//! Numbers from and to plain text, as JSON has them.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use corrflow_times::Decimal;

use super::{MAX_SCALE, Number, Repr};

/// The exponents that floats reach. Beyond them a short text would take any number of digits.
const EXPONENTS: std::ops::RangeInclusive<i64> = -324..=308;
/// Large numbers with more digits print in full, since they may be integers whose every digit matters.
const ROUND_DIGITS: usize = 12;

impl Number {
    /// Reads an optional sign, digits with an optional point, and an optional exponent, with no space around them.
    /// An exponent beyond the range of floats gives infinity or zero.
    #[inline]
    pub fn parse(text: &str) -> Option<Self> {
        let (unsigned, is_negative) = (text.strip_prefix(['+', '-']).unwrap_or(text), text.starts_with('-'));
        if unsigned.len() > MAX_SCALE.into() {
            return Self::parse_any(text);
        }
        let (mut digits, mut point) = (0, None);
        for (at, byte) in unsigned.bytes().enumerate() {
            match byte {
                b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
                b'.' if point.is_none() => point = Some(at),
                b'e' | b'E' => return Self::parse_any(text),
                _ => return None,
            }
        }
        let scale = point.map_or(0, |at| unsigned.len() - at - 1) as u8;
        let has_digits = unsigned.len() > usize::from(point.is_some());
        has_digits.then(|| Self::from_small(if is_negative { -digits } else { digits }, scale))
    }

    fn parse_any(text: &str) -> Option<Self> {
        let Decimal { is_negative, whole, fraction, exponent } = Decimal::parse(text)?;
        let digits = [whole, fraction].concat();
        let (digits, last) = (digits.trim_start_matches('0'), exponent.unwrap_or(0) - fraction.len() as i64);
        let first = last + digits.len() as i64 - 1;
        if exponent.is_none() || EXPONENTS.contains(&first) {
            return Some(Self::from_digits(is_negative, digits, last));
        }
        let size = if first < 0 || digits.is_empty() { 0.0 } else { f64::INFINITY };
        Self::from_f64(if is_negative { -size } else { size })
    }

    /// `digits` × 10^`exponent`. The digits have no leading zero, unless they are one.
    pub(super) fn from_digits(is_negative: bool, digits: &str, exponent: i64) -> Self {
        let significant = digits.trim_end_matches('0');
        if significant.is_empty() {
            return 0_i64.into();
        }
        let (exponent, sign) =
            (exponent + (digits.len() - significant.len()) as i64, if is_negative { "-" } else { "" });
        let signed = [sign, significant, &"0".repeat(exponent.max(0) as usize)].concat();
        let scale = exponent.min(0).unsigned_abs() as usize;
        match signed.parse() {
            Ok(small) if scale <= MAX_SCALE.into() => Self::from_small(small, scale as u8),
            _ => Self(Repr::Long(Arc::new(with_point(&signed, scale)))),
        }
    }

    /// A finite number with no exponent and no needless zero.
    pub(super) fn plain(&self) -> Cow<'_, str> {
        match &self.0 {
            Repr::Integer(integer) => integer.to_string().into(),
            Repr::Float(float) => float.to_string().into(),
            Repr::Long(text) => text.as_str().into(),
            Repr::Decimal(digits, scale) => with_point(&digits.to_string(), (*scale).into()).into(),
        }
    }
}

/// An integer with a point before its last `scale` digits.
fn with_point(integer: &str, scale: usize) -> String {
    let (sign, digits) = integer.split_at(integer.starts_with('-').into());
    match digits.len().checked_sub(scale) {
        _ if scale == 0 => integer.to_owned(),
        Some(whole @ 1..) => [sign, &digits[..whole], ".", &digits[whole..]].concat(),
        _ => [sign, "0.", &"0".repeat(scale - digits.len()), digits].concat(),
    }
}

/// Equal numbers print the same, and [`Number::parse`] reads back the same value. A whole number has no point.
impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Repr::Integer(integer) => write!(out, "{integer}"),
            Repr::Float(float) if float.is_infinite() => out.write_str(if float < 0.0 { "-1e999" } else { "1e999" }),
            _ => {
                let plain = self.plain();
                out.write_str(with_exponent(&plain).as_deref().unwrap_or(&plain))
            }
        }
    }
}

/// The forms `1.5e-7` and `1e30`, for what is very small, or very large and round.
fn with_exponent(plain: &str) -> Option<String> {
    let (sign, unsigned) = plain.split_at(plain.starts_with('-').into());
    let (digits, exponent) = match unsigned.strip_prefix("0.") {
        Some(fraction) => {
            let digits = fraction.trim_start_matches('0');
            (digits, digits.len() as i64 - fraction.len() as i64 - 1)
        }
        None => (unsigned.trim_end_matches('0'), unsigned.len() as i64 - 1),
    };
    let is_worth_it = exponent < -6 || exponent >= 21 && digits.len() <= ROUND_DIGITS;
    (is_worth_it && EXPONENTS.contains(&exponent))
        .then(|| format!("{sign}{}e{exponent}", with_point(digits, digits.len() - 1)))
}
