//! Saving the workers' state at the end of a round, and taking it up again on any number of workers.

use corrflow_dataflows::runtime::{Horizon, PartitionId, RecordTimes, ScopeFlow, Store, Watermarks};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::dedup::owner_of_id;
use super::input::Cursor;
use super::{Engine, RunState};
use crate::base::error::Result;
use crate::base::memory::Limit;
use crate::cluster::{Channel, WorkerGroup};
use crate::record::Output;

/// Whose state something is, by position in the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum StateOwner {
    Source(usize),
    Scope(usize),
    /// What a scope keeps in order to amend its events.
    Amends(usize),
    Class(usize),
    Insight(usize),
    Feedback,
}

/// A call to a [`Store`], on its way to the leader.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum StoreOp {
    Append(RecordTimes, ByteBuf),
    Expire(Horizon),
    Put(ByteBuf, ByteBuf),
    Delete(ByteBuf),
}

/// A piece of a checkpoint, on its way to all workers. An owner's rows come before its segments.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum StoredPiece {
    Row(StateOwner, ByteBuf, ByteBuf),
    Segment(StateOwner, ByteBuf),
}

/// All that changed since the last checkpoint.
pub(crate) struct Snapshot {
    pub run_state: RunState,
    pub changes: Vec<(StateOwner, StoreOp)>,
}

/// One worker's part of a snapshot.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct WorkerSnapshot {
    cursors: Vec<(PartitionId, Cursor)>,
    changes: Vec<(StateOwner, StoreOp)>,
}

struct Collector<'a>(StateOwner, &'a mut Vec<(StateOwner, StoreOp)>);

impl Store for Collector<'_> {
    fn append(&mut self, newest: RecordTimes, segment: Vec<u8>) {
        self.1.push((self.0, StoreOp::Append(newest, segment.into())));
    }

    fn expire(&mut self, horizon: Horizon) {
        self.1.push((self.0, StoreOp::Expire(horizon)));
    }

    fn put(&mut self, key: Vec<u8>, value: Vec<u8>) {
        self.1.push((self.0, StoreOp::Put(key.into(), value.into())));
    }

    fn delete(&mut self, key: Vec<u8>) {
        self.1.push((self.0, StoreOp::Delete(key.into())));
    }
}

impl Engine {
    /// Whether so much new state waits for a checkpoint that `--memory` calls for one.
    pub fn must_save(&self, group: &WorkerGroup<'_>) -> bool {
        Limit::get().is_some_and(|limit| {
            let ids = self.dedup.sources.iter().flatten().map(|(dedup, _)| dedup.unsaved_bytes());
            let unsaved: usize = self.flows.scopes.iter().map(ScopeFlow::unsaved_bytes).chain(ids).sum();
            // All workers' changes meet in the leader's process.
            unsaved * group.size() > limit.unsaved
        })
    }

    /// Gathers a snapshot at the leader. `cursors` are those of the partitions that this worker reads.
    /// `run_state` supplies all but the cursors and the clocks.
    pub fn save(
        &mut self,
        group: &mut WorkerGroup<'_>,
        cursors: Vec<(PartitionId, Cursor)>,
        run_state: &RunState,
    ) -> Result<Option<Snapshot>> {
        self.measure(group, &[]);
        let mut changes = Vec::new();
        for (index, source) in self.dedup.sources.iter_mut().enumerate() {
            if let Some((dedup, horizon)) = source {
                dedup.save(*horizon, &mut Collector(StateOwner::Source(index), &mut changes));
            }
        }
        for (index, (flow, clock)) in self.flows.scopes.iter_mut().zip(&self.watermarks.scopes).enumerate() {
            flow.save(clock.reached.settled, &mut Collector(StateOwner::Scope(index), &mut changes))?;
            let (kept, mut store) =
                (&mut self.amendables.scopes[index], Collector(StateOwner::Amends(index), &mut changes));
            kept.movers.save(self.lateness[index].late_before(clock.reached.settled), &mut store);
            kept.rows.save(&mut store)?;
        }
        for (index, aliases) in self.amendables.aliases.iter_mut().enumerate() {
            aliases.save(&mut Collector(StateOwner::Class(index), &mut changes));
        }
        for (index, bursts) in self.insights.bursts.iter_mut().enumerate() {
            bursts.save(&mut Collector(StateOwner::Insight(index), &mut changes))?;
        }
        self.insights
            .feedback
            .iter_mut()
            .try_for_each(|it| it.save(&mut Collector(StateOwner::Feedback, &mut changes)))?;
        let Some(parts) = self.snapshots.gather(group, WorkerSnapshot { cursors, changes }) else { return Ok(None) };
        let mut run_state = run_state.clone();
        run_state.set_clocks(&self.watermarks);
        run_state.governor = self.governor.state.clone();
        parts.iter().flat_map(|part| &part.cursors).for_each(|(id, cursor)| run_state.partition(*id).cursor = *cursor);
        Ok(Some(Snapshot { run_state, changes: parts.into_iter().flat_map(|part| part.changes).collect() }))
    }

