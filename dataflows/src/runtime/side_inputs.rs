//! A scope's inputs besides its entities' own events: broadcast roles, entity context and reference tables.
//!
//! Each has a number of its own in [`Position::source`](crate::Position::source), by which its records are told apart.

use crate::condition::Condition;
use crate::event::{Column, Duration, Roles};

/// All side inputs of a scope.
#[derive(Clone, Debug, Default)]
pub struct SideInputs {
    /// The sources of broadcast roles.
    pub broadcasts: Vec<Broadcast>,
    /// Entity context and tables.
    pub lookups: Vec<Lookup>,
    /// The columns that lookups supply.
    pub fills: Vec<LookupColumn>,
    /// The conditions that read such columns.
    pub deferred: Vec<DeferredCondition>,
}

/// A source whose events go to every worker, packed with their key in place of an entity.
#[derive(Clone, Debug)]
pub struct Broadcast {
    /// Its number in the scope.
    pub source: u8,
    /// The roles on it.
    pub roles: Roles,
    /// The first role's column that must equal the key.
    pub matches: Column,
}

/// Rows by key, over time. An update is packed as an event of its key; one that plays no role removes the row.
#[derive(Clone, Debug)]
pub struct Lookup {
    /// The source number that its updates carry.
    pub source: u8,
    /// For a table, which every worker holds whole: the column that names the row. Context is keyed by the entity.
    pub matches: Option<Column>,
    /// How long after its time an update holds.
    pub ttl: Option<Duration>,
    /// If the same records are events too, their source number as events. An event never sees its own update.
    pub events: Option<u8>,
}

/// A column of events that is filled in from a lookup.
#[derive(Clone, Debug)]
pub struct LookupColumn {
    /// The column.
    pub column: Column,
    /// Other events leave it null.
    pub roles: Roles,
    /// A position in [`SideInputs::lookups`].
    pub lookup: usize,
    /// The row's column; `None` gives `true` or `false`, for whether there is a row.
    pub field: Option<usize>,
}

/// A role's condition that reads a lookup, and so is decided on the entity's worker. Until then, every event that may
/// have the role is given it.
#[derive(Clone, Debug)]
pub struct DeferredCondition {
    /// The role.
    pub role: usize,
    /// The condition.
    pub condition: Condition,
    /// The column of each of its slots.
    pub columns: Vec<Column>,
    /// The name of each of its slots.
    pub names: Vec<String>,
}

impl SideInputs {
    pub(crate) fn is_empty(&self) -> bool {
        self.broadcasts.is_empty() && self.lookups.is_empty()
    }

    pub(crate) fn has(&self, source: u8) -> bool {
        self.broadcasts.iter().any(|it| it.source == source) || self.lookups.iter().any(|it| it.source == source)
    }

    /// Whether the records with this source number go to every worker.
    pub fn is_everywhere(&self, source: u8) -> bool {
        self.broadcasts.iter().any(|broadcast| broadcast.source == source)
            || self.lookups.iter().any(|lookup| lookup.source == source && lookup.matches.is_some())
    }
}
