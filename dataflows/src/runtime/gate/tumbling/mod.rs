//! Windows that tile time. Each window has one flat buffer for all entities, which is dropped whole.
//!
//! An event costs one append and one probe of a small table. The table is keyed by a short hash of the entity and
//! never compares names: entities whose hashes collide share a cell, which can only make the candidate test pass
//! sooner, and they are told apart when the cell is published.

mod cell;
mod pages;
mod slice;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use jiff::tz::TimeZone;

use super::{Gate, Outlet};
use crate::event::Event;
use crate::module::Module;
use crate::packed::{Packed, Sign};
use crate::runtime::Rules;
use crate::runtime::spill::Claim;
use crate::runtime::timers::earliest;
use crate::time::{Duration, Time};
use crate::windows::{Window, aligned, local_day};
use slice::Slice;

pub(super) enum Grid {
    Even(Duration),
    Days(TimeZone),
}

impl Grid {
    fn window(&self, time: Time) -> Window {
        match self {
            Self::Even(width) => aligned(time, *width),
            Self::Days(zone) => local_day(time, zone),
        }
    }
}

pub(super) struct Tumbling {
    grid: Grid,
    hasher: foldhash::fast::RandomState,
    /// By their ends.
    slices: BTreeMap<Time, Box<Slice>>,
    /// The ends of the slices that may have something to publish.
    waiting: BTreeSet<Time>,
    has_withdrawals: bool,
    claim: Option<Claim>,
    /// Events since the claim was brought up to date.
    unclaimed: usize,
}

impl Tumbling {
    pub fn new(grid: Grid, rules: &Rules) -> Self {
        let (hasher, slices, waiting) = Default::default();
        let claim = rules.spill.as_ref().map(|spill| spill.claim());
        Self { grid, hasher, slices, waiting, has_withdrawals: false, claim, unclaimed: 0 }
    }

    #[cold]
    fn open_slice(&mut self, time: Time) {
        let window = self.grid.window(time);
        // Under an allowance, room that is not used yet must not be taken.
        let before = self.slices.get(&window.start).filter(|_| self.claim.is_none());
        self.slices.insert(window.end, Box::new(Slice::new(window, before.map(|slice| &**slice))));
    }
}

impl<M: Module> Gate<M> for Tumbling {
    #[inline]
    fn offer(&mut self, event: Packed<'_>, outlet: &Outlet<M>) {
        let time = event.time();
        let found = match self.slices.last_entry().filter(|last| last.get().window.holds(time)) {
            Some(newest) => Some(newest.into_mut()),
            None => self.slices.range_mut(time + 1..).next().map(|(_, slice)| slice).filter(|it| it.window.holds(time)),
        };
        let Some(slice) = found else {
            self.open_slice(time);
            return self.offer(event, outlet);
        };
        self.has_withdrawals |= event.sign() == Sign::Withdraw;
        self.unclaimed += 1;
        if slice.offer(self.hasher.hash_one(event.entity) as u32, event, outlet) {
            self.waiting.insert(slice.window.end);
        }
    }

    fn relieve(&mut self) {
        // Adding up the slices waits until events have paid for it.
        let Some(claim) = self.claim.as_mut().filter(|_| self.unclaimed >= self.slices.len()) else { return };
        self.unclaimed = 0;
        if claim.is_over(self.slices.values().map(|slice| slice.bytes()).sum()) {
            self.slices.values_mut().filter(|slice| slice.bytes() > 0).for_each(|slice| slice.spill(claim));
            claim.set(0);
        }
    }

    fn end_tick(&mut self, outlet: &mut Outlet<M>) {
        while let Some(end) = self.waiting.first().copied().filter(|end| *end <= outlet.ripe_until()) {
            self.waiting.remove(&end);
            self.slices.get_mut(&end).into_iter().for_each(|slice| slice.publish(outlet));
        }
        while let Some(first) = self.slices.first_entry().filter(|first| *first.key() <= outlet.settled()) {
            first.remove();
        }
        self.claim.iter_mut().filter(|_| self.slices.is_empty()).for_each(|claim| claim.set(0));
        if std::mem::take(&mut self.has_withdrawals) {
            self.slices.values_mut().for_each(|slice| slice.compact());
        }
    }

    fn deadline(&self, outlet: &Outlet<M>) -> Option<Time> {
        let ripens = self.waiting.first().map(|end| outlet.ripe_at(*end));
        earliest([ripens, self.slices.first_key_value().map(|(end, _)| outlet.rules.final_at(*end))])
    }

    fn each_group(&self, visit: &mut dyn FnMut(&str, &[Event])) {
        self.slices.values().for_each(|slice| slice.each_group(visit));
    }

    fn slice_of(&self, time: Time) -> Option<Window> {
        Some(self.grid.window(time))
    }

    fn horizon(&self, settled: Time) -> Time {
        self.grid.window(settled).start
    }
}
