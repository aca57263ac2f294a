//! The kinds of window: which windows hold an event, and when the event is too late for them.
//!
//! Each kind is one file, with a [`WindowKind`] for its arithmetic and a [`WindowForm`] for its pipeline keys. The rest
//! of corrflow asks only those two.

mod around;
mod calendar;
mod form;
mod global;
mod instants;
mod rolling;
mod session;
mod sliding;
mod tumbling;

use std::fmt::Debug;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::event::{Duration, INFINITY, MINUS_INFINITY, Time};
use calendar::Calendar;
use form::WindowForm;

pub(crate) use instants::Instants;

/// The tables that a pipeline's `window` can be. They are tried in this order.
const FORMS: &[WindowForm] = &[tumbling::FORM, sliding::FORM, rolling::FORM, session::FORM, around::FORM];

/// The times from `start` up to, but not including, `end`. Windows sort by their end, the order in which they close.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Window {
    /// The first time after the window.
    pub end: Time,
    /// The first time in the window.
    pub start: Time,
}

impl Window {
    /// All of time.
    pub const GLOBAL: Self = Self { start: MINUS_INFINITY, end: INFINITY };

    /// The window of this width, aligned to the epoch, that holds `time`.
    pub(crate) fn aligned(time: Time, width: Duration) -> Self {
        let start = time - time.rem_euclid(width.micros());
        Self { start, end: start + width.micros() }
    }

    /// The microsecond from `time`.
    pub(crate) fn instant(time: Time) -> Self {
        Self { start: time, end: time + 1 }
    }

    /// The window of this width whose last instant is `time`.
    pub(crate) fn trailing(time: Time, width: Time) -> Self {
        Self { start: time - width + 1, end: time + 1 }
    }

    /// Whether `time` is in the window.
    pub fn holds(self, time: Time) -> bool {
        self.start <= time && time < self.end
    }
}

/// How windows lie in time, which decides the buffer that holds their events.
#[derive(Clone, Copy)]
pub enum WindowLayout {
    /// Each time is in exactly one window, whatever the events. Where widths differ, this is the usual longest.
    Tumbling { width: Duration },
    /// Windows have one width and may overlap.
    Overlapping { width: Duration },
    /// Windows grow and merge with their events.
    Sessions { gap: Duration },
    /// A window of this width is tested at each event, and those that match and overlap are one.
    Bursts { width: Duration },
    /// One window that never closes.
    Global,
    /// Each event has a pane of its own.
    Instants(Instants),
}

/// Finds the time of an entity's first event from some time on, of one role or of any.
pub(crate) type FirstEvent<'a> = &'a dyn Fn(Time, Option<usize>) -> Option<Time>;

/// The arithmetic of one kind of window. Its `Debug` form must show all its settings, as kinds are compared by that.
pub trait WindowKind: Debug + Send + Sync {
    /// How its windows lie.
    fn layout(&self) -> WindowLayout;

    /// The earliest window that an event at `time` can change. Where bounds depend on events, that is just its instant.
    fn first_window(&self, time: Time) -> Window {
        Window::instant(time)
    }

    /// The earliest time whose first window ends after `settled`.
    fn late_before(&self, settled: Time) -> Time {
        self.first_window(settled).start
    }

    /// For [`WindowLayout::Overlapping`]: an entity's first window that ends after `time`.
    fn next_window(&self, _time: Time, _first_event: FirstEvent<'_>) -> Option<Window> {
        None
    }
}

/// How an entity's events are grouped in time. It deserializes from a pipeline's `window` key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Windows {
    /// Back to back, aligned to the Unix epoch.
    Tumbling(Duration),
    /// The days, weeks or months of a zone.
    Calendar(Calendar),
    /// Overlapping, starting at the multiples of `every`.
    Sliding {
        /// The length of each window.
        width: Duration,
        /// The distance between their starts.
        every: Duration,
    },
    /// Events less than this gap apart share a window, from the first to the last plus the gap.
    Session(Duration),
    /// One window around each time of an event of the first role.
    Around {
        /// How far it reaches back.
        before: Duration,
        /// How far it reaches on; at least a microsecond.
        after: Duration,
    },
    /// One window for all time.
    Global,
    /// A kind that modules have no need to name, and that therefore has no variant.
    #[doc(hidden)]
    Other(Arc<dyn WindowKind>),
}

impl PartialEq for dyn WindowKind {
    fn eq(&self, other: &Self) -> bool {
        format!("{self:?}") == format!("{other:?}")
    }
}

impl Eq for dyn WindowKind {}

