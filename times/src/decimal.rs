//! Splits a decimal number into its parts, for readers that must not lose digits to a float.

/// An optional sign, digits with an optional point, and an optional exponent.
#[derive(Clone, Copy, Debug)]
pub struct Decimal<'a> {
    /// Whether it starts with a minus sign.
    pub is_negative: bool,
    /// The digits before the point. They, or those after it, may be empty.
    pub whole: &'a str,
    /// The digits after the point.
    pub fraction: &'a str,
    /// The exponent, if one is written. Its size is capped at `u32::MAX`.
    pub exponent: Option<i64>,
}

impl<'a> Decimal<'a> {
    /// `None` unless the whole text is such a number, with no space around it.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (is_negative, whole, rest) = signed_digits(text);
        let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let exponent = match rest.strip_prefix(['e', 'E']).map(signed_digits) {
            None if rest.is_empty() => None,
            Some((is_negative, digits, "")) if !digits.is_empty() => {
                Some(i64::from(digits.parse().unwrap_or(u32::MAX)) * if is_negative { -1 } else { 1 })
            }
            _ => return None,
        };
        (whole.len() + fraction.len() > 0).then_some(Self { is_negative, whole, fraction, exponent })
    }

    /// The values of its digits, from the first that is not zero.
    pub fn digits(&self) -> impl Iterator<Item = u8> + use<'a> {
        self.whole.bytes().chain(self.fraction.bytes()).map(|digit| digit - b'0').skip_while(|digit| *digit == 0)
    }

    /// How many of those digits stand before the point, once the exponent is applied: 2 for `1.7e1`, and -1 for `0.05`.
    /// `None` if the exponent does not fit in 32 bits.
    pub fn magnitude(&self) -> Option<i64> {
        let exponent = i32::try_from(self.exponent.unwrap_or(0)).ok()?;
        Some(self.digits().count() as i64 - self.fraction.len() as i64 + i64::from(exponent))
    }
}

fn signed_digits(text: &str) -> (bool, &str, &str) {
    let (digits, rest) = split_digits(text.strip_prefix(['-', '+']).unwrap_or(text));
    (text.starts_with('-'), digits, rest)
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}
