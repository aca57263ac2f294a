//! The input of a live run. The workers meet often, and the leader's clock says when a tick is due.
//!
//! A tick is cut every `tick`, sooner when input piles up, and not at all when it would change nothing.

use std::time::{Duration as Elapsed, Instant};

use corrflow_dataflows::runtime::PartitionId;
use corrflow_dataflows::{Duration, INFINITY, MINUS_INFINITY, Time};
use serde::{Deserialize, Serialize};

use super::Job;
use super::coordinator::Coordinator;
use super::reader::{Buffered, FileChanges, LiveReader, POLL};
use super::redo::Redo;
use super::tables::Tables;
use super::tick::{self, Changes, Taken};
use crate::base::clock::now;
use crate::base::error::{Error, Result};
use crate::base::faults;
use crate::base::log;
use crate::cluster::{Channel, WorkerGroup};
use crate::engine::RunState;
use crate::engine::governor::Lag;
use crate::engine::input::Cursor;
use crate::run::committer::Message;
use crate::run::health::InputHealth;
use crate::run::worker::{Cut, Input, Next, Worker};
use crate::state::commit_log::{Gap, Manifest, NewPartition};

/// Workers meet at least this often, to hear of signals and of input that piles up.
const LONGEST_WAIT: Time = 100_000;
/// A worker that has had no input for so long polls less often. It always polls just before a meeting, so no record
/// misses its tick.
const QUIET_AFTER: Elapsed = Elapsed::from_secs(1);
const QUIET_POLL: Elapsed = Elapsed::from_millis(25);
const DISCOVER_EVERY: Elapsed = Elapsed::from_secs(1);

/// What only worker 0 has in a live run.
pub(super) struct LiveLeader {
    /// The number of the checkpoint's last tick, and the manifests after it.
    pub last_tick: u64,
    pub manifests: Vec<Manifest>,
    pub coordinator: Coordinator,
    pub input_health: InputHealth,
}

/// What a worker tells the others when they meet.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Proposal {
    buffered: Buffered,
    lags: Vec<(PartitionId, Lag)>,
    gaps: Vec<Gap>,
    /// Only the leader's clock, changes and `skips` count.
    now: Time,
    changes: Changes,
    skips: bool,
}

pub(super) struct LiveInput<'a> {
    job: &'a Job,
    leader: Option<LiveLeader>,
    reader: LiveReader,
    /// Only the leader watches any.
    tables: Tables,
    redo: Redo,
    taken: Channel<Taken>,
    /// The number of the last tick.
    last_tick: u64,
    /// When the next tick is due, by the leader's clock.
    due: Time,
    /// Input is collected until then.
    next_meeting: Instant,
    last_input: Instant,
    discovered_at: Option<Instant>,
    outage: Option<String>,
    /// The lag of all workers together, when they last met.
    lag: Lag,
    has_met: bool,
}

impl<'a> LiveInput<'a> {
    pub fn open(
        job: &'a Job,
        worker: &mut Worker,
        group: &mut WorkerGroup<'_>,
        mut leader: Option<LiveLeader>,
    ) -> Result<Self> {
        let last_tick = group.channel().announce(group, leader.as_ref().map(|leader| leader.last_tick));
        let mut reader = LiveReader::open(job, &worker.run_state, group)?;
        reader.follow_all(&mut worker.run_state);
        worker.engine.set_rules_read(&worker.run_state.rules_read);
        let manifests = leader.as_mut().map(|leader| std::mem::take(&mut leader.manifests));
        Ok(Self {
            job,
            tables: if leader.is_some() { Tables::watch(&job.plan, &worker.run_state) } else { Tables::default() },
            leader,
            reader,
            redo: Redo::new(manifests.unwrap_or_default(), group),
            taken: group.channel(),
            last_tick: last_tick.ok_or(Error::Abandoned)?,
            due: MINUS_INFINITY,
            next_meeting: Instant::now(),
            last_input: Instant::now(),
            discovered_at: None,
            outage: None,
            lag: Lag::default(),
            has_met: false,
        })
    }

