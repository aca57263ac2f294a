//! What every worker does with a round of records, in a replay and live alike.
//!
//! A *round* is a stretch of the input in its total order: by tick, source, partition and offset. It may hold
//! thousands of small ticks or part of a large one. Workers go through it together: they agree on the watermarks, drop
//! duplicates, send events to the owners of their entities, run the dataflows, and render the versions. Output depends
//! on the ticks alone, never on where rounds are cut or on who did the work.

mod admit;
mod amend;
mod duplicates;
mod ending;
mod exchange;
mod flows;
mod forward;
mod govern;
pub(crate) mod governor;
pub(crate) mod input;
pub(crate) mod insight;
mod publish;
mod remarks;
mod route;
mod run_state;
mod similar;
mod snapshot;
mod tap;

use std::sync::Arc;

use corrflow_dataflows::runtime::{
    Horizon, PartitionId, Placement, ProgressMark, ScopeFlow, ScopeOptions, Timeline, Watermarks,
};
use corrflow_dataflows::{Duration, INFINITY, Tick, Time, Windows};

pub(crate) use forward::ForwardedRecord;
pub(crate) use govern::GovernorMode;
pub(crate) use run_state::{PartitionProgress, RunState, SourceState};
pub(crate) use snapshot::{Snapshot, StateOwner, StoreOp, StoredPiece};
pub(crate) use tap::{Screening, Tap, Tapped};

use crate::base::error::Result;
use crate::base::memory::Limit;
use crate::cluster::{Channel, WorkerGroup};
use crate::engine::governor::{AdmissionState, AuditWriter, Governor, ShedRanges};
use crate::engine::input::{Extractor, Slice};
use crate::engine::insight::Insights;
use crate::plan::{Content, Plan};
use crate::record::{Emitted, Lines, Output};
use admit::Admission;
use amend::Amends;
use duplicates::Duplicates;
use exchange::{Events, ExchangeBuffer};
use flows::Flows;
use forward::Forwarder;

/// One worker's share of a round.
pub(crate) struct Round {
    /// The records that this worker read.
    pub slices: Vec<Slice>,
    /// The marks of all workers.
    pub marks: Vec<ProgressMark>,
    /// The ticks before this one end.
    pub until: Tick,
    pub dedup_clock: DedupClock,
}

/// The time against which `dedup_window` is measured.
#[derive(Clone)]
pub(crate) enum DedupClock {
    /// The start of the tick.
    Ticks,
    /// One time for each source.
    Sources(Vec<Time>),
}

/// The worker that reads a partition. It stays the same when partitions are added. Partitions of canonical topics
/// with the same number hold the same entities, so they go to the same worker.
pub(crate) fn reader_of(plan: &Plan, id: PartitionId, workers: usize) -> usize {
    let first = if plan.sources[id.source as usize].is_relayed() { 0 } else { id.source as usize };
    (first + id.partition as usize) % workers
}

/// What decides when a scope's events are too late.
struct Lateness {
    windows: Windows,
    rules: ScopeOptions,
}

impl Lateness {
    fn late_before(&self, settled: Time) -> Time {
        self.windows.late_before(self.rules.settled(settled))
    }
}

/// What an [`Engine`] needs to know about a run, beyond its plan.
pub(crate) struct EngineOptions {
    /// The time that one step of the tick number stands for.
    pub tick: Duration,
    pub placement: Placement,
    /// Whether there will be checkpoints, for which changes to the state must be tracked.
    pub durable: bool,
    /// Set by `corrflow explain`, which follows one entity through the run.
    pub tap: Option<Arc<Tap>>,
}

/// One worker's state.
pub(crate) struct Engine {
    plan: Arc<Plan>,
    pub watermarks: Watermarks,
    placement: Placement,
    lateness: Vec<Lateness>,
    flows: Flows,
    duplicates: Duplicates,
    forwarder: Forwarder,
    amends: Amends,
    /// The derived sources.
    derived: Vec<(usize, Extractor)>,
    insights: Insights,
    pub governor: Governor,
    governing: govern::Channels,
    tap: Option<Arc<Tap>>,
    events: Channel<Vec<Events>>,
    marks: Channel<Vec<ProgressMark>>,
    deadlines: Channel<(Option<Time>, usize)>,
    snapshots: Channel<snapshot::WorkerSnapshot>,
}

impl Engine {
    /// A scope on this worker, and the time before which its events are too late.
    pub fn scope(&self, scope: usize) -> (&ScopeFlow, Time) {
        (&self.flows.scopes[scope], self.lateness[scope].late_before(self.watermarks.scopes[scope].reached.settled))
    }

    /// Builds the dataflows, with the clocks and the governor of `run_state`. [`Self::restore`] loads the rest.
    pub fn new(plan: &Arc<Plan>, group: &mut WorkerGroup<'_>, run_state: &RunState, options: EngineOptions) -> Self {
        let EngineOptions { tick, placement, durable, tap } = options;
        let lateness = plan.scopes.iter().map(|scope| {
            let evidence = scope.roles.iter().map(|role| role.fields.iter().map(|(_, column)| *column).collect());
            let rules = ScopeOptions {
                allowed_lateness: scope.allowed_lateness,
                emit: scope.emit,
                evidence: evidence.collect(),
                side_inputs: scope.sides.clone(),
                looks_back: scope.looks_back(),
                shortcuts: !crate::base::faults::is_set("no-shortcuts"),
                durable,
                spill: Limit::get().map(|limit| limit.spill.clone()),
            };
            Lateness { windows: scope.operator.declaration().windows, rules }
        });
        let lateness: Vec<_> = lateness.collect();
        let derived =
            (0..plan.sources.len()).filter(|it| matches!(plan.sources[*it].content, Content::Correlations(_)));
        Self {
            flows: Flows::new(plan, group, lateness.iter().map(|it| it.rules.clone()), &placement),
            duplicates: Duplicates::new(plan, group, durable),
            forwarder: Forwarder::new(plan, group),
            amends: Amends::new(plan, group.index() == 0, durable),
            derived: derived.map(|source| (source, Extractor::new(plan, source, false))).collect(),
            insights: Insights::new(plan, durable),
            governor: Governor::new(plan, run_state.governor.clone()),
            governing: govern::Channels::new(group),
            events: group.channel(),
            marks: group.channel(),
            deadlines: group.channel(),
            snapshots: group.channel(),
            plan: Arc::clone(plan),
            watermarks: run_state.clocks(plan, tick),
            placement,
            lateness,
            tap,
        }
    }

