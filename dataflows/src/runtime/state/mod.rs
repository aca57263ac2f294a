//! Where state is kept: in memory, spilled to a disk, and in checkpoints.

mod arena;
mod changelog;
mod map;
mod segment;
mod spill;
mod store;
mod tables;
mod timers;
mod usage;

pub(crate) use arena::{Address, EventArena, Link};
pub(crate) use changelog::Changelog;
pub(crate) use map::{Spillable, StateMap};
pub(crate) use segment::unpack_segment;
pub use spill::{Disk, KeyValue, Spill, SpillFault};
pub(crate) use spill::{Keyspace, Reservation, decode_spilled, encode_spilled};
pub use store::{Horizon, RecordTimes, StateError, Store};
pub(crate) use store::{RowKind, RowState, decode, encode};
pub(crate) use tables::{PREFETCH_BATCH, drop_through, shrunk_capacity, spread, trim};
pub use timers::Timers;
pub use usage::Usage;
pub(crate) use usage::{FOLDED_ENTITY_BYTES, MOST_SIGHTED_BYTES, RECORD_OVERHEAD, SPAN_BYTES, UsageMeter, event_bytes};
