//! Broadcast roles: adds to each published pane the broadcast events in its window whose keys its first role names.
//!
//! Every worker has a track of each key's events, so a pane gets one summary for a key, in logarithmic time, however
//! many events that sums up and however many panes ask.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use super::parts::{self, Part, Parts};
use super::track::Track;
use super::{Companion, Outlet, Phase};
use crate::event::{Event, Key, Position};
use crate::module::{Module, Pane};
use crate::packed::{Packed, Sign};
use crate::runtime::sides::RECORD_OVERHEAD;
use crate::runtime::timers::Timers;
use crate::runtime::{Usage, trim_table};
use crate::time::Time;
use crate::windows::Window;

/// A broadcast source's number, and a key.
type Link = (u8, Key);

/// One link's events.
struct Channel<S> {
    events: Track<S>,
    /// The panes that have these events.
    panes: BTreeSet<Pane>,
}

impl<S> Default for Channel<S> {
    fn default() -> Self {
        Self { events: Track::default(), panes: BTreeSet::new() }
    }
}

/// Something that goes when the horizon has passed its time.
enum Kept {
    /// A broadcast event, and its size.
    Broadcast(Link, Position, u64),
    /// An event of this entity's first role that names the link.
    Mention(Key, Link, Position),
}

pub(super) struct Broadcasts<S> {
    channels: HashMap<Link, Channel<S>>,
    /// For each entity, the events of its first role that name each link.
    mentions: HashMap<Key, BTreeMap<Link, BTreeSet<Position>>>,
    /// What each published pane has been given.
    joined: BTreeMap<Pane, BTreeMap<Link, Parts<S>>>,
    /// The tick's broadcast events, and the times of those that it withdrew.
    arrived: BTreeMap<Link, (Vec<Event>, Vec<Time>)>,
    /// The links whose mentions the tick changed, by entity.
    mentioned: HashMap<Key, BTreeSet<Link>>,
    kept: Timers<Kept>,
    bytes: u64,
}

impl<S> Default for Broadcasts<S> {
    fn default() -> Self {
        let (channels, mentions, joined, arrived, mentioned, kept) = Default::default();
        Self { channels, mentions, joined, arrived, mentioned, kept, bytes: 0 }
    }
}

impl<M: Module> Companion<M> for Broadcasts<M::Summary> {
    fn offer(&mut self, event: Packed<'_>, outlet: &Outlet<M>) -> bool {
        let (sources, position) = (&outlet.rules.sides.broadcasts, event.position());
        if sources.iter().any(|it| it.source == position.source) {
            self.receive(event);
            return true;
        }
        let named = sources.iter().flat_map(|it| event.items(it.matches).map(|key| (it.source, Key::from(key))));
        for link in named.filter(|_| event.roles().contains(0)) {
            let entity = Key::from(event.entity_text());
            self.mentioned.entry(entity.clone()).or_default().insert(link.clone());
            if event.sign() == Sign::Withdraw {
                self.forget_mention(&entity, &link, position);
                continue;
            }
            self.mentions.entry(entity.clone()).or_default().entry(link.clone()).or_default().insert(position);
            self.kept.set(position.time, Kept::Mention(entity, link, position));
        }
        false
    }

    fn end_tick(&mut self, touched: BTreeSet<Pane>, outlet: &mut Outlet<M>) {
        for (link, (added, withdrawn)) in std::mem::take(&mut self.arrived) {
            self.spread(&link, added, &withdrawn, outlet);
        }
        let mentioned = std::mem::take(&mut self.mentioned);
        for pane in touched {
            if outlet.parts(&pane).is_none() {
                self.leave(&pane, Phase::Output, outlet);
                continue;
            }
            let links: Vec<_> = match self.joined.contains_key(&pane) {
                true => mentioned.get(&pane.entity).into_iter().flatten().cloned().collect(),
                false => self.mentions.get(&pane.entity).into_iter().flat_map(BTreeMap::keys).cloned().collect(),
            };
            self.joined.entry(pane.clone()).or_default();
            links.iter().for_each(|link| self.reconsider(&pane, link, outlet));
        }
        while let Some(pane) = self.joined.keys().next().filter(|pane| pane.window.end <= outlet.settled()) {
            self.leave(&pane.clone(), Phase::Expiry, outlet);
        }
    }

    fn sweep(&mut self, horizon: Time) {
        while let Some(expired) = self.kept.pop(horizon.saturating_sub(1)) {
            for kept in expired {
                match kept {
                    Kept::Mention(entity, link, position) => self.forget_mention(&entity, &link, position),
                    Kept::Broadcast(link, position, bytes) => {
                        self.bytes -= bytes;
                        self.channels.entry(link.clone()).and_modify(|channel| channel.events.remove(position));
                        self.close_if_unused(&link);
                    }
                }
            }
        }
        if let Some(capacity) = trim_table(self.mentions.len(), self.mentions.capacity()) {
            self.mentions.shrink_to(capacity);
        }
        if let Some(capacity) = trim_table(self.channels.len(), self.channels.capacity()) {
            self.channels.shrink_to(capacity);
        }
    }

