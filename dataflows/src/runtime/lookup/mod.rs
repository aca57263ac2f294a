//! Entity context and reference tables: gives each event the rows that held at its time, before the gate sees it.
//!
//! An event that reads a row is kept until it is too late. When an update changes what it sees, it is withdrawn and
//! added again, and the dataflow revises its findings as for any late event. An update that is itself too late holds
//! from the first time that is not: dropping it would leave its key wrong for good.

mod history;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::sides::{Lookup, Sides};
use super::store::{RowKind, RowState, StateError, Store, decode, encode};
use super::timers::Timers;
use super::{Rules, trim_table};
use crate::condition::Fields;
use crate::event::{Column, Key, Position, Roles};
use crate::packed::{self, Packed, Sign, push_event, push_text};
use crate::time::{INFINITY, MINUS_INFINITY, Time};
use history::{History, Reader, Update};

/// A position in [`Sides::lookups`], and a key. It is the key of a stored row too.
pub(crate) type RowName = (u8, Key);

struct Held {
    /// Packed, as it came.
    original: Box<[u8]>,
    /// Packed, as the gate has it; empty if the gate does not.
    shown: Box<[u8]>,
}

pub(crate) struct Lookups {
    rules: Arc<Rules>,
    /// The roles that read rows.
    reading: Roles,
    histories: HashMap<RowName, History>,
    held: BTreeMap<Reader, Held>,
    /// The tick's new events, and its updates with the times from which they hold.
    stale: Vec<Reader>,
    updated: Vec<(RowName, Position, Time)>,
    sweeps: Timers<RowName>,
    late_before: Time,
    unsaved: BTreeSet<RowName>,
    /// The logical size of the entity context, and of the tables.
    pub bytes: [u64; 2],
}

impl Lookups {
    pub fn new(rules: &Arc<Rules>) -> Option<Self> {
        let reading = rules.sides.fills.iter().fold(Roles::default(), |roles, fill| roles.union(fill.roles));
        let (histories, held, stale, updated, sweeps, unsaved) = Default::default();
        let (rules, late_before, bytes) = (Arc::clone(rules), MINUS_INFINITY, [0; 2]);
        Some(Self { rules, reading, histories, held, stale, updated, sweeps, late_before, unsaved, bytes })
            .filter(|lookups| !lookups.rules.sides.lookups.is_empty())
    }

    /// Takes the record if it is an update, and says whether it was.
    pub fn take_update(&mut self, record: Packed<'_>) -> bool {
        let mut position = record.position();
        let lookups = &self.rules.sides.lookups;
        let Some(index) = lookups.iter().position(|lookup| lookup.source == position.source) else { return false };
        let (name, is_removal) = ((index as u8, Key::from(record.entity_text())), record.roles().is_empty());
        let history = self.histories.entry(name.clone()).or_default();
        // A tombstone's time is by another clock than the rows', and must not put it before the row that it follows.
        if let Some((last, _)) = history.updates.last_key_value().filter(|_| is_removal && record.cells().is_empty())
            && last.partition == position.partition
        {
            position.time = position.time.max(last.time);
        }
        let from = position.time.max(self.late_before);
        let update = Update { from, cells: (!is_removal).then(|| record.cells().into()) };
        let added = if record.sign() == Sign::Add { update.bytes(&name.1) } else { 0 };
        let replaced = match record.sign() {
            Sign::Add => history.updates.insert(position, update),
            Sign::Withdraw => history.updates.remove(&position),
        };
        let bytes = &mut self.bytes[usize::from(lookups[index].matches.is_some())];
        *bytes = *bytes + added - replaced.map_or(0, |old| old.bytes(&name.1));
        self.sweeps.arm(&mut history.sweep, from, || name.clone());
        if self.rules.durable {
            self.unsaved.insert(name.clone());
        }
        self.updated.push((name, position, from));
        true
    }

