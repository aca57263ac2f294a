//! The window buffer for rolling windows, whose panes are bursts of [hits](crate::module::HitTest).
//!
//! Each entity has a tree of its events. One that passes the candidate test also has a [`Tracker`], which tests its
//! times once they are ready, and publishes the onset of each burst. A hit that is settled moves to the entity's
//! [`OpenBurst`], into which old events are folded, so only the events of the last width and lateness are kept.
//!
//! Only open bursts are stored, as a restart can test the times that are not settled again.

mod cursor;
mod open;
mod plays;
mod sums;
mod tester;
mod trace;
mod tracker;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::WindowBuffer;
use super::event_tree::{EventTree, LEAF_BYTES};
use super::publisher::Publisher;
use super::retention::Slices;
use crate::event::{Event, Key, MINUS_INFINITY, PackedEvent, Sign, Time, earliest};
use crate::module::Module;
use crate::runtime::options::ScopeOptions;
use crate::runtime::state::{
    FOLDED_ENTITY_BYTES, PREFETCH_BATCH, RowKind, RowState, Spillable, StateError, StateMap, Store, Timers, decode,
};
use open::OpenBurst;
use tracker::{Context, Tracker};

pub(super) use tester::HitRule;
pub use trace::{Nearness, WindowTrace};

#[derive(Serialize, Deserialize)]
struct Entity<S> {
    events: EventTree<S>,
    tracker: Option<Box<Tracker>>,
    open: Option<Box<OpenBurst<S>>>,
    /// When its next time can be tested.
    ready_at: Option<Time>,
    /// When its next hit is settled, its burst is over, or its oldest events can go.
    sweep: Option<Time>,
    /// The row of its open burst.
    row: RowState,
}

impl<S: Serialize + DeserializeOwned> Spillable for Entity<S> {
    const HEAP_BYTES: usize = LEAF_BYTES;

    fn row(&self) -> RowState {
        self.row
    }

    fn probe(&self) -> Time {
        self.events.probe()
    }
}

impl<S> Entity<S> {
    fn new() -> Self {
        let (events, tracker, open, ready_at, sweep, row) = Default::default();
        Self { events, tracker, open, ready_at, sweep, row }
    }

    fn next_hit(&self) -> Option<Time> {
        self.tracker.as_ref()?.next_hit()
    }

    /// Moves the hits that the tick has settled to the open burst, and closes each burst that is over.
    fn settle<M: Module<Summary = S>>(&mut self, name: &Key, rule: &HitRule, publisher: &mut Publisher<M>) {
        let settled = publisher.settled();
        loop {
            let hit = self.tracker.as_mut().and_then(|tracker| tracker.settle_hit(settled));
            if let Some(burst) = self.open.take_if(|burst| burst.over_at(rule) <= hit.unwrap_or(settled)) {
                burst.close(name, &mut self.events, rule, publisher);
                self.row.changed = true;
            }
            let Some(hit) = hit else { return };
            self.open.get_or_insert_with(|| OpenBurst::new(hit, name, rule, publisher)).last = hit;
            self.row.changed = true;
        }
    }

    fn forget_before<M: Module<Summary = S>>(&mut self, horizon: Time, rule: &HitRule, publisher: &Publisher<M>) {
        if let Some(burst) = &mut self.open {
            self.row.changed |= burst.fold_before(horizon, &self.events, rule, publisher);
        }
        self.events.remove_before(horizon);
        self.tracker.take_if(|tracker| tracker.next_hit().is_none() && !publisher.is_candidate(self.events.tally()));
        self.tracker.iter_mut().for_each(|tracker| tracker.forget_before(horizon));
    }
}

pub(super) struct Bursts<M: Module> {
    rule: HitRule,
    slices: Slices,
    entities: StateMap<Key, Entity<M::Summary>>,
    /// By the end of the window that is to be tested.
    ready_timers: Timers<Key>,
    /// By the time that must be settled.
    sweeps: Timers<Key>,
    /// Every hit before this is in an open burst, or in one that is over.
    settled: Time,
    /// The entities whose open bursts have just been restored.
    restored: Vec<Key>,
    /// How many entities have an open burst.
    open: u64,
}

impl<M: Module> Bursts<M> {
    pub fn new(rule: HitRule, slices: Slices, options: &ScopeOptions) -> Self {
        let (entities, ready_timers, sweeps) = (options.new_map(), options.new_timers(), options.new_timers());
        Self { rule, slices, entities, ready_timers, sweeps, settled: MINUS_INFINITY, restored: Vec::new(), open: 0 }
    }

    fn refresh(&mut self, name: &Key, publisher: &mut Publisher<M>) {
        let Some(entity) = self.entities.get_mut(name) else { return };
        let Entity { events, tracker, open, ready_at, sweep, .. } = entity;
        if ready_at.take_if(|at| *at <= publisher.ready_until()).is_none()
            || tracker.is_none() && !publisher.is_candidate(events.tally())
        {
            return;
        }
        let tracker = tracker.get_or_insert_with(|| Tracker::new(events, &self.rule));
        let open = open.as_ref().map(|burst| (burst.first, burst.last));
        let mut context = Context { name, events, open, settled: self.settled, rule: &self.rule, publisher };
        if let Some(untested) = tracker.refresh(&mut context) {
            self.ready_timers.arm(ready_at, untested + 1, || name.clone());
        }
        if let Some(hit) = tracker.next_hit() {
            self.sweeps.arm(sweep, hit + 1, || name.clone());
        }
    }

