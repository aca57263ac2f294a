//! Windows that tile time. Each window has a few flat buffers for all entities, which are dropped whole.
//!
//! An event costs one append and one probe of a small table. The table is keyed by a short hash of the entity and
//! never compares names: entities whose hashes collide share a cell, which can only make the candidate test pass
//! sooner, and they are told apart when the cell is published.

mod cell;
mod pages;
mod slice;
mod tile;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use super::{Gate, Outlet};
use crate::calendar::Calendar;
use crate::event::Event;
use crate::module::Module;
use crate::packed::{Packed, Sign};
use crate::runtime::Rules;
use crate::runtime::spill::Claim;
use crate::time::{Duration, Time};
use crate::windows::{Window, aligned, calendar_window};
use slice::Slice;
use tile::Tile;

const FEW_WINDOWS: usize = 16;

pub(super) enum Grid {
    Even(Duration),
    Calendar(Calendar),
}

impl Grid {
    fn window(&self, time: Time) -> Window {
        match self {
            Self::Even(width) => aligned(time, *width),
            Self::Calendar(calendar) => calendar_window(time, calendar),
        }
    }
}

pub(super) struct Tumbling {
    grid: Grid,
    hasher: foldhash::fast::RandomState,
    /// By their ends.
    tiles: BTreeMap<Time, Tile>,
    /// The ends of the windows that may have something to publish.
    waiting: BTreeSet<Time>,
    has_withdrawals: bool,
    claim: Option<Claim>,
    /// Events since the claim was brought up to date.
    unclaimed: usize,
}

impl Tumbling {
    pub fn new(grid: Grid, rules: &Rules) -> Self {
        let (hasher, tiles, waiting) = Default::default();
        let claim = rules.spill.as_ref().map(|spill| spill.claim());
        Self { grid, hasher, tiles, waiting, has_withdrawals: false, claim, unclaimed: 0 }
    }

    #[cold]
    fn open_tile(&mut self, time: Time, ripe_until: Time) {
        let window = self.grid.window(time);
        let puts_off = ripe_until < window.end;
        let tile = Tile::new(window, self.tiles.get(&window.start), puts_off);
        self.waiting.extend(puts_off.then_some(window.end));
        self.tiles.insert(window.end, tile);
    }
}

impl<M: Module> Gate<M> for Tumbling {
    #[inline]
    fn offer(&mut self, event: Packed<'_>, outlet: &Outlet<M>) {
        let time = event.time();
        let found = match self.tiles.last_entry().filter(|last| last.get().window.holds(time)) {
            Some(newest) => Some(newest.into_mut()),
            None => self.tiles.range_mut(time + 1..).next().map(|(_, tile)| tile).filter(|it| it.window.holds(time)),
        };
        let Some(tile) = found else {
            self.open_tile(time, outlet.ripe_until());
            return self.offer(event, outlet);
        };
        if event.sign() == Sign::Withdraw {
            // Only cells can free what is withdrawn.
            tile.catch_up(outlet);
            self.has_withdrawals = true;
        }
        self.unclaimed += 1;
        if tile.offer(self.hasher.hash_one(event.entity), event, outlet) {
            self.waiting.insert(tile.window.end);
        }
    }

    fn relieve(&mut self) {
        // Adding up the windows waits until events have paid for it.
        let Some(claim) = self.claim.as_mut().filter(|it| it.is_active() && self.unclaimed >= self.tiles.len()) else {
            return;
        };
        self.unclaimed = 0;
        if claim.is_over(self.tiles.values().map(Tile::bytes).sum()) {
            // Any of a few windows may yet grow large, and so may the newest. Millions cannot each have pages for that.
            let share = claim.allowance() / self.tiles.len().div_ceil(FEW_WINDOWS).max(1);
            for (age, tile) in self.tiles.values_mut().rev().enumerate().filter(|(_, tile)| tile.bytes() > 0) {
                let expected = if age == 0 { usize::MAX } else { share.max(4 * tile.bytes()) };
                tile.spill(claim, expected.min(claim.allowance()));
            }
            claim.set(0);
        }
    }

    fn end_tick(&mut self, outlet: &mut Outlet<M>) {
        while let Some(end) = self.waiting.first().copied().filter(|end| *end <= outlet.ripe_until()) {
            self.waiting.remove(&end);
            self.tiles.get_mut(&end).into_iter().for_each(|tile| tile.publish(outlet));
        }
        while let Some(first) = self.tiles.first_entry().filter(|first| *first.key() <= outlet.settled()) {
            first.remove();
        }
        self.claim.iter_mut().filter(|_| self.tiles.is_empty()).for_each(|claim| claim.set(0));
        if std::mem::take(&mut self.has_withdrawals) {
            self.tiles.values_mut().flat_map(|tile| &mut tile.slices).for_each(Slice::compact);
        }
    }

    fn next_ripening(&self) -> Option<Time> {
        self.waiting.first().copied()
    }

    fn next_sweep(&self) -> Option<Time> {
        self.tiles.first_key_value().map(|(end, _)| *end)
    }

    fn catch_up(&mut self, outlet: &Outlet<M>) {
        self.tiles.values_mut().for_each(|tile| tile.catch_up(outlet));
    }

    fn each_group(&self, visit: &mut dyn FnMut(&str, &[Event])) {
        self.tiles.values().flat_map(|tile| &tile.slices).for_each(|slice| slice.each_group(visit));
    }

    fn slice_of(&self, time: Time) -> Option<Window> {
        Some(self.grid.window(time))
    }

    fn horizon(&self, settled: Time) -> Time {
        self.grid.window(settled).start
    }
}
