//! The window buffer for a [`Pattern`](crate::Pattern), whose panes are its matches.
//!
//! Each entity has a tree of its events. One with a match or with many events also has a [`Matcher`], which keeps its
//! attempts up to date. Attempts are never stored, as a restart can follow them again from the events.

mod attempt;
mod branches;
mod dependencies;
mod disjoint;
mod index;
mod limits;
mod matcher;
mod selection;
mod spans;
mod trace;
mod walk;
mod work;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::WindowBuffer;
use super::event_tree::LEAF_BYTES;
use super::publisher::Publisher;
use super::retention::Slices;
use crate::event::{Duration, Event, Key, MINUS_INFINITY, PackedEvent, Position, Sign, Time, earliest};
use crate::module::{Identity, Module, SearchPlan};
use crate::runtime::options::ScopeOptions;
use crate::runtime::state::{PREFETCH_BATCH, RowKind, Spillable, StateError, StateMap, Store, Timers};
use index::{EntityEvents, first_events};
use matcher::{Context, Matcher};
use selection::Consumed;
use walk::may_matter;

pub use trace::{AttemptEnd, AttemptTrace};

/// Up to this many events, following every attempt afresh is cheaper than keeping a matcher.
const MOST_WITHOUT_MATCHER: u32 = 12;

/// A match's due time and first event, the order in which matches are chosen.
type Rank = (Time, Position);

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Entity<M: Module> {
    events: EntityEvents,
    #[serde(skip)]
    matcher: Option<Box<Matcher<M>>>,
    queued: bool,
    /// When its oldest events can go.
    sweep: Option<Time>,
}

impl<M: Module> Spillable for Entity<M> {
    const HEAP_BYTES: usize = LEAF_BYTES;

    fn is_pinned(&self) -> bool {
        self.matcher.is_some()
    }

    fn probe(&self) -> Time {
        self.events.probe()
    }
}

impl<M: Module> Entity<M> {
    fn new() -> Self {
        Self { events: EntityEvents::default(), matcher: None, queued: false, sweep: None }
    }

    fn consumed(&self) -> Option<Consumed> {
        Some(self.matcher.as_ref()?.consumed()).filter(|consumed| *consumed != Consumed::default())
    }

    fn needs_matcher(&self, Shared { search, within, .. }: &Shared) -> bool {
        self.events.tally().events > MOST_WITHOUT_MATCHER
            || first_events(&self.events).any(|first| may_matter(first, *within, search, &self.events))
    }
}

/// What all entities have in common.
struct Shared {
    search: Arc<SearchPlan>,
    within: Time,
    /// The matches that are held back, by their due times.
    ready_timers: Timers<(Key, Position)>,
    /// The entities whose matchers have postponed a refresh, by the earliest due time that this can affect.
    refresh_timers: Timers<Key>,
    /// After a restart, the first events of the correlations that have versions.
    expected: HashSet<Position>,
}

pub(super) struct Attempts<M: Module> {
    shared: Shared,
    slices: Slices,
    entities: StateMap<Key, Entity<M>>,
    /// The candidates that the tick has changed.
    queue: Vec<Key>,
    /// By the time that must be settled.
    sweeps: Timers<Key>,
    /// Each entity's row, as the last checkpoint has it.
    stored: HashMap<Key, Consumed>,
    /// The plan that the module asks for.
    declared: Arc<SearchPlan>,
    /// The plan that the next tick changes to, and the due time up to which matches were final before it.
    next_search: Option<(Arc<SearchPlan>, Time)>,
}

impl<M: Module> Attempts<M> {
    pub fn new(declared: Arc<SearchPlan>, within: Duration, slices: Slices, options: &ScopeOptions) -> Self {
        let (ready_timers, refresh_timers, expected, queue, stored) = Default::default();
        let (entities, sweeps) = (options.new_map(), options.new_timers());
        let shared =
            Shared { search: Arc::clone(&declared), within: within.micros(), ready_timers, refresh_timers, expected };
        Self { shared, slices, entities, queue, sweeps, stored, declared, next_search: None }
    }

    /// Follows every attempt again by another plan. Changes to matches that are not final go out as versions.
    fn change_search(&mut self, search: Arc<SearchPlan>, settled: Time, publisher: &mut Publisher<M>) {
        let mut names = Vec::new();
        self.entities.each(|name, entity| {
            if entity.matcher.is_some() || publisher.is_candidate(entity.events.tally()) {
                names.push(name.clone());
            }
        });
        for name in &names {
            let Some(Entity { events, matcher, .. }) = self.entities.get_mut(name) else { continue };
            let mut context = Context { name, events, shared: &mut self.shared, publisher };
            *matcher = matcher.take().map(|old| Matcher::new(events, &search, old.close(settled, &mut context)));
        }
        self.shared.search = search;
        self.queue.extend(names);
    }

    fn refresh(&mut self, name: &Key, publisher: &mut Publisher<M>) {
        let Some(entity) = self.entities.get_mut(name) else { return };
        entity.queued = false;
        if entity.matcher.is_none() && (!publisher.options.shortcuts || entity.needs_matcher(&self.shared)) {
            entity.matcher = Some(Matcher::new(&entity.events, &self.shared.search, Consumed::default()));
        }
        if let Some(matcher) = &mut entity.matcher {
            matcher.refresh(&mut Context { name, events: &entity.events, shared: &mut self.shared, publisher });
        }
    }

