//! The limit on what an attempt may read without getting further. It keeps a busy entity's cost linear in its events.
//!
//! Work is quadratic only where many attempts, or many branches, read the same events. So with a `work_limit` of K, an
//! attempt may always pass K events and try K / 16. Beyond that it reaches the limit when its work, times the number of
//! later attempts and other branches that compete for those events, is more than K². Alone it has no limit.

use smallvec::SmallVec;

use super::index::AttemptInput;
use crate::event::Position;

/// An event that is tried costs a branch, and one that is passed only a test.
const PASSES_PER_TRY: u64 = 16;

/// What the branches did with events for which the same attempts compete.
#[derive(Clone)]
struct Work {
    /// The key of those attempts' first events.
    competitors: u64,
    passed: u64,
    tried: u64,
    /// The branches that passed or tried the current event.
    branches: u64,
    /// The later attempts, and up to where they have been counted.
    later: u64,
    counted_to: Position,
}

#[derive(Clone, Default)]
pub(super) struct WorkCounter(SmallVec<[Work; 1]>);

impl WorkCounter {
    /// Notes that a branch of the attempt from `first` has passed the current event, or else tried it.
    pub fn note(&mut self, first: Position, competitors: u64, has_passed: bool) {
        let index = self.0.iter().position(|work| work.competitors == competitors).unwrap_or_else(|| {
            self.0.push(Work { competitors, passed: 0, tried: 0, branches: 0, later: 0, counted_to: first });
            self.0.len() - 1
        });
        let work = &mut self.0[index];
        *(if has_passed { &mut work.passed } else { &mut work.tried }) += 1;
        work.branches += 1;
    }

    /// Whether it has done more work than every attempt is allowed, so that competitors start to count.
    pub fn exceeds_minimum(&self, work_limit: Option<u32>) -> bool {
        self.0.iter().any(|work| work.is_beyond(work_limit))
    }

    /// Ends the event at `at`, and returns whether the limit is reached. `counted` gets the keys that this depends on.
    pub fn is_at_limit(&mut self, at: Position, input: AttemptInput<'_>, mut counted: impl FnMut(u64)) -> bool {
        let (work_limit, passed) = (input.search.work_limit, self.0.iter().map(|work| work.passed).sum::<u64>());
        let mut is_at_limit = passed > u64::from(input.search.most_passed);
        for work in &mut self.0 {
            let branches = std::mem::take(&mut work.branches);
            if branches == 0 || !work.is_beyond(work_limit) {
                continue;
            }
            let most = work_limit.map_or(0, u64::from).pow(2) / (work.passed + work.tried);
            let later = input.index.after(work.competitors, work.counted_to).take_while(|first| *first <= at);
            work.later += later.take(most.saturating_sub(work.later) as usize + 1).count() as u64;
            work.counted_to = at;
            counted(work.competitors);
            is_at_limit |= work.later + branches - 1 > most;
        }
        is_at_limit
    }
}

impl Work {
    fn is_beyond(&self, work_limit: Option<u32>) -> bool {
        work_limit.is_some_and(|work_limit| self.passed.max(self.tried * PASSES_PER_TRY) > u64::from(work_limit))
    }
}
