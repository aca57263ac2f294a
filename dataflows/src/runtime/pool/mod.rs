//! One buffer for several scopes that have the same sources, entity and tumbling windows.
//!
//! The pool's roles are all the conditions of its scopes, each once, so an event is packed, sent and kept once. A scope
//! gets a copy of an entity's events in a window only when they pass its candidate test, and of later ones as they come.
//! To its budget and its checkpoints all its events count from the start, so nothing but cost depends on the pool.
//!
//! A scope that gets an event by another way takes its copy of the windows concerned, and if one must shed, all do.
//! So do all when memory is short, as a scope's own buffer can be spilled.

mod view;

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use hashbrown::HashTable;

use super::flow::ScopeFlow;
use super::state::{Address, EventArena, Link, Reservation, spread};
use super::watermark::Timeline;
use crate::event::{INFINITY, MINUS_INFINITY, PackedEvent, Roles, Tick, Time, texts};
use crate::module::{Declaration, Tally};
use crate::window::{Window, Windows};
use view::Cells;

pub use view::PoolView;

/// A set of a pool's scopes. There are as many at most as a scope has roles.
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
    buffer: EventArena,
    cells: HashTable<SharedGroup>,
}

struct Member {
    view: PoolView,
    least: Tally,
    /// It keeps the windows that end by this itself.
    own_until: Time,
}

/// One worker's share of a pool. Its methods take all the worker's scopes, by their position in the pipeline.
pub struct Pool {
    windows: Windows,
    /// That of the last event.
    window: Window,
    members: Vec<Member>,
    /// By role.
    readers: Vec<Members>,
    hasher: foldhash::fast::RandomState,
    /// By their ends.
    buffered: BTreeMap<Time, SharedWindow>,
    reservation: Option<Reservation>,
    /// Events since the reservation was brought up to date.
    uncounted: usize,
}

impl Pool {
    /// Whether a scope can gain from one: its windows tile time, and an event in them must wait for others.
    pub fn suits(declaration: &Declaration) -> bool {
        let Declaration { windows, least, history, .. } = declaration;
        windows.tiles() && history.is_none() && (least.events > 1 || least.roles.iter().count() > 1)
    }

    /// `views` are at least one, and at most [`Roles::MAX`].
    pub fn new(views: &[PoolView], flows: &[ScopeFlow]) -> Self {
        let member = |view: &PoolView| Member {
            view: view.clone(),
            least: flows[view.scope].least(),
            own_until: MINUS_INFINITY,
        };
        let readers = |role: usize| (0..views.len()).filter(|at| !views[*at].roles[role].is_empty()).collect();
        Self {
            windows: flows[views[0].scope].windows().clone(),
            window: Window { start: 0, end: 0 },
            members: views.iter().map(member).collect(),
            readers: (0..views[0].roles.len()).map(readers).collect(),
            hasher: foldhash::fast::RandomState::default(),
            buffered: BTreeMap::new(),
            reservation: flows[views[0].scope].reservation(),
            uncounted: 0,
        }
    }

    /// Leaves to each scope the windows of which a checkpoint has given it events.
    pub fn unshare_restored(&mut self, flows: &mut [ScopeFlow]) {
        for Member { view, own_until, .. } in &mut self.members {
            *own_until = flows[view.scope].last_slice_end().map_or(*own_until, |end| end.max(*own_until));
        }
    }

    /// If `scope` is a member, gives all of them all their events: what it sheds must leave the pool too.
    pub fn unshare_all(&mut self, scope: usize, flows: &mut [ScopeFlow]) {
        let scopes: Vec<_> = self.members.iter().map(|member| member.view.scope).collect();
        if let Some(until) = self.buffered.last_key_value().map(|(end, _)| *end).filter(|_| scopes.contains(&scope)) {
            scopes.into_iter().for_each(|scope| self.unshare_until(scope, until, flows));
            self.buffered.clear();
            self.reservation.iter_mut().for_each(|reservation| reservation.set(0));
        }
    }

    /// Gives `scope` its events in all windows up to those of `packed`, which it is about to be fed beside the pool.
    pub fn unshare_through(&mut self, scope: usize, packed: &[(Tick, &[u8])], flows: &mut [ScopeFlow]) {
        let newest = packed.iter().flat_map(|(_, bytes)| PackedEvent::all(bytes)).map(|event| event.time()).max();
        newest.into_iter().for_each(|time| self.unshare_until(scope, self.windows.first_end(time), flows));
    }

