//! How often each value occurs among some events. Percentiles and shares are exact, so they need all of that.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::number::Number;

const MILLION: u64 = 1_000_000;

/// Each value, with its number of occurrences. It is stored in checkpoints.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Distribution<T: Ord>(BTreeMap<T, u64>);

impl<T: Ord + Clone> Distribution<T> {
    pub fn of(value: T) -> Self {
        Self([(value, 1)].into())
    }

    pub fn add(&mut self, value: T, times: u64) {
        *self.0.entry(value).or_default() += times;
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(value, times)| self.add(value.clone(), *times));
    }

    /// The percentages of all occurrences that the rarest and the commonest value have.
    pub fn shares(&self) -> [Option<Number>; 2] {
        let all = Number::from(self.0.values().sum::<u64>());
        [self.0.values().min(), self.0.values().max()].map(|times| Number::from(times? * 100).divided_by(&all))
    }
}

impl Distribution<Number> {
    /// The number that lies this many millionths of the way from the least to the greatest, by rank. Between two
    /// ranks it is interpolated, as by SQL's `percentile_cont`.
    pub fn quantile(&self, millionths: u32) -> Option<Number> {
        let last = self.0.values().sum::<u64>().checked_sub(1)?;
        let scaled = u128::from(last) * u128::from(millionths);
        let (rank, fraction) = ((scaled / u128::from(MILLION)) as u64, (scaled % u128::from(MILLION)) as u64);
        let below = self.at(rank)?;
        if fraction == 0 {
            return Some(below.clone());
        }
        let step = self.at(rank + 1)?.minus(below)?;
        below.plus(&step.times(&Number::from(fraction).divided_by(&MILLION.into())?)?)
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
