//! Ranks a scope's retained events by how little is lost with them: first those that are furthest from completing a
//! correlation, then the oldest.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::shard::key_hash;
use super::usage::event_bytes;
use crate::event::{Event, Key};
use crate::module::Tally;
use crate::time::Time;

/// A withdrawal builds a session again, so a larger one than this is left whole.
const LARGEST_SESSION: u32 = 1024;

/// The least goes first. It depends on nothing but the entity's events, so all workers can agree on where to cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Worth {
    /// Minus the number of events that a correlation still needs.
    nearness: i64,
    /// The start of its slice.
    age: Time,
    /// Divides a slice, so that no more goes than must.
    lot: u8,
}

/// Which events can go.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    /// The candidate test.
    pub least: Tally,
    /// Whether a slice is a window, so that an entity's slices have nothing to do with one another.
    pub tiles: bool,
    pub is_session: bool,
    /// An earlier event stays, as something final may rest on it.
    pub late_before: Time,
    /// Unless this is set, and its entity is no candidate.
    pub takes_strays: bool,
}

/// One worker's retained events, each with its entity and the start of its slice.
pub struct Inventory {
    events: Vec<(Key, Time, Event)>,
    worths: Vec<Option<Worth>>,
}

impl Inventory {
    pub(super) fn new(events: Vec<(Key, Time, Event)>, terms: Terms) -> Self {
        let group = |slice: Time| if terms.tiles { slice } else { 0 };
        let mut tallies = HashMap::<(&Key, Time), Tally>::default();
        for (entity, slice, event) in &events {
            let tally = tallies.entry((entity, group(*slice))).or_default();
            *tally = tally.plus(Tally::one(event.roles));
        }
        let worth = |(entity, slice, event): &(Key, Time, Event)| {
            let tally = tallies[&(entity, group(*slice))];
            let missing = terms
                .least
                .roles
                .without(tally.roles)
                .0
                .count_ones()
                .max(terms.least.events.saturating_sub(tally.events));
            let can_go = event.time() >= terms.late_before || terms.takes_strays && missing > 0;
            let lot = (key_hash(entity.as_bytes()) >> 16) as u8;
            let worth = Worth { nearness: -i64::from(missing), age: *slice, lot };
            (can_go && !(terms.is_session && tally.events > LARGEST_SESSION)).then_some(worth)
        };
        let worths = events.iter().map(worth).collect();
        Self { events, worths }
    }

    /// How many bytes there are of each worth.
    pub fn sizes(&self) -> BTreeMap<Worth, u64> {
        let mut sizes = BTreeMap::new();
        for ((.., event), worth) in self.events.iter().zip(&self.worths) {
            worth.iter().for_each(|worth| *sizes.entry(*worth).or_default() += event_bytes(&event.cells));
        }
        sizes
    }

    /// The events that are worth no more than `cut`.
    pub fn up_to(self, cut: Worth) -> Vec<(Key, Event)> {
        let chosen = self.events.into_iter().zip(self.worths).filter(|(_, worth)| worth.is_some_and(|it| it <= cut));
        chosen.map(|((entity, _, event), _)| (entity, event)).collect()
    }
}
