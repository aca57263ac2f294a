//! The commands: from arguments to an exit status.

mod account;
mod arguments;

use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use clap::Parser;

pub(crate) use account::Account;

use crate::error::{Error, Result};
use crate::pipeline::{self, Loaded, Operators};
use crate::plan::Plan;
use crate::replay;
use crate::text::{complain, counted, say};
use arguments::{Arguments, Command};

const MOST_DEFAULT_WORKERS: usize = 8;

pub(crate) fn main(operators: &Operators) -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Replay(arguments) => replay(&arguments, operators),
        Command::Validate(arguments) => validate(&arguments, operators),
    };
    outcome.map_or_else(
        |error| {
            complain(&error);
            error.exit_status().into()
        },
        |()| ExitCode::SUCCESS,
    )
}

fn load(path: &Path, operators: &Operators) -> Result<Arc<Plan>> {
    // Each file of a glob stays open. If the limit cannot be raised, opening one says so.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let Loaded { plan, warnings } = pipeline::load(path, operators).map_err(|faults| {
        say(faults.render());
        Error::Usage(format!("the pipeline {path:?} cannot be used"))
    })?;
    if !warnings.is_empty() {
        say(warnings.render());
    }
    Ok(Arc::new(plan))
}

fn validate(arguments: &arguments::Validate, operators: &Operators) -> Result<()> {
    let plan = load(&arguments.pipeline, operators)?;
    let (sources, scopes) = (counted(plan.sources.len() as u64, "source"), counted(plan.scopes.len() as u64, "scope"));
    writeln!(std::io::stdout(), "{} is valid: {sources}, {scopes}", plan.name)
        .map_err(|cause| Error::writing("to standard output", &cause))
}

fn replay(arguments: &arguments::Replay, operators: &Operators) -> Result<()> {
    let plan = load(&arguments.pipeline, operators)?;
    let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_DEFAULT_WORKERS));
    let workers = arguments.workers.map_or_else(cores, usize::from);
    let options = replay::Options {
        out: arguments.out.as_deref(),
        overwrite: arguments.overwrite,
        batch: arguments.batch,
        workers,
    };
    let started = Instant::now();
    let account = replay::replay(&plan, &options)?;
    account.print(&plan, started.elapsed(), workers);
    match account.counts.set_aside() {
        count @ 1.. if arguments.strict => {
            Err(Error::Failed(format!("--strict: {} went to dlq outputs", counted(count, "record"))))
        }
        _ => Ok(()),
    }
}
