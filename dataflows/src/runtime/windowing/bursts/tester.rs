//! Finds which of one entity's times are hits, and which verdicts change when an event comes or goes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::counts::{CountTree, Counts, Judge};
use super::cursor::Cursor;
use super::plays::Plays;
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
    /// Whether counts alone decide.
    is_by_counts: bool,
}

impl HitRule {
    /// `None` unless the module has a rolling window.
    pub fn of(declaration: &Declaration) -> Option<Self> {
        let (width, test) = (declaration.windows.rolling_width()?.micros(), declaration.hit_test.clone()?);
        Some(Self { width, least: declaration.least, is_by_counts: test.value_test().is_none(), test })
    }

    /// The window that is tested at `time`.
    pub fn window_at(&self, time: Time) -> Window {
        Window::trailing(time, self.width)
    }

    /// Whether the counts in `for_min` are enough, and those in `for_max` are not too many.
    pub fn fits(&self, for_min: &Counts, for_max: &Counts) -> bool {
        self.test.has_enough(&unsigned(for_min)) && !self.test.has_too_many(&unsigned(for_max))
    }
}

/// A count can be below zero only at a settled time, where events have been forgotten.
pub(super) fn unsigned(counts: &Counts) -> SmallVec<[u64; 4]> {
    counts.iter().map(|count| u64::try_from(*count).unwrap_or(0)).collect()
}

/// The times whose verdicts have changed, each with whether it is a hit now.
pub(super) type Flips = BTreeMap<Time, bool>;

#[derive(Serialize, Deserialize)]
pub(super) struct Tester {
    pub counts: CountTree,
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
        let mut tester = Self { counts: CountTree::new(rule.test.roles()), plays, cursor, stale, flips };
        events.each_in(Window::GLOBAL, &mut |event| tester.change(event, Sign::Add, events, rule));
        tester
    }

    pub fn change<S>(&mut self, event: &Event, sign: Sign, events: &EventTree<S>, rule: &HitRule) {
        let (time, end) = (event.time(), event.time() + rule.width);
        for play in self.plays.of(event, &*rule.test) {
            // A value counts once, so the event adds to the count only where neither of its neighbours does.
            let from = play.previous.map_or(time, |previous| time.max(previous.time + rule.width));
            self.counts.count(play.role, from..play.next.map_or(end, |next| end.min(next.time)), sign);
            self.cursor.iter_mut().for_each(|cursor| cursor.change(event, &play, sign, events));
            self.plays.change(play, sign);
        }
        if self.counts.note_event(time, sign) {
            self.flips.insert(time, false);
        }
        self.stale = Some(self.stale.take().map_or(time..end, |stale| stale.start.min(time)..stale.end.max(end)));
    }

    /// Brings the verdicts on `times` up to date. Those on earlier times are never needed again.
    pub fn test<S>(&mut self, times: Range<Time>, events: &EventTree<S>, rule: &HitRule) -> Flips {
        if let Some(stale) = self.stale.take_if(|stale| stale.start < times.end) {
            let Self { counts, plays, cursor, flips, .. } = self;
            let due = stale.start.max(times.start)..stale.end.min(times.end);
            counts.judge(&due, &mut Verdicts { rule, events, plays, cursor, flips });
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
        self.counts.forget_before(time);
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

impl<S> Verdicts<'_, S> {
    fn values_hold(&mut self, time: Time) -> bool {
        if self.cursor.is_none() {
            *self.cursor = self.rule.test.value_test().map(Cursor::new);
        }
        self.cursor.as_mut().is_none_or(|cursor| {
            cursor.move_to(self.rule.window_at(time), self.events, self.plays, &*self.rule.test);
            cursor.test.holds()
        })
    }
}

impl<S> Judge for Verdicts<'_, S> {
    fn is_sure(&self, is_hit: bool, least: &Counts, most: &Counts) -> bool {
        if is_hit { self.rule.is_by_counts && self.rule.fits(least, most) } else { !self.rule.fits(most, least) }
    }

    fn judge(&mut self, time: Time, counts: &Counts, was_hit: bool) -> bool {
        let is_hit = self.rule.fits(counts, counts) && (self.rule.is_by_counts || self.values_hold(time));
        if is_hit != was_hit {
            self.flips.insert(time, is_hit);
        }
        is_hit
    }
}
