//! The last tick of an input, in portions.
//!
//! It makes every window final at once: all of a batch, or each of the sliding windows that hold the last events. So the
//! scope can be run as if the watermark went on rising over further ticks, whose output can go as it comes. Their
//! versions are those of the last tick, and come in the same order.

use super::ScopeFlow;
use crate::event::{Time, earliest};
use crate::runtime::watermark::Timeline;

impl ScopeFlow {
    /// If `timeline` ends the scope's input in its last tick, and that can be done in portions: the timeline to run in
    /// its place. Each [portion](Timeline::followed_by) follows, until one has an infinite watermark.
    pub fn start_drain(&mut self, timeline: &Timeline) -> Option<Timeline> {
        let is_allowed = self.is_orderly && self.options.shortcuts && !self.revise.is_limited();
        let first = timeline.short_of_end().filter(|_| is_allowed)?;
        self.revise.draining = Some(timeline.clone());
        Some(first)
    }

    /// Call it before each portion. Gives the least watermark at which this worker has more to do.
    pub fn next_drain_watermark(&mut self) -> Option<Time> {
        // Only final versions are left to emit, and a pane that enters and leaves in one tick costs least.
        self.windower.publish_only_finals();
        let (gate, versions) = (self.windower.deadline(), self.revise.deadline());
        earliest([gate.watermark, gate.settled, versions.watermark, versions.settled])
    }
}
