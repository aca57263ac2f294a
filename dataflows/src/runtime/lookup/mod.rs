//! Entity context and reference tables: a temporal join that gives each event the rows that held at its time.
//!
//! An event that reads a row is kept until it is too late. When an update changes what it sees, it is withdrawn and
//! added again, and the dataflow revises its findings as for any late event. An update that is itself too late holds
//! from the earliest time that can still change, because dropping it would leave its key wrong for good.

mod changes;
mod fill;
mod history;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::options::ScopeOptions;
use super::side_inputs::Lookup;
use super::state::{RowKind, RowState, Spillable, StateError, StateMap, Store, Timers, decode, encode};
use crate::condition::Exclusion;
use crate::event::{Event, INFINITY, Key, MINUS_INFINITY, PackedEvent, Position, Roles, Sign, Time};
use changes::BY_PRIMARY_KEY;
use fill::{fill, rows_read};
use history::{Reader, RowHistory, Update};

pub use changes::RowChange;

/// The index of a lookup, and a key in it. It is also the key of a stored row.
pub(crate) type RowName = (u8, Key);

#[derive(Serialize, Deserialize)]
struct Held {
    /// The packed event as it arrived.
    original: Box<[u8]>,
    /// The packed event as the windower has it, or empty if it has no role.
    shown: Box<[u8]>,
}

impl Spillable for Held {
    const HEAP_BYTES: usize = 0;
}

pub(crate) struct Lookups {
    options: Arc<ScopeOptions>,
    /// The roles that read rows.
    reading: Roles,
    histories: StateMap<RowName, RowHistory>,
    held: StateMap<Reader, Held>,
    /// The events that are held, by their times.
    releases: Timers<Reader>,
    /// The tick's new events.
    stale: Vec<Reader>,
    /// The tick's updates, each with the time from which it holds.
    updated: Vec<(RowName, Position, Time)>,
    /// The tick's updates from change data, packed, until they are applied.
    changes: Vec<u8>,
    sweeps: Timers<RowName>,
    late_before: Time,
    /// The logical size of the entity context, and of the tables.
    pub bytes: [u64; 2],
    /// How many events a null alone kept from each role in the tick in which they came.
    pub excluded: BTreeMap<(usize, Exclusion), u64>,
}

impl Lookups {
    pub fn new(options: &Arc<ScopeOptions>) -> Option<Self> {
        if options.side_inputs.lookups.is_empty() {
            return None;
        }
        Some(Self {
            options: Arc::clone(options),
            reading: options.side_inputs.fills.iter().fold(Roles::default(), |roles, fill| roles.union(fill.roles)),
            histories: options.new_map(),
            held: options.new_map(),
            releases: options.new_timers(),
            stale: Vec::new(),
            updated: Vec::new(),
            changes: Vec::new(),
            sweeps: options.new_timers(),
            late_before: MINUS_INFINITY,
            bytes: [0; 2],
            excluded: BTreeMap::new(),
        })
    }

    fn lookup_of(&self, record: PackedEvent<'_>) -> Option<u8> {
        let source = record.position().source;
        self.options.side_inputs.lookups.iter().position(|lookup| lookup.source == source).map(|index| index as u8)
    }

    fn lookup(&self, name: &RowName) -> Option<&Lookup> {
        self.options.side_inputs.lookups.get(usize::from(name.0 & !BY_PRIMARY_KEY))
    }

    /// Takes the record if it is an update, and says whether it was.
    pub fn take_update(&mut self, record: PackedEvent<'_>) -> bool {
        let Some(index) = self.lookup_of(record) else { return false };
        if RowChange::read(record.cells()).is_some() {
            self.changes.extend_from_slice(record.bytes);
            return true;
        }
        let (name, is_removal) = ((index, Key::from(record.entity_text())), record.roles().is_empty());
        let mut position = record.position();
        // A tombstone's time is by another clock than the rows', and must not put it before the row that it follows.
        if is_removal
            && record.cells().is_empty()
            && let Some((last, _)) = self.histories.get_mut(&name).and_then(|it| it.updates.last_key_value())
            && last.partition == position.partition
        {
            position.time = position.time.max(last.time);
        }
        self.update(name, position, (!is_removal).then(|| record.cells()), record.sign());
        true
    }

