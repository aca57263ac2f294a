//! Makes the governor's policy on the leader, from the level of overload and from requests to resume a scope.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::overload::OverloadDetector;
use super::resume;
use crate::engine::governor::{GovernorState, Lag, Policy};
use crate::plan::Plan;

/// How often the state folder is searched for requests.
const LOOK_EVERY_MS: u128 = 500;

pub(super) struct Coordinator {
    plan: Arc<Plan>,
    overload: OverloadDetector,
    state: Option<PathBuf>,
    /// A policy that is in no manifest yet.
    policy: Option<Policy>,
    looked: Instant,
}

impl Coordinator {
    pub fn new(plan: &Arc<Plan>, overload: OverloadDetector, state: Option<PathBuf>) -> Self {
        Self { policy: None, looked: Instant::now(), plan: Arc::clone(plan), overload, state }
    }

    /// Goes on from where recovery has left the governor. The pipeline may have other budgets and steps now.
    pub fn resume_at(&mut self, governor: &GovernorState) {
        self.overload.resume_at(governor.step);
        let policy = Policy::new(&self.plan, self.overload.step, Lag::default());
        self.policy = Some(policy).filter(|policy| !policy.is_in_force(governor));
    }

    /// A new policy, if there is one, and whether to skip input. `lag` is that of all workers.
    pub fn policy(&mut self, lag: Lag) -> (Option<Policy>, bool) {
        let before = self.overload.step;
        let skips = self.overload.judge(lag, Instant::now());
        let mut requests = Vec::new();
        if let Some(state) = self.state.as_ref().filter(|_| self.looked.elapsed().as_millis() > LOOK_EVERY_MS) {
            (requests, self.looked) = (resume::take_requests(&self.plan, state), Instant::now());
        }
        if self.overload.step != before || !requests.is_empty() {
            self.policy = Some(Policy { resume: requests, ..Policy::new(&self.plan, self.overload.step, lag) });
        }
        (self.policy.take(), skips)
    }
}
