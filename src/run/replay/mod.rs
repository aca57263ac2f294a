//! `corrflow replay`: files on the clock recorded in them, as fast as they can be read.

mod arrivals;
mod feed;
mod lookalikes;
mod pace;
mod prefetch;
#[cfg(feature = "state")]
mod resume;
#[cfg_attr(not(feature = "kafka"), path = "no_retained.rs")]
mod retained;
mod stdin;
mod stretch;
mod worker;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{channel, sync_channel};

use corrflow_dataflows::MINUS_INFINITY;
use corrflow_dataflows::runtime::{PartitionClock, PartitionId};

pub(crate) use pace::Pace;
pub(crate) use stretch::Stretch;

use crate::base::error::{Error, Result};
use crate::base::paths::is_standard_input;
use crate::base::signals;
use crate::cluster::{Layout, Membership, Supervisor};
use crate::engine::input::{Cursor, Extractor, Spellings};
use crate::engine::{GovernorMode, PartitionProgress, RunState, Tap, reader_of};
use crate::io::sinks::{Folder, Stdout};
use crate::plan::Plan;
use crate::record::Counts;
use crate::run::Account;
use crate::run::health::{Mode, Observer, RoundStats};
use crate::state::checkpoint::{Recovery, Schedule, StateOptions};
use prefetch::{Prefetcher, Supply};
use retained::Span;
use stdin::Opener;
use worker::{Job, Leader};
use writer::{Checkpoints, Destination, Writer};

/// How many rounds may wait to be written.
const ROUNDS_QUEUED: usize = 8;

pub(crate) struct Options<'a> {
    pub out: Option<&'a Path>,
    pub overwrite: bool,
    pub batch: bool,
    pub state: Option<StateOptions>,
    pub stretch: Option<Arc<Stretch>>,
    /// Measures state, and writes nothing.
    pub sample: bool,
    /// Times the records. Without `out`, nothing is written.
    pub pace: Option<Arc<Pace>>,
    /// Takes the output in place of any sink.
    pub tap: Option<Arc<Tap>>,
    pub layout: &'a Layout,
}

impl<'a> Options<'a> {
    /// A plain replay to standard output.
    pub fn on(layout: &'a Layout) -> Self {
        Self {
            out: None,
            overwrite: false,
            batch: false,
            state: None,
            stretch: None,
            sample: false,
            pace: None,
            tap: None,
            layout,
        }
    }
}

/// What the leader's process starts from.
struct Start {
    /// `None` if the replay has finished already.
    run_state: Option<RunState>,
    counts: Counts,
    destination: Destination,
    recovery: Recovery,
    durable: Option<(Schedule, Box<dyn Checkpoints>)>,
}

/// Only the leader's process gives an account.
pub(crate) fn replay(plan: &Arc<Plan>, options: &Options<'_>) -> Result<Option<Account>> {
    let mut opener = Opener::new(plan, options)?;
    let spans = spans(plan, options.stretch.as_deref())?;
    let spellings = Spellings::default();
    let prefetcher = prefetcher(plan, options.layout, &mut opener, &spans, &spellings)?;
    let governor_mode = match () {
        () if options.sample => GovernorMode::MeasureOnly,
        () if options.batch || options.stretch.is_some() => GovernorMode::Off,
        () => GovernorMode::Replay,
    };
    let job = Arc::new(Job {
        plan: Arc::clone(plan),
        prefetcher,
        batch: options.batch,
        governor_mode,
        pace: options.pace.clone(),
        tap: options.tap.clone(),
    });
    let files: Vec<_> = plan.sources.iter().map(|source| source.files.len()).collect();
    let budgets: Vec<_> = plan.scopes.iter().filter(|_| options.stretch.is_none()).map(|it| it.state_budget).collect();
    let terms =
        format!("replay {} {} {} {} {files:?} {budgets:?}", plan.name, plan.fingerprint, plan.tick, options.batch);
    let mut supervisor = Supervisor::new();
    let (membership, allocators) = Membership::join(options.layout, &terms, &supervisor)?;
    if options.state.is_some() {
        signals::listen()?;
    }
    let (mut leader, (accounts, account)) = (None, channel());
    if options.layout.is_leader() {
        let Start { run_state, counts, destination, recovery, durable } =
            start(plan, options, (&mut opener, &spans), &spellings, &mut supervisor)?;
        let ((schedule, checkpoints), (deliveries, delivered)) = (durable.unzip(), sync_channel(ROUNDS_QUEUED));
        let observe = |it| {
            Observer::new(
                plan,
                Mode::Replay,
                options.out,
                RoundStats::at(plan, it, plan.tick),
                Counts::new(plan),
                &spellings,
            )
        };
        let (observer, stretch) = (run_state.as_ref().map(observe), options.stretch.clone());
        let account = Account { is_cut_short: run_state.is_some(), is_replay: true, ..Account::after(counts) };
        let writer = Writer { job: Arc::clone(&job), destination, checkpoints, account, observer, stretch };
        supervisor.spawn("writer", move || writer.run(delivered).map(|account| drop(accounts.send(account))))?;
        leader = Some(Leader { run_state, recovery, schedule, deliveries });
    }
    supervisor.spawn_workers(allocators, leader, move |group, leader| worker::work(group, &job, leader))?;
    supervisor.wait()?;
    membership.leave()?;
    Ok(account.try_recv().ok())
}

