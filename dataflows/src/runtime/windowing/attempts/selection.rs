//! Chooses among an entity's overlapping matches, by the scope's `overlap`.
//!
//! Under `"skip"` each choice depends only on the one before it. So a change is followed just until the choices agree
//! again with the old ones, and all that remains of final matches is one position.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::Rank;
use super::disjoint::Disjoint;
use crate::event::{Position, Time};
use crate::module::Overlap;
use crate::runtime::state::{StateError, decode, encode};

/// The events that an entity's final matches have consumed, which later matches must not use. It is the only row that
/// attempts store.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Consumed {
    /// The last event of the last match that became final under `overlap = "skip"`. Later ones must start after it.
    pub last: Option<Position>,
    /// Under `"disjoint"`, the events of final matches whose first event has expired. A restart finds the others again.
    pub events: Vec<Position>,
    /// The latest time at which an expired attempt reached its limit.
    pub capped_at: Option<Time>,
}

impl Consumed {
    pub fn encode(&self) -> Result<Vec<u8>, StateError> {
        encode(&(self.last.unwrap_or(Position::LEAST), &self.events, self.capped_at))
    }

    pub fn decode(row: &[u8]) -> Result<Self, StateError> {
        let (last, rest) = postcard::take_from_bytes::<Position>(row)?;
        // A row of format 1 ends here.
        let (events, capped_at) = if rest.is_empty() { Default::default() } else { decode(rest)? };
        Ok(Self { last: (last != Position::LEAST).then_some(last), events, capped_at })
    }
}

#[derive(Default)]
pub(super) struct Selection {
    /// Each match's last event; `None` for one that has gone since the last choice.
    matches: BTreeMap<Rank, Option<Position>>,
    chosen: BTreeMap<Rank, Position>,
    changed: BTreeSet<Rank>,
    disjoint: Disjoint,
    /// What final matches have [`Consumed`].
    pub last_consumed: Option<Position>,
    pub held: Vec<Position>,
}

impl Selection {
    pub fn new(last_consumed: Option<Position>, held: Vec<Position>) -> Self {
        Self { disjoint: Disjoint::holding(&held), last_consumed, held, ..Self::default() }
    }

    pub fn set(&mut self, rank: Rank, last: Option<Position>) {
        self.matches.insert(rank, last);
        self.changed.insert(rank);
    }

    pub fn is_chosen(&self, rank: Rank) -> bool {
        self.chosen.contains_key(&rank)
    }

    /// The first events of the chosen matches with these due times.
    pub fn chosen_in(&self, dues: RangeInclusive<Time>) -> impl Iterator<Item = Position> {
        let from = self.chosen.range((*dues.start(), Position::LEAST)..);
        from.map_while(move |((due, first), _)| dues.contains(due).then_some(*first))
    }

    /// Chooses again, and returns the first events of the matches that changed, or were newly chosen or displaced.
    /// `taken` returns the events of the match that an event starts.
    pub fn choose(&mut self, overlap: Overlap, taken: impl Fn(Position) -> Vec<Position>) -> Vec<Position> {
        match overlap {
            Overlap::Disjoint => self.choose_disjoint(taken),
            Overlap::Skip | Overlap::All => self.choose_in_turn(overlap),
        }
    }

    fn choose_disjoint(&mut self, taken: impl Fn(Position) -> Vec<Position>) -> Vec<Position> {
        let mut touched = Vec::new();
        while let Some(rank @ (_, first)) = self.changed.pop_first() {
            let last = self.matches.get(&rank).copied().flatten();
            if last.is_none() {
                self.matches.remove(&rank);
            }
            // Of the matches that became final under "skip", it is not known which events they took.
            let events = if last.is_some() && Some(first) > self.last_consumed { taken(first) } else { Vec::new() };
            let is_chosen = self.disjoint.decide(rank, events, &mut self.changed);
            match last.filter(|_| is_chosen) {
                Some(last) => self.chosen.insert(rank, last),
                None => self.chosen.remove(&rank),
            };
            touched.push(first);
        }
        touched
    }

    fn choose_in_turn(&mut self, overlap: Overlap) -> Vec<Position> {
        let (mut touched, mut gone) = (Vec::new(), Vec::new());
        while let Some(&from) = self.changed.first() {
            let mut last_consumed = self.chosen.range(..from).next_back().map(|(_, last)| *last).or(self.last_consumed);
            let mut consumed_before = last_consumed;
            for (&rank, &last) in self.matches.range(from..) {
                gone.extend(last.is_none().then_some(rank));
                let now = last.filter(|_| overlap == Overlap::All || Some(rank.1) > last_consumed);
                let before = match now {
                    Some(last) => self.chosen.insert(rank, last),
                    None => self.chosen.remove(&rank),
                };
                if self.changed.remove(&rank) || now != before {
                    touched.push(rank.1);
                }
                (last_consumed, consumed_before) = (now.or(last_consumed), before.or(consumed_before));
                if overlap == Overlap::All || last_consumed == consumed_before {
                    break;
                }
            }
        }
        for rank in gone {
            self.matches.remove(&rank);
        }
        touched
    }

    /// Drops the earliest match if it is due by `settled`, and gives its first event.
    pub fn pop_final(&mut self, settled: Time, overlap: Overlap) -> Option<Position> {
        let (rank, _) = self.matches.first_entry().filter(|first| first.key().0 <= settled)?.remove_entry();
        self.last_consumed = self.chosen.remove(&rank).filter(|_| overlap == Overlap::Skip).or(self.last_consumed);
        self.disjoint.settle(rank);
        Some(rank.1)
    }

    /// Forgets the events before `horizon`.
    pub fn expire(&mut self, horizon: Time) {
        self.held = self.disjoint.expire(horizon);
    }
}
