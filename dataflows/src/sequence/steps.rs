//! The steps of a sequence as a pattern: what an attempt awaits after so many events, and what fits.

use super::proviso::Proviso;
use crate::event::{Event, Roles};
use crate::finding::Content;
use crate::module::Tally;
use crate::pattern::{Move, Overlap, Pattern, Progress};
use crate::scoring::Scoring;
use crate::time::{INFINITY, Time};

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
    pub provisos: Vec<Option<Proviso>>,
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

    /// The candidate test. With a proviso it asks for less than a match, as an attempt that is given up is counted too.
    pub fn least(&self) -> Tally {
        if self.provisos.iter().any(Option::is_some) {
            return Tally { roles: Roles::default().with(0), events: 2.min(self.length()) };
        }
        Tally { roles: self.stages.iter().map(|stage| stage.role).collect(), events: self.length() }
    }

    fn length(&self) -> u32 {
        self.stages.last().map_or(0, |stage| stage.taken.end)
    }

    pub fn score(&self, taken: &[(&Event, usize)], end: Time) -> Option<Content> {
        self.scoring.score(self.scoring.measures.total(taken.iter().copied()), end)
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
            event.roles.contains(*role) && self.provisos[*role].as_ref().is_none_or(|it| it.holds(progress, event))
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
