//! For `corrflow bench`: holds a replay to a rate, and times each record until all that it caused is written.
//!
//! At a rate the load is open-loop. A record is timed from when it was due, however far behind the engine is.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use corrflow_dataflows::Time;
use hdrhistogram::Histogram;

use crate::base::clock::now;
use crate::base::threads::lock;

/// A round's records are timed in this many equal groups, not one by one.
const SAMPLES: u64 = 32;

pub(crate) struct Pacer {
    /// Records a second. With `None` the replay runs as fast as it can.
    rate: Option<u64>,
    /// How much input makes a round when the engine keeps up.
    round: Duration,
    start: OnceLock<Time>,
    taken: AtomicU64,
    /// In microseconds.
    latencies: Mutex<Histogram<u64>>,
}

impl Pacer {
    pub fn new(rate: Option<u64>, round: Duration) -> Self {
        let latencies = Histogram::new(3).expect("three digits are within its range");
        Self { rate, round, start: OnceLock::new(), taken: AtomicU64::new(0), latencies: Mutex::new(latencies) }
    }

    fn due(&self, record: u64) -> Option<Time> {
        let after = u128::from(record) * 1_000_000 / u128::from(self.rate?);
        Some(self.start.get_or_init(now) + after as Time)
    }

    /// How many records each of so many partitions should give to the next round.
    pub(super) fn share(&self, partitions: usize) -> Option<usize> {
        let behind = (now() - self.due(self.taken.load(Relaxed))?).max(self.round.as_micros() as Time);
        Some((behind as f64 / 1e6 * self.rate? as f64) as usize / partitions.max(1))
    }

    pub(super) fn take(&self, records: usize) {
        self.taken.fetch_add(records as u64, Relaxed);
    }

    /// Waits until all that the workers have taken is due.
    pub(super) fn wait(&self) {
        let early = self.due(self.taken.load(Relaxed)).and_then(|due| u64::try_from(due - now()).ok());
        early.into_iter().for_each(|micros| std::thread::sleep(Duration::from_micros(micros)));
    }

    /// Notes that a round has been written. `began` is when it started, and `total` counts the records of all rounds.
    pub(super) fn written(&self, total: u64, began: Time) {
        let mut latencies = lock(&self.latencies);
        let (first, written) = (latencies.len(), now());
        for sample in 0..SAMPLES {
            let [from, to] = [sample, sample + 1].map(|sample| first + (total - first) * sample / SAMPLES);
            let latency = written - self.due(from).unwrap_or(began);
            // The histogram grows as it must, so this cannot fail.
            let _ = (from < to).then(|| latencies.record_n(latency.max(0).cast_unsigned(), to - from));
        }
    }

    pub fn latency_at(&self, quantile: f64) -> Duration {
        Duration::from_micros(lock(&self.latencies).value_at_quantile(quantile))
    }
}
