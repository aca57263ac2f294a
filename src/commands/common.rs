//! What several commands do alike: load a pipeline, run it, and print the result.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use crate::base::error::{Error, Result};
use crate::base::log::{say, warn};
use crate::base::memory;
use crate::base::text::counted;
use crate::cluster::Topology;
use crate::config::{self, Loaded, Loader, Operators, Problems};
use crate::engine::Tap;
use crate::plan::{Plan, Purpose};
use crate::record::Counts;
use crate::run::{Account, replay};

/// The command that names every Sigma rule that is left out.
pub(super) const LISTS_RULES: &str = "`corrflow validate --all`";
pub(super) const ONE_WORKER: &Topology = &Topology { threads: 1, process: 0, peers: Vec::new() };

/// Loads a pipeline, and shows its errors and warnings.
pub(super) fn load(path: &Path, purpose: Purpose, operators: &Operators) -> Result<Arc<Plan>> {
    load_with(Loader::new(path, purpose, operators))
}

pub(super) fn load_with(loader: Loader<'_>) -> Result<Arc<Plan>> {
    let Loaded { plan, warnings, sigma } = loader.load().map_err(|faults| refused(loader.path, &faults))?;
    if !warnings.is_empty() {
        say(warnings.render());
    }
    sigma.summary(LISTS_RULES).into_iter().for_each(warn);
    Ok(Arc::new(plan))
}

/// Loads a pipeline whose warnings have been shown already, or are of no concern to the command.
pub(super) fn load_quietly(path: &Path, purpose: Purpose, operators: &Operators) -> Result<Arc<Plan>> {
    Ok(Arc::new(config::load(path, purpose, operators).map_err(|faults| refused(path, &faults))?.plan))
}

/// Shows a pipeline's errors, and returns the error that ends the command.
pub(super) fn refused(path: &Path, faults: &Problems) -> Error {
    say(faults.render());
    unusable(path)
}

pub(super) fn unusable(path: &Path) -> Error {
    Error::Usage(format!("the pipeline {path:?} cannot be used"))
}

/// Unlike `println!`, this reports a closed pipe and does not panic.
pub(super) fn print(text: String) -> Result<()> {
    writeln!(std::io::stdout(), "{text}").map_err(|cause| Error::writing("to standard output", &cause))
}

/// Runs a whole replay on one worker, for a command that reads the results itself: from `out`, or through `tap`.
pub(super) fn replay_alone(plan: &Arc<Plan>, out: Option<&Path>, tap: Option<Arc<Tap>>) -> Result<Counts> {
    let options = replay::Options { out, tap, ..replay::Options::on(ONE_WORKER) };
    Ok(replay::replay(plan, &options)?.ok_or(Error::Abandoned)?.counts)
}

/// Times `run` and prints its account, if this process is the one that has it.
pub(super) fn account_for(
    plan: &Plan,
    topology: &Topology,
    strict: bool,
    run: impl FnOnce() -> Result<Option<Account>>,
) -> Result<()> {
    let started = Instant::now();
    let Some(mut account) = run()? else { return Ok(()) };
    account.notes.extend(memory::note());
    account.print(plan, started.elapsed(), topology.workers());
    if account.is_cut_short {
        return Err(Error::failed("stopped at a checkpoint before the end; the same command resumes"));
    }
    account.check_complete(plan)?;
    match account.counts.set_aside() {
        count @ 1.. if strict => {
            Err(Error::Failed(format!("--strict: {} went to dlq outputs", counted(count, "record"))))
        }
        _ => Ok(()),
    }
}
