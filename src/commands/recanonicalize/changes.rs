//! Counts what became of the events, and finds the largest moves from one key to another.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde::Serialize;

use super::buckets::Buckets;
use crate::base::error::Result;
use crate::base::text::{grouped, printable};

const LARGEST_SHOWN: usize = 10;
const NAMES: [&str; 6] = ["unchanged", "moved", "newly resolved", "newly quarantined", "gone", "new"];

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Change {
    Unchanged,
    Moved,
    NewlyResolved,
    NewlyQuarantined,
    Gone,
    New,
}

pub(super) struct ChangeCounts {
    counts: [u64; NAMES.len()],
    /// By class, old key and new key.
    moves: Buckets<[String; 3], ()>,
}

impl ChangeCounts {
    pub fn new() -> Self {
        Self { counts: Default::default(), moves: Buckets::new() }
    }

    pub fn count(&mut self, change: Change, class: &str, keys: Option<(&str, &str)>) -> Result<()> {
        self.counts[change as usize] += 1;
        let moved = keys.filter(|(from, to)| from != to);
        moved.map_or(Ok(()), |(from, to)| self.moves.add(&[class, from, to].map(str::to_owned), &()))
    }

    pub fn summary(self) -> Result<String> {
        let mut largest = BTreeSet::new();
        self.moves.fold(
            |count: &mut u64, ()| *count += 1,
            |keys, count| {
                largest.insert((Reverse(count), keys));
                if largest.len() > LARGEST_SHOWN {
                    largest.pop_last();
                }
                Ok(())
            },
        )?;
        let row = |count, text: &str| format!("{:>11} {text}", grouped(count));
        let mut lines: Vec<_> = self.counts.into_iter().zip(NAMES).map(|(count, name)| row(count, name)).collect();
        lines.extend((!largest.is_empty()).then(|| "The largest moves:".to_owned()));
        for (Reverse(count), keys) in largest {
            let [class, from, to] = keys.map(|key| printable(&key, 60));
            lines.push(row(count, &format!("{class} {from} -> {to}")));
        }
        Ok(lines.join("\n"))
    }
}
