//! The commands: from arguments to an exit status.

mod arguments;
mod estimate;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use clap::{CommandFactory, Parser};

pub(crate) use arguments::Workers;

use crate::base::error::{Error, Result};
use crate::base::text::{complain, counted, say};
use crate::cluster::Layout;
use crate::config::{self, Loaded, Operators, Report};
use crate::plan::{Plan, Purpose, Stage};
use crate::record::Counts;
use crate::run::replay;
use crate::run::{Account, live};
use crate::state::checkpoint;
use arguments::{Arguments, Command, TopicAction};

/// Loads a pipeline, and shows its faults and warnings.
pub(crate) type Load<'a> = &'a dyn Fn(&Path, Purpose) -> Result<Arc<Plan>>;

/// Runs the command, and gives its exit status.
pub(crate) fn main(operators: &Operators) -> u8 {
    // Each file of a glob stays open. If the limit cannot be raised, opening one says so.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let loader: Load<'_> = &|path, purpose| load(path, purpose, operators);
    let outcome = match Arguments::parse().command {
        Command::Replay(arguments) => arguments.memory.apply().and_then(|()| replay(&arguments, operators)),
        Command::Run(arguments) => arguments.memory.apply().and_then(|()| run(&arguments, operators)),
        Command::Resume(arguments) => load_quietly(&arguments.pipeline, Purpose::Run(Stage::All), operators)
            .and_then(|(plan, _)| live::ask_to_resume(&plan, &arguments.state, &arguments.scope))
            .and_then(print),
        Command::Status(arguments) => arguments.run(),
        Command::Console(arguments) => arguments.run(),
        Command::Validate(arguments) => validate(&arguments, operators),
        Command::Dlq(command) => command.run(loader),
        Command::Recanonicalize(arguments) => arguments.run(loader),
        Command::Feedback(arguments) => arguments.run(loader),
        Command::Init(arguments) => arguments.run(operators),
        Command::Test(arguments) => arguments.run(operators),
        Command::Explain(arguments) => arguments.run(operators),
        Command::Bench(arguments) => arguments.run(loader),
        Command::Schema(arguments) => arguments.run(),
        Command::Completions { shell } => print(completions(shell)),
        // Loaded as for a run, so that the files of a replay need not be there.
        Command::Topics(arguments) => load(&arguments.pipeline, Purpose::Run(Stage::All), operators)
            .and_then(|plan| match arguments.action {
                TopicAction::Load => {
                    live::load(&plan, &load_quietly(&arguments.pipeline, Purpose::Replay, operators)?.0)
                }
                action => live::topics(&plan, action == TopicAction::Apply),
            })
            .and_then(print),
    };
    outcome.map_or_else(
        |error| {
            complain(&error);
            error.exit_status()
        },
        |()| 0,
    )
}

/// Shows a pipeline's faults.
pub(crate) fn refused(path: &Path, faults: &Report) -> Error {
    say(faults.render());
    Error::Usage(format!("the pipeline {path:?} cannot be used"))
}

fn load_quietly(path: &Path, purpose: Purpose, operators: &Operators) -> Result<(Arc<Plan>, Report)> {
    let Loaded { plan, warnings } = config::load(path, purpose, operators).map_err(|faults| refused(path, &faults))?;
    Ok((Arc::new(plan), warnings))
}

fn load(path: &Path, purpose: Purpose, operators: &Operators) -> Result<Arc<Plan>> {
    let (plan, warnings) = load_quietly(path, purpose, operators)?;
    if !warnings.is_empty() {
        say(warnings.render());
    }
    Ok(plan)
}

pub(crate) fn print(text: String) -> Result<()> {
    writeln!(std::io::stdout(), "{text}").map_err(|cause| Error::writing("to standard output", &cause))
}

/// The generator panics at a closed pipe, so it writes to memory. A program with its own operators has its own name.
fn completions(shell: clap_complete::Shell) -> String {
    let called = std::env::args_os().next().unwrap_or_default();
    let name = Path::new(&called).file_name().and_then(|name| name.to_str()).filter(|name| !name.contains(' '));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), name.unwrap_or("corrflow"), &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

