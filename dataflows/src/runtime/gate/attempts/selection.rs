//! Which of an entity's matches stand, under a rule for overlap.
//!
//! Each choice depends only on the one before it. So a change is followed just until the choices agree again with the
//! old ones, and all that remains of final matches is one position.

use std::collections::{BTreeMap, BTreeSet};

use crate::event::Position;
use crate::pattern::Overlap;
use crate::time::Time;

/// A match's due time and first event, the order in which matches are chosen.
pub(super) type Rank = (Time, Position);

#[derive(Default)]
pub(super) struct Selection {
    /// Each match's last event; `None` for one that has gone since the last choice.
    matches: BTreeMap<Rank, Option<Position>>,
    chosen: BTreeMap<Rank, Position>,
    changed: BTreeSet<Rank>,
    /// The last event of the last chosen match that was dropped as final.
    pub claimed: Option<Position>,
}

impl Selection {
    pub fn set(&mut self, rank: Rank, last: Option<Position>) {
        self.matches.insert(rank, last);
        self.changed.insert(rank);
    }

    pub fn is_chosen(&self, rank: Rank) -> bool {
        self.chosen.contains_key(&rank)
    }

    /// Chooses again, and gives the first events of the matches that were set, chosen anew or displaced.
    pub fn choose(&mut self, overlap: Overlap) -> Vec<Position> {
        let (mut touched, mut gone) = (Vec::new(), Vec::new());
        while let Some(&from) = self.changed.first() {
            let mut claimed = self.chosen.range(..from).next_back().map(|(_, last)| *last).or(self.claimed);
            let mut claimed_before = claimed;
            for (&rank, &last) in self.matches.range(from..) {
                gone.extend(last.is_none().then_some(rank));
                let now = last.filter(|_| overlap == Overlap::All || Some(rank.1) > claimed);
                let before = match now {
                    Some(last) => self.chosen.insert(rank, last),
                    None => self.chosen.remove(&rank),
                };
                if self.changed.remove(&rank) || now != before {
                    touched.push(rank.1);
                }
                (claimed, claimed_before) = (now.or(claimed), before.or(claimed_before));
                if overlap == Overlap::All || claimed == claimed_before {
                    break;
                }
            }
        }
        for rank in gone {
            self.matches.remove(&rank);
        }
        touched.sort_unstable();
        touched.dedup();
        touched
    }

    /// Drops the earliest match if it is due by `settled`, and gives its first event.
    pub fn pop_final(&mut self, settled: Time, overlap: Overlap) -> Option<Position> {
        let (rank, _) = self.matches.first_entry().filter(|first| first.key().0 <= settled)?.remove_entry();
        self.claimed = self.chosen.remove(&rank).filter(|_| overlap == Overlap::Skip).or(self.claimed);
        Some(rank.1)
    }
}
