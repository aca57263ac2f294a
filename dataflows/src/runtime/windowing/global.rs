//! The window buffer for the global window. Its events never expire, so each is folded into a summary at once, and none
//! can be withdrawn.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::WindowBuffer;
use super::parts::{Parts, push_part};
use super::publisher::Publisher;
use crate::event::{Event, INFINITY, Key, PackedEvent, Sign, Time};
use crate::module::{Module, Pane, Tally};
use crate::runtime::options::ScopeOptions;
use crate::runtime::state::{
    FOLDED_ENTITY_BYTES, RowKind, RowState, Spillable, StateError, StateMap, Store, decode, encode,
};
use crate::window::Window;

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

impl<S: Serialize + DeserializeOwned> Spillable for Entity<S> {
    const HEAP_BYTES: usize = 2 * size_of::<S>();

    fn row(&self) -> RowState {
        self.row
    }
}

pub(super) struct Global<M: Module> {
    entities: StateMap<Key, Entity<M::Summary>>,
    /// The candidates that have unpublished parts.
    queue: Vec<Key>,
    /// The entities that have unfolded events.
    touched: Vec<Key>,
    /// How many events those are.
    unfolded: usize,
}

impl<M: Module> Global<M> {
    pub fn new(options: &ScopeOptions) -> Self {
        Self { entities: options.new_map(), queue: Vec::new(), touched: Vec::new(), unfolded: 0 }
    }

    fn fold(&mut self, publisher: &Publisher<M>) {
        self.unfolded = 0;
        for name in self.touched.drain(..) {
            let Some(entity) = self.entities.get_mut(&name) else { continue };
            let mut events = std::mem::take(&mut entity.unfolded);
            events.sort();
            for part in publisher.summarize(&events) {
                push_part(&mut entity.held, part, &*publisher.module, drop);
            }
            if publisher.is_candidate(entity.tally) && !std::mem::replace(&mut entity.queued, true) {
                self.queue.push(name);
            }
        }
    }
}

impl<M: Module> WindowBuffer<M> for Global<M> {
    fn offer(&mut self, event: PackedEvent<'_>, publisher: &Publisher<M>) {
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
            self.fold(publisher);
        }
    }

    fn end_tick(&mut self, publisher: &mut Publisher<M>) {
        self.fold(publisher);
        if publisher.ready_until() == INFINITY {
            for name in std::mem::take(&mut self.queue) {
                let Some(entity) = self.entities.get_mut(&name) else { continue };
                entity.queued = false;
                publisher.add(&Pane { window: Window::GLOBAL, entity: name }, std::mem::take(&mut entity.held));
            }
        }
        if publisher.settled() == INFINITY {
            self.entities.clear();
        }
    }

    fn next_ready(&self) -> Option<Time> {
        None
    }

    fn next_sweep(&self) -> Option<Time> {
        (self.entities.len() > 0).then_some(INFINITY)
    }

    fn each_group(&mut self, _: &Publisher<M>, _: &mut dyn FnMut(&str, &[Event])) {}

    fn folded_bytes(&self) -> u64 {
        self.entities.len() as u64 * FOLDED_ENTITY_BYTES
    }

    fn save(&mut self, publisher: &Publisher<M>, store: &mut dyn Store) -> Result<(), StateError> {
        self.fold(publisher);
        self.entities.save(|name, entity| {
            let Some(entity) = entity else { return RowKind::Folded.key(name).map(|key| store.delete(key)) };
            let published = publisher.parts(&Pane { window: Window::GLOBAL, entity: name.clone() });
            let parts: Vec<_> = published.into_iter().flatten().chain(&entity.held).collect();
            store.put(RowKind::Folded.key(name)?, encode(&(entity.tally, parts))?);
            entity.row = RowState::SAVED;
            Ok(())
        })
    }

    fn restore(&mut self, name: Key, row: &[u8], publisher: &Publisher<M>) -> Result<(), StateError> {
        let (tally, held) = decode(row)?;
        let queued = publisher.is_candidate(tally);
        self.queue.extend(queued.then(|| name.clone()));
        self.entities.get_or_insert(name, || Entity { tally, held, queued, row: RowState::SAVED, ..Entity::new() });
        Ok(())
    }
}