fn validate(arguments: &arguments::Validate, operators: &Operators) -> Result<()> {
    let plan = load(&arguments.pipeline, Purpose::Validate, operators)?;
    let (sources, scopes) = (counted(plan.sources.len() as u64, "source"), counted(plan.scopes.len() as u64, "scope"));
    print(format!("{} is valid: {sources}, {scopes}", plan.name))?;
    let load_for = |purpose| load_quietly(&arguments.pipeline, purpose, operators).map(|(plan, _)| plan);
    if arguments.sample {
        // At each tick the workers would only wait for one another.
        let (plan, layout) = (load_for(Purpose::Replay)?, &one_worker());
        let options = replay::Options { sample: true, ..replay::Options::on(layout) };
        replay::replay(&plan, &options)?
            .iter()
            .try_for_each(|it| print(estimate::describe(&plan, &it.counts, it.span)))?;
    }
    arguments.state.iter().try_for_each(|state| checkpoint::preview(state, &load_for, &plan.name).and_then(print))
}

fn replay(arguments: &arguments::Replay, operators: &Operators) -> Result<()> {
    arguments.watching.set_log_format();
    let purpose = if arguments.topics { Purpose::ReplayTopics } else { Purpose::Replay };
    let (layout, plan) = (arguments.workers.layout()?, load(&arguments.pipeline, purpose, operators)?);
    let options = replay::Options {
        out: arguments.out.as_deref(),
        overwrite: arguments.overwrite,
        batch: arguments.batch,
        stretch: replay::Stretch::new(arguments.from.as_deref(), arguments.to.as_deref())?.map(Arc::new),
        state: arguments.keeping.options(arguments.state.clone()),
        ..replay::Options::on(&layout)
    };
    let console = arguments.watching.open(&layout, options.out)?;
    let outcome = account_for(&plan, &layout, arguments.strict, || replay::replay(&plan, &options));
    if matches!(outcome, Ok(()) | Err(Error::Incomplete(_))) {
        console.iter().try_for_each(|console| console.stay_on_show())?;
    }
    outcome
}

fn run(arguments: &arguments::Run, operators: &Operators) -> Result<()> {
    arguments.watching.set_log_format();
    let (layout, plan) =
        (arguments.workers.layout()?, load(&arguments.pipeline, Purpose::Run(arguments.stage), operators)?);
    let options = live::Options {
        out: arguments.out.as_deref(),
        state: arguments.keeping.options(arguments.state_folder(&plan)),
        stage: arguments.stage,
        accept_gaps: arguments.accept_gaps,
        rebuilds: false,
        backfill: arguments.backfill,
        layout: &layout,
    };
    arguments.watching.open(&layout, options.out)?;
    crate::base::memory::keep_between_ticks();
    account_for(&plan, &layout, arguments.strict, || live::run(&plan, &options))
}

fn one_worker() -> Layout {
    Layout { threads: 1, process: 0, peers: Vec::new() }
}

/// A whole replay for a command that reads the results itself.
pub(crate) fn replay_alone(
    plan: &Arc<Plan>,
    out: Option<&Path>,
    tap: Option<Arc<crate::engine::Tap>>,
) -> Result<Counts> {
    let layout = &one_worker();
    let options = replay::Options { out, tap, ..replay::Options::on(layout) };
    Ok(replay::replay(plan, &options)?.ok_or(Error::Abandoned)?.counts)
}

/// Times `run` and prints its account, if this process is the one that has it.
pub(crate) fn account_for(
    plan: &Plan,
    layout: &Layout,
    strict: bool,
    run: impl FnOnce() -> Result<Option<Account>>,
) -> Result<()> {
    let started = Instant::now();
    let Some(mut account) = run()? else { return Ok(()) };
    account.notes.extend(crate::base::memory::note());
    account.print(plan, started.elapsed(), layout.workers());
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
