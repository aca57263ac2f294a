//! The dataflows of all scopes on one worker: feeds them events, and writes out the versions that they compute.

use std::rc::Rc;
use std::sync::Arc;

use corrflow_dataflows::Duration;
use corrflow_dataflows::runtime::{Placement, ScopeOptions, ScopeSet, Timeline, Version};

use super::exchange::{self, Events};
use super::governor::AuditWriter;
use crate::base::error::{Error, Result};
use crate::cluster::WorkerGroup;
use crate::plan::{Content, Plan, Scope, ScopeIndex};
use crate::record::{Correlation, CorrelationWriter, Encoding, KeptVersion, Lines, Output, correlation_id};

/// A version of a correlation on its way to the insights and derived sources that read its scope.
pub(crate) struct Emitted {
    pub scope: ScopeIndex,
    /// The correlation's public id.
    pub id: String,
    pub version: Version,
    /// Whether it repeats a burst at one of its later hits, which only a source with `every_hit` takes.
    pub is_later_hit: bool,
    /// Its record, which a `dlq` record quotes if a scope sets it aside.
    pub text: Vec<u8>,
}

pub(super) struct Flows {
    plan: Arc<Plan>,
    pub scopes: ScopeSet,
    /// This and the next have one entry for each scope.
    writers: Vec<CorrelationWriter>,
    /// Whether an insight or another scope reads its correlations.
    pub is_read: Vec<bool>,
    encoding: Option<Encoding>,
    /// Whether versions are put out as they are too, for a console.
    pub keeps_versions: bool,
}

impl Flows {
    pub fn new(
        plan: &Arc<Plan>,
        group: &mut WorkerGroup<'_>,
        options: impl Iterator<Item = ScopeOptions>,
        placement: &Placement,
        encoding: Option<Encoding>,
    ) -> Self {
        let is_read = |scope| {
            plan.insights.iter().any(|insight| insight.scopes.contains(&scope))
                || plan.sources.iter().any(|source| matches!(source.content, Content::Correlations(it) if it == scope))
        };
        let mut scopes = ScopeSet::new(placement.clone());
        for (scope, options) in plan.scopes.iter().zip(options) {
            scopes.install(group.worker, Arc::clone(&scope.operator), options, scope.depth);
        }
        Self {
            encoding,
            keeps_versions: false,
            scopes,
            writers: plan.scopes.iter().map(|scope| CorrelationWriter::new(plan, scope)).collect(),
            is_read: (0..plan.scopes.len()).map(is_read).collect(),
            plan: Arc::clone(plan),
        }
    }

    /// Feeds the scopes of one depth that have events, or other work in these ticks.
    pub fn feed(&mut self, depth: u32, events: &[Vec<Events>], timelines: &[Rc<Timeline>]) -> Result<()> {
        let mut active = self.scopes.active(depth, timelines);
        let lanes = events.iter().flatten().map(|events| events.lane);
        active.extend(lanes.filter(|lane| self.plan.scopes.get(*lane).is_some_and(|scope| scope.depth == depth)));
        active.sort();
        active.dedup();
        for index in active {
            let (flow, scope) = (&mut self.scopes[index], &self.plan.scopes[index]);
            flow.feed(&exchange::by_tick(events, index), &timelines[index]);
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

    /// Runs the dataflows to the end of the ticks that were fed, and writes the versions of the scopes of one depth.
    /// Returns those that an insight or another scope reads, sorted by tick.
    pub fn finish(
        &mut self,
        group: &mut WorkerGroup<'_>,
        depth: u32,
        timelines: &[Rc<Timeline>],
        tick: Duration,
        output: &mut Output,
    ) -> Vec<Emitted> {
        timelines.first().into_iter().for_each(|timeline| self.scopes.end_ticks(depth, timeline));
        group.work_until(|| self.scopes.is_computed());
        let mut emitted = Vec::new();
        for scope in self.scopes.active(depth, timelines) {
            self.render(scope, &timelines[scope], tick, output, &mut emitted);
            self.scopes.rest(scope, &timelines[scope]);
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
        let has_output = self.plan.scopes[scope].has_output;
        for version in flow.revise(timeline) {
            counts.versions[version.status as usize] += 1;
            let clock = tick.clock_of(version.tick);
            let lines = if has_output { &mut output.lines } else { &mut Lines::default() };
            let text = writer.write(scope, &version, clock, lines);
            let text = (self.is_read[scope] && !flow.has_bursts()).then(|| text.to_vec());
            if let Some(encoding) = self.encoding.filter(|_| has_output) {
                let correlation = Correlation::new(&self.plan, &self.plan.scopes[scope], &version, clock);
                output.lines.encode_last(encoding, &correlation);
            }
            if self.keeps_versions && has_output {
                output.kept.push(KeptVersion { scope, version: version.clone(), emitted_at: clock });
            }
            if let Some(text) = text {
                let id = correlation_id(&self.plan.scopes[scope].name, &version.identity);
                emitted.push(Emitted { scope, id, version, is_later_hit: false, text });
            }
        }
        for mut version in flow.take_onsets() {
            let later = version.take_later_hit().map(|hit| hit + 1 - version.content.end);
            let mut id = correlation_id(&self.plan.scopes[scope].name, &version.identity);
            id.extend(later.map(|micros| format!("+{micros}")));
            let text = writer.write(scope, &version, tick.clock_of(version.tick), &mut Lines::default()).to_vec();
            emitted.push(Emitted { scope, id, version, is_later_hit: later.is_some(), text });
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
