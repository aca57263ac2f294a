//! The dataflows of all scopes on one worker: feeds them events, and writes out the versions that they compute.

use std::sync::Arc;

use corrflow_dataflows::runtime::{Placement, Pool, ScopeFlow, ScopeOptions, Timeline, Version};
use corrflow_dataflows::{Duration, Tick};

use super::drain::Drain;
use super::exchange::{self, Events};
use super::governor::{AdmissionState, AuditWriter};
use crate::base::error::{Error, Result};
use crate::cluster::WorkerGroup;
use crate::plan::{Content, Plan, Scope, ScopeIndex};
use crate::record::{Correlation, CorrelationWriter, Encoding, KeptVersion, Output, correlation_id};

/// A version of a correlation on its way to the insights and derived sources that read its scope.
pub(crate) struct Emitted {
    pub scope: ScopeIndex,
    /// The correlation's public id.
    pub id: String,
    pub version: Version,
    /// Its record, which a `dlq` record quotes if a scope sets it aside.
    pub text: Vec<u8>,
}

pub(super) struct Flows {
    plan: Arc<Plan>,
    /// This and the other lists but `pools` have one entry for each scope.
    pub scopes: Vec<ScopeFlow>,
    writers: Vec<CorrelationWriter>,
    /// Whether an insight or another scope reads its correlations.
    is_read: Vec<bool>,
    pub pools: Vec<Pool>,
    encoding: Option<Encoding>,
    /// Whether versions are put out as they are too, for a console.
    pub keeps_versions: bool,
    /// The last tick of the input, once that is known.
    pub last_tick: Option<Tick>,
    /// Set while a scope's last tick is being drained.
    pub drains: Vec<Option<Drain>>,
}

impl Flows {
    pub fn new(
        plan: &Arc<Plan>,
        group: &mut WorkerGroup<'_>,
        options: impl Iterator<Item = ScopeOptions>,
        placement: &Placement,
        encoding: Option<Encoding>,
    ) -> Self {
        let operators = plan.scopes.iter().map(|scope| Arc::clone(&scope.operator));
        let is_read = |scope| {
            plan.insights.iter().any(|insight| insight.scopes.contains(&scope))
                || plan.sources.iter().any(|source| matches!(source.content, Content::Correlations(it) if it == scope))
        };
        let scopes: Vec<_> =
            operators.zip(options).map(|(it, options)| it.install(group.worker, options, placement.clone())).collect();
        Self {
            pools: plan.pools.iter().map(|pool| Pool::new(&pool.views, &scopes)).collect(),
            encoding,
            keeps_versions: false,
            last_tick: None,
            drains: scopes.iter().map(|_| None).collect(),
            scopes,
            writers: plan.scopes.iter().map(|scope| CorrelationWriter::new(plan, scope)).collect(),
            is_read: (0..plan.scopes.len()).map(is_read).collect(),
            plan: Arc::clone(plan),
        }
    }

    /// Feeds the pools. This must come before their scopes are fed.
    pub fn feed_pools(&mut self, events: &[Vec<Events>], timelines: &[Timeline], admission_states: &[AdmissionState]) {
        for ((lane, pool), planned) in (self.scopes.len()..).zip(&mut self.pools).zip(&self.plan.pools) {
            for view in &planned.views {
                pool.unshare_through(view.scope, &exchange::by_tick(events, view.scope), &mut self.scopes);
            }
            let is_open = |scope: ScopeIndex| admission_states[scope] == AdmissionState::Open;
            pool.feed(&exchange::by_tick(events, lane), is_open, &mut self.scopes);
            pool.expire(timelines, &self.scopes);
        }
    }

    /// Returns a scope, after moving to it all its events that a pool was holding.
    pub fn unshared(&mut self, scope: ScopeIndex) -> &mut ScopeFlow {
        self.pools.iter_mut().for_each(|pool| pool.unshare_all(scope, &mut self.scopes));
        &mut self.scopes[scope]
    }

