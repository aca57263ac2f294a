//! Ranks a scope's retained events by how little is lost with them: first those that are furthest from completing a
//! correlation, then the oldest.

use serde::{Deserialize, Serialize};

use crate::event::{Event, Time};
use crate::module::Tally;
use crate::runtime::shard::key_hash;

/// A withdrawal builds a session again, so a larger one than this is left whole.
const LARGEST_SESSION: u32 = 1024;

/// The least goes first. It depends on nothing but the entity's events, so all workers can agree on where to cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ShedRank {
    /// Minus the number of events that a correlation still needs.
    nearness: i64,
    /// The start of its slice.
    age: Time,
    /// Divides a slice, so that no more goes than must.
    lot: u8,
}

/// Which events can go.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    /// The candidate test.
    pub least: Tally,
    pub is_session: bool,
    /// An earlier event stays, as something final may rest on it.
    pub late_before: Time,
    /// Unless this is set, and its entity is no candidate.
    pub takes_strays: bool,
}

impl Terms {
    /// The worth of an event that can go. `tally` is that of its entity, within its window if windows tile time.
    pub fn worth(self, entity: &str, event: &Event, slice_start: Time, tally: Tally) -> Option<ShedRank> {
        let missing_roles = self.least.roles.without(tally.roles).0.count_ones();
        let missing = missing_roles.max(self.least.events.saturating_sub(tally.events));
        let can_go = event.time() >= self.late_before || self.takes_strays && missing > 0;
        let lot = (key_hash(entity.as_bytes()) >> 16) as u8;
        let worth = ShedRank { nearness: -i64::from(missing), age: slice_start, lot };
        (can_go && !(self.is_session && tally.events > LARGEST_SESSION)).then_some(worth)
    }
}
