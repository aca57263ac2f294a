//! How often each value occurs among some events. Percentiles and shares are exact, so they need all of that.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize};

use crate::event::Sign;
use crate::number::Number;

pub(super) const MILLION: u32 = 1_000_000;

/// Each value, with its number of occurrences. It is stored in checkpoints.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Distribution<T: Ord>(BTreeMap<T, u64>);

impl<T: Ord> Default for Distribution<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Ord + Clone> Distribution<T> {
    pub fn of(value: T) -> Self {
        Self([(value, 1)].into())
    }

    pub fn add(&mut self, value: T, times: u64) {
        *self.0.entry(value).or_default() += times;
    }

    /// Adds or takes out one occurrence, and returns how many the value then has.
    pub fn change(&mut self, value: T, sign: Sign) -> u64 {
        match (self.0.entry(value), sign) {
            (Entry::Vacant(_), Sign::Withdraw) => 0,
            (Entry::Occupied(last), Sign::Withdraw) if *last.get() == 1 => last.remove() - 1,
            (entry, _) => {
                let times = entry.or_default();
                *times = times.saturating_add_signed(sign.unit().into());
                *times
            }
        }
    }

    pub fn least(&self) -> Option<&T> {
        self.0.keys().next()
    }

    pub fn greatest(&self) -> Option<&T> {
        self.0.keys().next_back()
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(value, times)| self.add(value.clone(), *times));
    }

    /// The percentages of all occurrences that the rarest and the commonest value have.
    pub fn shares(&self) -> [Option<Number>; 2] {
        let all = self.0.values().sum();
        [self.0.values().min(), self.0.values().max()].map(|times| share(*times?, all))
    }
}

impl Distribution<Number> {
    /// The number that lies this many millionths of the way from the least to the greatest, by rank. Between two
    /// ranks it is interpolated, as by SQL's `percentile_cont`.
    pub fn quantile(&self, millionths: u32) -> Option<Number> {
        let (rank, fraction) = rank_of(millionths, self.0.values().sum())?;
        interpolate(self.at(rank)?, || self.at(rank + 1), fraction)
    }

    /// The number that has `rank` occurrences before it.
    fn at(&self, rank: u64) -> Option<&Number> {
        let mut passed = 0;
        self.0.iter().find_map(|(number, times)| {
            passed += times;
            (rank < passed).then_some(number)
        })
    }
}

/// Where a quantile lies among `count` sorted numbers: at a rank, and so many millionths of the way to the next.
pub(super) fn rank_of(millionths: u32, count: u64) -> Option<(u64, u64)> {
    let scaled = u128::from(count.checked_sub(1)?) * u128::from(millionths);
    Some(((scaled / u128::from(MILLION)) as u64, (scaled % u128::from(MILLION)) as u64))
}

/// The number that lies so many `millionths` of the way from one to another.
pub(super) fn interpolate<'a>(
    below: &Number,
    above: impl FnOnce() -> Option<&'a Number>,
    millionths: u64,
) -> Option<Number> {
    if millionths == 0 {
        return Some(below.clone());
    }
    below.plus(&above()?.minus(below)?.times(&Number::from(millionths).divided_by(&u64::from(MILLION).into())?)?)
}

/// A part of a whole, as a percentage.
pub(super) fn share(part: u64, whole: u64) -> Option<Number> {
    Number::from(part * 100).divided_by(&whole.into())
}