    fn unshare_until(&mut self, scope: usize, until: Time, flows: &mut [ScopeFlow]) {
        let mut members = self.members.iter_mut().enumerate();
        let Some((number, member)) = members.find(|(_, it)| it.view.scope == scope && it.own_until < until) else {
            return;
        };
        let mut chain = Vec::new();
        for tile in
            self.buffered.range(std::mem::replace(&mut member.own_until, until) + 1..=until).map(|(_, tile)| tile)
        {
            for cell in tile.cells.iter().filter(|cell| !cell.served.contains(number)) {
                tile.buffer.chain(cell.latest, Address::FIRST, &mut chain);
                chain.drain(..).for_each(|event| member.view.push_event(event, flows[scope].handed_in(Tick::MIN)));
                flows[scope].offer_piece();
            }
        }
    }

    /// Takes a round's events, sorted by tick, before its scopes are fed. They count for those that are `open`.
    pub fn feed(&mut self, events: &[(Tick, &[u8])], is_open: impl Fn(usize) -> bool, flows: &mut [ScopeFlow]) {
        self.spill_if_needed(flows);
        let open: Members = (0..self.members.len()).filter(|at| is_open(self.members[*at].view.scope)).collect();
        for (tick, packed) in events {
            PackedEvent::all(packed).for_each(|event| self.take(event, *tick, open, flows));
        }
    }

    fn spill_if_needed(&mut self, flows: &mut [ScopeFlow]) {
        // Adding up the windows waits until events have paid for it.
        let Some(reservation) =
            self.reservation.as_mut().filter(|it| it.is_active() && self.uncounted >= self.buffered.len())
        else {
            return;
        };
        self.uncounted = 0;
        let bytes = |tile: &SharedWindow| tile.buffer.len() + 2 * tile.cells.len() * size_of::<SharedGroup>();
        if reservation.is_over(self.buffered.values().map(bytes).sum()) {
            self.unshare_all(self.members[0].view.scope, flows);
        }
    }

    #[inline]
    fn take(&mut self, event: PackedEvent<'_>, tick: Tick, open: Members, flows: &mut [ScopeFlow]) {
        let (time, roles, source) = (event.time(), event.roles(), event.position().source);
        let readers = roles.iter().fold(Members::default(), |all, role| all.union(self.readers[role]));
        if !self.window.holds(time) {
            self.window = self.windows.tile(time);
        }
        let window = self.window;
        // What the pool keeps of this window would no longer be what they have admitted.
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

    /// Keeps an event unless all those `sharing` it have its cell, or get that now.
    #[inline]
    fn keep(&mut self, event: PackedEvent<'_>, window: Window, tick: Tick, sharing: Members, flows: &mut [ScopeFlow]) {
        self.uncounted += 1;
        let SharedWindow { buffer, cells } = self.buffered.entry(window.end).or_default();
        let hash = self.hasher.hash_one(event.entity) as u32;
        let fresh =
            || SharedGroup { hash, tally: Tally::default(), served: Members::default(), latest: Address::NOWHERE };
        let entry = cells.entry(spread(hash), |cell| cell.hash == hash, |cell| spread(cell.hash));
        let (cell, mut earlier) = (entry.or_insert_with(fresh).into_mut(), Vec::new());
        cell.tally = cell.tally.plus(Tally::one(event.roles()));
        for number in sharing.iter() {
            let Member { view, least, .. } = &self.members[number];
            if !cell.served.contains(number) {
                if !(Tally { roles: view.own_roles(cell.tally.roles), ..cell.tally }).reaches(*least) {
                    continue;
                }
                cell.served = cell.served.with(number);
                buffer.chain(cell.latest, Address::FIRST, &mut earlier);
            }
            let handed = flows[view.scope].handed_in(tick);
            earlier.drain(..).chain([event]).for_each(|event| view.push_event(event, handed));
        }
        if !cell.served.covers(sharing) {
            cell.latest = buffer.push(cell.latest, event).to_link();
        }
    }

    /// Drops the windows that each scope is done with or has taken. `timelines` are by position in the pipeline.
    pub fn expire(&mut self, timelines: &[Timeline], flows: &[ScopeFlow]) {
        let done =
            |it: &Member| it.own_until.max(flows[it.view.scope].settled(timelines[it.view.scope].settled.last()));
        let done = self.members.iter().map(done).min().unwrap_or(INFINITY);
        while let Some(first) = self.buffered.first_entry().filter(|first| *first.key() <= done) {
            first.remove();
        }
    }
}