    /// Takes an event. What the gate can have at once is appended to `out`.
    pub fn offer(&mut self, event: Packed<'_>, out: &mut Vec<u8>) {
        if !event.roles().meets(self.reading) {
            return out.extend_from_slice(event.bytes);
        }
        let reader = (event.position(), Key::from(event.entity_text()));
        if event.sign() == Sign::Withdraw {
            return self.release(reader).into_iter().for_each(|held| withdraw(&held.shown, out));
        }
        for name in rows_read(&self.rules.sides, event) {
            self.histories.entry(name).or_default().readers.insert(reader.clone());
        }
        self.held.insert(reader.clone(), Held { original: event.bytes.into(), shown: Box::default() });
        self.stale.push(reader);
    }

    /// The events that read rows, as they came.
    pub fn held(&self) -> impl Iterator<Item = Packed<'_>> {
        self.held.values().filter_map(|held| Packed::first(&held.original))
    }

    pub fn holds(&self, position: Position, entity: &str) -> bool {
        self.held.contains_key(&(position, entity.into()))
    }

    fn release(&mut self, reader: Reader) -> Option<Held> {
        let held = self.held.remove(&reader)?;
        for name in rows_read(&self.rules.sides, Packed::first(&held.original)?) {
            self.histories.get_mut(&name).into_iter().for_each(|history| _ = history.readers.remove(&reader));
            self.drop_if_unused(&name);
        }
        Some(held)
    }

    fn drop_if_unused(&mut self, name: &RowName) {
        if self.histories.get(name).is_some_and(History::is_unused) {
            self.histories.remove(name);
            self.unsaved.remove(name);
        }
    }

    /// Appends the withdrawals and additions that bring the gate up to date with the tick's events and updates.
    pub fn end_tick(&mut self, out: &mut Vec<u8>) {
        let mut stale = std::mem::take(&mut self.stale);
        for (name, position, from) in std::mem::take(&mut self.updated) {
            stale.extend(self.histories.get(&name).into_iter().flat_map(|it| it.readers_of(position, from)).cloned());
        }
        stale.sort_unstable();
        stale.dedup();
        let mut filled = Vec::new();
        for reader in stale {
            let Some(held) = self.held.get_mut(&reader) else { continue };
            filled.clear();
            Packed::all(&held.original).for_each(|event| fill(&self.rules.sides, &self.histories, event, &mut filled));
            if *held.shown != filled {
                withdraw(&held.shown, out);
                out.extend_from_slice(&filled);
                held.shown = filled.as_slice().into();
            }
        }
    }

    /// Notes that events before `late_before` can no longer change, and that none before `horizon` is restored.
    pub fn advance(&mut self, late_before: Time, horizon: Time) {
        self.late_before = late_before;
        while let Some((reader, _)) = self.held.first_key_value().filter(|((event, _), _)| event.time < late_before) {
            self.release(reader.clone());
        }
        while let Some(names) = self.sweeps.pop(horizon.saturating_sub(1)) {
            for name in names {
                if self.histories.get_mut(&name).is_some_and(|it| it.sweep.take_if(|at| *at < horizon).is_some()) {
                    self.sweep(name, horizon);
                }
            }
        }
        if horizon == INFINITY {
            let names = self.histories.iter().filter(|(_, it)| !it.updates.is_empty()).map(|(name, _)| name.clone());
            names.collect::<Vec<_>>().into_iter().for_each(|name| self.sweep(name, horizon));
        }
        if let Some(capacity) = trim_table(self.histories.len(), self.histories.capacity()) {
            self.histories.shrink_to(capacity);
        }
    }

    fn sweep(&mut self, name: RowName, horizon: Time) {
        let Lookup { ttl, matches, .. } = self.rules.sides.lookups[usize::from(name.0)];
        let Some(history) = self.histories.get_mut(&name) else { return };
        let dropped = history.prune(horizon, ttl);
        self.bytes[usize::from(matches.is_some())] -= dropped.values().map(|update| update.bytes(&name.1)).sum::<u64>();
        if history.row.stored && !dropped.is_empty() {
            self.unsaved.insert(name.clone());
        }
        match history.next_sweep(horizon, ttl) {
            Some(at) => self.sweeps.arm(&mut history.sweep, at, || name),
            None => self.drop_if_unused(&name),
        }
    }

    /// Writes the changed histories of the keys that this worker `owns`.
    pub fn save(&mut self, owns: impl Fn(&Key) -> bool, store: &mut dyn Store) -> Result<(), StateError> {
        for name in std::mem::take(&mut self.unsaved) {
            let Some(history) = self.histories.get_mut(&name) else { continue };
            history.row.stored = !history.updates.is_empty();
            match history.row.stored {
                _ if !owns(&name.1) => {}
                true => store.put(RowKind::Lookup.key(&name)?, encode(&history.updates)?),
                false => store.delete(RowKind::Lookup.key(&name)?),
            }
            self.drop_if_unused(&name);
        }
        Ok(())
    }

    pub fn restore(&mut self, name: RowName, row: &[u8], is_own: bool) -> Result<(), StateError> {
        let is_table = self.rules.sides.lookups.get(usize::from(name.0)).map(|lookup| lookup.matches.is_some());
        let Some(is_table) = is_table.filter(|is_table| *is_table || is_own) else { return Ok(()) };
        let mut history = History { updates: decode(row)?, row: RowState::SAVED, ..History::default() };
        self.bytes[usize::from(is_table)] += history.updates.values().map(|update| update.bytes(&name.1)).sum::<u64>();
        self.sweeps.arm(&mut history.sweep, MINUS_INFINITY, || name.clone());
        self.histories.insert(name, history);
        Ok(())
    }
}

