//! One attempt in a ledger: its walk, kept up to date with the events, and what it takes over from its successor.

use std::sync::Arc;

use super::index::Input;
use super::selection::Rank;
use super::walk::{Found, Walk};
use super::watch::{Reads, Trail, Watch};
use crate::event::{Event, Position};
use crate::pattern::Lanes;
use crate::time::Time;

/// Why an attempt must be looked at again.
#[derive(Default)]
pub(super) struct Stale {
    /// Its first event has come or gone.
    pub is_new: bool,
    /// The lanes in which other events have.
    pub lanes: Lanes,
    /// Its successor's match has changed.
    pub by_successor: bool,
}

/// What an attempt comes to, with the choices that it has left to its successors.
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
    /// A version of it may stand, so it is published even before it is due.
    pub shown: bool,
    /// It was last published with a gap.
    pub marked: bool,
}

impl<S> Attempt<S> {
    pub fn new(first: &Event, within: Time, shown: bool, input: Input<'_>, watch: &mut Watch) -> Box<Self> {
        let (reads, inherited, rank, published, marked, mut trail) = Default::default();
        let walk = Walk::start(first, within, input.search, &mut trail);
        let mut attempt = Box::new(Self { walk, reads, inherited, rank, published, shown, marked });
        attempt.advance(first, trail, &Stale::default(), input, watch);
        attempt
    }

    /// Reads what has changed, and gives the place from which it has.
    pub fn update(
        &mut self,
        first: &Event,
        within: Time,
        stale: &Stale,
        input: Input<'_>,
        watch: &mut Watch,
    ) -> Position {
        let mut trail = Trail::default();
        let at = watch.earliest_change(&self.reads, &stale.lanes).filter(|_| !stale.is_new).unwrap_or(first.position);
        if !self.walk.rewind(at, &stale.lanes, &mut trail) {
            watch.forget(first.position, std::mem::take(&mut self.reads));
            self.walk = Walk::start(first, within, input.search, &mut trail);
        }
        self.advance(first, trail, stale, input, watch);
        at
    }

    fn advance(&mut self, first: &Event, mut trail: Trail, stale: &Stale, input: Input<'_>, watch: &mut Watch) {
        self.walk.advance(input, &mut trail);
        watch.follow(first.position, &self.walk, &mut self.reads, trail, &stale.lanes);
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
    pub fn taken<'a>(&self, first: Position, input: Input<'a>) -> Vec<(&'a Event, usize)> {
        self.found().map(|found| found.route.retrace(first, input)).unwrap_or_default()
    }
}
