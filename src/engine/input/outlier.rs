//! Tells a record whose clock is wrong from one that follows a quiet period, when there is no arrival time to go by.
//!
//! A record *jumps* if it is more than a minute plus `max_skew` ahead of its partition. It is an *outlier* if the
//! records after it go on, in order, from where the partition was. After a quiet night they follow the jump instead,
//! and in a file that is unsorted or newest first they are not in order.

use corrflow_dataflows::{Duration, Time};

use super::UNKNOWN;

/// How many of the records after a jump decide about it.
pub(crate) const NEIGHBOURS: usize = 1024;
const MINUTE: Time = 60_000_000;
const DAY: Time = 24 * 60 * MINUTE;
/// A longer jump may be a wrong year, so it counts as a quiet period only if later records follow it.
const FAR: Time = 300 * DAY;
const YEAR: Time = 365 * DAY;
/// The score at which the remaining neighbours are not looked at.
const DECISIVE_SCORE: i32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OutlierDecision {
    /// It is an outlier, whatever follows.
    Certain,
    /// Whether it is one if no more neighbours come.
    Provisional(bool),
}

impl OutlierDecision {
    pub fn is_outlier(self) -> bool {
        self != Self::Provisional(false)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct OutlierRule {
    /// The greatest lead that is no jump.
    pub threshold: Time,
    max_future: Time,
}

impl OutlierRule {
    pub fn new(max_skew: Option<Duration>, max_future: Duration) -> Self {
        let threshold = max_skew.map_or(FAR, |skew| skew.micros().saturating_add(MINUTE));
        Self { threshold, max_future: max_future.micros() }
    }

    /// `level` is the newest time before it that was no outlier.
    #[inline]
    pub fn is_jump(self, level: Time, time: Time) -> bool {
        time > level.saturating_add(self.threshold)
    }

    /// Decides about a jump by the times after it. `level` is [`UNKNOWN`] at the start of a partition.
    pub fn decide(self, level: Time, time: Time, after: &[Time]) -> OutlierDecision {
        let after = &after[..after.len().min(NEIGHBOURS)];
        if level != UNKNOWN {
            return self.score_neighbours(level, time, after);
        }
        let behind: Vec<_> = after.iter().copied().filter(|next| self.is_jump(*next, time)).collect();
        let Some(&level) = behind.first() else { return OutlierDecision::Provisional(false) };
        let [rises, falls] = [i64::lt, i64::gt].map(|is| behind.windows(2).filter(|it| is(&it[0], &it[1])).count());
        let is_newest_first = 4 * rises <= falls && (falls > 0 || time - level <= FAR);
        OutlierDecision::Provisional(!is_newest_first && self.score_neighbours(level, time, after).is_outlier())
    }

    /// Whether a jump so near the end of a file, with so many records `before` and `after` it, is too far to believe.
    pub fn ends_too_far(self, level: Time, time: Time, before: u64, after: usize) -> bool {
        let is_few = after < DECISIVE_SCORE as usize && (before == 0 || (after as u64) < before);
        level != UNKNOWN && time - level > FAR && is_few && !sets_clock(level, time)
    }

    /// The initial level of a file whose first time is `first`, given the sorted first times of all its source's files.
    /// A file that starts decades after the one before it may hold nothing but outliers, so it gets that one's.
    pub fn starting_level(first: Time, firsts: &[Time]) -> Time {
        let earlier = firsts[..firsts.partition_point(|other| *other < first)].last().copied();
        earlier.filter(|earlier| first - earlier > 20 * YEAR).unwrap_or(first)
    }

    /// Each later time that goes on in order from `level` adds to the score, and any other subtracts from it.
    fn score_neighbours(self, level: Time, time: Time, after: &[Time]) -> OutlierDecision {
        if sets_clock(level, time) {
            return OutlierDecision::Provisional(false);
        }
        let lead = time - level;
        // An outlier within `max_future` is not quarantined, so a mistake costs little and less evidence is needed.
        let is_quarantined = lead > self.max_future;
        let (credit, tolerance) = (if is_quarantined { 1 } else { 4 }, self.threshold.max(lead / 16));
        let (mut score, mut first, mut previous, mut in_a_row) = (0, None, level, 0);
        let mut behind = 0;
        for &next in after {
            if !self.is_jump(next, time) || next < level.saturating_sub(tolerance) {
                (score, in_a_row) = (score - 1, 0);
                continue;
            }
            let first = *first.get_or_insert(next);
            behind += 1;
            score += if next < previous.max(first).saturating_sub(tolerance) { -3 * credit } else { credit };
            (previous, in_a_row) = (next, if next - level < lead / 16 { in_a_row + 1 } else { 0 });
            // Stragglers from before a quiet night would not come half way to the morning.
            if score >= DECISIVE_SCORE && (!is_quarantined || next - first >= (time - first) / 2) {
                return OutlierDecision::Certain;
            }
        }
        // One record that is behind, among others that are not, is merely late.
        let is_supported = score > 1 && (behind > 1 || after.len() == 1);
        // No straggler is nearly a year old, so it is enough that the records come back and stay.
        OutlierDecision::Provisional(if lead > FAR { score > 0 || in_a_row >= DECISIVE_SCORE } else { is_supported })
    }
}

/// Whether a jump is from 1970, where a clock starts that has not been set, to the present.
fn sets_clock(level: Time, time: Time) -> bool {
    level.abs() < YEAR && (30 * YEAR..100 * YEAR).contains(&time)
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3600;
    const YEAR: i64 = 365 * 24 * HOUR;
    const FAR: i64 = 129 * YEAR;

    /// The outliers among times in seconds, with a `max_skew` of 5 s and a `max_future` of an hour.
    fn outliers(seconds: impl IntoIterator<Item = i64>) -> Vec<i64> {
        let rule = OutlierRule::new(Some(Duration::from_secs(5)), Duration::from_secs(3600));
        let times: Vec<_> = seconds.into_iter().map(|second| second * 1_000_000).collect();
        let (mut level, mut found) = (UNKNOWN, Vec::new());
        for (index, &time) in times.iter().enumerate() {
            let after = &times[index + 1..];
            let is_outlier = || {
                rule.decide(level, time, after).is_outlier()
                    || rule.ends_too_far(level, time, index as u64, after.len())
            };
            if rule.is_jump(level, time) && is_outlier() {
                found.push(time / 1_000_000);
            } else {
                level = level.max(time);
            }
        }
        found
    }

    #[test]
    fn a_far_record_is_an_outlier_wherever_it_stands() {
        for step in [0, 1, 600, 24 * HOUR] {
            for place in 0..=20 {
                let mut times: Vec<_> = (0..20).map(|number| number * step).collect();
                times.insert(place, FAR);
                assert_eq!(outliers(times), [FAR], "every {step} s, at {place}");
            }
        }
    }

    #[test]
    fn a_wrong_year_is_an_outlier_at_the_end_and_in_a_long_run() {
        assert_eq!(outliers([0, 1, 2, YEAR]), [YEAR]);
        assert_eq!(outliers([0, 1, YEAR, 2]), [YEAR]);
        assert_eq!(outliers((0..5).chain([FAR; 900]).chain(5..20)), [FAR; 900]);
    }

    #[test]
    fn a_clock_that_is_set_after_a_boot_makes_no_outliers() {
        let today = 56 * YEAR..56 * YEAR + 5;
        assert_eq!(outliers((0..10).chain(today.clone())), [0; 0]);
        assert_eq!(outliers((0..10).chain(today).chain(0..30)), [0; 0]);
    }

    #[test]
    fn a_fast_producer_is_found_in_batches_and_as_the_larger_part() {
        for (lead, batch, others) in [(600, 1, 9), (600, 300, 300), (600, 3, 1), (2 * HOUR, 200, 600), (90, 1, 1)] {
            let is_fast = |number: i64| number % (batch + others) >= others && number < 5000;
            let time = |number: i64| number / 50 + if is_fast(number) { lead } else { 0 };
            let fast: Vec<_> = (0..6000).filter(|number| is_fast(*number)).map(time).collect();
            assert_eq!(outliers((0..6000).map(time)), fast, "{lead} s ahead, {batch} to {others}");
        }
    }

    #[test]
    fn the_morning_after_a_quiet_night_has_no_outliers() {
        let (evening, morning) = (0..100, 9 * HOUR..9 * HOUR + 500);
        assert_eq!(outliers(evening.clone().chain(morning.clone())), [0; 0]);
        assert_eq!(outliers(evening.clone().chain([morning.start])), [0; 0]);
        assert_eq!(outliers(evening.clone().chain([morning.start, 100])), [0; 0]);
        // A device wakes up and sends what it had kept.
        assert_eq!(outliers(evening.chain([morning.start]).chain(100..150).chain(morning)), [0; 0]);
        assert_eq!(outliers([0, FAR, FAR + 1]), [0; 0]);
    }

    #[test]
    fn one_late_record_among_sparse_ones_makes_no_outlier() {
        assert_eq!(outliers([10, 40, 65, 75, 50, 150].map(|minute| minute * 60)), [0; 0]);
    }

    #[test]
    fn a_file_that_is_newest_first_has_none() {
        for step in [1, 600, 24 * HOUR] {
            for length in [1, 2, 3, 30, 3000] {
                let older = (0..length).map(|number| -5 * HOUR - number * step);
                assert_eq!(outliers([0].into_iter().chain(older)), [0; 0], "{length}, every {step} s");
            }
        }
        let pages = (0..10).flat_map(|page| (0..200).rev().map(move |number| (page * 200 + number) * 60));
        assert_eq!(outliers(pages), [0; 0]);
    }

    #[test]
    fn an_unsorted_file_has_none() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut times: Vec<_> = (0..2000).map(|_| random.i64(0..3000 * 24 * HOUR)).collect();
            assert_eq!(outliers(times.clone()), [0; 0], "shuffled, seed {seed}");
            times.chunks_mut(20).for_each(<[_]>::sort);
            assert_eq!(outliers(times), [0; 0], "by customer, seed {seed}");
        }
    }
}
