//! In which windows an event counts for each of its roles.
//!
//! For a `distinct` role, an event counts where the window does not hold the event before it with the same value. So
//! its two neighbours of that value are all that it depends on or affects.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::event::{Event, Position, Sign, Time};
use crate::module::{Counted, HitTest};

/// A `distinct` role, one of its values, and an event that has it.
type Entry = (usize, SmallVec<[u8; 16]>, Position);

/// An event in one of its roles.
pub(super) struct Play {
    pub role: usize,
    /// The role's events before and after it with the same value, if the role is `distinct`.
    pub previous: Option<Position>,
    pub next: Option<Position>,
    entry: Option<Entry>,
}

impl Play {
    /// Whether it counts in a window that holds it and starts at `start`.
    pub fn counts_from(&self, start: Time) -> bool {
        self.previous.is_none_or(|previous| previous.time < start)
    }
}

/// An entity's events, by the values that they have in `distinct` roles.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Plays(BTreeSet<Entry>);

impl Plays {
    /// The roles in which an event can count. It need not be in the index.
    pub fn of(&self, event: &Event, test: &dyn HitTest) -> SmallVec<[Play; 1]> {
        let play = |role: usize| {
            let entry: Entry = match test.counted(event, role) {
                Counted::Always => return Some(Play { role, previous: None, next: None, entry: None }),
                Counted::IfFirst(value) => (role, SmallVec::from_slice(&value), event.position),
                Counted::Never => return None,
            };
            let neighbours = [self.0.range(..&entry).next_back(), self.0.range((Excluded(&entry), Unbounded)).next()];
            let [previous, next] = neighbours.map(|it| it.filter(|it| it.0 == role && it.1 == entry.1).map(|it| it.2));
            Some(Play { role, previous, next, entry: Some(entry) })
        };
        event.roles.iter().filter_map(play).collect()
    }

    pub fn change(&mut self, play: Play, sign: Sign) {
        match (play.entry, sign) {
            (Some(entry), Sign::Add) => _ = self.0.insert(entry),
            (Some(entry), Sign::Withdraw) => _ = self.0.remove(&entry),
            (None, _) => {}
        }
    }

    pub fn forget_before(&mut self, time: Time) {
        self.0.retain(|(.., position)| position.time >= time);
    }
}
