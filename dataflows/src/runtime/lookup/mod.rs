//! Entity context and reference tables: a temporal join that gives each event the rows that held at its time.
//!
//! An event that reads a row is kept until it is too late. When an update changes what it sees, it is withdrawn and
//! added again, and the dataflow revises its findings as for any late event. An update that is itself too late holds
//! from the earliest time that can still change, because dropping it would leave its key wrong for good.

mod fill;
mod history;
mod journal;
mod rows;
mod shared;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::options::ScopeOptions;
use super::state::{RowKind, Spillable, StateError, StateMap, Store, Timers};
use crate::condition::Exclusion;
use crate::event::{Event, INFINITY, Key, PackedEvent, Position, Roles, Sign, Tick, Time};
use fill::{fill, rows_read};
use history::{Reader, RowHistory, RowName};
use rows::Rows;
use shared::TableView;

pub use rows::{RowChange, VisitRow};
pub use shared::{SharedTable, TimeBounds};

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
    /// The scope's own rows. For a shared table, they hold only which events read each key.
    rows: Rows,
    /// By lookup: its table, if that is shared.
    views: Vec<Option<TableView>>,
    held: StateMap<Reader, Held>,
    /// The events that are held, by their times.
    releases: Timers<Reader>,
    /// The events to fill at the end of the tick, each with whether it has been filled before.
    stale: Vec<(Reader, bool)>,
    /// How many events a null alone kept from each role in the tick in which they came.
    pub excluded: BTreeMap<(usize, Exclusion), u64>,
}

impl Lookups {
    pub fn new(options: &Arc<ScopeOptions>) -> Option<Self> {
        let lookups = Some(&options.side_inputs.lookups).filter(|lookups| !lookups.is_empty())?;
        Some(Self {
            options: Arc::clone(options),
            reading: options.side_inputs.fills.iter().fold(Roles::default(), |roles, fill| roles.union(fill.roles)),
            rows: Rows::new(lookups.clone(), options),
            views: lookups.iter().map(|_| None).collect(),
            held: options.new_map(),
            releases: options.new_timers(),
            stale: Vec::new(),
            excluded: BTreeMap::new(),
        })
    }

    /// Has the lookup whose source number is `source` read a shared table, in place of updates of its own.
    pub fn share(&mut self, source: u8, table: SharedTable) {
        if let Some(index) = self.options.side_inputs.lookups.iter().position(|lookup| lookup.source == source) {
            self.views[index] = Some(TableView::new(table));
        }
    }

    /// The logical size of the entity context, and of the tables.
    pub fn bytes(&self) -> [u64; 2] {
        let [context, own_tables] = self.rows.bytes;
        [context, own_tables + self.views.iter().flatten().map(|view| view.table.bytes()).sum::<u64>()]
    }

    /// Whether it holds nothing that a move of the watermark could release.
    pub fn is_idle(&self) -> bool {
        self.held.len() == 0 && self.views.iter().all(Option::is_some)
    }

    /// Takes the record if it is an update, and says whether it was.
    pub fn take_update(&mut self, record: PackedEvent<'_>) -> bool {
        self.rows.take_update(record)
    }

    /// The next tick of this round in which a shared table has changed.
    pub fn next_shared_update(&self) -> Option<Tick> {
        self.views.iter().flatten().filter_map(TableView::next_tick).min()
    }

