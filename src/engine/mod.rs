//! What every worker does with a round of records, in a replay and in a live run alike.
//!
//! The input has a total order: by tick, source, partition and offset. A *round* is a stretch of that order, which may
//! hold thousands of small ticks or part of a large one. [`Engine::run`] cuts a round into *steps* wherever the
//! [`governor`] has something to decide. All workers take each step together, through these stages:
//!
//! | Stage | Module |
//! |---|---|
//! | Find the duplicates | [`dedup`] |
//! | Send aliases, changes and feedback to the workers that keep their state | [`forward`] |
//! | Admit each event to its scopes, or set it aside | [`route`], [`route_pooled`], [`admit`], [`amend`] |
//! | The same for the rows of tables, which many scopes share | [`tables`] |
//! | Send the admitted events to the workers that own their entities | [`exchange`] |
//! | Keep the events that scopes share, and hand each scope its candidates | [`pools`] |
//! | Run the scopes' dataflows, and write the versions that come out | [`flows`] |
//! | Combine correlations into insights | [`insight`] |
//!
//! Output depends only on the ticks, never on where rounds are cut or on which worker did the work.

mod admit;
mod amend;
mod amendable;
mod context;
mod dedup;
mod drain;
mod exchange;
mod flows;
mod forward;
mod govern;
pub(crate) mod governor;
pub(crate) mod input;
pub(crate) mod insight;
mod objections;
mod pools;
mod publish;
mod remarks;
mod route;
mod route_pooled;
mod run_state;
mod similar;
mod snapshot;
mod table_uses;
mod tables;
mod tap;

use std::sync::Arc;

use corrflow_dataflows::runtime::{PartitionId, Placement, ProgressMark, Watermarks};
use corrflow_dataflows::{Duration, Tick};

pub(crate) use context::DedupClock;
pub(crate) use govern::GovernorMode;
pub(crate) use objections::{FieldTest, Objection};
pub(crate) use pools::StoredLayout;
pub(crate) use run_state::{PartitionProgress, RunState, SourceState};
pub(crate) use snapshot::{ByOwner, Snapshot, StateOwner, StoreOp, StoredPiece};
pub(crate) use table_uses::UseState;
pub(crate) use tables::HeldRows;
pub(crate) use tap::{Screening, Tap, Tapped};

use crate::base::error::Result;
use crate::cluster::{Channel, WorkerGroup};
use crate::plan::Plan;
use crate::record::{Encoding, Output};
use admit::Admission;
use amendable::Amendables;
use context::{Context, Lateness, Readers};
use dedup::{DedupedSlice, Deduplicator};
use drain::Drain;
use exchange::{Events, ExchangeBuffer};
use flows::Flows;
use forward::{DerivedSources, Forwarder};
use governor::{Governor, ShedRanges};
use input::Slice;
use insight::Insights;
use pools::Pools;
use route_pooled::PoolRouter;
use tables::Tables;

/// One worker's part of a round.
pub(crate) struct Round {
    /// The records that this worker read.
    pub slices: Vec<Slice>,
    /// How far each partition has come, from all workers. See [`Engine::share_marks`].
    pub marks: Vec<ProgressMark>,
    /// The round completes every tick before this one.
    pub until: Tick,
    pub dedup_clock: DedupClock,
}

/// The worker that reads a partition. It stays the same when partitions are added. Partitions of canonical topics
/// with the same number hold the same entities, so they go to the same worker.
pub(crate) fn reader_of(plan: &Plan, id: PartitionId, workers: usize) -> usize {
    let first = if plan.sources[id.source as usize].is_relayed() { 0 } else { id.source as usize };
    (first + id.partition as usize) % workers
}

/// What an [`Engine`] needs to know about a run, beyond its plan.
pub(crate) struct EngineOptions {
    /// The length of a tick. In a live run, whose tick numbers are clock readings, it is a microsecond.
    pub tick: Duration,
    pub placement: Placement,
    /// Whether there will be checkpoints, for which changes to the state must be tracked.
    pub durable: bool,
    /// Set by `corrflow explain`, which follows one entity through the run.
    pub tap: Option<Arc<Tap>>,
    /// The form in which correlations are put out beside their JSON.
    pub encoding: Option<Encoding>,
}

/// One worker's dataflows and state. Every worker must make the same calls in the same order.
pub(crate) struct Engine {
    plan: Arc<Plan>,
    pub watermarks: Watermarks,
    placement: Placement,
    lateness: Vec<Lateness>,
    readers: Vec<Readers>,
    flows: Flows,
    pools: Pools,
    pool_router: PoolRouter,
    tables: Tables,
    /// By source: the one that is read for it.
    read_through: Vec<usize>,
    dedup: Deduplicator,
    forwarder: Forwarder,
    amendables: Amendables,
    derived: DerivedSources,
    insights: Insights,
    pub governor: Governor,
    governing: govern::Channels,
    tap: Option<Arc<Tap>>,
    events: Channel<Vec<Events>>,
    marks: Channel<Vec<ProgressMark>>,
    drain: Drain,
    snapshots: Channel<snapshot::WorkerSnapshot>,
}

