//! An entity's events by lane.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use crate::event::{Event, Position, Roles};
use crate::pattern::{Lane, Search};
use crate::runtime::gate::track::Track;
use crate::time::Time;

/// An entity's events. Attempts ask for no summaries.
pub(super) type Events = Track<()>;

/// The events after `position` that play one of `roles`, in order.
pub(super) fn playing(events: &Events, position: Position, roles: Roles) -> impl Iterator<Item = &Event> {
    std::iter::successors(events.first_after(position, roles), move |event| events.first_after(event.position, roles))
}

/// The events that start attempts, in order.
pub(super) fn firsts(events: &Events) -> impl Iterator<Item = &Event> {
    playing(events, Position::LEAST, Roles::default().with(0))
}

/// Events by their keys.
#[derive(Default)]
pub(super) struct Index(BTreeSet<(u64, Position)>);

impl Index {
    pub fn of(search: &Search, events: &Events) -> Self {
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
pub(super) struct Input<'a> {
    pub search: &'a Search,
    pub events: &'a Events,
    pub index: &'a Index,
}

impl Input<'_> {
    /// The first event of `lane` after `position`.
    pub fn next(self, lane: Lane, position: Position) -> Option<Position> {
        match lane {
            Lane::Roles(roles) => self.events.first_after(position, roles).map(|event| event.position),
            Lane::Key(key) => self.index.after(key, position).next(),
        }
    }
}
