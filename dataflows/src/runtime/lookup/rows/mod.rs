//! The rows of some lookups, each over time: taking their updates, dropping what nothing can see any more, and storing
//! them.

mod changes;

use super::history::{RowHistory, RowName, Update};
use super::journal::Journal;
use crate::event::{INFINITY, Key, MINUS_INFINITY, PackedEvent, Position, Sign, Time};
use crate::runtime::options::ScopeOptions;
use crate::runtime::side_inputs::Lookup;
use crate::runtime::state::{RowKind, RowState, StateError, StateMap, Store, Timers};
use changes::BY_PRIMARY_KEY;

pub use changes::RowChange;

/// Visits a key, with its retained updates in order.
pub type VisitRow<'a> = &'a mut dyn FnMut(&str, &[(Position, Option<&[u8]>)]);

pub(super) struct Rows {
    lookups: Vec<Lookup>,
    pub histories: StateMap<RowName, RowHistory>,
    /// The tick's updates of rows that events read, each with the time from which it holds.
    pub updated: Vec<(RowName, Position, Time)>,
    /// The tick's updates from change data, packed, until they are applied.
    changes: Vec<u8>,
    sweeps: Timers<RowName>,
    pub late_before: Time,
    /// The logical size of the entity context, and of the tables.
    pub bytes: [u64; 2],
    /// Only the rows of a shared table have one.
    pub journal: Option<Journal>,
}

impl Rows {
    pub fn new(lookups: Vec<Lookup>, options: &ScopeOptions) -> Self {
        let (histories, sweeps) = (options.new_map(), options.new_timers());
        let (updated, changes, bytes, journal) = Default::default();
        Self { lookups, histories, updated, changes, sweeps, late_before: MINUS_INFINITY, bytes, journal }
    }

    fn lookup_of(&self, record: PackedEvent<'_>) -> Option<u8> {
        let source = record.position().source;
        self.lookups.iter().position(|lookup| lookup.source == source).map(|index| index as u8)
    }

    fn lookup(&self, name: &RowName) -> Option<&Lookup> {
        self.lookups.get(usize::from(name.0 & !BY_PRIMARY_KEY))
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
        let mut update = Update { from, cells: cells.map(Into::into), tick: 0 };
        if let Some(journal) = self.journal.as_mut().filter(|_| name.0 & BY_PRIMARY_KEY == 0) {
            update.tick = journal.note_update(&name.1, &history.updates, position.time);
        }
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

    /// Visits each key of the lookup whose source number is `source`.
    pub fn each_row(&self, source: u8, visit: VisitRow<'_>) {
        self.histories.each(|(index, key), history| {
            let lookup = self.lookups.get(usize::from(*index));
            if lookup.is_some_and(|it| it.source == source) && !history.updates.is_empty() {
                let updates = history.updates.iter().map(|(position, update)| (*position, update.cells.as_deref()));
                visit(key, &updates.collect::<Vec<_>>());
            }
        });
    }

    /// Whether a later horizon could drop anything.
    pub fn has_sweeps(&self) -> bool {
        self.sweeps.next().is_some()
    }

    /// Drops the rows that only events before `horizon` could see.
    pub fn advance(&mut self, late_before: Time, horizon: Time) {
        self.late_before = late_before;
        if horizon == INFINITY {
            self.histories.clear();
            (self.sweeps, self.bytes) = Default::default();
        }
        while let Some(names) = self.sweeps.pop(horizon.saturating_sub(1)) {
            for name in names {
                if self.histories.get_mut(&name).is_some_and(|it| it.sweep.take_if(|at| *at < horizon).is_some()) {
                    self.sweep(name, horizon);
                }
            }
        }
        self.histories.trim();
    }

    fn sweep(&mut self, name: RowName, horizon: Time) {
        let Some(&Lookup { ttl, matches, .. }) = self.lookup(&name) else { return };
        let Some(history) = self.histories.get_mut(&name) else { return };
        let dropped = history.prune(horizon, ttl);
        if let Some(journal) = self.journal.as_mut().filter(|_| !dropped.is_empty() && name.0 & BY_PRIMARY_KEY == 0) {
            journal
                .keep(&name.1, || dropped.iter().chain(&history.updates).map(|(at, it)| (*at, it.clone())).collect());
        }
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
        let has_ticks = self.journal.is_some();
        self.histories.save(|name, mut history| {
            history.iter_mut().for_each(|it| it.row = RowState { stored: !it.updates.is_empty(), changed: false });
            match history.filter(|history| history.row.stored) {
                _ if !owns(&name.1) => {}
                Some(history) => store.put(RowKind::Lookup.key(name)?, history.to_row(has_ticks)?),
                None => store.delete(RowKind::Lookup.key(name)?),
            }
            Ok(())
        })
    }

    pub fn restore(&mut self, name: RowName, row: &[u8], is_own: bool) -> Result<(), StateError> {
        let is_table = self.lookup(&name).map(|lookup| lookup.matches.is_some());
        let Some(is_table) = is_table.filter(|is_table| *is_table || is_own) else { return Ok(()) };
        let mut history = RowHistory::of_row(row, self.journal.is_some())?;
        self.bytes[usize::from(is_table)] += history.updates.values().map(|update| update.bytes(&name.1)).sum::<u64>();
        self.sweeps.arm(&mut history.sweep, MINUS_INFINITY, || name.clone());
        self.histories.get_or_insert(name, || history);
        Ok(())
    }
}
