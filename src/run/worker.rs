//! The run loop, which every worker goes through in step with the others, in a replay and in a live run alike.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use corrflow_dataflows::runtime::{PartitionId, Placement};
use corrflow_dataflows::{Duration, Time};
use serde::{Deserialize, Serialize};
use timely::ExchangeData;

use super::committer::Message;
use super::health::{RoundStats, WorkerStats};
use crate::base::error::{Error, Result};
use crate::base::signals;
use crate::cluster::{Channel, WorkerGroup};
use crate::engine::input::Cursor;
use crate::engine::{Engine, EngineOptions, GovernorMode, Round, RunState, Tap};
use crate::plan::Plan;
use crate::record::{Encoding, Output};
use crate::state::checkpoint::{Schedule, StoredBatches};

/// One worker's partitions, and the rule by which their records are cut into rounds.
pub(super) trait Input {
    /// What a worker tells the others, so that all of them decide on the same round.
    type Proposal: ExchangeData + Clone;

    /// The next of the rounds that an earlier run had cut after the checkpoint, and that must be run again as they
    /// were.
    fn recover(&mut self, _worker: &mut Worker, _group: &mut WorkerGroup<'_>) -> Result<Option<Cut>> {
        Ok(None)
    }

    /// Reads ahead, waiting for input if need be.
    fn propose(&mut self, worker: &mut Worker, group: &mut WorkerGroup<'_>) -> Result<Self::Proposal>;

    /// Cuts the next round, if one is due, from the proposals of all workers. The first proposal is the leader's.
    fn decide(
        &mut self,
        worker: &mut Worker,
        group: &mut WorkerGroup<'_>,
        proposals: &[Self::Proposal],
        is_stopping: bool,
    ) -> Result<(Option<Cut>, Next)>;

    /// Called after the round and the checkpoint that these proposals led to.
    fn conclude(&mut self, _worker: &mut Worker, _proposals: &[Self::Proposal]) {}

    /// How far each of this worker's partitions has been taken.
    fn cursors(&self) -> Vec<(PartitionId, Cursor)>;

    /// How far the input has come. Checkpoints are taken sooner while this runs ahead of the wall clock.
    fn reached(&self, worker: &Worker) -> Time;
}

/// Adds the input's own records and counts to the output of a round, once the engine has run it.
pub(super) type Annotate = Box<dyn FnOnce(&Engine, &mut Output)>;

/// A round that is ready to be computed.
pub(super) struct Cut {
    pub round: Round,
    pub governor_mode: GovernorMode,
    pub annotate: Annotate,
    /// See [`RoundStats::began`] and [`RoundStats::names`].
    pub began: Option<Time>,
    pub names: Option<BTreeMap<PartitionId, (u32, String)>>,
}

/// What follows a round.
pub(super) enum Next {
    /// The round ends inside a tick, where no checkpoint can be taken.
    SameTick,
    /// A checkpoint is taken if one is due.
    NewTick,
    /// A checkpoint is taken now.
    Checkpoint,
    /// A checkpoint is taken, and the run stops.
    Stop,
    /// The input has ended, after so much of its clock.
    Finish(Duration),
}

/// What only worker 0 has.
pub(super) struct Leader {
    pub run_state: RunState,
    /// Both are `None` if the run keeps no state.
    pub stored: Option<StoredBatches>,
    pub schedule: Option<Schedule>,
    /// What the sinks ask for.
    pub encoding: Option<Encoding>,
    /// Whether a console keeps the latest versions in memory.
    pub keeps_versions: bool,
    pub committer: SyncSender<Message>,
}

/// What a worker asks of all the others, beside its proposal.
#[derive(Clone, Serialize, Deserialize)]
struct Requests {
    checkpoint: bool,
    stop: bool,
}

pub(super) struct Worker {
    pub plan: Arc<Plan>,
    pub engine: Engine,
    /// The partitions and the state of the sources. Cursors and clocks are brought up to date only for a checkpoint.
    pub run_state: RunState,
    pub schedule: Option<Schedule>,
    committer: Option<SyncSender<Message>>,
    outputs: Channel<(Output, WorkerStats)>,
    drained: Channel<Output>,
    /// Whether the leader keeps state.
    pub is_durable: bool,
    has_unsaved_rounds: bool,
}

impl Worker {
    /// Builds the dataflows and loads this worker's share of the checkpoint. `None` if there is nothing to run.
    pub fn restore(
        plan: &Arc<Plan>,
        group: &mut WorkerGroup<'_>,
        leader: Option<Leader>,
        (tick, placement, tap): (Duration, Placement, Option<Arc<Tap>>),
    ) -> Result<Option<Self>> {
        let start =
            leader.as_ref().map(|it| (it.run_state.clone(), it.schedule.is_some(), it.encoding, it.keeps_versions));
        let Some((run_state, durable, encoding, keeps_versions)) = group.channel().announce(group, start) else {
            return Ok(None);
        };
        let (stored, schedule, committer) =
            leader.map_or((None, None, None), |leader| (leader.stored, leader.schedule, Some(leader.committer)));
        let mut engine =
            Engine::new(plan, group, &run_state, EngineOptions { tick, placement, durable, tap, encoding });
        engine.restore(group, stored.into_iter().flatten(), &run_state)?;
        if keeps_versions {
            engine.keep_versions();
        }
        Ok(Some(Self {
            plan: Arc::clone(plan),
            engine,
            run_state,
            schedule,
            committer,
            outputs: group.channel(),
            drained: group.channel(),
            is_durable: durable,
            has_unsaved_rounds: false,
        }))
    }