    /// Adds or withdraws an update. One without cells removes the row.
    fn update(&mut self, name: RowName, position: Position, cells: Option<&[u8]>, sign: Sign) {
        let is_table = self.lookup(&name).is_some_and(|lookup| lookup.matches.is_some());
        let history = self.histories.get_or_insert(name.clone(), RowHistory::default);
        let from = position.time.max(self.late_before);
        let update = Update { from, cells: cells.map(Into::into) };
        let added = if sign == Sign::Add { update.bytes(&name.1) } else { 0 };
        let replaced = match sign {
            Sign::Add => history.updates.insert(position, update),
            Sign::Withdraw => history.updates.remove(&position),
        };
        let bytes = &mut self.bytes[usize::from(is_table)];
        *bytes = *bytes + added - replaced.map_or(0, |old| old.bytes(&name.1));
        self.sweeps.arm(&mut history.sweep, from, || name.clone());
        history.row.changed = true;
        // Events that come later in the tick are filled at its end in any case.
        if !history.readers.is_empty() {
            self.updated.push((name, position, from));
        }
    }

    /// Takes an event. If it reads no rows, it is appended to `out` at once.
    pub fn offer(&mut self, event: PackedEvent<'_>, out: &mut Vec<u8>) {
        if !event.roles().meets(self.reading) {
            return out.extend_from_slice(event.bytes);
        }
        let reader = (event.position(), Key::from(event.entity_text()));
        if event.sign() == Sign::Withdraw {
            return self.release(reader).into_iter().for_each(|held| withdraw(&held.shown, out));
        }
        for name in rows_read(&self.options.side_inputs, event) {
            self.histories.get_or_insert(name, RowHistory::default).readers.insert(reader.clone());
        }
        let fresh = || Held { original: event.bytes.into(), shown: Box::default() };
        self.held.get_or_insert(reader.clone(), fresh);
        self.releases.set(event.time(), reader.clone());
        self.stale.push(reader);
    }

    /// A held event as it arrived.
    pub fn original(&mut self, position: Position, entity: &str) -> Option<Event> {
        PackedEvent::first(&self.held.get_mut(&(position, entity.into()))?.original).map(|event| event.unpack())
    }

    /// Visits the events that have no role for now, and so are not in the window buffer.
    pub fn each_idle(&self, mut visit: impl FnMut(&str, Event)) {
        self.held.each(|(_, entity), held| {
            let idle = PackedEvent::first(&held.original).filter(|_| held.shown.is_empty());
            idle.into_iter().for_each(|event| visit(entity, event.unpack()));
        });
    }

    /// Visits each key of the lookup whose source number is `source`, with its retained updates in order.
    pub fn each_row(&self, source: u8, mut visit: impl FnMut(&str, &[(Position, Option<&[u8]>)])) {
        self.histories.each(|(index, key), history| {
            let lookup = self.options.side_inputs.lookups.get(usize::from(*index));
            if lookup.is_some_and(|it| it.source == source) && !history.updates.is_empty() {
                let updates = history.updates.iter().map(|(position, update)| (*position, update.cells.as_deref()));
                visit(key, &updates.collect::<Vec<_>>());
            }
        });
    }

    fn release(&mut self, reader: Reader) -> Option<Held> {
        let held = self.held.remove(reader.clone())?;
        for name in rows_read(&self.options.side_inputs, PackedEvent::first(&held.original)?) {
            if self.histories.get_mut(&name).is_some_and(|it| it.readers.remove(&reader) && it.is_unused()) {
                self.histories.remove(name);
            }
        }
        Some(held)
    }

