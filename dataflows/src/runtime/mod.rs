//! What the engine puts around a module: watermarks, deduplication, lookups and windowing before it, and versions after
//! it. [`ScopeFlow`] joins them up for one scope on one worker.
//!
//! This is the interface between the corrflow crates. Modules do not need it, and it may change in any release.

mod amend;
mod dedup;
mod flow;
mod lookup;
mod options;
mod pool;
mod revise;
mod shard;
mod side_inputs;
mod state;
mod watermark;
mod windowing;

pub use crate::event::{
    EMPTY_TEXT, PackedEvent, Sign, each_value, is_list, push_event, push_list, push_text, split_text,
};
pub use amend::{
    Aliases, MovableEvents, Reassignment, Resolved, ResolvedBy, StoredEvent, UpsertKey, UpsertRow, UpsertState,
    push_identifier,
};
pub use dedup::{Dedup, SeenId};
pub use flow::{Operator, ScopeFlow, ScopeSet, ShedRank, worker_config};
pub use lookup::{RowChange, SharedTable, TimeBounds, VisitRow};
pub use options::{Emit, Onsets, ScopeOptions};
pub use pool::{Gain, Pool, PoolMember, PoolPacker, PoolView, Tranches};
pub use revise::{Gap, GapCause, OutputLimits, Status, Version, Withheld, WithheldReason};
pub use shard::{Placement, SHARDS, key_hash, shard_of};
pub use side_inputs::{Broadcast, DeferredCondition, Lookup, LookupColumn, SideInputs};
pub use state::{Disk, Horizon, KeyValue, RecordTimes, Spill, SpillFault, StateError, Store, Timers, Usage};
pub use watermark::{
    Idleness, PartitionClock, PartitionId, ProgressMark, RelayedWatermark, ScopeClock, ScopeClocks, SourceClock,
    Timeline, WatermarkPair, WatermarkSeries, Watermarks,
};
pub use windowing::{AttemptEnd, AttemptTrace, Nearness, WindowTrace};
