//! `corrflow run`: live, on topics or on files that grow, exactly once.
//!
//! Each worker (`worker`) reads its partitions (`intake`, `logs`) and cuts ticks with the others (`tick`). The leader's
//! `committer` writes each tick's `manifest`, then its output, to an `outlet`. A restart finds out where the run stood
//! (`recover`), and runs the ticks after the checkpoint again (`redo`).

mod audit;
mod committer;
mod coordinator;
mod follow;
mod intake;
#[cfg_attr(not(feature = "kafka"), path = "no_kafka.rs")]
pub(crate) mod kafka;
#[cfg(feature = "kafka")]
mod load;
mod logs;
mod manifest;
mod options;
mod outlet;
mod partition;
mod pressure;
#[cfg(feature = "kafka")]
mod provision;
mod recover;
mod redo;
mod resume;
#[cfg(feature = "kafka")]
mod retention;
#[cfg(feature = "kafka")]
mod retention_watch;
mod tables;
mod tick;
mod watermark;
mod worker;

use std::sync::Arc;
use std::sync::mpsc::{SyncSender, channel, sync_channel};

#[cfg(feature = "kafka")]
pub(crate) use kafka::connect;
#[cfg(not(feature = "kafka"))]
pub(crate) use kafka::{load, topics};
#[cfg(feature = "kafka")]
pub(crate) use load::load;
pub(crate) use options::Options;
#[cfg(feature = "kafka")]
pub(crate) use provision::topics;
pub(crate) use resume::ask_to_resume;

use corrflow_dataflows::Duration;

use crate::base::error::{Error, Result};
use crate::base::signals;
use crate::base::text::say;
use crate::cluster::{Membership, Supervisor};
use crate::engine::RunState;
use crate::engine::input::Spellings;
use crate::plan::{Plan, Purpose, Stage};
use crate::record::Counts;
use crate::run::Account;
use crate::run::health::{Mode, Observer, RoundStats};
use crate::state::checkpoint::{CheckpointWriter, State};
use committer::{Committer, Delivery, Resumed};
use coordinator::Coordinator;
use outlet::{Files, Outlet, Preview};
use pressure::Pressure;
use recover::Recovered;
use worker::Leader;

/// Two ticks, each a manifest and its output, may wait to be committed. Then the workers wait, and the log buffers.
const DELIVERIES_QUEUED: usize = 4;

/// What the workers of one process share.
struct Job {
    plan: Arc<Plan>,
    broker: Option<kafka::Broker>,
    /// The partition count of the canonical topics that are read.
    canonical_partitions: Option<u32>,
    accept_gaps: bool,
    /// See [`Options::rebuilds`].
    rebuilds: bool,
    retries: logs::RetryLog,
    spellings: Spellings,
}

/// Runs until it is asked to stop. Only the leader's process gives an account.
pub(crate) fn run(plan: &Arc<Plan>, options: &Options<'_>) -> Result<Option<Account>> {
    let writes_topics = options.out.is_none() && options.state.is_some();
    if options.stage == Stage::Ingest
        && (plan.sources.iter().all(|source| source.canonical.is_none()) || !writes_topics)
    {
        let message = "--stage ingest writes canonical topics; give a source `canonical`, and leave out --out";
        return Err(Error::Usage(message.to_owned()));
    }
    let needs_broker = writes_topics || plan.sources.iter().any(|source| source.topic.is_some());
    let broker = plan.kafka.as_ref().filter(|_| needs_broker).map(kafka::connect).transpose()?;
    let canonical_partitions = broker.as_ref().map(|broker| kafka::check_inputs(broker, plan)).transpose()?.flatten();
    let (accept_gaps, rebuilds, retries) = (options.accept_gaps, options.rebuilds, logs::RetryLog::of(plan, options));
    let job = Job {
        plan: Arc::clone(plan),
        broker,
        canonical_partitions,
        accept_gaps,
        rebuilds,
        retries,
        spellings: Spellings::default(),
    };
    let terms = format!("run {} {} {} {:?}", plan.name, plan.fingerprint, plan.tick, options.stage);
    let mut supervisor = Supervisor::new();
    let (membership, allocators) = Membership::join(options.layout, &terms, &supervisor)?;
    let (mut leader, (accounts, account)) = (None, channel());
    if options.layout.is_leader() {
        let (deliveries, delivered) = sync_channel(DELIVERIES_QUEUED);
        let (start, committer) = lead(&job, options, &mut supervisor, deliveries)?;
        supervisor.spawn("committer", move || committer.run(&delivered).map(|account| drop(accounts.send(account))))?;
        leader = Some(start);
    }
    signals::listen()?;
    supervisor.spawn_workers(allocators, leader, move |group, leader| worker::work(group, &job, leader))?;
    supervisor.wait()?;
    membership.leave()?;
    Ok(account.try_recv().ok())
}

