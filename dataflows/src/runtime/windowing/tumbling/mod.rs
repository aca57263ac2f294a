//! The window buffer for tumbling windows. Each window has a few arenas for all entities, which are dropped whole.
//!
//! An event costs one append and one probe of a small table. The table is keyed by a short hash of the entity and never
//! compares names. Entities whose hashes collide share a group, which can only make the candidate test pass sooner, and
//! they are told apart when the group is published.

mod bin;
mod group;
mod pages;
mod revisable;
mod window;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use super::WindowBuffer;
use super::publisher::Publisher;
use crate::event::{Event, PackedEvent, Sign, Time};
use crate::module::Module;
use crate::runtime::options::ScopeOptions;
use crate::runtime::state::{Reservation, Spill, drop_through};
use crate::window::Windows;
use bin::Bin;
use window::OpenWindow;

/// Up to this many open windows are each given pages for the whole memory allowance when they spill.
const FEW_WINDOWS: usize = 16;

pub(super) struct Tumbling {
    windows: Windows,
    hasher: foldhash::fast::RandomState,
    /// By their ends.
    open: BTreeMap<Time, OpenWindow>,
    /// The ends of the windows that may have something to publish.
    waiting: BTreeSet<Time>,
    has_withdrawals: bool,
    reservation: Option<Reservation>,
    /// Events since the reservation was brought up to date.
    uncounted: usize,
}

impl Tumbling {
    pub fn new(windows: Windows, options: &ScopeOptions) -> Self {
        let (hasher, open, waiting) = Default::default();
        let reservation = options.spill.as_ref().map(Spill::reserve);
        Self { windows, hasher, open, waiting, has_withdrawals: false, reservation, uncounted: 0 }
    }

    #[cold]
    fn open_window(&mut self, time: Time, ready_until: Time) {
        let window = self.windows.first_window(time);
        let is_append_only = ready_until < window.end;
        let open = OpenWindow::new(window, self.open.get(&window.start), is_append_only);
        self.waiting.extend(is_append_only.then_some(window.end));
        self.open.insert(window.end, open);
    }
}

impl<M: Module> WindowBuffer<M> for Tumbling {
    #[inline]
    fn offer(&mut self, event: PackedEvent<'_>, publisher: &Publisher<M>) {
        let time = event.time();
        let found = match self.open.last_entry().filter(|last| last.get().window.holds(time)) {
            Some(newest) => Some(newest.into_mut()),
            None => self.open.range_mut(time + 1..).next().map(|(_, open)| open).filter(|it| it.window.holds(time)),
        };
        let Some(open) = found else {
            self.open_window(time, publisher.ready_until());
            return self.offer(event, publisher);
        };
        if event.sign() == Sign::Withdraw {
            // Withdrawn events can be freed only once they are in groups.
            open.catch_up(publisher);
            self.has_withdrawals = true;
        }
        self.uncounted += 1;
        if open.offer(self.hasher.hash_one(event.entity), event, publisher) {
            self.waiting.insert(open.window.end);
        }
    }

    fn spill_if_needed(&mut self) {
        // Measuring takes a step for each window, so it waits for as many events.
        let is_due = self.uncounted >= self.open.len();
        let Some(reservation) = self.reservation.as_mut().filter(|it| is_due && it.is_active()) else { return };
        self.uncounted = 0;
        if reservation.is_over(self.open.values().map(OpenWindow::bytes).sum()) {
            // Among few windows any may still grow large, and among many the newest may. Sizing the pages of millions
            // of windows for that would take too much memory.
            let share = reservation.allowance() / self.open.len().div_ceil(FEW_WINDOWS).max(1);
            for (age, open) in self.open.values_mut().rev().enumerate().filter(|(_, open)| open.bytes() > 0) {
                let expected = if age == 0 { usize::MAX } else { share.max(4 * open.bytes()) };
                open.spill(reservation, expected.min(reservation.allowance()));
            }
            reservation.set(0);
        }
    }

    fn end_tick(&mut self, publisher: &mut Publisher<M>) {
        while let Some(end) = self.waiting.first().copied().filter(|end| *end <= publisher.ready_until()) {
            self.waiting.remove(&end);
            self.open.get_mut(&end).into_iter().for_each(|open| open.publish(publisher));
        }
        drop_through(&mut self.open, publisher.settled());
        self.reservation.iter_mut().filter(|_| self.open.is_empty()).for_each(|reservation| reservation.set(0));
        if std::mem::take(&mut self.has_withdrawals) {
            self.open.values_mut().flat_map(|open| &mut open.bins).for_each(Bin::compact);
        }
    }

    fn next_ready(&self) -> Option<Time> {
        self.waiting.first().copied()
    }

    fn next_sweep(&self) -> Option<Time> {
        self.open.first_key_value().map(|(end, _)| *end)
    }

    fn each_group(&mut self, publisher: &Publisher<M>, visit: &mut dyn FnMut(&str, &[Event])) {
        self.open.values_mut().for_each(|open| open.catch_up(publisher));
        self.open.values().flat_map(|open| &open.bins).for_each(|bin| bin.each_group(visit));
    }
}
