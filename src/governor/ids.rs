//! The logical size of the event ids that a source remembers.

use std::collections::BTreeMap;

use corrflow_dataflows::runtime::{Horizon, Newest};
use corrflow_dataflows::{Duration, MINUS_INFINITY, Time};
use serde::{Deserialize, Serialize};

/// Ids are counted in so many lots to a `dedup_window`, and a lot stops counting when all its ids are forgotten.
const LOTS: i64 = 8;

/// By the end of a lot's arrivals: its bytes, and its newest event time. It is stored in checkpoints.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct IdMeter(BTreeMap<Time, (u64, Time)>);

impl IdMeter {
    /// What an id counts for beside its text.
    pub const OVERHEAD: u64 = 32;

    #[inline]
    pub fn count(&mut self, id: &[u8], when: Newest, window: Duration) {
        let width = window.micros() / LOTS + 1;
        let lot = match self.0.last_entry().filter(|last| (last.key() - width..*last.key()).contains(&when.arrival)) {
            Some(last) => last.into_mut(),
            None => self.0.entry((when.arrival.div_euclid(width) + 1) * width).or_insert((0, MINUS_INFINITY)),
        };
        *lot = (lot.0 + Self::OVERHEAD + id.len() as u64, lot.1.max(when.time));
    }

    pub fn merge(&mut self, other: &Self) {
        for (end, (bytes, newest)) in &other.0 {
            let lot = self.0.entry(*end).or_insert((0, MINUS_INFINITY));
            *lot = (lot.0 + bytes, lot.1.max(*newest));
        }
    }

    /// The oldest lots go first, so that the cost does not grow with those that a stalled watermark keeps.
    pub fn expire(&mut self, horizon: Horizon) {
        while let Some(first) =
            self.0.first_entry().filter(|it| horizon.has_passed(Newest { time: it.get().1, arrival: *it.key() }))
        {
            first.remove();
        }
    }

    pub fn bytes(&self) -> u64 {
        self.0.values().map(|(bytes, _)| bytes).sum()
    }
}
