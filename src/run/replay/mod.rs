//! `corrflow replay`: runs files on the clock that is recorded in them, as fast as they can be read.

mod arrivals;
mod input;
mod lookalikes;
mod partition;
mod resume;
mod sources;

use std::path::Path;
use std::sync::Arc;

use corrflow_dataflows::runtime::Placement;

use super::account::Account;
use super::committer::ReplayOutput;
use super::health::{Mode, Observer, RoundStats};
use super::launcher::{Launcher, Start};
use super::pacer::Pacer;
use super::progress_bar::ProgressBar;
use super::time_range::TimeRange;
use super::worker::{Leader, Worker};
use crate::base::error::Result;
use crate::base::signals;
use crate::cluster::{Topology, WorkerGroup};
use crate::engine::{GovernorMode, Tap};
use crate::io::sinks::{Destination, FolderLock, Positions, Sink, Sinks};
use crate::io::sources::Prefetcher;
use crate::plan::Plan;
use crate::record::Counts;
use crate::state::checkpoint::{Loaded, Restored, StateOptions};
use input::RecordedInput;
use sources::ReplaySources;

pub(crate) struct Options<'a> {
    pub out: Option<&'a Path>,
    pub overwrite: bool,
    pub batch: bool,
    pub state: Option<StateOptions>,
    pub range: Option<Arc<TimeRange>>,
    /// Measures the state at every tick, and writes nothing.
    pub sample: bool,
    /// Times the records. Without `out`, nothing is written.
    pub pacer: Option<Arc<Pacer>>,
    /// Takes the output in place of any sink.
    pub tap: Option<Arc<Tap>>,
    /// Opens a command's own sink, which takes the place of standard output.
    pub sink: Option<&'a dyn Fn() -> Box<dyn Sink>>,
    pub topology: &'a Topology,
}

impl<'a> Options<'a> {
    /// A plain replay to standard output.
    pub fn on(topology: &'a Topology) -> Self {
        let (out, state, range, pacer, tap, sink) = Default::default();
        Self { out, overwrite: false, batch: false, state, range, sample: false, pacer, tap, sink, topology }
    }
}

/// What the workers of one process share.
struct Job {
    plan: Arc<Plan>,
    prefetcher: Arc<Prefetcher>,
    batch: bool,
    governor_mode: GovernorMode,
    pacer: Option<Arc<Pacer>>,
    tap: Option<Arc<Tap>>,
}

/// What the leader finds in `--state` and `--out`.
#[expect(clippy::large_enum_variant, reason = "there is only one, and it is taken apart at once")]
enum Found {
    Unfinished(Restored, Option<Loaded>, Sinks),
    Finished(Counts),
}

/// Runs to the end of the input or, with `--state`, until a signal. Only the leader's process gives an account.
pub(crate) fn replay(plan: &Arc<Plan>, options: &Options<'_>) -> Result<Option<Account>> {
    let mut sources = ReplaySources::new(plan, options)?;
    let prefetcher = Arc::new(sources.prefetcher(options.topology)?);
    let files: Vec<_> = plan.sources.iter().map(|source| source.files.len()).collect();
    let budgets: Vec<_> = plan.scopes.iter().filter(|_| options.range.is_none()).map(|it| it.state_budget).collect();
    let terms = format!(
        "replay {} {} {} {} {} {files:?} {budgets:?}",
        plan.name,
        plan.fingerprint,
        plan.rules_hash(),
        plan.tick,
        options.batch
    );
    let mut launcher = Launcher::join(options.topology, &terms)?;
    if options.state.is_some() {
        signals::listen()?;
    }
    let (mut leader, mut earlier_account) = (None, None);
    match options.topology.is_leader().then(|| open(plan, options, &mut sources)).transpose()? {
        Some(Found::Unfinished(mut restored, checkpoint, sinks)) => {
            restored.run_state.governor.follow_enabled(plan);
            let stats = RoundStats::at(plan, &restored.run_state, plan.tick);
            let observer = Observer::new(plan, Mode::Replay, options.out, stats, Counts::new(plan), &sources.spellings);
            let replay = Some(ReplayOutput {
                batch: options.batch,
                range: options.range.clone(),
                pacer: options.pacer.clone(),
                progress_bar: ProgressBar::new(Arc::clone(&prefetcher)),
            });
            leader = Some(launcher.lead(plan, Start { restored, checkpoint, sinks, log: None, observer, replay })?);
        }
        // The workers start all the same, to tell the other processes that there is nothing to do.
        Some(Found::Finished(counts)) => earlier_account = Some(Account { is_replay: true, ..Account::after(counts) }),
        None => {}
    }
    let job = Job {
        plan: Arc::clone(plan),
        prefetcher: Arc::clone(&prefetcher),
        batch: options.batch,
        governor_mode: match () {
            () if options.sample => GovernorMode::MeasureOnly,
            () if options.batch || options.range.is_some() => GovernorMode::Off,
            () => GovernorMode::Replay,
        },
        pacer: options.pacer.clone(),
        tap: options.tap.clone(),
    };
    let account = launcher.run(leader, move |group, leader| work(group, &job, leader))?;
    Ok(account.or(earlier_account).map(|account| Account { notes: prefetcher.notes(plan), ..account }))
}

fn open(plan: &Arc<Plan>, options: &Options<'_>, sources: &mut ReplaySources) -> Result<Found> {
    let destination = match (options.out, &options.state) {
        _ if options.sample => Destination::Nowhere,
        (Some(out), Some(state)) => return resume::open(plan, options, (out, state), sources),
        (Some(out), None) => {
            let lock = FolderLock::take(out)?;
            lock.clear(plan, options.overwrite, None)?;
            Destination::Folder(lock)
        }
        (None, _) if options.pacer.is_some() => Destination::Nowhere,
        (None, _) => options.sink.map_or(Destination::Stdout, |open| Destination::Given(open())),
    };
    let sinks = Sinks::open(plan, destination, &Positions::new())?;
    Ok(Found::Unfinished(Restored::fresh(plan, sources.initial_state()?), None, sinks))
}

fn work<'a>(mut group: WorkerGroup<'a>, job: &'a Job, leader: Option<Leader>) -> Result<()> {
    let engine = (job.plan.tick, Placement::even(group.size()), job.tap.clone());
    let Some(mut worker) = Worker::restore(&job.plan, &mut group, leader, engine)? else { return Ok(()) };
    let input = RecordedInput::open(job, &mut worker, &mut group)?;
    worker.run(&mut group, input)
}
