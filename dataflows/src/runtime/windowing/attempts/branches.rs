//! The ways in which one attempt may still go on. It has one branch, unless it tries several events for a step.
//!
//! Of two branches in the same state only the preferred one is kept. So their number is bounded by the values that
//! later steps compare, and does not multiply from step to step.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use super::index::AttemptInput;
use crate::event::{Event, Position};
use crate::module::{Move, Progress, SearchPlan, Subset, Subsets};

/// Just enough to find a branch's events again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Route {
    /// The last event that it took. Complete routes sort in the order in which they are preferred.
    pub last: Position,
    /// The events that it took where there was a choice.
    pub choices: SmallVec<[Position; 1]>,
}

impl Route {
    /// Its events, with their roles. Only matches need the list, so no attempt keeps it.
    pub fn retrace<'a>(&self, first: Position, input: AttemptInput<'a>) -> Vec<(&'a Event, usize)> {
        let (AttemptInput { search, events, .. }, mut choices) = (input, self.choices.iter());
        let Some(event) = events.get(first) else { return Vec::new() };
        let (mut progress, mut taken, mut cursor) = (Progress::start(event), vec![(event, 0)], first);
        let mut subsets = search.subsets(&progress);
        while cursor < self.last
            && let Some(next) = subsets.iter().filter_map(|subset| input.next(*subset, cursor)).min()
            && let Some(event) = events.get(next)
        {
            cursor = next;
            if let Move::Take(role) = search.pattern.judge(&progress, event) {
                let choice = search.choosing.contains(role).then(|| events.get(*choices.next()?)).flatten();
                let event = choice.unwrap_or(event);
                progress.take(event, role);
                taken.push((event, role));
                (cursor, subsets) = (event.position, search.subsets(&progress));
            }
        }
        taken
    }
}

#[derive(Clone)]
pub(super) struct Branch {
    pub progress: Progress,
    pub route: Route,
    pub subsets: Subsets,
    pub is_complete: bool,
}

impl Branch {
    pub fn start(first: &Event, search: &SearchPlan) -> Box<Self> {
        let (progress, route) = (Progress::start(first), Route { last: first.position, choices: SmallVec::new() });
        let (subsets, is_complete) = (search.subsets(&progress), search.pattern.is_complete(&progress));
        Box::new(Self { progress, route, subsets, is_complete })
    }

    pub fn take(&mut self, event: &Event, role: usize, search: &SearchPlan) {
        self.progress.take(event, role);
        self.route.last = event.position;
        self.route.choices.extend(search.choosing.contains(role).then_some(event.position));
        (self.subsets, self.is_complete) = (search.subsets(&self.progress), search.pattern.is_complete(&self.progress));
    }

    /// Compares two in the same state. Incomplete ones will end on the same event, so their earlier choices decide.
    pub fn is_preferred_to(&self, other: &Self) -> bool {
        if self.is_complete { self.route < other.route } else { self.route.choices < other.route.choices }
    }
}

/// Branches by their state hashes.
#[derive(Default)]
pub(super) struct Branches {
    all: BTreeMap<u64, Box<Branch>>,
    readers: BTreeSet<(Subset, u64)>,
    complete: BTreeMap<Route, u64>,
}

impl Branches {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// The number of subsets that they read, counted once for each reader.
    pub fn subsets(&self) -> usize {
        self.readers.len()
    }

    pub fn get(&self, state_hash: u64) -> Option<&Branch> {
        self.all.get(&state_hash).map(Box::as_ref)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &Branch)> {
        self.all.iter().map(|(state_hash, branch)| (*state_hash, &**branch))
    }

    /// Those that read `subset`.
    pub fn readers(&self, subset: Subset) -> impl Iterator<Item = u64> {
        self.readers.range((subset, 0)..=(subset, u64::MAX)).map(|(_, state_hash)| *state_hash)
    }

    /// The preferred one of those that are complete.
    pub fn best(&self) -> Option<u64> {
        self.complete.first_key_value().map(|(_, state_hash)| *state_hash)
    }

    /// The one that took the earliest event at each choice. One that has yet to choose would take a later one.
    pub fn earliest(&self) -> Option<u64> {
        let choices = |branch: &Branch| {
            let made = branch.route.choices.iter().map(|choice| Ok(*choice));
            made.chain([Err(())]).collect::<Vec<_>>()
        };
        self.iter().min_by_key(|(_, branch)| choices(branch)).map(|(state_hash, _)| state_hash)
    }

    /// Sets or removes the branch in a state, and returns the old one.
    pub fn replace(&mut self, state_hash: u64, branch: Option<Box<Branch>>) -> Option<Box<Branch>> {
        let old = self.all.remove(&state_hash);
        if let Some(old) = &old {
            old.subsets.iter().for_each(|subset| _ = self.readers.remove(&(*subset, state_hash)));
            self.complete.remove(&old.route);
        }
        if let Some(branch) = branch {
            self.readers.extend(branch.subsets.iter().map(|subset| (*subset, state_hash)));
            self.complete.extend(branch.is_complete.then(|| (branch.route.clone(), state_hash)));
            self.all.insert(state_hash, branch);
        }
        old
    }
}
