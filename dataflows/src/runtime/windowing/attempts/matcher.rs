//! All attempts of one entity. It follows them, selects among their matches, and publishes those that are chosen.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Shared;
use super::attempt::{Attempt, Outcome, Stale};
use super::dependencies::Dependencies;
use super::index::{AttemptInput, EntityEvents, Index, first_events};
use super::limits::Limits;
use super::selection::{Consumed, Selection};
use super::walk::Found;
use crate::event::{Event, INFINITY, Key, MINUS_INFINITY, Position, Sign, Time};
use crate::module::{Module, Overlap, Pane, SearchPlan};
use crate::runtime::revise::Change;
use crate::runtime::windowing::publisher::{Phase, Publisher};
use crate::window::Window;

/// What a matcher works with.
pub(super) struct Context<'a, M: Module> {
    pub name: &'a Key,
    pub events: &'a EntityEvents,
    pub shared: &'a mut Shared,
    pub publisher: &'a mut Publisher<M>,
}

impl<M: Module> Context<'_, M> {
    fn pane(&self, first: Position) -> Pane {
        Pane { window: Window { start: first.time, end: first.time + self.shared.within }, entity: self.name.clone() }
    }

    fn send(&mut self, first: Position, summary: Option<Arc<M::Summary>>, phase: Phase, diff: isize) {
        if let Some(summary) = summary {
            self.publisher.send(self.pane(first), summary, phase, diff);
        }
    }

    fn input<'a>(&'a self, index: &'a Index) -> AttemptInput<'a> {
        AttemptInput { search: &self.shared.search, events: self.events, index }
    }
}

pub(super) struct Matcher<M: Module> {
    /// By their first events.
    attempts: BTreeMap<Position, Box<Attempt<M::Summary>>>,
    index: Index,
    /// The attempts that events since the last refresh may have changed.
    stale: BTreeMap<Position, Stale>,
    /// Those events change no match that is due before this.
    stale_from: Time,
    /// No published match is due after this.
    published_until: Time,
    /// When its timer for a postponed refresh is set for.
    wake: Option<Time>,
    dependencies: Dependencies,
    selection: Selection,
    limits: Limits,
}

impl<M: Module> Matcher<M> {
    /// A matcher that has yet to start the attempts of `events`.
    pub fn new(events: &EntityEvents, search: &SearchPlan, consumed: Consumed) -> Box<Self> {
        let Consumed { last, events: held, capped_at } = consumed;
        let stale = first_events(events).map(|first| (first.position, Stale::default())).collect();
        let (index, selection) = (Index::of(search, events), Selection::new(last, held));
        let (attempts, wake, dependencies) = Default::default();
        let (stale_from, published_until, limits) = (MINUS_INFINITY, MINUS_INFINITY, Limits::after(capped_at));
        Box::new(Self { attempts, index, stale, stale_from, published_until, wake, dependencies, selection, limits })
    }

    pub fn consumed(&self) -> Consumed {
        let Selection { last_consumed, held, .. } = &self.selection;
        Consumed { last: *last_consumed, events: held.clone(), capped_at: self.limits.expired }
    }

    /// Whether a future match could still carry a gap because of an expired attempt.
    pub fn marks_after(&self, horizon: Time) -> bool {
        self.limits.expired >= Some(horizon)
    }

    /// Notes that an event was added or withdrawn.
    pub fn notice(&mut self, event: &Event, sign: Sign, search: &SearchPlan) {
        let (at, keys) = (event.position, search.keys(event));
        match sign {
            Sign::Add => self.index.insert(&keys, at),
            Sign::Withdraw => self.index.remove(&keys, at),
        }
        self.stale_from = self.stale_from.min(at.time + 1);
        self.dependencies.invalidate(event, &keys, |first, subset| {
            self.stale.entry(first).or_default().subsets.push(subset);
        });
        if event.roles.contains(0) {
            self.stale.entry(at).or_default().is_new = true;
        }
    }

