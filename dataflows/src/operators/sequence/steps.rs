//! The steps of a sequence as a pattern: what an attempt awaits after so many events, and what fits.

use std::sync::Arc;

use super::provided::Provided;
use crate::event::{Event, INFINITY, Roles, Time};
use crate::module::{BackReference, Content, Move, Overlap, Pattern, Progress, SearchPlan, Tally};
use crate::operators::scoring::Scoring;

/// A step that is not absent.
#[derive(Debug)]
pub(super) struct Stage {
    pub role: usize,
    /// The number of events that an attempt has taken when it reaches this step, and when it leaves it.
    pub taken: std::ops::Range<u32>,
    /// The absent steps between the stage before and this one.
    pub absent_before: Roles,
}

#[derive(Debug)]
pub(super) struct Steps {
    pub stages: Vec<Stage>,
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
        match self.stages.iter().find(|stage| stage.taken.contains(&progress.taken())) {
            Some(stage) if stage.taken.start == progress.taken() => {
                (Some(stage.role), self.absent_throughout.union(stage.absent_before))
            }
            Some(stage) => (Some(stage.role), self.absent_throughout),
            None => (None, self.absent_at_end),
        }
    }

    /// The candidate test. With a provided it asks for less than a match, as an attempt that is given up is counted too.
    pub fn least(&self) -> Tally {
        if self.provided.iter().any(Option::is_some) {
            return Tally { roles: Roles::default().with(0), events: 2.min(self.length()) };
        }
        Tally { roles: self.stages.iter().map(|stage| stage.role).collect(), events: self.length() }
    }

    /// Indexes events by what provided ask to be equal, and tries every event for a step that a later one reads.
    pub fn search(self: &Arc<Self>) -> SearchPlan {
        let mut search = SearchPlan::new(Arc::clone(self) as _);
        search.joins = self.provided.iter().map(|provided| provided.as_ref()?.join()).collect();
        for (reader, provided) in self.provided.iter().enumerate() {
            let (until, back_references) =
                (self.awaited_until(reader), provided.iter().flat_map(Provided::back_references));
            search.back_references.extend(back_references.map(|(role, column)| BackReference { role, column, until }));
        }
        let is_read_later =
            |stage: &Stage| search.back_references.iter().any(|it| it.role == stage.role && stage.taken.end < it.until);
        let middle = self.stages.iter().skip(1).filter(|stage| stage.taken.len() == 1 && is_read_later(stage));
        search.choosing = middle.map(|stage| stage.role).collect();
        // An attempt's own branches read on past a successor's match, so they must not be able to pass or try events.
        // And an absence at the end is a matter of each attempt's own window.
        let mut joined = self.provided.iter().zip(&search.joins).filter(|(provided, _)| provided.is_some());
        let second = self.stages.get(1).filter(|stage| stage.taken.start == 1);
        search.has_successors = second.is_some_and(|stage| search.choosing.iter().eq([stage.role]))
            && joined.all(|(_, join)| join.as_ref().is_some_and(|join| join.is_whole))
            && self.absent_at_end.is_empty();
        search
    }

    /// An attempt that has taken so many events does not await `role` any more.
    fn awaited_until(&self, role: usize) -> u32 {
        match self.stages.iter().find(|stage| stage.role >= role) {
            _ if self.absent_throughout.contains(role) => self.length(),
            Some(stage) if stage.role == role => stage.taken.end,
            Some(next) => next.taken.start + 1,
            None => u32::MAX,
        }
    }

    pub fn forbids_between(&self) -> bool {
        !self.absent_throughout.is_empty() || self.stages.iter().any(|stage| !stage.absent_before.is_empty())
    }

    fn length(&self) -> u32 {
        self.stages.last().map_or(0, |stage| stage.taken.end)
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
