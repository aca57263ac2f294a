//! Windows that tile time. Each window has one flat buffer for all entities, which is dropped whole.
//!
//! An event costs one append and one probe of a small table. The table is keyed by a short hash of the entity and
//! never compares names: entities whose hashes collide share a cell, which can only make the candidate test pass
//! sooner, and they are told apart when the cell is published.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use hashbrown::HashTable;
use jiff::tz::TimeZone;

use super::revisable::Revisable;
use super::{Gate, Outlet};
use crate::event::{Event, Key, Position, Roles};
use crate::module::{Module, Pane, Tally};
use crate::packed::{Packed, Sign};
use crate::runtime::spread;
use crate::runtime::timers::earliest;
use crate::time::{Duration, Time};
use crate::windows::{Window, aligned, local_day};

pub(super) enum Grid {
    Even(Duration),
    Days(TimeZone),
}

impl Grid {
    fn window(&self, time: Time) -> Window {
        match self {
            Self::Even(width) => aligned(time, *width),
            Self::Days(zone) => local_day(time, zone),
        }
    }
}

/// Sixteen bytes, as there is one for every entity in every window and each is a cache miss.
struct Cell {
    hash: u32,
    roles: Roles,
    /// Where its latest event lies in the buffer.
    latest: Place,
    /// At its maximum it stands for any number.
    events: u16,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Held,
    /// A candidate that the dataflow has never seen.
    Queued,
    Published,
    /// Published, and queued with newer events.
    Changed,
}

impl Cell {
    fn tally(&self) -> Tally {
        Tally { roles: self.roles, events: if self.events == u16::MAX { u32::MAX } else { self.events.into() } }
    }
}

/// An index into a buffer of up to a terabyte, in little-endian.
type Place = [u8; 5];

const NO_EVENT: Place = [u8::MAX; 5];

fn place(index: usize) -> Place {
    let [a, b, c, d, e, ..] = (index as u64).to_le_bytes();
    [a, b, c, d, e]
}

fn index([a, b, c, d, e]: Place) -> usize {
    u64::from_le_bytes([a, b, c, d, e, 0, 0, 0]) as usize
}

struct Slice {
    window: Window,
    /// Packed events, each after the place of the one before it in its cell.
    buffer: Vec<u8>,
    cells: HashTable<Cell>,
    /// Hashes of the candidate cells that have events which the dataflow has not seen.
    queue: Vec<u32>,
    /// Published cells hold nothing unseen before this place.
    seen: usize,
    /// How much of the buffer is withdrawals.
    withdrawn: usize,
    revisable: foldhash::HashMap<Key, Revisable>,
}

pub(super) struct Tumbling {
    grid: Grid,
    hasher: foldhash::fast::RandomState,
    /// By their ends.
    slices: BTreeMap<Time, Box<Slice>>,
    /// The ends of the slices whose queues are not empty.
    waiting: BTreeSet<Time>,
    has_withdrawals: bool,
}

impl Tumbling {
    pub fn new(grid: Grid) -> Self {
        let (hasher, slices, waiting) = Default::default();
        Self { grid, hasher, slices, waiting, has_withdrawals: false }
    }

    #[cold]
    fn open_slice(&mut self, time: Time) {
        let window = self.grid.window(time);
        // The window before is the best guess at this one's size, and growing a table is a large part of its cost.
        let (bytes, cells) = self.slices.get(&window.start).map_or((0, 0), |it| (it.buffer.len(), it.cells.len()));
        let (buffer, cells) = (Vec::with_capacity(bytes + bytes / 8), HashTable::with_capacity(cells));
        let (queue, seen, withdrawn, revisable) = Default::default();
        self.slices.insert(window.end, Box::new(Slice { window, buffer, cells, queue, seen, withdrawn, revisable }));
    }
}

impl<M: Module> Gate<M> for Tumbling {
    #[inline]
    fn offer(&mut self, event: Packed<'_>, outlet: &Outlet<M>) {
        let time = event.time();
        let found = match self.slices.last_entry().filter(|last| last.get().window.holds(time)) {
            Some(newest) => Some(newest.into_mut()),
            None => self.slices.range_mut(time + 1..).next().map(|(_, slice)| slice).filter(|it| it.window.holds(time)),
        };
        let Some(slice) = found else {
            self.open_slice(time);
            return self.offer(event, outlet);
        };
        let hash = self.hasher.hash_one(event.entity) as u32;
        let empty = || Cell { hash, roles: Roles::default(), latest: NO_EVENT, events: 0, state: State::Held };
        let entry = slice.cells.entry(spread(hash), |cell| cell.hash == hash, |cell| spread(cell.hash));
        let cell = entry.or_insert_with(empty).into_mut();
        let before = std::mem::replace(&mut cell.latest, place(slice.buffer.len()));
        slice.buffer.extend_from_slice(&before);
        slice.buffer.extend_from_slice(event.bytes);
        if event.sign() == Sign::Withdraw {
            (slice.withdrawn, self.has_withdrawals) = (slice.withdrawn + event.bytes.len(), true);
        }
        // A withdrawal leaves the tally too high, which is harmless.
        (cell.roles, cell.events) = (cell.roles.union(event.roles()), cell.events.saturating_add(1));
        if outlet.is_candidate(cell.tally()) && matches!(cell.state, State::Held | State::Published) {
            cell.state = if cell.state == State::Held { State::Queued } else { State::Changed };
            if slice.queue.is_empty() {
                self.waiting.insert(slice.window.end);
            }
            slice.queue.push(hash);
        }
    }

