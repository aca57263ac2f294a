//! The window buffer for sightings: events with the values that their entities have in them.
//!
//! Whether a sighting is a candidate depends only on the one before it, of the same entity and value, and on whether
//! the entity is learning. So an event that comes or goes makes few others *stale*, and the end of the tick publishes
//! what has changed of those. Once an event is too late it is folded, and leaves one time for each of its values.

mod entity;
mod values;

use std::sync::Arc;

use super::WindowBuffer;
use super::publisher::{Phase, Publisher};
use super::retention::Slices;
use crate::event::{Event, Key, PackedEvent, Position, Sign, Time, earliest};
use crate::module::{Identity, Module, Pane, Sighting, SightingPlan};
use crate::runtime::options::ScopeOptions;
use crate::runtime::revise::Change;
use crate::runtime::state::{RECORD_OVERHEAD, RowKind, RowState, StateError, StateMap, Store, Timers, decode, encode};
use crate::window::Window;
use entity::{Entity, Held, Past, first_at};
use values::Values;

pub(crate) use values::ValueName;

pub(super) struct Sightings {
    plan: Arc<SightingPlan>,
    slices: Slices,
    entities: StateMap<Key, Entity>,
    values: Values,
    /// The tick's stale events, and the entities whose starts it has changed. They are timers so that they can spill.
    stale: Timers<(Key, Position)>,
    relearning: Timers<Key>,
    /// What the dataflow has of the events that the tick has withdrawn.
    withdrawn: Vec<(Key, Box<Held>)>,
    /// By the time that must be settled for an entity's first event to be folded, or its past to go.
    sweeps: Timers<Key>,
    /// How many entities have a past.
    pasts: u64,
}

fn send<M: Module>(entity: &Key, held: &Held, phase: Phase, diff: isize, publisher: &mut Publisher<M>) {
    for sighting in &held.published {
        let Some(summary) = publisher.module.sighted(sighting) else { continue };
        let pane = Pane { window: Window::instant(held.event.time()), entity: entity.clone() };
        publisher.send(pane, Arc::new(summary), phase, diff);
    }
}

fn mark_stale(name: &Key, held: Option<&mut Box<Held>>, stale: &mut Timers<(Key, Position)>) {
    if let Some(held) = held.filter(|held| !held.is_stale) {
        held.is_stale = true;
        stale.set(0, (name.clone(), held.event.position));
    }
}

impl Sightings {
    pub fn new(plan: Arc<SightingPlan>, slices: Slices, options: &ScopeOptions) -> Self {
        Self {
            values: Values::new(plan.horizon, slices, options),
            plan,
            slices,
            entities: options.new_map(),
            stale: options.new_timers(),
            relearning: options.new_timers(),
            withdrawn: Vec::new(),
            sweeps: options.new_timers(),
            pasts: 0,
        }
    }

    /// Publishes what has changed of the stale events. Those that have lost their new values are added to `displaced`.
    fn refresh<M: Module>(&mut self, phase: Phase, displaced: &mut Vec<Displaced>, publisher: &mut Publisher<M>) {
        let publishes_all = !publisher.options.shortcuts;
        while let Some(stale) = self.stale.pop(0) {
            for (name, position) in stale {
                let Some(entity) = self.entities.get_mut(&name) else { continue };
                let is_learning = entity.is_learning(position.time, &self.plan);
                let Some(held) = entity.events.get_mut(&position).filter(|held| held.is_stale) else { continue };
                let (mut published, mut new_values) = (Vec::new(), Vec::new());
                for value in self.plan.values(&held.event) {
                    let Some(seen) = self.values.get(&name, value) else { continue };
                    let is_new = !is_learning && !self.plan.is_known(seen.before(position), position.time);
                    new_values.extend(is_new.then(|| Key::from(value)));
                    if is_new || publishes_all {
                        published.push(Sighting::Value { position, value: value.into(), remembered: seen.remembered });
                    }
                }
                if !published.is_empty() {
                    published.push(Sighting::Event { event: held.event.clone(), is_learning });
                }
                if published != held.published {
                    send(&name, held, phase, -1, publisher);
                    held.published = published;
                    send(&name, held, phase, 1, publisher);
                }
                let before = std::mem::replace(&mut held.new_values, new_values);
                displaced
                    .extend((!before.is_empty() && held.new_values.is_empty()).then_some((name, position, before)));
                held.is_stale = false;
            }
        }
    }

    /// Reports the earlier events that are now first with the values that were new in a displaced one.
    fn note_replacements<M: Module>(&mut self, (name, position, values): Displaced, publisher: &mut Publisher<M>) {
        let Some(entity) = self.entities.get_mut(&name) else { return };
        for value in values {
            let known_from = position.time - self.plan.horizon + 1;
            let earliest = self.values.get(&name, &value).and_then(|seen| seen.earliest_before(position, known_from));
            let is_first =
                |it: &Position| entity.events.get(it).is_some_and(|it| it.new_values.binary_search(&value).is_ok());
            if let Some(first) = earliest.filter(is_first) {
                let first = Identity::of_event(name.clone(), first);
                publisher.note_attempt(&name, position, Change::ReplacedBy(first.into()));
            }
        }
    }

