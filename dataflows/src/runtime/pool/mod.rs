//! One buffer for several scopes that have the same sources, entity and tumbling windows. It changes only the cost.
//!
//! The pool's roles are the distinct conditions of its scopes, so an event is packed, sent and kept once. A scope gets
//! a copy of an entity's events in a window only when they pass its candidate test. Its budget and its checkpoints
//! count all its events from the start.
//!
//! A scope *unshares* a window by taking its own copy of it. It does so when it gets an event of that window by another
//! way, such as a retry. All scopes unshare when one must shed, and when memory is short, as only a scope's own buffer
//! can be spilled.

mod view;

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::rc::Rc;

use hashbrown::HashTable;

use super::flow::ScopeSet;
use super::state::{Address, EventArena, Link, Reservation, Spill, drop_through, spread};
use super::watermark::Timeline;
use crate::event::{INFINITY, MINUS_INFINITY, PackedEvent, Roles, Tick, Time, texts};
use crate::module::{Declaration, Tally};
use crate::window::{Window, Windows};
use view::Cells;

pub use view::PoolView;

/// A set of a pool's scopes, as bits. A pool has at most [`Roles::MAX`] scopes.
type Members = Roles;

/// The entities with one short hash, in one window. A collision can only make a candidate test pass sooner.
struct SharedGroup {
    hash: u32,
    tally: Tally,
    /// The scopes that have their copy.
    served: Members,
    latest: Link,
}

#[derive(Default)]
struct SharedWindow {
    arena: EventArena,
    groups: HashTable<SharedGroup>,
}

struct Member {
    view: PoolView,
    least: Tally,
    /// It has unshared the windows that end by this time.
    own_until: Time,
}

/// One worker's share of a pool. Its methods take all the worker's scopes, by their position in the pipeline.
pub struct Pool {
    windows: Windows,
    /// The window of the last event.
    window: Window,
    members: Vec<Member>,
    /// For each role, the scopes that read it.
    readers: Vec<Members>,
    hasher: foldhash::fast::RandomState,
    /// The shared windows, by their ends.
    buffered: BTreeMap<Time, SharedWindow>,
    reservation: Option<Reservation>,
    /// Events since the reservation was brought up to date.
    uncounted: usize,
}

impl Pool {
    /// Whether a scope can gain from a pool: its windows are tumbling, and one event alone is no candidate.
    pub fn suits(declaration: &Declaration) -> bool {
        let Declaration { windows, least, history, .. } = declaration;
        windows.is_tumbling() && history.is_none() && (least.events > 1 || least.roles.iter().count() > 1)
    }

    /// Takes one view for each scope: at least one, and at most [`Roles::MAX`].
    pub fn new(views: &[PoolView], flows: &ScopeSet) -> Self {
        let first = &flows[views[0].scope];
        let member =
            |it: &PoolView| Member { view: it.clone(), least: flows[it.scope].least, own_until: MINUS_INFINITY };
        let readers = |role: usize| (0..views.len()).filter(|at| !views[*at].roles[role].is_empty()).collect();
        Self {
            windows: first.windows.clone(),
            window: Window { start: 0, end: 0 },
            members: views.iter().map(member).collect(),
            readers: (0..views[0].roles.len()).map(readers).collect(),
            hasher: foldhash::fast::RandomState::default(),
            buffered: BTreeMap::new(),
            reservation: first.options.spill.as_ref().map(Spill::reserve),
            uncounted: 0,
        }
    }

    /// Unshares the windows for which a scope has restored events from a checkpoint.
    pub fn unshare_restored(&mut self, flows: &mut ScopeSet) {
        for Member { view, own_until, .. } in &mut self.members {
            *own_until = flows[view.scope].meter.last_end().map_or(*own_until, |end| end.max(*own_until));
        }
    }

    /// If `scope` is a member, unshares every window of every member, so that what it sheds leaves the pool too.
    pub fn unshare_all(&mut self, scope: usize, flows: &mut ScopeSet) {
        let scopes: Vec<_> = self.members.iter().map(|member| member.view.scope).collect();
        if let Some(until) = self.buffered.last_key_value().map(|(end, _)| *end).filter(|_| scopes.contains(&scope)) {
            scopes.into_iter().for_each(|scope| self.unshare_until(scope, until, flows));
            self.buffered.clear();
            self.reservation.iter_mut().for_each(|reservation| reservation.set(0));
        }
    }

    /// Unshares the windows of `scope` up to the last of `packed`, which it is about to be fed directly.
    pub fn unshare_through(&mut self, scope: usize, packed: &[(Tick, &[u8])], flows: &mut ScopeSet) {
        let newest = packed.iter().flat_map(|(_, bytes)| PackedEvent::all(bytes)).map(|event| event.time()).max();
        newest.into_iter().for_each(|time| self.unshare_until(scope, self.windows.first_end(time), flows));
    }

