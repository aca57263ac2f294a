//! One entity's hits that a late event can still change, and the onsets of the bursts that they start.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::tester::{Flips, HitRule, Tester};
use crate::event::{Event, INFINITY, Key, Sign, Time};
use crate::module::{Module, Pane};
use crate::runtime::options::Onsets;
use crate::runtime::revise::Change;
use crate::runtime::windowing::event_tree::EventTree;
use crate::runtime::windowing::publisher::Publisher;

/// What a tracker needs of its entity and scope.
pub(super) struct Context<'a, M: Module> {
    pub name: &'a Key,
    pub events: &'a mut EventTree<M::Summary>,
    /// The first and the last settled hit of a burst that is not over.
    pub open: Option<(Time, Time)>,
    /// Every hit before this has been settled.
    pub settled: Time,
    pub rule: &'a HitRule,
    pub publisher: &'a mut Publisher<M>,
}

impl<M: Module> Context<'_, M> {
    fn pane_at(&self, hit: Time) -> Pane {
        Pane { window: self.rule.window_at(hit), entity: self.name.clone() }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Tracker {
    tester: Tester,
    hits: BTreeSet<Time>,
    /// The hits that start a burst. The dataflow holds their onsets.
    firsts: BTreeSet<Time>,
    /// The onsets that the tick has changed, each with its new events. `None` means that it is to be published afresh.
    revised: BTreeMap<Time, Option<Vec<Event>>>,
}

impl Tracker {
    pub fn new<S>(events: &EventTree<S>, rule: &HitRule) -> Box<Self> {
        let (hits, firsts, revised) = Default::default();
        Box::new(Self { tester: Tester::new(events, rule), hits, firsts, revised })
    }

    /// Whether every change must be tested at once, and not only when its time is ready. A first hit may have been
    /// emitted, and if it goes, the hit that takes its place must be named, however late that is.
    pub fn is_eager(&self) -> bool {
        !self.firsts.is_empty()
    }

    pub fn change<S>(&mut self, event: &Event, sign: Sign, events: &EventTree<S>, rule: &HitRule) {
        self.tester.change(event, sign, events, rule);
        if let Some(first) = self.first_within_width(event.time(), rule) {
            match (self.revised.entry(first).or_insert(Some(Vec::new())), sign) {
                (Some(added), Sign::Add) => added.push(event.clone()),
                (revised, _) => *revised = None,
            }
        }
    }

    /// Brings the dataflow up to date, and returns the first time that is still to be tested.
    pub fn refresh<M: Module>(&mut self, context: &mut Context<'_, M>) -> Option<Time> {
        if !self.is_eager() {
            self.test_until(context.publisher.ready_until(), context);
        }
        if self.is_eager() {
            self.test_until(INFINITY, context);
        }
        for (first, added) in std::mem::take(&mut self.revised) {
            let pane = context.pane_at(first);
            if let Some(mut added) = added {
                added.sort();
                context.publisher.add_events(&pane, &added);
            } else {
                context.publisher.retract(&pane);
                context.publisher.add_from(context.events, &pane);
            }
        }
        self.tester.next_untested()
    }

    fn test_until<M: Module>(&mut self, until: Time, context: &mut Context<'_, M>) {
        let flips = self.tester.test(context.settled..until, context.events, context.rule);
        if !flips.is_empty() {
            self.apply(&flips, context);
        }
    }

    fn apply<M: Module>(&mut self, flips: &Flips, context: &mut Context<'_, M>) {
        let near = flips.keys().filter_map(|time| self.first_within_width(*time, context.rule));
        let in_doubt: BTreeMap<_, _> = near.map(|first| (first, self.last_hit_of(first))).collect();
        for (&time, &is_hit) in flips {
            let has_changed = if is_hit { self.hits.insert(time) } else { self.hits.remove(&time) };
            if has_changed && context.publisher.options.onsets == Onsets::AtEveryHit {
                let pane = context.pane_at(time);
                context.publisher.note(&pane, Change::Hit(is_hit));
            }
        }
        for time in flips.keys() {
            let next = self.hits.range(time..).next().copied().filter(|hit| self.is_first(*hit, context));
            if let Some(first) = next.filter(|first| self.firsts.insert(*first)) {
                self.revised.insert(first, None);
            }
        }
        let moved: Vec<_> = in_doubt.into_iter().filter(|(first, _)| !self.is_first(*first, context)).collect();
        for (first, _) in &moved {
            self.firsts.remove(first);
            self.revised.remove(first);
        }
        for (first, last) in moved {
            let (old, width) = (context.pane_at(first), context.rule.width);
            context.publisher.retract(&old);
            // Its place is taken by the earliest burst with a hit less than the width from one of its own.
            let heir = self.hits.range(first - width + 1..last + width).next().and_then(|hit| {
                self.firsts.range(..=hit).next_back().copied().or(context.open.map(|(first, _)| first))
            });
            if let Some(new) = heir.map(|first| context.pane_at(first)) {
                context.publisher.note_replacement(&old, &new);
            }
        }
    }

    /// The first hit of a burst that is less than the width after `time`, or at it. There cannot be two.
    fn first_within_width(&self, time: Time, rule: &HitRule) -> Option<Time> {
        self.firsts.range(time..time + rule.width).next().copied()
    }

    fn last_hit_of(&self, first: Time) -> Time {
        let next = self.firsts.range(first + 1..).next().map_or(INFINITY, |next| *next);
        self.hits.range(..next).next_back().map_or(first, |last| *last)
    }

    fn is_first<M: Module>(&self, time: Time, context: &Context<'_, M>) -> bool {
        let previous = self.hits.range(..time).next_back().copied().or(context.open.map(|(_, last)| last));
        self.hits.contains(&time) && previous.is_none_or(|previous| time - previous >= context.rule.width)
    }

    pub fn next_hit(&self) -> Option<Time> {
        self.hits.first().copied()
    }

    /// Takes out the earliest hit, if it is before `settled`.
    pub fn settle_hit(&mut self, settled: Time) -> Option<Time> {
        let hit = self.next_hit().filter(|hit| *hit < settled)?;
        self.hits.pop_first();
        self.firsts.remove(&hit);
        Some(hit)
    }

    pub fn forget_before(&mut self, time: Time) {
        self.tester.forget_before(time);
    }
}
