//! A worker's loop in a live run: meet the others, and agree on when a tick or a checkpoint is due.
//!
//! A live tick ends at whatever the leader's clock says, so the engine counts in ticks of a microsecond and skips all
//! but the last. Ticks are cut every `tick`, sooner when input presses, and not at all when nothing would change.

use std::sync::mpsc::SyncSender;
use std::time::{Duration as Elapsed, Instant};

use corrflow_dataflows::runtime::{PartitionId, Placement, SHARDS};
use corrflow_dataflows::{Duration, INFINITY, MINUS_INFINITY, Time};
use serde::{Deserialize, Serialize};

use super::committer::Delivery;
use super::coordinator::Coordinator;
use super::follow::FileChanges;
use super::intake::{Intake, Stock, Taken};
use super::manifest::{Added, Gap, Manifest};
use super::tables::Table;
use super::{Job, logs};
use crate::base::clock::now;
use crate::base::error::{Error, Result};
use crate::base::log::{self, Event, Level};
use crate::base::signals;
use crate::cluster::{Channel, WorkerGroup};
use crate::engine::governor::{Lag, Policy};
use crate::engine::{Engine, EngineOptions, RunState};
use crate::plan::Content;
use crate::record::Output;
use crate::run::health::{InputHealth, WorkerStats};
use crate::state::checkpoint::{Recovery, Schedule};

pub(super) const POLL: Elapsed = Elapsed::from_millis(4);
/// Workers meet at least this often, to hear of signals and of input that presses.
const LONGEST_WAIT: Time = 100_000;
const SURVEY_EVERY: Elapsed = Elapsed::from_secs(1);

/// What only the first worker has.
pub(super) struct Leader {
    pub run_state: RunState,
    /// The number of the checkpoint's last tick, and the manifests after it.
    pub number: u64,
    pub manifests: Vec<Manifest>,
    pub recovery: Recovery,
    pub schedule: Option<Schedule>,
    pub deliveries: SyncSender<Delivery>,
    pub coordinator: Coordinator,
    pub input_health: InputHealth,
}

/// What a worker tells the others when they meet.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Offer {
    pub stock: Stock,
    lags: Vec<(PartitionId, Lag)>,
    pub gaps: Vec<Gap>,
    wants_to_stop: bool,
    wants_checkpoint: bool,
    /// The rest counts only from the leader.
    now: Time,
    pub added: Vec<Added>,
    pub files: FileChanges,
    pub policy: Option<Policy>,
    skips: bool,
}

/// One worker of a live run. Its ticks are in `tick.rs`, and its recovery in `redo.rs`.
pub(super) struct Runner<'a> {
    pub job: &'a Job,
    pub leader: Option<Leader>,
    pub intake: Intake,
    /// Only the leader has any.
    pub tables: Vec<Table>,
    pub engine: Engine,
    pub run_state: RunState,
    /// Of the last tick, and of the last tick in a checkpoint.
    pub number: u64,
    saved: u64,
    durable: bool,
    offers: Channel<Offer>,
    pub takings: Channel<Taken>,
    pub outputs: Channel<(Output, WorkerStats)>,
    /// When the next tick is due by the leader's clock, and how long to collect input before asking again.
    pub due: Time,
    wait: Elapsed,
    surveyed: Option<Instant>,
    outage: Option<String>,
    /// Of all workers, when they last met.
    lag: Lag,
}

