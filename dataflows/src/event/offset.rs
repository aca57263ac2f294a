//! An event's place in its partition, where one Kafka record may hold a batch of events.
//!
//! A [`Position`](crate::Position) packs it into one number. For an event in a batch that is the byte 0x80, 40 bits of
//! the record's offset and 16 bits of the event's index. This is part of the stored format.

use std::fmt;

use serde::{Deserialize, Serialize};

const MARK: u64 = 0x80;
const OFFSET_BITS: u32 = 40;

/// A record's offset and, if the record is a batch, the index of an event in it. They sort as they were written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Offset {
    /// The record's offset.
    pub offset: u64,
    /// The event's index in a batch, from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<u16>,
}

impl Offset {
    /// The most events in a batch.
    pub const MAX_ITEMS: usize = 1 << u16::BITS;
    /// The highest offset of a batch.
    pub const MAX_OF_BATCH: u64 = (1 << OFFSET_BITS) - 1;

    /// Reads the result of [`Offset::packed`].
    #[inline]
    pub fn of(packed: u64) -> Self {
        match packed >> (OFFSET_BITS + u16::BITS) {
            MARK => Self { offset: packed >> u16::BITS & Self::MAX_OF_BATCH, item: Some(packed as u16) },
            _ => Self { offset: packed, item: None },
        }
    }

    /// Packs it into one number.
    #[inline]
    pub fn packed(self) -> u64 {
        self.item.map_or(self.offset, |item| (MARK << OFFSET_BITS | self.offset) << u16::BITS | u64::from(item))
    }
}

/// `41`, or `41.2` for the third event of that record.
impl fmt::Display for Offset {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.offset)?;
        self.item.map_or(Ok(()), |item| write!(out, ".{item}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::Position;

    #[test]
    fn the_events_of_a_batch_sort_between_the_records_around_it() {
        let last = (Offset::MAX_OF_BATCH, Some(u16::MAX));
        let places = [(4, None), (5, Some(0)), (5, Some(300)), (6, None), (7, Some(0)), last, (1 << 50, None)];
        let offsets = places.map(|(offset, item)| Offset { offset, item });
        assert_eq!(offsets.map(|offset| Offset::of(offset.packed())), offsets);
        assert!(offsets.map(|it| Position { offset: it.packed(), ..Position::LEAST }).is_sorted_by(|a, b| a < b));
        assert_eq!([offsets[0], offsets[2]].map(|offset| offset.to_string()), ["4", "5.300"]);
    }
}
