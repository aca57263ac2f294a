//! Windows that window_state time. Each window has a few flat buffers for all entities, which are dropped whole.
//!
//! An event costs one append and one probe of a small table. The table is keyed by a short hash of the entity and
//! never compares names: entities whose hashes collide share a group, which can only make the candidate test pass
//! sooner, and they are told apart when the group is published.

mod bin;
mod group;
mod pages;
mod revisable;
mod window;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

use super::WindowBuffer;
use super::publisher::Publisher;
use crate::event::{Duration, Event, PackedEvent, Sign, Time};
use crate::module::Module;
use crate::runtime::options::ScopeOptions;
use crate::runtime::state::Reservation;
use crate::window::{Calendar, Window, aligned, calendar_window};
use bin::Bin;
use window::OpenWindow;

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
    open: BTreeMap<Time, OpenWindow>,
    /// The ends of the windows that may have something to publish.
    waiting: BTreeSet<Time>,
    has_withdrawals: bool,
    reservation: Option<Reservation>,
    /// Events since the reservation was brought up to date.
    uncounted: usize,
}

impl Tumbling {
    pub fn new(grid: Grid, options: &ScopeOptions) -> Self {
        let (hasher, open, waiting) = Default::default();
        let reservation = options.spill.as_ref().map(|spill| spill.reserve());
        Self { grid, hasher, open, waiting, has_withdrawals: false, reservation, uncounted: 0 }
    }

    #[cold]
    fn open_window(&mut self, time: Time, ready_until: Time) {
        let window = self.grid.window(time);
        let is_append_only = ready_until < window.end;
        let window_state = OpenWindow::new(window, self.open.get(&window.start), is_append_only);
        self.waiting.extend(is_append_only.then_some(window.end));
        self.open.insert(window.end, window_state);
    }
}

impl<M: Module> WindowBuffer<M> for Tumbling {
    #[inline]
    fn offer(&mut self, event: PackedEvent<'_>, publisher: &Publisher<M>) {
        let time = event.time();
        let found = match self.open.last_entry().filter(|last| last.get().window.holds(time)) {
            Some(newest) => Some(newest.into_mut()),
            None => self
                .open
                .range_mut(time + 1..)
                .next()
                .map(|(_, window_state)| window_state)
                .filter(|it| it.window.holds(time)),
        };
        let Some(window_state) = found else {
            self.open_window(time, publisher.ready_until());
            return self.offer(event, publisher);
        };
        if event.sign() == Sign::Withdraw {
            // Only groups can free what is withdrawn.
            window_state.catch_up(publisher);
            self.has_withdrawals = true;
        }
        self.uncounted += 1;
        if window_state.offer(self.hasher.hash_one(event.entity), event, publisher) {
            self.waiting.insert(window_state.window.end);
        }
    }

    fn spill_if_needed(&mut self) {
        // Adding up the windows waits until events have paid for it.
        let Some(reservation) =
            self.reservation.as_mut().filter(|it| it.is_active() && self.uncounted >= self.open.len())
        else {
            return;
        };
        self.uncounted = 0;
        if reservation.is_over(self.open.values().map(OpenWindow::bytes).sum()) {
            // Any of a few windows may yet grow large, and so may the newest. Millions cannot each have pages for that.
            let share = reservation.allowance() / self.open.len().div_ceil(FEW_WINDOWS).max(1);
            for (age, window_state) in
                self.open.values_mut().rev().enumerate().filter(|(_, window_state)| window_state.bytes() > 0)
            {
                let expected = if age == 0 { usize::MAX } else { share.max(4 * window_state.bytes()) };
                window_state.spill(reservation, expected.min(reservation.allowance()));
            }
            reservation.set(0);
        }
    }

    fn end_tick(&mut self, publisher: &mut Publisher<M>) {
        while let Some(end) = self.waiting.first().copied().filter(|end| *end <= publisher.ready_until()) {
            self.waiting.remove(&end);
            self.open.get_mut(&end).into_iter().for_each(|window_state| window_state.publish(publisher));
        }
        while let Some(first) = self.open.first_entry().filter(|first| *first.key() <= publisher.settled()) {
            first.remove();
        }
        self.reservation.iter_mut().filter(|_| self.open.is_empty()).for_each(|reservation| reservation.set(0));
        if std::mem::take(&mut self.has_withdrawals) {
            self.open.values_mut().flat_map(|window_state| &mut window_state.bins).for_each(Bin::compact);
        }
    }

    fn next_ready(&self) -> Option<Time> {
        self.waiting.first().copied()
    }

    fn next_sweep(&self) -> Option<Time> {
        self.open.first_key_value().map(|(end, _)| *end)
    }

    fn catch_up(&mut self, publisher: &Publisher<M>) {
        self.open.values_mut().for_each(|window_state| window_state.catch_up(publisher));
    }

    fn each_group(&self, visit: &mut dyn FnMut(&str, &[Event])) {
        self.open.values().flat_map(|window_state| &window_state.bins).for_each(|bin| bin.each_group(visit));
    }

    fn slice_of(&self, time: Time) -> Option<Window> {
        Some(self.grid.window(time))
    }

    fn horizon(&self, settled: Time) -> Time {
        self.grid.window(settled).start
    }
}
