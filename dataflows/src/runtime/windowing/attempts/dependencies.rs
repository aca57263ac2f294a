//! Finds the attempts that an event can change, so that it costs nothing for all the others.
//!
//! An attempt depends only on the *spans* that it has read, each a range of one subset. An event inside a span makes it
//! rewind. An event after all that it has read lets it go on.

use std::collections::{BTreeMap, BTreeSet};

use super::spans::Spans;
use super::walk::{Observer, Walk};
use crate::event::{Event, Position, Roles};
use crate::module::Subset;

/// Beyond this many finished spans, plus two for each open one, an attempt's finished spans are merged into one over
/// all events. That bounds its memory.
const MOST_SPANS: usize = 16;
const EVERY_EVENT: Subset = Subset::Key(1);

type Ends = [Position; 2];

#[derive(Clone, Copy)]
struct Span {
    ends: Ends,
    /// The subset is still read, so the span has no end yet.
    is_open: bool,
}

/// All that an attempt depends on.
#[derive(Default)]
pub(super) struct Reads(BTreeMap<Subset, Span>);

/// The spans that a walk has read since its dependencies were last recorded.
#[derive(Default)]
pub(super) struct NewReads(Vec<(Subset, Ends)>);

impl Observer for NewReads {
    fn depends(&mut self, subset: Subset, from: Position, to: Position) {
        match self.0.iter_mut().rev().take(4).find(|(other, _)| *other == subset) {
            Some((_, ends)) => *ends = hull(*ends, [from, to]),
            None => self.0.push((subset, [from, to])),
        }
    }
}

/// The spans of all attempts of an entity. An attempt is named by its first event.
#[derive(Default)]
pub(super) struct Dependencies {
    /// The sets of roles that have been read as subsets.
    roles: BTreeSet<Roles>,
    /// By subset and start, then the attempt.
    open: BTreeSet<(Subset, Position, Position)>,
    closed: Spans,
    /// The events that were added or withdrawn since a span was first invalidated, by subset.
    changes: BTreeSet<(Subset, Position)>,
}

impl Dependencies {
    /// Records an attempt's `new` reads. `invalidated` are the subsets that [`Self::invalidate`] reported for it.
    pub fn follow(&mut self, first: Position, walk: &Walk, reads: &mut Reads, new: NewReads, invalidated: &[Subset]) {
        let NewReads(mut spans) = new;
        spans.extend(invalidated.iter().filter_map(|subset| Some((*subset, reads.0.get(subset)?.ends))));
        spans.sort_unstable_by_key(|(subset, _)| *subset);
        spans.dedup_by(|(subset, ends), (kept, all)| (subset == kept).then(|| *all = hull(*all, *ends)).is_some());
        for (subset, ends) in &mut spans {
            if let Some(old) = reads.0.remove(subset) {
                self.remove(first, *subset, old);
                *ends = hull(*ends, old.ends);
            }
        }
        if reads.0.len() + spans.len() > MOST_SPANS + 2 * walk.subsets() {
            let mut left: Vec<_> =
                spans.extract_if(.., |(subset, _)| !walk.reads(*subset)).map(|(_, ends)| ends).collect();
            for (subset, old) in reads.0.iter().filter(|(_, span)| !span.is_open) {
                self.remove(first, *subset, *old);
                left.push(old.ends);
            }
            reads.0.retain(|_, span| span.is_open);
            spans.extend(left.into_iter().reduce(hull).map(|ends| (EVERY_EVENT, ends)));
        }
        for (subset, ends) in spans {
            self.add(first, reads, subset, Span { ends, is_open: walk.reads(subset) });
        }
    }

    /// The earliest event that was added or withdrawn in an attempt's `invalidated` spans.
    pub fn earliest_change(&self, reads: &Reads, invalidated: &[Subset]) -> Option<Position> {
        let earliest = |subset: &Subset| {
            let from = reads.0.get(subset)?.ends[0];
            self.changes.range((*subset, from)..).next().filter(|(other, _)| other == subset).map(|(_, at)| *at)
        };
        invalidated.iter().map(earliest).min()?
    }

    /// Call it once every invalidated attempt is up to date.
    pub fn end_refresh(&mut self) {
        self.changes.clear();
    }

    pub fn forget(&mut self, first: Position, reads: Reads) {
        reads.0.into_iter().for_each(|(subset, span)| self.remove(first, subset, span));
    }

    fn add(&mut self, first: Position, reads: &mut Reads, subset: Subset, span: Span) {
        if let Subset::Roles(roles) = subset {
            self.roles.insert(roles);
        }
        match span.is_open {
            true => _ = self.open.insert((subset, span.ends[0], first)),
            false => self.closed.insert(subset, span.ends, first),
        }
        reads.0.insert(subset, span);
    }

    fn remove(&mut self, first: Position, subset: Subset, span: Span) {
        match span.is_open {
            true => _ = self.open.remove(&(subset, span.ends[0], first)),
            false => self.closed.remove(subset, span.ends, first),
        }
    }

    /// Reports the attempts that an event with these keys can change, each with the subset concerned. That span is
    /// dropped, as the attempt will read it again.
    pub fn invalidate(&mut self, event: &Event, keys: &[u64], mut changed: impl FnMut(Position, Subset)) {
        let by_roles = self.roles.iter().filter(|roles| roles.meets(event.roles)).map(|roles| Subset::Roles(*roles));
        for subset in by_roles.chain(keys.iter().map(|key| Subset::Key(*key))).chain([EVERY_EVENT]) {
            let mut matters = !self.changes.is_empty();
            let mut changed = |first| {
                matters = true;
                changed(first, subset);
            };
            let begun = (subset, Position::LEAST, Position::LEAST)..=(subset, event.position, event.position);
            while let Some(&entry @ (.., first)) = self.open.range(begun.clone()).next() {
                self.open.remove(&entry);
                changed(first);
            }
            self.closed.take(subset, event.position, changed);
            self.changes.extend(matters.then_some((subset, event.position)));
        }
    }
}

fn hull(a: Ends, b: Ends) -> Ends {
    [a[0].min(b[0]), a[1].max(b[1])]
}
