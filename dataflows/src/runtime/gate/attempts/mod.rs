//! The attempts of a [`Pattern`](crate::Pattern). Each entity has a track of its events; one with a match or many events also has a
//! ledger of its attempts.
//!
//! Attempts are never stored: a restart follows them again from the events. The only row is an entity's claims, which
//! keep later matches off the events of its final ones.

mod attempt;
mod branches;
mod claims;
mod disjoint;
mod effort;
mod index;
mod ledger;
mod limits;
mod selection;
mod spans;
mod trace;
mod walk;
mod watch;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::track::LEAF_BYTES;
use super::{Gate, Outlet, Slices};
use crate::event::{Event, Key, Position};
use crate::finding::Identity;
use crate::module::Module;
use crate::packed::{Packed, Sign};
use crate::pattern::Search;
use crate::runtime::spill::{Spillable, Table};
use crate::runtime::store::{RowKind, StateError, Store};
use crate::runtime::timers::{Timers, earliest};
use crate::runtime::{Rules, WARMED};
use crate::time::{Duration, MINUS_INFINITY, Time};
use crate::windows::Window;
use claims::Claims;
use index::Events;
use ledger::{Context, Ledger};
pub use trace::{Ending, Trace};

/// Up to this many events, following every attempt afresh is cheaper than keeping a ledger.
const MOST_WITHOUT_LEDGER: u32 = 12;

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Entity<S> {
    events: Events,
    #[serde(skip)]
    ledger: Option<Box<Ledger<S>>>,
    queued: bool,
    /// When its oldest events can go.
    sweep: Option<Time>,
}

impl<S> Spillable for Entity<S> {
    const HEAP_BYTES: usize = LEAF_BYTES;

    fn is_pinned(&self) -> bool {
        self.ledger.is_some()
    }

    fn probe(&self) -> Time {
        self.events.probe()
    }
}

impl<S> Entity<S> {
    fn new() -> Self {
        Self { events: Events::default(), ledger: None, queued: false, sweep: None }
    }

    fn claims(&self) -> Option<Claims> {
        Some(self.ledger.as_ref()?.claims()).filter(|claims| *claims != Claims::default())
    }

    fn needs_ledger(&self, Shared { search, within, .. }: &Shared) -> bool {
        self.events.tally().events > MOST_WITHOUT_LEDGER
            || index::firsts(&self.events).any(|first| walk::may_matter(first, *within, search, &self.events))
    }
}

/// What all entities have in common.
struct Shared {
    search: Arc<Search>,
    within: Time,
    /// The matches that are held back, by their due times.
    ripening: Timers<(Key, Position)>,
    /// The entities whose ledgers are behind their events, by the earliest due time that this can affect.
    put_off: Timers<Key>,
    /// After a restart, the first events of the correlations that have versions.
    expected: HashSet<Position>,
}

pub(super) struct Attempts<S> {
    shared: Shared,
    slices: Slices,
    entities: Table<Key, Entity<S>>,
    /// The candidates that the tick has changed.
    queue: Vec<Key>,
    /// By the time that must be settled.
    sweeps: Timers<Key>,
    /// The claims as the store has them.
    stored: HashMap<Key, Claims>,
    /// The search that the module asks for.
    declared: Arc<Search>,
    /// The one that the next tick changes to, and the due time up to which matches are final before it.
    next_search: Option<(Arc<Search>, Time)>,
}

impl<S> Attempts<S> {
    pub fn new(declared: Arc<Search>, within: Duration, slices: Slices, rules: &Rules) -> Self {
        let (ripening, put_off, expected, queue, stored) = Default::default();
        let (entities, sweeps) = (Table::new(rules), Timers::spilling(rules));
        let shared = Shared { search: Arc::clone(&declared), within: within.micros(), ripening, put_off, expected };
        Self { shared, slices, entities, queue, sweeps, stored, declared, next_search: None }
    }

    /// Has every attempt followed anew. What that changes about matches that are not final goes out as versions.
    fn change_search<M: Module<Summary = S>>(&mut self, search: Arc<Search>, settled: Time, outlet: &mut Outlet<M>) {
        let mut names = Vec::new();
        self.entities.each(|name, entity| {
            names.extend((entity.ledger.is_some() || outlet.is_candidate(entity.events.tally())).then(|| name.clone()));
        });
        for name in &names {
            let Some(Entity { events, ledger, .. }) = self.entities.get_mut(name) else { continue };
            let mut context = Context { name, events, shared: &mut self.shared, outlet };
            *ledger = ledger.take().map(|old| Ledger::new(events, &search, old.close(settled, &mut context)));
        }
        self.shared.search = search;
        self.queue.extend(names);
    }

    fn refresh<M: Module<Summary = S>>(&mut self, name: &Key, outlet: &mut Outlet<M>) {
        let Some(entity) = self.entities.get_mut(name) else { return };
        entity.queued = false;
        if entity.ledger.is_none() && (!outlet.rules.shortcuts || entity.needs_ledger(&self.shared)) {
            entity.ledger = Some(Ledger::new(&entity.events, &self.shared.search, Claims::default()));
        }
        if let Some(ledger) = &mut entity.ledger {
            ledger.refresh(&mut Context { name, events: &entity.events, shared: &mut self.shared, outlet });
        }
    }

