//! A worker's loop in a replay: agree how far all files have been decoded, and run that far.

use std::sync::Arc;
use std::sync::mpsc::SyncSender;

use corrflow_dataflows::runtime::{PartitionId, Placement};
use corrflow_dataflows::{Duration, MINUS_INFINITY, Tick, Time};
use serde::{Deserialize, Serialize};

use super::Pace;
use super::feed::Feed;
use super::prefetch::Prefetcher;
use super::writer::Delivery;
use crate::base::error::{Error, Result};
use crate::base::signals;
use crate::cluster::{Channel, WorkerGroup};
use crate::engine::{DedupClock, Engine, EngineOptions, GovernorMode, Round, RunState, Tap, reader_of};
use crate::plan::Plan;
use crate::record::{Counts, Output};
use crate::run::health::{self, RoundStats, WorkerStats};
use crate::state::checkpoint::{Recovery, Schedule};

/// What the workers of one process share.
pub(super) struct Job {
    pub plan: Arc<Plan>,
    pub prefetcher: Prefetcher,
    pub batch: bool,
    pub governor_mode: GovernorMode,
    pub pace: Option<Arc<Pace>>,
    pub tap: Option<Arc<Tap>>,
}

/// What only the first worker has.
pub(super) struct Leader {
    /// `None` if there is nothing left to do.
    pub run_state: Option<RunState>,
    pub recovery: Recovery,
    /// `None` without `--state`.
    pub schedule: Option<Schedule>,
    pub deliveries: SyncSender<Delivery>,
}

/// What a worker can vouch for before a round.
#[derive(Clone, Serialize, Deserialize)]
struct Offer {
    horizon: Option<(Tick, PartitionId)>,
    last_tick: Option<Tick>,
    wants_checkpoint: bool,
    wants_to_stop: bool,
}

struct Replayer<'a> {
    job: &'a Job,
    leader: Option<Leader>,
    engine: Engine,
    feeds: Vec<Feed>,
    offers: Channel<Offer>,
    outputs: Channel<(Output, WorkerStats)>,
    /// All records of the ticks before this one have been taken.
    open_tick: Tick,
    run_state: RunState,
    durable: bool,
}

pub(super) fn work<'a>(mut group: WorkerGroup<'a>, job: &'a Job, mut leader: Option<Leader>) -> Result<()> {
    let start = leader.as_ref().and_then(|leader| Some((leader.run_state.clone()?, leader.schedule.is_some())));
    let Some((mut run_state, durable)) = group.channel().announce(&mut group, start) else {
        // The thread that reads the checkpoint out waits for that to be taken.
        return leader.into_iter().flat_map(|leader| leader.recovery).try_for_each(|batch| batch.map(drop));
    };
    let (plan, placement) = (&job.plan, Placement::even(group.size()));
    let mut feeds = Vec::new();
    for (id, partition) in run_state.partitions().filter(|(id, _)| reader_of(plan, *id, group.size()) == group.index())
    {
        job.prefetcher.resume(plan, id, &partition.cursor)?;
        feeds.push(Feed::new(id, partition.cursor, plan.tick, &plan.sources[id.source as usize]));
    }
    let options = EngineOptions { tick: plan.tick, placement, durable, tap: job.tap.clone() };
    let mut engine = Engine::new(plan, &mut group, &run_state, options);
    engine.restore(&mut group, leader.iter_mut().flat_map(|leader| &mut leader.recovery), &run_state)?;
    if std::mem::take(&mut run_state.follows_format_1) {
        engine.follow_format_1(false);
    }
    group.spare_time = Box::new(|| job.prefetcher.decode_ahead());
    let (offers, outputs) = (group.channel(), group.channel());
    let mut replayer =
        Replayer { job, leader, engine, feeds, offers, outputs, open_tick: run_state.next, run_state, durable };
    while replayer.round(&mut group)? {}
    // A peer may still wait for this worker's last word on the dataflows' progress.
    group.channel().share(&mut group, ());
    Ok(())
}

