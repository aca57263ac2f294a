//! The attempts of one entity: where each stands, and what the dataflow holds of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Shared;
use super::selection::{Rank, Selection};
use super::walk::{self, Events, State, Walk};
use super::watch::{Reads, Watch};
use crate::event::{Key, Position, Roles};
use crate::module::{Module, Pane};
use crate::pattern::Overlap;
use crate::runtime::gate::{Outlet, Phase};
use crate::time::{INFINITY, MINUS_INFINITY, Time};
use crate::windows::Window;

struct Attempt<S> {
    walk: Walk,
    reads: Reads,
    /// Its place in the selection, if it is a match.
    rank: Option<Rank>,
    published: Option<Arc<S>>,
    /// A version of it may stand, so it is published even before it is due.
    shown: bool,
}

/// What a ledger works with.
pub(super) struct Context<'a, M: Module> {
    pub name: &'a Key,
    pub events: &'a Events,
    pub shared: &'a mut Shared,
    pub outlet: &'a mut Outlet<M>,
}

impl<M: Module> Context<'_, M> {
    fn window(&self, first: Position) -> Window {
        Window { start: first.time, end: first.time + self.shared.within }
    }

    fn send(&mut self, first: Position, summary: Option<Arc<M::Summary>>, phase: Phase, diff: isize) {
        if let Some(summary) = summary {
            self.outlet.send(Pane { window: self.window(first), entity: self.name.clone() }, summary, phase, diff);
        }
    }

    /// Sums up the events that a match took, or with shortcuts off all from its first to the end of its window.
    fn summarize(&self, first: Position) -> Option<Arc<M::Summary>> {
        let mut events = Vec::new();
        if self.outlet.rules.shortcuts {
            let taken = walk::retrace(self.events.get(first)?, self.shared.within, &*self.shared.pattern, self.events);
            events.extend(taken.into_iter().map(|(event, _)| event.clone()));
        } else {
            self.events.events_in(self.window(first), &mut events);
            events.retain(|event| event.position >= first);
        }
        Some(Arc::new(self.outlet.module.summarize(&events)))
    }
}

pub(super) struct Ledger<S> {
    /// By their first events.
    attempts: BTreeMap<Position, Box<Attempt<S>>>,
    /// Those that events since the last refresh may have changed, and whether each must start again.
    stale: BTreeMap<Position, bool>,
    /// Those events change no match that is due before this.
    stale_from: Time,
    /// No published match is due after this.
    published_until: Time,
    /// When a refresh that was put off is looked at again.
    wake: Option<Time>,
    watch: Watch,
    pub selection: Selection,
}

impl<S> Ledger<S> {
    /// A ledger that has yet to start the attempts of `events`.
    pub fn new(events: &Events) -> Box<Self> {
        let stale = walk::firsts(events).map(|first| (first.position, true)).collect();
        let (attempts, wake, watch, selection) = Default::default();
        let (stale_from, published_until) = (MINUS_INFINITY, MINUS_INFINITY);
        Box::new(Self { attempts, stale, stale_from, published_until, wake, watch, selection })
    }

    /// Notes that an event has come or gone.
    pub fn notice(&mut self, at: Position, roles: Roles) {
        self.stale_from = self.stale_from.min(at.time + 1);
        self.watch.disturb(at, roles, |first, again| *self.stale.entry(first).or_default() |= again);
        if roles.contains(0) {
            self.stale.insert(at, true);
        }
    }

    /// Brings the attempts, and the dataflow, up to date with the events, or sets a timer if no version can depend on
    /// that yet. Events ahead of the watermark thus restart an attempt once, over however many ticks they come.
    pub fn refresh<M: Module<Summary = S>>(&mut self, context: &mut Context<'_, M>) {
        let ripe = context.outlet.ripe_until();
        self.wake.take_if(|at| *at <= ripe);
        if self.published_until <= ripe && ripe < self.stale_from {
            if self.stale_from < INFINITY {
                context.shared.put_off.arm(&mut self.wake, self.stale_from, || context.name.clone());
            }
            return;
        }
        self.stale_from = INFINITY;
        for (first, again) in std::mem::take(&mut self.stale) {
            self.follow(first, again, context);
        }
        let (Shared { pattern, within, .. }, events) = (&*context.shared, context.events);
        let taken = |first| {
            let taken = events.get(first).map(|first| walk::retrace(first, *within, &**pattern, events));
            taken.into_iter().flatten().map(|(event, _)| event.position).collect()
        };
        for first in self.selection.choose(pattern.overlap(), taken) {
            self.present(first, context);
        }
    }

