//! A window's cells, and the chains of events that hang from them.

use crate::event::{Position, Roles};
use crate::module::Tally;
use crate::packed::{Packed, Sign};

/// Sixteen bytes, as there is one for every entity in every window and each is a cache miss.
pub(super) struct Cell {
    pub hash: u32,
    roles: Roles,
    /// Where its latest event lies in the buffer.
    latest: Place,
    /// At its maximum it stands for any number.
    events: u16,
    pub state: State,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    /// No candidate.
    Held,
    /// Its tally leaves out the events that it may have on the disk.
    Partial,
    /// A candidate that the dataflow has never seen.
    Queued,
    Published,
    /// Published, and queued with newer events.
    Changed,
}

/// An index into a buffer of up to a terabyte, in little-endian.
type Place = [u8; 5];

const NO_EVENT: Place = [u8::MAX; 5];

fn index([a, b, c, d, e]: Place) -> usize {
    u64::from_le_bytes([a, b, c, d, e, 0, 0, 0]) as usize
}

impl Cell {
    pub fn new(hash: u32, state: State) -> Self {
        Self { hash, roles: Roles::default(), latest: NO_EVENT, events: 0, state }
    }

    #[inline]
    pub fn tally(&self) -> Tally {
        Tally { roles: self.roles, events: if self.events == u16::MAX { u32::MAX } else { self.events.into() } }
    }

    /// A withdrawal leaves the tally too high, which is harmless.
    #[inline]
    pub fn count(&mut self, event: Packed<'_>) {
        (self.roles, self.events) = (self.roles.union(event.roles()), self.events.saturating_add(1));
    }

    /// Writes an event to the buffer, after the place of the one before it.
    #[inline]
    pub fn append(&mut self, buffer: &mut Vec<u8>, event: Packed<'_>) {
        let [a, b, c, d, e, ..] = (buffer.len() as u64).to_le_bytes();
        buffer.extend_from_slice(&std::mem::replace(&mut self.latest, [a, b, c, d, e]));
        buffer.extend_from_slice(event.bytes);
    }

    /// Makes these its only events, in another buffer.
    pub fn move_to(&mut self, buffer: &mut Vec<u8>, events: &[Packed<'_>]) {
        self.latest = NO_EVENT;
        events.iter().for_each(|event| self.append(buffer, *event));
    }

    /// Appends its events from the place `from` on, oldest first.
    pub fn read<'a>(&self, buffer: &'a [u8], from: usize, chain: &mut Vec<Packed<'a>>) {
        let (mut at, start) = (index(self.latest), chain.len());
        while let Some((before, rest)) = buffer.get(at..).filter(|_| at >= from).and_then(<[u8]>::split_first_chunk) {
            chain.extend(Packed::first(rest));
            at = index(*before);
        }
        chain[start..].reverse();
    }
}

/// Sorts additions and withdrawals, which are in the order of age, and gives those of each entity.
pub(super) fn by_entity<'a, 'b>(chain: &'b mut [Packed<'a>]) -> impl Iterator<Item = &'b [Packed<'a>]> {
    chain.sort_by_key(|event| (event.entity, event.position()));
    chain.chunk_by(|a, b| a.entity == b.entity)
}

fn by_position<'a, 'b>(updates: &'b [Packed<'a>]) -> impl Iterator<Item = &'b [Packed<'a>]> {
    updates.chunk_by(|a, b| a.position() == b.position())
}

/// Of one entity's sorted updates, the events that stand after them.
pub(super) fn standing<'a>(updates: &[Packed<'a>]) -> impl Iterator<Item = Packed<'a>> {
    by_position(updates).filter_map(|same| same.last().filter(|last| last.sign() == Sign::Add).copied())
}

/// Of the same updates, the positions of the events that were there before them and are withdrawn.
pub(super) fn withdrawn_before(updates: &[Packed<'_>]) -> Vec<Position> {
    by_position(updates).filter(|same| same[0].sign() == Sign::Withdraw).map(|same| same[0].position()).collect()
}