    /// Appends the withdrawals and additions that follow from the tick's events and updates.
    pub fn end_tick(&mut self, out: &mut Vec<u8>) {
        self.apply_changes();
        let mut stale: Vec<_> = self.stale.drain(..).map(|reader| (reader, false)).collect();
        for (name, position, from) in std::mem::take(&mut self.updated) {
            let Some(history) = self.histories.get_mut(&name) else { continue };
            stale.extend(history.readers_of(position, from).map(|reader| (reader.clone(), true)));
        }
        stale.sort_unstable();
        stale.dedup_by(|later, earlier| later.0 == earlier.0);
        let mut filled = Vec::new();
        for (reader, is_again) in stale {
            let Some(held) = self.held.get_mut(&reader) else { continue };
            filled.clear();
            for event in PackedEvent::all(&held.original) {
                fill(&self.options.side_inputs, &mut self.histories, event, &mut filled, |role, exclusion| {
                    if !is_again {
                        *self.excluded.entry((role, exclusion)).or_default() += 1;
                    }
                });
            }
            if *held.shown != filled {
                withdraw(&held.shown, out);
                out.extend_from_slice(&filled);
                held.shown = filled.as_slice().into();
            }
        }
    }

    /// Releases the events before `late_before`, which can no longer change, and drops the rows that only events before
    /// `horizon` could see.
    pub fn advance(&mut self, late_before: Time, horizon: Time) {
        self.late_before = late_before;
        if horizon == INFINITY {
            self.histories.clear();
            self.held.clear();
            (self.releases, self.sweeps, self.bytes) = Default::default();
        }
        while let Some(readers) = self.releases.pop(late_before.saturating_sub(1)) {
            readers.into_iter().for_each(|reader| drop(self.release(reader)));
        }
        while let Some(names) = self.sweeps.pop(horizon.saturating_sub(1)) {
            for name in names {
                if self.histories.get_mut(&name).is_some_and(|it| it.sweep.take_if(|at| *at < horizon).is_some()) {
                    self.sweep(name, horizon);
                }
            }
        }
        self.histories.trim();
        self.held.trim();
    }

    fn sweep(&mut self, name: RowName, horizon: Time) {
        let Some(&Lookup { ttl, matches, .. }) = self.lookup(&name) else { return };
        let Some(history) = self.histories.get_mut(&name) else { return };
        let dropped = history.prune(horizon, ttl);
        self.bytes[usize::from(matches.is_some())] -= dropped.values().map(|update| update.bytes(&name.1)).sum::<u64>();
        history.row.changed |= !dropped.is_empty();
        match history.next_sweep(horizon, ttl) {
            Some(at) => self.sweeps.arm(&mut history.sweep, at, || name),
            None if history.is_unused() => drop(self.histories.remove(name)),
            None => {}
        }
    }

    /// Writes the changed histories of the keys that this worker `owns`.
    pub fn save(&mut self, owns: impl Fn(&Key) -> bool, store: &mut dyn Store) -> Result<(), StateError> {
        self.apply_changes();
        self.histories.save(|name, mut history| {
            history.iter_mut().for_each(|it| it.row = RowState { stored: !it.updates.is_empty(), changed: false });
            match history.filter(|history| history.row.stored) {
                _ if !owns(&name.1) => {}
                Some(history) => store.put(RowKind::Lookup.key(name)?, encode(&history.updates)?),
                None => store.delete(RowKind::Lookup.key(name)?),
            }
            Ok(())
        })
    }

    pub fn restore(&mut self, name: RowName, row: &[u8], is_own: bool) -> Result<(), StateError> {
        let is_table = self.lookup(&name).map(|lookup| lookup.matches.is_some());
        let Some(is_table) = is_table.filter(|is_table| *is_table || is_own) else { return Ok(()) };
        let mut history = RowHistory { updates: decode(row)?, row: RowState::SAVED, ..RowHistory::default() };
        self.bytes[usize::from(is_table)] += history.updates.values().map(|update| update.bytes(&name.1)).sum::<u64>();
        self.sweeps.arm(&mut history.sweep, MINUS_INFINITY, || name.clone());
        self.histories.get_or_insert(name, || history);
        Ok(())
    }
}

fn withdraw(shown: &[u8], out: &mut Vec<u8>) {
    PackedEvent::all(shown).for_each(|event| event.push_withdrawal(out));
}
