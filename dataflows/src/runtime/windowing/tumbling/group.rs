//! A *group*: the events in one window of the entities with one short hash, as a tally and a chain through an arena.

use crate::event::{PackedEvent, Position, Roles, Sign};
use crate::module::Tally;
use crate::runtime::state::{Address, EventArena, Link};

/// It takes sixteen bytes, as there is one for every entity in every window and each costs a cache miss.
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

    /// Appends an event to the arena and to its chain.
    #[inline]
    pub fn append(&mut self, arena: &mut EventArena, event: PackedEvent<'_>) {
        self.latest = arena.push(self.latest, event).to_link();
    }

    /// Makes the event at `address` its latest, and returns the link to the one before.
    #[inline]
    pub fn link(&mut self, address: Address) -> Link {
        std::mem::replace(&mut self.latest, address.to_link())
    }

    /// Makes these its only events, in another arena.
    pub fn move_to(&mut self, arena: &mut EventArena, events: &[PackedEvent<'_>]) {
        self.latest = Address::NOWHERE;
        events.iter().for_each(|event| self.append(arena, *event));
    }

    /// Appends its events from the address `from` on, oldest first.
    pub fn read<'a>(&self, arena: &'a EventArena, from: Address, chain: &mut Vec<PackedEvent<'a>>) {
        arena.chain(self.latest, from, chain);
    }
}

/// Splits additions and withdrawals by entity. They must be oldest first, as the sort keeps that order for one event.
pub(super) fn by_entity<'a, 'b>(chain: &'b mut [PackedEvent<'a>]) -> impl Iterator<Item = &'b [PackedEvent<'a>]> {
    chain.sort_by_key(|event| (event.entity, event.position()));
    chain.chunk_by(|a, b| a.entity == b.entity)
}

fn by_position<'a, 'b>(updates: &'b [PackedEvent<'a>]) -> impl Iterator<Item = &'b [PackedEvent<'a>]> {
    updates.chunk_by(|a, b| a.position() == b.position())
}

/// The events that one entity's sorted updates leave in place.
pub(super) fn remaining<'a>(updates: &[PackedEvent<'a>]) -> impl Iterator<Item = PackedEvent<'a>> {
    by_position(updates).filter_map(|same| same.last().filter(|last| last.sign() == Sign::Add).copied())
}

/// The positions of earlier events that the same updates withdraw.
pub(super) fn withdrawn_before(updates: &[PackedEvent<'_>]) -> Vec<Position> {
    by_position(updates).filter(|same| same[0].sign() == Sign::Withdraw).map(|same| same[0].position()).collect()
}
