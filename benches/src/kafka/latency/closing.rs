//! Which record closes a window: the first after which the slowest partition's watermark has reached its end.
//!
//! This is worked out from the input alone, so that the engine has no say in when its clock starts.

use crate::generator::PARTITIONS;

/// The course of a stream's watermark.
pub struct Closings {
    max_skew_ms: u64,
    newest_ms: [u64; PARTITIONS],
    records: u64,
    /// Each rise of the watermark: its new value, and the number of the record that raised it.
    rises: Vec<(u64, u64)>,
}

impl Closings {
    /// A stream that has had no record.
    pub fn new(max_skew_ms: u64) -> Self {
        Self { max_skew_ms, newest_ms: [0; PARTITIONS], records: 0, rises: Vec::new() }
    }

    /// How many records have been noted.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// Notes the next record.
    pub fn push(&mut self, partition: usize, time_ms: u64) {
        self.newest_ms[partition] = self.newest_ms[partition].max(time_ms);
        let watermark = self.newest_ms.into_iter().min().unwrap_or(0).saturating_sub(self.max_skew_ms);
        if watermark > self.rises.last().map_or(0, |&(last, _)| last) {
            self.rises.push((watermark, self.records));
        }
        self.records += 1;
    }

    /// The number of the record that closed a window with this exclusive end, if one has.
    pub fn closing_record(&self, end_ms: u64) -> Option<u64> {
        let first = self.rises.partition_point(|&(watermark, _)| watermark < end_ms);
        self.rises.get(first).map(|&(_, record)| record)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(records: &[(usize, u64)]) -> Closings {
        let mut closings = Closings::new(20);
        records.iter().for_each(|&(partition, time_ms)| closings.push(partition, time_ms));
        closings
    }

    #[test]
    fn a_silent_partition_holds_every_window_open() {
        assert_eq!(after(&[(0, 100), (0, 900)]).closing_record(1), None);
    }

    #[test]
    fn the_slowest_partition_closes_a_window_once_it_is_the_skew_past_its_end() {
        // The watermark after each record: none, 80, 90, 90, 90, 130, 180.
        let closings = after(&[(0, 100), (1, 110), (0, 200), (1, 50), (0, 120), (1, 150), (1, 300)]);
        let closers = [5, 80, 81, 90, 91, 130, 131, 180].map(|end_ms| closings.closing_record(end_ms).unwrap());
        assert_eq!(closers, [1, 1, 2, 2, 5, 5, 6, 6]);
        assert_eq!(closings.closing_record(181), None);
    }
}
