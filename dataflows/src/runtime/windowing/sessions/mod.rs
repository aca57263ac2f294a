//! The window buffer for sessions. An event opens a session, extends one, or joins two.
//!
//! A published session whose bounds change is retracted and added again under its new window. It stays published even
//! if that window is still open, because a version may have been emitted. Old events of a long session are folded.

mod session;

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::WindowBuffer;
use super::publisher::Publisher;
use super::retention::Slices;
use crate::event::{Duration, Event, Key, PackedEvent, Sign, Time};
use crate::module::{Identity, Module, Pane};
use crate::runtime::options::ScopeOptions;
use crate::runtime::state::{
    FOLDED_ENTITY_BYTES, PREFETCH_BATCH, RowKind, RowState, Spillable, StateError, StateMap, Store, Timers, decode,
};
use session::{Published, Session};

/// A session with at most this many unfolded events is folded only for a checkpoint. Most expire before one comes.
const FEW: usize = 4;

#[derive(Serialize, Deserialize)]
struct Entity<S> {
    /// In time order; they do not overlap.
    sessions: VecDeque<Session<S>>,
    /// When its oldest events can be folded or dropped.
    sweep: Option<Time>,
    /// Whether its first session has events that are folded, or count as such. No other session can.
    has_folded: bool,
    /// The row of its first session's folded events.
    row: RowState,
}

impl<S: Serialize + DeserializeOwned> Spillable for Entity<S> {
    const HEAP_BYTES: usize = size_of::<Session<S>>();

    fn row(&self) -> RowState {
        self.row
    }

    fn probe(&self) -> Time {
        let probe = |session: &Session<S>| session.window.end ^ session.events.last().map_or(0, Event::time);
        self.sessions.front().map_or(0, probe) ^ self.sessions.back().map_or(0, probe)
    }
}

impl<S> Entity<S> {
    fn new() -> Self {
        Self { sessions: VecDeque::with_capacity(1), sweep: None, has_folded: false, row: RowState::default() }
    }

    /// The index of the session that holds `time`, or else of the next.
    fn find(&self, time: Time) -> usize {
        self.sessions.partition_point(|session| session.window.end <= time)
    }

    fn insert(&mut self, new: Session<S>) -> &mut Session<S> {
        let index = self.find(new.window.start);
        match self.sessions.get_mut(index).filter(|session| session.window.start < new.window.end) {
            Some(session) => session.absorb(new),
            None => self.sessions.insert(index, new),
        }
        let end = self.sessions[index].window.end;
        if self.sessions.get(index + 1).is_some_and(|next| next.window.start < end)
            && let Some(next) = self.sessions.remove(index + 1)
        {
            self.sessions[index].absorb(next);
        }
        &mut self.sessions[index]
    }
}

pub(super) struct Sessions<M: Module> {
    gap: Time,
    slices: Slices,
    entities: StateMap<Key, Entity<M::Summary>>,
    /// An entity and a time in each published session that the tick changed.
    changed: Vec<(Key, Time)>,
    /// The same for candidates that are not ready, by their ends. A session that has grown sets a new timer.
    ready_timers: Timers<(Key, Time)>,
    /// By the time that must be settled.
    sweeps: Timers<Key>,
    /// The tick's withdrawals. They wait for its end, so that each session is rebuilt only once.
    withdrawn: HashMap<Key, Vec<Event>>,
    /// Published panes whose sessions the tick's withdrawals have taken apart.
    dissolved: Vec<Pane>,
    /// How many entities have folded events.
    folded: u64,
}

impl<M: Module> Sessions<M> {
    pub fn new(gap: Duration, slices: Slices, options: &ScopeOptions) -> Self {
        let (entities, ready_timers, sweeps) = (options.new_map(), options.new_timers(), options.new_timers());
        let (changed, withdrawn, dissolved) = Default::default();
        Self { gap: gap.micros(), slices, entities, changed, ready_timers, sweeps, withdrawn, dissolved, folded: 0 }
    }

    fn insert(&mut self, name: &str, new: Session<M::Summary>, publisher: &Publisher<M>) {
        let entity = self.entities.get_or_insert(name.into(), Entity::new);
        let (time, first_loose) = (new.window.start, new.events.first().map_or(new.window.end - 1, Event::time));
        self.sweeps.arm(&mut entity.sweep, self.slices.passed_at(first_loose), || name.into());
        let session = entity.insert(new);
        if session.published.is_some() {
            self.changed.push((name.into(), time));
        } else if session.timer.is_none() && publisher.is_candidate(session.tally) {
            session.timer = Some(time);
            self.ready_timers.set(session.window.end, (name.into(), time));
        }
    }

    /// Rebuilds the session that holds `time` without the events in `gone`, which is sorted latest first.
    fn withdraw(&mut self, name: &Key, time: Time, gone: &mut Vec<Event>, publisher: &Publisher<M>) {
        let session = self.entities.get_mut(name).and_then(|entity| entity.sessions.remove(entity.find(time)));
        let Some(Session { window, mut events, folded, published, .. }) = session else { return gone.clear() };
        events.sort();
        events.retain(|event| gone.pop_if(|next| next == event).is_none());
        gone.truncate(gone.partition_point(|event| event.time() >= window.end));
        let gap = self.gap;
        let pieces = folded.map(Session::resumed).into_iter().chain(events.into_iter().map(|it| Session::of(it, gap)));
        for mut piece in pieces {
            piece.published = published.is_some().then(Published::invalidated);
            self.insert(name, piece, publisher);
        }
        let windows = published.into_iter().flat_map(|published| published.windows);
        self.dissolved.extend(windows.map(|window| Pane { window, entity: name.clone() }));
    }

