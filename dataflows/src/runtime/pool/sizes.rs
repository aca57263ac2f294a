//! The size that each scope's budget goes by: that of its events from its horizon on, as if it kept them itself.
//!
//! Each tranche has running sums over time. An event costs one addition for each of its tranches, and a scope's size
//! one search in each of its own, whatever its windows.

use std::collections::VecDeque;

use smallvec::{SmallVec, smallvec};

use super::event::PooledEvent;
use super::tranches::Gain;
use super::view::{PoolMember, cell_bytes};
use crate::event::Time;
use crate::runtime::flow::ScopeSet;
use crate::runtime::state::event_bytes;

/// A number of events, the bytes of their ids, and for each column the bytes by which its cells exceed empty ones.
type Sums = SmallVec<[u64; 3]>;
const EVENTS: usize = 0;
const IDS: usize = 1;
const COLUMNS: usize = 2;

/// How one scope's size follows from a tranche's sums.
struct Formula {
    scope: usize,
    /// What each event costs with empty cells, or 0 if an earlier tranche counts that.
    per_event: u64,
    /// The other sums to add.
    terms: SmallVec<[usize; 3]>,
}

/// The sizes of the events of one tranche.
pub(super) struct TrancheSizes {
    columns: Vec<usize>,
    formulas: Vec<Formula>,
    /// Every horizon is a multiple of this, so times are rounded down to one.
    grain: Time,
    /// The longest time for which a scope counts an event.
    life: Time,
    /// By time: the sums of all events up to and including it. `expired` has those from before the first.
    running: VecDeque<(Time, Sums)>,
    expired: Sums,
    /// Events that came out of order since the last call of [`Self::settle`].
    late: Vec<(Time, Sums)>,
}

impl TrancheSizes {
    /// For a tranche of the events of the pool's `source`.
    pub fn new(gains: &[Gain], source: u8, members: &[PoolMember], flows: &ScopeSet) -> Self {
        let (mut columns, mut formulas, mut grain, mut life) = (Vec::new(), Vec::new(), 0, 0);
        for &Gain { member, before, added } in gains {
            let PoolMember { scope, view } = &members[member];
            let own = &view.columns[usize::from(source)];
            let mut formula = Formula { scope: *scope, per_event: 0, terms: SmallVec::new() };
            if before.is_empty() {
                formula.per_event = event_bytes(own.len() * cell_bytes(&[]));
                formula.terms.push(IDS);
            }
            for (column, _) in own.iter().filter(|(_, having)| having.meets(added) && !having.meets(before)) {
                let place = columns.iter().position(|known| known == column).unwrap_or(columns.len());
                columns.extend((place == columns.len()).then_some(*column));
                formula.terms.push(COLUMNS + place);
            }
            formulas.push(formula);
            (grain, life) = (greatest_divisor(grain, flows[*scope].grain()), life.max(flows[*scope].life()));
        }
        let (expired, (running, late)) = (smallvec![0; COLUMNS + columns.len()], Default::default());
        Self { columns, formulas, grain: grain.max(1), life, running, expired, late }
    }

    #[inline]
    pub fn add(&mut self, event: PooledEvent<'_>) {
        let mut sums: Sums = smallvec![1, cell_bytes(event.id) as u64];
        sums.extend(self.columns.iter().map(|column| (cell_bytes(event.column(*column)) - cell_bytes(&[])) as u64));
        let time = event.packed.time();
        let time = time - time.rem_euclid(self.grain);
        match self.running.back() {
            Some((last, _)) if time < *last => self.late.push((time, sums)),
            _ => self.append(time, &sums),
        }
    }

    #[inline]
    fn append(&mut self, time: Time, sums: &[u64]) {
        if self.running.back().is_none_or(|(last, _)| *last < time) {
            self.running.push_back((time, self.before(self.running.len()).clone()));
        }
        let last = self.running.len() - 1;
        self.running[last].1.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
    }

    /// The sums of all events before the entry at `index`.
    fn before(&self, index: usize) -> &Sums {
        index.checked_sub(1).map_or(&self.expired, |previous| &self.running[previous].1)
    }

    /// Sorts in the events that came out of order, and forgets those that no scope counts at this settled watermark.
    pub fn settle(&mut self, settled: Time) {
        let mut unsorted = std::mem::take(&mut self.late);
        let earliest = unsorted.iter().map(|(time, _)| *time).min().unwrap_or(Time::MAX);
        while self.running.back().is_some_and(|(time, _)| *time > earliest)
            && let Some((time, mut sums)) = self.running.pop_back()
        {
            sums.iter_mut().zip(self.before(self.running.len())).for_each(|(sum, before)| *sum -= before);
            unsorted.push((time, sums));
        }
        unsorted.sort_unstable_by_key(|(time, _)| *time);
        unsorted.iter().for_each(|(time, sums)| self.append(*time, sums));
        let expired = self.running.partition_point(|(time, _)| time.saturating_add(self.life) <= settled);
        if let Some((_, sums)) = self.running.drain(..expired).next_back() {
            self.expired = sums;
        }
    }

    /// Visits each scope with the bytes that it has in this tranche, from its `horizon` on.
    pub fn each(&self, horizon: impl Fn(usize) -> Time, mut visit: impl FnMut(usize, u64)) {
        let Some((_, all)) = self.running.back() else { return };
        for Formula { scope, per_event, terms } in &self.formulas {
            let horizon = horizon(*scope);
            let before = self.before(self.running.partition_point(|(time, _)| *time < horizon));
            let kept = |term: &usize| all[*term] - before[*term];
            visit(*scope, per_event * kept(&EVENTS) + terms.iter().map(kept).sum::<u64>());
        }
    }
}

fn greatest_divisor(one: Time, other: Time) -> Time {
    if other == 0 { one } else { greatest_divisor(other, one % other) }
}
