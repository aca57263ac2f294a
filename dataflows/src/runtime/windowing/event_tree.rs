//! One entity's events in time order, as a B-tree whose nodes cache their summaries.
//!
//! Overlapping windows ask for many ranges of the same events. With the caches each range takes a logarithmic number
//! of merges, however busy the entity. Most entities never outgrow a single leaf.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::parts::Part;
use crate::event::{Event, Position, Roles, Time};
use crate::module::{Module, Tally};
use crate::window::Window;

/// The most events in a leaf, and children in a branch.
const FANOUT: usize = 16;
/// The heap that a tree of one event takes.
pub(super) const LEAF_BYTES: usize = 4 * size_of::<Event>();

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct EventTree<S> {
    tally: Tally,
    #[serde(skip)]
    summary: Option<Arc<S>>,
    body: Body<S>,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
enum Body<S> {
    Leaf(Vec<Event>),
    /// Children are never empty, and each comes with a lower bound on its positions.
    Branch(Vec<(Position, EventTree<S>)>),
}

impl<S> Default for EventTree<S> {
    fn default() -> Self {
        Self::new(Body::Leaf(Vec::new()))
    }
}

impl<S> EventTree<S> {
    fn new(body: Body<S>) -> Self {
        let mut tree = Self { tally: Tally::default(), summary: None, body };
        tree.recount();
        tree
    }

    fn recount(&mut self) {
        self.summary = None;
        self.tally = match &mut self.body {
            Body::Leaf(events) => Tally::of(&*events),
            Body::Branch(children) => {
                children.retain(|(_, child)| child.tally.events > 0);
                children.iter().fold(Tally::default(), |tally, (_, child)| tally.plus(child.tally))
            }
        };
        if self.tally.events == 0 {
            self.body = Body::Leaf(Vec::new());
        }
    }

    pub fn tally(&self) -> Tally {
        self.tally
    }

    /// Reads a little at both ends of its top node, to bring that into the cache.
    pub fn probe(&self) -> Time {
        match &self.body {
            Body::Leaf(events) => events.first().map_or(0, Event::time) ^ events.last().map_or(0, Event::time),
            Body::Branch(children) => children.last().map_or(0, |(least, _)| least.time),
        }
    }

    pub fn insert(&mut self, event: Event) {
        if let Some(upper) = self.insert_below(event) {
            *self = Self::new(Body::Branch(vec![(Position::LEAST, std::mem::take(self)), upper]));
        }
    }

    /// Inserts an event, and returns the upper half of this node if it had to be split.
    fn insert_below(&mut self, event: Event) -> Option<(Position, Self)> {
        (self.tally, self.summary) = (self.tally.plus(Tally::one(event.roles)), None);
        let upper = match &mut self.body {
            Body::Leaf(events) => {
                events.insert(events.partition_point(|other| other.position < event.position), event);
                let upper = (events.len() >= FANOUT).then(|| events.split_off(FANOUT / 2))?;
                (upper[0].position, Self::new(Body::Leaf(upper)))
            }
            Body::Branch(children) => {
                let index = child_for(children, event.position);
                children[index].0 = children[index].0.min(event.position);
                let split = children[index].1.insert_below(event)?;
                children.insert(index + 1, split);
                let upper = (children.len() >= FANOUT).then(|| children.split_off(FANOUT / 2))?;
                (upper[0].0, Self::new(Body::Branch(upper)))
            }
        };
        self.recount();
        Some(upper)
    }

    pub fn remove(&mut self, position: Position) {
        match &mut self.body {
            Body::Leaf(events) => events.retain(|event| event.position != position),
            Body::Branch(children) => {
                let index = child_for(children, position);
                children[index].1.remove(position);
            }
        }
        self.recount();
    }

    pub fn remove_before(&mut self, time: Time) {
        match &mut self.body {
            Body::Leaf(events) => events.retain(|event| event.time() >= time),
            Body::Branch(children) => {
                children.drain(..children.partition_point(|(least, _)| least.time < time).saturating_sub(1));
                children[0].1.remove_before(time);
            }
        }
        self.recount();
        if let Body::Branch(children) = &mut self.body
            && children.len() == 1
        {
            *self = children.remove(0).1;
        }
    }

    /// The time of the first event from `time` on; with `role`, of the first that plays it.
    pub fn first_from(&self, time: Time, role: Option<usize>) -> Option<Time> {
        match &self.body {
            _ if role.is_some_and(|role| !self.tally.roles.contains(role)) => None,
            Body::Leaf(events) => {
                let fits = |event: &&Event| event.time() >= time && role.is_none_or(|role| event.roles.contains(role));
                events.iter().find(fits).map(Event::time)
            }
            Body::Branch(children) => {
                let from = children.partition_point(|(least, _)| least.time < time).saturating_sub(1);
                children[from..].iter().find_map(|(_, child)| child.first_from(time, role))
            }
        }
    }

    pub fn get(&self, position: Position) -> Option<&Event> {
        match &self.body {
            Body::Leaf(events) => events.iter().find(|event| event.position == position),
            Body::Branch(children) => children[child_for(children, position)].1.get(position),
        }
    }

    /// The first event after `position` that plays one of `roles`.
    pub fn first_after(&self, position: Position, roles: Roles) -> Option<&Event> {
        match &self.body {
            _ if !self.tally.roles.meets(roles) => None,
            Body::Leaf(events) => events.iter().find(|event| event.roles.meets(roles) && event.position > position),
            Body::Branch(children) => {
                let from = child_for(children, position);
                children[from..].iter().find_map(|(_, child)| child.first_after(position, roles))
            }
        }
    }

    /// Visits, in order, the largest nodes that lie wholly in `window`, and the loose events at its edges.
    /// `times` bounds this node's events, both ends included.
    fn cover(&mut self, window: Window, times: (Time, Time), visit: &mut impl FnMut(Piece<'_, S>)) {
        match &mut self.body {
            _ if window.holds(times.0) && window.holds(times.1) => visit(Piece::Node(self)),
            Body::Leaf(events) => match within(events, window) {
                [] => {}
                some if some.len() < events.len() => visit(Piece::Events(some)),
                _ => visit(Piece::Node(self)),
            },
            Body::Branch(children) => {
                for index in 0..children.len() {
                    let last = children.get(index + 1).map_or(times.1, |(next, _)| next.time);
                    let (least, child) = &mut children[index];
                    if least.time < window.end && window.start <= last {
                        child.cover(window, (least.time, last), visit);
                    }
                }
            }
        }
    }

    pub fn tally_in(&mut self, window: Window) -> Tally {
        let mut tally = Tally::default();
        self.cover(window, (Time::MIN, Time::MAX), &mut |piece| match piece {
            Piece::Node(node) => tally = tally.plus(node.tally),
            Piece::Events(events) => tally = tally.plus(Tally::of(events)),
        });
        tally
    }

    pub fn events(&self) -> Vec<Event> {
        let mut events = Vec::new();
        self.events_in(Window::GLOBAL, &mut events);
        events
    }

    pub fn events_in(&self, window: Window, out: &mut Vec<Event>) {
        self.each_in(window, &mut |event| out.push(event.clone()));
    }

    /// Visits the events in `window`, in order.
    pub fn each_in(&self, window: Window, visit: &mut impl FnMut(&Event)) {
        match &self.body {
            Body::Leaf(events) => within(events, window).iter().for_each(visit),
            Body::Branch(children) => {
                let from = children.partition_point(|(least, _)| least.time < window.start).saturating_sub(1);
                let meeting = children[from..].iter().take_while(|(least, _)| least.time < window.end);
                meeting.for_each(|(_, child)| child.each_in(window, visit));
            }
        }
    }

    pub fn summarize<M: Module<Summary = S>>(&mut self, window: Window, module: &M) -> Option<Part<S>> {
        let mut parts = smallvec::SmallVec::<[Part<S>; 2]>::new();
        self.cover(window, (Time::MIN, Time::MAX), &mut |piece| {
            parts.push(match piece {
                Piece::Node(node) => node.whole(module),
                Piece::Events(events) => Part::of(events, module),
            });
        });
        (!parts.is_empty()).then(|| Part::merged(&parts, module))
    }

    fn whole<M: Module<Summary = S>>(&mut self, module: &M) -> Part<S> {
        let summary = self.summary.get_or_insert_with(|| match &mut self.body {
            Body::Leaf(events) => Arc::new(module.summarize(events)),
            Body::Branch(children) => {
                let parts: Vec<_> = children.iter_mut().map(|(_, child)| child.whole(module)).collect();
                Part::merged(&parts, module).summary
            }
        });
        Part { summary: Arc::clone(summary), events: self.tally.events.into() }
    }
}

enum Piece<'a, S> {
    Node(&'a mut EventTree<S>),
    Events(&'a [Event]),
}

fn child_for<S>(children: &[(Position, EventTree<S>)], position: Position) -> usize {
    children.partition_point(|(least, _)| *least <= position).saturating_sub(1)
}

/// Those of the sorted `events` that are in `window`.
fn within(events: &[Event], window: Window) -> &[Event] {
    let [from, to] = [window.start, window.end].map(|edge| events.partition_point(|event| event.time() < edge));
    &events[from..to.max(from)]
}
