//! What can change an event after it was admitted: a late alias, or a newer version of its row.
//!
//! Both become a withdrawal and an addition, which the windower takes like any other input.

mod aliases;
mod movable;
mod upsert;

pub use aliases::{Aliases, Resolved, ResolvedBy, push_identifier};
pub use movable::{MovableEvents, Reassignment};
pub use upsert::{StoredEvent, UpsertKey, UpsertRow, UpsertState};