fn withdraw(shown: &[u8], out: &mut Vec<u8>) {
    Packed::all(shown).for_each(|event| push_event(out, Sign::Withdraw, event.position(), event.roles(), event.body()));
}

fn row_name(sides: &Sides, index: usize, event: Packed<'_>) -> Option<RowName> {
    let key = sides.lookups[index].matches.map_or(Some(event.entity_text()), |column| event.get(column))?;
    Some((index as u8, key.into()))
}

fn rows_read(sides: &Sides, event: Packed<'_>) -> SmallVec<[RowName; 2]> {
    let is_read = |index: &usize| sides.fills.iter().any(|it| it.lookup == *index && it.roles.meets(event.roles()));
    (0..sides.lookups.len()).filter(is_read).filter_map(|index| row_name(sides, index, event)).collect()
}

/// Appends the event with its columns filled and its roles decided, unless it plays none.
fn fill(sides: &Sides, histories: &HashMap<RowName, History>, event: Packed<'_>, out: &mut Vec<u8>) {
    let position = event.position();
    let row = |(index, lookup): (usize, &Lookup)| {
        let itself = (lookup.events == Some(position.source)).then_some(Position { source: lookup.source, ..position });
        histories.get(&row_name(sides, index, event)?)?.row(position.time, itself, lookup.ttl)
    };
    let rows: SmallVec<[_; 2]> = sides.lookups.iter().enumerate().map(row).collect();
    let mut cells: SmallVec<[&[u8]; 16]> = packed::texts(event.cells()).collect();
    for fill in sides.fills.iter().filter(|fill| fill.roles.meets(event.roles())) {
        let text = match (fill.field, rows[fill.lookup]) {
            (None, row) => Some(if row.is_some() { &b"true"[..] } else { b"false" }),
            (Some(field), row) => row.and_then(|row| packed::texts(row).nth(field + 1)),
        };
        cells.get_mut(fill.column.0 + 1).into_iter().for_each(|cell| *cell = text.unwrap_or_default());
    }
    let undecided = sides.deferred.iter().filter(|it| event.roles().contains(it.role));
    let failed = undecided.filter(|it| !it.condition.holds(&Cells { cells: &cells, columns: &it.columns }));
    let roles = event.roles().without(failed.map(|it| it.role).collect());
    if !roles.is_empty() {
        let (mut joined, mut body) = (Vec::with_capacity(event.bytes.len()), Vec::new());
        cells.iter().for_each(|cell| push_text(&mut joined, cell));
        [event.entity, &joined].iter().for_each(|text| push_text(&mut body, text));
        push_event(out, Sign::Add, position, roles, &body);
    }
}

struct Cells<'a> {
    cells: &'a [&'a [u8]],
    columns: &'a [Column],
}

impl Fields for Cells<'_> {
    fn text(&self, slot: usize) -> Option<&str> {
        str::from_utf8(self.cells.get(self.columns[slot].0 + 1)?).ok().filter(|text| !text.is_empty())
    }
}
