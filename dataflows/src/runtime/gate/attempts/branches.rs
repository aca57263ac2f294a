//! The ways in which one attempt may still go on. It has one, unless it tries several events for a step.
//!
//! Of two branches with the same outlook only the preferred one is kept. So their number is bounded by the values that
//! are still to be compared, and does not multiply from step to step.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;

use super::index::Input;
use crate::event::{Event, Position};
use crate::pattern::{Lane, Lanes, Move, Progress, Search};

/// All that it takes to find a branch's events again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Route {
    /// The last event that it took. Complete routes sort in the order in which they are preferred.
    pub last: Position,
    /// The events that it took where there was a choice.
    pub choices: SmallVec<[Position; 1]>,
}

impl Route {
    /// Its events, with their roles. Only matches need the list, so no attempt keeps it.
    pub fn retrace<'a>(&self, first: Position, input: Input<'a>) -> Vec<(&'a Event, usize)> {
        let (Input { search, events, .. }, mut choices) = (input, self.choices.iter());
        let Some(event) = events.get(first) else { return Vec::new() };
        let (mut progress, mut taken, mut cursor) = (Progress::start(event), vec![(event, 0)], first);
        let mut lanes = search.lanes(&progress);
        while cursor < self.last
            && let Some(next) = lanes.iter().filter_map(|lane| input.next(*lane, cursor)).min()
            && let Some(event) = events.get(next)
        {
            cursor = next;
            if let Move::Take(role) = search.pattern.judge(&progress, event) {
                let choice = search.choosing.contains(role).then(|| events.get(*choices.next()?)).flatten();
                let event = choice.unwrap_or(event);
                progress.take(event, role);
                taken.push((event, role));
                (cursor, lanes) = (event.position, search.lanes(&progress));
            }
        }
        taken
    }
}

#[derive(Clone)]
pub(super) struct Branch {
    pub progress: Progress,
    pub route: Route,
    pub lanes: Lanes,
    pub is_complete: bool,
}

impl Branch {
    pub fn start(first: &Event, search: &Search) -> Box<Self> {
        let (progress, route) = (Progress::start(first), Route { last: first.position, choices: SmallVec::new() });
        let (lanes, is_complete) = (search.lanes(&progress), search.pattern.is_complete(&progress));
        Box::new(Self { progress, route, lanes, is_complete })
    }

    pub fn take(&mut self, event: &Event, role: usize, search: &Search) {
        self.progress.take(event, role);
        self.route.last = event.position;
        self.route.choices.extend(search.choosing.contains(role).then_some(event.position));
        (self.lanes, self.is_complete) = (search.lanes(&self.progress), search.pattern.is_complete(&self.progress));
    }

    /// Of two with the same outlook. Until they are complete they will end alike, so the earlier events decide.
    pub fn is_preferred_to(&self, other: &Self) -> bool {
        if self.is_complete { self.route < other.route } else { self.route.choices < other.route.choices }
    }
}

/// Branches by their outlooks.
#[derive(Default)]
pub(super) struct Branches {
    all: BTreeMap<u64, Box<Branch>>,
    readers: BTreeSet<(Lane, u64)>,
    complete: BTreeMap<Route, u64>,
}

impl Branches {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// How many lanes they read, each counted for each of its readers.
    pub fn lanes(&self) -> usize {
        self.readers.len()
    }

    pub fn get(&self, outlook: u64) -> Option<&Branch> {
        self.all.get(&outlook).map(Box::as_ref)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &Branch)> {
        self.all.iter().map(|(outlook, branch)| (*outlook, &**branch))
    }

    /// Those that read `lane`.
    pub fn readers(&self, lane: Lane) -> impl Iterator<Item = u64> {
        self.readers.range((lane, 0)..=(lane, u64::MAX)).map(|(_, outlook)| *outlook)
    }

    /// The preferred one of those that are complete.
    pub fn best(&self) -> Option<u64> {
        self.complete.first_key_value().map(|(_, outlook)| *outlook)
    }

    /// The one that took the earliest event at each choice. One that has yet to choose would take a later one.
    pub fn earliest(&self) -> Option<u64> {
        let choices = |branch: &Branch| {
            let made = branch.route.choices.iter().map(|choice| Ok(*choice));
            made.chain([Err(())]).collect::<Vec<_>>()
        };
        self.iter().min_by_key(|(_, branch)| choices(branch)).map(|(outlook, _)| outlook)
    }

    /// Sets or removes the branch of an outlook, and gives the one before.
    pub fn replace(&mut self, outlook: u64, branch: Option<Box<Branch>>) -> Option<Box<Branch>> {
        let old = self.all.remove(&outlook);
        if let Some(old) = &old {
            old.lanes.iter().for_each(|lane| _ = self.readers.remove(&(*lane, outlook)));
            self.complete.remove(&old.route);
        }
        if let Some(branch) = branch {
            self.readers.extend(branch.lanes.iter().map(|lane| (*lane, outlook)));
            self.complete.extend(branch.is_complete.then(|| (branch.route.clone(), outlook)));
            self.all.insert(outlook, branch);
        }
        old
    }
}