    fn end_tick(&mut self, outlet: &mut Outlet<M>) {
        while let Some(end) = self.waiting.first().copied().filter(|end| *end <= outlet.ripe_until()) {
            self.waiting.remove(&end);
            self.slices.get_mut(&end).into_iter().for_each(|slice| slice.publish(outlet));
        }
        while let Some(first) = self.slices.first_entry().filter(|first| *first.key() <= outlet.settled()) {
            first.remove();
        }
        if std::mem::take(&mut self.has_withdrawals) {
            self.slices.values_mut().filter(|it| it.withdrawn > it.buffer.len() / 16).for_each(|it| it.compact());
        }
    }

    fn deadline(&self, outlet: &Outlet<M>) -> Option<Time> {
        let ripens = self.waiting.first().map(|end| outlet.ripe_at(*end));
        earliest([ripens, self.slices.first_key_value().map(|(end, _)| outlet.rules.final_at(*end))])
    }

    fn each_event(&self, visit: &mut dyn FnMut(&str, &Event)) {
        let mut chain = Vec::new();
        for (slice, cell) in self.slices.values().flat_map(|slice| slice.cells.iter().map(move |cell| (slice, cell))) {
            read_standing(&slice.buffer, cell.latest, &mut chain);
            chain.iter().for_each(|event| visit(event.entity_text(), &event.unpack()));
        }
    }

    fn slice_of(&self, time: Time) -> Option<Window> {
        Some(self.grid.window(time))
    }

    fn horizon(&self, settled: Time) -> Time {
        self.grid.window(settled).start
    }
}

impl Slice {
    /// Frees what has been withdrawn. No cell may have events that are waiting to be added to a published pane.
    fn compact(&mut self) {
        let (mut buffer, mut chain) =
            (Vec::with_capacity(self.buffer.len().saturating_sub(2 * self.withdrawn)), Vec::new());
        self.cells.retain(|cell| {
            read_standing(&self.buffer, std::mem::replace(&mut cell.latest, NO_EVENT), &mut chain);
            for event in &chain {
                let before = std::mem::replace(&mut cell.latest, place(buffer.len()));
                buffer.extend_from_slice(&before);
                buffer.extend_from_slice(event.bytes);
            }
            !chain.is_empty() || cell.state == State::Queued
        });
        (self.seen, self.withdrawn, self.buffer) = (buffer.len(), 0, buffer);
    }

    fn publish<M: Module>(&mut self, outlet: &mut Outlet<M>) {
        let (mut chain, mut events) = (Vec::new(), Vec::new());
        for hash in std::mem::take(&mut self.queue) {
            let Some(cell) = self.cells.find_mut(spread(hash), |cell| cell.hash == hash) else { continue };
            let was_published = std::mem::replace(&mut cell.state, State::Published) == State::Changed;
            read_chain(&self.buffer, cell.latest, if was_published { self.seen } else { 0 }, &mut chain);
            chain.sort_by_key(|event| (event.entity, event.position()));
            for updates in chain.chunk_by(|a, b| a.entity == b.entity) {
                let pane = Pane { window: self.window, entity: updates[0].entity_text().into() };
                net_events(updates, &mut events);
                let gone = if was_published { withdrawn_before(updates) } else { Vec::new() };
                if let Some(revisable) = self.revisable.get_mut(&pane.entity) {
                    revisable.revise(&pane, &gone, &events, outlet);
                } else if gone.is_empty() {
                    outlet.add_events(&pane, &events);
                } else {
                    let mut all = Vec::new();
                    read_standing(&self.buffer, cell.latest, &mut all);
                    let own = all.iter().filter(|event| event.entity == updates[0].entity);
                    let own: Vec<_> = own.map(|event| event.unpack()).collect();
                    self.revisable.entry(pane.entity.clone()).or_default().revise(&pane, &[], &own, outlet);
                }
            }
        }
        self.seen = self.buffer.len();
    }
}

/// A cell's events from the place `from` on, oldest first.
fn read_chain<'a>(buffer: &'a [u8], latest: Place, from: usize, chain: &mut Vec<Packed<'a>>) {
    chain.clear();
    let mut at = index(latest);
    while let Some((before, rest)) = buffer.get(at..).filter(|_| at >= from).and_then(<[u8]>::split_first_chunk) {
        chain.extend(Packed::first(rest));
        at = index(*before);
    }
    chain.reverse();
}

/// Those of a cell's events that have not been withdrawn.
fn read_standing<'a>(buffer: &'a [u8], latest: Place, chain: &mut Vec<Packed<'a>>) {
    read_chain(buffer, latest, 0, chain);
    chain.sort_by_key(|event| (event.entity, event.position()));
    let same = |a: &Packed<'_>, b: &Packed<'_>| (a.entity, a.position()) == (b.entity, b.position());
    *chain = chain
        .chunk_by(same)
        .filter_map(|updates| updates.last().filter(|it| it.sign() == Sign::Add))
        .copied()
        .collect();
}

/// The events that stand, given additions and withdrawals sorted by position and then by age.
fn net_events(updates: &[Packed<'_>], events: &mut Vec<Event>) {
    events.clear();
    for update in updates {
        match update.sign() {
            Sign::Add => events.push(update.unpack()),
            Sign::Withdraw => drop(events.pop_if(|last| last.position == update.position())),
        }
    }
}

/// Of the same updates, the positions of the events that were there before them and are withdrawn.
fn withdrawn_before(updates: &[Packed<'_>]) -> Vec<Position> {
    let firsts = updates.chunk_by(|a, b| a.position() == b.position()).map(|same| same[0]);
    firsts.filter(|first| first.sign() == Sign::Withdraw).map(|first| first.position()).collect()
}