    fn unshare_until(&mut self, scope: usize, until: Time, flows: &mut ScopeSet) {
        let mut members = self.members.iter_mut().enumerate();
        let Some((number, member)) = members.find(|(_, it)| it.view.scope == scope && it.own_until < until) else {
            return;
        };
        let mut chain = Vec::new();
        for (_, window) in self.buffered.range(std::mem::replace(&mut member.own_until, until) + 1..=until) {
            for group in window.groups.iter().filter(|group| !group.served.contains(number)) {
                window.arena.chain(group.latest, Address::FIRST, &mut chain);
                chain.drain(..).for_each(|event| member.view.push_event(event, flows[scope].handed_in(Tick::MIN)));
                flows[scope].offer_piece();
            }
        }
    }

    /// Takes a round's events, sorted by tick, before its scopes are fed. Only scopes for which `is_open` admit them.
    pub fn feed(&mut self, events: &[(Tick, &[u8])], is_open: impl Fn(usize) -> bool, flows: &mut ScopeSet) {
        self.unshare_if_over(flows);
        let open: Members = (0..self.members.len()).filter(|at| is_open(self.members[*at].view.scope)).collect();
        for (tick, packed) in events {
            PackedEvent::all(packed).for_each(|event| self.take(event, *tick, open, flows));
        }
    }

    fn unshare_if_over(&mut self, flows: &mut ScopeSet) {
        // Measuring takes a step for each window, so it waits for as many events.
        let is_due = self.uncounted >= self.buffered.len();
        let Some(reservation) = self.reservation.as_mut().filter(|it| is_due && it.is_active()) else { return };
        self.uncounted = 0;
        let bytes = |window: &SharedWindow| window.arena.len() + 2 * window.groups.len() * size_of::<SharedGroup>();
        if reservation.is_over(self.buffered.values().map(bytes).sum()) {
            self.unshare_all(self.members[0].view.scope, flows);
        }
    }

    #[inline]
    fn take(&mut self, event: PackedEvent<'_>, tick: Tick, open: Members, flows: &mut ScopeSet) {
        let (time, roles, source) = (event.time(), event.roles(), event.position().source);
        let readers = roles.iter().fold(Members::default(), |all, role| all.union(self.readers[role]));
        if !self.window.holds(time) {
            self.window = self.windows.first_window(time);
        }
        let window = self.window;
        // A scope that refuses this event no longer has the same events as the pool.
        readers.without(open).iter().for_each(|it| self.unshare_until(self.members[it].view.scope, window.end, flows));

        let (cells, mut sharing) = (texts(event.cells()).collect::<Cells<'_>>(), Members::default());
        for number in readers.iter().filter(|number| open.contains(*number)) {
            let Member { view, own_until, .. } = &self.members[number];
            let flow = &mut flows[view.scope];
            let cell_bytes = view.cell_bytes(source, view.own_roles(roles), &cells);
            flow.count_pooled(window, cell_bytes, |out| view.push_event(event, out));
            match window.end <= *own_until {
                true => view.push_event(event, flow.handed_in(tick)),
                false => sharing = sharing.with(number),
            }
        }
        if !sharing.is_empty() {
            self.keep(event, window, tick, sharing, flows);
        }
    }

    /// Hands the event to the scopes in `sharing` for which its group is a candidate, and keeps it if any are left.
    #[inline]
    fn keep(&mut self, event: PackedEvent<'_>, window: Window, tick: Tick, sharing: Members, flows: &mut ScopeSet) {
        self.uncounted += 1;
        let SharedWindow { arena, groups } = self.buffered.entry(window.end).or_default();
        let hash = self.hasher.hash_one(event.entity) as u32;
        let fresh =
            || SharedGroup { hash, tally: Tally::default(), served: Members::default(), latest: Address::NOWHERE };
        let entry = groups.entry(spread(hash), |group| group.hash == hash, |group| spread(group.hash));
        let (group, mut earlier) = (entry.or_insert_with(fresh).into_mut(), Vec::new());
        group.tally = group.tally.plus(Tally::one(event.roles()));
        for number in sharing.iter() {
            let Member { view, least, .. } = &self.members[number];
            if !group.served.contains(number) {
                if !(Tally { roles: view.own_roles(group.tally.roles), ..group.tally }).reaches(*least) {
                    continue;
                }
                group.served = group.served.with(number);
                arena.chain(group.latest, Address::FIRST, &mut earlier);
            }
            let handed = flows[view.scope].handed_in(tick);
            earlier.drain(..).chain([event]).for_each(|event| view.push_event(event, handed));
        }
        if !group.served.covers(sharing) {
            group.latest = arena.push(group.latest, event).to_link();
        }
    }

    /// Drops the windows that are final or unshared in every scope. `timelines` are by position in the pipeline.
    pub fn expire(&mut self, timelines: &[Rc<Timeline>], flows: &ScopeSet) {
        let done = |it: &Member| {
            it.own_until.max(flows[it.view.scope].options.settled(timelines[it.view.scope].settled.last()))
        };
        let done = self.members.iter().map(done).min().unwrap_or(INFINITY);
        drop_through(&mut self.buffered, done);
    }
}
