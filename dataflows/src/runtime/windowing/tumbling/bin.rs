//! The entities of one window whose hashes fall in one bin: an arena of their events, and a table of their groups.

use foldhash::{HashMap, HashSet};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::group::{Group, State, by_entity, remaining, withdrawn_before};
use super::pages::{Pages, each_spilled_group};
use super::revisable::Revisable;
use crate::event::{Event, Key, PackedEvent, Sign};
use crate::module::{Module, Pane};
use crate::runtime::state::{Address, EventArena, Link, spread};
use crate::runtime::windowing::publisher::Publisher;
use crate::window::Window;

pub(super) struct Bin {
    window: Window,
    /// The events, linked into one chain for each group.
    arena: EventArena,
    groups: HashTable<Group>,
    /// Hashes of the candidate groups that have events which the dataflow has not seen.
    queue: Vec<u32>,
    /// The dataflow has seen all events of published groups before this address.
    seen: Address,
    /// How much of the arena is withdrawals.
    withdrawn: usize,
    revisable: HashMap<Key, Revisable>,
    /// The older events, once some have been spilled, and how many groups were left then.
    pub pages: Option<Pages>,
    kept: usize,
}

impl Bin {
    pub fn new(window: Window) -> Self {
        let (arena, groups, queue, seen, withdrawn, revisable, pages, kept) = Default::default();
        Self { window, arena, groups, queue, seen, withdrawn, revisable, pages, kept }
    }

    #[inline]
    pub fn buffered(&self) -> usize {
        self.arena.len()
    }

    /// Appends an event to no group. `mark` starts with its hash and fills its link for now. There must be no groups
    /// yet.
    #[inline]
    pub fn append(&mut self, mark: Link, event: PackedEvent<'_>) {
        self.arena.push(mark, event);
    }

