//! Some or all entities of one window: a flat buffer of their events, and a cell for each.

use foldhash::{HashMap, HashSet};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::cell::{Cell, State, by_entity, standing, withdrawn_before};
use super::pages::{self, Pages};
use crate::event::{Event, Key};
use crate::module::{Module, Pane};
use crate::packed::{Packed, Sign};
use crate::runtime::buffer::{Buffer, Link, Place};
use crate::runtime::gate::Outlet;
use crate::runtime::gate::revisable::Revisable;
use crate::runtime::spread;
use crate::windows::Window;

pub(super) struct Slice {
    window: Window,
    /// The cells' chains.
    buffer: Buffer,
    cells: HashTable<Cell>,
    /// Hashes of the candidate cells that have events which the dataflow has not seen.
    queue: Vec<u32>,
    /// Published cells hold nothing unseen before this place.
    seen: Place,
    /// How much of the buffer is withdrawals.
    withdrawn: usize,
    revisable: HashMap<Key, Revisable>,
    /// The older events, once some have been spilled, and how many cells were left then.
    pub pages: Option<Pages>,
    kept: usize,
}

impl Slice {
    pub fn new(window: Window) -> Self {
        let (buffer, cells, queue, seen, withdrawn, revisable, pages, kept) = Default::default();
        Self { window, buffer, cells, queue, seen, withdrawn, revisable, pages, kept }
    }

    #[inline]
    pub fn buffered(&self) -> usize {
        self.buffer.len()
    }

    /// Only appends an event. `mark` starts with its hash, and stands where its link will. There must be no cells yet.
    #[inline]
    pub fn put_off(&mut self, mark: Link, event: Packed<'_>) {
        self.buffer.push(mark, event);
    }

