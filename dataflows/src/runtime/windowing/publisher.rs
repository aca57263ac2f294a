//! Writes panes to the dataflow's input. It remembers what each published pane holds, so that it can retract that.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use timely::dataflow::InputHandleVec;

use super::event_tree::EventTree;
use super::parts::{Part, Parts, push_part};
use crate::event::{Event, INFINITY, Key, MINUS_INFINITY, Position, Tick, Time, earliest};
use crate::module::{Identity, Module, Pane, ScopeNumber, Step, Tally};
use crate::runtime::options::{Emit, ScopeOptions};
use crate::runtime::revise::{Change, Changes};
use crate::runtime::watermark::{Deadline, WatermarkPair};

/// The input of a dataflow, which all its scopes write to.
pub(crate) type SharedInput<S> = Rc<RefCell<InputHandleVec<Step, ((ScopeNumber, Pane, Arc<S>), Step, isize)>>>;

/// One scope's way into its dataflow.
pub(crate) struct PaneInput<S: 'static> {
    pub scope: ScopeNumber,
    pub shared: SharedInput<S>,
}

impl<S> PaneInput<S> {
    #[inline]
    fn send(&mut self, ((pane, summary), step, diff): ((Pane, Arc<S>), Step, isize)) {
        self.shared.borrow_mut().send(((self.scope, pane, summary), step, diff));
    }
}

/// The two steps of a tick. With only one, a pane that is published and expires in one tick would cancel out unseen.
#[derive(Clone, Copy)]
pub(crate) enum Phase {
    Output = 0,
    Expiry = 1,
}

impl Phase {
    /// Ticks are signed and timestamps are not. No tick is as far as this from zero.
    const ZERO: Tick = 1 << 61;

    pub fn of(self, tick: Tick) -> Step {
        ((tick + Self::ZERO) as Step) << 1 | self as Step
    }

    pub fn tick_of_output(step: Step) -> Option<Tick> {
        (step & 1 == Self::Output as Step).then(|| (step >> 1) as Tick - Self::ZERO)
    }
}

pub(super) struct Publisher<M: Module> {
    pub module: Arc<M>,
    pub options: Arc<ScopeOptions>,
    /// The candidate test, which everything passes with shortcuts off.
    least: Tally,
    /// When panes are published, and how far they were ready when that last changed.
    emit: Emit,
    ready_before: Time,
    input: PaneInput<M::Summary>,
    published: BTreeMap<Pane, Parts<M::Summary>>,
    /// If there is a [`PaneJoin`](super::PaneJoin): the panes that the tick has changed.
    pub touched: Option<BTreeSet<Pane>>,
    notes: Changes,
    tick: Tick,
    reached: WatermarkPair,
}

impl<M: Module> Publisher<M> {
    pub fn new(module: Arc<M>, options: Arc<ScopeOptions>, input: PaneInput<M::Summary>) -> Self {
        Self {
            least: if options.shortcuts { options.candidate_test(&module.declare()) } else { Tally::default() },
            emit: if options.shortcuts { options.earliest_emit() } else { Emit::Early },
            ready_before: MINUS_INFINITY,
            module,
            options,
            input,
            published: BTreeMap::new(),
            touched: None,
            notes: Vec::new(),
            tick: 0,
            reached: WatermarkPair::START,
        }
    }

    pub fn begin(&mut self, tick: Tick, reached: WatermarkPair) {
        (self.tick, self.reached) = (tick, reached);
    }

    /// Retracts the panes that the tick made final.
    pub fn finish(&mut self, notes: &mut Changes) {
        notes.append(&mut self.notes);
        let (settled, step) = (self.settled(), Phase::Expiry.of(self.tick));
        while let Some(first) = self.published.first_entry().filter(|first| first.key().window.end <= settled) {
            let (pane, parts) = first.remove_entry();
            parts.into_iter().for_each(|part| self.input.send(((pane.clone(), part.summary), step, -1)));
        }
    }

    /// When there is next work to do, given a buffer's next ready pane and next sweep.
    pub fn deadline(&self, next_ready: Option<Time>, sweep: Option<Time>) -> Deadline {
        let (watermark, finals) = if self.emit == Emit::Final { (None, next_ready) } else { (next_ready, None) };
        let published = self.published.first_key_value().map(|(pane, _)| pane.window.end);
        Deadline { watermark, settled: earliest([finals, sweep, published]).map(|due| self.options.final_at(due)) }
    }

    /// Results due by this are final at the end of the current tick.
    pub fn settled(&self) -> Time {
        self.options.settled(self.reached.settled)
    }

    /// The panes that end by this time are ready at the end of the current tick.
    pub fn ready_until(&self) -> Time {
        match self.emit {
            Emit::Early => INFINITY,
            Emit::OnClose => self.reached.watermark,
            Emit::Final => self.settled().max(self.ready_before),
        }
    }

