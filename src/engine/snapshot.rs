//! Saves the workers' state at the end of a round, and restores it on any number of workers.

use std::collections::HashMap;

use corrflow_dataflows::Key;
use corrflow_dataflows::runtime::{Horizon, PartitionId, RecordTimes, Store, Watermarks};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::dedup::owner_of_id;
use super::input::Cursor;
use super::{Engine, RunState};
use crate::base::error::{Error, Result};
use crate::base::memory::MemoryLimit;
use crate::cluster::{Channel, WorkerGroup};
use crate::plan::ScopeId;
use crate::record::Output;

/// Whose state something is. Owners go by name, so that the thread that writes checkpoints needs no plan.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum StateOwner {
    Scope(ScopeId),
    /// What a scope keeps in order to amend its events.
    Amendables(ScopeId),
    /// The event ids of a source.
    Source(Key),
    /// The aliases of an entity class.
    Class(Key),
    /// The rows of a table that scopes share.
    Table(Key),
    Insight(Key),
    Feedback,
    /// The events that pools have stored with the layout of this number.
    Layout(u32),
}

impl StateOwner {
    /// The failure at stored state that belongs to no owner.
    pub fn unknown() -> Error {
        Error::failed("the checkpoint holds state that its header does not name; use an earlier one")
    }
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
    Row(ByteBuf, ByteBuf),
    Segment(ByteBuf),
}

/// Changes or pieces, grouped by their owners. An owner can have several groups.
pub(crate) type ByOwner<T> = Vec<(StateOwner, Vec<T>)>;

/// All that changed since the last checkpoint.
pub(crate) struct Snapshot {
    pub run_state: RunState,
    pub changes: ByOwner<StoreOp>,
}

/// One worker's part of a snapshot.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct WorkerSnapshot {
    cursors: Vec<(PartitionId, Cursor)>,
    changes: ByOwner<StoreOp>,
}

/// A [`Store`] that only records the calls to it.
#[derive(Default)]
struct Recorder(Vec<StoreOp>);

impl Store for Recorder {
    fn append(&mut self, newest: RecordTimes, segment: Vec<u8>) {
        self.0.push(StoreOp::Append(newest, segment.into()));
    }

    fn expire(&mut self, horizon: Horizon) {
        self.0.push(StoreOp::Expire(horizon));
    }

    fn put(&mut self, key: Vec<u8>, value: Vec<u8>) {
        self.0.push(StoreOp::Put(key.into(), value.into()));
    }

    fn delete(&mut self, key: Vec<u8>) {
        self.0.push(StoreOp::Delete(key.into()));
    }
}