    /// Takes up a checkpoint, which the leader reads from `batches`, and computes again the findings that it implies.
    pub fn restore(
        &mut self,
        group: &mut WorkerGroup<'_>,
        mut batches: impl Iterator<Item = Result<Vec<StoredPiece>>>,
        run_state: &RunState,
    ) -> Result<()> {
        let mut channel: Channel<Option<Vec<StoredPiece>>> = group.channel();
        let worker = group.index();
        while let Some(batch) = channel.announce(group, batches.next().transpose()?) {
            batch.into_iter().try_for_each(|stored| self.restore_piece(stored, worker))?;
        }
        self.flows.pools.iter_mut().for_each(|pool| pool.unshare_restored(&mut self.flows.scopes));
        self.restrain();
        if run_state.follows_format_1 {
            self.follow_format_1(true);
        }
        if run_state.begun {
            let Watermarks { tick, next, scopes, .. } = &self.watermarks;
            let flows = self.flows.scopes.iter_mut().zip(scopes);
            let timelines: Vec<_> = flows.map(|(flow, scope)| flow.resume(*tick, next - 1, scope.reached)).collect();
            let mut output = Output::new(&self.plan);
            for depth in 0..=self.plan.scopes.last().map_or(0, |scope| scope.depth) {
                self.flows.finish(group, depth, &timelines, *tick, &mut output);
            }
            debug_assert!(output.lines.is_empty(), "every version up to the checkpoint had been emitted");
        }
        Ok(())
    }

    /// From the next tick on, has sequences choose their matches as for state of format 1, or as they do today.
    pub fn follow_format_1(&mut self, follows: bool) {
        for (flow, clock) in self.flows.scopes.iter_mut().zip(&self.watermarks.scopes) {
            flow.follow_format_1(follows, clock.reached.settled);
        }
    }

    /// Keeps this worker's share of a piece. A class's links come before the events that they resolve.
    fn restore_piece(&mut self, stored: StoredPiece, worker: usize) -> Result<()> {
        let (plan, placement) = (&self.plan, &self.placement);
        let owns = |shard| placement.worker(shard) == worker;
        match stored {
            StoredPiece::Row(StateOwner::Scope(scope), key, value) => {
                self.flows.scopes[scope].restore_row(&key, &value)?
            }
            StoredPiece::Segment(StateOwner::Scope(scope), segment) => {
                self.flows.scopes[scope].restore_segment(&segment)
            }
            StoredPiece::Segment(StateOwner::Source(source), segment) => {
                let owns = |id: &[u8]| owner_of_id(&plan.sources[source], id, placement) == worker;
                self.dedup.sources[source].iter_mut().for_each(|(dedup, _)| dedup.restore(&segment, owns));
            }
            StoredPiece::Segment(StateOwner::Class(class), segment) => self.amendables.aliases[class].restore(&segment),
            StoredPiece::Row(StateOwner::Amends(scope), key, value) => {
                self.amendables.scopes[scope].rows.restore(&key, &value, owns)?
            }
            StoredPiece::Segment(StateOwner::Amends(scope), segment) => {
                if let Some(class) = plan.classes.iter().position(|class| class.name == plan.scopes[scope].class) {
                    self.amendables.scopes[scope].movers.restore(&segment, &self.amendables.aliases[class], owns);
                }
            }
            StoredPiece::Row(StateOwner::Insight(index), key, row) => {
                self.insights.bursts[index].restore(&key, &row, placement, worker)?
            }
            StoredPiece::Row(StateOwner::Feedback, key, row) => {
                self.insights
                    .feedback
                    .iter_mut()
                    .try_for_each(|tracker| tracker.restore(&key, &row, placement, worker))?;
            }
            StoredPiece::Row(StateOwner::Source(_) | StateOwner::Class(_), ..)
            | StoredPiece::Segment(StateOwner::Insight(_) | StateOwner::Feedback, _) => {}
        }
        Ok(())
    }
}
