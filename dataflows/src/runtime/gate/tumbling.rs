//! Windows that tile time. Each window has one flat buffer for all entities, which is dropped whole.
//!
//! An event costs one append and one probe of a small table. The table is keyed by a short hash of the entity and
//! never compares names: entities whose hashes collide share a cell, which can only make the candidate test pass
//! sooner, and they are told apart when the cell is published.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use hashbrown::HashTable;
use jiff::tz::TimeZone;

use super::{Gate, Outlet};
use crate::event::Event;
use crate::module::{Module, Pane, Tally};
use crate::packed::{Packed, Sign};
use crate::runtime::spread;
use crate::runtime::timers::earliest;
use crate::time::{Duration, Time};
use crate::windows::{Window, aligned, local_day};

const NO_EVENT: usize = usize::MAX;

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

struct Cell {
    hash: u32,
    tally: Tally,
    /// Where its latest event lies in the buffer.
    latest: usize,
    queued: bool,
    published: bool,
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
}

pub(super) struct Tumbling {
    grid: Grid,
    hasher: foldhash::fast::RandomState,
    /// By their ends.
    slices: BTreeMap<Time, Box<Slice>>,
    /// The ends of the slices whose queues are not empty.
    waiting: BTreeSet<Time>,
}

impl Tumbling {
    pub fn new(grid: Grid) -> Self {
        let (hasher, slices, waiting) = Default::default();
        Self { grid, hasher, slices, waiting }
    }

    #[cold]
    fn open_slice(&mut self, time: Time) {
        let window = self.grid.window(time);
        // The window before is the best guess at this one's size, and growing a table is a large part of its cost.
        let (bytes, cells) = self.slices.get(&window.start).map_or((0, 0), |it| (it.buffer.len(), it.cells.len()));
        let (buffer, cells) = (Vec::with_capacity(bytes + bytes / 8), HashTable::with_capacity(cells));
        self.slices.insert(window.end, Box::new(Slice { window, buffer, cells, queue: Vec::new(), seen: 0 }));
    }
}

impl<M: Module> Gate<M> for Tumbling {
    #[inline]
    fn offer(&mut self, event: Packed<'_>, outlet: &Outlet<M>) {
        let time = event.time();
        let known = self.slices.range_mut(time + 1..).next().filter(|(_, slice)| slice.window.start <= time);
        let Some((_, slice)) = known else {
            self.open_slice(time);
            return self.offer(event, outlet);
        };
        let hash = self.hasher.hash_one(event.entity) as u32;
        let empty = || Cell { hash, tally: Tally::default(), latest: NO_EVENT, queued: false, published: false };
        let entry = slice.cells.entry(spread(hash), |cell| cell.hash == hash, |cell| spread(cell.hash));
        let cell = entry.or_insert_with(empty).into_mut();
        let before = std::mem::replace(&mut cell.latest, slice.buffer.len());
        slice.buffer.extend_from_slice(&before.to_le_bytes());
        slice.buffer.extend_from_slice(event.bytes);
        // A withdrawal leaves the tally too high, which is harmless.
        cell.tally = cell.tally.plus(Tally::one(event.roles()));
        if !cell.queued && outlet.is_candidate(cell.tally) {
            cell.queued = true;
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
    }

    fn deadline(&self, outlet: &Outlet<M>) -> Option<Time> {
        let ripens = self.waiting.first().map(|end| outlet.ripe_at(*end));
        earliest([ripens, self.slices.first_key_value().map(|(end, _)| outlet.rules.final_at(*end))])
    }

    fn slice_of(&self, time: Time) -> Option<Window> {
        Some(self.grid.window(time))
    }

    fn horizon(&self, settled: Time) -> Time {
        self.grid.window(settled).start
    }
}

impl Slice {
    fn publish<M: Module>(&mut self, outlet: &mut Outlet<M>) {
        let (mut chain, mut events) = (Vec::new(), Vec::new());
        for hash in std::mem::take(&mut self.queue) {
            let Some(cell) = self.cells.find_mut(spread(hash), |cell| cell.hash == hash) else { continue };
            read_chain(&self.buffer, cell.latest, if cell.published { self.seen } else { 0 }, &mut chain);
            // A summary cannot be subtracted from, so a withdrawal builds the pane again.
            let rebuild = cell.published && chain.iter().any(|event| event.sign() == Sign::Withdraw);
            if rebuild {
                read_chain(&self.buffer, cell.latest, 0, &mut chain);
            }
            (cell.queued, cell.published) = (false, true);
            chain.sort_by_key(|event| (event.entity, event.position()));
            for same_entity in chain.chunk_by(|a, b| a.entity == b.entity) {
                let pane = Pane { window: self.window, entity: same_entity[0].entity_text().into() };
                if rebuild {
                    outlet.retract(&pane);
                }
                net_events(same_entity, &mut events);
                outlet.add_events(&pane, &events);
            }
        }
        self.seen = self.buffer.len();
    }
}

/// A cell's events from the place `from` on, oldest first.
fn read_chain<'a>(buffer: &'a [u8], mut at: usize, from: usize, chain: &mut Vec<Packed<'a>>) {
    chain.clear();
    while let Some((before, rest)) = buffer.get(at..).filter(|_| at >= from).and_then(<[u8]>::split_first_chunk) {
        chain.extend(Packed::first(rest));
        at = usize::from_le_bytes(*before);
    }
    chain.reverse();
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
