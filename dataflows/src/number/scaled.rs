//! Decimals in the form in which they are computed with: an integer, and how many of its digits follow the point.

use num_bigint::{BigInt, Sign};

use super::{MAX_SCALE, Number};

/// The cost of arithmetic would grow with the square of a greater length.
const MAX_DIGITS: usize = 4300;

/// `Big` only if it must be. The derived order is not numeric.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Scaled {
    Small(i128, u32),
    Big(Box<BigInt>, u32),
}

impl Default for Scaled {
    fn default() -> Self {
        Self::Small(0, 0)
    }
}

impl Scaled {
    /// `None` for infinity, and for an integer too long to compute with. Too long a fraction is rounded to a float.
    #[inline]
    pub(super) fn of(number: &Number) -> Option<Self> {
        match number.small() {
            Some((digits, scale)) => Some(Self::Small(digits.into(), scale.into())),
            None => Self::of_long(number),
        }
    }

    fn of_long(number: &Number) -> Option<Self> {
        let plain = number.is_finite().then(|| number.plain())?;
        let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
        if whole.trim_start_matches('-').len() + fraction.len() > MAX_DIGITS {
            return Self::of_long(&Number::from_f64(number.to_f64())?);
        }
        Some(Self::new([whole, fraction].concat().parse().ok()?, fraction.len() as u32))
    }

    pub(super) fn new(digits: BigInt, scale: u32) -> Self {
        i128::try_from(&digits).map_or_else(|_| Self::Big(Box::new(digits), scale), |small| Self::Small(small, scale))
    }

    /// It has the greater of the two scales, so that sums of the same terms have the same form.
    #[inline]
    pub(super) fn plus(&self, other: &Self) -> Self {
        let scale = self.scale().max(other.scale());
        match self.small_at(scale).zip(other.small_at(scale)).and_then(|(left, right)| left.checked_add(right)) {
            Some(digits) => Self::Small(digits, scale),
            None => Self::new(self.big_at(scale) + other.big_at(scale), scale),
        }
    }

    pub(super) fn times(&self, other: &Self) -> Self {
        let scale = self.scale() + other.scale();
        if let (Self::Small(left, _), Self::Small(right, _)) = (self, other)
            && let Some(digits) = left.checked_mul(*right)
        {
            return Self::Small(digits, scale);
        }
        Self::new(self.big_at(self.scale()) * other.big_at(other.scale()), scale)
    }

    pub(super) fn to_number(&self) -> Number {
        if let Self::Small(mut digits, mut scale) = *self {
            let fitting = |digits, scale| i64::try_from(digits).ok().filter(|_| scale <= MAX_SCALE.into());
            while fitting(digits, scale).is_none() && scale > 0 && digits % 10 == 0 {
                (digits, scale) = (digits / 10, scale - 1);
            }
            if let Some(digits) = fitting(digits, scale) {
                return Number::from_small(digits, scale as u8);
            }
        }
        let digits = self.big_at(self.scale());
        Number::from_digits(digits.sign() == Sign::Minus, &digits.magnitude().to_string(), -i64::from(self.scale()))
    }

    #[inline]
    pub(super) fn scale(&self) -> u32 {
        let (Self::Small(_, scale) | Self::Big(_, scale)) = self;
        *scale
    }

    /// The digits that go with a scale no smaller than its own, if they fit.
    #[inline]
    fn small_at(&self, scale: u32) -> Option<i128> {
        match *self {
            Self::Small(digits, own) if own == scale => Some(digits),
            Self::Small(digits, own) => digits.checked_mul(10_i128.checked_pow(scale - own)?),
            Self::Big(..) => None,
        }
    }

    pub(super) fn big_at(&self, scale: u32) -> BigInt {
        let factor = BigInt::from(10).pow(scale - self.scale());
        match self {
            Self::Small(digits, _) => factor * digits,
            Self::Big(digits, _) => factor * &**digits,
        }
    }
}
