//! A window's groups, and the chains of events that hang from them.

use crate::event::{PackedEvent, Position, Roles, Sign};
use crate::module::Tally;
use crate::runtime::state::{Address, EventArena, Link};

/// Sixteen bytes, as there is one for every entity in every window and each is a cache miss.
pub(super) struct Group {
    pub hash: u32,
    roles: Roles,
    /// Where its latest event lies in the arena.
    latest: Link,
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

impl Group {
    pub fn new(hash: u32, state: State) -> Self {
        Self { hash, roles: Roles::default(), latest: Address::NOWHERE, events: 0, state }
    }

    #[inline]
    pub fn tally(&self) -> Tally {
        Tally { roles: self.roles, events: if self.events == u16::MAX { u32::MAX } else { self.events.into() } }
    }

    /// A withdrawal leaves the tally too high, which is harmless.
    #[inline]
    pub fn count(&mut self, event: PackedEvent<'_>) {
        (self.roles, self.events) = (self.roles.union(event.roles()), self.events.saturating_add(1));
    }

    /// Writes an event to the arena, after the place of the one before it.
    #[inline]
    pub fn append(&mut self, arena: &mut EventArena, event: PackedEvent<'_>) {
        self.latest = arena.push(self.latest, event).to_link();
    }

    /// Makes the event at `place` its latest, and gives the link to the one before.
    #[inline]
    pub fn link(&mut self, place: Address) -> Link {
        std::mem::replace(&mut self.latest, place.to_link())
    }

    /// Makes these its only events, in another arena.
    pub fn move_to(&mut self, arena: &mut EventArena, events: &[PackedEvent<'_>]) {
        self.latest = Address::NOWHERE;
        events.iter().for_each(|event| self.append(arena, *event));
    }

    /// Appends its events from the place `from` on, oldest first.
    pub fn read<'a>(&self, arena: &'a EventArena, from: Address, chain: &mut Vec<PackedEvent<'a>>) {
        arena.chain(self.latest, from, chain);
    }
}

/// Sorts additions and withdrawals, which are in the order of age, and gives those of each entity.
pub(super) fn by_entity<'a, 'b>(chain: &'b mut [PackedEvent<'a>]) -> impl Iterator<Item = &'b [PackedEvent<'a>]> {
    chain.sort_by_key(|event| (event.entity, event.position()));
    chain.chunk_by(|a, b| a.entity == b.entity)
}

fn by_position<'a, 'b>(updates: &'b [PackedEvent<'a>]) -> impl Iterator<Item = &'b [PackedEvent<'a>]> {
    updates.chunk_by(|a, b| a.position() == b.position())
}

/// Of one entity's sorted updates, the events that stand after them.
pub(super) fn standing<'a>(updates: &[PackedEvent<'a>]) -> impl Iterator<Item = PackedEvent<'a>> {
    by_position(updates).filter_map(|same| same.last().filter(|last| last.sign() == Sign::Add).copied())
}

/// Of the same updates, the positions of the events that were there before them and are withdrawn.
pub(super) fn withdrawn_before(updates: &[PackedEvent<'_>]) -> Vec<Position> {
    by_position(updates).filter(|same| same[0].sign() == Sign::Withdraw).map(|same| same[0].position()).collect()
}
