//! The distribution of tick latencies since the process started, to three significant digits.

use hdrhistogram::Histogram;

use super::report::{Latency, seconds};

const BOUNDS_MILLIS: [u64; 15] = [1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000];

#[derive(Default)]
pub(super) struct Latencies {
    /// In microseconds. It is `None` until a latency is recorded.
    histogram: Option<Histogram<u64>>,
    sum: i64,
}

impl Latencies {
    pub fn record(&mut self, micros: i64) {
        // A clock that is set back gives a negative latency.
        let micros = micros.max(0);
        self.histogram = self.histogram.take().or_else(|| Histogram::new(3).ok());
        if self.histogram.as_mut().is_some_and(|histogram| histogram.record(micros.cast_unsigned()).is_ok()) {
            self.sum = self.sum.saturating_add(micros);
        }
    }

    pub fn describe(&self) -> Option<Latency> {
        let histogram = self.histogram.as_ref()?;
        let at = |quantile| seconds(histogram.value_at_quantile(quantile).cast_signed());
        let bucket = |millis: u64| (millis as f64 / 1e3, histogram.count_between(0, millis * 1000));
        Some(Latency {
            count: histogram.len(),
            sum_seconds: seconds(self.sum),
            p50_seconds: at(0.5),
            p99_seconds: at(0.99),
            max_seconds: at(1.0),
            buckets: BOUNDS_MILLIS.map(bucket).into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn buckets_and_quantiles_follow_what_was_recorded() {
        let mut latencies = Latencies::default();
        assert!(latencies.describe().is_none());
        (1..=100).for_each(|millis| latencies.record(millis * 1000 - 500));
        let Latency { count, sum_seconds, p50_seconds, p99_seconds, buckets, .. } = latencies.describe().unwrap();
        assert_eq!((count, sum_seconds), (100, 5.0));
        assert_eq!([p50_seconds, p99_seconds].map(|it| (it * 2e3).round()), [99.0, 197.0]);
        let counts: Vec<_> = buckets.iter().map(|(_, count)| *count).collect();
        assert_eq!(counts, [1, 2, 5, 10, 25, 50, 100, 100, 100, 100, 100, 100, 100, 100, 100]);
    }
}