pub(super) fn work(mut group: WorkerGroup<'_>, job: &Job, mut leader: Option<Leader>) -> Result<()> {
    let start = leader.as_ref().map(|leader| (leader.run_state.clone(), leader.number, leader.schedule.is_some()));
    let (run_state, number, durable) = group.channel().announce(&mut group, start).ok_or(Error::Abandoned)?;
    let partitions = group.channel().announce(&mut group, job.canonical_partitions.filter(|_| leader.is_some()));
    let placement = Placement::beside_partitions(partitions.unwrap_or(SHARDS), group.size());
    let options = EngineOptions { tick: Duration::from_micros(1), placement, durable, tap: None };
    let mut engine = Engine::new(&job.plan, &mut group, &run_state, options);
    engine.restore(&mut group, leader.iter_mut().flat_map(|leader| &mut leader.recovery), &run_state)?;
    let mut intake = Intake::new(job)?;
    for (id, partition) in
        run_state.partitions().filter(|(id, it)| logs::reader(&job.plan, *id, &it.log, group.size()) == group.index())
    {
        intake.open(id, partition, run_state.next)?;
    }
    let (offers, takings, outputs) = (group.channel(), group.channel(), group.channel());
    let (due, wait, surveyed, outage) = (MINUS_INFINITY, Elapsed::ZERO, None, None);
    let mut runner = Runner {
        job,
        tables: if leader.is_some() { Table::all(&job.plan) } else { Vec::new() },
        leader,
        intake,
        engine,
        run_state,
        number,
        saved: number,
        durable,
        offers,
        takings,
        outputs,
        due,
        wait,
        surveyed,
        outage,
        lag: Lag::default(),
    };
    runner.follow_all();
    runner.redo(&mut group)?;
    runner.leader.iter_mut().for_each(|leader| leader.coordinator.resume_at(&runner.engine.governor.state));
    // The first round fixes where `start = "latest"` is, so whatever is written after the message is read.
    let mut goes_on = runner.round(&mut group)?;
    if runner.leader.is_some() && !job.rebuilds {
        let message = format_args!("{}: running; SIGTERM or Ctrl-C stops it", job.plan.name);
        log::limited(Level::Info, Event::named("running"), message);
    }
    while goes_on {
        goes_on = runner.round(&mut group)?;
    }
    runner.deliver(Delivery::Stopped)?;
    // A peer may still wait for this worker's last word on the dataflows' progress.
    group.channel().share(&mut group, ());
    Ok(())
}

