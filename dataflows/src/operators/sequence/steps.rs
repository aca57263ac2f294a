//! The steps of a sequence as a pattern: which roles an attempt awaits next, and which events fit them.

use std::sync::Arc;

use super::provided::Provided;
use crate::event::{Event, INFINITY, Roles, Time};
use crate::module::{BackReference, Content, Move, Overlap, Pattern, Progress, SearchPlan, Tally};
use crate::operators::scoring::Scoring;

/// A step that is not absent.
#[derive(Debug)]
pub(super) struct RequiredStep {
    pub role: usize,
    /// The number of events that an attempt has taken when it reaches this step, and when it leaves it.
    pub taken: std::ops::Range<u32>,
    /// The absent steps between the required step before and this one.
    pub absent_before: Roles,
}

#[derive(Debug)]
pub(super) struct Steps {
    pub required: Vec<RequiredStep>,
    pub absent_throughout: Roles,
    pub absent_at_end: Roles,
    /// By role.
    pub provided: Vec<Option<Provided>>,
    pub overlap: Overlap,
    pub max_skipped: u32,
    pub scoring: Scoring,
}

impl Steps {
    /// The role of the next step, if one is left, and the roles that are forbidden until it is taken.
    fn next(&self, progress: &Progress) -> (Option<usize>, Roles) {
        match self.required.iter().find(|step| step.taken.contains(&progress.taken())) {
            Some(step) if step.taken.start == progress.taken() => {
                (Some(step.role), self.absent_throughout.union(step.absent_before))
            }
            Some(step) => (Some(step.role), self.absent_throughout),
            None => (None, self.absent_at_end),
        }
    }

    /// The candidate test. With `provided` it asks for less than a match, as abandoned attempts are counted too.
    pub fn least(&self) -> Tally {
        if self.provided.iter().any(Option::is_some) {
            return Tally { roles: Roles::default().with(0), events: 2.min(self.length()) };
        }
        Tally { roles: self.required.iter().map(|step| step.role).collect(), events: self.length() }
    }

    /// Plans to index events by the equalities of `provided`, and to try every event for a step that a later one reads.
    pub fn search(self: &Arc<Self>) -> SearchPlan {
        let mut search = SearchPlan::new(Arc::clone(self) as _);
        search.joins = self.provided.iter().map(|provided| provided.as_ref()?.join()).collect();
        for (reader, provided) in self.provided.iter().enumerate() {
            let (until, reads) = (self.awaited_until(reader), provided.iter().flat_map(Provided::back_references));
            search.back_references.extend(reads.map(|(role, column)| BackReference { role, column, until }));
        }
        let is_read_later = |step: &RequiredStep| {
            search.back_references.iter().any(|it| it.role == step.role && step.taken.end < it.until)
        };
        let middle = self.required.iter().skip(1).filter(|step| step.taken.len() == 1 && is_read_later(step));
        search.choosing = middle.map(|step| step.role).collect();
        // Successors are sound only if later steps can neither skip nor try events, since an attempt's own branches
        // read on past a successor's match. An absence at the end rules them out too, as each attempt has its own end.
        let mut joined = self.provided.iter().zip(&search.joins).filter(|(provided, _)| provided.is_some());
        let second = self.required.get(1).filter(|step| step.taken.start == 1);
        search.has_successors = second.is_some_and(|step| search.choosing.iter().eq([step.role]))
            && joined.all(|(_, join)| join.as_ref().is_some_and(|join| join.is_whole))
            && self.absent_at_end.is_empty();
        search
    }

    /// The number of events after which an attempt no longer awaits `role`.
    fn awaited_until(&self, role: usize) -> u32 {
        match self.required.iter().find(|step| step.role >= role) {
            _ if self.absent_throughout.contains(role) => self.length(),
            Some(step) if step.role == role => step.taken.end,
            Some(next) => next.taken.start + 1,
            None => u32::MAX,
        }
    }

    pub fn forbids_between(&self) -> bool {
        !self.absent_throughout.is_empty() || self.required.iter().any(|step| !step.absent_before.is_empty())
    }

    fn length(&self) -> u32 {
        self.required.last().map_or(0, |step| step.taken.end)
    }

    pub fn score(&self, taken: &[(&Event, usize)], end: Time) -> Option<Content> {
        self.scoring.score(self.scoring.aggregates.total(taken.iter().copied()), end)
    }
}

impl Pattern for Steps {
    fn awaits(&self, progress: &Progress) -> Roles {
        let (next, forbidden) = self.next(progress);
        next.map_or(forbidden, |role| forbidden.with(role))
    }

    fn judge(&self, progress: &Progress, event: &Event) -> Move {
        let (next, forbidden) = self.next(progress);
        let fits = |role: &usize| {
            event.roles.contains(*role) && self.provided[*role].as_ref().is_none_or(|it| it.holds(progress, event))
        };
        if forbidden.iter().any(|role| fits(&role)) {
            return Move::Fail;
        }
        next.filter(fits).map_or(Move::Pass, Move::Take)
    }

    fn is_complete(&self, progress: &Progress) -> bool {
        progress.taken() == self.length()
    }

    fn overlap(&self) -> Overlap {
        self.overlap
    }

    fn accepts(&self, taken: &[(&Event, usize)]) -> bool {
        self.score(taken, INFINITY).is_some()
    }

    fn most_passed(&self) -> u32 {
        self.max_skipped
    }
}
