//! The global window. No event is ever too late for it, so each is folded at once and none can be withdrawn.

use serde::{Deserialize, Serialize};

use super::parts::{self, Parts};
use super::{Gate, Outlet, Storable};
use crate::event::{Event, Key};
use crate::module::{Module, Pane, Tally};
use crate::packed::{Packed, Sign};
use crate::runtime::Rules;
use crate::runtime::spill::{Spillable, Table};
use crate::runtime::store::{RowKind, RowState, StateError, Store, decode, encode};
use crate::runtime::usage::FOLDED_ENTITY_BYTES;
use crate::time::{INFINITY, Time};
use crate::windows::Window;

/// A large tick is folded in steps of this many events.
const MOST_UNFOLDED: usize = 1 << 16;

#[derive(Serialize, Deserialize)]
struct Entity<S> {
    tally: Tally,
    /// What has not been published.
    held: Parts<S>,
    unfolded: Vec<Event>,
    queued: bool,
    row: RowState,
}

impl<S> Entity<S> {
    fn new() -> Self {
        let (tally, held, row) = Default::default();
        Self { tally, held, unfolded: Vec::new(), queued: false, row }
    }
}

impl<S: Storable> Spillable for Entity<S> {
    const HEAP_BYTES: usize = 2 * size_of::<S>();

    fn row(&self) -> RowState {
        self.row
    }
}

pub(super) struct Global<S> {
    entities: Table<Key, Entity<S>>,
    /// The candidates that hold something back.
    queue: Vec<Key>,
    /// The entities that have unfolded events.
    touched: Vec<Key>,
    /// How many events those are.
    unfolded: usize,
}

impl<S: Storable> Global<S> {
    pub fn new(rules: &Rules) -> Self {
        Self { entities: Table::new(rules), queue: Vec::new(), touched: Vec::new(), unfolded: 0 }
    }

    fn fold<M: Module<Summary = S>>(&mut self, outlet: &Outlet<M>) {
        self.unfolded = 0;
        for name in self.touched.drain(..) {
            let Some(entity) = self.entities.get_mut(&name) else { continue };
            let mut events = std::mem::take(&mut entity.unfolded);
            events.sort();
            for part in outlet.summarize(&events) {
                parts::push(&mut entity.held, part, &*outlet.module, drop);
            }
            if outlet.is_candidate(entity.tally) && !std::mem::replace(&mut entity.queued, true) {
                self.queue.push(name);
            }
        }
    }
}

impl<M: Module> Gate<M> for Global<M::Summary> {
    fn offer(&mut self, event: Packed<'_>, outlet: &Outlet<M>) {
        debug_assert_eq!(event.sign(), Sign::Add, "a global scope refuses sources that withdraw events");
        let entity = self.entities.get_or_insert(event.entity_text().into(), Entity::new);
        if entity.unfolded.is_empty() {
            entity.unfolded.reserve_exact(1);
            self.touched.push(event.entity_text().into());
        }
        entity.unfolded.push(event.unpack());
        (entity.tally, entity.row.changed) = (entity.tally.plus(Tally::one(event.roles())), true);
        self.unfolded += 1;
        if self.unfolded >= MOST_UNFOLDED {
            self.fold(outlet);
        }
    }

    fn end_tick(&mut self, outlet: &mut Outlet<M>) {
        self.fold(outlet);
        if outlet.ripe_until() == INFINITY {
            for name in std::mem::take(&mut self.queue) {
                let Some(entity) = self.entities.get_mut(&name) else { continue };
                entity.queued = false;
                outlet.add(&Pane { window: Window::GLOBAL, entity: name }, std::mem::take(&mut entity.held));
            }
        }
        if outlet.settled() == INFINITY {
            self.entities.clear();
        }
    }

    fn next_ripening(&self) -> Option<Time> {
        None
    }

    fn next_sweep(&self) -> Option<Time> {
        (self.entities.len() > 0).then_some(INFINITY)
    }

    fn each_group(&self, _: &mut dyn FnMut(&str, &[Event])) {}

    fn folded_bytes(&self) -> u64 {
        self.entities.len() as u64 * FOLDED_ENTITY_BYTES
    }

    fn slice_of(&self, _: Time) -> Option<Window> {
        None
    }

    fn horizon(&self, _: Time) -> Time {
        INFINITY
    }

    fn save(&mut self, outlet: &Outlet<M>, store: &mut dyn Store) -> Result<(), StateError> {
        self.fold(outlet);
        self.entities.save(|name, entity| {
            let Some(entity) = entity else { return RowKind::Folded.key(name).map(|key| store.delete(key)) };
            let published = outlet.parts(&Pane { window: Window::GLOBAL, entity: name.clone() });
            let parts: Vec<_> = published.into_iter().flatten().chain(&entity.held).collect();
            store.put(RowKind::Folded.key(name)?, encode(&(entity.tally, parts))?);
            entity.row = RowState::SAVED;
            Ok(())
        })
    }

    fn restore(&mut self, name: Key, row: &[u8], outlet: &Outlet<M>) -> Result<(), StateError> {
        let (tally, held) = decode(row)?;
        let queued = outlet.is_candidate(tally);
        self.queue.extend(queued.then(|| name.clone()));
        self.entities.get_or_insert(name, || Entity { tally, held, queued, row: RowState::SAVED, ..Entity::new() });
        Ok(())
    }
}
