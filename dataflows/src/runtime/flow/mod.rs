//! One scope on one worker: the gate, the module's dataflow, and the versions that come out of it.
//!
//! A round goes: [`ScopeFlow::feed`], step the worker until [`ScopeFlow::is_computed`], [`ScopeFlow::revise`].

mod governed;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::AsCollection;
use differential_dataflow::trace::ExertionLogic;
use timely::WorkerConfig;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::vec::Map;
use timely::dataflow::operators::{Operator as _, Probe};
use timely::dataflow::{InputHandleVec, ProbeHandle};
use timely::worker::Worker;

use super::Rules;
use super::gate::{self, Intake, Phase};
use super::journal::Journal;
use super::lookup::{Lookups, RowName};
use super::revise::{Change, Changes, Revise, Version};
use super::shard::Placement;
use super::sides::Sides;
use super::store::{RowKind, StateError, Store};
use super::timeline::Timeline;
use super::timers::earliest;
use super::usage::{FOLDED_ENTITY_BYTES, Meter, SPAN_BYTES};
use crate::event::Key;
use crate::event_module::ModuleFault;
use crate::finding::{Finding, Identity};
use crate::module::{Collection, Declaration, Module, Step};
use crate::packed::Packed;
use crate::time::{Duration, Tick, Time};
use crate::windows::Windows;

/// A configured module, whatever its type.
pub trait Operator: Send + Sync {
    /// What the module declares.
    fn declaration(&self) -> Declaration;
    /// Builds the scope's dataflow. Every worker must install the same scopes in the same order.
    fn install(self: Arc<Self>, worker: &mut Worker, rules: Rules, placement: Placement) -> ScopeFlow;
}

impl<M: Module> Operator for M {
    fn declaration(&self) -> Declaration {
        self.declare()
    }

    fn install(self: Arc<Self>, worker: &mut Worker, rules: Rules, placement: Placement) -> ScopeFlow {
        let (rules, declaration) = (Arc::new(rules), self.declare());
        let (mut input, probe, changes) = (InputHandleVec::new(), ProbeHandle::new(), Rc::default());
        worker.dataflow(|scope| {
            let findings = Arc::clone(&self).correlate(input.to_stream(scope).as_collection());
            let findings = check_shapes::<M>(findings, rules.evidence.len(), declaration.values.len());
            collect(findings, placement.clone(), Rc::clone(&changes), &probe);
        });
        let folded_bytes = match declaration.windows {
            Windows::Global | Windows::Session(_) => FOLDED_ENTITY_BYTES,
            _ => declaration.history.map_or(0, |_| SPAN_BYTES * rules.evidence.len() as u64),
        };
        let intake = gate::build(self, Arc::clone(&rules), input);
        ScopeFlow {
            journal: rules.durable.then(Journal::default),
            lookups: Lookups::new(&rules),
            windows: declaration.windows,
            rules: Arc::clone(&rules),
            revise: Revise::new(rules, declaration.rests_on_absence, intake.grace()),
            intake,
            worker: worker.index(),
            tick_is_open: false,
            awaited: 0,
            most_broadcast_bytes: 0,
            offered_bytes: 0,
            meter: Meter::new(),
            folded_bytes,
            placement,
            probe,
            changes,
        }
    }
}

