//! The events of one scope that a late alias could still move to another entity. Each is kept until it is too late.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::aliases::{Aliases, split_identifiers};
use crate::event::{Duration, Key, PackedEvent, Position, Roles, Sign, Time, push_event, push_text, split_text};
use crate::runtime::state::{Changelog, Store, trim, unpack_segment};
use crate::window::Window;

/// An event that has gone to another entity.
pub struct Reassignment<'a> {
    /// The event.
    pub position: Position,
    /// Its roles.
    pub roles: Roles,
    /// Its cells, packed.
    pub cells: &'a [u8],
    /// The entity that had it.
    pub from: &'a str,
    /// The entity that has it now.
    pub to: &'a str,
}

struct Held {
    /// The packed event. Its entity field holds its shard, followed by its identifiers.
    packed: Box<[u8]>,
    entity: Key,
}

/// One worker's movable events, indexed by their identifiers.
pub struct MovableEvents {
    held: BTreeMap<Position, Held>,
    by_identifier: HashMap<Key, BTreeSet<Position>>,
    changelog: Option<Changelog>,
    slice: Duration,
}

/// The identifiers of a held event.
fn identifiers(event: PackedEvent<'_>) -> &[u8] {
    event.entity.get(size_of::<u16>()..).unwrap_or_default()
}

impl MovableEvents {
    /// `life` is about how long an event is kept.
    pub fn new(life: Duration, durable: bool) -> Self {
        let (changelog, slice) = (durable.then(Changelog::default), Duration::from_micros(life.micros() / 4 + 1));
        Self { held: BTreeMap::new(), by_identifier: HashMap::default(), changelog, slice }
    }

    /// Keeps an event that was given to `entity`. `body` is its identifiers and its cells, each a packed text. After a
    /// restart, the worker that owns `shard` restores it.
    pub fn hold(&mut self, position: Position, roles: Roles, shard: u16, body: &[u8], entity: Key) {
        let Some((identifiers, cells)) = split_text(body) else { return };
        let (mut marked, mut packed) = (Vec::with_capacity(body.len() + 4), Vec::with_capacity(body.len() + 32));
        push_text(&mut marked, &[&shard.to_le_bytes(), identifiers].concat());
        marked.extend_from_slice(cells);
        push_event(&mut packed, Sign::Add, position, roles, &marked);
        self.record(&packed);
        PackedEvent::all(&packed).for_each(|event| self.insert(event, entity.clone()));
    }

    /// Forgets an event that is withdrawn, and returns its current entity.
    pub fn release(&mut self, position: Position) -> Option<Key> {
        let (Held { packed, entity }, mut withdrawal) = (self.remove(position)?, Vec::new());
        PackedEvent::all(&packed).for_each(|event| event.push_withdrawal(&mut withdrawal));
        self.record(&withdrawal);
        Some(entity)
    }

    fn record(&mut self, packed: &[u8]) {
        if let Some((changelog, event)) = self.changelog.as_mut().zip(PackedEvent::first(packed)) {
            changelog.record(event, |time| Some(Window::aligned(time, self.slice)));
        }
    }

    fn insert(&mut self, event: PackedEvent<'_>, entity: Key) {
        for identifier in split_identifiers(identifiers(event)) {
            self.by_identifier.entry(identifier.into()).or_default().insert(event.position());
        }
        self.held.insert(event.position(), Held { packed: event.bytes.into(), entity });
    }

    fn remove(&mut self, position: Position) -> Option<Held> {
        let held = self.held.remove(&position)?;
        for identifier in split_identifiers(identifiers(PackedEvent::first(&held.packed)?)) {
            let events = self.by_identifier.get_mut(identifier);
            if events.is_some_and(|events| events.remove(&position) && events.is_empty()) {
                self.by_identifier.remove(identifier);
            }
        }
        Some(held)
    }

    /// Resolves again the events that have one of the `changed` identifiers and are not before `late_before`.
    pub fn follow(
        &mut self,
        changed: &[Key],
        aliases: &Aliases,
        late_before: Time,
        mut moved: impl FnMut(Reassignment<'_>),
    ) {
        let from = Position { time: late_before, ..Position::LEAST };
        for position in changed.iter().filter_map(|it| self.by_identifier.get(it)).flat_map(|it| it.range(from..)) {
            let Some(Held { packed, entity }) = self.held.get_mut(position) else { continue };
            let Some(event) = PackedEvent::first(packed) else { continue };
            let to = aliases.resolve(identifiers(event)).key;
            if let Some((_, cells)) = split_text(event.body()).filter(|_| to != *entity) {
                moved(Reassignment { position: *position, roles: event.roles(), cells, from: entity, to: &to });
                *entity = to;
            }
        }
    }

    /// Drops the events before `late_before`.
    pub fn expire(&mut self, late_before: Time) {
        while let Some(first) = self.held.keys().next().filter(|first| first.time < late_before) {
            self.remove(*first);
        }
        self.changelog.iter_mut().for_each(|changelog| changelog.expire(late_before));
        trim(&mut self.by_identifier);
    }

    /// Writes the events that came and went since the last call.
    pub fn save(&mut self, late_before: Time, store: &mut dyn Store) {
        self.changelog.iter_mut().for_each(|changelog| changelog.save(late_before, store));
    }

    /// Restores the events of the shards that this worker `owns`. `aliases` must be as they were at the checkpoint.
    pub fn restore(&mut self, segment: &[u8], aliases: &Aliases, owns: impl Fn(u16) -> bool) {
        let is_own = |_, entity: &[u8]| entity.first_chunk().is_some_and(|shard| owns(u16::from_le_bytes(*shard)));
        for event in PackedEvent::all(&unpack_segment(segment, is_own)) {
            match event.sign() {
                Sign::Add => self.insert(event, aliases.resolve(identifiers(event)).key),
                Sign::Withdraw => drop(self.remove(event.position())),
            }
        }
    }
}