/// Fences the instance before, and finds out where it stood.
fn lead(
    job: &Job,
    options: &Options<'_>,
    supervisor: &mut Supervisor,
    deliveries: SyncSender<Delivery>,
) -> Result<(Leader, Committer)> {
    let plan = &job.plan;
    let retention = job.broker.as_ref().map(|broker| kafka::shortest_retention(broker, plan)).transpose()?.flatten();
    let coordinator = Coordinator::new(
        plan,
        Pressure::new(plan, retention, options.backfill),
        options.state.as_ref().map(|it| it.path.clone()),
    );
    let observe = |run_state: &RunState, earlier: Counts| {
        let names = Some(logs::names(run_state));
        let stats = RoundStats { names, ..RoundStats::at(plan, run_state, Duration::from_micros(1)) };
        let observer = Observer::new(plan, Mode::Run, options.out, stats, earlier, &job.spellings);
        #[cfg(feature = "kafka")]
        job.broker.iter().try_for_each(|it| retention_watch::start(it, plan, retention, observer.retention.clone()))?;
        Ok::<_, Error>((observer.input_health.clone(), observer))
    };
    let Some(wanted) = &options.state else {
        say(
            "With no --out and no [kafka] this is a preview: nothing is kept, and the next start reads everything again.",
        );
        let (run_state, recovery) = (RunState::new(plan, 0), Box::new(std::iter::empty()));
        let account = Account::after(Counts::new(plan));
        let (input_health, observer) = observe(&run_state, Counts::new(plan))?;
        let committer = Committer::new(plan, Box::new(Preview::new(plan)), None, account, observer, Resumed::default());
        return Ok((
            Leader {
                run_state,
                number: 0,
                manifests: Vec::new(),
                recovery,
                schedule: None,
                deliveries,
                coordinator,
                input_health,
            },
            committer,
        ));
    };
    let mut state = State::open(wanted, plan, Purpose::Run(options.stage))?;
    // State that will be refused must not cost a healthy instance its place.
    if let Some(header) = state.peek(&state.checkpoints()?)? {
        crate::state::checkpoint::Carried::over(&header, plan, &wanted.reset_scopes)?;
    }
    let mut outlet: Box<dyn Outlet> = match (options.out, &job.broker) {
        (Some(out), _) => state.take_over().and_then(|()| Files::open(out, plan, state.path())).map(Box::new)?,
        (None, Some(broker)) => kafka::outlet(broker, plan, options.stage, &state)?,
        (None, None) => {
            return Err(Error::Usage("--state needs output that lasts; add --out DIR, or a [kafka] table".to_owned()));
        }
    };
    let Recovered { carried, database, number, manifests, resumed } =
        recover::recover(plan, &state, wanted, &mut *outlet)?;
    let state = Arc::new(state);
    let (checkpoint_writer, recovery, schedule) =
        CheckpointWriter::start(supervisor, plan, &state, database, &carried)?;
    let earlier = if carried.is_changed { Counts::new(plan) } else { carried.counts.clone() };
    let (input_health, observer) = observe(&carried.run_state, earlier)?;
    let committer = Committer::new(
        plan,
        outlet,
        Some((state, checkpoint_writer)),
        Account::after(carried.counts),
        observer,
        resumed,
    );
    Ok((
        Leader {
            run_state: carried.run_state,
            number,
            manifests,
            recovery,
            schedule: Some(schedule),
            deliveries,
            coordinator,
            input_health,
        },
        committer,
    ))
}
