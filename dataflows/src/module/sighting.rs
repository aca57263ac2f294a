//! Sightings: the times at which an entity had a value. A module that declares a [`SightingPlan`] gets these in its
//! panes, and the runtime remembers the last one of each entity and value for it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::event::{Column, Event, Key, Position, Time};

/// What to remember, and for how long.
#[derive(Debug)]
pub(crate) struct SightingPlan {
    /// For each role, the column of its values.
    pub columns: Vec<Column>,
    pub horizon: Time,
    /// How long an entity learns, from an event that follows no other of its own within the horizon.
    pub learning: Time,
    /// Every entity learns before this time.
    pub learning_until: Time,
}

impl SightingPlan {
    /// The values that an event has in any of its roles.
    pub fn values<'a>(&self, event: &'a Event) -> BTreeSet<&'a str> {
        event.roles.iter().flat_map(|role| event.items(self.columns[role])).collect()
    }

    /// Whether what was seen at `earlier` is still known at `time`.
    pub fn is_known(&self, earlier: Option<Time>, time: Time) -> bool {
        earlier.is_some_and(|earlier| time - earlier < self.horizon)
    }

    /// The first time at which an entity that started to learn at `start` no longer does.
    pub fn learned_at(&self, start: Option<Time>) -> Time {
        start.map_or(self.learning_until, |start| (start + self.learning).max(self.learning_until))
    }

    /// Why the last of an entity's events, which are in order, is no first. `None` if it is one.
    pub fn why_no_first<'a>(&self, events: &[&'a Event]) -> Option<NoFirst<'a>> {
        let (event, before) = events.split_last()?;
        let mut unseen = self.values(event);
        if unseen.is_empty() {
            return Some(NoFirst::NoValue);
        }
        for earlier in before.iter().rev().take_while(|earlier| self.is_known(Some(earlier.time()), event.time())) {
            let seen = self.values(earlier).into_iter().filter(|value| unseen.remove(value)).last();
            if let Some(value) = seen.filter(|_| unseen.is_empty()) {
                return Some(NoFirst::Seen { value, event: earlier });
            }
        }
        let mut since = event.time();
        for earlier in before.iter().rev().filter(|earlier| !self.values(earlier).is_empty()) {
            if !self.is_known(Some(earlier.time()), since) {
                break;
            }
            since = earlier.time();
        }
        let until = self.learned_at(Some(since));
        (event.time() < until).then_some(NoFirst::Learning { since, until })
    }
}

/// One summary in a pane of sightings. Each event has one of the first kind, and one of the second for each value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Sighting {
    /// An event that has a value.
    Event {
        /// The event.
        event: Event,
        /// Whether its entity was learning at its time.
        is_learning: bool,
    },
    /// One value of an event.
    Value {
        /// The event's position.
        position: Position,
        /// The value.
        value: Key,
        /// When the entity last had the value, among the events that have left the panes.
        remembered: Option<Time>,
    },
}

/// Why an event is not reported as a first.
#[derive(Debug)]
pub enum NoFirst<'a> {
    /// Its value is null.
    NoValue,
    /// The entity had all its values within the horizon.
    Seen {
        /// The one that it had longest ago.
        value: &'a str,
        /// The last event with that value.
        event: &'a Event,
    },
    /// The entity was learning.
    Learning {
        /// The time of its first event, or of its first after a horizon of silence.
        since: Time,
        /// When that ends.
        until: Time,
    },
}
