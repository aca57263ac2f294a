//! Generates a live partition's watermark from its records' times.
//!
//! A record with a wrong clock must not move the watermark, so a jump ahead waits until the records after it confirm or
//! contradict it. In a backlog the wall clock says nothing about when a record came, so even a small lead counts only
//! as far as most records around it have come. All this depends on timing, so the manifest records the outcome.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use corrflow_dataflows::{MINUS_INFINITY, Time};

use crate::engine::input::{NEIGHBOURS, OutlierDecision, OutlierRule};

/// The least and the most time that a jump waits for more records once its partition is caught up.
const PATIENCE: RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(30);
/// The least time after an outlier, as there are likely to be more.
const PATIENCE_AFTER_OUTLIER: Duration = Duration::from_secs(10);
/// In a slow partition, a jump waits for as long as the last so many arrivals took.
const ARRIVALS: usize = 8;
/// Fewer records than this do not show where a backlog stands.
const LEAST_SAMPLE: usize = 16;

/// It is given only the times of usable records. The caller keeps the result from passing the wall clock.
pub(super) struct WatermarkGenerator {
    outliers: OutlierRule,
    max_skew: Time,
    /// The newest time polled that is known to be no outlier.
    level: Time,
    /// Each time from the first undecided jump on, and when it was polled.
    undecided: VecDeque<Time>,
    polled_at: VecDeque<Instant>,
    /// The last times that were polled, unless they were trusted.
    recent: VecDeque<Time>,
    arrivals: VecDeque<Instant>,
    has_had_outlier: bool,
    /// The wall clock at the last poll.
    clock: Time,
}

impl WatermarkGenerator {
    pub fn new(outliers: OutlierRule, max_skew: Time, level: Time) -> Self {
        let (undecided, polled_at, recent, arrivals) = Default::default();
        let clock = MINUS_INFINITY;
        Self { outliers, max_skew, level, undecided, polled_at, recent, arrivals, has_had_outlier: false, clock }
    }

    /// The newest time polled that is not known to be an outlier.
    pub fn reach(&self) -> Time {
        self.undecided.iter().copied().fold(self.level, Time::max)
    }

    /// Takes the newest time of some records that need no judging.
    pub fn trust(&mut self, newest: Time) {
        self.level = self.level.max(newest);
    }

    /// Takes the times that were polled `at` the clock reading `now`, after so much `silence`.
    pub fn observe(&mut self, times: &[Time], at: Instant, now: Time, silence: Time) {
        self.clock = now;
        let expected = if self.level == MINUS_INFINITY { now } else { self.level.saturating_add(silence) };
        if let Some(&first) = times.first().filter(|_| self.undecided.is_empty())
            && first.abs_diff(expected) <= self.outliers.threshold.unsigned_abs()
        {
            self.level = self.level.max(first);
        }
        for &time in times {
            if self.undecided.is_empty() && !self.outliers.is_jump(self.level, time) {
                self.level = self.level.max(time);
            } else {
                self.undecided.push_back(time);
            }
        }
        self.polled_at.resize(self.undecided.len(), at);
        let last = &times[times.len().saturating_sub(NEIGHBOURS)..];
        self.recent.drain(..(self.recent.len() + last.len()).saturating_sub(NEIGHBOURS));
        self.recent.extend(last);
        self.arrivals.extend(times.first().map(|_| at));
        self.arrivals.drain(..self.arrivals.len().saturating_sub(ARRIVALS));
    }

    fn patience(&self) -> Duration {
        let pace = self.arrivals.get(ARRIVALS - 1).map(|last| *last - self.arrivals[0]).unwrap_or_default();
        let least = if self.has_had_outlier { PATIENCE_AFTER_OUTLIER } else { *PATIENCE.start() };
        pace.clamp(least, *PATIENCE.end())
    }

    /// Decides the open jumps as at the end of a file, unless the partition is slow or has had an outlier.
    pub fn conclude(&mut self) {
        self.decide(Some(Instant::now() + *PATIENCE.start()).filter(|_| self.patience() == *PATIENCE.start()));
    }

    /// Decides each jump that has enough records after it, or that has waited long enough by `caught_up_at`.
    pub fn decide(&mut self, caught_up_at: Option<Instant>) {
        let (mut patience, times, mut decided) = (self.patience(), self.undecided.make_contiguous(), 0);
        while let Some((&time, after)) = times[decided..].split_first() {
            let mut is_outlier = false;
            if self.outliers.is_jump(self.level, time) {
                let decision = self.outliers.decide(self.level, time, after);
                let waited = caught_up_at.and_then(|at| at.checked_duration_since(self.polled_at[decided]));
                // Otherwise every run on old records would begin with a wait.
                let is_plain_start = self.level == MINUS_INFINITY
                    && waited.is_some()
                    && after.iter().min().is_some_and(|least| !self.outliers.is_jump(*least, time));
                // Silence cannot explain a jump into the future, so that needs records which agree, or the longest
                // wait.
                let needed = if self.outliers.is_jump(self.clock, time) { *PATIENCE.end() } else { patience };
                let is_complete = after.len() >= NEIGHBOURS || waited >= Some(needed) || is_plain_start;
                if decision != OutlierDecision::Certain && !is_complete {
                    break;
                }
                is_outlier = decision.is_outlier();
                if is_outlier {
                    self.has_had_outlier = true;
                    patience = patience.max(PATIENCE_AFTER_OUTLIER);
                }
            }
            self.level = if is_outlier { self.level } else { self.level.max(time) };
            decided += 1;
        }
        self.undecided.drain(..decided);
        self.polled_at.drain(..decided);
    }

