//! `corrflow resume`: asks a live run to take up a suspended scope again. The request is a file in its state folder.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::plan::Plan;

fn request(state: &Path, scope: &str) -> PathBuf {
    state.join(format!("resume.{scope}"))
}

pub(crate) fn ask_to_resume(plan: &Plan, state: &Path, scope: &str) -> Result<String> {
    if plan.scopes.iter().all(|it| it.name != scope) {
        let names: Vec<_> = plan.scopes.iter().map(|scope| scope.name.as_str()).collect();
        return Err(Error::Usage(format!("there is no scope {scope:?}; the scopes are {}", names.join(", "))));
    }
    if corrflow_connectors::state::StateFolder::inspect(state, &plan.name)?.is_none() {
        return Err(Error::Usage(format!("{state:?} is not the state of a run; give the run's --state or --out")));
    }
    let path = request(state, scope);
    fs::write(&path, "").map_err(|cause| Error::writing_to(&path, &cause))?;
    Ok(format!("Scope {scope} resumes at the run's next tick; the audit output will say so."))
}

/// The scopes that were asked for since the last call.
pub(super) fn take_requests(plan: &Plan, state: &Path) -> Vec<usize> {
    (0..plan.scopes.len()).filter(|scope| fs::remove_file(request(state, &plan.scopes[*scope].name)).is_ok()).collect()
}
