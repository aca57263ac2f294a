//! Patterns: how a module says which events an ordered match takes, so that the engine can follow it event by event.
//!
//! Each event of the first role starts an *attempt*, which reads the entity's later events in order until its window
//! ends. An attempt that is complete, and has not failed, is a *match*. It is due just after the last event that it
//! took if it awaits nothing more, and else when its window ends.
//!
//! A match reaches the module as a pane with exactly one summary, of the events that it took. [`Course::of`] finds the
//! match in them again. When a late event changes an attempt, that summary is retracted and another is added.

mod search;

use std::fmt::Debug;

use serde::Deserialize;
use smallvec::{SmallVec, smallvec};

use crate::event::{Event, Roles, Time};

pub(crate) use search::{BackReference, Join, SearchPlan, Slot, Subset, Subsets, attempt_fields};

/// What an event does to an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// The attempt takes it, for this role.
    Take(usize),
    /// The attempt goes on as if the event had not happened.
    Pass,
    /// The attempt fails.
    Fail,
}

/// Which of an entity's matches reach the module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    /// By due time, then first event, each that shares no event with one chosen before it.
    #[default]
    Disjoint,
    /// In the same order, each that starts after the last event of the one chosen before it.
    Skip,
    /// Every one.
    All,
}

/// The rules of an attempt. Every method must be a pure function of its arguments.
pub trait Pattern: Debug + Send + Sync {
    /// The roles whose events can move an attempt on or fail it. It does not read any others.
    fn awaits(&self, progress: &Progress) -> Roles;

    /// What an event of an awaited role does.
    fn judge(&self, progress: &Progress, event: &Event) -> Move;

    /// Whether the attempt is a match if nothing more happens.
    fn is_complete(&self, progress: &Progress) -> bool;

    /// Which matches may stand together.
    fn overlap(&self) -> Overlap;

    /// Whether a match that took these events, each for a role, has a finding. One that has none displaces no other.
    fn accepts(&self, _taken: &[(&Event, usize)]) -> bool {
        true
    }

    /// The most events that an attempt may pass. At one more it is given up, which is counted and reported.
    ///
    /// This keeps the cost of a busy entity linear: otherwise each of its attempts could read each of its events.
    fn most_passed(&self) -> u32;
}

/// What an attempt has taken so far.
#[derive(Clone, Debug)]
pub struct Progress {
    taken: u32,
    latest: SmallVec<[(usize, Event); 2]>,
}

impl Progress {
    pub(crate) fn start(first: &Event) -> Self {
        Self { taken: 1, latest: smallvec![(0, first.clone())] }
    }

    pub(crate) fn take(&mut self, event: &Event, role: usize) {
        self.taken = self.taken.saturating_add(1);
        self.latest.retain(|(other, _)| *other != role);
        self.latest.push((role, event.clone()));
    }

    /// The number of events, the first included.
    pub fn taken(&self) -> u32 {
        self.taken
    }

    /// The last event taken for `role`.
    pub fn last(&self, role: usize) -> Option<&Event> {
        self.latest.iter().find(|(other, _)| *other == role).map(|(_, event)| event)
    }

    /// The last event taken for any role.
    pub(crate) fn newest(&self) -> Option<&Event> {
        self.latest.last().map(|(_, event)| event)
    }

    /// When the attempt is due if it is a match. `end` is the end of its window.
    pub(crate) fn due(&self, pattern: &dyn Pattern, end: Time) -> Option<Time> {
        let due = if pattern.awaits(self).is_empty() { self.newest()?.time() + 1 } else { end };
        pattern.is_complete(self).then_some(due)
    }
}

/// How a match went.
#[derive(Clone, Debug)]
pub struct Course<'a> {
    /// The events that it took, in order, each with its role.
    pub taken: Vec<(&'a Event, usize)>,
    /// When it is due.
    pub due: Time,
}

impl<'a> Course<'a> {
    /// The match, if any, of the attempt that the first of the sorted `events` starts, in a window that ends at `end`.
    pub fn of(pattern: &dyn Pattern, events: &'a [Event], end: Time) -> Option<Self> {
        let (first, later) = events.split_first()?;
        let (mut progress, mut taken) = (Progress::start(first), vec![(first, 0)]);
        for event in later.iter().take_while(|event| event.time() < end) {
            if !event.roles.meets(pattern.awaits(&progress)) {
                continue;
            }
            match pattern.judge(&progress, event) {
                Move::Take(role) => {
                    progress.take(event, role);
                    taken.push((event, role));
                }
                Move::Pass => {}
                Move::Fail => return None,
            }
        }
        Some(Self { taken, due: progress.due(pattern, end)? })
    }
}
