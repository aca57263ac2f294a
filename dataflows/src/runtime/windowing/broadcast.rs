//! Broadcast roles: adds to each published pane the broadcast events in its window whose keys its first role names.
//!
//! Every worker has a tree of each key's events. So a pane gets one summary for a key in logarithmic time, however many
//! events and panes there are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use super::PaneJoin;
use super::event_tree::EventTree;
use super::parts::{Part, Parts, push_part};
use super::publisher::{Phase, Publisher};
use crate::event::{Event, Key, PackedEvent, Position, Sign, Time};
use crate::module::{Module, Pane};
use crate::runtime::state::{RECORD_OVERHEAD, Timers, Usage, trim};
use crate::window::Window;

/// A broadcast source's number, and a key.
type BroadcastKey = (u8, Key);

/// The broadcast events of one key.
struct KeyEvents<S> {
    events: EventTree<S>,
    /// The panes that have these events.
    panes: BTreeSet<Pane>,
}

impl<S> Default for KeyEvents<S> {
    fn default() -> Self {
        Self { events: EventTree::default(), panes: BTreeSet::new() }
    }
}

/// Something to drop when the horizon passes its time.
enum Kept {
    /// A broadcast event, and its size.
    Broadcast(BroadcastKey, Position, u64),
    /// An event of this entity's first role that names the key.
    Mention(Key, BroadcastKey, Position),
}

pub(super) struct Broadcasts<M: Module> {
    by_key: HashMap<BroadcastKey, KeyEvents<M::Summary>>,
    /// For each entity, the events of its first role that name each key.
    mentions: HashMap<Key, BTreeMap<BroadcastKey, BTreeSet<Position>>>,
    /// What each published pane has been given.
    joined: BTreeMap<Pane, BTreeMap<BroadcastKey, Parts<M::Summary>>>,
    /// The tick's broadcast events, and the times of those that it withdrew.
    arrived: BTreeMap<BroadcastKey, (Vec<Event>, Vec<Time>)>,
    /// The keys whose mentions the tick changed, by entity.
    mentioned: HashMap<Key, BTreeSet<BroadcastKey>>,
    kept: Timers<Kept>,
    bytes: u64,
}

impl<M: Module> Default for Broadcasts<M> {
    fn default() -> Self {
        let (by_key, mentions, joined, arrived, mentioned, kept) = Default::default();
        Self { by_key, mentions, joined, arrived, mentioned, kept, bytes: 0 }
    }
}

impl<M: Module> PaneJoin<M> for Broadcasts<M> {
    fn offer(&mut self, event: PackedEvent<'_>, publisher: &Publisher<M>) -> bool {
        let (sources, position) = (&publisher.options.side_inputs.broadcasts, event.position());
        if sources.iter().any(|it| it.source == position.source) {
            self.receive(event);
            return true;
        }
        let named = sources.iter().flat_map(|it| event.items(it.matches).map(|key| (it.source, Key::from(key))));
        for key in named.filter(|_| event.roles().contains(0)) {
            let entity = Key::from(event.entity_text());
            self.mentioned.entry(entity.clone()).or_default().insert(key.clone());
            if event.sign() == Sign::Withdraw {
                self.forget_mention(&entity, &key, position);
                continue;
            }
            self.mentions.entry(entity.clone()).or_default().entry(key.clone()).or_default().insert(position);
            self.kept.set(position.time, Kept::Mention(entity, key, position));
        }
        false
    }

    fn end_tick(&mut self, touched: BTreeSet<Pane>, publisher: &mut Publisher<M>) {
        for (key, (added, withdrawn)) in std::mem::take(&mut self.arrived) {
            self.spread(&key, added, &withdrawn, publisher);
        }
        let mentioned = std::mem::take(&mut self.mentioned);
        for pane in touched {
            if publisher.parts(&pane).is_none() {
                self.leave(&pane, Phase::Output, publisher);
                continue;
            }
            let keys: Vec<_> = match self.joined.contains_key(&pane) {
                true => mentioned.get(&pane.entity).into_iter().flatten().cloned().collect(),
                false => self.mentions.get(&pane.entity).into_iter().flat_map(BTreeMap::keys).cloned().collect(),
            };
            self.joined.entry(pane.clone()).or_default();
            keys.iter().for_each(|key| self.reconsider(&pane, key, publisher));
        }
        while let Some(pane) = self.joined.keys().next().filter(|pane| pane.window.end <= publisher.settled()) {
            self.leave(&pane.clone(), Phase::Expiry, publisher);
        }
    }

    fn sweep(&mut self, horizon: Time) {
        while let Some(expired) = self.kept.pop(horizon.saturating_sub(1)) {
            for kept in expired {
                match kept {
                    Kept::Mention(entity, key, position) => self.forget_mention(&entity, &key, position),
                    Kept::Broadcast(key, position, bytes) => {
                        self.bytes -= bytes;
                        self.by_key.entry(key.clone()).and_modify(|of_key| of_key.events.remove(position));
                        self.close_if_unused(&key);
                    }
                }
            }
        }
        trim(&mut self.mentions);
        trim(&mut self.by_key);
    }