    /// The marks of all workers.
    pub fn share_marks(&mut self, group: &mut WorkerGroup<'_>, marks: Vec<ProgressMark>) -> Vec<ProgressMark> {
        self.marks.share(group, marks).concat()
    }

    /// Runs a part of a round, sorted, in which the governor decides nothing.
    fn step(&mut self, group: &mut WorkerGroup<'_>, round: Round, is_live: bool, output: &mut Output) -> Result<()> {
        let Round { mut slices, marks, until, dedup_clock } = round;
        let admission_states =
            self.governor.state.scopes.iter().map(|scope| scope.admission_state(self.watermarks.next)).collect();
        let timelines = self.watermarks.advance(&marks, until);
        let context = Context {
            plan: &self.plan,
            placement: &self.placement,
            lateness: &self.lateness,
            timelines: &timelines,
            dedup_clock,
            admission_states,
            tick: self.watermarks.tick,
        };
        let duplicates = self.duplicates.find(group, &context, &slices, until, &mut output.counts);
        let forwarded = self.forwarder.exchange(group, &context, &slices, &duplicates, &mut output.counts);
        let feedback = self.plan.feedback().map(|(source, _)| source as u32);
        let (reports, mut forwarded): (Vec<_>, Vec<_>) =
            forwarded.into_iter().partition(|it| Some(it.original.log.source) == feedback);
        let (mut events, mut emitted, tick) = (Vec::new(), Vec::new(), self.watermarks.tick);
        // A scope that reads correlations runs after those that emit them, in the same ticks.
        for depth in 0..=self.plan.scopes.last().map_or(0, |scope| scope.depth) {
            let outgoing = ExchangeBuffer::new(&self.placement, group.size(), self.plan.lanes());
            let (ranges, turned_away) = (is_live.then(ShedRanges::default), &mut self.governor.turned_away[..]);
            let mut admission =
                Admission { context: &context, amends: &mut self.amends, outgoing, ranges, turned_away, output };
            route::route(&mut admission, &slices, &duplicates, &forwarded);
            self.tap.iter().for_each(|tap| tap.note_records(&admission, &slices, &duplicates, &forwarded));
            slices = Vec::new();
            admission.write_ranges(until - 1);
            events.extend(admission.outgoing.send(group, &mut self.events, &mut admission.output.counts));
            self.tap.iter().for_each(|tap| tap.note_events(&context, depth, &events));
            if depth == 0 {
                self.flows.sift(&events, &timelines, &context.admission_states);
            }
            self.flows.feed(depth, &events, &timelines)?;
            if self.plan.scopes.last().is_none_or(|scope| scope.depth == depth) {
                events = Vec::new();
            }
            let versions = self.flows.finish(group, depth, &timelines, tick, output);
            forwarded = forward::derive(&self.plan, &self.derived, &versions, tick, output);
            emitted.extend(versions);
        }
        emitted.sort_by_key(|version: &Emitted| version.tick);
        self.insights.run(&emitted, reports, &timelines, tick, output);
        if let Some(tap) = &self.tap {
            tap.end_step(&context, marks, output);
        }
        self.amends.expire(&context, until)
    }
}

/// What the stages of a round look up.
struct Context<'a> {
    plan: &'a Plan,
    placement: &'a Placement,
    lateness: &'a [Lateness],
    timelines: &'a [Timeline],
    dedup_clock: DedupClock,
    /// By scope.
    admission_states: Vec<AdmissionState>,
    tick: Duration,
}

impl Context<'_> {
    fn audit_writer<'a>(&'a self, scope: usize, tick: Tick, lines: &'a mut Lines) -> AuditWriter<'a> {
        AuditWriter::of(self.plan, scope, tick, self.tick.clock_of(tick), lines)
    }

    /// In `tick`, events before this time are too late for the scope.
    fn late_before(&self, scope: usize, tick: Tick) -> Time {
        self.lateness[scope].late_before(self.timelines[scope].settled.at(tick - 1))
    }

    /// The ids of `source` that are forgotten by the start of `tick`.
    fn forgotten(&self, source: usize, tick: Tick) -> Horizon {
        let readers = self.plan.readers(source).filter(|(scope, _)| self.lateness[*scope].windows != Windows::Global);
        let late_before = readers.map(|(scope, _)| self.late_before(scope, tick));
        let clock = match &self.dedup_clock {
            DedupClock::Ticks => self.plan.tick.clock_of(tick - 1),
            DedupClock::Sources(clocks) => clocks[source],
        };
        let arrival = clock.saturating_sub(self.plan.sources[source].dedup_window.micros());
        Horizon { time: late_before.min().unwrap_or(INFINITY), arrival }
    }
}