    /// Brings the attempts and the dataflow up to date with the events. If no version can depend on that yet, it only
    /// sets a timer, so events ahead of the watermark restart an attempt once, however many ticks they take.
    pub fn refresh(&mut self, context: &mut Context<'_, M>) {
        let ready = context.publisher.ready_until();
        self.wake.take_if(|at| *at <= ready);
        if self.published_until <= ready && ready < self.stale_from {
            if self.stale_from < INFINITY {
                context.shared.refresh_timers.arm(&mut self.wake, self.stale_from, || context.name.clone());
            }
            return;
        }
        self.stale_from = INFINITY;
        // Latest first, as an attempt may depend on a later one.
        while let Some((first, stale)) = self.stale.pop_last() {
            self.follow(first, &stale, context);
        }
        self.dependencies.end_refresh();
        let input = context.input(&self.index);
        let taken = |first| {
            let taken = self.attempts.get(&first).map(|attempt| attempt.taken(first, input));
            taken.into_iter().flatten().map(|(event, _)| event.position).collect()
        };
        let mut touched = self.selection.choose(input.search.overlap, taken);
        for dues in self.limits.take_changed() {
            touched.extend(self.selection.chosen_in(dues));
        }
        touched.sort_unstable();
        touched.dedup();
        for first in touched {
            self.present(first, context);
        }
    }

    fn follow(&mut self, first: Position, stale: &Stale, context: &mut Context<'_, M>) {
        let (input, within) = (context.input(&self.index), context.shared.within);
        let Some(event) = input.events.get(first).filter(|event| event.roles.contains(0)) else {
            if let Some(time) = self.forget(first, Phase::Output, context) {
                self.limits.set(time, first, false, within);
            }
            return;
        };
        let (search, old) = (input.search, self.attempts.remove(&first));
        let (before, capped_at) = old.as_ref().map(|it| (it.outcome(), it.walk.capped_at)).unwrap_or_default();
        let (changed_from, mut attempt) = match old {
            Some(attempt) if !stale.is_new && stale.subsets.is_empty() => (None, attempt),
            Some(mut attempt) => (Some(attempt.update(event, within, stale, input, &mut self.dependencies)), attempt),
            None => {
                let shown = context.shared.expected.contains(&first);
                (Some(first), Attempt::new(event, within, shown, input, &mut self.dependencies))
            }
        };
        match attempt.walk.successor.map(|successor| self.attempts.get(&successor)) {
            Some(Some(successor)) => attempt.inherit(successor.outcome(), first.time + within),
            // The successor was final, so what was inherited from it holds.
            Some(None) => {}
            None => attempt.inherit(Outcome::default(), first.time),
        }
        // A predecessor that was final must not come back.
        let predecessor = search.succession(event).and_then(|key| self.index.before(key, first));
        let predecessor = predecessor.filter(|predecessor| self.attempts.contains_key(predecessor));
        let attempt = self.attempts.entry(first).or_insert(attempt);
        if attempt.walk.capped_at != capped_at && search.marks_gaps {
            capped_at.into_iter().for_each(|time| self.limits.set(time, first, false, within));
            attempt.walk.capped_at.into_iter().for_each(|time| self.limits.set(time, first, true, within));
        }
        // The same route leads to other events if one on it has been replaced.
        let is_touched = |found: &Found| {
            changed_from.is_some_and(|at| at <= found.route.last)
                || stale.by_successor && attempt.walk.found.as_ref() != Some(found)
        };
        if attempt.outcome() == before && !attempt.found().is_some_and(is_touched) {
            return;
        }
        if let Some(predecessor) = predecessor {
            self.stale.entry(predecessor).or_default().by_successor = true;
        }
        // Under `overlap = "all"` a match displaces no other, so the dataflow can do the test.
        let is_accepted = || search.overlap == Overlap::All || search.pattern.accepts(&attempt.taken(first, input));
        let found = attempt.found().filter(|_| is_accepted());
        let (rank, last) = found.map(|found| ((found.due, first), found.route.last)).unzip();
        if let Some(old) = std::mem::replace(&mut attempt.rank, rank) {
            self.selection.set(old, None);
        }
        if let Some(rank) = rank {
            self.selection.set(rank, last);
        }
        context.send(first, attempt.published.take(), Phase::Output, -1);
    }

