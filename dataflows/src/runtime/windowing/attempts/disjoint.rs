//! `overlap = "disjoint"`: by rank, each match that shares no event with one chosen before it.
//!
//! A match that is left out waits on one event that an earlier match holds. When that event is released, the waiting
//! matches are tried one at a time until one takes it. So a change costs nothing for the others.

use std::collections::{BTreeMap, BTreeSet};

use super::Rank;
use crate::event::{Position, Time};

/// Before every match.
const LEAST: Rank = (Time::MIN, Position::LEAST);

#[derive(Default)]
pub(super) struct Disjoint {
    /// The events of the chosen matches, final ones included.
    holders: BTreeMap<Position, Rank>,
    /// The same by match, until that is final.
    held: BTreeMap<Rank, Vec<Position>>,
    /// The matches that are left out, and the event that each waits on.
    blocked: BTreeMap<Rank, Position>,
    waiting: BTreeSet<(Position, Rank)>,
}

impl Disjoint {
    /// Restores what [`Self::expire`] returned.
    pub fn holding(events: &[Position]) -> Self {
        Self { holders: events.iter().map(|event| (*event, LEAST)).collect(), ..Self::default() }
    }

    /// Returns whether the match that takes `events` is chosen. No events means that it is no longer a match. All
    /// earlier matches must have been decided; later ones that must be decided again are added to `changed`.
    pub fn decide(&mut self, rank: Rank, events: Vec<Position>, changed: &mut BTreeSet<Rank>) -> bool {
        let mut freed = self.release(rank);
        freed.extend(self.unblock(rank));
        let shared = events.iter().rfind(|event| self.is_held_before(**event, rank)).copied();
        let is_chosen = shared.is_none() && !events.is_empty();
        if let Some(event) = shared {
            self.blocked.insert(rank, event);
            self.waiting.insert((event, rank));
        } else if is_chosen {
            for event in &events {
                if let Some(&later) = self.holders.get(event) {
                    freed.extend(self.release(later));
                    changed.insert(later);
                }
                self.holders.insert(*event, rank);
            }
            self.held.insert(rank, events);
        }
        for event in freed {
            let next = self.waiting.range((event, LEAST)..).next().filter(|(awaited, _)| *awaited == event);
            changed.extend(next.map(|(_, next)| *next).filter(|next| !self.is_held_before(event, *next)));
        }
        is_chosen
    }

    fn is_held_before(&self, event: Position, rank: Rank) -> bool {
        self.holders.get(&event).is_some_and(|holder| *holder < rank)
    }

    fn release(&mut self, rank: Rank) -> Vec<Position> {
        let events = self.held.remove(&rank).unwrap_or_default();
        for event in &events {
            self.holders.remove(event);
        }
        events
    }

    fn unblock(&mut self, rank: Rank) -> Option<Position> {
        self.blocked.remove(&rank).inspect(|event| _ = self.waiting.remove(&(*event, rank)))
    }

    /// Forgets a final match. If it was chosen, its events stay held.
    pub fn settle(&mut self, rank: Rank) {
        self.held.remove(&rank);
        self.unblock(rank);
    }

    /// Forgets the events before `horizon`, and returns the later ones that matches from before it hold.
    pub fn expire(&mut self, horizon: Time) -> Vec<Position> {
        self.holders.retain(|event, _| event.time >= horizon);
        self.holders.iter().filter(|(_, (_, first))| first.time < horizon).map(|(event, _)| *event).collect()
    }
}