impl Windows {
    /// Asks its kind. Once this is inlined, only `Other` makes a dynamic call.
    #[inline(always)]
    fn ask<R>(&self, question: impl FnOnce(&dyn WindowKind) -> R) -> R {
        match *self {
            Self::Tumbling(width) => question(&tumbling::Tumbling { width }),
            Self::Calendar(ref calendar) => question(calendar),
            Self::Sliding { width, every } => question(&sliding::Sliding { width, every }),
            Self::Session(gap) => question(&session::Session { gap }),
            Self::Around { before, after } => question(&around::Around { before, after }),
            Self::Global => question(&global::Global),
            Self::Other(ref kind) => question(&**kind),
        }
    }

    /// The length of one window, or a session's gap. A month counts as 31 days, and a global window has none, nor
    /// has that of a single event.
    pub fn width(&self) -> Option<Duration> {
        match self.layout() {
            WindowLayout::Tumbling { width } | WindowLayout::Overlapping { width } => Some(width),
            WindowLayout::Sessions { gap: width } | WindowLayout::Bursts { width } => Some(width),
            WindowLayout::Global | WindowLayout::Instants(_) => None,
        }
    }

    /// A bound on the length of a window, unless it can grow. A day or a month can be longer than usual.
    pub(crate) fn longest(&self) -> Time {
        let is_uneven = self.is_tumbling() && !matches!(self, Self::Tumbling(_));
        self.width().unwrap_or_default().micros() * if is_uneven { 2 } else { 1 }
    }

    pub(crate) fn layout(&self) -> WindowLayout {
        self.ask(|kind| kind.layout())
    }

    /// Whether each time is in exactly one window, whatever the events.
    #[doc(hidden)]
    pub fn is_tumbling(&self) -> bool {
        matches!(self.layout(), WindowLayout::Tumbling { .. })
    }

    /// Whether windows grow and merge with their events.
    #[doc(hidden)]
    pub fn is_session(&self) -> bool {
        matches!(self.layout(), WindowLayout::Sessions { .. })
    }

    /// The width, if they are rolling windows.
    #[doc(hidden)]
    pub fn rolling_width(&self) -> Option<Duration> {
        if let WindowLayout::Bursts { width } = self.layout() { Some(width) } else { None }
    }

    /// Whether a window can grow without limit, and so must fold its old events.
    #[doc(hidden)]
    pub fn is_unbounded(&self) -> bool {
        matches!(self.layout(), WindowLayout::Sessions { .. } | WindowLayout::Bursts { .. } | WindowLayout::Global)
    }

    /// Whether each event is judged by itself, in the microsecond at which it happened.
    #[doc(hidden)]
    pub fn are_instants(&self) -> bool {
        matches!(self.layout(), WindowLayout::Instants(_))
    }

    /// Whether an event's result is final in the tick in which it arrives, whatever the watermarks.
    #[doc(hidden)]
    pub fn are_final_on_arrival(&self) -> bool {
        matches!(self.layout(), WindowLayout::Instants(Instants { are_final: true, .. }))
    }

    /// Whether an event can be too late before the input has ended.
    #[doc(hidden)]
    pub fn have_late_events(&self) -> bool {
        *self != Self::Global && !self.are_final_on_arrival()
    }

    /// Events before this time are too late once results due at `settled` are final: one could change such a result.
    #[doc(hidden)]
    pub fn late_before(&self, settled: Time) -> Time {
        match settled {
            MINUS_INFINITY | INFINITY => settled,
            _ => self.ask(|kind| kind.late_before(settled)),
        }
    }

    /// The end of the first result that an event at `time` can change.
    #[doc(hidden)]
    pub fn first_end(&self, time: Time) -> Time {
        self.first_window(time).end
    }

    pub(crate) fn first_window(&self, time: Time) -> Window {
        self.ask(|kind| kind.first_window(time))
    }

    #[inline]
    pub(crate) fn next_window(&self, time: Time, first_event: FirstEvent<'_>) -> Option<Window> {
        // No event is as early or late as these, and a kind's arithmetic cannot overflow between them.
        self.ask(|kind| kind.next_window(time.clamp(Time::MIN / 2, Time::MAX / 2), first_event))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_before_agrees_with_first_end() {
        let us = Duration::from_micros;
        let kinds = [
            Windows::Tumbling(us(7)),
            Windows::Sliding { width: us(10), every: us(3) },
            Windows::Session(us(4)),
            Windows::Around { before: us(3), after: us(2) },
            Windows::Global,
        ];
        let examples = FORMS.iter().flat_map(|form| Vec::<Windows>::deserialize(form.examples_as_json()).unwrap());
        for windows in kinds.into_iter().chain(examples) {
            for (time, settled) in (-25..25).flat_map(|time| (-25..25).map(move |settled| (time, settled))) {
                assert_eq!(time < windows.late_before(settled), windows.first_end(time) <= settled, "{windows:?}");
            }
        }
    }
}