    /// Publishes an attempt, or retracts it, as the selection and the watermark call for.
    pub fn present(&mut self, first: Position, context: &mut Context<'_, M>) {
        let Some(attempt) = self.attempts.get_mut(&first) else { return };
        let Some(rank @ (due, _)) = attempt.rank.filter(|rank| self.selection.is_chosen(*rank)) else {
            return context.send(first, attempt.published.take(), Phase::Output, -1);
        };
        if !attempt.shown && due > context.publisher.ready_until() {
            return context.shared.ready_timers.set(due, (context.name.clone(), first));
        }
        let marked = self.limits.marks(rank, context.shared.within);
        // An earlier match with this first event may have left a mark, so always send the current one.
        let may_differ = attempt.published.is_none() && context.shared.search.has_limit();
        if std::mem::replace(&mut attempt.marked, marked) != marked || may_differ {
            context.publisher.note_attempt(context.name, first, Change::NearLimit(marked));
        }
        if attempt.published.is_none() {
            let taken = attempt.taken(first, context.input(&self.index));
            let events: Vec<_> = taken.into_iter().map(|(event, _)| event.clone()).collect();
            (attempt.published, attempt.shown) = (Some(Arc::new(context.publisher.module.summarize(&events))), true);
            self.published_until = self.published_until.max(due);
            context.send(first, attempt.published.clone(), Phase::Output, 1);
        }
    }

    /// Drops the final matches, and all attempts that start before `horizon`.
    pub fn expire(&mut self, horizon: Time, context: &mut Context<'_, M>) {
        while let Some(first) = self.selection.pop_final(context.publisher.settled(), context.shared.search.overlap) {
            self.attempts.entry(first).and_modify(|attempt| attempt.rank = None);
            self.forget(first, Phase::Expiry, context);
        }
        while let Some((&first, attempt)) = self.attempts.first_key_value().filter(|(first, _)| first.time < horizon) {
            // Reported only when its first event expires, so that a restart cannot report it twice.
            if let Outcome { found: None, capped_at: Some(_) } = attempt.outcome() {
                let end = context.pane(first).window.end;
                context.publisher.note_attempt(context.name, first, Change::GivenUp { end });
            }
            self.forget(first, Phase::Expiry, context);
        }
        self.selection.expire(horizon);
        self.limits.expire(horizon);
        self.index.remove_before(horizon);
    }

    /// Retracts all its matches, for another search plan to find them again. Returns what those due by `settled`
    /// consumed.
    pub fn close(mut self, settled: Time, context: &mut Context<'_, M>) -> Consumed {
        while self.selection.pop_final(settled, context.shared.search.overlap).is_some() {}
        let consumed = self.consumed();
        for (first, attempt) in self.attempts {
            context.shared.expected.extend(attempt.shown.then_some(first));
            context.send(first, attempt.published, Phase::Output, -1);
        }
        consumed
    }

    /// Drops an attempt, and returns the time at which it reached its limit, if it did.
    fn forget(&mut self, first: Position, phase: Phase, context: &mut Context<'_, M>) -> Option<Time> {
        self.stale.remove(&first);
        let attempt = *self.attempts.remove(&first)?;
        self.dependencies.forget(first, attempt.reads);
        if let Some(rank) = attempt.rank {
            self.selection.set(rank, None);
        }
        context.send(first, attempt.published, phase, -1);
        attempt.walk.capped_at
    }
}
