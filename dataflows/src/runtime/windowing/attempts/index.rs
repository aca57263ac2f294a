//! Finds the next event of a subset among an entity's events.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use crate::event::{Event, Position, Roles, Time};
use crate::module::{SearchPlan, Subset};
use crate::runtime::windowing::event_tree::EventTree;

/// An entity's events. Attempts need no summaries, hence the `()`.
pub(super) type EntityEvents = EventTree<()>;

/// The events after `position` that play one of `roles`, in order.
pub(super) fn playing(events: &EntityEvents, position: Position, roles: Roles) -> impl Iterator<Item = &Event> {
    std::iter::successors(events.first_after(position, roles), move |event| events.first_after(event.position, roles))
}

/// The events that start attempts, in order.
pub(super) fn first_events(events: &EntityEvents) -> impl Iterator<Item = &Event> {
    playing(events, Position::LEAST, Roles::default().with(0))
}

/// Events by the keys that the search plan gives them.
#[derive(Default)]
pub(super) struct Index(BTreeSet<(u64, Position)>);

impl Index {
    pub fn of(search: &SearchPlan, events: &EntityEvents) -> Self {
        let entries = |event: &Event| {
            let position = event.position;
            search.keys(event).into_iter().map(move |key| (key, position))
        };
        Self(playing(events, Position::LEAST, Roles::ALL).flat_map(entries).collect())
    }

    pub fn insert(&mut self, keys: &[u64], position: Position) {
        self.0.extend(keys.iter().map(|key| (*key, position)));
    }

    pub fn remove(&mut self, keys: &[u64], position: Position) {
        for key in keys {
            self.0.remove(&(*key, position));
        }
    }

    pub fn remove_before(&mut self, time: Time) {
        self.0.retain(|(_, position)| position.time >= time);
    }

    /// The last event of `key` before `position`.
    pub fn before(&self, key: u64, position: Position) -> Option<Position> {
        self.0.range((key, Position::LEAST)..(key, position)).next_back().map(|(_, position)| *position)
    }

    /// The events of `key` after `position`, in order.
    pub fn after(&self, key: u64, position: Position) -> impl Iterator<Item = Position> {
        self.0.range((Excluded((key, position)), Unbounded)).map_while(move |it| (it.0 == key).then_some(it.1))
    }
}

/// All that an attempt reads.
#[derive(Clone, Copy)]
pub(super) struct AttemptInput<'a> {
    pub search: &'a SearchPlan,
    pub events: &'a EntityEvents,
    pub index: &'a Index,
}

impl AttemptInput<'_> {
    /// The first event of `subset` after `position`.
    pub fn next(self, subset: Subset, position: Position) -> Option<Position> {
        match subset {
            Subset::Roles(roles) => self.events.first_after(position, roles).map(|event| event.position),
            Subset::Key(key) => self.index.after(key, position).next(),
        }
    }
}