    /// Feeds the scopes of one depth.
    pub fn feed(&mut self, depth: u32, events: &[Vec<Events>], timelines: &[Timeline]) -> Result<()> {
        for (index, scope) in self.plan.scopes.iter().enumerate().filter(|(_, scope)| scope.depth == depth) {
            let (flow, timeline) = (&mut self.scopes[index], &timelines[index]);
            // A scope or an insight that reads this one needs all of a tick's versions at once, so that rules out
            // draining.
            if self.last_tick == Some(timeline.ticks().end - 1) && !self.is_read[index] {
                self.drains[index] = flow.start_drain(timeline).map(|first| Drain::new(first, scope));
            }
            let timeline = self.drains[index].as_ref().map_or(timeline, |drain| &drain.timeline);
            flow.feed(&exchange::by_tick(events, index), timeline);
            if flow.broadcast_bytes() > scope.max_broadcast_bytes {
                return Err(Error::Failed(format!(
                    "the broadcast events and tables of scope `{}` take more than its max_broadcast_size of {} bytes; \
                     every worker holds them all, so narrow them with `where`, or raise it and run this again",
                    scope.name, scope.max_broadcast_bytes
                )));
            }
        }
        Ok(())
    }

    /// Runs the dataflows until they have caught up, and writes the versions of the scopes of one depth.
    /// Returns those that an insight or another scope reads, sorted by tick.
    pub fn finish(
        &mut self,
        group: &mut WorkerGroup<'_>,
        depth: u32,
        timelines: &[Timeline],
        tick: Duration,
        output: &mut Output,
    ) -> Vec<Emitted> {
        group.work_until(|| self.scopes.iter().all(ScopeFlow::is_computed));
        let mut emitted = Vec::new();
        for (scope, timeline) in timelines.iter().enumerate() {
            if self.plan.scopes[scope].depth == depth {
                let drained = self.drains[scope].as_ref().map(|drain| drain.timeline.clone());
                self.render(scope, drained.as_ref().unwrap_or(timeline), tick, output, &mut emitted);
            }
        }
        emitted.sort_by_key(|emitted| emitted.version.tick);
        emitted
    }

    /// Renders the versions that a scope's dataflow has computed.
    pub fn render(
        &mut self,
        scope: ScopeIndex,
        timeline: &Timeline,
        tick: Duration,
        output: &mut Output,
        emitted: &mut Vec<Emitted>,
    ) {
        let (flow, counts, writer) = (&mut self.scopes[scope], &mut output.counts.scopes[scope], &self.writers[scope]);
        for version in flow.revise(timeline) {
            counts.versions[version.status as usize] += 1;
            let clock = tick.clock_of(version.tick);
            let text = writer.write(scope, &version, clock, &mut output.lines);
            let text = self.is_read[scope].then(|| text.to_vec());
            if let Some(encoding) = self.encoding {
                let correlation = Correlation::new(&self.plan, &self.plan.scopes[scope], &version, clock);
                output.lines.encode_last(encoding, &correlation);
            }
            if self.keeps_versions {
                output.kept.push(KeptVersion { scope, version: version.clone(), emitted_at: clock });
            }
            if let Some(text) = text {
                let id = correlation_id(&self.plan.scopes[scope].name, &version.identity);
                emitted.push(Emitted { scope, id, version, text });
            }
        }
        for withheld in flow.take_withheld() {
            counts.withheld += 1;
            let mut audit =
                AuditWriter::of(&self.plan, scope, withheld.tick, tick.clock_of(withheld.tick), &mut output.lines);
            audit.withheld(&withheld);
        }
        counts.undecided += flow.take_undecided();
        let Scope { roles, sides, .. } = &self.plan.scopes[scope];
        for ((role, cause), events) in flow.take_excluded() {
            for names in sides.deferred.iter().filter(|it| it.role == role).map(|it| &it.names) {
                for slot in cause.slots() {
                    counts.excluded.note(&roles[role].name, &names[*slot], cause.is_by_exception, events);
                }
            }
        }
    }
}
