//! Draining: the last tick of an input, run in steps so that its output is never held whole.
//!
//! That tick makes every window final at once: all of a batch, or each of the sliding windows that hold the last
//! events. Instead, the scope is run as if the watermark went on rising over further ticks. The versions are labelled
//! with the last tick, and come in the same order as they would without steps.

use super::ScopeFlow;
use crate::event::{Time, earliest};
use crate::runtime::watermark::Timeline;

impl ScopeFlow {
    /// Starts to drain, if `timeline` ends the scope's input and the order of versions allows it. Returns the timeline
    /// to run in its place. Each [step](Timeline::followed_by) follows that, until one has an infinite watermark.
    pub fn start_drain(&mut self, timeline: &Timeline) -> Option<Timeline> {
        let is_allowed = self.can_drain && self.options.shortcuts && !self.revise.is_limited();
        let first = timeline.short_of_end().filter(|_| is_allowed)?;
        self.revise.draining = Some(timeline.clone());
        Some(first)
    }

    /// Returns the least watermark at which this worker has more to do. Call it before each step.
    pub fn next_drain_watermark(&mut self) -> Option<Time> {
        // Only final versions are left to emit, and a pane that enters and leaves in one tick costs least.
        self.windower.publish_only_finals();
        let (panes, versions) = (self.windower.deadline(), self.revise.deadline());
        earliest([panes.watermark, panes.settled, versions.watermark, versions.settled])
    }
}
