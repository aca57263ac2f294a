//! Two things timed in turns.
//!
//! A ratio is taken within each round and the median of those counts, so a machine whose speed drifts slows both
//! sides of it alike.

use anyhow::Result;

use crate::measure::{Cost, Runs, Spread};

/// The runs of both sides, one of each to a round.
pub struct Rounds {
    pub first: Runs,
    pub second: Runs,
}

impl Rounds {
    /// Times `rounds` rounds, after an untimed run of the first side that brings its input into the page cache.
    pub fn time(
        rounds: u32,
        mut first: impl FnMut() -> Result<Cost>,
        mut second: impl FnMut() -> Result<Cost>,
    ) -> Result<Self> {
        first()?;
        let (first, second) = (0..rounds).map(|_| Ok((first()?, second()?))).collect::<Result<_>>()?;
        Ok(Self { first: Runs::new(first)?, second: Runs::new(second)? })
    }

    /// How many times as long the second side took.
    pub fn slowdown(&self) -> Spread {
        self.ratio(|first, second| second.seconds / first.seconds)
    }

    /// Any ratio of the first side's cost and the second's.
    pub fn ratio(&self, ratio: impl Fn(&Cost, &Cost) -> f64) -> Spread {
        Spread::of(self.first.each().iter().zip(self.second.each()).map(|(first, second)| ratio(first, second)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    #[test]
    fn a_machine_that_slows_down_midway_spoils_one_round_only() {
        let runs = Cell::new(0);
        let run = |work: f64| {
            let seconds = if runs.replace(runs.get() + 1) < 4 { work } else { 2.0 * work };
            Ok(Cost { seconds, cpu_seconds: 0.0, peak_mib: 0.0 })
        };
        let rounds = Rounds::time(3, || run(1.0), || run(3.0)).unwrap();
        assert_eq!(rounds.slowdown(), Spread { least: 3.0, median: 3.0, most: 6.0 });
        assert_eq!(rounds.second.median().seconds / rounds.first.median().seconds, 6.0);
    }
}
