//! Which attempts an event can change, so that it costs nothing for all the others.
//!
//! An attempt depends only on the events of the lanes that it read, where it read them. An event inside such a span
//! makes it go back. One after all that it has read lets it go on.

use std::collections::{BTreeMap, BTreeSet};

use super::spans::Spans;
use super::walk::{Observer, Walk};
use crate::event::{Event, Position, Roles};
use crate::pattern::Lane;

/// An attempt that has left more lanes than this, and than it still reads, has them watched as one lane of all events.
const MOST_SPANS: usize = 16;
const EVERY_EVENT: Lane = Lane::Key(1);

type Ends = [Position; 2];

#[derive(Clone, Copy)]
struct Span {
    ends: Ends,
    /// The lane is still read, so the span has no end yet.
    is_open: bool,
}

/// All that an attempt depends on.
#[derive(Default)]
pub(super) struct Reads(BTreeMap<Lane, Span>);

/// What a walk has come to depend on since it was last watched.
#[derive(Default)]
pub(super) struct Trail(Vec<(Lane, Ends)>);

impl Observer for Trail {
    fn depends(&mut self, lane: Lane, from: Position, to: Position) {
        match self.0.iter_mut().rev().take(4).find(|(other, _)| *other == lane) {
            Some((_, ends)) => *ends = hull(*ends, [from, to]),
            None => self.0.push((lane, [from, to])),
        }
    }
}

/// Attempts are named by their first events.
#[derive(Default)]
pub(super) struct Watch {
    /// The lanes of roles that have been watched.
    roles: BTreeSet<Roles>,
    /// By lane and start, then the attempt.
    open: BTreeSet<(Lane, Position, Position)>,
    closed: Spans,
    /// The events that have come or gone since a span was first disturbed, by lane.
    changes: BTreeSet<(Lane, Position)>,
}

impl Watch {
    /// Adds the trail to what the attempt depends on. `disturbed` are the lanes that [`Self::disturb`] gave for it.
    pub fn follow(&mut self, first: Position, walk: &Walk, reads: &mut Reads, trail: Trail, disturbed: &[Lane]) {
        let Trail(mut spans) = trail;
        spans.extend(disturbed.iter().filter_map(|lane| Some((*lane, reads.0.get(lane)?.ends))));
        spans.sort_unstable_by_key(|(lane, _)| *lane);
        spans.dedup_by(|(lane, ends), (kept, all)| (lane == kept).then(|| *all = hull(*all, *ends)).is_some());
        for (lane, ends) in &mut spans {
            if let Some(old) = reads.0.remove(lane) {
                self.remove(first, *lane, old);
                *ends = hull(*ends, old.ends);
            }
        }
        if reads.0.len() + spans.len() > MOST_SPANS + 2 * walk.lanes() {
            let mut left: Vec<_> = spans.extract_if(.., |(lane, _)| !walk.reads(*lane)).map(|(_, ends)| ends).collect();
            for (lane, old) in reads.0.iter().filter(|(_, span)| !span.is_open) {
                self.remove(first, *lane, *old);
                left.push(old.ends);
            }
            reads.0.retain(|_, span| span.is_open);
            spans.extend(left.into_iter().reduce(hull).map(|ends| (EVERY_EVENT, ends)));
        }
        for (lane, ends) in spans {
            self.add(first, reads, lane, Span { ends, is_open: walk.reads(lane) });
        }
    }

    /// The earliest event that has come or gone where an attempt read the `disturbed` lanes.
    pub fn earliest_change(&self, reads: &Reads, disturbed: &[Lane]) -> Option<Position> {
        let earliest = |lane: &Lane| {
            let from = reads.0.get(lane)?.ends[0];
            self.changes.range((*lane, from)..).next().filter(|(other, _)| other == lane).map(|(_, at)| *at)
        };
        disturbed.iter().map(earliest).min()?
    }

    /// Hears that every attempt that was disturbed has been followed.
    pub fn end_refresh(&mut self) {
        self.changes.clear();
    }

    pub fn forget(&mut self, first: Position, reads: Reads) {
        reads.0.into_iter().for_each(|(lane, span)| self.remove(first, lane, span));
    }

    fn add(&mut self, first: Position, reads: &mut Reads, lane: Lane, span: Span) {
        if let Lane::Roles(roles) = lane {
            self.roles.insert(roles);
        }
        match span.is_open {
            true => _ = self.open.insert((lane, span.ends[0], first)),
            false => self.closed.insert(lane, span.ends, first),
        }
        reads.0.insert(lane, span);
    }

    fn remove(&mut self, first: Position, lane: Lane, span: Span) {
        match span.is_open {
            true => _ = self.open.remove(&(lane, span.ends[0], first)),
            false => self.closed.remove(lane, span.ends, first),
        }
    }

    /// Gives the attempts that an event with these keys can change, each with the lane in which it does. That span is
    /// no longer watched, as the attempt is followed anew in any case.
    pub fn disturb(&mut self, event: &Event, keys: &[u64], mut changed: impl FnMut(Position, Lane)) {
        let by_roles = self.roles.iter().filter(|roles| roles.meets(event.roles)).map(|roles| Lane::Roles(*roles));
        for lane in by_roles.chain(keys.iter().map(|key| Lane::Key(*key))).chain([EVERY_EVENT]) {
            let mut matters = !self.changes.is_empty();
            let mut changed = |first| {
                matters = true;
                changed(first, lane);
            };
            let begun = (lane, Position::LEAST, Position::LEAST)..=(lane, event.position, event.position);
            while let Some(&entry @ (.., first)) = self.open.range(begun.clone()).next() {
                self.open.remove(&entry);
                changed(first);
            }
            self.closed.take(lane, event.position, changed);
            self.changes.extend(matters.then_some((lane, event.position)));
        }
    }
}

fn hull(a: Ends, b: Ends) -> Ends {
    [a[0].min(b[0]), a[1].max(b[1])]
}
