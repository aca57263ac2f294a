//! One scope on one worker: lookups, then the windower, then the module's dataflow, then versions.
//!
//! A [`ScopeSet`] holds all scopes of a worker, and says how a round runs them.

mod build;
mod dataflow;
mod drain;
mod governed;
mod pooled;
mod set;
mod stored;

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use super::lookup::{Lookups, SharedTable, TimeBounds, VisitRow};
use super::options::ScopeOptions;
use super::revise::{Changes, Revise, Version};
use super::shard::Placement;
use super::side_inputs::SideInputs;
use super::state::{Changelog, Usage, UsageMeter};
use super::watermark::{Deadline, Timeline};
use super::windowing::{Retention, Windower};
use crate::condition::Exclusion;
use crate::event::{PackedEvent, Tick, Time, earliest};
use crate::module::Tally;
use crate::window::Windows;

pub use build::Operator;
pub use dataflow::worker_config;
pub use governed::ShedRank;
pub use set::ScopeSet;

/// A running scope.
pub struct ScopeFlow {
    options: Arc<ScopeOptions>,
    windows: Windows,
    /// The candidate test.
    pub(super) least: Tally,
    retention: Retention,
    /// Whether the correlations that fall due first also start first. Only then does draining keep their order.
    can_drain: bool,
    lookups: Option<Lookups>,
    windower: Box<dyn Windower>,
    changelog: Option<Changelog>,
    revise: Revise,
    changes: Rc<RefCell<Changes>>,
    most_broadcast_bytes: u64,
    /// The bytes of events since the last save.
    offered_bytes: usize,
    meter: UsageMeter,
    /// The events that a pool has handed over, by tick.
    handed: VecDeque<(Tick, Vec<u8>)>,
    /// The size of those. The pool counts them for the budget.
    copies: UsageMeter,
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
            let (own, handed) = (events.peek().map(|(tick, _)| *tick), self.handed.front().map(|(tick, _)| *tick));
            let arriving = earliest([own, handed, self.lookups.as_ref().and_then(Lookups::next_shared_update)]);
            let arriving = arriving.map(|tick| ticks.start.max(tick)).filter(|tick| *tick < ticks.end);
            let woken = timeline.first_reaching(self.windower.deadline());
            let Some(tick) = earliest([open, arriving, woken]) else { break };
            if !self.options.side_inputs.is_empty() && !self.tick_is_open {
                self.expire(timeline.settled.at(tick - 1));
            }
            while let Some((_, packed)) = events.next_if(|(at, _)| *at <= tick) {
                self.offer(packed);
            }
            self.offer_handed(tick);
            self.take_shared_updates(tick);
            self.fill_events();
            self.windower.end_tick(tick, timeline.at(tick), &mut self.changes.borrow_mut());
            self.tick_is_open = false;
        }
        // Lookups that have rested have missed some moves of the watermark.
        if !ticks.is_empty() || self.lookups.is_some() && !self.tick_is_open {
            self.expire(timeline.settled.last());
        }
        events.for_each(|(_, packed)| self.offer(packed));
        self.offer_handed(Tick::MAX);
        self.take_shared_updates(Tick::MAX);
    }

    /// Has the table whose source number is `source` be this shared one. Call it before anything is fed or restored.
    pub fn share_table(&mut self, source: u8, table: SharedTable) {
        if let Some(lookups) = &mut self.lookups {
            lookups.share(source, table);
        }
    }

    #[inline]
    fn take_shared_updates(&mut self, tick: Tick) {
        let has_updates = |lookups: &&mut Lookups| lookups.next_shared_update().is_some_and(|next| next <= tick);
        if let Some(lookups) = self.lookups.as_mut().filter(has_updates) {
            lookups.take_shared_updates(tick);
            self.tick_is_open = true;
            self.most_broadcast_bytes = self.most_broadcast_bytes.max(self.usage_beside_events().broadcast);
        }
    }

    /// What is too late for it, and what it keeps, at this settled watermark.
    pub fn time_bounds(&self, watermark: Time) -> TimeBounds {
        let settled = self.options.settled(watermark);
        TimeBounds { late_before: self.windows.late_before(settled), horizon: self.retention.horizon(settled) }
    }

    /// Visits each key of the table whose source number is `source`, with its retained updates in order.
    pub fn each_row(&self, source: u8, visit: VisitRow<'_>) {
        if let Some(lookups) = &self.lookups {
            lookups.each_row(source, visit);
        }
    }

    /// Fills in the events that read context or tables, and passes them to the windower.
    fn fill_events(&mut self) {
        if let Some(lookups) = &mut self.lookups {
            let mut changed = Vec::new();
            lookups.end_tick(&mut changed);
            self.windower.offer(&changed);
        }
    }

    /// Drops the state outside the window buffer that is no longer needed at this settled watermark.
    fn expire(&mut self, watermark: Time) {
        let bounds @ TimeBounds { horizon, .. } = self.time_bounds(watermark);
        self.lookups.iter_mut().for_each(|lookups| lookups.advance(bounds));
        self.changelog.iter_mut().for_each(|changelog| changelog.expire(horizon));
        self.meter.expire(horizon);
        self.copies.expire(horizon);
        self.windower.sweep(horizon);
    }

    fn offer(&mut self, packed: &[u8]) {
        self.tick_is_open = true;
        self.admit(packed);
        self.most_broadcast_bytes = self.most_broadcast_bytes.max(self.usage_beside_events().broadcast);
        let Some(changelog) = &mut self.changelog else { return };
        self.offered_bytes += packed.len();
        let SideInputs { broadcasts, lookups, .. } = &self.options.side_inputs;
        for event in PackedEvent::all(packed) {
            // Updates to lookups are stored as rows. A broadcast event is on every worker, and only one stores it.
            let source = event.position().source;
            if lookups.iter().all(|lookup| lookup.source != source)
                && (broadcasts.iter().all(|it| it.source != source)
                    || self.placement.owner(event.entity) == self.worker)
            {
                changelog.record(event, |time| self.retention.slice_of(time));
            }
        }
    }

    fn admit(&mut self, packed: &[u8]) {
        let side_inputs = &self.options.side_inputs;
        let is_own = |event: &PackedEvent<'_>| side_inputs.is_empty() || !side_inputs.has(event.position().source);
        for event in PackedEvent::all(packed).filter(is_own) {
            self.meter.count(event, |time| self.retention.slice_of(time));
        }
        let Some(lookups) = &mut self.lookups else { return self.windower.offer(packed) };
        let mut ready = Vec::new();
        for record in PackedEvent::all(packed) {
            if !lookups.take_update(record) {
                lookups.offer(record, &mut ready);
            }
        }
        self.windower.offer(&ready);
    }

    /// The greatest size so far of what every worker holds: broadcast events and tables.
    pub fn broadcast_bytes(&self) -> u64 {
        self.most_broadcast_bytes
    }

    /// When it next has work without any new event, given its settled watermark. `None` if it may have some at once.
    fn deadline(&self, watermark: Time) -> Option<Deadline> {
        let is_busy = self.tick_is_open || self.revise.revisits_all || !self.changes.borrow().is_empty();
        // Lookups that hold anything follow every move of the watermark.
        if is_busy || self.lookups.as_ref().is_some_and(|it| !it.is_idle()) || !self.options.shortcuts {
            return None;
        }
        let holds_state = !self.meter.is_empty() || self.windower.usage() != Usage::default();
        let expiry = holds_state.then(|| self.retention.moves_at(self.options.settled(watermark))).flatten();
        let expiry = Deadline { watermark: None, settled: expiry.map(|settled| self.options.final_at(settled)) };
        Some(self.windower.deadline().or(self.revise.deadline()).or(expiry))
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

    /// Whether its window is a rolling one.
    pub fn has_bursts(&self) -> bool {
        self.windows.rolling_width().is_some()
    }

    /// With a rolling window: what its readers get in place of the versions of [`Self::revise`], since the last call.
    pub fn take_onsets(&mut self) -> Vec<Version> {
        self.revise.take_onsets()
    }

    /// By role and cause: how many events a null alone has kept from a role that reads context, since the last call.
    pub fn take_excluded(&mut self) -> BTreeMap<(usize, Exclusion), u64> {
        self.lookups.as_mut().map(|lookups| std::mem::take(&mut lookups.excluded)).unwrap_or_default()
    }

    /// How many correlations the end of the input, or a pattern's limit, has left undecided since the last call.
    pub fn take_undecided(&mut self) -> u64 {
        std::mem::take(&mut self.revise.undecided)
    }
}
