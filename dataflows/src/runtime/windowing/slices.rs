//! Equal time slices, for windows that do not tile time themselves. A slice's events expire or are folded together.

use crate::event::{Duration, INFINITY, MINUS_INFINITY, Time};
use crate::window::{Window, Windows, aligned};

#[derive(Clone, Copy)]
pub(super) struct Slices {
    pub width: Duration,
    /// How long an event is needed after results due at its own time are final.
    reach: Time,
}

impl Slices {
    pub fn new(windows: &Windows, lateness: Duration) -> Self {
        let window = windows.width().unwrap_or_default().micros();
        // A quarter of an event's life: that bounds both what is kept too long and how often an entity is swept.
        let width = Duration::from_micros(((window + lateness.micros()) / 4).max(1));
        Self { width, reach: if matches!(windows, Windows::Session(_)) { 0 } else { window } }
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
