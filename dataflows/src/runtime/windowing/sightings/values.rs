//! What is known of each entity and value: the last time among the folded events, and the positions of the others.

use std::collections::BTreeSet;
use std::ops::Bound;

use serde::{Deserialize, Serialize};

use super::entity::first_at;
use crate::event::{Key, Position, Time};
use crate::runtime::options::ScopeOptions;
use crate::runtime::state::{
    RECORD_OVERHEAD, RowKind, RowState, Spillable, StateError, StateMap, Store, Timers, decode, encode,
};
use crate::runtime::windowing::retention::Slices;

/// An entity and a value. It is also the key of a stored row.
pub(crate) type ValueName = (Key, Key);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Seen {
    /// It is stored in checkpoints.
    pub remembered: Option<Time>,
    positions: BTreeSet<Position>,
    sweep: Option<Time>,
    row: RowState,
}

impl Spillable for Seen {
    const HEAP_BYTES: usize = 0;

    fn row(&self) -> RowState {
        self.row
    }
}

impl Seen {
    /// The time of the sighting before this one.
    pub fn before(&self, position: Position) -> Option<Time> {
        self.positions.range(..position).next_back().map(|earlier| earlier.time).or(self.remembered)
    }

    fn after(&self, position: Position) -> Option<Position> {
        self.positions.range((Bound::Excluded(position), Bound::Unbounded)).next().copied()
    }

    /// If `position` is a sighting: the earliest one from `time` on, unless that is itself.
    pub fn earliest_before(&self, position: Position, time: Time) -> Option<Position> {
        let earliest = self.positions.range(first_at(time)..).next().copied();
        earliest.filter(|earliest| *earliest < position && self.positions.contains(&position))
    }

    fn is_unused(&self) -> bool {
        self.remembered.is_none() && self.positions.is_empty()
    }
}

pub(super) struct Values {
    seen: StateMap<ValueName, Seen>,
    /// By the time that must be settled for a remembered time to go.
    sweeps: Timers<ValueName>,
    horizon: Time,
    slices: Slices,
    /// The logical size of the remembered times.
    pub bytes: u64,
}

fn bytes((_, value): &ValueName) -> u64 {
    RECORD_OVERHEAD + value.len() as u64
}

impl Values {
    pub fn new(horizon: Time, slices: Slices, options: &ScopeOptions) -> Self {
        Self { seen: options.new_map(), sweeps: options.new_timers(), horizon, slices, bytes: 0 }
    }

    pub fn get(&mut self, entity: &Key, value: &str) -> Option<&Seen> {
        self.seen.get_mut(&(entity.clone(), value.into())).map(|seen| &*seen)
    }

    /// Adds a sighting. This and the next two return the next sighting, which now follows another than before.
    pub fn add(&mut self, name: ValueName, position: Position) -> Option<Position> {
        let seen = self.seen.get_or_insert(name, Seen::default);
        seen.positions.insert(position);
        seen.after(position)
    }

    pub fn withdraw(&mut self, name: ValueName, position: Position) -> Option<Position> {
        let seen = self.seen.get_mut(&name)?;
        seen.positions.remove(&position);
        let next = seen.after(position);
        if seen.is_unused() {
            self.seen.remove(name);
        }
        next
    }

    /// Keeps only the time of the first sighting, which is at `position`.
    pub fn fold(&mut self, name: ValueName, position: Position) -> Option<Position> {
        let seen = self.seen.get_mut(&name)?;
        seen.positions.remove(&position);
        if seen.positions.is_empty() {
            // An emptied tree keeps its last node.
            seen.positions = BTreeSet::new();
        }
        self.bytes += seen.remembered.replace(position.time).map_or(bytes(&name), |_| 0);
        seen.row.changed = true;
        self.sweeps.arm(&mut seen.sweep, self.slices.passed_at(position.time + self.horizon), || name);
        seen.positions.first().copied()
    }

    pub fn next_sweep(&self) -> Option<Time> {
        self.sweeps.next()
    }

    /// Forgets the times that are beyond the horizon of every event that is not folded.
    pub fn sweep(&mut self, settled: Time) {
        while let Some(names) = self.sweeps.pop(settled) {
            for name in names {
                let Some(seen) = self.seen.get_mut(&name) else { continue };
                let is_due = seen.sweep.take_if(|at| *at <= settled).is_some();
                let Some(last) = seen.remembered.filter(|_| is_due) else { continue };
                let expires = self.slices.passed_at(last + self.horizon);
                if settled < expires {
                    self.sweeps.arm(&mut seen.sweep, expires, || name);
                    continue;
                }
                (seen.remembered, seen.row.changed) = (None, true);
                self.bytes -= bytes(&name);
                if seen.is_unused() {
                    self.seen.remove(name);
                }
            }
        }
        self.seen.trim();
    }

    pub fn save(&mut self, store: &mut dyn Store) -> Result<(), StateError> {
        self.seen.save(|name, mut seen| {
            seen.iter_mut().for_each(|seen| seen.row = RowState { stored: seen.remembered.is_some(), changed: false });
            match seen.and_then(|seen| seen.remembered) {
                Some(time) => store.put(RowKind::Sighting.key(name)?, encode(&time)?),
                None => store.delete(RowKind::Sighting.key(name)?),
            }
            Ok(())
        })
    }

    pub fn restore(&mut self, name: ValueName, row: &[u8]) -> Result<(), StateError> {
        let last: Time = decode(row)?;
        let mut seen = Seen { remembered: Some(last), row: RowState::SAVED, ..Seen::default() };
        self.bytes += bytes(&name);
        self.sweeps.arm(&mut seen.sweep, self.slices.passed_at(last + self.horizon), || name.clone());
        self.seen.get_or_insert(name, || seen);
        Ok(())
    }
}
