//! `corrflow run`: runs on topics or on files that grow, with output exactly once.
//!
//! The leader takes over from the instance before it (`start`). Each worker then reads its partitions (`reader`), runs
//! the ticks after the checkpoint again (`redo`), and cuts new ticks with the other workers (`input`, `tick`).

mod audit;
mod coordinator;
mod input;
mod overload;
mod reader;
mod redo;
mod start;
mod tables;
mod tick;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use corrflow_dataflows::Duration;
use corrflow_dataflows::runtime::{Placement, SHARDS};

pub(crate) use coordinator::ask_to_resume;

use super::account::Account;
use super::launcher::Launcher;
use super::worker::{Leader, Worker};
use crate::base::error::{Error, Result};
use crate::base::signals;
use crate::cluster::{Topology, WorkerGroup};
use crate::engine::input::{Extractor, Spellings};
use crate::io::broker::{Broker, InputTopics};
use crate::io::sources::{FollowedFiles, RetryFile, RetryReader, SourceReader, WithRetries};
use crate::plan::{Plan, Stage};
use crate::record::{retry_file, retry_topic};
use crate::state::checkpoint::StateOptions;
use input::{LiveInput, LiveLeader};

/// A live tick ends at whatever the leader's clock says, so the engine counts in microseconds and skips all but the
/// last.
const ENGINE_TICK: Duration = Duration::from_micros(1);

pub(crate) struct Options<'a> {
    pub out: Option<&'a Path>,
    /// `None` makes the run a preview on standard output.
    pub state: Option<StateOptions>,
    pub stage: Stage,
    pub accept_gaps: bool,
    /// For `recanonicalize`: reads the aliases before any event, and ends on catching up.
    pub rebuilds: bool,
    /// No lag counts as overload, so nothing is given up in order to catch up.
    pub backfill: bool,
    pub topology: &'a Topology,
}

/// What the workers of one process share.
struct Job {
    plan: Arc<Plan>,
    broker: Option<Arc<dyn Broker>>,
    topics: InputTopics,
    out: Option<PathBuf>,
    stage: Stage,
    accept_gaps: bool,
    rebuilds: bool,
    spellings: Spellings,
}

/// Runs until it is asked to stop. Only the leader's process gives an account.
pub(crate) fn run(plan: &Arc<Plan>, options: &Options<'_>) -> Result<Option<Account>> {
    let Options { out, stage, accept_gaps, rebuilds, topology, .. } = *options;
    let writes_topics = out.is_none() && options.state.is_some();
    if stage == Stage::Ingest && (plan.sources.iter().all(|source| source.canonical.is_none()) || !writes_topics) {
        let message = "--stage ingest writes canonical topics; give a source `canonical`, and leave out --out";
        return Err(Error::Usage(message.to_owned()));
    }
    let needs_broker = writes_topics || plan.sources.iter().any(|source| source.topic.is_some());
    let broker = plan.kafka.as_ref().filter(|_| needs_broker).map(crate::io::connect).transpose()?;
    let topics = broker.as_ref().map(|broker| broker.check_inputs(plan)).transpose()?.unwrap_or_default();
    let (out, spellings) = (out.map(Path::to_owned), Spellings::default());
    let job = Job { plan: Arc::clone(plan), broker, topics, out, stage, accept_gaps, rebuilds, spellings };
    let mut launcher = Launcher::join(
        topology,
        &format!("run {} {} {} {} {stage:?}", plan.name, plan.fingerprint, plan.rules_hash(), plan.tick),
    )?;
    let mut leader = None;
    if topology.is_leader() {
        let (start, live) = start::take_over(&job, options)?;
        leader = Some((launcher.lead(plan, start)?, live));
    }
    signals::listen()?;
    launcher.run(leader, move |group, leader| work(group, &job, leader))
}

fn work(mut group: WorkerGroup<'_>, job: &Job, leader: Option<(Leader, LiveLeader)>) -> Result<()> {
    let (leader, live) = leader.unzip();
    // Each process has asked the broker itself, and all must go by the same answer.
    let partitions = group.channel().announce(&mut group, job.topics.canonical_partitions.filter(|_| leader.is_some()));
    let placement = Placement::beside_partitions(partitions.unwrap_or(SHARDS), group.size());
    let worker = Worker::restore(&job.plan, &mut group, leader, (ENGINE_TICK, placement, None))?;
    let mut worker = worker.ok_or(Error::Abandoned)?;
    let input = LiveInput::open(job, &mut worker, &mut group, live)?;
    worker.run(&mut group, input)
}

impl Job {
    /// Opens one of the plan's sources. A new kind of source is added here.
    fn open_source(&self, index: usize) -> Result<Box<dyn SourceReader>> {
        let (plan, source) = (&self.plan, &self.plan.sources[index]);
        let extractor = Extractor::new(plan, index, false).sharing(&self.spellings);
        let reader = match source.topic.as_ref().zip(self.broker.as_ref()) {
            Some((topic, broker)) => broker.follow(topic, source.start, extractor)?,
            None => Box::new(FollowedFiles::new(source, extractor)),
        };
        // The retry log is kept with the output.
        let retries: Box<dyn RetryReader> = match (&self.out, &self.broker) {
            _ if source.is_relayed() => return Ok(reader),
            (Some(out), _) => Box::new(RetryFile::new(retry_file(out))),
            (None, Some(broker)) => broker.follow_retries(&retry_topic(plan, self.stage)),
            (None, None) => return Ok(reader),
        };
        Ok(Box::new(WithRetries::new(plan, &self.spellings, index, reader, retries)))
    }
}