    fn sweep(&mut self, name: Key, publisher: &mut Publisher<M>) {
        let (settled, Some(entity)) = (publisher.settled(), self.entities.get_mut(&name)) else { return };
        if entity.sweep.take_if(|at| *at <= settled).is_none() {
            return;
        }
        let horizon = self.slices.horizon(settled);
        if let Some(matcher) = &mut entity.matcher {
            let mut context = Context { name: &name, events: &entity.events, shared: &mut self.shared, publisher };
            matcher.expire(horizon, &mut context);
        }
        entity.events.remove_before(horizon);
        // A future attempt starts after every final match, so it does not matter what those consumed.
        entity.matcher.take_if(|matcher| !entity.events.tally().roles.contains(0) && !matcher.marks_after(horizon));
        match entity.events.first_from(MINUS_INFINITY, None) {
            Some(oldest) => self.sweeps.arm(&mut entity.sweep, self.slices.passed_at(oldest), || name),
            None => drop(self.entities.remove(name)),
        }
    }
}

impl<M: Module> WindowBuffer<M> for Attempts<M> {
    fn prefetch<'a>(&self, names: impl Iterator<Item = &'a str>) {
        self.entities.prefetch(names);
    }

    fn offer(&mut self, event: PackedEvent<'_>, publisher: &Publisher<M>) {
        let name = event.entity_text();
        let entity = self.entities.get_or_insert(name.into(), Entity::new);
        self.sweeps.arm(&mut entity.sweep, self.slices.passed_at(event.time()), || name.into());
        let (events, search) = (&mut entity.events, &self.shared.search);
        match event.sign() {
            Sign::Add => {
                let event = event.unpack();
                entity.matcher.iter_mut().for_each(|matcher| matcher.notice(&event, Sign::Add, search));
                events.insert(event);
            }
            Sign::Withdraw => {
                if let Some((matcher, kept)) = entity.matcher.as_mut().zip(events.get(event.position())) {
                    matcher.notice(kept, Sign::Withdraw, search);
                }
                events.remove(event.position());
            }
        }
        if !entity.queued && (entity.matcher.is_some() || publisher.is_candidate(entity.events.tally())) {
            entity.queued = true;
            self.queue.push(name.into());
        }
    }

    fn end_tick(&mut self, publisher: &mut Publisher<M>) {
        if let Some((search, settled)) = self.next_search.take() {
            self.change_search(search, settled, publisher);
        }
        while let Some(names) = self.shared.refresh_timers.pop(publisher.ready_until()) {
            self.queue.extend(names);
        }
        for name in std::mem::take(&mut self.queue) {
            self.refresh(&name, publisher);
        }
        self.shared.expected = HashSet::default();
        while let Some(ready) = self.shared.ready_timers.pop(publisher.ready_until()) {
            for (name, first) in ready.iter() {
                if let Some(Entity { events, matcher: Some(matcher), .. }) = self.entities.get_mut(name) {
                    matcher.present(*first, &mut Context { name, events, shared: &mut self.shared, publisher });
                }
            }
        }
        while let Some(names) = self.sweeps.pop(publisher.settled()) {
            for names in names.chunks(PREFETCH_BATCH) {
                self.entities.prefetch(names.iter().map(Key::as_str));
                names.iter().for_each(|name| self.sweep(name.clone(), publisher));
            }
        }
        self.entities.trim();
    }

    fn next_ready(&self) -> Option<Time> {
        earliest([self.shared.ready_timers.next(), self.shared.refresh_timers.next()])
    }

    fn next_sweep(&self) -> Option<Time> {
        self.sweeps.next()
    }

    fn each_group(&mut self, _: &Publisher<M>, visit: &mut dyn FnMut(&str, &[Event])) {
        self.entities.each(|name, entity| visit(name, &entity.events.events()));
    }

    fn save(&mut self, _: &Publisher<M>, store: &mut dyn Store) -> Result<(), StateError> {
        let mut before = std::mem::take(&mut self.stored);
        for (name, consumed) in self.entities.resident().filter_map(|(name, entity)| Some((name, entity.consumed()?))) {
            if before.remove(name).as_ref() != Some(&consumed) {
                store.put(RowKind::Folded.key(name)?, consumed.encode()?);
            }
            self.stored.insert(name.clone(), consumed);
        }
        for name in before.keys() {
            store.delete(RowKind::Folded.key(name)?);
        }
        Ok(())
    }

    fn restore(&mut self, name: Key, row: &[u8], _: &Publisher<M>) -> Result<(), StateError> {
        let consumed = Consumed::decode(row)?;
        // This row exists only beside events, which are restored next and set the sweep timer.
        let entity = self.entities.get_or_insert(name.clone(), Entity::new);
        entity.matcher = Some(Matcher::new(&entity.events, &self.shared.search, consumed.clone()));
        self.stored.insert(name, consumed);
        Ok(())
    }

    fn follow_format_1(&mut self, follows: bool, settled: Time) -> bool {
        let search = if follows { Arc::new(self.declared.of_format_1()) } else { Arc::clone(&self.declared) };
        self.next_search = Some((search, settled));
        true
    }

    fn expect_version(&mut self, identity: &Identity) {
        self.shared.expected.extend(identity.first_event);
    }
}
