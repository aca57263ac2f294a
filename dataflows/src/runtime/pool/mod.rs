//! One buffer for any number of scopes that share a role, whatever their windows. It changes only the cost.
//!
//! The pool's roles are the distinct conditions of its scopes, so an event is packed, sent, kept and stored once. A
//! scope is *handed* a copy of an entity's events when a new one may be in a window that passes its candidate test. So
//! it has all events of each such window. Its other windows may lack some, but they have no finding with or without.
//!
//! A scope's budget counts all its events from the start. A scope that must shed is *detached*: it gets all its events,
//! and each new one at once. One that gets an event by another way, such as a retry, is *pinned* to that entity, and
//! gets all that can share a window with the event.

mod candidates;
mod entity;
mod event;
mod layout;
mod sizes;
mod stored;
mod tranches;
mod view;

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;

use super::flow::ScopeSet;
use super::options::ScopeOptions;
use super::state::{Changelog, PREFETCH_BATCH, StateMap, Timers, UsageMeter, event_bytes};
use super::watermark::Timeline;
use crate::event::{INFINITY, Key, PackedEvent, Roles, Tick, Time};
use crate::module::Declaration;
use crate::window::{Window, WindowLayout};
use candidates::CandidateTests;
use entity::Entity;
use event::PooledEvent;
use layout::Layout;

pub use event::PoolPacker;
pub use tranches::{Gain, Tranches};
pub use view::{PoolMember, PoolView};

/// The layout of the pool's plan comes before those of restored events.
const CURRENT: usize = 0;

/// One worker's share of a pool.
///
/// Scopes go by their position in the pipeline. Where a method takes `settled`, that gives a scope's settled watermark.
pub struct Pool {
    layouts: Vec<Layout>,
    tests: CandidateTests,
    entities: StateMap<Key, Entity>,
    /// By the settled watermark.
    sweeps: Timers<Key>,
    /// The scopes of all layouts, and the longest time for which one needs an event.
    scopes: BTreeSet<usize>,
    life: Time,
    detached: BTreeSet<usize>,
    /// The same by the roles that they read.
    detached_readers: HashMap<usize, Vec<usize>>,
    /// By scope: the size of the events that it has refused, which the layouts count all the same.
    refused: HashMap<usize, UsageMeter>,
    changelog: Option<Changelog>,
    unsaved_bytes: usize,
    /// The restored entities that have yet to be tested.
    restored: Timers<Key>,
}

impl Pool {
    /// Whether a scope gives the same results in a pool. A session or a history is state even if it is no candidate.
    pub fn suits(declaration: &Declaration) -> bool {
        let is_local = matches!(
            declaration.windows.layout(),
            WindowLayout::Tumbling { .. } | WindowLayout::Overlapping { .. } | WindowLayout::Bursts { .. }
        );
        is_local && declaration.history.is_none()
    }

    /// Whether a pool can keep events of these roles from the scope, as one alone does not pass its candidate test.
    pub fn can_hold_back(Declaration { least, .. }: &Declaration, roles: Roles) -> bool {
        least.events > 1 || !roles.covers(least.roles)
    }

    /// `options` may be those of any scope, as they only say whether state is stored and where it spills.
    pub fn new(members: &[PoolMember], options: &ScopeOptions, flows: &ScopeSet) -> Self {
        let (scopes, detached, detached_readers, refused) = Default::default();
        let mut pool = Self {
            layouts: Vec::new(),
            tests: CandidateTests::new(members, flows),
            entities: options.new_map(),
            sweeps: options.new_timers(),
            scopes,
            life: 0,
            detached,
            detached_readers,
            refused,
            changelog: options.durable.then(Changelog::default),
            unsaved_bytes: 0,
            restored: options.new_timers(),
        };
        pool.add_layout(members.to_vec(), flows);
        pool
    }

    /// Lets it restore events that were stored for these members. Returns the number of their layout.
    pub fn add_layout(&mut self, members: Vec<PoolMember>, flows: &ScopeSet) -> usize {
        self.scopes.extend(members.iter().map(|member| member.scope));
        self.life = members.iter().map(|member| flows[member.scope].life()).fold(self.life, Time::max);
        self.layouts.push(Layout::new(members, self.layouts.first(), flows));
        self.layouts.len() - 1
    }

    /// Takes a step's events, sorted by tick. Call it after [`Self::pin`], and before its scopes are fed.
    pub fn feed(&mut self, events: &[(Tick, &[u8])], timelines: &[Rc<Timeline>], flows: &mut ScopeSet) {
        let all = || events.iter().flat_map(|(tick, packed)| PackedEvent::all(packed).map(move |event| (*tick, event)));
        let (mut ahead, mut due) = (all().map(|(_, event)| event.entity_text()), Vec::new());
        for (index, (tick, packed)) in all().enumerate() {
            if index % PREFETCH_BATCH == 0 {
                self.entities.prefetch(ahead.by_ref().take(PREFETCH_BATCH));
            }
            let (event, settled) = (PooledEvent::new(packed), |scope: usize| timelines[scope].settled.at(tick - 1));
            self.count(CURRENT, event, settled, flows);
            self.log(event);
            if !self.detached.is_empty() {
                self.pass_to_detached(event, tick, flows);
            }
            let Some(expiry) = self.layouts[CURRENT].shared_until(event) else { continue };
            let (name, roles) = (packed.entity_text(), self.layouts[CURRENT].counted_roles(event));
            let entity = self.entities.get_or_insert(name.into(), Entity::new);
            if entity.push(CURRENT, packed, &roles, &self.tests) {
                self.sweeps.arm(&mut entity.sweep, expiry, || name.into());
            }
            entity.find_due((packed.time(), &roles), (&self.layouts, &self.tests), &mut due);
            for scope in due.drain(..).filter(|scope| !self.detached.contains(scope)) {
                let horizon = flows[scope].horizon(settled(scope));
                entity.hand(scope, horizon, &self.layouts, flows[scope].handed_in(tick));
            }
        }
        self.expire(self.settled(|scope| timelines[scope].settled.last()));
    }

