//! Which attempts an event can change, so that it costs nothing for all the others.
//!
//! An attempt depends only on the events of the roles that it awaited, where it awaited them. An event inside such a
//! span makes it start again. One after its last span lets it go on.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Included, Unbounded};

use smallvec::SmallVec;

use super::walk::Read;
use crate::event::{Position, Roles};

/// An attempt read all events of `roles` after `from`, up to and including `to`.
pub(super) struct Span {
    roles: Roles,
    from: Position,
    to: Position,
    events: u32,
}

/// All that an attempt depends on.
#[derive(Default)]
pub(super) struct Reads {
    spans: SmallVec<[Span; 2]>,
    /// The roles that it still awaits, and after which event.
    pub waiting: Option<(Roles, Position)>,
}

impl Reads {
    pub fn note(&mut self, Read { roles, from, event, .. }: &Read<'_>) {
        match self.spans.last_mut().filter(|span| span.roles == *roles) {
            Some(span) => (span.to, span.events) = (event.position, span.events.saturating_add(1)),
            None => self.spans.push(Span { roles: *roles, from: *from, to: event.position, events: 1 }),
        }
    }
}

/// The attempts that depend on one set of roles. Each is named by its first event, which comes last in a key.
#[derive(Default)]
struct Watchers {
    /// By the end of the span, then its start.
    spans: BTreeSet<(Position, Position, Position)>,
    /// The most events in any span so far.
    longest: u32,
    waiting: BTreeSet<(Position, Position)>,
}

#[derive(Default)]
pub(super) struct Watch(BTreeMap<Roles, Watchers>);

impl Watch {
    pub fn add(&mut self, first: Position, reads: &Reads) {
        for span in &reads.spans {
            let watchers = self.0.entry(span.roles).or_default();
            watchers.spans.insert((span.to, span.from, first));
            watchers.longest = watchers.longest.max(span.events);
        }
        if let Some((roles, after)) = reads.waiting {
            self.0.entry(roles).or_default().waiting.insert((after, first));
        }
    }

    pub fn remove(&mut self, first: Position, reads: &Reads) {
        for span in &reads.spans {
            self.0.entry(span.roles).or_default().spans.remove(&(span.to, span.from, first));
        }
        if let Some((roles, after)) = reads.waiting {
            self.0.entry(roles).or_default().waiting.remove(&(after, first));
        }
    }

    /// Gives the attempts that an event here changes, each with whether it must start again. The span or wait
    /// that the event falls in is no longer watched, as the attempt is followed anew in any case.
    pub fn disturb(&mut self, at: Position, roles: Roles, mut changed: impl FnMut(Position, bool)) {
        for (_, watchers) in self.0.iter_mut().filter(|(awaited, _)| awaited.meets(roles)) {
            while let Some(&(_, first)) = watchers.waiting.first().filter(|(after, _)| *after < at) {
                watchers.waiting.pop_first();
                changed(first, false);
            }
            // Spans end on events of these roles, so one that holds `at` ends on one of the next `longest`.
            let mut beyond = Included((at, Position::LEAST, Position::LEAST));
            for _ in 0..watchers.longest {
                let Some(&(to, ..)) = watchers.spans.range((beyond, Unbounded)).next() else { break };
                let holding = (to, Position::LEAST, Position::LEAST)..(to, at, Position::LEAST);
                while let Some(&span @ (_, _, first)) = watchers.spans.range(holding.clone()).next() {
                    watchers.spans.remove(&span);
                    changed(first, true);
                }
                beyond = Excluded((to, to, to));
            }
        }
    }
}
