//! The input of a replay. A round goes as far as every partition has been decoded, and the last one ends the input.

use corrflow_dataflows::runtime::PartitionId;
use corrflow_dataflows::{Duration, MINUS_INFINITY, Tick, Time};
use serde::{Deserialize, Serialize};

use super::Job;
use super::partition::RecordedPartition;
use crate::base::clock::now;
use crate::base::error::Result;
use crate::cluster::WorkerGroup;
use crate::engine::input::Cursor;
use crate::engine::{DedupClock, Round, reader_of};
use crate::record::Counts;
use crate::run::health::note_silences;
use crate::run::worker::{Cut, Input, Next, Worker};

/// How far a worker has decoded its partitions.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Decoded {
    /// The first place in the input's order that may hold more records. `None` once all its partitions have ended.
    horizon: Option<(Tick, PartitionId)>,
    last_tick: Option<Tick>,
}

pub(super) struct RecordedInput<'a> {
    job: &'a Job,
    partitions: Vec<RecordedPartition>,
    /// All records of the ticks before this one have been taken.
    open_tick: Tick,
    /// Under `--batch`: whether the records have all been taken, so that only the one tick remains to be ended.
    has_taken_all: bool,
}

impl<'a> RecordedInput<'a> {
    pub fn open(job: &'a Job, worker: &mut Worker, group: &mut WorkerGroup<'a>) -> Result<Self> {
        let (plan, mut partitions) = (&job.plan, Vec::new());
        for (id, progress) in worker.run_state.partitions() {
            if reader_of(plan, id, group.size()) == group.index() {
                job.prefetcher.resume(plan, id, &progress.cursor)?;
                let source = &plan.sources[id.source as usize];
                partitions.push(RecordedPartition::new(id, progress.cursor, plan.tick, source));
            }
        }
        worker.follow_format_1(false);
        // Any worker may decode any file, so none may begin before all files are at their cursors.
        group.channel().share(group, ());
        group.spare_time = Box::new(|| job.prefetcher.decode_ahead());
        Ok(Self { job, partitions, open_tick: worker.run_state.next, has_taken_all: false })
    }

    /// Takes each partition's records up to its `last_tick`, for a round that ends the ticks before `until`.
    fn cut(
        &mut self,
        worker: &mut Worker,
        group: &mut WorkerGroup<'_>,
        last_tick: impl Fn(PartitionId) -> Tick,
        until: Tick,
    ) -> Cut {
        let Job { plan, batch, pacer, governor_mode, .. } = self.job;
        let (mut slices, mut marks, began) = (Vec::new(), Vec::new(), now());
        self.partitions.iter_mut().for_each(|it| it.take(last_tick(it.backlog.id), &mut slices, &mut marks));
        let mut silences = Counts::new(plan);
        if !batch {
            note_silences(&worker.engine.watermarks, &marks, &mut silences);
        }
        pacer.iter().for_each(|pacer| pacer.take(slices.iter().map(|slice| slice.range.len()).sum()));
        let marks = worker.engine.share_marks(group, marks);
        pacer.iter().for_each(|pacer| pacer.wait());
        let dedup_clock = match batch {
            // In a batch no time passes, so no id is forgotten.
            true => DedupClock::Sources(vec![MINUS_INFINITY; plan.sources.len()]),
            false => DedupClock::Ticks,
        };
        Cut {
            round: Round { slices, marks, until, dedup_clock },
            governor_mode: governor_mode.clone(),
            annotate: Box::new(move |_, output| output.counts.add(&silences)),
            began: Some(began),
            names: None,
        }
    }

    /// Takes all that is left of partitions that have ended, with `last` as the final tick.
    fn cut_last(&mut self, worker: &mut Worker, group: &mut WorkerGroup<'_>, last: Tick) -> (Cut, Next) {
        if self.job.batch {
            if !std::mem::replace(&mut self.has_taken_all, true) {
                let until = worker.engine.watermarks.next;
                return (self.cut(worker, group, |_| last, until), Next::SameTick);
            }
            worker.engine.watermarks.next = last;
        }
        worker.engine.expect_end(last);
        let tick = self.job.plan.tick;
        let span = Duration::from_micros(tick.clock_of(last) - tick.clock_of(worker.run_state.next - 1));
        (self.cut(worker, group, |_| last, last + 1), Next::Finish(span))
    }
}

impl Input for RecordedInput<'_> {
    type Proposal = Decoded;

    fn propose(&mut self, worker: &mut Worker, _: &mut WorkerGroup<'_>) -> Result<Decoded> {
        self.partitions.iter_mut().try_for_each(|partition| partition.fill(&self.job.prefetcher, &self.job.plan))?;
        let most = self.job.pacer.as_ref().and_then(|pacer| pacer.share(worker.run_state.partitions().count()));
        Ok(Decoded {
            horizon: self.partitions.iter().filter_map(|partition| partition.horizon(most)).min(),
            last_tick: self.partitions.iter().map(RecordedPartition::last_tick).max(),
        })
    }

    fn decide(
        &mut self,
        worker: &mut Worker,
        group: &mut WorkerGroup<'_>,
        proposals: &[Decoded],
        is_stopping: bool,
    ) -> Result<(Option<Cut>, Next)> {
        let Some((tick, partition)) = proposals.iter().filter_map(|it| it.horizon).min() else {
            let last = proposals.iter().filter_map(|it| it.last_tick).max().unwrap_or(self.open_tick);
            let (cut, next) = self.cut_last(worker, group, last);
            return Ok((Some(cut), next));
        };
        // A round ends between two ticks if it can. A tick too large for that goes in partition by partition.
        let is_between_ticks = tick > self.open_tick;
        self.open_tick = self.open_tick.max(tick);
        let until = if self.job.batch { worker.engine.watermarks.next } else { self.open_tick };
        let cut = self.cut(worker, group, |id| if is_between_ticks || id > partition { tick - 1 } else { tick }, until);
        // Before any tick has ended there is no output to be consistent with, so any place will do for a checkpoint.
        let next = match is_between_ticks || !worker.run_state.begun {
            true if is_stopping && worker.is_durable => Next::Stop,
            true => Next::NewTick,
            false => Next::SameTick,
        };
        Ok((Some(cut), next))
    }

    fn cursors(&self) -> Vec<(PartitionId, Cursor)> {
        self.partitions.iter().map(|partition| (partition.backlog.id, partition.backlog.cursor)).collect()
    }

    fn reached(&self, _: &Worker) -> Time {
        self.job.plan.tick.clock_of(self.open_tick)
    }
}
