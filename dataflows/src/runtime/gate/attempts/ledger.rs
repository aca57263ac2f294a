//! The attempts of one entity: where each stands, and what the dataflow holds of it.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::Shared;
use super::claims::Claims;
use super::index::{self, Events, Index, Input};
use super::limits::Limits;
use super::selection::{Rank, Selection};
use super::walk::Walk;
use super::watch::{Reads, Trail, Watch};
use crate::event::{Event, Key, Position};
use crate::module::{Module, Pane};
use crate::packed::Sign;
use crate::pattern::{Lanes, Overlap, Search};
use crate::runtime::gate::{Outlet, Phase};
use crate::runtime::revise::Change;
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
    /// It was last published with a gap.
    marked: bool,
}

impl<S> Attempt<S> {
    /// The events that it takes if it is a match, with their roles.
    fn taken<'a>(&self, first: Position, input: Input<'a>) -> Vec<(&'a Event, usize)> {
        self.walk.found.as_ref().map(|found| found.route.retrace(first, input)).unwrap_or_default()
    }
}

/// What a ledger works with.
pub(super) struct Context<'a, M: Module> {
    pub name: &'a Key,
    pub events: &'a Events,
    pub shared: &'a mut Shared,
    pub outlet: &'a mut Outlet<M>,
}

impl<M: Module> Context<'_, M> {
    fn pane(&self, first: Position) -> Pane {
        Pane { window: Window { start: first.time, end: first.time + self.shared.within }, entity: self.name.clone() }
    }

    fn send(&mut self, first: Position, summary: Option<Arc<M::Summary>>, phase: Phase, diff: isize) {
        if let Some(summary) = summary {
            self.outlet.send(self.pane(first), summary, phase, diff);
        }
    }

    fn input<'a>(&'a self, index: &'a Index) -> Input<'a> {
        Input { search: &self.shared.search, events: self.events, index }
    }
}

pub(super) struct Ledger<S> {
    /// By their first events.
    attempts: BTreeMap<Position, Box<Attempt<S>>>,
    index: Index,
    /// Those that events since the last refresh may have changed, with these events' lanes. `None` must start again.
    stale: BTreeMap<Position, Option<Lanes>>,
    /// Those events change no match that is due before this.
    stale_from: Time,
    /// No published match is due after this.
    published_until: Time,
    /// When a refresh that was put off is looked at again.
    wake: Option<Time>,
    watch: Watch,
    selection: Selection,
    limits: Limits,
}

impl<S> Ledger<S> {
    /// A ledger that has yet to start the attempts of `events`.
    pub fn new(events: &Events, search: &Search, Claims { last, events: held, capped_at }: Claims) -> Box<Self> {
        let stale = index::firsts(events).map(|first| (first.position, None)).collect();
        let (index, selection) = (Index::of(search, events), Selection::new(last, held));
        let (attempts, wake, watch) = Default::default();
        let (stale_from, published_until, limits) = (MINUS_INFINITY, MINUS_INFINITY, Limits::after(capped_at));
        Box::new(Self { attempts, index, stale, stale_from, published_until, wake, watch, selection, limits })
    }

    pub fn claims(&self) -> Claims {
        let Selection { claimed, held, .. } = &self.selection;
        Claims { last: *claimed, events: held.clone(), capped_at: self.limits.expired }
    }

    /// Whether an attempt that has yet to start can be marked for one that has expired.
    pub fn marks_after(&self, horizon: Time) -> bool {
        self.limits.expired >= Some(horizon)
    }