impl Engine {
    /// What is held of the table that the source `reader` reads.
    pub fn held_rows(&self, reader: usize) -> Vec<HeldRows<'_>> {
        let late_before =
            |scope: usize| self.lateness[scope].late_before(self.watermarks.scopes[scope].reached.settled);
        self.tables.held(reader, &self.flows.scopes, late_before)
    }

    /// Builds the dataflows, with the clocks and the governor of `run_state`. [`Self::restore`] loads the rest.
    pub fn new(plan: &Arc<Plan>, group: &mut WorkerGroup<'_>, run_state: &RunState, options: EngineOptions) -> Self {
        let EngineOptions { tick, placement, durable, tap, encoding } = options;
        let lateness: Vec<_> = (0..plan.scopes.len()).map(|scope| Lateness::new(plan, scope, durable)).collect();
        let watermarks = run_state.clocks(plan, tick);
        let mut flows = Flows::new(plan, group, lateness.iter().map(|it| it.options.clone()), &placement, encoding);
        let tapped = tap.as_ref().map(|tap| tap.scope);
        Self {
            tables: Tables::new(plan, &run_state.uses, tapped, &lateness, &mut flows.scopes),
            read_through: run_state.uses.iter().map(|it| it.reader).collect(),
            readers: Readers::of_sources(plan, &lateness, &watermarks.scopes),
            pools: Pools::new(plan, &run_state.layouts, |scope| &lateness[scope].options, &flows.scopes),
            pool_router: PoolRouter::new(plan),
            flows,
            dedup: Deduplicator::new(plan, group, durable),
            forwarder: Forwarder::new(plan, group),
            amendables: Amendables::new(plan, group.index() == 0, durable),
            derived: DerivedSources::new(plan),
            insights: Insights::new(plan, durable),
            governor: Governor::new(plan, run_state.governor.clone()),
            governing: govern::Channels::new(group),
            events: group.channel(),
            marks: group.channel(),
            drain: Drain::new(group),
            snapshots: group.channel(),
            plan: Arc::clone(plan),
            watermarks,
            placement,
            lateness,
            tap,
        }
    }

    /// Has every output from now on hold its versions as values too, in [`Output::kept`].
    pub fn keep_versions(&mut self) {
        self.flows.keeps_versions = true;
    }

    /// Has scopes read these parts of one another's rules, in place of the plan's. See [`Plan::rules_read`].
    pub fn set_rules_read(&mut self, json: &str) {
        self.derived.set_rules(&self.plan, serde_json::from_str(json).unwrap_or_default());
    }

    /// Sends this worker's marks to all others, and returns everyone's.
    pub fn share_marks(&mut self, group: &mut WorkerGroup<'_>, marks: Vec<ProgressMark>) -> Vec<ProgressMark> {
        self.marks.share(group, marks).concat()
    }

    /// Runs a part of a round in which the governor has nothing to decide. Its slices and marks must be sorted.
    fn step(&mut self, group: &mut WorkerGroup<'_>, round: Round, is_live: bool, output: &mut Output) -> Result<()> {
        let Round { mut slices, marks, until, dedup_clock } = round;
        let admission_states =
            self.governor.state.scopes.iter().map(|scope| scope.admission_state(self.watermarks.next)).collect();
        let timelines = self.watermarks.advance(&marks, until);
        let context = Context {
            plan: &self.plan,
            placement: &self.placement,
            lateness: &self.lateness,
            readers: &self.readers,
            timelines: &timelines,
            dedup_clock,
            admission_states,
            tick: self.watermarks.tick,
        };
        let duplicates = self.dedup.find(group, &context, &slices, until, &mut output.counts);
        let deduped = DedupedSlice::all(&self.plan, &slices, &duplicates);
        let forwarded = self.forwarder.exchange(group, &context, deduped, &mut output.counts);
        let feedback = self.plan.feedback().map(|(source, _)| source as u32);
        let (reports, mut forwarded): (Vec<_>, Vec<_>) =
            forwarded.into_iter().partition(|it| Some(it.original.log.source) == feedback);
        let (mut events, mut emitted, tick) = (Vec::new(), Vec::new(), context.tick);
        let to_run = self.drain.start(&mut self.flows, timelines.clone());
        let last_depth = self.plan.scopes.last().map_or(0, |scope| scope.depth);
        // A scope that reads correlations runs after those that emit them, in the same ticks.
        for depth in 0..=last_depth {
            let outgoing = ExchangeBuffer::new(&self.placement, group.size(), self.tables.lanes);
            let (ranges, turned_away) = (is_live.then(ShedRanges::default), &mut self.governor.turned_away[..]);
            let amendables = &mut self.amendables;
            let mut admission = Admission { context: &context, amendables, outgoing, ranges, turned_away, output };
            let deduped = || DedupedSlice::all(&self.plan, &slices, &duplicates);
            route::route(&mut admission, &mut self.pool_router, &self.tables, deduped(), &forwarded);
            self.tap.iter().for_each(|tap| tap.note_records(&admission, deduped(), &forwarded));
            // Later passes take only derived events, and the blocks can be freed now.
            slices.clear();
            admission.write_ranges(until - 1);
            events.extend(admission.outgoing.send(group, &mut self.events, &mut admission.output.counts));
            self.tap.iter().for_each(|tap| tap.note_events(&context, depth, &events));
            if depth == 0 {
                self.pools.feed(&events, &timelines, &mut self.flows.scopes);
                self.tables.feed(&events, &timelines, &mut self.flows.scopes);
            }
            self.flows.feed(depth, &events, &to_run)?;
            if depth == last_depth {
                // The dataflows have their own copies, and are about to need the memory.
                events.clear();
            }
            let versions = self.flows.finish(group, depth, &to_run, tick, output);
            forwarded = self.derived.records(&self.plan, &versions, tick, output);
            emitted.extend(versions);
        }
        self.tables.end_step(&timelines, &mut self.flows.scopes);
        emitted.sort_by_key(|emitted| emitted.version.tick);
        self.insights.run(&emitted, reports, &timelines, tick, output);
        if let Some(tap) = &self.tap {
            tap.end_step(&context, marks, output);
        }
        self.amendables.expire(&context, until)
    }
}
