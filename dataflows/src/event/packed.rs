//! Events as bytes. One layout serves the exchange between workers and the window buffers, so an
//! event that never joins a correlation is copied but never allocated.
//!
//! | Bytes | Holds (little-endian) |
//! |---|---|
//! | 1 | 0 for an addition, 1 for a withdrawal; plus 2 if it has a rank |
//! | 1, 4, 4 | source, partition, roles |
//! | 8, 8 | time, offset |
//! | 11 or 0 | its rank by `tie_break` |
//! | a text | the entity |
//! | a text | the cells: the id, then each column, each a text, empty for null |
//!
//! Each *text* is a length and that many bytes. The entity and the cells are stored in this form too.

use super::list::each_value;
use super::text::{split_text, texts};
use super::tie::Tie;
use super::time::Time;
use super::{Column, Event, Position, Roles};

const HEADER: usize = 26;
const HAS_TIE: u8 = 2;

#[inline]
fn tie_len(header: &[u8; HEADER]) -> usize {
    if header[0] & HAS_TIE == 0 { 0 } else { Tie::BYTES }
}

/// Whether an event joins its scope or leaves it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// The event happened.
    Add = 0,
    /// An event that was added earlier, and is not yet too late, did not happen after all.
    Withdraw = 1,
}

impl Sign {
    pub(crate) fn opposite(self) -> Self {
        if self == Self::Add { Self::Withdraw } else { Self::Add }
    }

    /// What it adds to a count.
    pub(crate) fn unit(self) -> i8 {
        if self == Self::Add { 1 } else { -1 }
    }
}

/// Appends an event. `body` is the entity and the cells, each already a text.
#[inline]
pub fn push_event(out: &mut Vec<u8>, sign: Sign, position: Position, roles: Roles, body: &[u8]) {
    let mut header = [0; HEADER];
    header[0] = sign as u8;
    header[1] = position.source;
    header[2..6].copy_from_slice(&position.partition.to_le_bytes());
    header[6..10].copy_from_slice(&roles.0.to_le_bytes());
    header[10..18].copy_from_slice(&position.time.to_le_bytes());
    header[18..].copy_from_slice(&position.offset.to_le_bytes());
    out.extend_from_slice(&header);
    if !position.tie.is_none() {
        push_tie(out, position.tie);
    }
    out.extend_from_slice(body);
}

/// Adds a rank to the header that `out` ends in.
#[inline(never)]
fn push_tie(out: &mut Vec<u8>, tie: Tie) {
    let header = out.len() - HEADER;
    out[header] |= HAS_TIE;
    out.extend_from_slice(&tie.to_bytes());
}

/// A view of one packed event.
#[derive(Clone, Copy, Debug)]
pub struct PackedEvent<'a> {
    header: &'a [u8; HEADER],
    /// Its entity, or the key of a row or of a broadcast event.
    pub entity: &'a [u8],
    cells: &'a [u8],
    /// The whole event, to be copied as it is.
    pub bytes: &'a [u8],
}

impl<'a> PackedEvent<'a> {
    /// The event at the start of `bytes`.
    #[inline(always)]
    pub(crate) fn first(bytes: &'a [u8]) -> Option<Self> {
        let (header, mut rest) = bytes.split_first_chunk::<HEADER>()?;
        if header[0] & HAS_TIE != 0 {
            rest = rest.get(Tie::BYTES..)?;
        }
        let (entity, rest) = split_text(rest)?;
        let (cells, rest) = split_text(rest)?;
        Some(Self { header, entity, cells, bytes: &bytes[..bytes.len() - rest.len()] })
    }

    /// The events that lie one after another in `bytes`.
    #[inline]
    pub fn all(bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        /// A named iterator, so that `next` is always inlined. An event that is returned through memory stalls its
        /// reader.
        struct All<'a>(&'a [u8]);
        impl<'a> Iterator for All<'a> {
            type Item = PackedEvent<'a>;
            #[inline(always)]
            fn next(&mut self) -> Option<PackedEvent<'a>> {
                let event = PackedEvent::first(self.0)?;
                self.0 = &self.0[event.bytes.len()..];
                Some(event)
            }
        }
        All(bytes)
    }

    #[inline]
    fn field<const N: usize>(&self, at: usize) -> [u8; N] {
        std::array::from_fn(|index| self.header[at + index])
    }

    /// Whether it is added or withdrawn.
    #[inline]
    pub fn sign(&self) -> Sign {
        if self.header[0] & 1 == 0 { Sign::Add } else { Sign::Withdraw }
    }

    #[inline]
    pub(crate) fn roles(&self) -> Roles {
        Roles(u32::from_le_bytes(self.field(6)))
    }

    #[inline]
    pub(crate) fn time(&self) -> Time {
        Time::from_le_bytes(self.field(10))
    }

    /// Its place in the scope's order.
    #[inline]
    pub fn position(&self) -> Position {
        Position {
            time: self.time(),
            source: self.header[1],
            tie: self.bytes[HEADER..][..tie_len(self.header)].try_into().map_or(Tie::NONE, Tie::from_bytes),
            partition: u32::from_le_bytes(self.field(2)),
            offset: u64::from_le_bytes(self.field(18)),
        }
    }

    /// The entity and the cells, as [`push_event`] takes them.
    #[inline]
    pub(crate) fn body(&self) -> &'a [u8] {
        &self.bytes[HEADER + tie_len(self.header)..]
    }

    pub(crate) fn cells(&self) -> &'a [u8] {
        self.cells
    }

    /// See [`Event::items`].
    pub(crate) fn items(&self, column: Column) -> impl Iterator<Item = &'a str> + use<'a> {
        each_value(texts(self.cells).nth(column.0 + 1).unwrap_or_default())
    }

    /// The entity as text. Entities are packed from text, so the fallback is never taken.
    pub(crate) fn entity_text(&self) -> &'a str {
        str::from_utf8(self.entity).unwrap_or_default()
    }

    /// Appends the withdrawal of this event.
    pub(crate) fn push_withdrawal(&self, out: &mut Vec<u8>) {
        push_event(out, Sign::Withdraw, self.position(), self.roles(), self.body());
    }

    /// The event as a value of its own.
    pub fn unpack(&self) -> Event {
        Event { position: self.position(), roles: self.roles(), cells: smallvec::SmallVec::from_slice(self.cells) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::push_text;

    #[test]
    fn a_cut_event_is_not_read() {
        let position =
            Position { time: -5, source: 2, tie: Tie::from_bytes([7; 11]), partition: 70_000, offset: 1 << 40 };
        let (mut body, mut bytes) = (Vec::new(), Vec::new());
        push_text(&mut body, b"c-17");
        push_text(&mut body, b"\x03p-1");
        push_event(&mut bytes, Sign::Withdraw, position, Roles::from_iter([0, 31]), &body);
        let packed = PackedEvent::first(&bytes).unwrap();
        assert_eq!((packed.sign(), packed.position(), packed.entity_text()), (Sign::Withdraw, position, "c-17"));
        assert_eq!(packed.unpack().id(), Some("p-1"));
        assert!((0..bytes.len()).all(|length| PackedEvent::first(&bytes[..length]).is_none()));
    }
}