    fn usage(&self) -> Usage {
        Usage { broadcast: self.bytes, ..Usage::default() }
    }
}

impl<M: Module> Broadcasts<M> {
    fn receive(&mut self, event: PackedEvent<'_>) {
        let (position, key) = (event.position(), (event.position().source, Key::from(event.entity_text())));
        let (added, withdrawn) = self.arrived.entry(key.clone()).or_default();
        let events = &mut self.by_key.entry(key.clone()).or_default().events;
        if event.sign() == Sign::Withdraw {
            events.remove(position);
            return withdrawn.push(position.time);
        }
        events.insert(event.unpack());
        added.push(event.unpack());
        let bytes = RECORD_OVERHEAD + event.body().len() as u64;
        self.bytes += bytes;
        self.kept.set(position.time, Kept::Broadcast(key, position, bytes));
    }

    fn forget_mention(&mut self, entity: &Key, key: &BroadcastKey, position: Position) {
        let Some(keys) = self.mentions.get_mut(entity) else { return };
        if keys.get_mut(key).is_some_and(|positions| positions.remove(&position) && positions.is_empty()) {
            keys.remove(key);
        }
        if keys.is_empty() {
            self.mentions.remove(entity);
        }
    }

    fn close_if_unused(&mut self, key: &BroadcastKey) {
        if self.by_key.get(key).is_some_and(|it| it.panes.is_empty() && it.events.tally().events == 0) {
            self.by_key.remove(key);
        }
    }

    /// Brings the panes that have a key's events up to date with the tick's.
    fn spread(&mut self, key: &BroadcastKey, added: Vec<Event>, withdrawn: &[Time], publisher: &mut Publisher<M>) {
        let Some(KeyEvents { events, panes }) = self.by_key.get_mut(key).filter(|it| !it.panes.is_empty()) else {
            return;
        };
        let times: BTreeSet<_> = added.iter().map(Event::time).chain(withdrawn.iter().copied()).collect();
        let (Some(first), Some(last)) = (times.first(), times.last()) else { return };
        let (withdrawn, mut fresh) = (BTreeSet::from_iter(withdrawn), EventTree::default());
        added.into_iter().for_each(|event| fresh.insert(event));
        let from = Pane { window: Window { end: first + 1, start: Time::MIN }, entity: Key::default() };
        for pane in panes.range(from..).take_while(|pane| pane.window.start <= *last) {
            let Some(given) = self.joined.get_mut(pane).and_then(|keys| keys.get_mut(key)) else { continue };
            // A summary cannot be subtracted from.
            if withdrawn.range::<Time, _>(pane.window.start..pane.window.end).next().is_some() {
                take_back(pane, std::mem::take(given), Phase::Output, publisher);
                give(pane, events, given, publisher);
            } else {
                give(pane, &mut fresh, given, publisher);
            }
        }
    }

    /// Adds a key's events to a pane whose first role names the key, and retracts them from one that no longer does.
    fn reconsider(&mut self, pane: &Pane, key: &BroadcastKey, publisher: &mut Publisher<M>) {
        let [start, end] = [pane.window.start, pane.window.end].map(|time| Position { time, ..Position::LEAST });
        let mentions = self.mentions.get(&pane.entity).and_then(|keys| keys.get(key));
        let is_named = mentions.is_some_and(|positions| positions.range(start..end).next().is_some());
        let Some(keys) = self.joined.get_mut(pane).filter(|keys| keys.contains_key(key) != is_named) else {
            return;
        };
        let of_key = self.by_key.entry(key.clone()).or_default();
        if is_named {
            of_key.panes.insert(pane.clone());
            give(pane, &mut of_key.events, keys.entry(key.clone()).or_default(), publisher);
        } else {
            of_key.panes.remove(pane);
            take_back(pane, keys.remove(key).unwrap_or_default(), Phase::Output, publisher);
            self.close_if_unused(key);
        }
    }

    fn leave(&mut self, pane: &Pane, phase: Phase, publisher: &mut Publisher<M>) {
        for (key, given) in self.joined.remove(pane).unwrap_or_default() {
            take_back(pane, given, phase, publisher);
            self.by_key.entry(key.clone()).and_modify(|of_key| _ = of_key.panes.remove(pane));
            self.close_if_unused(&key);
        }
    }
}

/// Adds those of `events` that are in the pane's window.
fn give<M: Module>(
    pane: &Pane,
    events: &mut EventTree<M::Summary>,
    given: &mut Parts<M::Summary>,
    publisher: &mut Publisher<M>,
) {
    let module = Arc::clone(&publisher.module);
    let Some(part) = events.summarize(pane.window, &*module) else { return };
    let mut send = |part: Part<M::Summary>, diff| publisher.send(pane.clone(), part.summary, Phase::Output, diff);
    push_part(given, part, &*module, |absorbed| send(absorbed, -1));
    given.last().into_iter().for_each(|added| send(added.clone(), 1));
}

fn take_back<M: Module>(pane: &Pane, given: Parts<M::Summary>, phase: Phase, publisher: &mut Publisher<M>) {
    given.into_iter().for_each(|part| publisher.send(pane.clone(), part.summary, phase, -1));
}
