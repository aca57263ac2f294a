//! One window that moves along an entity's events, for the times that sums do not decide.
//!
//! A move costs as much as the events that enter and leave. Times are tested in order, so each event does both once,
//! unless a late event sends the window back.

use super::plays::{Play, Plays};
use crate::event::{Event, MINUS_INFINITY, Sign};
use crate::module::{HitTest, ValueTest};
use crate::runtime::windowing::event_tree::EventTree;
use crate::window::Window;

pub(super) struct Cursor {
    pub window: Window,
    /// It has the events that count in the window.
    pub test: Box<dyn ValueTest>,
}

impl Cursor {
    /// Before all events.
    pub fn new(test: Box<dyn ValueTest>) -> Self {
        Self { window: Window { start: MINUS_INFINITY, end: MINUS_INFINITY }, test }
    }

    /// Follows an event that comes or goes where the window stands.
    pub fn change<S>(&mut self, event: &Event, play: &Play, sign: Sign, events: &EventTree<S>) {
        if self.window.holds(event.time()) && play.counts_from(self.window.start) {
            self.test.change(event, play.role, sign);
            self.change_next(play, self.window, sign.opposite(), events);
        }
    }

    /// Moves to another window of the same width.
    pub fn move_to<S>(&mut self, window: Window, events: &EventTree<S>, plays: &Plays, test: &dyn HitTest) {
        let old = std::mem::replace(&mut self.window, window);
        let (earlier, later) = (old.min(window), old.max(window));
        let forwards = if old < window { Sign::Add } else { Sign::Withdraw };
        let shared = Window { start: later.start, end: earlier.end };
        events.each_in(Window { start: earlier.start, end: earlier.end.min(later.start) }, &mut |event| {
            for play in plays.of(event, test) {
                if play.counts_from(earlier.start) {
                    self.test.change(event, play.role, forwards.opposite());
                }
                self.change_next(&play, shared, forwards, events);
            }
        });
        events.each_in(Window { start: earlier.end.max(later.start), end: later.end }, &mut |event| {
            for play in plays.of(event, test).iter().filter(|play| play.counts_from(later.start)) {
                self.test.change(event, play.role, forwards);
            }
        });
    }

    /// Applies `sign` to the next event with the same value as `play`, if that is in `window`.
    fn change_next<S>(&mut self, play: &Play, window: Window, sign: Sign, events: &EventTree<S>) {
        if let Some(next) = play.next.filter(|next| window.holds(next.time)).and_then(|next| events.get(next)) {
            self.test.change(next, play.role, sign);
        }
    }
}