    pub fn each_put_off(&self, visit: impl FnMut(Link, Packed<'_>)) {
        self.buffer.each(visit);
    }

    /// Gives the events that were put off their cells. `cells` is a guess at their number, and so is the result.
    pub fn catch_up<M: Module>(&mut self, cells: usize, outlet: &Outlet<M>) -> usize {
        self.cells.reserve(cells, |cell| spread(cell.hash));
        let state = if self.pages.is_some() { State::Partial } else { State::Held };
        self.buffer.relink(|mark, place, event| {
            let hash = hash_in(mark);
            let cell = entry(&mut self.cells, hash).or_insert_with(|| Cell::new(hash, state)).into_mut();
            cell.count(event);
            if outlet.is_candidate(cell.tally()) && std::mem::replace(&mut cell.state, State::Queued) == state {
                self.queue.push(hash);
            }
            cell.link(place)
        });
        self.cells.len()
    }

    /// Says whether the event may be the first to give the slice something to publish.
    #[inline]
    pub fn offer<M: Module>(&mut self, hash: u32, event: Packed<'_>, outlet: &Outlet<M>) -> bool {
        let mut wakes = false;
        let cell = match (entry(&mut self.cells, hash), &mut self.pages) {
            (Entry::Occupied(entry), _) => entry.into_mut(),
            (Entry::Vacant(entry), None) => entry.insert(Cell::new(hash, State::Held)).into_mut(),
            (Entry::Vacant(entry), Some(pages)) => {
                wakes = pages.doubt(hash);
                entry.insert(Cell::new(hash, State::Partial)).into_mut()
            }
        };
        cell.append(&mut self.buffer, event);
        cell.count(event);
        if event.sign() == Sign::Withdraw {
            self.withdrawn += event.bytes.len();
        }
        if outlet.is_candidate(cell.tally()) && !matches!(cell.state, State::Queued | State::Changed) {
            cell.state = if cell.state == State::Published { State::Changed } else { State::Queued };
            wakes |= self.queue.is_empty();
            self.queue.push(hash);
        }
        wakes
    }

    /// The memory that spilling would free.
    pub fn bytes(&self) -> usize {
        self.buffer.len() + self.cells.len().saturating_sub(self.kept) * 2 * size_of::<Cell>()
    }

    /// Moves the events that were put off to its pages.
    pub fn spill_put_off(&mut self) {
        let Some(pages) = &mut self.pages else { return };
        let (old, mut events) = (std::mem::take(&mut self.buffer), Vec::new());
        old.each(|mark, event| {
            pages.doubt(hash_in(mark));
            events.push((hash_in(mark), event.bytes));
        });
        pages.write(events);
    }

    /// Moves the cells' events to its pages. Only published cells stay, with what the dataflow has yet to see.
    pub fn spill(&mut self) {
        let Some(pages) = &mut self.pages else { return };
        let (old, mut events) = (std::mem::take(&mut self.buffer), Vec::new());
        let (mut chain, mut unseen) = (Vec::new(), Vec::new());
        for cell in &mut self.cells {
            if cell.state == State::Changed {
                cell.read(&old, self.seen, &mut unseen);
            }
            cell.read(&old, Place::FIRST, &mut chain);
            chain.truncate(chain.len() - unseen.len());
            events.extend(chain.drain(..).map(|event| (cell.hash, event.bytes)));
            cell.move_to(&mut self.buffer, &unseen);
            unseen.clear();
        }
        pages.write(events);
        self.queue.retain(|hash| {
            let is_changed = find(&mut self.cells, *hash).is_some_and(|cell| cell.state == State::Changed);
            if !is_changed {
                pages.doubt(*hash);
            }
            is_changed
        });
        self.cells.retain(|cell| matches!(cell.state, State::Published | State::Changed));
        self.cells.shrink_to_fit(|cell| spread(cell.hash));
        (self.seen, self.withdrawn, self.kept) = (Place::FIRST, 0, self.cells.len());
    }

    /// Frees what has been withdrawn, if that is much. No published cell may have unseen events.
    pub fn compact(&mut self) {
        // A withdrawal must stay for as long as its event may be on the disk.
        if self.withdrawn <= self.buffer.len() / 16 || self.pages.is_some() {
            return;
        }
        let mut buffer = Buffer::default();
        let (mut chain, mut kept) = (Vec::new(), Vec::new());
        self.cells.retain(|cell| {
            chain.clear();
            kept.clear();
            cell.read(&self.buffer, Place::FIRST, &mut chain);
            kept.extend(by_entity(&mut chain).flat_map(standing));
            cell.move_to(&mut buffer, &kept);
            !kept.is_empty() || cell.state == State::Queued
        });
        (self.seen, self.withdrawn, self.buffer) = (buffer.end(), 0, buffer);
    }

    pub fn publish<M: Module>(&mut self, outlet: &mut Outlet<M>) {
        self.publish_spilled(outlet);
        let (mut chain, mut events) = (Vec::new(), Vec::new());
        for hash in std::mem::take(&mut self.queue) {
            let Some(cell) = find(&mut self.cells, hash).filter(|cell| cell.state != State::Published) else {
                continue;
            };
            let was_published = std::mem::replace(&mut cell.state, State::Published) == State::Changed;
            chain.clear();
            cell.read(&self.buffer, if was_published { self.seen } else { Place::FIRST }, &mut chain);
            for updates in by_entity(&mut chain) {
                let pane = unpack(self.window, updates, &mut events);
                let gone = if was_published { withdrawn_before(updates) } else { Vec::new() };
                if let Some(revisable) = self.revisable.get_mut(&pane.entity) {
                    revisable.revise(&pane, &gone, &events, outlet);
                } else if gone.is_empty() {
                    outlet.add_events(&pane, &events);
                } else {
                    let all = self.events_of(hash, &pane.entity);
                    self.revisable.entry(pane.entity.clone()).or_default().revise(&pane, &[], &all, outlet);
                }
            }
        }
        self.seen = self.buffer.end();
    }

    /// Publishes the new candidates that have events on the disk.
    fn publish_spilled<M: Module>(&mut self, outlet: &mut Outlet<M>) {
        let Some(pages) = &mut self.pages else { return };
        for hash in &self.queue {
            if find(&mut self.cells, *hash).is_some_and(|cell| cell.state == State::Queued) {
                pages.doubt(*hash);
            }
        }
        let mut events = Vec::new();
        for bucket in pages.take_unchecked() {
            pages::cells(&pages.read(bucket), |hash, chain| {
                let mut spilled_whole = Cell::new(hash, State::Partial);
                let cell = find(&mut self.cells, hash).unwrap_or(&mut spilled_whole);
                if cell.state == State::Partial {
                    chain.iter().for_each(|event| cell.count(*event));
                    cell.state = if outlet.is_candidate(cell.tally()) { State::Queued } else { State::Held };
                }
                if cell.state != State::Queued {
                    return;
                }
                cell.state = State::Published;
                cell.read(&self.buffer, Place::FIRST, chain);
                for updates in by_entity(chain) {
                    outlet.add_events(&unpack(self.window, updates, &mut events), &events);
                }
                if spilled_whole.state == State::Published {
                    entry(&mut self.cells, hash).insert(spilled_whole);
                    self.kept += 1;
                }
            });
        }
    }

    /// All that stands of one entity of a cell.
    fn events_of(&self, hash: u32, entity: &str) -> Vec<Event> {
        let spilled = self.pages.as_ref().map(|pages| pages.read(pages.bucket(hash))).unwrap_or_default();
        let mut chain = Vec::new();
        pages::cells(&spilled, |other, events| chain.extend(events.iter().filter(|_| other == hash)));
        self.cell(hash).into_iter().for_each(|cell| cell.read(&self.buffer, Place::FIRST, &mut chain));
        let own = by_entity(&mut chain).filter(|updates| updates[0].entity == entity.as_bytes());
        own.flat_map(standing).map(|event| event.unpack()).collect()
    }

    fn cell(&self, hash: u32) -> Option<&Cell> {
        self.cells.find(spread(hash), |cell| cell.hash == hash)
    }

    /// Visits each entity with its events.
    pub fn each_group(&self, visit: &mut dyn FnMut(&str, &[Event])) {
        let (mut events, mut visited) = (Vec::new(), HashSet::default());
        let mut visit_all = |chain: &mut [Packed<'_>]| {
            by_entity(chain).for_each(|updates| visit(&unpack(self.window, updates, &mut events).entity, &events));
        };
        for (pages, bucket) in self.pages.iter().flat_map(|pages| (0..pages.buckets()).map(move |it| (pages, it))) {
            pages::cells(&pages.read(bucket), |hash, chain| {
                if let Some(cell) = self.cell(hash) {
                    visited.insert(hash);
                    cell.read(&self.buffer, Place::FIRST, chain);
                }
                visit_all(chain);
            });
        }
        let mut chain = Vec::new();
        for cell in self.cells.iter().filter(|cell| !visited.contains(&cell.hash)) {
            chain.clear();
            cell.read(&self.buffer, Place::FIRST, &mut chain);
            visit_all(&mut chain);
        }
    }
}

/// What [`Slice::put_off`] has left in a link.
fn hash_in([a, b, c, d, _]: Link) -> u32 {
    u32::from_le_bytes([a, b, c, d])
}

#[inline]
fn entry(cells: &mut HashTable<Cell>, hash: u32) -> Entry<'_, Cell> {
    cells.entry(spread(hash), |cell| cell.hash == hash, |cell| spread(cell.hash))
}

fn find(cells: &mut HashTable<Cell>, hash: u32) -> Option<&mut Cell> {
    cells.find_mut(spread(hash), |cell| cell.hash == hash)
}

/// Gives the pane of one entity's sorted updates, and leaves in `events` those that stand.
fn unpack(window: Window, updates: &[Packed<'_>], events: &mut Vec<Event>) -> Pane {
    events.clear();
    events.extend(standing(updates).map(|event| event.unpack()));
    Pane { window, entity: updates[0].entity_text().into() }
}
