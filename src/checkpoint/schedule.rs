//! When to take a checkpoint: by wall time, and sooner while the input moves faster than the clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration as Elapsed, Instant};

use corrflow_dataflows::{Duration, MINUS_INFINITY, Time};

use crate::plan::Plan;

const LONGEST_DEFAULT: Duration = Duration::from_secs(60);
const LEAST_WHILE_CATCHING_UP: Elapsed = Elapsed::from_secs(1);

pub(crate) struct Schedule {
    interval: Elapsed,
    shortest_window: Option<Duration>,
    last: Instant,
    /// How far the input had come at the last checkpoint, or when it was first seen to move.
    reached: Time,
    /// Set while a checkpoint is being written, so that slow storage spaces them out.
    writing: Arc<AtomicBool>,
}

impl Schedule {
    pub fn new(plan: &Plan, writing: Arc<AtomicBool>) -> Self {
        let shortest_window = plan.scopes.iter().filter_map(|scope| scope.operator.declaration().windows.width()).min();
        let by_default = shortest_window.map_or(LONGEST_DEFAULT, |window| window.min(LONGEST_DEFAULT));
        let interval = plan.checkpoint_interval.unwrap_or(by_default).into();
        Self { interval, shortest_window, last: Instant::now(), reached: MINUS_INFINITY, writing }
    }

    /// Whether one is due, now that the input has `reached` this time.
    pub fn is_due(&mut self, reached: Time) -> bool {
        if self.reached == MINUS_INFINITY {
            self.reached = reached;
        }
        let moved_on =
            self.shortest_window.is_some_and(|window| reached.saturating_sub(self.reached) >= window.micros());
        let wait = if moved_on { self.interval.min(LEAST_WHILE_CATCHING_UP) } else { self.interval };
        self.last.elapsed() >= wait && !self.writing.load(Ordering::Acquire)
    }

    pub fn taken(&mut self, reached: Time) {
        (self.last, self.reached) = (Instant::now(), reached);
        self.writing.store(true, Ordering::Release);
    }
}