    pub fn each_appended(&self, visit: impl FnMut(Link, PackedEvent<'_>)) {
        self.arena.each(visit);
    }

    /// Sorts the appended events into groups. `groups` is a guess at their number, and the result a guess for the next
    /// bin.
    pub fn catch_up<M: Module>(&mut self, groups: usize, publisher: &Publisher<M>) -> usize {
        self.groups.reserve(groups, |group| spread(group.hash));
        let state = if self.pages.is_some() { State::Partial } else { State::Held };
        self.arena.relink(|mark, address, event| {
            let hash = hash_in(mark);
            let group = entry(&mut self.groups, hash).or_insert_with(|| Group::new(hash, state)).into_mut();
            group.count(event);
            if publisher.is_candidate(group.tally()) && std::mem::replace(&mut group.state, State::Queued) == state {
                self.queue.push(hash);
            }
            group.link(address)
        });
        self.groups.len()
    }

    /// Adds an event to its group. Returns whether it may be the first to give the bin something to publish.
    #[inline]
    pub fn offer<M: Module>(&mut self, hash: u32, event: PackedEvent<'_>, publisher: &Publisher<M>) -> bool {
        let mut wakes = false;
        let group = match (entry(&mut self.groups, hash), &mut self.pages) {
            (Entry::Occupied(entry), _) => entry.into_mut(),
            (Entry::Vacant(entry), None) => entry.insert(Group::new(hash, State::Held)).into_mut(),
            (Entry::Vacant(entry), Some(pages)) => {
                wakes = pages.mark_unchecked(hash);
                entry.insert(Group::new(hash, State::Partial)).into_mut()
            }
        };
        group.append(&mut self.arena, event);
        group.count(event);
        if event.sign() == Sign::Withdraw {
            self.withdrawn += event.bytes.len();
        }
        if publisher.is_candidate(group.tally()) && !matches!(group.state, State::Queued | State::Changed) {
            group.state = if group.state == State::Published { State::Changed } else { State::Queued };
            wakes |= self.queue.is_empty();
            self.queue.push(hash);
        }
        wakes
    }

    /// The memory that spilling would free.
    pub fn bytes(&self) -> usize {
        self.arena.len() + self.groups.len().saturating_sub(self.kept) * 2 * size_of::<Group>()
    }

    /// Spills the events that were appended to no group.
    pub fn spill_appended(&mut self) {
        let Some(pages) = &mut self.pages else { return };
        let (old, mut events) = (std::mem::take(&mut self.arena), Vec::new());
        old.each(|mark, event| {
            pages.mark_unchecked(hash_in(mark));
            events.push((hash_in(mark), event.bytes));
        });
        pages.write(events);
    }

    /// Spills the groups' events. Only published groups stay in memory, with the events that the dataflow has not seen.
    pub fn spill(&mut self) {
        let Some(pages) = &mut self.pages else { return };
        let (old, mut events) = (std::mem::take(&mut self.arena), Vec::new());
        let (mut chain, mut unseen) = (Vec::new(), Vec::new());
        for group in &mut self.groups {
            if group.state == State::Changed {
                group.read(&old, self.seen, &mut unseen);
            }
            group.read(&old, Address::FIRST, &mut chain);
            chain.truncate(chain.len() - unseen.len());
            events.extend(chain.drain(..).map(|event| (group.hash, event.bytes)));
            group.move_to(&mut self.arena, &unseen);
            unseen.clear();
        }
        pages.write(events);
        self.queue.retain(|hash| {
            let is_changed = find(&mut self.groups, *hash).is_some_and(|group| group.state == State::Changed);
            if !is_changed {
                pages.mark_unchecked(*hash);
            }
            is_changed
        });
        self.groups.retain(|group| matches!(group.state, State::Published | State::Changed));
        self.groups.shrink_to_fit(|group| spread(group.hash));
        (self.seen, self.withdrawn, self.kept) = (Address::FIRST, 0, self.groups.len());
    }

    /// Frees withdrawn events, if they take much room. No published group may have unseen events.
    pub fn compact(&mut self) {
        // A withdrawal must stay for as long as its event may be on the disk.
        if self.withdrawn <= self.arena.len() / 16 || self.pages.is_some() {
            return;
        }
        let mut arena = EventArena::default();
        let (mut chain, mut kept) = (Vec::new(), Vec::new());
        self.groups.retain(|group| {
            chain.clear();
            kept.clear();
            group.read(&self.arena, Address::FIRST, &mut chain);
            kept.extend(by_entity(&mut chain).flat_map(remaining));
            group.move_to(&mut arena, &kept);
            !kept.is_empty() || group.state == State::Queued
        });
        (self.seen, self.withdrawn, self.arena) = (arena.end(), 0, arena);
    }

    pub fn publish<M: Module>(&mut self, publisher: &mut Publisher<M>) {
        self.publish_spilled(publisher);
        let (mut chain, mut events) = (Vec::new(), Vec::new());
        for hash in std::mem::take(&mut self.queue) {
            let Some(group) = find(&mut self.groups, hash).filter(|group| group.state != State::Published) else {
                continue;
            };
            let was_published = std::mem::replace(&mut group.state, State::Published) == State::Changed;
            chain.clear();
            group.read(&self.arena, if was_published { self.seen } else { Address::FIRST }, &mut chain);
            for updates in by_entity(&mut chain) {
                let pane = unpack(self.window, updates, &mut events);
                let gone = if was_published { withdrawn_before(updates) } else { Vec::new() };
                if let Some(revisable) = self.revisable.get_mut(&pane.entity) {
                    revisable.revise(&pane, &gone, &events, publisher);
                } else if gone.is_empty() {
                    publisher.add_events(&pane, &events);
                } else {
                    let all = self.events_of(hash, &pane.entity);
                    self.revisable.entry(pane.entity.clone()).or_default().revise(&pane, &[], &all, publisher);
                }
            }
        }
        self.seen = self.arena.end();
    }

    /// Publishes the new candidates that have events on the disk.
    fn publish_spilled<M: Module>(&mut self, publisher: &mut Publisher<M>) {
        let Some(pages) = &mut self.pages else { return };
        for hash in &self.queue {
            if find(&mut self.groups, *hash).is_some_and(|group| group.state == State::Queued) {
                pages.mark_unchecked(*hash);
            }
        }
        let mut events = Vec::new();
        for bucket in pages.take_unchecked() {
            each_spilled_group(&pages.read(bucket), |hash, chain| {
                let mut spilled_whole = Group::new(hash, State::Partial);
                let group = find(&mut self.groups, hash).unwrap_or(&mut spilled_whole);
                if group.state == State::Partial {
                    chain.iter().for_each(|event| group.count(*event));
                    group.state = if publisher.is_candidate(group.tally()) { State::Queued } else { State::Held };
                }
                if group.state != State::Queued {
                    return;
                }
                group.state = State::Published;
                group.read(&self.arena, Address::FIRST, chain);
                for updates in by_entity(chain) {
                    publisher.add_events(&unpack(self.window, updates, &mut events), &events);
                }
                if spilled_whole.state == State::Published {
                    entry(&mut self.groups, hash).insert(spilled_whole);
                    self.kept += 1;
                }
            });
        }
    }

    /// The events of one entity that have not been withdrawn.
    fn events_of(&self, hash: u32, entity: &str) -> Vec<Event> {
        let spilled = self.pages.as_ref().map(|pages| pages.read(pages.bucket(hash))).unwrap_or_default();
        let mut chain = Vec::new();
        each_spilled_group(&spilled, |other, events| chain.extend(events.iter().filter(|_| other == hash)));
        self.group(hash).into_iter().for_each(|group| group.read(&self.arena, Address::FIRST, &mut chain));
        let own = by_entity(&mut chain).filter(|updates| updates[0].entity == entity.as_bytes());
        own.flat_map(remaining).map(|event| event.unpack()).collect()
    }

    fn group(&self, hash: u32) -> Option<&Group> {
        self.groups.find(spread(hash), |group| group.hash == hash)
    }

    /// Visits each entity with its events.
    pub fn each_group(&self, visit: &mut dyn FnMut(&str, &[Event])) {
        let (mut events, mut visited) = (Vec::new(), HashSet::default());
        let mut visit_all = |chain: &mut [PackedEvent<'_>]| {
            by_entity(chain).for_each(|updates| visit(&unpack(self.window, updates, &mut events).entity, &events));
        };
        for (pages, bucket) in self.pages.iter().flat_map(|pages| (0..pages.buckets()).map(move |it| (pages, it))) {
            each_spilled_group(&pages.read(bucket), |hash, chain| {
                if let Some(group) = self.group(hash) {
                    visited.insert(hash);
                    group.read(&self.arena, Address::FIRST, chain);
                }
                visit_all(chain);
            });
        }
        let mut chain = Vec::new();
        for group in self.groups.iter().filter(|group| !visited.contains(&group.hash)) {
            chain.clear();
            group.read(&self.arena, Address::FIRST, &mut chain);
            visit_all(&mut chain);
        }
    }
}

/// What [`Bin::append`] has left in a link.
fn hash_in([a, b, c, d, _]: Link) -> u32 {
    u32::from_le_bytes([a, b, c, d])
}

#[inline]
fn entry(groups: &mut HashTable<Group>, hash: u32) -> Entry<'_, Group> {
    groups.entry(spread(hash), |group| group.hash == hash, |group| spread(group.hash))
}

fn find(groups: &mut HashTable<Group>, hash: u32) -> Option<&mut Group> {
    groups.find_mut(spread(hash), |group| group.hash == hash)
}

/// Returns the pane of one entity's sorted updates, and leaves in `events` those that are not withdrawn.
fn unpack(window: Window, updates: &[PackedEvent<'_>], events: &mut Vec<Event>) -> Pane {
    events.clear();
    events.extend(remaining(updates).map(|event| event.unpack()));
    Pane { window, entity: updates[0].entity_text().into() }
}