    /// Folds an entity's events before `horizon`, and forgets it once it has been silent for long enough.
    fn sweep_entity<M: Module>(&mut self, name: Key, settled: Time, publisher: &mut Publisher<M>) {
        let Some(entity) = self.entities.get_mut(&name) else { return };
        if entity.sweep.take_if(|at| *at <= settled).is_none() {
            return;
        }
        self.pasts -= u64::from(entity.past.is_some());
        while let Some(held) = entity.fold_first(self.slices.horizon(settled), &self.plan) {
            send(&name, &held, Phase::Expiry, -1, publisher);
            for value in self.plan.values(&held.event) {
                let next = self.values.fold((name.clone(), value.into()), held.event.position);
                // If the dataflow has the next sighting although it is no candidate, that needs the remembered time.
                if let Some(next) = next.filter(|_| !publisher.options.shortcuts) {
                    mark_stale(&name, entity.events.get_mut(&next), &mut self.stale);
                }
            }
        }
        let expiry = |past: &Past| self.slices.passed_at(past.last + self.plan.horizon);
        entity.row.changed |= entity.past.take_if(|past| expiry(past) <= settled).is_some();
        self.pasts += u64::from(entity.past.is_some());
        let next_fold = entity.events.first_key_value().map(|(first, _)| self.slices.passed_at(first.time));
        match earliest([next_fold, entity.past.as_ref().map(expiry)]) {
            Some(at) => self.sweeps.arm(&mut entity.sweep, at, || name),
            None => drop(self.entities.remove(name)),
        }
    }
}

/// An entity, one of its events, and the values that were new in that.
type Displaced = (Key, Position, Vec<Key>);

impl<M: Module> WindowBuffer<M> for Sightings {
    fn prefetch<'a>(&self, names: impl Iterator<Item = &'a str>) {
        self.entities.prefetch(names);
    }

    fn offer(&mut self, packed: PackedEvent<'_>, _: &Publisher<M>) {
        let (name, position, event) = (Key::from(packed.entity_text()), packed.position(), packed.unpack());
        let values = self.plan.values(&event);
        if values.is_empty() {
            return;
        }
        let entity = self.entities.get_or_insert(name.clone(), Entity::default);
        self.sweeps.arm(&mut entity.sweep, self.slices.passed_at(position.time), || name.clone());
        for value in values.into_iter().map(|value| (name.clone(), value.into())) {
            let next = match packed.sign() {
                Sign::Add => self.values.add(value, position),
                Sign::Withdraw => self.values.withdraw(value, position),
            };
            mark_stale(&name, next.and_then(|next| entity.events.get_mut(&next)), &mut self.stale);
        }
        let gone = match packed.sign() {
            Sign::Add => {
                self.stale.set(0, (name.clone(), position));
                let held = Held { event, published: Vec::new(), new_values: Vec::new(), is_stale: true };
                entity.events.insert(position, Box::new(held))
            }
            Sign::Withdraw => entity.events.remove(&position),
        };
        self.withdrawn.extend(gone.filter(|held| !held.published.is_empty()).map(|held| (name.clone(), held)));
        let was_queued = !entity.flipped.is_empty();
        entity.note_change(position.time, &self.plan);
        if !was_queued && !entity.flipped.is_empty() {
            self.relearning.set(0, name);
        }
    }

    fn end_tick(&mut self, publisher: &mut Publisher<M>) {
        let mut displaced = Vec::new();
        for (name, held) in std::mem::take(&mut self.withdrawn) {
            send(&name, &held, Phase::Output, -1, publisher);
            // It may have been added again, as when its context changes.
            displaced.push((name, held.event.position, held.new_values));
        }
        while let Some(names) = self.relearning.pop(0) {
            for name in names {
                let Some(entity) = self.entities.get_mut(&name) else { continue };
                for times in entity.take_relearned(&self.plan) {
                    let events = entity.events.range_mut(first_at(times.start)..first_at(times.end));
                    events.for_each(|(_, held)| mark_stale(&name, Some(held), &mut self.stale));
                }
            }
        }
        self.refresh(Phase::Output, &mut displaced, publisher);
        displaced.into_iter().for_each(|displaced| self.note_replacements(displaced, publisher));

        let settled = publisher.settled();
        while let Some(names) = self.sweeps.pop(settled) {
            names.into_iter().for_each(|name| self.sweep_entity(name, settled, publisher));
        }
        self.refresh(Phase::Expiry, &mut Vec::new(), publisher);
        self.values.sweep(settled);
        self.entities.trim();
    }

    fn next_ready(&self) -> Option<Time> {
        None
    }

    fn next_sweep(&self) -> Option<Time> {
        earliest([self.sweeps.next(), self.values.next_sweep()])
    }

    fn each_group(&mut self, _: &Publisher<M>, visit: &mut dyn FnMut(&str, &[Event])) {
        self.entities.each(|name, entity| {
            entity.events.values().for_each(|held| visit(name, std::slice::from_ref(&held.event)));
        });
    }

    fn remembered_bytes(&self) -> u64 {
        self.values.bytes + self.pasts * RECORD_OVERHEAD
    }

    fn save(&mut self, _: &Publisher<M>, store: &mut dyn Store) -> Result<(), StateError> {
        self.values.save(store)?;
        self.entities.save(|name, mut entity| {
            entity
                .iter_mut()
                .for_each(|entity| entity.row = RowState { stored: entity.past.is_some(), changed: false });
            match entity.and_then(|entity| entity.past) {
                Some(past) => store.put(RowKind::Folded.key(name)?, encode(&past)?),
                None => store.delete(RowKind::Folded.key(name)?),
            }
            Ok(())
        })
    }

    fn restore(&mut self, name: Key, row: &[u8], _: &Publisher<M>) -> Result<(), StateError> {
        let past: Past = decode(row)?;
        let mut entity = Entity::restored(past);
        self.sweeps.arm(&mut entity.sweep, self.slices.passed_at(past.last + self.plan.horizon), || name.clone());
        self.entities.get_or_insert(name, || entity);
        self.pasts += 1;
        Ok(())
    }

    fn restore_value(&mut self, name: ValueName, row: &[u8]) -> Result<(), StateError> {
        self.values.restore(name, row)
    }
}
