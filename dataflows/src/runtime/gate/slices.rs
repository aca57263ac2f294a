//! Equal time slices, for windows that do not tile time themselves. A slice's events expire or are folded together.

use crate::time::{Duration, INFINITY, MINUS_INFINITY, Time};
use crate::windows::{Window, Windows, aligned};

#[derive(Clone, Copy)]
pub(super) struct Slices {
    pub width: Duration,
    /// How long an event is kept after results due at its own time are final. A session could fold its events sooner,
    /// but by then most are final themselves, and need no folding.
    reach: Time,
}

impl Slices {
    pub fn new(windows: &Windows, lateness: Duration) -> Self {
        let reach = windows.width().unwrap_or_default().micros();
        // A quarter of an event's life: that bounds both what is kept too long and how often an entity is swept.
        Self { width: Duration::from_micros(((reach + lateness.micros()) / 4).max(1)), reach }
    }

    pub fn of(self, time: Time) -> Window {
        aligned(time, self.width)
    }

    pub fn horizon(self, settled: Time) -> Time {
        match settled {
            MINUS_INFINITY | INFINITY => settled,
            _ => self.of(settled - self.reach).start,
        }
    }

    /// The least value of `settled` whose horizon is past `time`.
    pub fn passed_at(self, time: Time) -> Time {
        self.of(time).end + self.reach
    }
}
