//! What a round has done to a shared table.
//!
//! The table takes all updates of a round first, in *batches* of one tick. Each scope then goes through the same ticks,
//! and must see the table as it was after the batches that it has come to.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::history::Updates;
use crate::event::{Key, Tick, Time};

#[derive(Default)]
pub(super) struct Journal {
    /// Batches are numbered through all rounds. This is the number of this round's first.
    first: usize,
    batches: Vec<Batch>,
    /// For each key that has changed: the batches that changed it, each with its updates as they were before.
    before: HashMap<Key, SmallVec<[(usize, Updates); 1]>>,
}

pub(super) struct Batch {
    pub tick: Tick,
    /// Each key that it updates, with the earliest time that is concerned.
    pub updated: HashMap<Key, Time>,
}

impl Journal {
    pub fn start_batch(&mut self, tick: Tick) {
        self.batches.push(Batch { tick, updated: HashMap::default() });
    }

    pub fn batch(&self, number: usize) -> Option<&Batch> {
        self.batches.get(number.checked_sub(self.first)?)
    }

    /// Notes that the current batch is about to change a key's `updates`, from `time` on. Returns the batch's tick.
    pub fn note_update(&mut self, key: &Key, updates: &Updates, time: Time) -> Tick {
        self.keep(key, || updates.clone());
        let Some(batch) = self.batches.last_mut() else { return Tick::MIN };
        let earliest = batch.updated.entry(key.clone()).or_insert(time);
        *earliest = time.min(*earliest);
        batch.tick
    }

    /// Keeps a key's updates as they were before the current batch, unless that has been done.
    pub fn keep(&mut self, key: &Key, updates: impl FnOnce() -> Updates) {
        let Some(number) = self.batches.len().checked_sub(1).map(|last| self.first + last) else { return };
        let kept = self.before.entry(key.clone()).or_default();
        if kept.last().is_none_or(|(last, _)| *last != number) {
            kept.push((number, updates()));
        }
    }

    /// A key's updates as they were before the batch of this number, if they have changed since.
    pub fn before(&self, key: &Key, number: usize) -> Option<&Updates> {
        let kept = self.before.get(key)?;
        kept.get(kept.partition_point(|(batch, _)| *batch < number)).map(|(_, updates)| updates)
    }

    /// Every scope must have come past all batches.
    pub fn end_round(&mut self) {
        *self = Self { first: self.first + self.batches.len(), ..Self::default() };
    }
}