impl Engine {
    /// Whether so much new state waits for a checkpoint that `--memory` calls for one.
    pub fn must_save(&self, group: &WorkerGroup<'_>) -> bool {
        MemoryLimit::get().is_some_and(|limit| {
            let ids = self.dedup.sources.iter().flatten().map(|(dedup, _)| dedup.unsaved_bytes());
            let unsaved = self.flows.scopes.unsaved_bytes() + self.pools.unsaved_bytes() + ids.sum::<usize>();
            // The leader's process must hold the changes of all workers at once.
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
        let (mut store, mut changes) = (Recorder::default(), Vec::new());
        let mut file_under = |owner, store: &mut Recorder| changes.push((owner, std::mem::take(&mut store.0)));
        for (source, ids) in self.plan.sources.iter().zip(&mut self.dedup.sources) {
            ids.iter_mut().for_each(|(dedup, horizon)| dedup.save(*horizon, &mut store));
            file_under(StateOwner::Source(Key::new(&source.name)), &mut store);
        }
        for (index, scope) in self.plan.scopes.iter().enumerate() {
            let (settled, kept) = (self.watermarks.scopes[index].reached.settled, &mut self.amendables.scopes[index]);
            self.flows.scopes[index].save(settled, &mut store)?;
            file_under(StateOwner::Scope(scope.id()), &mut store);
            kept.movable.save(self.lateness[index].late_before(settled), &mut store);
            kept.rows.save(&mut store)?;
            file_under(StateOwner::Amendables(scope.id()), &mut store);
        }
        let settled = |scope: usize| self.watermarks.scopes[scope].reached.settled;
        self.pools.save(settled, &mut store, |layout, store| file_under(StateOwner::Layout(layout), store));
        let owns = |key: &Key| self.placement.owner(key.as_bytes()) == group.index();
        for (name, rows) in self.tables.holders.iter().filter_map(|holder| holder.store.as_ref()) {
            rows.save(owns, &mut store)?;
            file_under(StateOwner::Table(name.clone()), &mut store);
        }
        for (class, aliases) in self.plan.classes.iter().zip(&mut self.amendables.aliases) {
            aliases.save(&mut store);
            file_under(StateOwner::Class(Key::new(&class.name)), &mut store);
        }
        for (insight, bursts) in self.plan.insights.iter().zip(&mut self.insights.bursts) {
            bursts.save(&mut store)?;
            file_under(StateOwner::Insight(Key::new(&insight.name)), &mut store);
        }
        self.insights.feedback.iter_mut().try_for_each(|tracker| tracker.save(&mut store))?;
        file_under(StateOwner::Feedback, &mut store);

        let Some(parts) = self.snapshots.gather(group, WorkerSnapshot { cursors, changes }) else { return Ok(None) };
        let mut run_state = run_state.clone();
        run_state.set_clocks(&self.watermarks);
        run_state.governor = self.governor.state.clone();
        run_state.layouts = self.pools.layouts();
        parts.iter().flat_map(|part| &part.cursors).for_each(|(id, cursor)| run_state.partition(*id).cursor = *cursor);
        Ok(Some(Snapshot { run_state, changes: parts.into_iter().flat_map(|part| part.changes).collect() }))
    }

    /// Loads a checkpoint, which the leader reads from `batches`. A checkpoint holds events and not the dataflows' own
    /// state, so those are then run once to rebuild it.
    pub fn restore(
        &mut self,
        group: &mut WorkerGroup<'_>,
        mut batches: impl Iterator<Item = Result<ByOwner<StoredPiece>>>,
        run_state: &RunState,
    ) -> Result<()> {
        let mut channel: Channel<Option<ByOwner<StoredPiece>>> = group.channel();
        let (worker, positions) = (group.index(), self.owners());
        while let Some(batch) = channel.announce(group, batches.next().transpose()?) {
            for (owner, pieces) in batch {
                let index = match owner {
                    StateOwner::Layout(number) => self.pools.position(number),
                    _ => positions.get(&owner).copied(),
                };
                let index = index.ok_or_else(StateOwner::unknown)?;
                pieces.into_iter().try_for_each(|piece| self.restore_piece(&owner, index, piece, worker))?;
            }
        }
        self.pools.finish_restoring(|scope| self.watermarks.scopes[scope].reached.settled, &mut self.flows.scopes);
        self.limit_output();
        if run_state.follows_format_1 {
            self.follow_format_1(true);
        }
        if run_state.begun {
            let Watermarks { tick, next, scopes, .. } = &self.watermarks;
            let resume = |scope: usize| self.flows.scopes[scope].resume(*tick, next - 1, scopes[scope].reached);
            let timelines: Vec<_> = (0..self.plan.scopes.len()).map(resume).collect();
            let mut output = Output::new(&self.plan);
            for depth in 0..=self.plan.scopes.last().map_or(0, |scope| scope.depth) {
                self.flows.finish(group, depth, &timelines, *tick, &mut output);
            }
            debug_assert!(output.lines.is_empty(), "every version up to the checkpoint had been emitted");
        }
        Ok(())
    }

    /// Sets whether, from the next tick on, sequences choose their matches by the rules of stored format 1.
    pub fn follow_format_1(&mut self, follows: bool) {
        for (scope, clock) in self.watermarks.scopes.iter().enumerate() {
            self.flows.scopes[scope].follow_format_1(follows, clock.reached.settled);
        }
    }

    /// Each owner of state but the layouts, with its position among those of its kind.
    fn owners(&self) -> HashMap<StateOwner, usize> {
        let (plan, mut owners) =
            (&self.plan, HashMap::from_iter(self.plan.feedback().map(|_| (StateOwner::Feedback, 0))));
        owners.extend(plan.scopes.iter().map(|scope| StateOwner::Scope(scope.id())).zip(0..));
        owners.extend(plan.scopes.iter().map(|scope| StateOwner::Amendables(scope.id())).zip(0..));
        owners.extend(plan.sources.iter().map(|source| StateOwner::Source(Key::new(&source.name))).zip(0..));
        owners.extend(plan.classes.iter().map(|class| StateOwner::Class(Key::new(&class.name))).zip(0..));
        owners.extend(plan.insights.iter().map(|insight| StateOwner::Insight(Key::new(&insight.name))).zip(0..));
        let holders = self.tables.holders.iter().zip(0..);
        owners.extend(holders.filter_map(|(it, index)| Some((StateOwner::Table(it.store.as_ref()?.0.clone()), index))));
        owners
    }

    /// Keeps this worker's part of a piece. `index` is the position of its `owner`.
    fn restore_piece(&mut self, owner: &StateOwner, index: usize, piece: StoredPiece, worker: usize) -> Result<()> {
        use StoredPiece::{Row, Segment};
        let Self { plan, placement, watermarks, flows, pools, tables, dedup, amendables, insights, .. } = self;
        let owns = |shard| placement.worker(shard) == worker;
        let settled = |scope: usize| watermarks.scopes[scope].reached.settled;
        match (owner, piece) {
            (StateOwner::Layout(_), Segment(segment)) => pools.restore(index, &segment, settled, &flows.scopes),
            (StateOwner::Scope(_), Row(key, value)) => {
                flows.scopes[index].restore_row(&key, &value)?;
                if let Some(pool) = pools.of(index) {
                    pool.follow_row(index, &key, settled(index), &mut flows.scopes)?;
                }
            }
            (StateOwner::Scope(_), Segment(segment)) => {
                if let Some(pool) = pools.of(index) {
                    pool.pin_to_segment(index, &segment, settled(index), &mut flows.scopes);
                }
                flows.scopes[index].restore_segment(&segment);
            }
            (StateOwner::Source(_), Segment(segment)) => {
                let owns = |id: &[u8]| owner_of_id(&plan.sources[index], id, placement) == worker;
                dedup.sources[index].iter_mut().for_each(|(ids, _)| ids.restore(&segment, owns));
            }
            (StateOwner::Table(_), Row(key, row)) => {
                tables.holders[index].store.iter().try_for_each(|(_, rows)| rows.restore(&key, &row))?;
            }
            (StateOwner::Class(_), Segment(segment)) => amendables.aliases[index].restore(&segment),
            (StateOwner::Amendables(_), Row(key, value)) => {
                amendables.scopes[index].rows.restore(&key, &value, owns)?
            }
            (StateOwner::Amendables(_), Segment(segment)) => {
                // A checkpoint has the aliases before these events, so they can be resolved again.
                if let Some(class) = plan.classes.iter().position(|class| class.name == plan.scopes[index].class) {
                    amendables.scopes[index].movable.restore(&segment, &amendables.aliases[class], owns);
                }
            }
            (StateOwner::Insight(_), Row(key, row)) => insights.bursts[index].restore(&key, &row, placement, worker)?,
            (StateOwner::Feedback, Row(key, row)) => {
                insights.feedback.iter_mut().try_for_each(|tracker| tracker.restore(&key, &row, placement, worker))?;
            }
            (StateOwner::Source(_) | StateOwner::Class(_) | StateOwner::Layout(_), Row(..)) => {}
            (StateOwner::Table(_) | StateOwner::Insight(_) | StateOwner::Feedback, Segment(_)) => {}
        }
        Ok(())
    }
}