impl Runner<'_> {
    /// Meets the other workers once, with a tick and a checkpoint if they are due. Says whether to go on.
    fn round(&mut self, group: &mut WorkerGroup<'_>) -> Result<bool> {
        let deadline = Instant::now() + self.wait;
        loop {
            self.intake.fill_all(now())?;
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() || self.intake.is_full() {
                break;
            }
            group.worker.step_or_park(Some(left.min(POLL)));
        }
        if crate::base::faults::is_set("slow") {
            std::thread::sleep(Elapsed::from_millis(100));
        }
        let offer = self.offer(group)?;
        let offers = self.offers.share(group, offer);
        self.lag = Lag::of_all(offers.iter().map(|offer| offer.stock.lag));
        let (heard, Offer { now, added, .. }) = (Instant::now(), &offers[0]);
        let (stops, is_pressing) =
            (offers.iter().any(|it| it.wants_to_stop), offers.iter().any(|it| it.stock.is_pressing));
        let is_caught_up = |offer: &Offer| offer.stock.limits.iter().all(|limit| *limit == INFINITY);
        let stops = stops || self.job.rebuilds && !is_pressing && added.is_empty() && offers.iter().all(is_caught_up);
        // A clock that is set back must not make ticks wait for it.
        let length = self.job.plan.tick;
        if *now >= self.due
            || *now < self.due.saturating_sub(length.micros())
            || stops
            || is_pressing
            || !added.is_empty()
            || offers[0].policy.is_some()
        {
            self.due = length.clock_of(length.tick_of(*now));
            self.tick(group, &offers, (*now).max(self.engine.watermarks.next + 1), stops)?;
        }
        let wait = if is_pressing { POLL } else { Duration::from_micros((self.due - now).min(LONGEST_WAIT)).into() };
        self.wait = wait.saturating_sub(heard.elapsed());
        // The ticks before a gap may rest on input that is gone too, so recovery must not need them.
        let has_gaps = offers.iter().any(|offer| !offer.gaps.is_empty());
        let is_wanted = offers.iter().any(|offer| offer.wants_checkpoint);
        if self.durable && (is_wanted || stops || has_gaps) && self.saved < self.number {
            self.checkpoint(group)?;
        }
        if offers[0].skips {
            self.intake.skip(&mut self.run_state);
        }
        if let Some(leader) = &self.leader {
            let lags = offers.iter().flat_map(|offer| offer.lags.iter().copied());
            leader.input_health.update(
                lags,
                self.outage.clone(),
                self.tables.iter().filter_map(Table::fault).collect(),
            );
        }
        Ok(!stops)
    }

    fn offer(&mut self, group: &WorkerGroup<'_>) -> Result<Offer> {
        let ((added, files), reached, mut stock) = (self.survey()?, self.reached(), self.intake.stock());
        stock.is_pressing |= !files.is_empty() || self.intake.has_file_to_close();
        self.watch_tables(&mut stock)?;
        let (policy, skips) =
            self.leader.as_mut().map(|leader| leader.coordinator.policy(self.lag)).unwrap_or_default();
        let schedule = self.leader.as_mut().and_then(|leader| leader.schedule.as_mut());
        Ok(Offer {
            policy,
            skips,
            wants_checkpoint: schedule.is_some_and(|schedule| schedule.is_due(reached)) || self.engine.must_save(group),
            stock,
            lags: self.intake.lags(),
            gaps: std::mem::take(&mut self.intake.gaps),
            wants_to_stop: signals::stop_requested(),
            now: now(),
            added,
            files,
        })
    }

    /// How far the input has come in event time.
    fn reached(&self) -> Time {
        self.engine.watermarks.scopes.iter().map(|scope| scope.reached.watermark).max().unwrap_or(MINUS_INFINITY)
    }

    fn tell_of_outages(&mut self) {
        let outage = self.intake.logs.iter().find_map(|log| log.outage());
        match (std::mem::replace(&mut self.outage, outage), &self.outage) {
            (None, Some(outage)) => {
                log::limited(Level::Warning, Event::named("outage"), format_args!("{outage}; still trying"))
            }
            (Some(_), None) => log::limited(Level::Info, Event::named("resolved"), "Kafka answers again."),
            _ => {}
        }
    }

    /// The leader looks for new partitions, and at what has become of files.
    fn survey(&mut self) -> Result<(Vec<Added>, FileChanges)> {
        let (mut added, mut changes) = (Vec::new(), Vec::new());
        if self.leader.is_none() {
            return Ok((added, changes));
        }
        let is_due = self.surveyed.is_none_or(|at| at.elapsed() >= SURVEY_EVERY);
        if is_due {
            self.surveyed = Some(Instant::now());
            self.tell_of_outages();
        }
        for (source, (log, source_state)) in (0..).zip(self.intake.logs.iter_mut().zip(&self.run_state.sources)) {
            if let Some(files) = log.files().filter(|files| is_due || files.is_due()) {
                let found = files.survey(source_state)?.into_iter();
                changes.extend(found.map(|(partition, change)| (PartitionId { source, partition }, change)));
            } else if !is_due {
                continue;
            }
            let found = (source_state.partitions.len() as u32..).zip(log.discover(&source_state.partitions)?);
            added.extend(found.map(|(partition, (log, position))| Added {
                id: PartitionId { source, partition },
                log,
                position,
            }));
            let may_be_empty = matches!(
                self.job.plan.sources[source as usize].content,
                Content::Correlations(_) | Content::Feedback(_)
            );
            if source_state.partitions.is_empty()
                && !may_be_empty
                && added.last().is_none_or(|it| it.id.source != source)
            {
                let name = &self.job.plan.sources[source as usize].name;
                return Err(Error::Failed(format!("source `{name}` has no file to read; check its `path`")));
            }
        }
        Ok((added, changes))
    }

    fn checkpoint(&mut self, group: &mut WorkerGroup<'_>) -> Result<()> {
        self.saved = self.number;
        let Some(snapshot) = self.engine.save(group, self.intake.cursors(), &self.run_state)? else { return Ok(()) };
        let reached = self.reached();
        self.leader.iter_mut().flat_map(|leader| &mut leader.schedule).for_each(|schedule| schedule.taken(reached));
        self.deliver(Delivery::Checkpoint(self.number, snapshot))
    }

    pub fn deliver(&self, delivery: Delivery) -> Result<()> {
        self.leader.as_ref().map_or(Ok(()), |leader| leader.deliveries.send(delivery).map_err(|_| Error::Abandoned))
    }
}
