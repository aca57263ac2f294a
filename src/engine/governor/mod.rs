//! The governor keeps each scope within its state budget, applies the steps of overload, and records what it gave up.
//!
//! Every worker has an identical governor, which changes only at the start of a tick that has input. Its decisions
//! follow from the input and from the [`Policy`], which a live run stores in its manifests. So it decides the same for
//! any number of workers, and again during recovery.

mod audit;
mod budget;
mod ids;
mod policy;
mod scope;

use std::sync::Arc;

use corrflow_dataflows::runtime::{Gap, GapCause, Usage};
use corrflow_dataflows::{MINUS_INFINITY, Tick, Time};
use serde::{Deserialize, Serialize};

pub(crate) use audit::{AuditWriter, ShedRanges};
pub(crate) use budget::{UsageSample, total_usage};
pub(crate) use ids::IdMeter;
pub(crate) use policy::{Lag, Policy};
pub(crate) use scope::{AdmissionState, EventTimeBounds, GovernedScope};

use crate::plan::{Plan, ScopeIndex, Step};

/// The part of the governor that checkpoints keep. Its lists follow the order of the plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct GovernorState {
    pub step: Step,
    /// The last tick that had input.
    pub last_tick: Tick,
    pub scopes: Vec<GovernedScope>,
    /// By source.
    pub ids: Vec<IdMeter>,
}

impl GovernorState {
    pub fn new(plan: &Plan) -> Self {
        let (scopes, ids) =
            (vec![GovernedScope::default(); plan.scopes.len()], vec![IdMeter::default(); plan.sources.len()]);
        Self { step: Step::None, last_tick: Tick::MIN, scopes, ids }
    }

    /// Disables and enables the scopes as the plan says, before a replay. A live run does that through its manifests.
    pub fn follow_enabled(&mut self, plan: &Plan) {
        for (governed, scope) in self.scopes.iter_mut().zip(&plan.scopes) {
            governed.policy.is_disabled = !scope.is_enabled;
            governed.set_open_gap(GapCause::Suspended, !scope.is_enabled || governed.is_suspended(), MINUS_INFINITY);
        }
    }
}

pub(crate) struct Governor {
    plan: Arc<Plan>,
    pub state: GovernorState,
    /// The size of each scope's state on all workers together, when it was last measured.
    pub usage: Vec<Usage>,
    /// By scope: the newest time among the events that this worker has turned away since then.
    pub turned_away: Vec<Time>,
    /// By source: how many inputs of scopes share the cost of its ids.
    readers: Vec<u64>,
}

impl Governor {
    pub fn new(plan: &Arc<Plan>, state: GovernorState) -> Self {
        let (usage, turned_away) = (vec![Usage::default(); plan.scopes.len()], vec![MINUS_INFINITY; plan.scopes.len()]);
        let mut readers = vec![0; plan.sources.len()];
        plan.scopes.iter().flat_map(|scope| &scope.inputs).for_each(|input| readers[input.source] += 1);
        Self { plan: Arc::clone(plan), state, usage, turned_away, readers }
    }

    /// A scope's gaps, and those of the scopes whose correlations it reads.
    pub fn gaps(&self, scope: ScopeIndex) -> Vec<Gap> {
        let mut gaps = self.state.scopes[scope].gaps();
        for upstream in self.plan.upstream(&self.plan.scopes[scope]) {
            // A derived event has the time at which its correlation is due, which is up to a window later.
            let reach = self.plan.scopes[upstream].reach().micros();
            gaps.extend(self.gaps(upstream).into_iter().map(|gap| Gap { to: gap.to.saturating_add(reach), ..gap }));
        }
        gaps.sort();
        gaps.dedup();
        gaps
    }
}
