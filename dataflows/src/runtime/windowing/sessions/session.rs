//! One session: its events, folded or not, and how it differs from what the dataflow holds of it.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::event::{Event, Key, Time};
use crate::module::{Module, Pane, Tally};
use crate::runtime::windowing::parts::{Parts, push_part};
use crate::runtime::windowing::publisher::Publisher;
use crate::window::Window;

/// The first events of a session, once they are too late to be withdrawn.
#[derive(Serialize, Deserialize)]
pub(super) struct Folded<S> {
    window: Window,
    tally: Tally,
    parts: Parts<S>,
}

/// How a published session differs from what the dataflow holds.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Published {
    /// The windows under which the dataflow holds its events.
    pub windows: SmallVec<[Window; 1]>,
    unseen: Vec<Event>,
    /// Whether to publish all its events afresh, in place of what those windows hold.
    invalidated: bool,
}

impl Published {
    /// Nothing that the dataflow holds of the session can be used.
    pub fn invalidated() -> Box<Self> {
        Box::new(Self { invalidated: true, ..Self::default() })
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Session<S> {
    pub window: Window,
    pub tally: Tally,
    pub events: SmallVec<[Event; 1]>,
    pub folded: Option<Box<Folded<S>>>,
    pub published: Option<Box<Published>>,
    /// While it is a candidate that is not ready: the time within it by which its timer finds it.
    pub timer: Option<Time>,
}

impl<S> Session<S> {
    fn new(window: Window, tally: Tally, events: SmallVec<[Event; 1]>, folded: Option<Box<Folded<S>>>) -> Self {
        Self { window, tally, events, folded, published: None, timer: None }
    }

    pub fn of(event: Event, gap: Time) -> Self {
        let window = Window { start: event.time(), end: event.time() + gap };
        Self::new(window, Tally::one(event.roles), [event].into(), None)
    }

    pub fn resumed(folded: Box<Folded<S>>) -> Self {
        Self::new(folded.window, folded.tally, SmallVec::new(), Some(folded))
    }

    /// Takes in a session that overlaps this one. Only the earlier of the two can have folded events.
    pub fn absorb(&mut self, mut other: Self) {
        if other.events.len() > self.events.len() {
            std::mem::swap(self, &mut other);
        }
        match (&mut self.published, other.published) {
            (Some(mine), Some(theirs)) => {
                mine.windows.extend(theirs.windows);
                mine.unseen.extend(theirs.unseen);
                mine.invalidated |= theirs.invalidated;
            }
            (Some(mine), None) => {
                mine.unseen.extend_from_slice(&other.events);
                mine.invalidated |= other.folded.is_some();
            }
            (None, Some(mut theirs)) => {
                theirs.unseen.extend_from_slice(&self.events);
                theirs.invalidated |= self.folded.is_some();
                self.published = Some(theirs);
            }
            (None, None) => {}
        }
        self.window.start = self.window.start.min(other.window.start);
        self.window.end = self.window.end.max(other.window.end);
        self.tally = self.tally.plus(other.tally);
        self.events.extend(other.events);
        self.folded = self.folded.take().or(other.folded);
        self.timer = self.timer.or(other.timer);
    }

    /// Brings the dataflow up to date with this session.
    pub fn publish<M: Module<Summary = S>>(&mut self, entity: &Key, publisher: &mut Publisher<M>) {
        let pane = Pane { window: self.window, entity: entity.clone() };
        let Published { windows, mut unseen, invalidated } =
            *self.published.take().unwrap_or_else(Published::invalidated);
        for window in windows.into_iter().filter(|window| invalidated || *window != pane.window) {
            let old = Pane { window, entity: entity.clone() };
            let parts = publisher.retract(&old);
            publisher.add(&pane, parts.into_iter().filter(|_| !invalidated));
            publisher.note_move(&old, &pane);
        }
        if invalidated {
            publisher.add(&pane, self.folded.iter().flat_map(|folded| folded.parts.iter().cloned()));
        }
        let events = if invalidated { &mut self.events[..] } else { &mut unseen[..] };
        events.sort();
        publisher.add_events(&pane, events);
        self.published = Some(Box::new(Published { windows: [pane.window].into(), ..Published::default() }));
    }

    pub fn fold_before<M: Module<Summary = S>>(&mut self, horizon: Time, gap: Time, publisher: &Publisher<M>) {
        self.events.sort();
        let old = &self.events[..self.events.partition_point(|event| event.time() < horizon)];
        let Some(last) = old.last() else { return };
        let window = Window { start: self.window.start, end: last.time() + gap };
        let fresh = || Box::new(Folded { window, tally: Tally::default(), parts: Parts::new() });
        let folded = self.folded.get_or_insert_with(fresh);
        (folded.window, folded.tally) = (window, folded.tally.plus(Tally::of(old)));
        publisher.summarize(old).for_each(|part| push_part(&mut folded.parts, part, &*publisher.module, drop));
        self.events.drain(..old.len());
    }
}