    fn session(&mut self, name: &Key, time: Time) -> Option<&mut Session<M::Summary>> {
        let entity = self.entities.get_mut(name)?;
        entity.sessions.get_mut(entity.find(time)).filter(|session| session.window.holds(time))
    }

    fn sweep(&mut self, name: Key, publisher: &mut Publisher<M>) {
        let (settled, Some(entity)) = (publisher.settled(), self.entities.get_mut(&name)) else { return };
        if entity.sweep.take_if(|at| *at <= settled).is_none() {
            return;
        }
        let horizon = self.slices.horizon(settled);
        self.folded -= u64::from(entity.has_folded);
        entity.sessions.drain(..entity.find(horizon));
        entity.row.changed = true;
        if let Some(first) = entity.sessions.front_mut() {
            if first.events.len() > FEW {
                first.fold_before(horizon, self.gap, publisher);
            }
            entity.has_folded = first.window.start < horizon;
            self.folded += u64::from(entity.has_folded);
            // Published or not, a session that has grown keeps its version number, up to its last sweep.
            if first.window.end > first.window.start + self.gap {
                let pane = Pane { window: first.window, entity: name.clone() };
                publisher.note_life(&pane, self.slices.passed_at(first.window.end - 1));
            }
            let oldest = first.events.iter().map(Event::time).filter(|time| *time >= horizon).min();
            let oldest = oldest.unwrap_or(first.window.end - 1);
            self.sweeps.arm(&mut entity.sweep, self.slices.passed_at(oldest), || name);
        } else {
            self.entities.remove(name);
        }
    }
}

impl<M: Module> WindowBuffer<M> for Sessions<M> {
    fn prefetch<'a>(&self, names: impl Iterator<Item = &'a str>) {
        self.entities.prefetch(names);
    }

    fn offer(&mut self, event: PackedEvent<'_>, publisher: &Publisher<M>) {
        match event.sign() {
            Sign::Add => self.insert(event.entity_text(), Session::of(event.unpack(), self.gap), publisher),
            Sign::Withdraw => self.withdrawn.entry(event.entity_text().into()).or_default().push(event.unpack()),
        }
    }

    fn end_tick(&mut self, publisher: &mut Publisher<M>) {
        for (name, mut gone) in std::mem::take(&mut self.withdrawn) {
            gone.sort_by(|a, b| b.cmp(a));
            while let Some(time) = gone.last().map(Event::time) {
                self.withdraw(&name, time, &mut gone, publisher);
            }
        }
        for old in std::mem::take(&mut self.dissolved) {
            publisher.retract(&old);
            if let Some(&mut Session { window, .. }) = self.session(&old.entity, old.window.start) {
                publisher.note_move(&old, &Pane { window, entity: old.entity.clone() });
            }
        }
        for (name, time) in std::mem::take(&mut self.changed) {
            self.session(&name, time).into_iter().for_each(|session| session.publish(&name, publisher));
        }
        while let Some(timers) = self.ready_timers.pop(publisher.ready_until()) {
            for (name, time) in timers {
                let held = |session: &&mut Session<_>| session.published.is_none() && session.timer == Some(time);
                match self.session(&name, time).filter(held) {
                    Some(session) if session.window.end <= publisher.ready_until() => session.publish(&name, publisher),
                    Some(&mut Session { window, .. }) => self.ready_timers.set(window.end, (name, time)),
                    None => {}
                }
            }
        }
        while let Some(names) = self.sweeps.pop(publisher.settled()) {
            for names in names.chunks(PREFETCH_BATCH) {
                self.entities.prefetch(names.iter().map(Key::as_str));
                names.iter().for_each(|name| self.sweep(name.clone(), publisher));
            }
        }
        self.entities.trim();
    }

    fn next_ready(&self) -> Option<Time> {
        self.ready_timers.next()
    }

    fn next_sweep(&self) -> Option<Time> {
        self.sweeps.next()
    }

    fn each_group(&mut self, _: &Publisher<M>, visit: &mut dyn FnMut(&str, &[Event])) {
        self.entities.each(|name, entity| {
            visit(name, &entity.sessions.iter().flat_map(|session| &session.events).cloned().collect::<Vec<_>>());
        });
    }

    fn folded_bytes(&self) -> u64 {
        self.folded * FOLDED_ENTITY_BYTES
    }

    fn save(&mut self, publisher: &Publisher<M>, store: &mut dyn Store) -> Result<(), StateError> {
        let (horizon, gap) = (self.slices.horizon(publisher.settled()), self.gap);
        self.entities.save(|name, entity| {
            let Some(entity) = entity else { return RowKind::Folded.key(name).map(|key| store.delete(key)) };
            entity.sessions.front_mut().into_iter().for_each(|first| first.fold_before(horizon, gap, publisher));
            entity.row.save_folded(name, entity.sessions.front().and_then(|first| first.folded.as_ref()), store)
        })
    }

    fn restore(&mut self, name: Key, row: &[u8], publisher: &Publisher<M>) -> Result<(), StateError> {
        self.insert(&name, Session::resumed(decode(row)?), publisher);
        self.folded += 1;
        let entity = self.entities.get_or_insert(name, Entity::new);
        (entity.has_folded, entity.row) = (true, RowState::SAVED);
        Ok(())
    }

    fn expect_version(&mut self, identity: &Identity) {
        self.changed.push((identity.subject.clone(), identity.start));
    }
}
