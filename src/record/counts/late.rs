//! Counts the events that were too late, so that a diagnosis can advise an `allowed_lateness`.

use std::collections::BTreeMap;

use corrflow_dataflows::Duration;
use serde::{Deserialize, Serialize};

/// The number of events by the `allowed_lateness` that each needed, in microseconds and [rounded up](round_up).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LateEvents(BTreeMap<i64, u64>);

impl LateEvents {
    pub fn record(&mut self, needed_micros: i64) {
        *self.0.entry(round_up(needed_micros)).or_default() += 1;
    }

    pub(super) fn add(&mut self, other: &Self) {
        other.iter().for_each(|(needed, count)| *self.0.entry(needed).or_default() += count);
    }

    pub fn count(&self) -> u64 {
        self.0.values().sum()
    }

    /// Each `allowed_lateness`, in microseconds, with how many needed it.
    pub fn iter(&self) -> impl Iterator<Item = (i64, u64)> {
        self.0.iter().map(|(needed, count)| (*needed, *count))
    }

    /// An `allowed_lateness` that would have kept this share of them.
    pub fn needed_for(&self, share: f64) -> Option<Duration> {
        let (wanted, mut kept) = ((share * self.count() as f64).ceil() as u64, 0);
        let is_enough = |(_, count): &(i64, u64)| {
            kept += count;
            kept >= wanted
        };
        self.iter().find(is_enough).map(|(needed, _)| Duration::from_micros(needed))
    }
}

/// The next duration that a person would write: a whole number of one unit, with at most two significant digits.
pub(crate) fn round_up(micros: i64) -> i64 {
    const UNITS: [i64; 5] = [86_400_000_000, 3_600_000_000, 60_000_000, 1_000_000, 1_000];
    let unit = UNITS.into_iter().find(|unit| micros > 5 * unit).unwrap_or(1);
    let step = unit * 10_i64.pow((micros / unit).max(1).ilog10().saturating_sub(1));
    (micros + step - 1) / step * step
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_is_round_and_never_too_short() {
        let advised = [1, 1_234, 4_200_001, 61_000_001, 299_000_001, 3_700_000_000, 90_000_000_001].map(round_up);
        let texts = advised.map(|micros| Duration::from_micros(micros).to_string());
        assert_eq!(texts, ["1us", "1300us", "4300ms", "62s", "5m", "62m", "26h"]);
    }

    #[test]
    fn the_lateness_needed_follows_the_share() {
        let mut late = LateEvents::default();
        (1..=100).for_each(|seconds| late.record(seconds * 1_000_000));
        assert_eq!([0.9, 1.0].map(|share| late.needed_for(share).unwrap().to_string()), ["90s", "100s"]);
    }
}
