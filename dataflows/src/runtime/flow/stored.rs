//! Saving a scope's state to a checkpoint, and restoring it.

use std::rc::Rc;

use super::ScopeFlow;
use crate::event::{Duration, Key, Tick, Time};
use crate::module::Identity;
use crate::runtime::state::{RowKind, StateError, Store, unpack_segment};
use crate::runtime::watermark::{Timeline, WatermarkPair};
use crate::runtime::windowing::ValueName;

impl ScopeFlow {
    /// About the most that a save would write, or 0 if there are no checkpoints.
    pub(super) fn unsaved_bytes(&self) -> usize {
        self.offered_bytes
    }

    /// Writes what changed since the last call. Call it between ticks, or before any tick has ended.
    pub fn save(&mut self, settled: Time, store: &mut dyn Store) -> Result<(), StateError> {
        self.offered_bytes = 0;
        if let Some(changelog) = &mut self.changelog {
            changelog.save(self.retention.stored_horizon(self.options.settled(settled)), store);
        }
        let owns = |key: &Key| self.placement.owner(key.as_bytes()) == self.worker;
        self.lookups.iter_mut().try_for_each(|lookups| lookups.save(owns, store))?;
        self.windower.save(store)?;
        self.revise.save(store)
    }

    /// Restores this worker's share of a stored row. Restore rows before segments.
    pub fn restore_row(&mut self, key: &[u8], value: &[u8]) -> Result<(), StateError> {
        let owns = |key: &Key| self.placement.owner(key.as_bytes()) == self.worker;
        if let Some(entity) = RowKind::Folded.read(key)?.filter(owns) {
            self.tick_is_open = true;
            self.windower.restore(entity, value)?;
        } else if let Some(identity) = RowKind::Version.read(key)?.filter(|it: &Identity| owns(&it.subject)) {
            self.windower.expect_version(&identity);
            self.revise.restore(identity, value)?;
        } else if let Some(name) = RowKind::Sighting.read(key)?.filter(|it: &ValueName| owns(&it.0)) {
            self.windower.restore_value(name, value)?;
        } else if let Some(identity) = RowKind::Onset.read(key)?.filter(|it: &Identity| owns(&it.subject)) {
            self.revise.restore_onset(identity, value)?;
        } else if let Some(lookups) = &mut self.lookups {
            lookups.restore(key, value, owns)?;
        }
        Ok(())
    }

    /// Restores this worker's share of a stored segment.
    pub fn restore_segment(&mut self, segment: &[u8]) {
        let packed = unpack_segment(segment, |source, entity| {
            self.placement.owner(entity) == self.worker || self.options.side_inputs.is_everywhere(source)
        });
        self.tick_is_open |= !packed.is_empty();
        self.admit(&packed);
        self.fill_events();
        // These exclusions were counted before the checkpoint.
        self.take_excluded();
    }

    /// From the next tick on, makes a sequence choose its matches by the rules of format 1, or by today's.
    ///
    /// The versions in state of that format, and those that its manifests gave, can be found again only by its rules.
    pub fn follow_format_1(&mut self, follows: bool, settled: Time) {
        self.revise.follow_format_1(follows);
        self.tick_is_open |= self.windower.follow_format_1(follows, self.options.settled(settled));
    }

    /// Feeds the last tick before the checkpoint once more, so that the dataflow holds again what it held then.
    /// Finish the round as any other, with the timeline that this returns; it gives no versions.
    pub fn resume(&mut self, length: Duration, last_tick: Tick, reached: WatermarkPair) -> Rc<Timeline> {
        let timeline = Rc::new(Timeline::new(length, last_tick, reached).followed_by(reached.settled));
        self.revise.is_resuming = true;
        self.windower.resume(self.options.settled(reached.settled));
        self.feed(&[], &timeline);
        timeline
    }
}
