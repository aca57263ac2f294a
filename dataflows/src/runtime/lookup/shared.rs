//! A reference table whose rows a worker holds once, for all the scopes that read the same columns of it.
//!
//! Scopes differ in what they can still change, and an update that is too late for one holds for it only from there on.
//! So each update has the tick in which it came, and each scope's [`TableView`] knows what was too late in that tick.
//! A row is dropped when none of the scopes can see it any more.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::history::{RowName, Updates, row_in};
use super::journal::{Batch, Journal};
use super::rows::{Rows, VisitRow};
use crate::event::{Column, Duration, Key, MINUS_INFINITY, PackedEvent, Tick, Time};
use crate::runtime::options::ScopeOptions;
use crate::runtime::side_inputs::Lookup;
use crate::runtime::state::{RowKind, StateError, Store, decode, encode};

/// How far a scope, or the scopes of a table together, have come in event time.
#[derive(Clone, Copy)]
pub struct TimeBounds {
    /// Events before this time are too late, for the scope or for one of them.
    pub late_before: Time,
    /// No event before this time is kept.
    pub horizon: Time,
}

impl TimeBounds {
    /// The bounds of two scopes together.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self { late_before: self.late_before.max(other.late_before), horizon: self.horizon.min(other.horizon) }
    }
}

/// The rows. Its clones are handles on the same ones.
///
/// In each round, give it the updates, feed every scope that [shares](crate::runtime::ScopeFlow::share_table) it if there
/// were any, and then call [`Self::end_round`].
#[derive(Clone)]
pub struct SharedTable(Rc<RefCell<Rows>>);

impl SharedTable {
    /// The source number that its updates must carry.
    pub const SOURCE: u8 = 0;

    /// `options` are those of any of its scopes.
    pub fn new(options: &ScopeOptions, ttl: Option<Duration>) -> Self {
        let lookup = Lookup { source: Self::SOURCE, matches: Some(Column(0)), ttl, events: None };
        let mut rows = Rows::new(vec![lookup], options);
        rows.journal = Some(Journal::default());
        Self(Rc::new(RefCell::new(rows)))
    }

    /// Takes the packed updates of a tick. `bounds` are those of its scopes at the start of that tick.
    pub fn update<'a>(&self, tick: Tick, packed: impl Iterator<Item = &'a [u8]>, bounds: TimeBounds) {
        let rows = &mut *self.0.borrow_mut();
        rows.journal.iter_mut().for_each(|journal| journal.start_batch(tick));
        rows.advance(bounds.late_before, bounds.horizon);
        packed.flat_map(PackedEvent::all).for_each(|update| _ = rows.take_update(update));
        rows.apply_changes();
    }

    /// Drops what its scopes no longer need. Their `bounds` are asked for only if that can be anything.
    pub fn end_round(&self, bounds: impl FnOnce() -> Option<TimeBounds>) {
        let has_sweeps = self.0.borrow().has_sweeps();
        let (bounds, rows) = (has_sweeps.then(bounds).flatten(), &mut *self.0.borrow_mut());
        rows.journal.iter_mut().for_each(Journal::end_round);
        bounds.into_iter().for_each(|bounds| rows.advance(bounds.late_before, bounds.horizon));
    }

    /// Its logical size, which counts for each of its scopes.
    pub fn bytes(&self) -> u64 {
        self.0.borrow().bytes.iter().sum()
    }

    /// Visits each key, with its retained updates in order.
    pub fn each_row(&self, visit: VisitRow<'_>) {
        self.0.borrow().each_row(Self::SOURCE, visit);
    }

    /// Writes the changed rows of the keys that this worker `owns`.
    pub fn save(&self, owns: impl Fn(&Key) -> bool, store: &mut dyn Store) -> Result<(), StateError> {
        self.0.borrow_mut().save(owns, store)
    }

    /// Restores a stored row. All must be restored before the events of its scopes.
    pub fn restore(&self, key: &[u8], row: &[u8]) -> Result<(), StateError> {
        RowKind::Lookup.read::<RowName>(key)?.map_or(Ok(()), |name| self.0.borrow_mut().restore(name, row, true))
    }
}

/// A shared table as one scope sees it.
pub(super) struct TableView {
    pub table: SharedTable,
    /// The number of the first batch that the scope has not come to.
    next_batch: usize,
    /// From each of these ticks on, updates hold only for events from that time on. It is stored in checkpoints,
    /// because a restart looks the events up again that the scope still keeps.
    late_before: BTreeMap<Tick, Time>,
    /// Whether that has changed since the last save.
    is_changed: bool,
}

impl TableView {
    pub fn new(table: SharedTable) -> Self {
        Self { table, next_batch: 0, late_before: BTreeMap::new(), is_changed: false }
    }

    pub fn next_tick(&self) -> Option<Tick> {
        Some(self.table.0.borrow().journal.as_ref()?.batch(self.next_batch)?.tick)
    }

    /// Comes to the batches up to `tick`, and visits each. `late_before` is the scope's in that tick.
    pub fn catch_up(&mut self, tick: Tick, late_before: Time, mut visit: impl FnMut(&Batch)) {
        let rows = self.table.0.borrow();
        while let Some(batch) =
            rows.journal.as_ref().and_then(|it| it.batch(self.next_batch)).filter(|it| it.tick <= tick)
        {
            if self.late_before.last_key_value().map_or(MINUS_INFINITY, |(_, time)| *time) < late_before {
                self.late_before.insert(batch.tick, late_before);
                self.is_changed = true;
            }
            visit(batch);
            self.next_batch += 1;
        }
    }

    /// The row that an event at `time` sees.
    pub fn row_at(&self, key: &Key, time: Time, ttl: Option<Duration>) -> Option<Vec<u8>> {
        let row = |updates: &Updates| {
            let from = |tick: Tick| self.late_before.range(..=tick).next_back().map_or(MINUS_INFINITY, |(_, it)| *it);
            row_in(updates, (time, None), ttl, |update| from(update.tick)).map(<[u8]>::to_vec)
        };
        let rows = &mut *self.table.0.borrow_mut();
        match rows.journal.as_ref().and_then(|journal| journal.before(key, self.next_batch)) {
            Some(updates) => row(updates),
            None => row(&rows.histories.get_mut(&(0, key.clone()))?.updates),
        }
    }

    /// Forgets what makes no difference to the events from `horizon` on.
    pub fn advance(&mut self, horizon: Time) {
        while let Some(first) = self.late_before.first_entry().filter(|first| *first.get() <= horizon) {
            first.remove();
            self.is_changed = true;
        }
    }

    /// `lookup` is its position among the scope's lookups. Every worker has the same, and only one `stores` it.
    pub fn save(&mut self, lookup: u8, stores: bool, store: &mut dyn Store) -> Result<(), StateError> {
        if std::mem::take(&mut self.is_changed) && stores {
            match self.late_before.is_empty() {
                true => store.delete(RowKind::TableView.key(&lookup)?),
                false => store.put(RowKind::TableView.key(&lookup)?, encode(&self.late_before)?),
            }
        }
        Ok(())
    }

    pub fn restore(&mut self, row: &[u8]) -> Result<(), StateError> {
        self.late_before = decode(row)?;
        Ok(())
    }
}
