//! The governor: keeps each scope within its budget, carries out the steps of overload, and writes down what it gave up.
//!
//! Every worker has the same governor, and it changes only at the start of a tick that has input. What it decides
//! follows from the input and from *policy*, which a live run has in its manifests. So it decides the same for any
//! number of workers, and again in a recovery.

mod budget;
mod ids;
mod policy;
mod record;
mod scope;

use std::sync::Arc;

use corrflow_dataflows::runtime::{Gap, Usage};
use corrflow_dataflows::{MINUS_INFINITY, Tick, Time};
use serde::{Deserialize, Serialize};

pub(crate) use budget::{UsageSample, total_usage};
pub(crate) use ids::IdMeter;
pub(crate) use policy::{Lag, Policy};
pub(crate) use record::{AuditWriter, ShedRanges, write_withheld};
pub(crate) use scope::{AdmissionState, EventTimeBounds, GovernedScope};

use crate::plan::{Plan, Step};

/// What checkpoints keep of the governor, by position in the plan.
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
}

pub(crate) struct Governor {
    plan: Arc<Plan>,
    pub state: GovernorState,
    /// Each scope's, over all workers, when they last met.
    pub usage: Vec<Usage>,
    /// By scope: the newest time among the events that this worker has turned away since then.
    pub turned_away: Vec<Time>,
}

impl Governor {
    pub fn new(plan: &Arc<Plan>, state: GovernorState) -> Self {
        let (usage, turned_away) = (vec![Usage::default(); plan.scopes.len()], vec![MINUS_INFINITY; plan.scopes.len()]);
        Self { plan: Arc::clone(plan), state, usage, turned_away }
    }

    /// A scope's gaps, and those of the scopes whose correlations it reads.
    pub fn gaps(&self, scope: usize) -> Vec<Gap> {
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
