//! What runs a module: watermarks, deduplication, the gate before it and the versions after it.
//!
//! This is the interface between the corrflow crates. Modules do not need it, and it may change in any release.

mod amend;
mod buffer;
mod curve;
mod dedup;
mod flow;
mod gap;
mod gate;
mod inquiry;
mod journal;
mod lookup;
mod pool;
mod ramp;
mod revise;
mod segment;
mod shard;
mod shed;
mod sides;
mod source_clock;
mod spill;
mod store;
mod timeline;
mod timers;
mod usage;
mod watermarks;

use serde::Deserialize;

pub use crate::list::{each_value, is_list, push_list};
pub use crate::packed::{EMPTY_TEXT, Sign, push_event, push_text, split_text};
pub use amend::{Aliases, Basis, Move, Movers, Resolved, Row, RowKey, Rows, StoredEvent, push_identifier};
pub use curve::Curve;
pub use dedup::{Dedup, Sighting};
pub use flow::{Operator, ScopeFlow, worker_config};
pub use gap::{Cause, Gap, Restraint};
pub use gate::{Ending, Trace};
pub use inquiry::Glimpse;
pub use lookup::RowChange;
pub use pool::{Pool, View};
pub use revise::{Status, Version, Withheld, Withholding};
pub use shard::{Placement, SHARDS, key_hash, shard_of};
pub use shed::Worth;
pub use sides::{Broadcast, Deferred, Fill, Lookup, Sides};
pub use source_clock::{Idleness, PartitionClock, Relay, SourceClock};
pub use spill::{Disk, Pair, Spill, SpillFault};
pub use store::{Horizon, Newest, StateError, Store};
pub use timeline::{Timeline, WatermarkPair};
pub use timers::Timers;
pub use usage::Usage;
pub use watermarks::{Mark, PartitionId, ScopeClock, Watermarks};

use crate::event::Column;
use crate::time::{Duration, INFINITY, Time};

/// How many keys of a large table are loaded into the processor's cache together, before they are looked up.
const WARMED: usize = 32;

/// The first status at which a correlation is emitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Emit {
    /// As soon as it holds.
    Early,
    /// When its window has closed.
    OnClose,
    /// When nothing can change it.
    Final,
}

/// The keys of a scope that the engine applies, whatever its module.
#[derive(Clone, Debug)]
pub struct Rules {
    /// How long after its due time a correlation can be revised.
    pub allowed_lateness: Duration,
    /// When a correlation is first emitted.
    pub emit: Emit,
    /// For each role, the columns that its evidence shows.
    pub evidence: Vec<Vec<Column>>,
    /// Its broadcast roles, entity context and tables.
    pub sides: Sides,
    /// How long before its window the events can be that a correlation depends on.
    pub looks_back: Duration,
    /// Whether the gate may hold events back, test panes and sum events up. No output depends on it.
    pub shortcuts: bool,
    /// Whether the state will be saved.
    pub durable: bool,
    /// Where state goes when memory is short. No output depends on it.
    pub spill: Option<Spill>,
}

impl Rules {
    /// Results due by this time are final at this settled watermark.
    pub fn settled(&self, watermark: Time) -> Time {
        if watermark == INFINITY { INFINITY } else { watermark.saturating_sub(self.allowed_lateness.micros()) }
    }

    /// The settled watermark at which a result is final.
    pub fn final_at(&self, due: Time) -> Time {
        due.saturating_add(self.allowed_lateness.micros())
    }
}

/// Stretches a short hash over all the bits that a table looks at.
#[inline]
fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The capacity to shrink a table to, if it is mostly empty: a burst of keys must not hold memory for ever.
///
/// A table that was full and has been emptied reports a fraction of its size as its capacity, hence the low bound.
fn trim_table(length: usize, capacity: usize) -> Option<usize> {
    (capacity > 64 && length < capacity / 8).then_some(length * 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_that_was_full_is_trimmed_once_it_is_empty() {
        let hash = |key: &u32| spread(key.wrapping_mul(0x9e37_79b9).rotate_left(13).wrapping_mul(0x85eb_ca6b)) >> 7;
        for size in [896, 1792, 3584] {
            let mut table = hashbrown::HashTable::with_capacity(size);
            (0..size as u32).for_each(|key| _ = table.insert_unique(hash(&key), key, hash));
            (0..size as u32).for_each(|key| _ = table.find_entry(hash(&key), |it| *it == key).unwrap().remove());
            assert!(table.capacity() < size, "removals left no marks");
            assert_eq!(trim_table(table.len(), table.capacity()), Some(0), "{} of {size}", table.capacity());
        }
    }
}