/// Stops the run at a finding that could not be written as it was meant.
fn check_shapes<M>(findings: Collection<'_, Finding>, roles: usize, declared: usize) -> Collection<'_, Finding> {
    findings.inspect(move |(Finding { identity, content, .. }, ..)| {
        let problem = if content.values.len() != declared {
            format!("with {} values for {declared} declared; give one for each name", content.values.len())
        } else if content.counts.len() > roles {
            format!("with {} counts for {roles} roles; give one for each role", content.counts.len())
        } else if let Some(stray) = content.evidence.iter().find(|it| usize::from(it.role) >= roles) {
            format!("that cites the role numbered {}, of {roles}; take roles from `Event::roles`", stray.role)
        } else {
            return;
        };
        let (operator, subject) = (std::any::type_name::<M>(), &identity.subject);
        ModuleFault::raise(format!("the operator `{operator}` made a finding about {subject:?} {problem}"))
    })
}

/// Brings the changes to findings, those of expiry aside, to the worker that owns their subject.
fn collect(
    findings: Collection<'_, Finding>,
    placement: Placement,
    changes: Rc<RefCell<Changes>>,
    probe: &ProbeHandle<Step>,
) {
    let by_subject = Exchange::new(move |(_, identity, _): &(Tick, Identity, Change)| {
        placement.owner(identity.subject.as_bytes()) as u64
    });
    findings
        .inner
        .flat_map(|(finding, step, diff)| {
            let Finding { identity, due, content, replaces } = finding;
            let changes = Phase::tick_of_output(step).map(|tick| {
                let absorbed = replaces.into_iter().filter(|_| diff > 0);
                let notes: Vec<_> =
                    absorbed.map(|old| (tick, old, Change::ReplacedBy(identity.clone().into()))).collect();
                notes.into_iter().chain([(tick, identity, Change::Finding { due, content, diff })])
            });
            changes.into_iter().flatten()
        })
        .unary::<timely::container::CapacityContainerBuilder<Vec<()>>, _, _, _>(by_subject, "Collect", |_, _| {
            move |input, _| input.for_each(|_, batch| changes.borrow_mut().append(batch))
        })
        .probe_with(probe);
}

/// The configuration that workers need: arrangements go on merging while much of them may have been retracted.
pub fn worker_config() -> WorkerConfig {
    const EFFORT: usize = 1 << 12;
    let merge_while_uneven: ExertionLogic = Arc::new(|layers| {
        let total: usize = layers.iter().map(|(.., updates)| updates).sum();
        let largest = layers.iter().map(|(.., updates)| *updates).max().unwrap_or(0);
        let merging = layers.iter().any(|(_, batches, updates)| *batches > 1 && *updates > 0);
        (merging || (total - largest) * 2 > largest).then_some(EFFORT)
    });
    let mut config = WorkerConfig::default();
    config.set("differential/default_exert_logic".to_owned(), merge_while_uneven);
    config
}

/// A running scope.
pub struct ScopeFlow {
    rules: Arc<Rules>,
    windows: Windows,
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
            let arriving = events.peek().map(|(tick, _)| ticks.start.max(*tick)).filter(|tick| *tick < ticks.end);
            let woken = self.intake.deadline().and_then(|at| timeline.first_reaching(at));
            let Some(tick) = earliest([open, arriving, woken]) else { break };
            if !self.rules.sides.is_empty() && !self.tick_is_open {
                self.expire(timeline.at(tick - 1));
            }
            while let Some((_, packed)) = events.next_if(|(at, _)| *at <= tick) {
                self.offer(packed);
            }
            self.fill_events();
            self.intake.end_tick(tick, timeline.at(tick), &mut self.changes.borrow_mut());
            self.tick_is_open = false;
        }
        if !ticks.is_empty() {
            self.expire(timeline.last());
        }
        events.for_each(|(_, packed)| self.offer(packed));
        if !ticks.is_empty() {
            self.awaited = Phase::Output.of(ticks.end);
            self.intake.flush(self.awaited);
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

    /// Drops what is kept beside the gate and is of no use at this watermark.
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

    /// How many would-be correlations the end of the input, or a pattern's cap, has left undecided since the last call.
    pub fn take_undecided(&mut self) -> u64 {
        std::mem::take(&mut self.revise.undecided)
    }

    /// About how much a save would write, at most; nothing if there are no checkpoints.
    pub fn unsaved_bytes(&self) -> usize {
        self.offered_bytes
    }

    /// Writes what changed since the last call. Call it between ticks, or before any tick has ended.
    pub fn save(&mut self, watermark: Time, store: &mut dyn Store) -> Result<(), StateError> {
        self.offered_bytes = 0;
        if let Some(journal) = &mut self.journal {
            journal.save(self.intake.horizon(watermark), store);
        }
        let owns = |key: &Key| self.placement.owner(key.as_bytes()) == self.worker;
        self.lookups.iter_mut().try_for_each(|lookups| lookups.save(owns, store))?;
        self.intake.save(store)?;
        self.revise.save(store)
    }

    /// Takes up this worker's share of a stored row. Rows come before segments.
    pub fn restore_row(&mut self, key: &[u8], value: &[u8]) -> Result<(), StateError> {
        let owns = |key: &Key| self.placement.owner(key.as_bytes()) == self.worker;
        if let Some(entity) = RowKind::Folded.read(key)?.filter(owns) {
            self.tick_is_open = true;
            self.intake.restore(entity, value)?;
        } else if let Some(identity) = RowKind::Version.read(key)?.filter(|it: &Identity| owns(&it.subject)) {
            self.intake.expect_version(&identity);
            self.revise.restore(identity, value)?;
        } else if let Some((name, lookups)) = RowKind::Lookup.read::<RowName>(key)?.zip(self.lookups.as_mut()) {
            let is_own = owns(&name.1);
            lookups.restore(name, value, is_own)?;
        }
        Ok(())
    }

    /// Takes up this worker's share of a stored segment.
    pub fn restore_segment(&mut self, segment: &[u8]) {
        let packed = super::segment::unpack(segment, |source, entity| {
            self.placement.owner(entity) == self.worker || self.rules.sides.is_everywhere(source)
        });
        self.tick_is_open |= !packed.is_empty();
        self.admit(&packed);
        self.fill_events();
    }

    /// Feeds the last tick before the checkpoint once more, so that the dataflow holds again what it held then.
    /// Finish the round as any other, with the timeline that this returns; it gives no versions.
    pub fn resume(&mut self, length: Duration, last_tick: Tick, watermark: Time) -> Timeline {
        let mut timeline = Timeline::new(length, last_tick, watermark);
        timeline.extend(last_tick + 1, watermark, None);
        self.feed(&[], &timeline);
        timeline
    }
}
