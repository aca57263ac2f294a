//! Reads an entity's events for one attempt. It stops where they end, and can go on from there.
//!
//! An attempt that reaches its limit while it has choices keeps one branch, and from then on takes the first event that
//! fits. One that reaches it with no choice left is given up.
//!
//! Where the plan allows it, an attempt tries events for its second step only up to its *successor*, the next attempt
//! in the same state. That one would try the same events from there on, with the same results.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use smallvec::SmallVec;

use super::branches::{Branch, Branches, Route};
use super::index::{AttemptInput, EntityEvents, playing};
use super::work::WorkCounter;
use crate::event::{Event, Position, Time};
use crate::module::{Move, Progress, SearchPlan, Subset, Subsets};

/// How many events a long attempt can rewind for a late one. Beyond that it starts again.
const MOST_UNDONE: usize = 1024;

/// Whether the attempt from `first` may be a match or reach a limit. It needs no index, and so suits few events.
pub(super) fn may_matter(first: &Event, within: Time, search: &SearchPlan, events: &EntityEvents) -> bool {
    let (pattern, mut progress, mut passed) = (&*search.pattern, Progress::start(first), 0);
    let (end, mut cursor) = (first.time() + within, first.position);
    while let Some(event) = playing(events, cursor, pattern.awaits(&progress)).next().filter(|it| it.time() < end) {
        cursor = event.position;
        match pattern.judge(&progress, event) {
            Move::Fail => return false,
            Move::Pass if passed == search.most_passed => return true,
            Move::Pass => passed += 1,
            Move::Take(role) if search.choosing.contains(role) => return true,
            Move::Take(role) => progress.take(event, role),
        }
    }
    pattern.is_complete(&progress)
}

/// Is told what a walk does.
pub(super) trait Observer {
    /// The walk depends on the events of `subset` after `from`, up to `to` or for as long as it reads that subset.
    fn depends(&mut self, _subset: Subset, _from: Position, _to: Position) {}
    /// A branch has ended: failed by an event, or with the attempt.
    fn ended(&mut self, _branch: &Branch, _failed_by: Option<&Event>) {}
}

/// An attempt that is a match.
#[derive(Clone, PartialEq)]
pub(super) struct Found {
    pub due: Time,
    pub route: Route,
}

/// What it takes to undo the reading of one event.
struct Undo {
    cursor: Position,
    work: WorkCounter,
    /// The subsets that the event was read in.
    subsets: Subsets,
    replaced: Vec<(u64, Option<Box<Branch>>)>,
}

pub(super) struct Walk {
    first: Position,
    end: Time,
    /// The last event that it read.
    cursor: Position,
    /// Empty once no later event can change the attempt.
    branches: Branches,
    /// Subsets whose next event is not on the agenda yet.
    unread: Subsets,
    work: WorkCounter,
    /// The undo log of the latest events. It is kept only once starting again would cost much.
    log: VecDeque<Undo>,
    pub found: Option<Found>,
    /// The time of the event at which it first reached its limit.
    pub capped_at: Option<Time>,
    /// The subset of the attempts that can succeed it, and the one that has.
    succession: Option<Subset>,
    pub successor: Option<Position>,
}

impl Walk {
    pub fn start(first: &Event, within: Time, search: &SearchPlan, observer: &mut impl Observer) -> Self {
        let (branches, unread, work, log, found, capped_at, successor) = Default::default();
        let (cursor, end, succession) =
            (first.position, first.time() + within, search.succession(first).map(Subset::Key));
        let mut walk =
            Self { first: cursor, end, cursor, branches, unread, work, log, found, capped_at, succession, successor };
        let mut branch = Branch::start(first, search);
        branch.subsets.extend(succession);
        walk.replace(search.state_hash(&branch.progress), Some(branch), observer);
        walk.conclude(search, observer);
        walk
    }

    pub fn reads(&self, subset: Subset) -> bool {
        self.branches.readers(subset).next().is_some()
    }

    /// A bound on the number of subsets that it reads.
    pub fn subsets(&self) -> usize {
        self.branches.subsets()
    }

    /// Rewinds to before `at`, where `subsets` have changed. Returns false if it must start again instead.
    pub fn rewind(&mut self, at: Position, subsets: &[Subset], observer: &mut impl Observer) -> bool {
        let mut log = std::mem::take(&mut self.log);
        if self.branches.len() == 0 || at <= log.front().map_or(self.cursor, |undo| undo.cursor) {
            return false;
        }
        while at <= self.cursor
            && let Some(Undo { cursor, work, subsets, replaced }) = log.pop_back()
        {
            (self.cursor, self.work) = (cursor, work);
            self.unread.extend(subsets);
            for (state_hash, branch) in replaced.into_iter().rev() {
                self.replace(state_hash, branch, observer);
            }
        }
        self.log = log;
        self.successor.take_if(|successor| at <= *successor);
        self.unread.extend_from_slice(subsets);
        true
    }