    /// Runs rounds until the input ends or a signal stops the run.
    pub fn run<I: Input>(mut self, group: &mut WorkerGroup<'_>, mut input: I) -> Result<()> {
        while let Some(cut) = input.recover(&mut self, group)? {
            self.compute(group, &input, cut)?;
        }
        let mut channel: Channel<(I::Proposal, Requests)> = group.channel();
        let last = loop {
            let own = (input.propose(&mut self, group)?, self.requests(group, &input));
            let (proposals, requests): (Vec<_>, Vec<_>) = channel.share(group, own).into_iter().unzip();
            let (cut, next) = input.decide(&mut self, group, &proposals, requests.iter().any(|it| it.stop))?;
            if let Some(cut) = cut {
                self.compute(group, &input, cut)?;
            }
            match next {
                Next::Checkpoint | Next::Stop => self.checkpoint(group, &input)?,
                Next::NewTick if requests.iter().any(|it| it.checkpoint) => self.checkpoint(group, &input)?,
                Next::NewTick | Next::SameTick | Next::Finish(_) => {}
            }
            input.conclude(&mut self, &proposals);
            match next {
                Next::Stop => break Message::Stopped,
                Next::Finish(span) => break Message::Finished(self.run_state.clone(), span),
                Next::SameTick | Next::NewTick | Next::Checkpoint => {}
            }
        };
        self.send(last)?;
        // A peer may still wait for this worker's last word on the dataflows' progress.
        group.channel().share(group, ());
        Ok(())
    }

    pub fn is_leader(&self) -> bool {
        self.committer.is_some()
    }

    /// Passes a message to the committer. On any worker but the leader it does nothing.
    pub fn send(&self, message: Message) -> Result<()> {
        self.committer.as_ref().map_or(Ok(()), |committer| committer.send(message).map_err(|_| Error::Abandoned))
    }

    /// Has the rounds from now on run by the rules of stored format 1, or by today's.
    pub fn follow_format_1(&mut self, follows: bool) {
        if std::mem::replace(&mut self.run_state.follows_format_1, follows) != follows {
            self.engine.follow_format_1(follows);
        }
    }

    fn requests(&mut self, group: &WorkerGroup<'_>, input: &impl Input) -> Requests {
        let reached = input.reached(self);
        let is_due = self.schedule.as_mut().is_some_and(|schedule| schedule.is_due(reached));
        Requests { checkpoint: is_due || self.engine.must_save(group), stop: signals::stop_requested() }
    }

    fn compute(&mut self, group: &mut WorkerGroup<'_>, input: &impl Input, cut: Cut) -> Result<()> {
        let Cut { round, governor_mode, annotate, began, names } = cut;
        self.run_state.begun |= round.until > self.engine.watermarks.next;
        self.has_unsaved_rounds = true;
        let mut output = self.engine.run(group, round, &governor_mode)?;
        annotate(&self.engine, &mut output);
        let records = input.cursors().into_iter().map(|(id, cursor)| (id, cursor.records));
        if let Some(gathered) = self.outputs.gather(group, (output, WorkerStats::of(&self.engine, records))) {
            let (outputs, stats) = RoundStats::gather(&self.engine, gathered);
            self.send(Message::Output(outputs, Some(RoundStats { began, names, ..stats })))?;
        }
        // The last round of a replay makes every window final, so the engine gives its output in several parts.
        while let Some(output) = self.engine.drain_step(group) {
            if let Some(outputs) = self.drained.gather(group, output) {
                self.send(Message::Output(outputs, None))?;
            }
        }
        Ok(())
    }

    /// Nothing is in flight between two rounds, so a checkpoint needs no barriers.
    fn checkpoint(&mut self, group: &mut WorkerGroup<'_>, input: &impl Input) -> Result<()> {
        if !self.is_durable || !std::mem::take(&mut self.has_unsaved_rounds) {
            return Ok(());
        }
        let Some(snapshot) = self.engine.save(group, input.cursors(), &self.run_state)? else { return Ok(()) };
        let reached = input.reached(self);
        self.schedule.iter_mut().for_each(|schedule| schedule.taken(reached));
        self.send(Message::Checkpoint(snapshot))
    }
}