    /// How far the watermark plus `max_skew`, now at `newest`, may go with these times `waiting` for a later tick.
    /// Unless it is known that the partition `is_caught_up`, more are yet to be polled.
    pub fn limit(&self, newest: Time, waiting: impl Iterator<Item = Time>, is_caught_up: bool) -> Time {
        if self.recent.is_empty() {
            return self.level;
        }
        // What is far too late already must not hold the others back.
        let can_count = |time: &Time| !self.outliers.is_jump(*time, newest);
        let lower_quartile = |mut times: Vec<Time>, least: usize| {
            let index = times.len() / 4;
            (times.len() >= least).then(|| times.select_nth_unstable(index).1.saturating_add(self.max_skew))
        };
        let waiting = lower_quartile(waiting.take(NEIGHBOURS).filter(can_count).collect(), 1);
        let unread = (!is_caught_up).then(|| {
            lower_quartile(self.recent.iter().copied().filter(can_count).collect(), LEAST_SAMPLE).unwrap_or(newest)
        });
        waiting.into_iter().chain(unread).fold(self.level, Time::min)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Time = 1_000_000;
    const NOW: Time = 1_000_000 * SECOND;

    fn generator(level: Time) -> WatermarkGenerator {
        let hour = corrflow_dataflows::Duration::from_secs(3600);
        WatermarkGenerator::new(OutlierRule::new(Some(corrflow_dataflows::Duration::ZERO), hour), 0, level)
    }

    #[test]
    fn a_jump_at_the_end_is_believed_only_if_nothing_contradicts_it_for_a_while() {
        for (next, level) in [(&[][..], 600 * SECOND), (&[SECOND, 2 * SECOND], 2 * SECOND)] {
            let (mut generator, start) = (generator(0), Instant::now());
            generator.observe(&[600 * SECOND], start, NOW, 0);
            generator.decide(Some(start + *PATIENCE.start() / 2));
            assert_eq!(generator.level, 0);
            generator.observe(next, start + *PATIENCE.start() / 2, NOW, 0);
            generator.decide(Some(start + *PATIENCE.start()));
            assert_eq!(generator.level, level);
        }
    }

    #[test]
    fn a_jump_waits_longer_in_a_partition_that_is_slow_or_has_had_an_outlier() {
        let start = Instant::now();
        let at = |second: u64| start + Duration::from_secs(second);
        let (mut slow, mut after_outlier) = (generator(0), generator(0));
        (1..=8).for_each(|second| slow.observe(&[0], at(2 * second), NOW, 0));
        after_outlier.observe(&[600 * SECOND, 0, 0], at(0), NOW, 0);
        for generator in [&mut slow, &mut after_outlier] {
            generator.decide(Some(at(17)));
            generator.observe(&[600 * SECOND], at(18), NOW, 0);
            generator.decide(Some(at(27)));
            generator.conclude();
            assert_eq!(generator.level, 0);
            generator.decide(Some(at(32)));
            assert_eq!(generator.level, 600 * SECOND);
        }
    }

    #[test]
    fn a_jump_into_the_future_waits_longest() {
        let (mut generator, start) = (generator(NOW - 60 * SECOND), Instant::now());
        generator.observe(&[NOW + 600 * SECOND], start, NOW, 0);
        generator.decide(Some(start + *PATIENCE.end() / 2));
        assert_eq!(generator.level, NOW - 60 * SECOND);
        generator.decide(Some(start + *PATIENCE.end()));
        assert_eq!(generator.level, NOW + 600 * SECOND);
    }

    #[test]
    fn a_jump_that_silence_explains_is_believed_at_once() {
        let mut generator = generator(0);
        generator.observe(&[600 * SECOND], Instant::now(), NOW, 590 * SECOND);
        assert_eq!(generator.level, 600 * SECOND);
    }

    #[test]
    fn a_small_lead_counts_only_once_the_backlog_is_read() {
        let mut generator = generator(0);
        let times: Vec<_> = (0..1000).map(|number| if number == 500 { 25 * SECOND } else { number * 1000 }).collect();
        generator.observe(&times, Instant::now(), NOW, 0);
        assert_eq!(generator.limit(0, std::iter::empty(), false), 250_000);
        assert_eq!(generator.limit(0, times[600..].iter().copied(), true), 700_000);
        assert_eq!(generator.limit(0, std::iter::empty(), true), 25 * SECOND);
    }
}
