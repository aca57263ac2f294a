//! Correlations that a restart finds other than they were emitted, as when an earlier release read a stored value in
//! another way. The first tick after the restart makes up the difference, with ordinary versions and retractions.

use std::sync::Arc;

use super::{Revise, Status};
use crate::finding::{Confidence, Content};
use crate::time::INFINITY;

impl Revise {
    pub(super) fn end_resuming(&mut self) {
        for (identity, entry) in &mut self.entries {
            let is_lost = entry.emitted.status != Status::Retracted && entry.found.is_empty();
            if is_lost {
                // Content is not stored, so the retraction can repeat only the window.
                let due =
                    Some(entry.emitted.lives_until).filter(|it| *it < INFINITY).map_or(INFINITY, |it| it - self.grace);
                let end = self.within.map_or(due, |within| identity.start + within);
                let (confidence, (counts, values, evidence)) = (Confidence::new(0.0), Default::default());
                entry.shown = Some(Arc::new(Content { end, confidence, counts, values, evidence }));
            }
            self.has_put_off |= is_lost || entry.is_put_off;
        }
        self.wake_put_off();
    }

    /// Ticks of format 1 are only run again, and their output is suppressed.
    pub(super) fn wake_put_off(&mut self) {
        self.is_restrained_anew |= !self.follows_format_1 && std::mem::take(&mut self.has_put_off);
    }
}
