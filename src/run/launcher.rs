//! Starts the threads of a run and waits for them: the workers, and in the leader's process the committer and the
//! checkpoint writer.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel, sync_channel};

use timely::communication::AllocatorBuilder;

use super::account::Account;
use super::committer::{Committer, ReplayOutput};
use super::health::Observer;
use super::worker::Leader;
use crate::base::error::Result;
use crate::cluster::{Membership, Supervisor, Topology, WorkerGroup};
use crate::io::sinks::Sinks;
use crate::plan::Plan;
use crate::state::checkpoint::{CheckpointWriter, Loaded, Restored};
use crate::state::commit_log::CommitLog;

/// How many messages may wait for the committer before the workers wait too. Live, that is two ticks, each a manifest
/// and its output: a longer queue would only add latency, as the sources buffer the input.
const QUEUED_LIVE: usize = 4;
const QUEUED_IN_REPLAY: usize = 8;

/// What the leader has found out and opened before the first round.
pub(super) struct Start {
    pub restored: Restored,
    /// `None` if the run keeps no state.
    pub checkpoint: Option<Loaded>,
    pub sinks: Sinks,
    /// Only a live run that keeps state has one.
    pub log: Option<CommitLog>,
    pub observer: Observer,
    /// `None` in a live run.
    pub replay: Option<ReplayOutput>,
}

pub(super) struct Launcher {
    supervisor: Supervisor,
    membership: Membership,
    allocators: Vec<AllocatorBuilder>,
    account: Option<Receiver<Account>>,
}

impl Launcher {
    /// Waits for the other processes, if there are any. They must all give the same `terms`.
    pub fn join(topology: &Topology, terms: &str) -> Result<Self> {
        let supervisor = Supervisor::new();
        let (membership, allocators) = Membership::join(topology, terms, &supervisor)?;
        Ok(Self { supervisor, membership, allocators, account: None })
    }

    /// Starts the threads that only the leader's process has.
    pub fn lead(&mut self, plan: &Arc<Plan>, start: Start) -> Result<Leader> {
        let Start { restored, checkpoint, sinks, log, observer, replay } = start;
        let (mut checkpoints, mut stored, mut schedule) = (None, None, None);
        if let Some(loaded) = checkpoint {
            let started = CheckpointWriter::start(&mut self.supervisor, plan, loaded, &restored)?;
            (checkpoints, stored, schedule) = (Some(started.0), Some(started.1), Some(started.2));
        }
        let (messages, inbox) = sync_channel(if replay.is_some() { QUEUED_IN_REPLAY } else { QUEUED_LIVE });
        let account = Account { is_replay: replay.is_some(), ..Account::after(restored.counts) };
        let (encoding, keeps_versions) = (sinks.encoding(), observer.keeps_versions());
        let committer = Committer {
            plan: Arc::clone(plan),
            sinks,
            log,
            checkpoints,
            account,
            observer,
            replay,
            has_new_counts: true,
        };
        let (report, account) = channel();
        self.supervisor.spawn("committer", move || committer.run(&inbox).map(|account| drop(report.send(account))))?;
        self.account = Some(account);
        Ok(Leader { run_state: restored.run_state, stored, schedule, encoding, keeps_versions, committer: messages })
    }

    /// Runs `work` on each worker of this process, and hands `leader` to worker 0. Only its process gets an account.
    pub fn run<L: Send + 'static>(
        mut self,
        leader: Option<L>,
        work: impl Fn(WorkerGroup<'_>, Option<L>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Option<Account>> {
        self.supervisor.spawn_workers(self.allocators, leader, work)?;
        self.supervisor.wait()?;
        self.membership.leave()?;
        Ok(self.account.and_then(|account| account.try_recv().ok()))
    }
}
