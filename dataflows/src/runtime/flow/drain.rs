//! Draining: the last tick of an input, run in steps so that its output is never held whole.
//!
//! That tick makes every window final at once: all of a batch, or each of the sliding windows that hold the last
//! events. Instead, the scope is run as if the watermark went on rising over further ticks. The versions are labelled
//! with the last tick, and come in the same order as they would without steps.

use std::rc::Rc;

use super::ScopeFlow;
use crate::event::{Time, earliest};
use crate::runtime::revise::OutputLimits;
use crate::runtime::watermark::Timeline;
use crate::window::Windows;

impl ScopeFlow {
    /// Whether the order of its versions allows it to be drained.
    pub fn can_drain(&self) -> bool {
        self.can_drain && self.options.shortcuts && *self.revise.limits() == OutputLimits::default()
    }

    /// Starts to drain `whole`, a timeline that ends the scope's input. Run [`Timeline::short_of_end`] in its place,
    /// and then [steps](Timeline::step_to) until one has an infinite watermark.
    pub fn start_drain(&mut self, whole: Rc<Timeline>) {
        self.revise.draining = Some(whole);
    }

    /// A bound on the versions that the rest of the drain gives on this worker.
    pub fn most_drained(&self) -> u64 {
        let windows_per_event = match self.windows {
            Windows::Sliding { width, every } => width.micros() / every.micros() + 1,
            _ => 1,
        };
        self.most_events().saturating_mul(windows_per_event.unsigned_abs())
    }

    /// Returns the least watermark at which this worker has more to do. Call it before each step.
    pub fn next_drain_watermark(&mut self) -> Option<Time> {
        // Only final versions are left to emit, and a pane that enters and leaves in one tick costs least.
        self.windower.publish_only_finals();
        let (panes, versions) = (self.windower.deadline(), self.revise.deadline());
        earliest([panes.watermark, panes.settled, versions.watermark, versions.settled])
    }
}