    /// From now on, holds panes back until they are final.
    pub fn publish_only_finals(&mut self) {
        (self.ready_before, self.emit) = (self.ready_until(), Emit::Final);
    }

    #[inline]
    pub fn is_candidate(&self, tally: Tally) -> bool {
        tally.reaches(self.least)
    }

    pub fn parts(&self, pane: &Pane) -> Option<&Parts<M::Summary>> {
        self.published.get(pane)
    }

    /// Summarizes sorted events as one part, or with shortcuts off as one part each.
    pub fn summarize<'a>(&self, events: &'a [Event]) -> impl Iterator<Item = Part<M::Summary>> + use<'a, M> {
        let module = Arc::clone(&self.module);
        let each = if self.options.shortcuts { usize::MAX } else { 1 };
        events.chunks(each).map(move |events| Part::of(events, &*module))
    }

    /// Adds sorted events to a pane.
    pub fn add_events(&mut self, pane: &Pane, events: &[Event]) {
        self.add(pane, self.summarize(events));
    }

    /// Adds to a pane those of a tree's events that are in its window.
    pub fn add_from(&mut self, tree: &mut EventTree<M::Summary>, pane: &Pane) {
        if self.options.shortcuts {
            self.add(pane, tree.summarize(pane.window, &*self.module));
        } else {
            let mut events = Vec::new();
            tree.events_in(pane.window, &mut events);
            self.add_events(pane, &events);
        }
    }

    /// Adds parts to a pane.
    pub fn add(&mut self, pane: &Pane, new: impl IntoIterator<Item = Part<M::Summary>>) {
        let mut new = new.into_iter().peekable();
        if new.peek().is_none() {
            return;
        }
        let step = Phase::Output.of(self.tick);
        self.touch(pane);
        let parts = self.published.entry(pane.clone()).or_default();
        for part in new {
            let mut send = |part: Part<M::Summary>, diff| self.input.send(((pane.clone(), part.summary), step, diff));
            match self.options.shortcuts {
                true => push_part(parts, part, &*self.module, |absorbed| send(absorbed, -1)),
                false => parts.push(part),
            }
            parts.last().into_iter().for_each(|added| send(added.clone(), 1));
        }
    }

    /// Retracts a pane, and returns its parts.
    pub fn retract(&mut self, pane: &Pane) -> Parts<M::Summary> {
        self.touch(pane);
        let (parts, step) = (self.published.remove(pane).unwrap_or_default(), Phase::Output.of(self.tick));
        parts.iter().for_each(|part| self.input.send(((pane.clone(), Arc::clone(&part.summary)), step, -1)));
        parts
    }

    /// Retracts a pane's last parts until it has at most `events` events, and returns how many it has then.
    pub fn truncate(&mut self, pane: &Pane, events: u64) -> u64 {
        self.touch(pane);
        let Some(parts) = self.published.get_mut(pane) else { return 0 };
        let mut held: u64 = parts.iter().map(|part| part.events).sum();
        while held > events
            && let Some(part) = parts.pop()
        {
            held -= part.events;
            self.input.send(((pane.clone(), part.summary), Phase::Output.of(self.tick), -1));
        }
        if parts.is_empty() {
            self.published.remove(pane);
        }
        held
    }

    fn touch(&mut self, pane: &Pane) {
        self.touched.iter_mut().for_each(|touched| _ = touched.insert(pane.clone()));
    }

    /// Adds or retracts a summary that the caller keeps track of.
    pub fn send(&mut self, pane: Pane, summary: Arc<M::Summary>, phase: Phase, diff: isize) {
        self.input.send(((pane, summary), phase.of(self.tick), diff));
    }

    /// Reports a change to the attempt that starts at `first`.
    pub fn note_attempt(&mut self, entity: &Key, first: Position, change: Change) {
        let identity = Identity { start: first.time, subject: entity.clone(), first_event: Some(first) };
        self.notes.push((self.tick, identity, change));
    }

    /// Reports that the events of `old` are now in `new`, which the module cannot know.
    pub fn note_move(&mut self, old: &Pane, new: &Pane) {
        if new.window.start < old.window.start && old.window.start < new.window.end {
            self.note_replacement(old, new);
        }
    }

    /// Reports that the correlation of `new` takes the place of that of `old`.
    pub fn note_replacement(&mut self, old: &Pane, new: &Pane) {
        self.note(old, Change::ReplacedBy(identity(new).into()));
    }

    /// Reports that the correlation of `pane`, if it is retracted, may come back until `time` is settled.
    pub fn note_life(&mut self, pane: &Pane, time: Time) {
        self.note(pane, Change::LivesUntil(time));
    }

    /// Reports a change to the correlation of `pane`.
    pub fn note(&mut self, pane: &Pane, change: Change) {
        self.notes.push((self.tick, identity(pane), change));
    }
}

fn identity(pane: &Pane) -> Identity {
    Identity::new(pane.entity.clone(), pane.window.start)
}