    /// Takes notice of what has changed in the shared tables up to `tick`.
    pub fn take_shared_updates(&mut self, tick: Tick) {
        let Self { views, rows: Rows { histories, late_before, .. }, stale, .. } = self;
        for (index, view) in (0..).zip(views).filter_map(|(index, view)| Some((index, view.as_mut()?))) {
            view.catch_up(tick, *late_before, |batch| {
                let mut note = |history: &RowHistory, from: Time| {
                    stale.extend(history.readers_from(from).map(|reader| (reader.clone(), true)));
                };
                // Either the table's updates or the scope's events can be many.
                if histories.len() < batch.updated.len() {
                    histories.each(|(lookup, key), history| {
                        batch
                            .updated
                            .get(key)
                            .filter(|_| *lookup == index)
                            .into_iter()
                            .for_each(|it| note(history, *it));
                    });
                } else {
                    for (key, from) in &batch.updated {
                        histories.get_mut(&(index, key.clone())).into_iter().for_each(|history| note(history, *from));
                    }
                }
            });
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
            self.rows.histories.get_or_insert(name, RowHistory::default).readers.insert(reader.clone());
        }
        let fresh = || Held { original: event.bytes.into(), shown: Box::default() };
        self.held.get_or_insert(reader.clone(), fresh);
        self.releases.set(event.time(), reader.clone());
        self.stale.push((reader, false));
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
    pub fn each_row(&self, source: u8, visit: VisitRow<'_>) {
        self.rows.each_row(source, visit);
    }

    fn release(&mut self, reader: Reader) -> Option<Held> {
        let held = self.held.remove(reader.clone())?;
        for name in rows_read(&self.options.side_inputs, PackedEvent::first(&held.original)?) {
            if self.rows.histories.get_mut(&name).is_some_and(|it| it.readers.remove(&reader) && it.is_unused()) {
                self.rows.histories.remove(name);
            }
        }
        Some(held)
    }

    /// Appends the withdrawals and additions that follow from the tick's events and updates.
    pub fn end_tick(&mut self, out: &mut Vec<u8>) {
        self.rows.apply_changes();
        let mut stale = std::mem::take(&mut self.stale);
        for (name, position, from) in std::mem::take(&mut self.rows.updated) {
            let Some(history) = self.rows.histories.get_mut(&name) else { continue };
            stale.extend(history.readers_of(position, from).map(|reader| (reader.clone(), true)));
        }
        stale.sort_unstable();
        stale.dedup_by(|later, earlier| later.0 == earlier.0);
        let mut filled = Vec::new();
        for (reader, is_again) in stale {
            let Some(held) = self.held.get_mut(&reader) else { continue };
            filled.clear();
            for event in PackedEvent::all(&held.original) {
                fill(
                    &self.options.side_inputs,
                    &mut self.rows.histories,
                    &self.views,
                    event,
                    &mut filled,
                    |role, exclusion| {
                        if !is_again {
                            *self.excluded.entry((role, exclusion)).or_default() += 1;
                        }
                    },
                );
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
    pub fn advance(&mut self, TimeBounds { late_before, horizon }: TimeBounds) {
        if horizon == INFINITY {
            self.held.clear();
            self.releases = Timers::default();
        }
        while let Some(readers) = self.releases.pop(late_before.saturating_sub(1)) {
            readers.into_iter().for_each(|reader| drop(self.release(reader)));
        }
        self.rows.advance(late_before, horizon);
        self.views.iter_mut().flatten().for_each(|view| view.advance(horizon));
        self.held.trim();
    }

    /// Writes what has changed, as far as this worker `owns` it.
    pub fn save(&mut self, owns: impl Fn(&Key) -> bool, store: &mut dyn Store) -> Result<(), StateError> {
        for (index, view) in (0..).zip(&mut self.views) {
            view.iter_mut().try_for_each(|view| view.save(index, owns(&Key::default()), store))?;
        }
        self.rows.save(owns, store)
    }

    /// Restores a stored row, if it is one of lookups.
    pub fn restore(&mut self, key: &[u8], row: &[u8], owns: impl Fn(&Key) -> bool) -> Result<(), StateError> {
        if let Some(name) = RowKind::Lookup.read::<RowName>(key)? {
            let is_own = owns(&name.1);
            self.rows.restore(name, row, is_own)?;
        } else if let Some(index) = RowKind::TableView.read::<u8>(key)? {
            self.views.get_mut(usize::from(index)).into_iter().flatten().try_for_each(|view| view.restore(row))?;
        }
        Ok(())
    }
}

fn withdraw(shown: &[u8], out: &mut Vec<u8>) {
    PackedEvent::all(shown).for_each(|event| event.push_withdrawal(out));
}
