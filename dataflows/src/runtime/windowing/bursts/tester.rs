//! Finds which of one entity's times are hits, and which verdicts change when an event comes or goes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::smallvec;

use super::cursor::Cursor;
use super::plays::Plays;
use super::sums::{Judge, Scratch, SumTree};
use crate::event::{Event, INFINITY, Sign, Time};
use crate::module::{Declaration, HitTest, Tally};
use crate::runtime::windowing::event_tree::EventTree;
use crate::window::Window;

/// What makes a hit, for all entities of a scope.
pub(in crate::runtime::windowing) struct HitRule {
    pub width: Time,
    pub test: Arc<dyn HitTest>,
    /// The module's candidate test.
    pub least: Tally,
}

impl HitRule {
    /// `None` unless the module has a rolling window.
    pub fn of(declaration: &Declaration) -> Option<Self> {
        let (width, test) = (declaration.windows.rolling_width()?.micros(), declaration.hit_test.clone()?);
        Some(Self { width, least: declaration.least, test })
    }

    /// The window that is tested at `time`.
    pub fn window_at(&self, time: Time) -> Window {
        Window::trailing(time, self.width)
    }

    /// What an event adds to the sums while it counts for `role`.
    fn terms(&self, event: &Event, role: usize) -> Scratch {
        let mut terms = smallvec![0; self.test.sums()];
        self.test.add(event, role, &mut terms);
        terms
    }
}

/// The times whose verdicts have changed, each with whether it is a hit now.
pub(super) type Flips = BTreeMap<Time, bool>;

#[derive(Serialize, Deserialize)]
pub(super) struct Tester {
    pub sums: SumTree,
    plays: Plays,
    #[serde(skip)]
    cursor: Option<Cursor>,
    /// The verdicts outside this are up to date.
    stale: Option<Range<Time>>,
    flips: Flips,
}

impl Tester {
    /// With these events, none of which has been tested.
    pub fn new<S>(events: &EventTree<S>, rule: &HitRule) -> Self {
        let (plays, cursor, stale, flips) = Default::default();
        let mut tester = Self { sums: SumTree::new(rule.test.sums()), plays, cursor, stale, flips };
        events.each_in(Window::GLOBAL, &mut |event| tester.change(event, Sign::Add, events, rule));
        tester
    }

    pub fn change<S>(&mut self, event: &Event, sign: Sign, events: &EventTree<S>, rule: &HitRule) {
        let (time, end) = (event.time(), event.time() + rule.width);
        for play in self.plays.of(event, &*rule.test) {
            // Once the previous event of its value has left the window, it counts in place of the next.
            let from = play.previous.map_or(time, |previous| previous.time + rule.width);
            let next = play.next.and_then(|next| events.get(next)).map(|next| (next, sign.opposite()));
            for (event, sign) in next.into_iter().chain([(event, sign)]) {
                let times = from.max(event.time())..end;
                if !times.is_empty() {
                    self.sums.change(&rule.terms(event, play.role), times, sign);
                }
            }
            self.cursor.iter_mut().for_each(|cursor| cursor.change(event, &play, sign, events));
            self.plays.change(play, sign);
        }
        if self.sums.note_event(time, sign) {
            self.flips.insert(time, false);
        }
        self.stale = Some(self.stale.take().map_or(time..end, |stale| stale.start.min(time)..stale.end.max(end)));
    }

    /// Brings the verdicts on `times` up to date. Those on earlier times are never needed again.
    pub fn test<S>(&mut self, times: Range<Time>, events: &EventTree<S>, rule: &HitRule) -> Flips {
        if let Some(stale) = self.stale.take_if(|stale| stale.start < times.end) {
            let Self { sums, plays, cursor, flips, .. } = self;
            let due = stale.start.max(times.start)..stale.end.min(times.end);
            sums.judge(&due, &mut Verdicts { rule, events, plays, cursor, flips });
            let next = (times.end < INFINITY).then(|| events.first_from(times.end, None)).flatten();
            self.stale = next.map(|next| next..stale.end).filter(|rest| !rest.is_empty());
        }
        std::mem::take(&mut self.flips)
    }

    /// The first time that is waiting to be tested.
    pub fn next_untested(&self) -> Option<Time> {
        self.stale.as_ref().map(|stale| stale.start)
    }

    pub fn forget_before(&mut self, time: Time) {
        self.sums.forget_before(time);
        self.plays.forget_before(time);
        self.cursor.take_if(|cursor| cursor.window.start < time);
    }
}

struct Verdicts<'a, S> {
    rule: &'a HitRule,
    events: &'a EventTree<S>,
    plays: &'a Plays,
    cursor: &'a mut Option<Cursor>,
    flips: &'a mut Flips,
}

impl<S> Judge for Verdicts<'_, S> {
    fn is_sure(&self, is_hit: bool, least: &[i128], most: &[i128]) -> bool {
        self.rule.test.verdict(least, most) == Some(is_hit)
    }

    fn judge(&mut self, time: Time, sums: &[i128], was_hit: bool) -> bool {
        let test = &*self.rule.test;
        let is_hit = test.verdict(sums, sums).unwrap_or_else(|| {
            let cursor = self.cursor.get_or_insert_with(|| Cursor::new(test.value_test()));
            cursor.move_to(self.rule.window_at(time), self.events, self.plays, test);
            cursor.test.holds()
        });
        if is_hit != was_hit {
            self.flips.insert(time, is_hit);
        }
        is_hit
    }
}
