//! One worker's scopes: feeding their dataflows, and rendering the versions that come out.

use std::sync::Arc;

use corrflow_dataflows::Duration;
use corrflow_dataflows::runtime::{Placement, Rules, ScopeFlow, Timeline};

use super::Crew;
use super::post::{self, Events};
use crate::error::{Error, Result};
use crate::governor::{Pen, write_withheld};
use crate::output::{CorrelationWriter, Emitted, Output};
use crate::plan::{Content, Plan};

pub(super) struct Flows {
    plan: Arc<Plan>,
    /// By position in the plan, as are the next two.
    pub scopes: Vec<ScopeFlow>,
    writers: Vec<CorrelationWriter>,
    /// Whether an insight or another scope reads its correlations.
    is_read: Vec<bool>,
}

impl Flows {
    pub fn new(
        plan: &Arc<Plan>,
        crew: &mut Crew<'_>,
        rules: impl Iterator<Item = Rules>,
        placement: &Placement,
    ) -> Self {
        let operators = plan.scopes.iter().map(|scope| Arc::clone(&scope.operator));
        let is_read = |scope| {
            plan.insights.iter().any(|insight| insight.scopes.contains(&scope))
                || plan.sources.iter().any(|source| matches!(source.content, Content::Correlations(it) if it == scope))
        };
        Self {
            scopes: operators.zip(rules).map(|(it, rules)| it.install(crew.worker, rules, placement.clone())).collect(),
            writers: plan.scopes.iter().map(|scope| CorrelationWriter::new(plan, scope)).collect(),
            is_read: (0..plan.scopes.len()).map(is_read).collect(),
            plan: Arc::clone(plan),
        }
    }

    /// Feeds the scopes of one depth.
    pub fn feed(&mut self, depth: u32, events: &[Vec<Events>], timelines: &[Timeline]) -> Result<()> {
        for (index, scope) in self.plan.scopes.iter().enumerate().filter(|(_, scope)| scope.depth == depth) {
            self.scopes[index].feed(&post::by_tick(events, index), &timelines[index]);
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
        crew: &mut Crew<'_>,
        depth: u32,
        timelines: &[Timeline],
        tick: Duration,
        output: &mut Output,
    ) -> Vec<Emitted> {
        crew.work_until(|| self.scopes.iter().all(ScopeFlow::is_computed));
        let mut emitted = Vec::new();
        for scope in (0..self.scopes.len()).filter(|scope| self.plan.scopes[*scope].depth == depth) {
            let (counts, writer) = (&mut output.counts.scopes[scope], &self.writers[scope]);
            for version in self.scopes[scope].revise(&timelines[scope]) {
                counts.versions[version.status as usize] += 1;
                let text = writer.write(scope, &version, tick.clock_of(version.tick), &mut output.lines);
                emitted.extend(self.is_read[scope].then(|| writer.emitted(scope, &version, text)));
            }
            for withheld in self.scopes[scope].take_withheld() {
                counts.withheld += 1;
                let mut pen =
                    Pen::of(&self.plan, scope, withheld.tick, tick.clock_of(withheld.tick), &mut output.lines);
                write_withheld(&mut pen, &writer.id_text(&withheld.identity), &withheld);
            }
            counts.undecided += self.scopes[scope].take_undecided();
        }
        emitted.sort_by_key(|version| version.tick);
        emitted
    }
}