    fn sweep(&mut self, name: Key, publisher: &mut Publisher<M>) {
        let (settled, Some(entity)) = (publisher.settled(), self.entities.get_mut(&name)) else { return };
        if entity.sweep.take_if(|at| *at <= settled).is_none() {
            return;
        }
        self.open -= u64::from(entity.open.is_some());
        entity.settle(&name, &self.rule, publisher);
        self.open += u64::from(entity.open.is_some());
        let oldest = |entity: &Entity<_>| entity.events.first_from(MINUS_INFINITY, None);
        let horizon = self.slices.horizon(settled);
        if oldest(entity).is_some_and(|oldest| oldest < horizon) {
            entity.forget_before(horizon, &self.rule, publisher);
        }
        let passed = oldest(entity).map(|oldest| self.slices.passed_at(oldest));
        let over = entity.open.as_ref().map(|burst| burst.over_at(&self.rule));
        match earliest([passed, over, entity.next_hit().map(|hit| hit + 1)]) {
            Some(at) => self.sweeps.arm(&mut entity.sweep, at, || name),
            None => drop(self.entities.remove(name)),
        }
    }
}

impl<M: Module> WindowBuffer<M> for Bursts<M> {
    fn prefetch<'a>(&self, names: impl Iterator<Item = &'a str>) {
        self.entities.prefetch(names);
    }

    fn offer(&mut self, packed: PackedEvent<'_>, publisher: &Publisher<M>) {
        let (name, time, sign) = (packed.entity_text(), packed.time(), packed.sign());
        let Entity { events, tracker, ready_at, sweep, .. } = self.entities.get_or_insert(name.into(), Entity::new);
        self.sweeps.arm(sweep, self.slices.passed_at(time), || name.into());
        // An event that was shed can be withdrawn once more.
        let event = if sign == Sign::Add { Some(packed.unpack()) } else { events.get(packed.position()).cloned() };
        let Some(event) = event else { return };
        tracker.iter_mut().for_each(|tracker| tracker.change(&event, sign, events, &self.rule));
        match sign {
            Sign::Add => events.insert(event),
            Sign::Withdraw => events.remove(event.position),
        }
        if tracker.as_ref().is_some_and(|tracker| tracker.is_eager()) {
            self.ready_timers.arm(ready_at, MINUS_INFINITY, || name.into());
        } else if tracker.is_some() || publisher.is_candidate(events.tally()) {
            self.ready_timers.arm(ready_at, time + 1, || name.into());
        }
    }

    fn end_tick(&mut self, publisher: &mut Publisher<M>) {
        for name in std::mem::take(&mut self.restored) {
            let burst = self.entities.get_mut(&name).and_then(|entity| entity.open.as_ref());
            burst.into_iter().for_each(|burst| burst.publish_onset(&name, &self.rule, publisher));
        }
        while let Some(names) = self.ready_timers.pop(publisher.ready_until()) {
            names.iter().for_each(|name| self.refresh(name, publisher));
        }
        while let Some(names) = self.sweeps.pop(publisher.settled()) {
            for names in names.chunks(PREFETCH_BATCH) {
                self.entities.prefetch(names.iter().map(Key::as_str));
                names.iter().for_each(|name| self.sweep(name.clone(), publisher));
            }
        }
        self.settled = publisher.settled();
        self.entities.trim();
    }

    fn next_ready(&self) -> Option<Time> {
        self.ready_timers.next()
    }

    fn next_sweep(&self) -> Option<Time> {
        self.sweeps.next()
    }

    fn each_group(&mut self, _: &Publisher<M>, visit: &mut dyn FnMut(&str, &[Event])) {
        self.entities.each(|name, entity| {
            let mut events = entity.events.events();
            // Settled events may be shed if their entity is no candidate, but those of an open burst have been used.
            if let Some(burst) = entity.open.as_ref().filter(|_| !entity.events.tally().reaches(self.rule.least)) {
                events.retain(|event| event.time() > burst.last);
            }
            visit(name, &events);
        });
    }

    fn folded_bytes(&self) -> u64 {
        self.open * FOLDED_ENTITY_BYTES
    }

    fn save(&mut self, _: &Publisher<M>, store: &mut dyn Store) -> Result<(), StateError> {
        self.entities.save(|name, entity| {
            let Some(entity) = entity else { return RowKind::Folded.key(name).map(|key| store.delete(key)) };
            entity.row.save_folded(name, entity.open.as_ref(), store)
        })
    }

    fn restore(&mut self, name: Key, row: &[u8], _: &Publisher<M>) -> Result<(), StateError> {
        let burst: Box<OpenBurst<M::Summary>> = decode(row)?;
        let entity = self.entities.get_or_insert(name.clone(), Entity::new);
        self.sweeps.arm(&mut entity.sweep, burst.over_at(&self.rule), || name.clone());
        (entity.open, entity.row) = (Some(burst), RowState::SAVED);
        self.open += 1;
        self.restored.push(name);
        Ok(())
    }

    fn resume(&mut self, settled: Time) {
        self.settled = settled;
    }
}