    /// Cuts the tick that ends at `clock`, unless it would change nothing.
    fn cut_tick(
        &mut self,
        worker: &mut Worker,
        group: &mut WorkerGroup<'_>,
        proposals: &[Proposal],
        (clock, is_last): (Time, bool),
    ) -> Result<Option<Cut>> {
        let (changes, mut slices) = (&proposals[0].changes, Vec::new());
        let mut limits = Buffered::common_limits(proposals.iter().map(|proposal| &proposal.buffered));
        if changes.adds_input() {
            // A new partition or file may hold older events than the others have reached, so its tick takes nothing.
            limits.fill(MINUS_INFINITY);
        }
        let tables = self.tables.take_edits(&limits, &self.reader.groups);
        if is_last {
            self.reader.prepare_to_stop();
        }
        let own = self.reader.take(&limits, &worker.engine.watermarks, clock, &mut slices);
        let files = self.reader.file_changes(&slices);
        let taken = self.taken.share(group, Taken { partitions: own, files, tables });
        let gaps = proposals.iter().flat_map(|proposal| proposal.gaps.clone()).collect();
        let manifest = tick::manifest(worker, (self.last_tick + 1, clock), changes, gaps, &taken);
        if !tick::is_worthwhile(worker, &manifest, &taken, is_last) {
            return Ok(None);
        }
        self.last_tick = manifest.number;
        worker.send(Message::Manifest(manifest.clone()))?;
        self.reader.apply_partition_changes(worker, group, &manifest)?;
        Ok(Some(Cut { began: Some(clock), ..tick::apply(worker, &mut self.reader, manifest, slices, Vec::new()) }))
    }

    /// The leader looks for new partitions, and at what has become of followed files.
    fn discover(&mut self, run_state: &RunState) -> Result<(Vec<NewPartition>, FileChanges)> {
        let (mut added, mut changes) = (Vec::new(), Vec::new());
        let is_due = self.discovered_at.is_none_or(|at| at.elapsed() >= DISCOVER_EVERY);
        if is_due {
            self.discovered_at = Some(Instant::now());
            self.log_outages();
        }
        for (source, (reader, known)) in (0..).zip(self.reader.sources.iter_mut().zip(&run_state.sources)) {
            let id = |partition| PartitionId { source, partition };
            if let Some(files) = reader.files().filter(|files| is_due || files.is_due()) {
                changes.extend(files.survey(known)?.into_iter().map(|(partition, change)| (id(partition), change)));
            } else if !is_due {
                continue;
            }
            let (found, settings) = (reader.discover(&known.partitions)?, &self.job.plan.sources[source as usize]);
            if known.partitions.is_empty()
                && found.is_empty()
                && !settings.may_be_absent()
                && run_state.is_read(source as usize)
            {
                let name = &settings.name;
                return Err(Error::Failed(format!("source `{name}` has no file to read; check its `path`")));
            }
            let found = (known.partitions.len() as u32..).zip(found);
            added.extend(found.map(|(partition, (log, position))| NewPartition { id: id(partition), log, position }));
        }
        Ok((added, changes))
    }

    fn log_outages(&mut self) {
        let outage = self.reader.sources.iter().find_map(|source| source.outage());
        match (std::mem::replace(&mut self.outage, outage), &self.outage) {
            (None, Some(outage)) => log::warning("outage", format_args!("{outage}; still trying")),
            (Some(_), None) => log::info("resolved", "Kafka answers again."),
            _ => {}
        }
    }
}

