//! How long events are kept one by one. Time is cut into *slices*, and a slice's events expire or are folded together.

use crate::event::{Duration, INFINITY, MINUS_INFINITY, Time};
use crate::module::Declaration;
use crate::window::{Window, WindowLayout, Windows};

pub(crate) enum Retention {
    /// Each tumbling window is a slice.
    Windows(Windows),
    Slices(Slices),
    /// Events are gone when their tick ends.
    OpenTick,
    /// Events are folded at once.
    None,
}

impl Retention {
    pub fn new(declaration: &Declaration, lateness: Duration) -> Self {
        match declaration.windows.layout() {
            WindowLayout::Global => Self::None,
            WindowLayout::Instants(instants) if instants.are_final => Self::OpenTick,
            WindowLayout::Tumbling { .. } if !declaration.follows_pattern() => {
                Self::Windows(declaration.windows.clone())
            }
            _ => Self::Slices(Slices::new(&declaration.windows, lateness)),
        }
    }

    pub fn slice_of(&self, time: Time) -> Option<Window> {
        match self {
            Self::Windows(windows) => Some(windows.first_window(time)),
            Self::Slices(slices) => Some(slices.of(time)),
            Self::OpenTick => Some(Window::GLOBAL),
            Self::None => None,
        }
    }

    /// Events before this are no longer kept one by one, once results due by `settled` are final.
    pub fn horizon(&self, settled: Time) -> Time {
        match self {
            Self::Windows(windows) => windows.late_before(settled),
            Self::Slices(slices) => slices.horizon(settled),
            Self::None if settled == MINUS_INFINITY => settled,
            Self::OpenTick | Self::None => INFINITY,
        }
    }

    /// The same for a checkpoint. One that is taken before there is a watermark may be inside the first tick.
    pub fn stored_horizon(&self, settled: Time) -> Time {
        if settled == MINUS_INFINITY { settled } else { self.horizon(settled) }
    }

    /// An event is before the horizon once results due this long after it are final.
    pub fn longest(&self) -> Time {
        match self {
            Self::Windows(windows) => windows.longest(),
            Self::Slices(slices) => slices.reach + slices.width.micros(),
            Self::OpenTick | Self::None => 0,
        }
    }

    /// Every finite horizon is a multiple of this.
    pub fn grain(&self) -> Time {
        match self {
            Self::Windows(Windows::Tumbling(width)) | Self::Slices(Slices { width, .. }) => width.micros(),
            Self::Windows(Windows::Calendar(_)) => Duration::from_secs(1).micros(),
            _ => 1,
        }
    }

    /// The next value of `settled` at which the horizon moves on.
    pub fn moves_at(&self, settled: Time) -> Option<Time> {
        match (self, settled) {
            (_, MINUS_INFINITY) => Some(MINUS_INFINITY + 1),
            (_, INFINITY) | (Self::OpenTick | Self::None, _) => None,
            (Self::Windows(windows), _) => Some(windows.first_end(settled)),
            (Self::Slices(slices), _) => Some(slices.passed_at(slices.horizon(settled))),
        }
    }

    /// How long after its due time is settled a retracted correlation can still come back. A match can while its window
    /// lasts, and a session that has grown reports that at its next sweep.
    pub fn grace(&self, declaration: &Declaration) -> Time {
        match (self, declaration.within()) {
            (_, Some(within)) => within,
            (Self::Slices(slices), _) if declaration.windows.is_session() => slices.width.micros(),
            _ => 0,
        }
    }
}

/// Slices of equal width, for windows that cannot serve as slices.
#[derive(Clone, Copy)]
pub(crate) struct Slices {
    width: Duration,
    /// How long an event is needed after results due at its own time are final.
    reach: Time,
}

impl Slices {
    pub fn new(windows: &Windows, lateness: Duration) -> Self {
        let window = windows.width().unwrap_or_default().micros();
        // A quarter of an event's life: that bounds both what is kept too long and how often an entity is swept.
        let least = if let WindowLayout::Instants(instants) = windows.layout() { instants.slice.micros() } else { 1 };
        let width = Duration::from_micros(((window + lateness.micros()) / 4).max(least));
        Self { width, reach: if windows.is_session() { 0 } else { window } }
    }

    pub fn of(self, time: Time) -> Window {
        Window::aligned(time, self.width)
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