    fn usage(&self) -> Usage {
        Usage { broadcast: self.bytes, ..Usage::default() }
    }
}

impl<S> Broadcasts<S> {
    fn receive(&mut self, event: Packed<'_>) {
        let (position, link) = (event.position(), (event.position().source, Key::from(event.entity_text())));
        let (added, withdrawn) = self.arrived.entry(link.clone()).or_default();
        let events = &mut self.channels.entry(link.clone()).or_default().events;
        if event.sign() == Sign::Withdraw {
            events.remove(position);
            return withdrawn.push(position.time);
        }
        events.insert(event.unpack());
        added.push(event.unpack());
        let bytes = RECORD_OVERHEAD + event.body().len() as u64;
        self.bytes += bytes;
        self.kept.set(position.time, Kept::Broadcast(link, position, bytes));
    }

    fn forget_mention(&mut self, entity: &Key, link: &Link, position: Position) {
        let Some(links) = self.mentions.get_mut(entity) else { return };
        if links.get_mut(link).is_some_and(|positions| positions.remove(&position) && positions.is_empty()) {
            links.remove(link);
        }
        if links.is_empty() {
            self.mentions.remove(entity);
        }
    }

    fn close_if_unused(&mut self, link: &Link) {
        if self.channels.get(link).is_some_and(|it| it.panes.is_empty() && it.events.tally().events == 0) {
            self.channels.remove(link);
        }
    }

    /// Brings the panes that have a link's events up to date with the tick's.
    fn spread<M: Module<Summary = S>>(
        &mut self,
        link: &Link,
        added: Vec<Event>,
        withdrawn: &[Time],
        outlet: &mut Outlet<M>,
    ) {
        let Some(Channel { events, panes }) = self.channels.get_mut(link).filter(|it| !it.panes.is_empty()) else {
            return;
        };
        let times: BTreeSet<_> = added.iter().map(Event::time).chain(withdrawn.iter().copied()).collect();
        let (Some(first), Some(last)) = (times.first(), times.last()) else { return };
        let (withdrawn, mut fresh) = (BTreeSet::from_iter(withdrawn), Track::default());
        added.into_iter().for_each(|event| fresh.insert(event));
        let from = Pane { window: Window { end: first + 1, start: Time::MIN }, entity: Key::default() };
        for pane in panes.range(from..).take_while(|pane| pane.window.start <= *last) {
            let Some(given) = self.joined.get_mut(pane).and_then(|links| links.get_mut(link)) else { continue };
            // A summary cannot be subtracted from.
            if withdrawn.range::<Time, _>(pane.window.start..pane.window.end).next().is_some() {
                take_back(pane, std::mem::take(given), Phase::Output, outlet);
                give(pane, events, given, outlet);
            } else {
                give(pane, &mut fresh, given, outlet);
            }
        }
    }

    /// Gives a pane a link's events, or takes them back, by whether its first role names the link.
    fn reconsider<M: Module<Summary = S>>(&mut self, pane: &Pane, link: &Link, outlet: &mut Outlet<M>) {
        let [start, end] = [pane.window.start, pane.window.end].map(|time| Position { time, ..Position::LEAST });
        let mentions = self.mentions.get(&pane.entity).and_then(|links| links.get(link));
        let is_named = mentions.is_some_and(|positions| positions.range(start..end).next().is_some());
        let Some(links) = self.joined.get_mut(pane).filter(|links| links.contains_key(link) != is_named) else {
            return;
        };
        let channel = self.channels.entry(link.clone()).or_default();
        if is_named {
            channel.panes.insert(pane.clone());
            give(pane, &mut channel.events, links.entry(link.clone()).or_default(), outlet);
        } else {
            channel.panes.remove(pane);
            take_back(pane, links.remove(link).unwrap_or_default(), Phase::Output, outlet);
            self.close_if_unused(link);
        }
    }

    fn leave<M: Module<Summary = S>>(&mut self, pane: &Pane, phase: Phase, outlet: &mut Outlet<M>) {
        for (link, given) in self.joined.remove(pane).unwrap_or_default() {
            take_back(pane, given, phase, outlet);
            self.channels.entry(link.clone()).and_modify(|channel| _ = channel.panes.remove(pane));
            self.close_if_unused(&link);
        }
    }
}

/// Adds those of `events` that are in the pane's window.
fn give<M: Module>(pane: &Pane, events: &mut Track<M::Summary>, given: &mut Parts<M::Summary>, outlet: &mut Outlet<M>) {
    let module = Arc::clone(&outlet.module);
    let Some(part) = events.summarize(pane.window, &*module) else { return };
    let mut send = |part: Part<M::Summary>, diff| outlet.send(pane.clone(), part.summary, Phase::Output, diff);
    parts::push(given, part, &*module, |absorbed| send(absorbed, -1));
    given.last().into_iter().for_each(|added| send(added.clone(), 1));
}

fn take_back<M: Module>(pane: &Pane, given: Parts<M::Summary>, phase: Phase, outlet: &mut Outlet<M>) {
    given.into_iter().for_each(|part| outlet.send(pane.clone(), part.summary, phase, -1));
}
