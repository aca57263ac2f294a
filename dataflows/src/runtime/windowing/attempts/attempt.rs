//! One attempt: its walk, kept up to date with the events, and the outcome that it inherits from its successor.

use std::sync::Arc;

use super::Rank;
use super::dependencies::{Dependencies, NewReads, Reads};
use super::index::AttemptInput;
use super::walk::{Found, Walk};
use crate::event::{Event, Position, Time};
use crate::module::Subsets;

/// Why an attempt must be looked at again.
#[derive(Default)]
pub(super) struct Stale {
    /// Its first event was added or withdrawn.
    pub is_new: bool,
    /// The subsets in which other events were.
    pub subsets: Subsets,
    /// Its successor's match has changed.
    pub by_successor: bool,
}

/// The result of an attempt, including the choices that it left to its successors.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Outcome {
    pub found: Option<Found>,
    /// When it or one of them reached a limit.
    pub capped_at: Option<Time>,
}

pub(super) struct Attempt<S> {
    pub walk: Walk,
    pub reads: Reads,
    /// The outcome of its successor, which may be forgotten first.
    inherited: Outcome,
    /// Its place in the selection, if it is a match.
    pub rank: Option<Rank>,
    pub published: Option<Arc<S>>,
    /// A version of it may have been emitted, so it is published even before it is due.
    pub shown: bool,
    /// It was last published with a gap.
    pub marked: bool,
}

impl<S> Attempt<S> {
    pub fn new(
        first: &Event,
        within: Time,
        shown: bool,
        input: AttemptInput<'_>,
        dependencies: &mut Dependencies,
    ) -> Box<Self> {
        let (mut reads, inherited, rank, published, marked, mut new_reads) = Default::default();
        let mut walk = Walk::start(first, within, input.search, &mut new_reads);
        walk.advance(input, &mut new_reads);
        dependencies.follow(first.position, &walk, &mut reads, new_reads, &[]);
        Box::new(Self { walk, reads, inherited, rank, published, shown, marked })
    }

    /// Reads the changed events, and returns the position of the earliest change.
    pub fn update(
        &mut self,
        first: &Event,
        within: Time,
        stale: &Stale,
        input: AttemptInput<'_>,
        dependencies: &mut Dependencies,
    ) -> Position {
        let mut new_reads = NewReads::default();
        let earliest = dependencies.earliest_change(&self.reads, &stale.subsets);
        let at = earliest.filter(|_| !stale.is_new).unwrap_or(first.position);
        if !self.walk.rewind(at, &stale.subsets, &mut new_reads) {
            dependencies.forget(first.position, std::mem::take(&mut self.reads));
            self.walk = Walk::start(first, within, input.search, &mut new_reads);
        }
        self.walk.advance(input, &mut new_reads);
        dependencies.follow(first.position, &self.walk, &mut self.reads, new_reads, &stale.subsets);
        at
    }

    /// Takes over as much of a successor's outcome as lies before `end`.
    pub fn inherit(&mut self, Outcome { found, capped_at }: Outcome, end: Time) {
        let (found, capped_at) = (found.filter(|it| it.route.last.time < end), capped_at.filter(|time| *time < end));
        self.inherited = Outcome { found, capped_at };
    }

    pub fn found(&self) -> Option<&Found> {
        self.walk.found.iter().chain(&self.inherited.found).min_by_key(|found| &found.route)
    }

    pub fn outcome(&self) -> Outcome {
        Outcome { found: self.found().cloned(), capped_at: self.walk.capped_at.or(self.inherited.capped_at) }
    }

    /// The events that it takes if it is a match, with their roles.
    pub fn taken<'a>(&self, first: Position, input: AttemptInput<'a>) -> Vec<(&'a Event, usize)> {
        self.found().map(|found| found.route.retrace(first, input)).unwrap_or_default()
    }
}
