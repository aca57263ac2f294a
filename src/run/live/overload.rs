//! Detects overload on the leader: when to take the next step of `[overload]`, and when to undo the last.
//!
//! A step is taken when the run is too far behind and the backlog has still grown for a whole `patience`. A backlog
//! that shrinks is being caught up with, however old it is, so a backfill is no overload.

use std::time::{Duration, Instant};

use crate::engine::governor::Lag;
use crate::plan::{Plan, Step};

pub(super) struct OverloadDetector {
    pub step: Step,
    /// The steps that would change anything, in order.
    steps: Vec<Step>,
    patience: Duration,
    /// `None` is no limit.
    max_lag: Option<Duration>,
    /// When it last judged, the backlog then, and the greatest lag since.
    judged: Option<(Instant, u64)>,
    worst: Duration,
}

impl OverloadDetector {
    /// `retention` is the shortest among the topics that are read. With `backfill` the only step is backpressure.
    pub fn new(plan: &Plan, retention: Option<Duration>, backfill: bool) -> Self {
        let rules = &plan.overload;
        let is_useful =
            |step: &Step| *step <= Step::Backpressure || plan.scopes.iter().any(|it| rules.touches(*step, it));
        let max_lag =
            rules.max_lag.map(Duration::from).or(retention.map(|retention| retention / 2)).filter(|_| !backfill);
        let (steps, patience) = (Step::ALL.into_iter().filter(is_useful).collect(), rules.patience.into());
        Self { step: Step::None, steps, patience, max_lag, judged: None, worst: Duration::ZERO }
    }

    /// Goes on from an earlier run's step, or from the nearest below it that this pipeline takes.
    pub fn resume_at(&mut self, step: Step) {
        self.step = self.steps.iter().copied().rfind(|it| *it <= step).unwrap_or_default();
    }

    /// Moves `step` if that is due. Says whether to skip input now, which the last step does each time it is taken.
    pub fn judge(&mut self, lag: Lag, now: Instant) -> bool {
        let age = Duration::from_micros(lag.micros.unsigned_abs());
        self.worst = self.worst.max(age);
        let (since, backlog) = *self.judged.get_or_insert((now, u64::MAX));
        if now - since < self.patience {
            return false;
        }
        self.judged = Some((now, lag.backlog));
        // Backpressure loses nothing, so it is reported sooner than any step that does.
        let limit = |step| match step <= Step::Backpressure {
            true => Some(self.max_lag.map_or(self.patience, |max_lag| max_lag.min(self.patience))),
            false => self.max_lag,
        };
        let (worst, before) = (std::mem::take(&mut self.worst), self.step);
        let next = self.steps.iter().copied().find(|step| *step > before).unwrap_or(before);
        if lag.backlog > backlog && limit(next).is_some_and(|limit| age > limit) {
            self.step = next;
            return next == Step::ShedInput;
        } else if limit(before).is_none_or(|limit| worst < limit / 2) {
            self.step = self.steps.iter().copied().rfind(|step| *step < before).unwrap_or(before);
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detector(steps: &[Step], patience: Duration, max_lag: Option<Duration>) -> OverloadDetector {
        let steps = steps.to_vec();
        OverloadDetector { step: Step::None, steps, patience, max_lag, judged: None, worst: Duration::ZERO }
    }

    /// The step after each of these lags and backlogs, which are ten seconds apart.
    fn steps(max_lag: Option<u64>, readings: &[(i64, u64)]) -> Vec<usize> {
        let (patience, start, max_lag) = (Duration::from_secs(10), Instant::now(), max_lag.map(Duration::from_secs));
        let mut overload = detector(&Step::ALL, patience, max_lag);
        let judge = |(turn, &(seconds, backlog)): (u32, &(i64, u64))| {
            overload.judge(Lag { micros: seconds * 1_000_000, backlog }, start + patience * turn);
            overload.step as usize
        };
        (0..).zip(readings).map(judge).collect()
    }

    #[test]
    fn steps_go_up_one_by_one_and_come_down_only_well_below_the_limit() {
        let rising = (0..10).map(|turn| (turn * 15, turn as u64));
        let readings: Vec<_> =
            rising.chain([(70, 5), (40, 4), (20, 3), (20, 2), (20, 2), (20, 2), (20, 1), (1, 0)]).collect();
        assert_eq!(steps(Some(60), &readings), [0, 0, 1, 1, 1, 2, 3, 4, 5, 5, 5, 5, 4, 3, 2, 1, 1, 0]);
    }

    #[test]
    fn a_restart_leaves_a_step_that_is_no_longer_taken() {
        let mut overload = detector(&[Step::None, Step::Backpressure], Duration::ZERO, Some(Duration::ZERO));
        overload.resume_at(Step::ShedInput);
        assert!((1..5).all(|backlog| !overload.judge(Lag { micros: 1, backlog }, Instant::now())));
        assert_eq!(overload.step, Step::Backpressure);
    }

    #[test]
    fn a_backlog_that_shrinks_is_no_overload_however_old() {
        let readings: Vec<_> = (0..20).map(|turn| (turn * 100, 1000 - turn as u64)).collect();
        assert_eq!(steps(Some(60), &readings), [0; 20]);
    }

    #[test]
    fn without_a_limit_there_is_only_backpressure() {
        let readings: Vec<_> = (0..20).map(|turn| (turn * 100, turn as u64)).collect();
        assert_eq!(steps(None, &readings).into_iter().max(), Some(1));
    }
}
