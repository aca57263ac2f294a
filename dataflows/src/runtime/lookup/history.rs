//! One key's rows over time, and the events that read them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::event::{Duration, INFINITY, Key, Position, Tick, Time};
use crate::runtime::state::{RECORD_OVERHEAD, RowState, Spillable, StateError, decode, encode};

/// The index of a lookup, and a key in it. It is also the key of a stored row.
pub(super) type RowName = (u8, Key);

/// An event that reads a row. The entity is included because one worker can hold an event under two entities while an
/// alias moves it.
pub(super) type Reader = (Position, Key);

pub(super) type Updates = BTreeMap<Position, Update>;

/// One version of a row.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Update {
    /// The first event time that sees it. That is its own time, unless it came too late for that.
    pub from: Time,
    /// The row's columns, packed; `None` removes the row.
    pub cells: Option<Box<[u8]>>,
    /// In a shared table, the tick in which it came.
    pub tick: Tick,
}

impl Update {
    pub fn bytes(&self, key: &str) -> u64 {
        RECORD_OVERHEAD + (key.len() + self.cells.as_ref().map_or(0, |cells| cells.len())) as u64
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct RowHistory {
    pub updates: Updates,
    pub readers: BTreeSet<Reader>,
    /// When its sweep timer is set for.
    pub sweep: Option<Time>,
    pub row: RowState,
}

impl Spillable for RowHistory {
    /// One node of each tree.
    const HEAP_BYTES: usize = 12 * (size_of::<(Position, Update)>() + size_of::<Reader>());

    fn row(&self) -> RowState {
        self.row
    }
}

fn first_at(time: Time) -> Position {
    Position { time, ..Position::LEAST }
}

impl RowHistory {
    pub fn is_unused(&self) -> bool {
        self.updates.is_empty() && self.readers.is_empty()
    }

    /// Its stored form. Only that of a shared table `has_ticks`.
    pub fn to_row(&self, has_ticks: bool) -> Result<Vec<u8>, StateError> {
        let without_ticks = || BTreeMap::from_iter(self.updates.iter().map(|(at, it)| (at, (it.from, &it.cells))));
        if has_ticks { encode(&self.updates) } else { encode(&without_ticks()) }
    }

    pub fn of_row(row: &[u8], has_ticks: bool) -> Result<Self, StateError> {
        let updates = if has_ticks {
            decode(row)?
        } else {
            let stored: BTreeMap<Position, (Time, _)> = decode(row)?;
            stored.into_iter().map(|(at, (from, cells))| (at, Update { from, cells, tick: 0 })).collect()
        };
        Ok(Self { updates, row: RowState::SAVED, ..Self::default() })
    }

    /// The events that may see the update at `position`, or would if it had not been withdrawn.
    pub fn readers_of(&self, position: Position, from: Time) -> impl Iterator<Item = &Reader> {
        let next = self.updates.range(position..).find(|(other, _)| **other != position);
        let until = next.map_or(INFINITY, |(_, update)| update.from);
        self.readers_from(from).take_while(move |(event, _)| event.time <= until)
    }

    pub fn readers_from(&self, time: Time) -> impl Iterator<Item = &Reader> {
        self.readers.range((first_at(time), Key::default())..)
    }

    /// Removes and returns the updates that no event from `horizon` on can see.
    pub fn prune(&mut self, horizon: Time, ttl: Option<Duration>) -> Updates {
        let latest = self.updates.range(..first_at(horizon)).rev().find(|(_, update)| update.from < horizon);
        let Some((&position, update)) = latest else { return BTreeMap::new() };
        let still_holds = update.cells.is_some() && horizon < lapse(position, ttl);
        let mut kept = self.updates.split_off(&position);
        if !still_holds {
            self.updates.extend(kept.pop_first());
        }
        std::mem::replace(&mut self.updates, kept)
    }

    /// The time that the horizon must pass before more can be pruned. Call it after [`RowHistory::prune`].
    pub fn next_sweep(&self, horizon: Time, ttl: Option<Duration>) -> Option<Time> {
        let old = self.updates.range(..first_at(horizon));
        let old = old.filter_map(|(position, update)| match update.from < horizon {
            true => ttl.map(|_| lapse(*position, ttl) - 1),
            false => Some(update.from),
        });
        old.chain(self.updates.range(first_at(horizon)..).next().map(|(position, _)| position.time)).min()
    }
}

/// The first event time at which an update no longer holds.
fn lapse(position: Position, ttl: Option<Duration>) -> Time {
    ttl.map_or(INFINITY, |ttl| position.time + ttl.micros())
}

/// The row that an event at `time` sees, of the updates before `bound` if there is one. `from` gives the first event time
/// that sees an update.
pub(super) fn row_in(
    updates: &Updates,
    (time, bound): (Time, Option<Position>),
    ttl: Option<Duration>,
    from: impl Fn(&Update) -> Time,
) -> Option<&[u8]> {
    let before = updates.range(..bound.unwrap_or(first_at(time + 1)));
    let (position, update) = before.rev().find(|(_, update)| from(update) <= time)?;
    update.cells.as_deref().filter(|_| time < lapse(*position, ttl))
}
