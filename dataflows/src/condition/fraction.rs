//! Arithmetic in which division is postponed, so that `a / 3 * 3 = a` and a comparison never sees a rounded quotient.

use std::cmp::Ordering;

use crate::number::Number;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    Plus,
    Minus,
    Times,
    Divide,
}

impl Operation {
    pub(super) fn apply(self, left: &Number, right: &Number) -> Option<Number> {
        match self {
            Self::Plus => left.plus(right),
            Self::Minus => left.minus(right),
            Self::Times => left.times(right),
            Self::Divide => left.divided_by(right),
        }
    }
}

pub(super) struct Fraction {
    numerator: Number,
    /// Above zero. `None` is 1, so that arithmetic without division multiplies nothing.
    denominator: Option<Number>,
}

impl From<Number> for Fraction {
    fn from(numerator: Number) -> Self {
        Self { numerator, denominator: None }
    }
}

impl Fraction {
    pub(super) fn combine(self, operation: Operation, other: Self) -> Option<Self> {
        let other = if operation == Operation::Divide { other.inverse()? } else { other };
        let numerator = match operation {
            Operation::Times | Operation::Divide => self.numerator.times(&other.numerator)?,
            Operation::Plus | Operation::Minus => operation
                .apply(&scaled(self.numerator, &other.denominator)?, &scaled(other.numerator, &self.denominator)?)?,
        };
        let denominator = match self.denominator {
            Some(own) => Some(scaled(own, &other.denominator)?),
            None => other.denominator,
        };
        Some(Self { numerator, denominator })
    }

    pub(super) fn compare(self, other: Self) -> Option<Ordering> {
        Some(scaled(self.numerator, &other.denominator)?.cmp(&scaled(other.numerator, &self.denominator)?))
    }

    pub(super) fn abs(self) -> Option<Self> {
        let zero = Number::from(0_i64);
        let numerator = if self.numerator < zero { zero.minus(&self.numerator)? } else { self.numerator };
        Some(Self { numerator, ..self })
    }

    /// Divides, which may round.
    pub(super) fn into_number(self) -> Option<Number> {
        match self.denominator {
            Some(denominator) => self.numerator.divided_by(&denominator),
            None => Some(self.numerator),
        }
    }

    fn inverse(self) -> Option<Self> {
        let (zero, numerator) = (Number::from(0_i64), self.denominator.unwrap_or_else(|| 1_i64.into()));
        match self.numerator.cmp(&zero) {
            Ordering::Equal => None,
            Ordering::Greater => Some(Self { numerator, denominator: Some(self.numerator) }),
            Ordering::Less => {
                Some(Self { numerator: zero.minus(&numerator)?, denominator: Some(zero.minus(&self.numerator)?) })
            }
        }
    }
}

fn scaled(number: Number, factor: &Option<Number>) -> Option<Number> {
    match factor {
        Some(factor) => number.times(factor),
        None => Some(number),
    }
}
