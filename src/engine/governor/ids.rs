//! Measures the event ids that a source remembers, in a way that does not depend on which worker holds them.

use std::collections::BTreeMap;

use corrflow_dataflows::runtime::{Horizon, RecordTimes};
use corrflow_dataflows::{Duration, Time};
use serde::{Deserialize, Serialize};

/// Ids are counted in so many buckets to a `dedup_window`, and a bucket stops counting when all its ids are forgotten.
const BUCKETS: i64 = 8;

/// A bucket's bytes, and its newest event time.
type Bucket = (u64, Time);

/// Buckets, each with the arrival time at which it ends, in that order. A sparse source starts one at nearly every
/// tick, so this is a list, which is cheap to append to. Checkpoints store it as a map.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "BTreeMap<Time, Bucket>", into = "BTreeMap<Time, Bucket>")]
pub(crate) struct IdMeter(Vec<(Time, Bucket)>);

impl IdMeter {
    /// What an id counts for beside its text.
    pub const OVERHEAD: u64 = 32;

    #[inline]
    pub fn count(&mut self, id: &[u8], when: RecordTimes, window: Duration) {
        let (width, bucket) = (window.micros() / BUCKETS + 1, (Self::OVERHEAD + id.len() as u64, when.time));
        match self.0.last_mut() {
            Some((end, last)) if (*end - width..*end).contains(&when.arrival) => add(last, bucket),
            _ => self.insert((when.arrival.div_euclid(width) + 1) * width, bucket),
        }
    }

    fn insert(&mut self, end: Time, bucket: Bucket) {
        let is_last = self.0.last().is_none_or(|(last, _)| *last < end);
        match if is_last { Err(self.0.len()) } else { self.0.binary_search_by_key(&end, |(end, _)| *end) } {
            Ok(at) => add(&mut self.0[at].1, bucket),
            Err(at) => self.0.insert(at, (end, bucket)),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        let Some((first, _)) = other.0.first() else { return };
        let mut tail = self.0.split_off(self.0.partition_point(|(end, _)| end < first));
        tail.extend(&other.0);
        tail.sort_by_key(|(end, _)| *end);
        tail.dedup_by(|(end, bucket), (kept_end, kept)| (end == kept_end).then(|| add(kept, *bucket)).is_some());
        self.0.append(&mut tail);
    }

    /// Buckets expire in order, so one that is still remembered keeps all that come after it.
    pub fn expire(&mut self, horizon: Horizon) {
        let has_passed =
            |(arrival, (_, time)): &&(Time, Bucket)| horizon.has_passed(RecordTimes { time: *time, arrival: *arrival });
        self.0.drain(..self.0.iter().take_while(has_passed).count());
    }

    pub fn bytes(&self) -> u64 {
        self.0.iter().map(|(_, (bytes, _))| bytes).sum()
    }
}

fn add(bucket: &mut Bucket, (bytes, newest): Bucket) {
    *bucket = (bucket.0 + bytes, bucket.1.max(newest));
}

impl From<BTreeMap<Time, Bucket>> for IdMeter {
    fn from(buckets: BTreeMap<Time, Bucket>) -> Self {
        Self(buckets.into_iter().collect())
    }
}

impl From<IdMeter> for BTreeMap<Time, Bucket> {
    fn from(meter: IdMeter) -> Self {
        meter.0.into_iter().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn meters_that_count_in_any_order_merge_to_one_lot_for_each_stretch_of_arrivals() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut all, mut naive) = (IdMeter::default(), BTreeMap::<Time, Bucket>::new());
        for round in 0..50 {
            let mut meter = IdMeter::default();
            for _ in 0..random.usize(..20) {
                let when = RecordTimes { time: random.i64(0..1000), arrival: 20 * round + random.i64(0..90) };
                meter.count(b"id", when, Duration::from_micros(9 * BUCKETS));
                add(naive.entry(when.arrival / 10 * 10 + 10).or_default(), (IdMeter::OVERHEAD + 2, when.time));
            }
            all.merge(&meter);
        }
        assert_eq!(all.0, Vec::from_iter(naive));
    }
}