/// The partitions of the sources that are read from topics.
fn spans(plan: &Plan, stretch: Option<&Stretch>) -> Result<Vec<(PartitionId, Span)>> {
    let mut spans = Vec::new();
    for (source, topic) in (0..).zip(&plan.sources).filter_map(|(source, it)| Some((source, it.topic.as_ref()?))) {
        let from = stretch.map_or(MINUS_INFINITY, |stretch| stretch.needs_from(plan, source as usize));
        spans.extend((0..).map(|partition| PartitionId { source, partition }).zip(retained::spans(plan, topic, from)?));
    }
    Ok(spans)
}

fn prefetcher(
    plan: &Arc<Plan>,
    layout: &Layout,
    opener: &mut Opener,
    spans: &[(PartitionId, Span)],
    spellings: &Spellings,
) -> Result<Prefetcher> {
    let mut readers = Vec::new();
    for (id, span) in spans {
        readers.push((*id, span.open()?, Extractor::new(plan, id.source as usize, true).sharing(spellings)));
    }
    for (source, settings) in (0..).zip(&plan.sources) {
        for (id, file) in (0..).map(|partition| PartitionId { source, partition }).zip(&settings.files) {
            if !file.is_file() && !is_standard_input(file) {
                return Err(Error::Usage(format!(
                    "{file:?} is not a regular file; save what it gives, or pipe it in with path = \"-\""
                )));
            }
            if layout.hosts(reader_of(plan, id, layout.workers())) {
                readers.push((
                    id,
                    Supply::File(opener.open(file, settings)?.into()),
                    Extractor::new(plan, source as usize, true).sharing(spellings),
                ));
            }
        }
    }
    Ok(Prefetcher::new(readers, layout))
}

fn start(
    plan: &Arc<Plan>,
    options: &Options<'_>,
    (opener, spans): (&mut Opener, &[(PartitionId, Span)]),
    spellings: &Spellings,
    supervisor: &mut Supervisor,
) -> Result<Start> {
    let destination = match (options.out, &options.state) {
        _ if options.sample => Destination::Nowhere,
        #[cfg(feature = "state")]
        (Some(out), Some(state)) => return resume::start(plan, options, (out, state), spellings, supervisor),
        #[cfg(not(feature = "state"))]
        (Some(_), Some(_)) => return Err(Error::not_built("state")),
        (Some(out), None) => Destination::Folder(Folder::create(out, plan, options.overwrite)?),
        (None, _) if options.pace.is_some() => Destination::Nowhere,
        (None, _) => Destination::Stdout(Stdout::new(plan)),
    };
    let (run_state, recovery) = (Some(beginning(plan, opener, spans, spellings)?), Box::new(std::iter::empty()));
    Ok(Start { run_state, counts: Counts::new(plan), destination, recovery, durable: None })
}

/// Where a new replay stands: at the tick of the earliest arrival in any file.
fn beginning(
    plan: &Arc<Plan>,
    opener: &mut Opener,
    spans: &[(PartitionId, Span)],
    spellings: &Spellings,
) -> Result<RunState> {
    let mut files = Vec::new();
    for (source, span) in spans.iter().map(|(id, span)| (id.source as usize, span)) {
        files.push((source, String::new(), feed::first_arrival(plan, source, span.open()?, false, spellings)?));
    }
    for (index, source) in plan.sources.iter().enumerate() {
        if let Some(first) = source.files.first() {
            lookalikes::warn_of(plan, index, opener.open(first, source)?);
        }
        for (number, file) in source.files.iter().enumerate() {
            let reader = opener.open(file, source)?;
            let log = format!("{} of {} bytes", source.patterns.name(file), reader.size().unwrap_or(0));
            files.push((
                index,
                log,
                feed::first_arrival(plan, index, Supply::File(reader.into()), number == 0, spellings)?,
            ));
        }
    }
    spellings.count_anew();
    for own in files.chunk_by_mut(|a, b| a.0 == b.0) {
        arrivals::doubt_far_files(&plan.sources[own[0].0], own.iter_mut().filter_map(|(.., first)| first.as_mut()));
    }
    let next = plan.tick.tick_of(files.iter().filter_map(|(.., first)| *first).min().unwrap_or(0));
    let (start, mut run_state) = (plan.tick.clock_of(next - 1), RunState::new(plan, next));
    for (source, log, first) in files {
        let cursor = Cursor { arrival: first.unwrap_or(start), ..Cursor::at(0) };
        run_state.sources[source].partitions.push(PartitionProgress { log, cursor, clock: PartitionClock::new(start) });
    }
    Ok(run_state)
}