    fn sweep<M: Module<Summary = S>>(&mut self, name: Key, outlet: &mut Outlet<M>) {
        let (settled, Some(entity)) = (outlet.settled(), self.entities.get_mut(&name)) else { return };
        if entity.sweep.take_if(|at| *at <= settled).is_none() {
            return;
        }
        let horizon = self.slices.horizon(settled);
        if let Some(ledger) = &mut entity.ledger {
            let mut context = Context { name: &name, events: &entity.events, shared: &mut self.shared, outlet };
            ledger.expire(horizon, &mut context);
        }
        entity.events.remove_before(horizon);
        // An attempt that has yet to start does so after every final match, so the claims can go too.
        entity.ledger.take_if(|ledger| !entity.events.tally().roles.contains(0) && !ledger.marks_after(horizon));
        match entity.events.first_from(MINUS_INFINITY, None) {
            Some(oldest) => self.sweeps.arm(&mut entity.sweep, self.slices.passed_at(oldest), || name),
            None => drop(self.entities.remove(name)),
        }
    }
}

impl<M: Module> Gate<M> for Attempts<M::Summary> {
    fn warm<'a>(&self, names: impl Iterator<Item = &'a str>) {
        self.entities.warm(names);
    }

    fn offer(&mut self, event: Packed<'_>, outlet: &Outlet<M>) {
        let name = event.entity_text();
        let entity = self.entities.get_or_insert(name.into(), Entity::new);
        self.sweeps.arm(&mut entity.sweep, self.slices.passed_at(event.time()), || name.into());
        let (events, search) = (&mut entity.events, &self.shared.search);
        match event.sign() {
            Sign::Add => {
                let event = event.unpack();
                entity.ledger.iter_mut().for_each(|ledger| ledger.notice(&event, Sign::Add, search));
                events.insert(event);
            }
            Sign::Withdraw => {
                if let Some((ledger, kept)) = entity.ledger.as_mut().zip(events.get(event.position())) {
                    ledger.notice(kept, Sign::Withdraw, search);
                }
                events.remove(event.position());
            }
        }
        if !entity.queued && (entity.ledger.is_some() || outlet.is_candidate(entity.events.tally())) {
            entity.queued = true;
            self.queue.push(name.into());
        }
    }

    fn end_tick(&mut self, outlet: &mut Outlet<M>) {
        if let Some((search, settled)) = self.next_search.take() {
            self.change_search(search, settled, outlet);
        }
        while let Some(names) = self.shared.put_off.pop(outlet.ripe_until()) {
            self.queue.extend(names);
        }
        for name in std::mem::take(&mut self.queue) {
            self.refresh(&name, outlet);
        }
        self.shared.expected = HashSet::default();
        while let Some(ripe) = self.shared.ripening.pop(outlet.ripe_until()) {
            for (name, first) in &ripe {
                if let Some(Entity { events, ledger: Some(ledger), .. }) = self.entities.get_mut(name) {
                    ledger.present(*first, &mut Context { name, events, shared: &mut self.shared, outlet });
                }
            }
        }
        while let Some(names) = self.sweeps.pop(outlet.settled()) {
            for names in names.chunks(WARMED) {
                self.entities.warm(names.iter().map(Key::as_str));
                names.iter().for_each(|name| self.sweep(name.clone(), outlet));
            }
        }
        self.entities.trim();
    }

    fn next_ripening(&self) -> Option<Time> {
        earliest([self.shared.ripening.next(), self.shared.put_off.next()])
    }

    fn next_sweep(&self) -> Option<Time> {
        self.sweeps.next()
    }

    fn each_group(&self, visit: &mut dyn FnMut(&str, &[Event])) {
        self.entities.each(|name, entity| visit(name, &entity.events.events()));
    }

    fn slice_of(&self, time: Time) -> Option<Window> {
        Some(self.slices.of(time))
    }

    fn horizon(&self, settled: Time) -> Time {
        self.slices.horizon(settled)
    }

    /// A retracted match may hold again, with a later due time, as long as its window lasts.
    fn grace(&self) -> Time {
        self.shared.within
    }

    fn save(&mut self, _: &Outlet<M>, store: &mut dyn Store) -> Result<(), StateError> {
        let mut before = std::mem::take(&mut self.stored);
        for (name, claims) in self.entities.resident().filter_map(|(name, entity)| Some((name, entity.claims()?))) {
            if before.remove(name).as_ref() != Some(&claims) {
                store.put(RowKind::Folded.key(name)?, claims.encode()?);
            }
            self.stored.insert(name.clone(), claims);
        }
        for name in before.keys() {
            store.delete(RowKind::Folded.key(name)?);
        }
        Ok(())
    }

    fn restore(&mut self, name: Key, row: &[u8], _: &Outlet<M>) -> Result<(), StateError> {
        let claims = Claims::decode(row)?;
        // Claims are kept only beside events, which are restored next and set the sweep.
        let entity = self.entities.get_or_insert(name.clone(), Entity::new);
        entity.ledger = Some(Ledger::new(&entity.events, &self.shared.search, claims.clone()));
        self.stored.insert(name, claims);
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
