//! A condition as limits on single numbers, joined by `AND` and `OR`. That can decide it from bounds on the numbers.

use super::tree::{Comparison, Numeric, Test};
use crate::number::Number;

/// The test that the number in a slot is on one side of a constant.
#[derive(Debug)]
pub(crate) struct Limit {
    pub slot: usize,
    pub bound: Number,
    /// Whether the number must be above the bound, or else below it.
    pub is_lower: bool,
    /// Whether the bound itself fails.
    pub is_strict: bool,
}

impl Limit {
    pub fn admits(&self, number: &Number) -> bool {
        if *number == self.bound { !self.is_strict } else { (*number > self.bound) == self.is_lower }
    }
}

/// How a condition follows from its limits. Negations have been moved into those, so null is as good as false.
#[derive(Debug)]
pub(crate) enum Formula {
    /// A position in the list of limits.
    Limit(usize),
    All(Vec<Formula>),
    Any(Vec<Formula>),
    /// A test of another kind.
    Unknown,
}

impl Formula {
    /// Whether the condition is true, if that follows from what is known of each limit.
    pub fn decide(&self, is_met: &impl Fn(usize) -> Option<bool>) -> Option<bool> {
        let (parts, decisive) = match self {
            Self::Limit(limit) => return is_met(*limit),
            Self::All(parts) => (parts, false),
            Self::Any(parts) => (parts, true),
            Self::Unknown => return None,
        };
        let mut verdict = Some(!decisive);
        for part in parts {
            match part.decide(is_met) {
                Some(truth) if truth == decisive => return Some(decisive),
                other => verdict = verdict.and(other),
            }
        }
        verdict
    }

    /// The formula for `test` being `wanted`. Its limits are added to `limits`.
    pub(super) fn of(test: &Test, wanted: bool, limits: &mut Vec<Limit>) -> Self {
        let mut each = |tests: &[Test]| tests.iter().map(|test| Self::of(test, wanted, limits)).collect();
        let (sign, slot, bound, is_mirrored) = match test {
            Test::Not(test) => return Self::of(test, !wanted, limits),
            Test::All(tests) => return Self::joined(wanted, each(tests)),
            Test::Between(tests) => return Self::joined(wanted, each(&tests[..])),
            Test::Any(tests) => return Self::joined(!wanted, each(tests)),
            Test::Numbers(sign, Numeric::Field(slot), Numeric::Constant(Some(bound))) => (sign, *slot, bound, false),
            Test::Numbers(sign, Numeric::Constant(Some(bound)), Numeric::Field(slot)) => (sign, *slot, bound, true),
            _ => return Self::Unknown,
        };
        let mut limit = |is_lower: bool, is_strict: bool| {
            let (is_lower, is_strict) = ((is_lower != is_mirrored) == wanted, is_strict == wanted);
            limits.push(Limit { slot, bound: bound.clone(), is_lower, is_strict });
            Self::Limit(limits.len() - 1)
        };
        match sign {
            Comparison::Greater => limit(true, true),
            Comparison::AtLeast => limit(true, false),
            Comparison::Less => limit(false, true),
            Comparison::AtMost => limit(false, false),
            Comparison::Equal => Self::joined(wanted, vec![limit(true, false), limit(false, false)]),
            Comparison::NotEqual => Self::joined(!wanted, vec![limit(true, true), limit(false, true)]),
        }
    }

    fn joined(needs_all: bool, parts: Vec<Self>) -> Self {
        if needs_all { Self::All(parts) } else { Self::Any(parts) }
    }
}