impl Input for LiveInput<'_> {
    type Proposal = Proposal;

    fn recover(&mut self, worker: &mut Worker, group: &mut WorkerGroup<'_>) -> Result<Option<Cut>> {
        let Some((manifest, (slices, marks))) = self.redo.next_tick(worker, &mut self.reader, group)? else {
            self.leader.iter_mut().for_each(|leader| leader.coordinator.resume_at(&worker.engine.governor.state));
            return Ok(None);
        };
        self.last_tick = manifest.number;
        Ok(Some(tick::apply(worker, &mut self.reader, manifest, slices, marks)))
    }

    fn propose(&mut self, worker: &mut Worker, group: &mut WorkerGroup<'_>) -> Result<Proposal> {
        loop {
            self.reader.fill_all(now())?;
            if self.reader.has_input() {
                self.last_input = Instant::now();
            }
            let left = self.next_meeting.saturating_duration_since(Instant::now());
            if left.is_zero() || self.reader.is_full() {
                break;
            }
            let pause = if self.last_input.elapsed() < QUIET_AFTER { POLL } else { QUIET_POLL };
            group.worker.step_or_park(Some(left.min(pause)));
        }
        if faults::is_set("slow") {
            std::thread::sleep(Elapsed::from_millis(100));
        }
        let (added, files) = if worker.is_leader() { self.discover(&worker.run_state)? } else { Default::default() };
        let mut buffered = self.reader.buffered();
        buffered.is_urgent |= !files.is_empty() || self.reader.has_file_to_close();
        self.tables.look_for_edits(worker, &self.reader.groups, &mut buffered)?;
        let (policy, skips) = self.leader.as_mut().map(|it| it.coordinator.policy(self.lag)).unwrap_or_default();
        let (lags, gaps) = (self.reader.lags(), std::mem::take(&mut self.reader.gaps));
        Ok(Proposal { buffered, lags, gaps, now: now(), changes: Changes { added, files, policy }, skips })
    }

    fn decide(
        &mut self,
        worker: &mut Worker,
        group: &mut WorkerGroup<'_>,
        proposals: &[Proposal],
        is_stopping: bool,
    ) -> Result<(Option<Cut>, Next)> {
        let (met_at, Proposal { now, changes, .. }, length) = (Instant::now(), &proposals[0], self.job.plan.tick);
        self.lag = Lag::of_all(proposals.iter().flat_map(|proposal| &proposal.lags).map(|(_, lag)| *lag));
        let is_urgent = proposals.iter().any(|proposal| proposal.buffered.is_urgent);
        let is_caught_up = proposals.iter().flat_map(|it| &it.buffered.limits).all(|limit| *limit == INFINITY);
        let is_last = is_stopping || self.job.rebuilds && is_caught_up && !is_urgent && changes.added.is_empty();
        // A clock that has been set back must not make ticks wait for it.
        let is_due = *now >= self.due || *now < self.due.saturating_sub(length.micros());
        let mut cut = None;
        if is_due || is_last || is_urgent || !changes.added.is_empty() || changes.policy.is_some() {
            self.due = length.clock_of(length.tick_of(*now));
            let clock = (*now).max(worker.engine.watermarks.next + 1);
            cut = self.cut_tick(worker, group, proposals, (clock, is_last))?;
        }
        let wait = if is_urgent { POLL } else { Duration::from_micros((self.due - now).min(LONGEST_WAIT)).into() };
        self.next_meeting = met_at + wait;
        let next = match () {
            () if is_last => Next::Stop,
            // The ticks before a gap may rest on input that is gone too, so recovery must not need them.
            () if proposals.iter().any(|proposal| !proposal.gaps.is_empty()) => Next::Checkpoint,
            () => Next::NewTick,
        };
        Ok((cut, next))
    }

    fn conclude(&mut self, worker: &mut Worker, proposals: &[Proposal]) {
        if proposals[0].skips {
            self.reader.skip(&mut worker.run_state);
        }
        let Some(leader) = &self.leader else { return };
        let lags = proposals.iter().flat_map(|proposal| proposal.lags.iter().copied());
        leader.input_health.update(lags, self.outage.clone(), self.tables.faults());
        // The first meeting fixes where `start = "latest"` is, so whatever is written after this message is read.
        if !std::mem::replace(&mut self.has_met, true) && !self.job.rebuilds {
            let message = format_args!("{}: running; SIGTERM or Ctrl-C stops it", self.job.plan.name);
            log::info("running", message);
        }
    }

    fn cursors(&self) -> Vec<(PartitionId, Cursor)> {
        self.reader.partitions.iter().map(|(id, partition)| (*id, partition.backlog.cursor)).collect()
    }

    fn reached(&self, worker: &Worker) -> Time {
        worker.engine.watermarks.scopes.iter().map(|scope| scope.reached.watermark).max().unwrap_or(MINUS_INFINITY)
    }
}
