//! One worker's scopes: feeding their dataflows, and rendering the versions that come out.

use std::sync::Arc;

use corrflow_dataflows::runtime::{Placement, Pool, ScopeFlow, ScopeOptions, Timeline};
use corrflow_dataflows::{Duration, Tick};

use super::ending::Ending;
use super::exchange::{self, Events};
use crate::base::error::{Error, Result};
use crate::cluster::WorkerGroup;
use crate::engine::governor::{AdmissionState, AuditWriter, write_withheld};
use crate::plan::{Content, Plan, Scope};
use crate::record::{CorrelationWriter, Emitted, Output};

pub(super) struct Flows {
    plan: Arc<Plan>,
    /// By position in the plan, as are the next two.
    pub scopes: Vec<ScopeFlow>,
    writers: Vec<CorrelationWriter>,
    /// Whether an insight or another scope reads its correlations.
    is_read: Vec<bool>,
    pub pools: Vec<Pool>,
    /// The last tick of the input, once that is known.
    pub last_tick: Option<Tick>,
    /// By scope, while that tick is run in portions.
    pub endings: Vec<Option<Ending>>,
}

impl Flows {
    pub fn new(
        plan: &Arc<Plan>,
        group: &mut WorkerGroup<'_>,
        rules: impl Iterator<Item = ScopeOptions>,
        placement: &Placement,
    ) -> Self {
        let operators = plan.scopes.iter().map(|scope| Arc::clone(&scope.operator));
        let is_read = |scope| {
            plan.insights.iter().any(|insight| insight.scopes.contains(&scope))
                || plan.sources.iter().any(|source| matches!(source.content, Content::Correlations(it) if it == scope))
        };
        let scopes: Vec<_> =
            operators.zip(rules).map(|(it, rules)| it.install(group.worker, rules, placement.clone())).collect();
        Self {
            pools: plan.pools.iter().map(|pool| Pool::new(&pool.views, &scopes)).collect(),
            last_tick: None,
            endings: scopes.iter().map(|_| None).collect(),
            scopes,
            writers: plan.scopes.iter().map(|scope| CorrelationWriter::new(plan, scope)).collect(),
            is_read: (0..plan.scopes.len()).map(is_read).collect(),
            plan: Arc::clone(plan),
        }
    }

    /// Takes the pools' events, before their scopes are fed.
    pub fn sift(&mut self, events: &[Vec<Events>], timelines: &[Timeline], admission_states: &[AdmissionState]) {
        for ((lane, pool), planned) in (self.scopes.len()..).zip(&mut self.pools).zip(&self.plan.pools) {
            for view in &planned.views {
                pool.unshare_through(view.scope, &exchange::by_tick(events, view.scope), &mut self.scopes);
            }
            pool.feed(
                &exchange::by_tick(events, lane),
                |scope| admission_states[scope] == AdmissionState::Open,
                &mut self.scopes,
            );
            pool.expire(timelines, &self.scopes);
        }
    }

    /// A scope, with those of its events that a pool had.
    pub fn whole(&mut self, scope: usize) -> &mut ScopeFlow {
        self.pools.iter_mut().for_each(|pool| pool.unshare_all(scope, &mut self.scopes));
        &mut self.scopes[scope]
    }

    /// Feeds the scopes of one depth.
    pub fn feed(&mut self, depth: u32, events: &[Vec<Events>], timelines: &[Timeline]) -> Result<()> {
        for (index, scope) in self.plan.scopes.iter().enumerate().filter(|(_, scope)| scope.depth == depth) {
            let (flow, timeline) = (&mut self.scopes[index], &timelines[index]);
            // What reads its correlations needs those of a tick together.
            if self.last_tick == Some(timeline.ticks().end - 1) && !self.is_read[index] {
                self.endings[index] = flow.start_drain(timeline).map(|first| Ending::new(first, scope));
            }
            flow.feed(
                &exchange::by_tick(events, index),
                self.endings[index].as_ref().map_or(timeline, |it| &it.portion),
            );
            if self.scopes[index].broadcast_bytes() > scope.max_broadcast_bytes {
                return Err(Error::Failed(format!(
                    "the broadcast events and tables of scope `{}` take more than its max_broadcast_size of {} bytes; \
                     every worker holds them all, so narrow them with `where`, or raise it and run this again",
                    scope.name, scope.max_broadcast_bytes
                )));
            }
        }
        Ok(())
    }

    /// Runs the dataflows to the end of what they were fed, and renders the versions of the scopes of one depth.
    /// Gives those versions that are read further, by tick.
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
                let portion = self.endings[scope].as_ref().map(|ending| ending.portion.clone());
                self.render(scope, portion.as_ref().unwrap_or(timeline), tick, output, &mut emitted);
            }
        }
        emitted.sort_by_key(|version| version.tick);
        emitted
    }

    /// Renders the versions that a scope's dataflow has computed.
    pub fn render(
        &mut self,
        scope: usize,
        timeline: &Timeline,
        tick: Duration,
        output: &mut Output,
        emitted: &mut Vec<Emitted>,
    ) {
        let (flow, counts, writer) = (&mut self.scopes[scope], &mut output.counts.scopes[scope], &self.writers[scope]);
        for version in flow.revise(timeline) {
            counts.versions[version.status as usize] += 1;
            let text = writer.write(scope, &version, tick.clock_of(version.tick), &mut output.lines);
            emitted.extend(self.is_read[scope].then(|| writer.emitted(scope, &version, text)));
        }
        for withheld in flow.take_withheld() {
            counts.withheld += 1;
            let mut audit =
                AuditWriter::of(&self.plan, scope, withheld.tick, tick.clock_of(withheld.tick), &mut output.lines);
            write_withheld(&mut audit, &writer.id_text(&withheld.identity), &withheld);
        }
        counts.undecided += flow.take_undecided();
        let Scope { roles, sides, .. } = &self.plan.scopes[scope];
        for ((role, cause), events) in flow.take_excluded() {
            for names in sides.deferred.iter().filter(|it| it.role == role).map(|it| &it.names) {
                let note = |slot: &usize| {
                    counts.excluded.note(&roles[role].name, &names[*slot], cause.is_by_exception, events)
                };
                cause.slots().iter().for_each(note);
            }
        }
    }
}
