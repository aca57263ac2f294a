//! Makes the governor's policy on the leader, from the level of overload and from requests to resume a scope.
//!
//! `corrflow resume` makes such a request by leaving a file in the run's state folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::overload::OverloadDetector;
use crate::base::error::{Error, Result};
use crate::base::suggest::choose;
use crate::engine::governor::{GovernorState, Lag, Policy};
use crate::plan::{Plan, ScopeId};

/// How often the state folder is searched for requests.
const LOOK_EVERY_MS: u128 = 500;
/// A request's file has this name, followed by the scope's.
const REQUEST: &str = "resume.";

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
            (requests, self.looked) = (take_requests(&self.plan, state), Instant::now());
        }
        if self.overload.step != before || !requests.is_empty() {
            self.policy.insert(Policy::new(&self.plan, self.overload.step, lag)).resume = requests;
        }
        (self.policy.take(), skips)
    }
}

pub(crate) fn ask_to_resume(plan: &Plan, state: &Path, scope: &str) -> Result<String> {
    if plan.scopes.iter().all(|it| it.name != scope) {
        let names: Vec<_> = plan.scopes.iter().map(|scope| scope.name.as_str()).collect();
        return Err(Error::Usage(format!("there is no scope {scope:?}; {}", choose(scope, "scopes", &names))));
    }
    if corrflow_connectors::state::StateFolder::inspect(state, &plan.name)?.is_none() {
        return Err(Error::Usage(format!("{state:?} is not the state of a run; give the run's --state or --out")));
    }
    let path = state.join(format!("{REQUEST}{scope}"));
    fs::write(&path, "").map_err(|cause| Error::writing_to(&path, &cause))?;
    Ok(format!("Scope {scope} resumes at the run's next tick; the audit output will say so."))
}

/// The scopes that were asked for since the last call.
fn take_requests(plan: &Plan, state: &Path) -> Vec<usize> {
    let take = |entry: fs::DirEntry| {
        let scope = plan.scope_index(&ScopeId::new(entry.file_name().to_str()?.strip_prefix(REQUEST)?))?;
        fs::remove_file(entry.path()).ok().map(|()| scope)
    };
    fs::read_dir(state).into_iter().flatten().flatten().filter_map(take).collect()
}
