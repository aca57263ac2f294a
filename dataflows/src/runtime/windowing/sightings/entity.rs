//! One entity's events that are not folded yet, and the times at which it started to learn.
//!
//! A *start* is a time at which the entity has an event, and none within the horizon before. An event changes only
//! whether its own time and the next are starts.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::event::{Event, Key, Position, Time};
use crate::module::{Sighting, SightingPlan};
use crate::runtime::state::{RowState, Spillable};

#[derive(Serialize, Deserialize)]
pub(super) struct Held {
    pub event: Event,
    /// What the dataflow has of it.
    pub published: Vec<Sighting>,
    /// Its new values, in order, unless the entity is learning.
    pub new_values: Vec<Key>,
    /// Whether it is queued to have those two worked out again.
    pub is_stale: bool,
}

/// What remains of an entity's folded events. It is stored in checkpoints.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Past {
    /// The last start among them.
    pub start: Time,
    pub last: Time,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Entity {
    /// Boxed, because most entities have few events, and a tree's node has room for eleven.
    pub events: BTreeMap<Position, Box<Held>>,
    /// This and the next two stay empty if entities do not learn.
    pub past: Option<Past>,
    starts: BTreeSet<Time>,
    /// The times that have become starts in this tick, or ceased to be, once for each change.
    pub flipped: Vec<Time>,
    pub sweep: Option<Time>,
    pub row: RowState,
}

impl Spillable for Entity {
    const HEAP_BYTES: usize = 0;

    fn row(&self) -> RowState {
        self.row
    }
}

/// Before all events of this time.
pub(super) fn first_at(time: Time) -> Position {
    Position { time, ..Position::LEAST }
}

impl Entity {
    pub fn restored(past: Past) -> Self {
        Self { past: Some(past), row: RowState::SAVED, ..Self::default() }
    }

    fn time_from(&self, time: Time) -> Option<Time> {
        self.events.range(first_at(time)..).next().map(|(position, _)| position.time)
    }

    /// Updates the starts, after an event at `time` has come or gone.
    pub fn note_change(&mut self, time: Time, plan: &SightingPlan) {
        if plan.learning == 0 {
            return;
        }
        for time in [Some(time), self.time_from(time + 1)].into_iter().flatten() {
            let before = self.events.range(..first_at(time)).next_back().map(|(position, _)| position.time);
            let is_start =
                !plan.is_known(before.or(self.past.map(|past| past.last)), time) && self.time_from(time) == Some(time);
            if if is_start { self.starts.insert(time) } else { self.starts.remove(&time) } {
                self.flipped.push(time);
            }
        }
    }

    pub fn is_learning(&self, time: Time, plan: &SightingPlan) -> bool {
        let start = self.starts.range(..=time).next_back().copied();
        time < plan.learned_at(start.or(self.past.map(|past| past.start)))
    }

    /// The times at which the tick may have changed whether the entity is learning: those that are within the learning
    /// period of a new start or of a former one, but not of both. So moving a start a little affects few events.
    pub fn take_relearned(&mut self, plan: &SightingPlan) -> Vec<Range<Time>> {
        let (mut flipped, mut bounds) = (std::mem::take(&mut self.flipped), Vec::new());
        flipped.sort_unstable();
        for start in flipped.chunk_by(Time::eq).filter(|flips| flips.len() % 2 == 1).map(|flips| flips[0]) {
            let is_new = usize::from(self.starts.contains(&start));
            bounds.extend([(start, is_new, 1), (start + plan.learning, is_new, -1)]);
        }
        bounds.sort_unstable();
        let (mut periods, mut ranges) = ([0; 2], Vec::new());
        for pair in bounds.windows(2) {
            let ((from, is_new, change), (to, ..)) = (pair[0], pair[1]);
            periods[is_new] += change;
            ranges.extend(((periods[0] > 0) != (periods[1] > 0)).then_some(from..to));
        }
        ranges
    }

    /// Takes out the first event, if it is before `horizon`, and folds it into the past.
    pub fn fold_first(&mut self, horizon: Time, plan: &SightingPlan) -> Option<Box<Held>> {
        let held = self.events.first_entry().filter(|first| first.key().time < horizon)?.remove();
        if plan.learning > 0 {
            let last = held.event.time();
            let start = self.starts.take(&last).or(self.past.map(|past| past.start)).unwrap_or(last);
            (self.past, self.row.changed) = (Some(Past { start, last }), true);
        }
        if self.events.is_empty() {
            // An emptied tree keeps its last node.
            (self.events, self.starts) = Default::default();
        }
        Some(held)
    }
}
