//! An event as one scope sees it: where it came from, the roles it plays and the columns the scope asked for.

mod fields;
mod list;
mod offset;
mod packed;
mod text;
mod tie;
mod time;

use std::cmp::Ordering;

use compact_str::CompactString;
use serde::de::{Error, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;

pub(crate) use fields::cell_fields;
pub use list::{each_value, is_list, push_list};
pub use offset::Offset;
pub use packed::{PackedEvent, Sign, push_event};
pub use text::{EMPTY_TEXT, push_text, split_text};
pub(crate) use text::{number_len, push_number, split_number, texts};
pub use tie::Tie;
pub use time::{Duration, INFINITY, MINUS_INFINITY, Tick, Time};
pub(crate) use time::{earliest, from_text};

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

/// An event's place in its scope's order. No two events of an entity share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    /// When the event happened.
    pub time: Time,
    /// Its source, numbered in the order in which the scope's roles first name them.
    pub source: u8,
    /// The rank that its source's `tie_break` gives it.
    pub tie: Tie,
    /// Its partition within the source.
    pub partition: u32,
    /// Its offset within the partition, as [`Offset::packed`] gives it.
    pub offset: u64,
}

impl Position {
    /// Before every event.
    pub(crate) const LEAST: Self = Self { time: Time::MIN, source: 0, tie: Tie::NONE, partition: 0, offset: 0 };
    /// Set in a stored partition, it says that a rank follows the offset.
    const HAS_TIE: u64 = 1 << 32;
}

impl Ord for Position {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let origin = |it: &Self| (it.source, it.tie, it.partition, Offset::of(it.offset));
        self.time.cmp(&other.time).then_with(|| origin(self).cmp(&origin(other)))
    }
}

impl PartialOrd for Position {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// This is part of the stored format, in which a position without a rank takes no room for one.
impl Serialize for Position {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { time, source, tie, partition, offset } = *self;
        match tie.is_none() {
            true => (time, source, u64::from(partition), offset).serialize(serializer),
            false => (time, source, u64::from(partition) | Self::HAS_TIE, offset, tie).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Position {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        fn next<'de, A: SeqAccess<'de>, T: Deserialize<'de>>(parts: &mut A) -> Result<T, A::Error> {
            parts.next_element()?.ok_or_else(|| A::Error::custom("a position is cut short"))
        }
        struct Parts;
        impl<'de> Visitor<'de> for Parts {
            type Value = Position;
            fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.write_str("a position")
            }
            fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Position, A::Error> {
                let parts = &mut parts;
                let (time, source, partition, offset): (_, _, u64, _) =
                    (next(parts)?, next(parts)?, next(parts)?, next(parts)?);
                let tie = if partition & Position::HAS_TIE == 0 { Tie::NONE } else { next(parts)? };
                Ok(Position { time, source, tie, partition: partition as u32, offset })
            }
        }
        deserializer.deserialize_tuple(5, Parts)
    }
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

    /// The size of its id and its columns.
    pub fn cell_bytes(&self) -> usize {
        self.cells.len()
    }

    /// The text of a column, or `None` for null and for a list of several items.
    pub fn get(&self, column: Column) -> Option<&str> {
        self.cell(column.0 + 1)
    }

    /// The texts of a column: the items of a list, or else its text if it has any.
    pub fn items(&self, column: Column) -> impl Iterator<Item = &str> {
        each_value(self.bytes(column))
    }

    /// A column as it is stored.
    pub(crate) fn bytes(&self, column: Column) -> &[u8] {
        texts(&self.cells).nth(column.0 + 1).unwrap_or_default()
    }

    /// The same event with another text in one column.
    pub(crate) fn with(&self, column: Column, text: &str) -> Self {
        let mut cells = Vec::with_capacity(self.cells.len() + text.len());
        for (index, cell) in texts(&self.cells).enumerate() {
            push_text(&mut cells, if index == column.0 + 1 { text.as_bytes() } else { cell });
        }
        Self { position: self.position, roles: self.roles, cells: cells.into() }
    }

    fn cell(&self, index: usize) -> Option<&str> {
        str::from_utf8(texts(&self.cells).nth(index).filter(|bytes| !bytes.is_empty())?).ok()
    }
}

/// The events of several lists, in their scope's order.
pub fn in_order<'a>(lists: impl IntoIterator<Item = &'a Vec<Event>>) -> Vec<Event> {
    let mut events: Vec<_> = lists.into_iter().flatten().cloned().collect();
    events.sort();
    events
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_position_has_a_rank_only_if_it_needs_one() {
        let plain = Position { time: -5, source: 2, tie: Tie::NONE, partition: u32::MAX, offset: 1 << 40 };
        let ranked = Position { tie: Tie::from_bytes([200; 11]), ..plain };
        let format_1 = postcard::to_stdvec(&(-5i64, 2u8, u32::MAX, 1u64 << 40)).unwrap();
        assert_eq!(postcard::to_stdvec(&plain).unwrap(), format_1);
        let all = [plain, ranked, plain];
        assert_eq!(postcard::from_bytes::<[Position; 3]>(&postcard::to_stdvec(&all).unwrap()).unwrap(), all);
    }
}