    /// Notes that an event has come or gone.
    pub fn notice(&mut self, event: &Event, sign: Sign, search: &Search) {
        let (at, keys) = (event.position, search.keys(event));
        match sign {
            Sign::Add => self.index.insert(&keys, at),
            Sign::Withdraw => self.index.remove(&keys, at),
        }
        self.stale_from = self.stale_from.min(at.time + 1);
        self.watch.disturb(event, &keys, |first, lane| {
            self.stale.entry(first).or_insert(Some(Lanes::new())).iter_mut().for_each(|lanes| lanes.push(lane));
        });
        if event.roles.contains(0) {
            self.stale.insert(at, None);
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
        for (first, disturbed) in std::mem::take(&mut self.stale) {
            self.follow(first, disturbed, context);
        }
        self.watch.end_refresh();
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

    fn follow<M: Module<Summary = S>>(&mut self, first: Position, lanes: Option<Lanes>, context: &mut Context<'_, M>) {
        let (input, within, mut trail) = (context.input(&self.index), context.shared.within, Trail::default());
        let Some(event) = input.events.get(first).filter(|event| event.roles.contains(0)) else {
            if let Some(time) = self.forget(first, Phase::Output, context) {
                self.limits.set(time, first, false, within);
            }
            return;
        };
        let search = input.search;
        let (attempt, changed_from, found, capped_at) = match self.attempts.entry(first) {
            Entry::Vacant(entry) => {
                let (walk, reads) = (Walk::start(event, within, search, &mut trail), Reads::default());
                let shown = context.shared.expected.contains(&first);
                let attempt = Attempt { walk, reads, rank: None, published: None, shown, marked: false };
                (entry.insert(Box::new(attempt)), first, None, None)
            }
            Entry::Occupied(entry) => {
                let attempt = entry.into_mut();
                let (found, capped_at) = (attempt.walk.found.clone(), attempt.walk.capped_at);
                let lanes = lanes.as_deref().unwrap_or_default();
                let at = self.watch.earliest_change(&attempt.reads, lanes).unwrap_or(first);
                if !attempt.walk.rewind(at, lanes, &mut trail) {
                    self.watch.forget(first, std::mem::take(&mut attempt.reads));
                    attempt.walk = Walk::start(event, within, search, &mut trail);
                }
                (attempt, at, found, capped_at)
            }
        };
        attempt.walk.advance(input, &mut trail);
        self.watch.follow(first, &attempt.walk, &mut attempt.reads, trail, lanes.as_deref().unwrap_or_default());
        if attempt.walk.capped_at != capped_at && search.marks_gaps {
            capped_at.into_iter().for_each(|time| self.limits.set(time, first, false, within));
            attempt.walk.capped_at.into_iter().for_each(|time| self.limits.set(time, first, true, within));
        }
        if attempt.walk.found == found && found.is_none_or(|found| found.route.last < changed_from) {
            return;
        }
        // Where matches displace no others, the dataflow is left to test them.
        let is_accepted = || search.overlap == Overlap::All || search.pattern.accepts(&attempt.taken(first, input));
        let found = attempt.walk.found.as_ref().filter(|_| is_accepted());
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
    pub fn present<M: Module<Summary = S>>(&mut self, first: Position, context: &mut Context<'_, M>) {
        let Some(attempt) = self.attempts.get_mut(&first) else { return };
        let Some(rank @ (due, _)) = attempt.rank.filter(|rank| self.selection.is_chosen(*rank)) else {
            return context.send(first, attempt.published.take(), Phase::Output, -1);
        };
        if !attempt.shown && due > context.outlet.ripe_until() {
            return context.shared.ripening.set(due, (context.name.clone(), first));
        }
        let marked = self.limits.marks(rank, context.shared.within);
        // A match is published with its mark, whatever an earlier one with this first event had.
        let may_differ = attempt.published.is_none() && context.shared.search.has_limit();
        if std::mem::replace(&mut attempt.marked, marked) != marked || may_differ {
            context.outlet.note_attempt(context.name, first, Change::NearLimit(marked));
        }
        if attempt.published.is_none() {
            let taken = attempt.taken(first, context.input(&self.index));
            let events: Vec<_> = taken.into_iter().map(|(event, _)| event.clone()).collect();
            (attempt.published, attempt.shown) = (Some(Arc::new(context.outlet.module.summarize(&events))), true);
            self.published_until = self.published_until.max(due);
            context.send(first, attempt.published.clone(), Phase::Output, 1);
        }
    }

    /// Drops the final matches, and all attempts that start before `horizon`.
    pub fn expire<M: Module<Summary = S>>(&mut self, horizon: Time, context: &mut Context<'_, M>) {
        while let Some(first) = self.selection.pop_final(context.outlet.settled(), context.shared.search.overlap) {
            self.attempts.entry(first).and_modify(|attempt| attempt.rank = None);
            self.forget(first, Phase::Expiry, context);
        }
        while let Some((&first, attempt)) = self.attempts.first_key_value().filter(|(first, _)| first.time < horizon) {
            // Told as its first event goes, so that a restart cannot tell it again.
            if attempt.walk.capped_at.is_some() && attempt.walk.found.is_none() {
                let end = context.pane(first).window.end;
                context.outlet.note_attempt(context.name, first, Change::GivenUp { end });
            }
            self.forget(first, Phase::Expiry, context);
        }
        self.selection.expire(horizon);
        self.limits.expire(horizon);
        self.index.remove_before(horizon);
    }

    /// Retracts all its matches, for another search to find them anew. Those due by `settled` keep their claims.
    pub fn close<M: Module<Summary = S>>(mut self, settled: Time, context: &mut Context<'_, M>) -> Claims {
        while self.selection.pop_final(settled, context.shared.search.overlap).is_some() {}
        let claims = self.claims();
        for (first, attempt) in self.attempts {
            context.shared.expected.extend(attempt.shown.then_some(first));
            context.send(first, attempt.published, Phase::Output, -1);
        }
        claims
    }

    /// Gives the time at which the attempt reached its limit, if it did.
    fn forget<M: Module<Summary = S>>(
        &mut self,
        first: Position,
        phase: Phase,
        context: &mut Context<'_, M>,
    ) -> Option<Time> {
        self.stale.remove(&first);
        let attempt = *self.attempts.remove(&first)?;
        self.watch.forget(first, attempt.reads);
        if let Some(rank) = attempt.rank {
            self.selection.set(rank, None);
        }
        context.send(first, attempt.published, phase, -1);
        attempt.walk.capped_at
    }
}
