//! An event as one scope sees it: where it came from, the roles it plays and the columns the scope asked for.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::packed;
use crate::time::Time;

/// The text that names an entity. Up to 24 bytes need no allocation.
pub type Key = CompactString;

/// A set of a scope's roles, by their position in the pipeline file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Roles(pub(crate) u32);

impl Roles {
    /// The most roles that a scope can have.
    pub const MAX: usize = 32;
    pub(crate) const ALL: Self = Self(u32::MAX);

    /// This set and `role`.
    #[must_use]
    pub fn with(self, role: usize) -> Self {
        Self(self.0 | 1 << role)
    }

    /// The roles in either set.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The roles that are not in `other`.
    #[must_use]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether the set holds `role`.
    pub fn contains(self, role: usize) -> bool {
        self.0 >> role & 1 == 1
    }

    /// Whether the set holds all of `other`.
    pub fn covers(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether the sets share a role.
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Its roles, in order.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = usize> {
        let rests = std::iter::successors(Some(self.0), |rest| Some(rest & rest.wrapping_sub(1)));
        rests.take_while(|rest| *rest != 0).map(|rest| rest.trailing_zeros() as usize)
    }

    /// Whether the set holds no role.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl FromIterator<usize> for Roles {
    fn from_iter<I: IntoIterator<Item = usize>>(roles: I) -> Self {
        roles.into_iter().fold(Self::default(), Self::with)
    }
}

/// An event's place in its scope's order. No two events of a scope share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Position {
    /// When the event happened.
    pub time: Time,
    /// Its source, numbered in the order in which the scope's roles first name them.
    pub source: u8,
    /// Its partition within the source.
    pub partition: u32,
    /// Its offset within the partition.
    pub offset: u64,
}

impl Position {
    /// Before every event.
    pub(crate) const LEAST: Self = Self { time: Time::MIN, source: 0, partition: 0, offset: 0 };
}

/// A handle to a value that a scope asked to have read from each record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column(pub(crate) usize);

/// An admitted event. Events sort in their scope's order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Event {
    /// Its time and origin.
    pub position: Position,
    /// Every role whose source and condition it matches.
    pub roles: Roles,
    /// The id, then each column, as packed texts.
    pub(crate) cells: SmallVec<[u8; 32]>,
}

impl Event {
    /// When the event happened.
    pub fn time(&self) -> Time {
        self.position.time
    }

    /// The value of its source's `event_id`, if the source has one.
    pub fn id(&self) -> Option<&str> {
        self.cell(0)
    }

    /// The text of a column, or `None` for null.
    pub fn get(&self, column: Column) -> Option<&str> {
        self.cell(column.0 + 1)
    }

    fn cell(&self, index: usize) -> Option<&str> {
        packed::cell(&self.cells, index)
    }
}

/// The events of several lists, in their scope's order.
pub fn in_order<'a>(lists: impl IntoIterator<Item = &'a Vec<Event>>) -> Vec<Event> {
    let mut events: Vec<_> = lists.into_iter().flatten().cloned().collect();
    events.sort();
    events
}
