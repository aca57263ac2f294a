//! What every worker does with a round of records, in a replay and live alike.
//!
//! A *round* is a stretch of the input in its total order: by tick, source, partition and offset. It may hold
//! thousands of small ticks or part of a large one. Workers go through it together: they agree on the watermarks, drop
//! duplicates, send events to the owners of their entities, run the dataflows, and render the versions. Output depends
//! on the ticks alone, never on where rounds are cut or on who did the work.

mod crew;
mod duplicates;
mod launch;
mod route;
mod snapshot;
mod standing;

use std::sync::Arc;

use corrflow_dataflows::runtime::{Horizon, Mark, PartitionId, Placement, Rules, ScopeFlow, Timeline, Watermarks};
use corrflow_dataflows::{INFINITY, Tick, Time, Windows};

pub(crate) use crew::{Channel, Crew};
pub(crate) use launch::Supervisor;
pub(crate) use snapshot::{Change, Owner, Snapshot, Stored};
pub(crate) use standing::{PartitionStanding, SourceStanding, Standing};

use crate::input::Run;
use crate::output::{CorrelationWriter, Counts, Output};
use crate::plan::Plan;
use duplicates::Duplicates;
use route::Router;

/// One worker's share of a round.
pub(crate) struct Round {
    /// The records that this worker read.
    pub runs: Vec<Run>,
    /// The marks of all workers.
    pub marks: Vec<Mark>,
    /// The ticks before this one end.
    pub until: Tick,
    pub dedup_clock: DedupClock,
}

/// The time against which `dedup_window` is measured.
pub(crate) enum DedupClock {
    /// The start of the tick.
    Ticks,
    /// One reading for each source.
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
    rules: Rules,
}

impl Lateness {
    fn late_before(&self, watermark: Time) -> Time {
        self.windows.late_before(self.rules.settled(watermark))
    }
}

/// One worker's state.
pub(crate) struct Engine {
    plan: Arc<Plan>,
    pub watermarks: Watermarks,
    placement: Placement,
    lateness: Vec<Lateness>,
    flows: Vec<ScopeFlow>,
    writers: Vec<CorrelationWriter>,
    duplicates: Duplicates,
    router: Router,
    marks: Channel<Vec<Mark>>,
    shares: Channel<snapshot::Share>,
}

impl Engine {
    /// Builds the dataflows. `durable` says whether there will be checkpoints.
    pub fn new(
        plan: &Arc<Plan>,
        crew: &mut Crew<'_>,
        watermarks: Watermarks,
        placement: Placement,
        durable: bool,
    ) -> Self {
        let lateness = plan.scopes.iter().map(|scope| {
            let evidence = scope.roles.iter().map(|role| role.fields.iter().map(|(_, column)| *column).collect());
            let rules = Rules {
                allowed_lateness: scope.allowed_lateness,
                emit: scope.emit,
                evidence: evidence.collect(),
                sides: Default::default(),
                shortcuts: !crate::faults::is_set("no-shortcuts"),
                durable,
            };
            Lateness { windows: scope.operator.declaration().windows, rules }
        });
        let lateness: Vec<_> = lateness.collect();
        let install = |(scope, lateness): (&crate::plan::Scope, &Lateness)| {
            Arc::clone(&scope.operator).install(crew.worker, lateness.rules.clone(), placement.clone())
        };
        Self {
            flows: plan.scopes.iter().zip(&lateness).map(install).collect(),
            writers: plan.scopes.iter().map(|scope| CorrelationWriter::new(plan, scope)).collect(),
            duplicates: Duplicates::new(plan, crew),
            router: Router::new(crew),
            marks: crew.channel(),
            shares: crew.channel(),
            plan: Arc::clone(plan),
            watermarks,
            placement,
            lateness,
        }
    }

    /// The marks of all workers.
    pub fn share_marks(&mut self, crew: &mut Crew<'_>, marks: Vec<Mark>) -> Vec<Mark> {
        self.marks.share(crew, marks).concat()
    }

    pub fn run(&mut self, crew: &mut Crew<'_>, round: Round) -> Output {
        let Round { mut runs, mut marks, until, dedup_clock } = round;
        runs.sort_by_key(|run| (run.tick, run.id));
        marks.sort_by_key(|mark| mark.tick);
        let timelines = self.watermarks.advance(&marks, until);
        let mut output = Output { lines: Default::default(), counts: Counts::new(&self.plan) };
        let context = Context {
            plan: &self.plan,
            placement: &self.placement,
            lateness: &self.lateness,
            timelines: &timelines,
            dedup_clock,
        };
        let duplicates = self.duplicates.find(crew, &context, &runs, until, &mut output.counts);
        let events = self.router.route(crew, &context, &runs, &duplicates, &mut output);
        drop(runs);
        for (scope, (flow, timeline)) in self.flows.iter_mut().zip(&timelines).enumerate() {
            flow.feed(&route::by_tick(&events, scope), timeline);
        }
        drop(events);
        self.finish(crew, &timelines, &mut output);
        output
    }

    /// Runs the dataflows to the end of what they were fed, and renders the versions.
    fn finish(&mut self, crew: &mut Crew<'_>, timelines: &[Timeline], output: &mut Output) {
        crew.work_until(|| self.flows.iter().all(ScopeFlow::is_computed));
        for (scope, (flow, timeline)) in self.flows.iter_mut().zip(timelines).enumerate() {
            let counts = &mut output.counts.scopes[scope];
            for version in flow.revise(timeline) {
                counts.versions[version.status as usize] += 1;
                self.writers[scope].write(
                    scope,
                    &version,
                    self.watermarks.tick.clock_of(version.tick),
                    &mut output.lines,
                );
            }
            counts.undecided += flow.take_undecided();
        }
    }
}

/// What the stages of a round look up.
struct Context<'a> {
    plan: &'a Plan,
    placement: &'a Placement,
    lateness: &'a [Lateness],
    timelines: &'a [Timeline],
    dedup_clock: DedupClock,
}

impl Context<'_> {
    /// The ids of `source` that are forgotten by the start of `tick`.
    fn forgotten(&self, source: usize, tick: Tick) -> Horizon {
        let readers = self.plan.readers(source).filter(|(scope, _)| self.lateness[*scope].windows != Windows::Global);
        let late_before =
            readers.map(|(scope, _)| self.lateness[scope].late_before(self.timelines[scope].at(tick - 1)));
        let clock = match &self.dedup_clock {
            DedupClock::Ticks => self.plan.tick.clock_of(tick - 1),
            DedupClock::Sources(clocks) => clocks[source],
        };
        let arrival = clock.saturating_sub(self.plan.sources[source].dedup_window.micros());
        Horizon { time: late_before.min().unwrap_or(INFINITY), arrival }
    }
}
