//! One scope on one worker: the gate, the module's dataflow, and the versions that come out of it.
//!
//! A round goes: [`ScopeFlow::feed`], step the worker until [`ScopeFlow::is_computed`], [`ScopeFlow::revise`].

mod build;
mod ending;
mod governed;
mod pooled;
mod stored;

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use timely::dataflow::ProbeHandle;

pub use build::{Operator, worker_config};

use super::Rules;
use super::gate::{Intake, Phase};
use super::journal::Journal;
use super::lookup::Lookups;
use super::revise::{Changes, Revise, Version};
use super::shard::Placement;
use super::sides::Sides;
use super::timeline::Timeline;
use super::timers::earliest;
use super::usage::Meter;
use crate::condition::Exclusion;
use crate::module::Step;
use crate::packed::Packed;
use crate::time::{Tick, Time};
use crate::windows::Windows;

/// A running scope.
pub struct ScopeFlow {
    rules: Arc<Rules>,
    windows: Windows,
    /// Whether the correlations that fall due first also start first.
    is_orderly: bool,
    lookups: Option<Lookups>,
    intake: Box<dyn Intake>,
    journal: Option<Journal>,
    revise: Revise,
    changes: Rc<RefCell<Changes>>,
    probe: ProbeHandle<Step>,
    awaited: Step,
    most_broadcast_bytes: u64,
    /// Since the last save.
    offered_bytes: usize,
    meter: Meter,
    /// What a pool has handed in, by tick, and room to pack one of its events in.
    handed: VecDeque<(Tick, Vec<u8>)>,
    scratch: Vec<u8>,
    /// The most that an event can count for once it is folded.
    folded_bytes: u64,
    /// Whether events were offered in a tick that has not ended.
    tick_is_open: bool,
    placement: Placement,
    worker: usize,
}

impl ScopeFlow {
    /// Takes this worker's admitted events, packed and sorted by tick, and ends the ticks of `timeline`.
    ///
    /// Events of later ticks belong to the first tick that the next round ends.
    pub fn feed(&mut self, events: &[(Tick, &[u8])], timeline: &Timeline) {
        let ticks = timeline.ticks();
        let mut events = events.iter().peekable();
        loop {
            let open = ticks.clone().next().filter(|_| self.tick_is_open);
            let arriving = earliest([events.peek().map(|(tick, _)| *tick), self.handed.front().map(|(tick, _)| *tick)]);
            let arriving = arriving.map(|tick| ticks.start.max(tick)).filter(|tick| *tick < ticks.end);
            let woken = timeline.first_reaching(self.intake.deadline());
            let Some(tick) = earliest([open, arriving, woken]) else { break };
            if !self.rules.sides.is_empty() && !self.tick_is_open {
                self.expire(timeline.settled.at(tick - 1));
            }
            while let Some((_, packed)) = events.next_if(|(at, _)| *at <= tick) {
                self.offer(packed);
            }
            self.offer_handed(tick);
            self.fill_events();
            self.intake.end_tick(tick, timeline.at(tick), &mut self.changes.borrow_mut());
            self.tick_is_open = false;
        }
        if !ticks.is_empty() {
            self.expire(timeline.settled.last());
        }
        events.for_each(|(_, packed)| self.offer(packed));
        self.offer_handed(Tick::MAX);
        if !ticks.is_empty() {
            self.awaited = Phase::Output.of(ticks.end);
            self.intake.flush(self.awaited);
        }
    }

    /// Visits each key of the table whose updates have this number, with the updates that are held, in order.
    pub fn each_row(&self, source: u8, visit: impl FnMut(&str, &[(crate::Position, Option<&[u8]>)])) {
        if let Some(lookups) = &self.lookups {
            lookups.each_row(source, visit);
        }
    }

    /// Gives the gate the events that read rows, as those stand now.
    fn fill_events(&mut self) {
        if let Some(lookups) = &mut self.lookups {
            let mut changed = Vec::new();
            lookups.end_tick(&mut changed);
            self.intake.offer(&changed);
        }
    }

    /// Drops what is kept beside the gate and is of no use at this settled watermark.
    fn expire(&mut self, watermark: Time) {
        let (late_before, horizon) =
            (self.windows.late_before(self.rules.settled(watermark)), self.intake.horizon(watermark));
        self.lookups.iter_mut().for_each(|lookups| lookups.advance(late_before, horizon));
        self.journal.iter_mut().for_each(|journal| journal.expire(horizon));
        self.meter.expire(horizon);
        self.intake.sweep(horizon);
    }

    fn offer(&mut self, packed: &[u8]) {
        self.tick_is_open = true;
        self.admit(packed);
        self.most_broadcast_bytes = self.most_broadcast_bytes.max(self.usage_beside_events().broadcast);
        let Some(journal) = &mut self.journal else { return };
        self.offered_bytes += packed.len();
        let Sides { broadcasts, lookups, .. } = &self.rules.sides;
        for event in Packed::all(packed) {
            // Updates are stored as rows, and an event that all workers have is stored by one.
            let source = event.position().source;
            if lookups.iter().all(|lookup| lookup.source != source)
                && (broadcasts.iter().all(|it| it.source != source)
                    || self.placement.owner(event.entity) == self.worker)
            {
                journal.record(event, |time| self.intake.slice_of(time));
            }
        }
    }

    fn admit(&mut self, packed: &[u8]) {
        let sides = &self.rules.sides;
        for event in Packed::all(packed).filter(|event| sides.is_empty() || !sides.has(event.position().source)) {
            self.meter.count(event, |time| self.intake.slice_of(time));
        }
        let Some(lookups) = &mut self.lookups else { return self.intake.offer(packed) };
        let mut ready = Vec::new();
        for record in Packed::all(packed) {
            if !lookups.take_update(record) {
                lookups.offer(record, &mut ready);
            }
        }
        self.intake.offer(&ready);
    }

    /// The greatest size so far of what every worker holds: broadcast events and tables.
    pub fn broadcast_bytes(&self) -> u64 {
        self.most_broadcast_bytes
    }

    /// Whether the dataflow, on all workers, has finished the ticks that were fed.
    pub fn is_computed(&self) -> bool {
        !self.probe.less_than(&self.awaited)
    }

    /// The versions of the ticks that were fed, for this worker's subjects, by tick and identity.
    pub fn revise(&mut self, timeline: &Timeline) -> Vec<Version> {
        let mut versions = Vec::new();
        // A faster worker may already have sent changes of the next round.
        let mut changes = self.changes.take();
        self.changes.replace(changes.extract_if(.., |(tick, ..)| *tick >= timeline.ticks().end).collect());
        self.revise.run(changes, timeline, &mut versions);
        versions
    }

    /// By role and cause: how many events a null alone has kept from a role that reads context, since the last call.
    pub fn take_excluded(&mut self) -> BTreeMap<(usize, Exclusion), u64> {
        self.lookups.as_mut().map(|lookups| std::mem::take(&mut lookups.excluded)).unwrap_or_default()
    }

    /// How many would-be correlations the end of the input, or a pattern's cap, has left undecided since the last call.
    pub fn take_undecided(&mut self) -> u64 {
        std::mem::take(&mut self.revise.undecided)
    }
}
