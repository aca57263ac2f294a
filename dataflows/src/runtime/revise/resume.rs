//! Correlations that a restart computes differently from how they were emitted, as when an earlier release read a
//! stored value in another way. The first tick after the restart emits the difference as ordinary versions.

use std::sync::Arc;

use super::Revise;
use super::version::Status;
use crate::event::INFINITY;
use crate::module::{Confidence, Content};

impl Revise {
    pub(super) fn end_resuming(&mut self) {
        for (identity, correlation) in &mut self.correlations {
            let is_lost = correlation.emitted.status != Status::Retracted && correlation.found.is_empty();
            if is_lost {
                // Content is not stored, so the retraction can repeat only the window.
                let lives_until = correlation.emitted.lives_until;
                let due = if lives_until == INFINITY { INFINITY } else { lives_until - self.grace };
                let end = self.within.map_or(due, |within| identity.start + within);
                let (confidence, (counts, values, evidence)) = (Confidence::new(0.0), Default::default());
                correlation.shown = Some(Arc::new(Content { end, confidence, counts, values, evidence }));
            }
            self.has_differences |= is_lost || correlation.differs_after_restart;
        }
        self.revisit_differences();
    }

    /// Waits until the ticks of format 1 are over, as those are only run again and their output is suppressed.
    pub(super) fn revisit_differences(&mut self) {
        self.revisits_all |= !self.follows_format_1 && std::mem::take(&mut self.has_differences);
    }
}
