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

pub use view::View;

use super::buffer::{Buffer, Link, Place};
use super::spill::Claim;
use super::{ScopeFlow, Timeline, spread};
use crate::event::Roles;
use crate::module::{Declaration, Tally};
use crate::packed::{Packed, texts};
use crate::time::{INFINITY, MINUS_INFINITY, Tick, Time};
use crate::windows::{Window, Windows};
use view::Cells;

/// A set of a pool's scopes. There are as many at most as a scope has roles.
type Members = Roles;

/// The entities with one short hash, in one window. A collision can only make a candidate test pass sooner.
struct Cell {
    hash: u32,
    tally: Tally,
    /// The scopes that have their copy.
    served: Members,
    latest: Link,
}

#[derive(Default)]
struct Tile {
    buffer: Buffer,
    cells: HashTable<Cell>,
}

struct Member {
    view: View,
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
    tiles: BTreeMap<Time, Tile>,
    claim: Option<Claim>,
    /// Events since the claim was brought up to date.
    unclaimed: usize,
}

impl Pool {
    /// Whether a scope can gain from one: its windows tile time, and an event in them must wait for others.
    pub fn suits(declaration: &Declaration) -> bool {
        let Declaration { windows, least, history, .. } = declaration;
        windows.tiles() && history.is_none() && (least.events > 1 || least.roles.iter().count() > 1)
    }

    /// `views` are at least one, and at most [`Roles::MAX`].
    pub fn new(views: &[View], flows: &[ScopeFlow]) -> Self {
        let member =
            |view: &View| Member { view: view.clone(), least: flows[view.scope].least(), own_until: MINUS_INFINITY };
        let readers = |role: usize| (0..views.len()).filter(|at| !views[*at].roles[role].is_empty()).collect();
        Self {
            windows: flows[views[0].scope].windows().clone(),
            window: Window { start: 0, end: 0 },
            members: views.iter().map(member).collect(),
            readers: (0..views[0].roles.len()).map(readers).collect(),
            hasher: foldhash::fast::RandomState::default(),
            tiles: BTreeMap::new(),
            claim: flows[views[0].scope].claim(),
            unclaimed: 0,
        }
    }

    /// Leaves to each scope the windows of which a checkpoint has given it events.
    pub fn leave_restored(&mut self, flows: &mut [ScopeFlow]) {
        for Member { view, own_until, .. } in &mut self.members {
            *own_until = flows[view.scope].last_slice_end().map_or(*own_until, |end| end.max(*own_until));
        }
    }

    /// If `scope` is a member, gives all of them all their events: what it sheds must leave the pool too.
    pub fn give_all(&mut self, scope: usize, flows: &mut [ScopeFlow]) {
        let scopes: Vec<_> = self.members.iter().map(|member| member.view.scope).collect();
        if let Some(until) = self.tiles.last_key_value().map(|(end, _)| *end).filter(|_| scopes.contains(&scope)) {
            scopes.into_iter().for_each(|scope| self.give_until(scope, until, flows));
            self.tiles.clear();
            self.claim.iter_mut().for_each(|claim| claim.set(0));
        }
    }

    /// Gives `scope` its events in all windows up to those of `packed`, which it is about to be fed beside the pool.
    pub fn make_way_for(&mut self, scope: usize, packed: &[(Tick, &[u8])], flows: &mut [ScopeFlow]) {
        let newest = packed.iter().flat_map(|(_, bytes)| Packed::all(bytes)).map(|event| event.time()).max();
        newest.into_iter().for_each(|time| self.give_until(scope, self.windows.first_end(time), flows));
    }

    fn give_until(&mut self, scope: usize, until: Time, flows: &mut [ScopeFlow]) {
        let mut members = self.members.iter_mut().enumerate();
        let Some((number, member)) = members.find(|(_, it)| it.view.scope == scope && it.own_until < until) else {
            return;
        };
        let mut chain = Vec::new();
        for tile in self.tiles.range(std::mem::replace(&mut member.own_until, until) + 1..=until).map(|(_, tile)| tile)
        {
            for cell in tile.cells.iter().filter(|cell| !cell.served.contains(number)) {
                tile.buffer.chain(cell.latest, Place::FIRST, &mut chain);
                chain.drain(..).for_each(|event| member.view.push_event(event, flows[scope].handed_in(Tick::MIN)));
                flows[scope].offer_piece();
            }
        }
    }

    /// Takes a round's events, sorted by tick, before its scopes are fed. They count for those that are `open`.
    pub fn sift(&mut self, events: &[(Tick, &[u8])], is_open: impl Fn(usize) -> bool, flows: &mut [ScopeFlow]) {
        self.relieve(flows);
        let open: Members = (0..self.members.len()).filter(|at| is_open(self.members[*at].view.scope)).collect();
        for (tick, packed) in events {
            Packed::all(packed).for_each(|event| self.take(event, *tick, open, flows));
        }
    }

    fn relieve(&mut self, flows: &mut [ScopeFlow]) {
        // Adding up the windows waits until events have paid for it.
        let Some(claim) = self.claim.as_mut().filter(|it| it.is_active() && self.unclaimed >= self.tiles.len()) else {
            return;
        };
        self.unclaimed = 0;
        let bytes = |tile: &Tile| tile.buffer.len() + 2 * tile.cells.len() * size_of::<Cell>();
        if claim.is_over(self.tiles.values().map(bytes).sum()) {
            self.give_all(self.members[0].view.scope, flows);
        }
    }

    #[inline]
    fn take(&mut self, event: Packed<'_>, tick: Tick, open: Members, flows: &mut [ScopeFlow]) {
        let (time, roles, source) = (event.time(), event.roles(), event.position().source);
        let readers = roles.iter().fold(Members::default(), |all, role| all.union(self.readers[role]));
        if !self.window.holds(time) {
            self.window = self.windows.tile(time);
        }
        let window = self.window;
        // What the pool keeps of this window would no longer be what they have admitted.
        readers.without(open).iter().for_each(|it| self.give_until(self.members[it].view.scope, window.end, flows));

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
    fn keep(&mut self, event: Packed<'_>, window: Window, tick: Tick, sharing: Members, flows: &mut [ScopeFlow]) {
        self.unclaimed += 1;
        let Tile { buffer, cells } = self.tiles.entry(window.end).or_default();
        let hash = self.hasher.hash_one(event.entity) as u32;
        let fresh = || Cell { hash, tally: Tally::default(), served: Members::default(), latest: Place::NOWHERE };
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
                buffer.chain(cell.latest, Place::FIRST, &mut earlier);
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
        while let Some(first) = self.tiles.first_entry().filter(|first| *first.key() <= done) {
            first.remove();
        }
    }
}
