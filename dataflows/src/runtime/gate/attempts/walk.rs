//! One attempt's way through an entity's events. It stops where they end, and can go on from there.
//!
//! An attempt that reaches its limit while it has choices keeps one branch, and from then on takes the first event that
//! fits. One that reaches it with no choice left is given up.
//!
//! Where the search allows it, an attempt tries events for its second step only up to its *successor*, the next attempt
//! with the same outlook. That one would try the same events from there on, with the same results.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use smallvec::SmallVec;

use super::branches::{Branch, Branches, Route};
use super::effort::Effort;
use super::index::{Events, Input, playing};
use crate::event::{Event, Position};
use crate::pattern::{Lane, Lanes, Move, Progress, Search};
use crate::time::Time;

/// How many events a long attempt can go back for a late one, before it must start again.
const MOST_UNDONE: usize = 1024;

/// Whether the attempt from `first` may be a match or reach a limit. It needs no index, and so suits few events.
pub(super) fn may_matter(first: &Event, within: Time, search: &Search, events: &Events) -> bool {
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

/// Hears what a walk does.
pub(super) trait Observer {
    /// The walk depends on the events of `lane` after `from`, up to `to` or for as long as it reads that lane.
    fn depends(&mut self, _lane: Lane, _from: Position, _to: Position) {}
    /// A branch has ended: failed by an event, or with the attempt.
    fn ended(&mut self, _branch: &Branch, _failed_by: Option<&Event>) {}
}

/// An attempt that is a match.
#[derive(Clone, PartialEq)]
pub(super) struct Found {
    pub due: Time,
    pub route: Route,
}

/// How things stood before an event was read.
struct Undo {
    cursor: Position,
    effort: Effort,
    /// The lanes that the event was read in.
    lanes: Lanes,
    replaced: Vec<(u64, Option<Box<Branch>>)>,
}

pub(super) struct Walk {
    first: Position,
    end: Time,
    /// The last event that it read.
    cursor: Position,
    /// None are left once no later event can change it.
    branches: Branches,
    /// Lanes whose next event is not on the agenda yet.
    unread: Lanes,
    effort: Effort,
    /// For the latest events, once starting again would cost much.
    log: VecDeque<Undo>,
    pub found: Option<Found>,
    /// The time of the event at which it first reached its limit.
    pub capped_at: Option<Time>,
    /// The lane of the attempts that can succeed it, and the one that has.
    succession: Option<Lane>,
    pub successor: Option<Position>,
}

impl Walk {
    pub fn start(first: &Event, within: Time, search: &Search, observer: &mut impl Observer) -> Self {
        let (branches, unread, effort, log, found, capped_at, successor) = Default::default();
        let (cursor, end, succession) =
            (first.position, first.time() + within, search.succession(first).map(Lane::Key));
        let mut walk =
            Self { first: cursor, end, cursor, branches, unread, effort, log, found, capped_at, succession, successor };
        let mut branch = Branch::start(first, search);
        branch.lanes.extend(succession);
        walk.replace(search.outlook(&branch.progress), Some(branch), observer);
        walk.conclude(search, observer);
        walk
    }

    pub fn reads(&self, lane: Lane) -> bool {
        self.branches.readers(lane).next().is_some()
    }

    /// A bound on the number of lanes that it reads.
    pub fn lanes(&self) -> usize {
        self.branches.lanes()
    }

    /// Gets ready for events that have come or gone in `lanes`, from `at` on. False if it must start again.
    pub fn rewind(&mut self, at: Position, lanes: &[Lane], observer: &mut impl Observer) -> bool {
        let mut log = std::mem::take(&mut self.log);
        if self.branches.len() == 0 || at <= log.front().map_or(self.cursor, |undo| undo.cursor) {
            return false;
        }
        while at <= self.cursor
            && let Some(Undo { cursor, effort, lanes, replaced }) = log.pop_back()
        {
            (self.cursor, self.effort) = (cursor, effort);
            self.unread.extend(lanes);
            for (outlook, branch) in replaced.into_iter().rev() {
                self.replace(outlook, branch, observer);
            }
        }
        self.log = log;
        self.successor.take_if(|successor| at <= *successor);
        self.unread.extend_from_slice(lanes);
        true
    }

    /// Reads the events of its branches' lanes, in order.
    pub fn advance(&mut self, input: Input<'_>, observer: &mut impl Observer) {
        let mut agenda = BinaryHeap::new();
        while self.branches.len() > 0 {
            for lane in std::mem::take(&mut self.unread) {
                let next = self.reads(lane).then(|| input.next(lane, self.cursor)).flatten();
                agenda.extend(next.map(|next| Reverse((next, lane))));
            }
            let Some(&Reverse((at, _))) = agenda.peek() else { return self.conclude(input.search, observer) };
            let mut lanes = Lanes::new();
            while let Some(&Reverse((_, lane))) = agenda.peek().filter(|Reverse((next, _))| *next == at) {
                agenda.pop();
                lanes.extend((lanes.last() != Some(&lane) && self.reads(lane)).then_some(lane));
            }
            if at.time >= self.end {
                self.conclude(input.search, observer);
                self.cursor = Position { time: self.end, ..Position::LEAST };
                self.finish(observer);
            } else if let Some(event) = input.events.get(at).filter(|_| !lanes.is_empty()) {
                self.read(event, lanes, input, observer);
            }
        }
    }

    fn read(&mut self, event: &Event, lanes: Lanes, input: Input<'_>, observer: &mut impl Observer) {
        let (search, first, at) = (input.search, self.first, event.position);
        if self.effort.is_great(search.patience) {
            self.log.drain(..self.log.len().saturating_sub(MOST_UNDONE));
            let (cursor, effort) = (self.cursor, self.effort.clone());
            self.log.push_back(Undo { cursor, effort, lanes: lanes.clone(), replaced: Vec::new() });
        }
        self.cursor = at;
        let readers = lanes.iter().flat_map(|lane| self.branches.readers(*lane).map(|outlook| (outlook, *lane)));
        let (mut readers, mut taken) = (SmallVec::<[_; 2]>::from_iter(readers), SmallVec::<[_; 1]>::new());
        readers.sort_unstable();
        for own in readers.chunk_by(|a, b| a.0 == b.0) {
            let outlook = own[0].0;
            let Some(branch) = self.branches.get(outlook) else { continue };
            // An event in several of a branch's lanes counts once, against the most rivals.
            let lane = if let [(_, only)] = own { *only } else { Lane::Roles(event.roles) };
            let rivals = Search::rivals(&branch.progress, lane);
            let step = search.pattern.judge(&branch.progress, event);
            let is_succeeded = step != Move::Fail && own.iter().any(|(_, lane)| Some(*lane) == self.succession);
            match step {
                Move::Pass | Move::Take(_) if is_succeeded => {
                    self.successor = Some(at);
                    let branch = self.replace(outlook, None, observer);
                    if let Move::Take(role) = step {
                        taken.extend(branch.map(|it| (it, role)));
                    }
                }
                Move::Pass => self.effort.note(first, rivals, true),
                Move::Take(role) if search.choosing.contains(role) && self.capped_at.is_none() => {
                    self.effort.note(first, rivals, false);
                    taken.push((Box::new(branch.clone()), role));
                }
                Move::Take(role) => taken.extend(self.replace(outlook, None, observer).map(|it| (it, role))),
                Move::Fail => {
                    observer.ended(branch, Some(event));
                    self.replace(outlook, None, observer);
                }
            }
        }
        for (mut branch, role) in taken {
            branch.take(event, role, search);
            let outlook = search.outlook(&branch.progress);
            if self.branches.get(outlook).is_none_or(|other| branch.is_preferred_to(other)) {
                self.replace(outlook, Some(branch), observer);
            }
        }
        self.unread.extend(lanes);
        self.conclude(search, observer);
        if self.branches.len() > 0 && self.effort.is_spent(at, input, |key| observer.depends(Lane::Key(key), first, at))
        {
            self.cap(search, observer);
        }
    }

    /// Notes the match so far, and finishes if nothing can change it.
    fn conclude(&mut self, search: &Search, observer: &mut impl Observer) {
        let best = self.branches.best().and_then(|outlook| self.branches.get(outlook));
        let is_over = best.map_or(self.branches.len() == 0, |best| search.pattern.awaits(&best.progress).is_empty());
        self.found = best
            .and_then(|it| Some(Found { due: it.progress.due(&*search.pattern, self.end)?, route: it.route.clone() }));
        if is_over {
            self.finish(observer);
        }
    }

    fn cap(&mut self, search: &Search, observer: &mut impl Observer) {
        let has_choices = !search.choosing.is_empty() && self.capped_at.is_none();
        let kept = self.branches.best().or_else(|| self.branches.earliest()).filter(|_| has_choices);
        let kept = kept.and_then(|outlook| Some((outlook, self.replace(outlook, None, observer)?)));
        self.capped_at.get_or_insert(self.cursor.time);
        self.finish(observer);
        match kept {
            Some((outlook, branch)) => drop(self.replace(outlook, Some(branch), observer)),
            None => self.found = None,
        }
    }

    /// Ends all its branches.
    pub fn finish(&mut self, observer: &mut impl Observer) {
        for (_, branch) in std::mem::take(&mut self.branches).iter() {
            branch.lanes.iter().for_each(|lane| observer.depends(*lane, self.cursor, self.cursor));
            observer.ended(branch, None);
        }
        (self.log, self.effort, self.unread) = Default::default();
    }

    fn replace(&mut self, outlook: u64, new: Option<Box<Branch>>, observer: &mut impl Observer) -> Option<Box<Branch>> {
        for lane in new.iter().flat_map(|branch| &branch.lanes) {
            self.unread.push(*lane);
            observer.depends(*lane, self.cursor, self.cursor);
        }
        let old = self.branches.replace(outlook, new);
        old.iter().flat_map(|it| &it.lanes).for_each(|lane| observer.depends(*lane, self.cursor, self.cursor));
        if let Some(undo) = self.log.back_mut() {
            undo.replaced.push((outlook, old.clone()));
        }
        old
    }
}