    /// Counts an event in the sizes of the scopes that have admitted it.
    #[inline]
    fn count(&mut self, layout: usize, event: PooledEvent<'_>, settled: impl Fn(usize) -> Time, flows: &ScopeSet) {
        self.layouts[layout].count(event, flows);
        for PoolMember { scope, view } in self.layouts[layout].refusers(event) {
            let (flow, meter) = (&flows[*scope], self.refused.entry(*scope).or_insert_with(UsageMeter::new));
            let bytes = event_bytes(view.cell_bytes(event, view.own_roles(event.roles())));
            meter.add(event.packed.time(), bytes.cast_signed(), |time| flow.slice_of(time));
            meter.expire(flow.horizon(settled(*scope)));
        }
    }

    /// Notes an event for the next checkpoint. Roles have different lives, so events are filed by when they expire.
    #[inline]
    fn log(&mut self, event: PooledEvent<'_>) {
        if let Some(changelog) = &mut self.changelog
            && let Some(expiry) = self.layouts[CURRENT].needed_until(event)
        {
            changelog.record_at(expiry - 1, event.packed, |time| Some(Window::instant(time)));
            self.unsaved_bytes += event.packed.bytes.len();
        }
    }

    fn pass_to_detached(&self, event: PooledEvent<'_>, tick: Tick, flows: &mut ScopeSet) {
        let readers: BTreeSet<_> =
            event.roles().filter_map(|role| self.detached_readers.get(&role)).flatten().collect();
        for (scope, view) in readers.into_iter().filter_map(|it| Some((*it, self.layouts[CURRENT].view(*it)?))) {
            view.push_event(event, flows[scope].handed_in(tick));
        }
    }

    /// The least settled watermark of its scopes. They differ only where a scope is new.
    fn settled(&self, settled: impl Fn(usize) -> Time) -> Time {
        self.scopes.iter().map(|scope| settled(*scope)).min().unwrap_or(INFINITY)
    }

    fn expire(&mut self, settled: Time) {
        self.layouts.iter_mut().flat_map(|layout| &mut layout.sizes).for_each(|sizes| sizes.settle(settled));
        self.changelog.iter_mut().for_each(|changelog| changelog.expire(settled));
        if settled == INFINITY || self.detached.len() == self.scopes.len() {
            self.entities.clear();
        }
        while let Some(names) = self.sweeps.pop(settled) {
            for name in names {
                let Some(entity) = self.entities.get_mut(&name) else { continue };
                if entity.sweep.take_if(|at| *at <= settled).is_none() {
                    continue;
                }
                match entity.sweep(settled, self.life, &self.layouts, &self.tests) {
                    Some(next) => self.sweeps.arm(&mut entity.sweep, next, || name),
                    None => drop(self.entities.remove(name)),
                }
            }
        }
        self.entities.trim();
    }

    /// Pins a scope to the entities of events that it is about to get from elsewhere. Call it between steps.
    pub fn pin(&mut self, scope: usize, packed: &[u8], settled: Time, flows: &mut ScopeSet) {
        for event in PackedEvent::all(packed).filter(|_| !self.detached.contains(&scope)) {
            let (name, until) = (event.entity_text(), event.time().saturating_add(flows[scope].reach() + 1));
            let entity = self.entities.get_or_insert(name.into(), Entity::new);
            entity.pin(scope, until);
            self.sweeps.arm(&mut entity.sweep, until.saturating_add(self.life), || name.into());
            hand_at_once(entity, scope, settled, &self.layouts, flows);
        }
    }

    /// Gives a scope all its events, and from now on each new one. Call it between steps.
    pub fn detach(&mut self, scope: usize, settled: Time, flows: &mut ScopeSet) {
        if !self.detached.insert(scope) {
            return;
        }
        let (horizon, mut packed) = (flows[scope].horizon(settled), Vec::new());
        self.entities.each(|_, entity| {
            packed.clear();
            entity.copy_unhanded(scope, horizon, &self.layouts, &mut packed);
            flows[scope].offer_copies(&packed);
        });
        for (role, _) in self.layouts[CURRENT].view(scope).iter().flat_map(|view| &view.roles) {
            self.detached_readers.entry(*role).or_default().push(scope);
        }
        self.layouts.iter_mut().for_each(|layout| layout.release(scope, |it| !self.detached.contains(it), flows));
    }

    /// Visits parts of the scopes' sizes, which add up to the bytes of each scope's events in this pool.
    pub fn each_size(&self, settled: impl Fn(usize) -> Time, flows: &ScopeSet, mut visit: impl FnMut(usize, i64)) {
        let horizon = |scope: usize| flows[scope].horizon(settled(scope));
        for sizes in self.layouts.iter().flat_map(|layout| &layout.sizes) {
            sizes.each(horizon, |scope, bytes| visit(scope, bytes.cast_signed()));
        }
        self.refused.iter().for_each(|(scope, meter)| visit(*scope, -meter.bytes_after(horizon(*scope))));
    }
}

/// Hands a scope an entity's events between two steps.
fn hand_at_once(entity: &mut Entity, scope: usize, settled: Time, layouts: &[Layout], flows: &mut ScopeSet) {
    let mut packed = Vec::new();
    entity.hand(scope, flows[scope].horizon(settled), layouts, &mut packed);
    flows[scope].offer_copies(&packed);
}