impl Replayer<'_> {
    /// Runs one round, and says whether another follows.
    fn round(&mut self, group: &mut WorkerGroup<'_>) -> Result<bool> {
        self.feeds.iter_mut().try_for_each(|feed| feed.top_up(&self.job.prefetcher, &self.job.plan))?;
        let offer = self.offer(group);
        let offers = self.offers.share(group, offer);
        let Some((tick, partition)) = offers.iter().filter_map(|offer| offer.horizon).min() else {
            self.run_last(group, offers.iter().filter_map(|offer| offer.last_tick).max().unwrap_or(self.open_tick))?;
            return Ok(false);
        };
        // A round ends between two ticks if it can. A tick too large for that goes in partition by partition.
        let between_ticks = tick > self.open_tick;
        self.open_tick = self.open_tick.max(tick);
        let until = if self.job.batch { self.engine.watermarks.next } else { self.open_tick };
        self.run(group, |id| if between_ticks || id > partition { tick - 1 } else { tick }, until)?;

        let stops = offers.iter().any(|offer| offer.wants_to_stop);
        let can_save = between_ticks || !self.run_state.begun;
        if can_save && (stops || offers.iter().any(|offer| offer.wants_checkpoint)) {
            let cursors = self.feeds.iter().map(|feed| (feed.backlog.id, feed.backlog.cursor)).collect();
            if let Some(snapshot) = self.engine.save(group, cursors, &self.run_state)? {
                let reached = self.job.plan.tick.clock_of(self.open_tick);
                self.leader.iter_mut().flat_map(|leader| &mut leader.schedule).for_each(|it| it.taken(reached));
                self.deliver(Delivery::Checkpoint(snapshot))?;
            }
        }
        Ok(!(can_save && stops))
    }

    fn offer(&mut self, group: &WorkerGroup<'_>) -> Offer {
        let schedule = self.leader.as_mut().and_then(|leader| leader.schedule.as_mut());
        let most = self.job.pace.as_ref().and_then(|pace| pace.share(self.run_state.partitions().count()));
        Offer {
            horizon: self.feeds.iter().filter_map(|feed| feed.horizon(most)).min(),
            last_tick: self.feeds.iter().map(Feed::last_tick).max(),
            wants_checkpoint: schedule.is_some_and(|it| it.is_due(self.job.plan.tick.clock_of(self.open_tick)))
                || self.engine.must_save(group),
            wants_to_stop: self.durable && signals::stop_requested(),
        }
    }

    fn run_last(&mut self, group: &mut WorkerGroup<'_>, last: Tick) -> Result<()> {
        if self.job.batch {
            self.run(group, |_| last, self.engine.watermarks.next)?;
            self.engine.watermarks.next = last;
        }
        self.engine.expect_end(last);
        self.run(group, |_| last, last + 1)?;
        while let Some(output) = self.engine.run_portion(group) {
            self.hand_in(group, output, None)?;
        }
        let tick = self.job.plan.tick;
        self.deliver(Delivery::Finished(Duration::from_micros(
            tick.clock_of(last) - tick.clock_of(self.run_state.next - 1),
        )))
    }

    /// Takes each partition's records up to its `last_tick`, and ends the ticks before `until`.
    fn run(&mut self, group: &mut WorkerGroup<'_>, last_tick: impl Fn(PartitionId) -> Tick, until: Tick) -> Result<()> {
        let (mut slices, mut marks, began) = (Vec::new(), Vec::new(), Some(crate::base::clock::now()));
        self.feeds.iter_mut().for_each(|feed| feed.take(last_tick(feed.backlog.id), &mut slices, &mut marks));
        let mut silences = Counts::new(&self.job.plan);
        if !self.job.batch {
            health::note_silences(&self.engine.watermarks, &marks, &mut silences);
        }
        self.job.pace.iter().for_each(|pace| pace.take(slices.iter().map(|run| run.range.len()).sum()));
        let marks = self.engine.share_marks(group, marks);
        self.job.pace.iter().for_each(|pace| pace.wait());
        self.run_state.begun |= until > self.engine.watermarks.next;
        // In a batch no time passes, so no id is forgotten.
        let stopped = || DedupClock::Sources(vec![MINUS_INFINITY; self.job.plan.sources.len()]);
        let dedup_clock = if self.job.batch { stopped() } else { DedupClock::Ticks };
        let mut output =
            self.engine.run(group, Round { slices, marks, until, dedup_clock }, &self.job.governor_mode)?;
        output.counts.add(&silences);
        self.hand_in(group, output, began)
    }

    /// `began` is when the round did, by the wall clock.
    fn hand_in(&mut self, group: &mut WorkerGroup<'_>, output: Output, began: Option<Time>) -> Result<()> {
        let stats =
            WorkerStats::of(&self.engine, self.feeds.iter().map(|it| (it.backlog.id, it.backlog.cursor.records)));
        let Some(gathered) = self.outputs.gather(group, (output, stats)) else { return Ok(()) };
        let (outputs, stats) = RoundStats::gather(&self.engine, gathered);
        self.deliver(Delivery::Round(outputs, RoundStats { began, ..stats }))
    }

    fn deliver(&self, delivery: Delivery) -> Result<()> {
        self.leader.as_ref().map_or(Ok(()), |leader| leader.deliveries.send(delivery).map_err(|_| Error::Abandoned))
    }
}