    /// Reads the events of its branches' subsets, in order.
    pub fn advance(&mut self, input: AttemptInput<'_>, observer: &mut impl Observer) {
        let mut agenda = BinaryHeap::new();
        while self.branches.len() > 0 {
            for subset in std::mem::take(&mut self.unread) {
                let next = self.reads(subset).then(|| input.next(subset, self.cursor)).flatten();
                agenda.extend(next.map(|next| Reverse((next, subset))));
            }
            let Some(&Reverse((at, _))) = agenda.peek() else { return self.conclude(input.search, observer) };
            let mut subsets = Subsets::new();
            while let Some(&Reverse((_, subset))) = agenda.peek().filter(|Reverse((next, _))| *next == at) {
                agenda.pop();
                subsets.extend((subsets.last() != Some(&subset) && self.reads(subset)).then_some(subset));
            }
            if at.time >= self.end {
                self.conclude(input.search, observer);
                self.cursor = Position { time: self.end, ..Position::LEAST };
                self.finish(observer);
            } else if let Some(event) = input.events.get(at).filter(|_| !subsets.is_empty()) {
                self.read(event, subsets, input, observer);
            }
        }
    }

    fn read(&mut self, event: &Event, subsets: Subsets, input: AttemptInput<'_>, observer: &mut impl Observer) {
        let (search, first, at) = (input.search, self.first, event.position);
        if self.work.exceeds_minimum(search.work_limit) {
            self.log.drain(..self.log.len().saturating_sub(MOST_UNDONE));
            let (cursor, work) = (self.cursor, self.work.clone());
            self.log.push_back(Undo { cursor, work, subsets: subsets.clone(), replaced: Vec::new() });
        }
        self.cursor = at;
        let readers =
            subsets.iter().flat_map(|subset| self.branches.readers(*subset).map(|state_hash| (state_hash, *subset)));
        let (mut readers, mut taken) = (SmallVec::<[_; 2]>::from_iter(readers), SmallVec::<[_; 1]>::new());
        readers.sort_unstable();
        for own in readers.chunk_by(|a, b| a.0 == b.0) {
            let state_hash = own[0].0;
            let Some(branch) = self.branches.get(state_hash) else { continue };
            // An event in several of a branch's subsets counts once, against the most competitors.
            let subset = if let [(_, only)] = own { *only } else { Subset::Roles(event.roles) };
            let competitors = SearchPlan::competitors(&branch.progress, subset);
            let step = search.pattern.judge(&branch.progress, event);
            let is_succeeded = step != Move::Fail && own.iter().any(|(_, subset)| Some(*subset) == self.succession);
            match step {
                Move::Pass | Move::Take(_) if is_succeeded => {
                    self.successor = Some(at);
                    let branch = self.replace(state_hash, None, observer);
                    if let Move::Take(role) = step {
                        taken.extend(branch.map(|it| (it, role)));
                    }
                }
                Move::Pass => self.work.note(first, competitors, true),
                Move::Take(role) if search.choosing.contains(role) && self.capped_at.is_none() => {
                    self.work.note(first, competitors, false);
                    taken.push((Box::new(branch.clone()), role));
                }
                Move::Take(role) => taken.extend(self.replace(state_hash, None, observer).map(|it| (it, role))),
                Move::Fail => {
                    observer.ended(branch, Some(event));
                    self.replace(state_hash, None, observer);
                }
            }
        }
        for (mut branch, role) in taken {
            branch.take(event, role, search);
            let state_hash = search.state_hash(&branch.progress);
            if self.branches.get(state_hash).is_none_or(|other| branch.is_preferred_to(other)) {
                self.replace(state_hash, Some(branch), observer);
            }
        }
        self.unread.extend(subsets);
        self.conclude(search, observer);
        if self.branches.len() > 0
            && self.work.is_at_limit(at, input, |key| observer.depends(Subset::Key(key), first, at))
        {
            self.cap(search, observer);
        }
    }

    /// Notes the match so far, and finishes if nothing can change it.
    fn conclude(&mut self, search: &SearchPlan, observer: &mut impl Observer) {
        let best = self.branches.best().and_then(|state_hash| self.branches.get(state_hash));
        let is_over = best.map_or(self.branches.len() == 0, |best| search.pattern.awaits(&best.progress).is_empty());
        self.found = best
            .and_then(|it| Some(Found { due: it.progress.due(&*search.pattern, self.end)?, route: it.route.clone() }));
        if is_over {
            self.finish(observer);
        }
    }

    fn cap(&mut self, search: &SearchPlan, observer: &mut impl Observer) {
        let has_choices = !search.choosing.is_empty() && self.capped_at.is_none();
        let kept = self.branches.best().or_else(|| self.branches.earliest()).filter(|_| has_choices);
        let kept = kept.and_then(|state_hash| Some((state_hash, self.replace(state_hash, None, observer)?)));
        self.capped_at.get_or_insert(self.cursor.time);
        self.finish(observer);
        match kept {
            Some((state_hash, branch)) => drop(self.replace(state_hash, Some(branch), observer)),
            None => self.found = None,
        }
    }

    /// Ends all its branches.
    pub fn finish(&mut self, observer: &mut impl Observer) {
        for (_, branch) in std::mem::take(&mut self.branches).iter() {
            branch.subsets.iter().for_each(|subset| observer.depends(*subset, self.cursor, self.cursor));
            observer.ended(branch, None);
        }
        (self.log, self.work, self.unread) = Default::default();
    }

    fn replace(&mut self, state: u64, new: Option<Box<Branch>>, observer: &mut impl Observer) -> Option<Box<Branch>> {
        for subset in new.iter().flat_map(|branch| &branch.subsets) {
            self.unread.push(*subset);
            observer.depends(*subset, self.cursor, self.cursor);
        }
        let old = self.branches.replace(state, new);
        old.iter().flat_map(|it| &it.subsets).for_each(|subset| observer.depends(*subset, self.cursor, self.cursor));
        if let Some(undo) = self.log.back_mut() {
            undo.replaced.push((state, old.clone()));
        }
        old
    }
}
