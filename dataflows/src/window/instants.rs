//! The windows of operators that judge each event by itself: the microsecond at which it happened. A pipeline cannot
//! name them.

use std::sync::Arc;

use super::{WindowKind, WindowLayout, Windows};
use crate::event::{Duration, MINUS_INFINITY, Time};

#[derive(Clone, Copy, Debug)]
pub struct Instants {
    /// The least stretch of time whose events are stored and expired together.
    pub(crate) slice: Duration,
    /// Whether nothing can change an event's result, which is then final in the tick in which the event arrives.
    pub(crate) are_final: bool,
}

impl From<Instants> for Windows {
    fn from(instants: Instants) -> Self {
        Self::Other(Arc::new(instants))
    }
}

impl WindowKind for Instants {
    fn layout(&self) -> WindowLayout {
        WindowLayout::Instants(*self)
    }

    fn late_before(&self, settled: Time) -> Time {
        if self.are_final { MINUS_INFINITY } else { settled }
    }
}
