//! Decides when to take a checkpoint: at an interval of wall time, and sooner while the input moves more than twice as
//! fast as the wall clock, so that a crash during a backfill repeats little.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration as Elapsed, Instant};

use corrflow_dataflows::{Duration, MINUS_INFINITY, Time};

use crate::plan::{MANY_SCOPES, Plan};

const LONGEST_DEFAULT: Duration = Duration::from_secs(60);
/// A checkpoint costs something for each scope, so one short window among thousands must not set the pace.
const LEAST_DEFAULT_FOR_MANY: Duration = Duration::from_secs(10);
const LEAST_WHILE_CATCHING_UP: Elapsed = Elapsed::from_secs(1);

pub(crate) struct Schedule {
    interval: Elapsed,
    shortest_window: Option<Duration>,
    last: Instant,
    /// How far the input had come at the last checkpoint, or when it was first seen to move.
    reached: Time,
    is_brought_forward: bool,
    /// Set while a checkpoint is being written, so that slow storage spaces them out.
    writing: Arc<AtomicBool>,
}

impl Schedule {
    pub fn new(plan: &Plan, writing: Arc<AtomicBool>) -> Self {
        let shortest_window = plan.scopes.iter().filter_map(|scope| scope.operator.declaration().windows.width()).min();
        let least = if plan.scopes.len() > MANY_SCOPES { LEAST_DEFAULT_FOR_MANY } else { Duration::ZERO };
        let by_default = shortest_window.map_or(LONGEST_DEFAULT, |window| window.clamp(least, LONGEST_DEFAULT));
        let interval = plan.checkpoint_interval.unwrap_or(by_default).into();
        let last = Instant::now();
        Self { interval, shortest_window, last, reached: MINUS_INFINITY, is_brought_forward: false, writing }
    }

    /// Makes the next one due as soon as the last is written.
    pub fn bring_forward(&mut self) {
        self.is_brought_forward = true;
    }

    /// Whether one is due, now that the input has `reached` this time.
    pub fn is_due(&mut self, reached: Time) -> bool {
        if self.reached == MINUS_INFINITY {
            self.reached = reached;
        }
        let (moved, elapsed) = (reached.saturating_sub(self.reached), self.last.elapsed());
        let is_catching_up = moved / 2 > elapsed.as_micros() as Time;
        let moved_on = is_catching_up && self.shortest_window.is_some_and(|window| moved >= window.micros());
        let wait = if moved_on { self.interval.min(LEAST_WHILE_CATCHING_UP) } else { self.interval };
        (elapsed >= wait || self.is_brought_forward) && !self.writing.load(Ordering::Acquire)
    }

    /// Notes that a checkpoint is being taken, after waiting until the one before is written. That wait holds back the
    /// input when memory calls for checkpoints faster than they can be written.
    pub fn taken(&mut self, reached: Time) {
        while self.writing.load(Ordering::Acquire) {
            std::thread::sleep(Elapsed::from_millis(2));
        }
        (self.last, self.reached, self.is_brought_forward) = (Instant::now(), reached, false);
        self.writing.store(true, Ordering::Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_of_input_brings_a_checkpoint_forward_only_while_catching_up() {
        let is_due = |wall_seconds, input_seconds: i64| {
            let (interval, shortest_window) = (Elapsed::from_secs(3600), Some(Duration::from_secs(30)));
            let last = Instant::now() - Elapsed::from_secs(wall_seconds);
            let writing = Arc::default();
            let mut schedule =
                Schedule { interval, shortest_window, last, reached: 0, is_brought_forward: false, writing };
            schedule.is_due(input_seconds * 1_000_000)
        };
        assert_eq!([is_due(2, 600), is_due(2, 29), is_due(31, 31)], [true, false, false]);
    }
}
