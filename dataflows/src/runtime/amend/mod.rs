//! What can change an event after it was admitted: a late alias, or a newer version of its row.
//!
//! Both become a withdrawal and an addition, which the gate takes like any other input.

mod aliases;
mod movers;
mod rows;

pub use aliases::{Aliases, Basis, Resolved, push_identifier};
pub use movers::{Move, Movers};
pub use rows::{Row, RowKey, Rows, StoredEvent};