    fn follow<M: Module<Summary = S>>(&mut self, first: Position, again: bool, context: &mut Context<'_, M>) {
        let (events, within) = (context.events, context.shared.within);
        let Some(event) = events.get(first).filter(|event| event.roles.contains(0)) else {
            self.forget(first, Phase::Output, context);
            return;
        };
        let attempt = self.attempts.entry(first).or_insert_with(|| {
            let (walk, shown) = (Walk::start(event, within), context.shared.expected.contains(&first));
            Box::new(Attempt { walk, reads: Reads::default(), rank: None, published: None, shown })
        });
        self.watch.remove(first, &attempt.reads);
        if again {
            (attempt.walk, attempt.reads) = (Walk::start(event, within), Reads::default());
        }
        let (pattern, Attempt { walk, reads, .. }) = (&*context.shared.pattern, &mut **attempt);
        let before = (walk.progress.taken(), walk.due(pattern));
        walk.advance(pattern, events, |read| reads.note(&read));
        reads.waiting = (walk.state == State::Waiting).then(|| (pattern.awaits(&walk.progress), walk.cursor));
        self.watch.add(first, reads);
        let due = walk.due(pattern);
        if !again && (walk.progress.taken(), due) == before {
            return;
        }
        // Where matches displace no others, the dataflow is left to test them.
        let accepted =
            || pattern.overlap() == Overlap::All || pattern.accepts(&walk::retrace(event, within, pattern, events));
        let last = walk.progress.newest().map(|last| last.position);
        let rank = due.filter(|_| accepted()).map(|due| (due, first));
        if let Some(old) = std::mem::replace(&mut attempt.rank, rank) {
            self.selection.set(old, None);
        }
        if let Some(rank) = rank {
            self.selection.set(rank, last);
        }
        context.send(first, attempt.published.take(), Phase::Output, -1);
    }

    /// Publishes an attempt, or retracts it, as the selection and the watermark call for.
    pub fn present<M: Module<Summary = S>>(&mut self, first: Position, context: &mut Context<'_, M>) {
        let Some(attempt) = self.attempts.get_mut(&first) else { return };
        match attempt.rank.filter(|rank| self.selection.is_chosen(*rank)) {
            None => context.send(first, attempt.published.take(), Phase::Output, -1),
            Some(_) if attempt.published.is_some() => {}
            Some((due, _)) if attempt.shown || due <= context.outlet.ripe_until() => {
                (attempt.published, attempt.shown) = (context.summarize(first), true);
                self.published_until = self.published_until.max(due);
                context.send(first, attempt.published.clone(), Phase::Output, 1);
            }
            Some((due, _)) => context.shared.ripening.set(due, (context.name.clone(), first)),
        }
    }

    /// Drops the final matches, and all attempts that start before `horizon`.
    pub fn expire<M: Module<Summary = S>>(&mut self, horizon: Time, context: &mut Context<'_, M>) {
        while let Some(first) = self.selection.pop_final(context.outlet.settled(), context.shared.pattern.overlap()) {
            self.attempts.entry(first).and_modify(|attempt| attempt.rank = None);
            self.forget(first, Phase::Expiry, context);
        }
        while let Some((&first, attempt)) = self.attempts.first_key_value().filter(|(first, _)| first.time < horizon) {
            // Counted as its first event goes, so that a restart cannot count it again.
            if attempt.walk.state == State::GivenUp {
                context.outlet.note_undecided(context.name, first.time);
            }
            self.forget(first, Phase::Expiry, context);
        }
        self.selection.expire(horizon);
    }

    fn forget<M: Module<Summary = S>>(&mut self, first: Position, phase: Phase, context: &mut Context<'_, M>) {
        self.stale.remove(&first);
        let Some(attempt) = self.attempts.remove(&first) else { return };
        self.watch.remove(first, &attempt.reads);
        if let Some(rank) = attempt.rank {
            self.selection.set(rank, None);
        }
        context.send(first, attempt.published, phase, -1);
    }
}
