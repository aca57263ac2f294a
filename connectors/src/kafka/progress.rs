//! When a reader last had everything that a partition held.
//!
//! An empty poll proves nothing: the fetch may be slow, or the broker down. A probe that started at time T and found
//! the end E does: once the reader is at E, it has every record that was readable before T.

use std::collections::VecDeque;
use std::time::Instant;

/// The most probes remembered for a partition that is left unread.
const MAX_AHEAD: usize = 1024;

/// How far a reader is with one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The start of the latest probe whose end offset has been reached. It stands still while the broker is away.
    pub caught_up_at: Option<Instant>,
    /// Whether the latest probe's end is still ahead. Also true until the first probe has answered.
    pub behind: bool,
    /// The number of offsets up to that end, markers and aborted records included.
    pub lag: u64,
    /// Whether records lay beyond that end, which are not readable until a transaction has ended.
    pub in_transaction: bool,
}

impl Progress {
    pub(super) const UNKNOWN: Self = Self { caught_up_at: None, behind: true, lag: 0, in_transaction: false };
}

/// The probes of one partition.
#[derive(Default)]
pub(super) struct EndOffsets {
    /// Start and end offset of those not yet reached, oldest first.
    ahead: VecDeque<(Instant, u64)>,
    caught_up_at: Option<Instant>,
    pub in_transaction: bool,
}

impl EndOffsets {
    pub fn record(&mut self, started: Instant, end: u64) {
        // Forgetting a probe is safe: it can only delay `caught_up_at`.
        while self.ahead.len() >= MAX_AHEAD || self.ahead.back().is_some_and(|&(_, earlier)| earlier >= end) {
            self.ahead.pop_back();
        }
        self.ahead.push_back((started, end));
    }

    /// The progress of a reader that has everything before `position`.
    pub fn progress(&mut self, position: u64) -> Progress {
        while let Some(&(started, _)) = self.ahead.front().filter(|&&(_, end)| end <= position) {
            self.caught_up_at = Some(started);
            self.ahead.pop_front();
        }
        let lag = self.ahead.back().map_or(0, |&(_, end)| end - position);
        let Self { caught_up_at, in_transaction, .. } = *self;
        Progress { caught_up_at, behind: lag > 0 || caught_up_at.is_none(), lag, in_transaction }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_reader_that_always_trails_is_caught_up_to_earlier_probes() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut ends = EndOffsets::default();
        assert_eq!(ends.progress(0), Progress::UNKNOWN);

        for (second, end) in [(1, 10), (2, 10), (3, 20)] {
            ends.record(at(second), end);
        }
        let progress = |caught_up_at, behind, lag| Progress { caught_up_at, behind, lag, in_transaction: false };
        assert_eq!(ends.progress(9), progress(None, true, 11));
        assert_eq!(ends.progress(15), progress(Some(at(2)), true, 5));
        assert_eq!(ends.progress(25), progress(Some(at(3)), false, 0));
    }

    #[test]
    fn an_unread_partition_keeps_a_bounded_history_with_the_latest_end() {
        let mut ends = EndOffsets::default();
        (1..=5000).for_each(|end| ends.record(Instant::now(), end));
        assert_eq!((ends.ahead.len(), ends.progress(0).lag), (MAX_AHEAD, 5000));
    }
}
