//! Tables in files. The file is the table, so an edit takes effect as the difference from the rows that a scope holds.
//!
//! The leader watches the files (`watcher`, `writers`), reads them whole (`contents`), and compares them with its own
//! copy of the rows (`difference`). The updates go to all workers in manifests (`edit`), a bounded piece a tick.

mod contents;
mod difference;
mod edit;
mod watcher;
mod writers;

use std::collections::{HashSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::PartitionId;
pub(super) use edit::TableEdit;

use super::intake::Stock;
use super::manifest::Manifest;
use super::worker::Runner;
use crate::base::clock::now;
use crate::base::error::Result;
use crate::engine::input::{Extractor, FileDigest, Slice};
use crate::plan::Plan;
use crate::record::EARLIEST;
use contents::Held;
use edit::Row;
use watcher::Watcher;

/// Of all tables in one manifest, which must fit a Kafka record.
const PIECE_BYTES: usize = 256 << 10;
const HASH_BYTES: usize = 32;

pub(super) struct Table {
    source: usize,
    /// Its scope, and its number there.
    scope: usize,
    place: usize,
    extractor: Extractor,
    watcher: Watcher,
    /// What is in no manifest yet, by time.
    pending: VecDeque<Step>,
    unseen: Vec<usize>,
    digests: Option<Vec<FileDigest>>,
}

/// A row, a change to the rows that are set aside, or both.
struct Step(Option<Row>, Option<(u64, bool)>);

impl Step {
    fn size(&self) -> usize {
        self.0.as_ref().map_or(HASH_BYTES, Row::size)
    }

    /// A row that is set aside waits for nothing.
    fn time(&self) -> Time {
        self.0.as_ref().filter(|_| self.1.is_none()).map_or(EARLIEST, |row| row.time)
    }
}

impl Table {
    pub fn all(plan: &Arc<Plan>) -> Vec<Self> {
        let table = |source| {
            let ((scope, place), extractor) = (plan.readers(source).next()?, Extractor::new(plan, source, false));
            let (pending, unseen, digests) = Default::default();
            Some(Self { source, scope, place, extractor, watcher: Watcher::new(), pending, unseen, digests })
        };
        (0..plan.sources.len()).filter(|source| plan.sources[*source].is_table_in_files()).filter_map(table).collect()
    }

    /// Its source, and why its files as they are now cannot be read.
    pub fn fault(&self) -> Option<(usize, String)> {
        self.watcher.fault.clone().map(|fault| (self.source, fault))
    }

    /// The event time up to which the next piece has the table's rows, if events must wait for any.
    fn reach(&self) -> Option<Time> {
        let mut bytes = 0;
        let piece = self.pending.iter().take_while(|step| {
            let has_room = bytes < PIECE_BYTES;
            bytes += step.size();
            has_room
        });
        piece.last().map(Step::time).or(self.watcher.holds_events().then_some(EARLIEST))
    }

    fn take(&mut self, limit: Time, room: &mut usize) -> Option<TableEdit> {
        let mut edit = TableEdit { source: self.source as u32, ..TableEdit::default() };
        while *room > 0
            && self.pending.front().is_some_and(|step| step.time() <= limit)
            && let Some(step) = self.pending.pop_front()
        {
            *room = room.saturating_sub(step.size());
            edit.rows.extend(step.0);
            edit.set_aside.extend(step.1);
        }
        (edit.unseen, edit.digests) = (self.unseen.clone(), self.digests.take_if(|_| self.pending.is_empty()));
        Some(edit).filter(|edit| !edit.rows.is_empty() || !edit.set_aside.is_empty() || edit.digests.is_some())
    }
}

impl Runner<'_> {
    /// The leader looks for edits, and keeps events from passing the rows that they are to see.
    pub fn watch_tables(&mut self, stock: &mut Stock) -> Result<()> {
        for table in &mut self.tables {
            let (source, source_state) = (&self.job.plan.sources[table.source], &self.run_state.sources[table.source]);
            // Format 1 kept no digests, but says how many records it had read of each file.
            let read_before: Vec<_> =
                source_state.partitions.iter().map(|partition| partition.cursor.records).collect();
            let is_new =
                source_state.histories.values().flat_map(|it| &it.files).all(|file| file.bookmark.position == 0);
            let digests = source_state.table.digests.as_deref().or(is_new.then_some(&[]));
            if table.pending.is_empty()
                && table.digests.is_none()
                && !source_state.partitions.is_empty()
                && let Some(contents) = table.watcher.look(source, &table.extractor, digests)?
            {
                let (flow, late_before) = self.engine.scope(table.scope);
                let mut lookups = self.job.plan.scopes[table.scope].sides.lookups.iter();
                let ttl = lookups.find(|it| usize::from(it.source) == table.place).and_then(|lookup| lookup.ttl);
                let held = Held { flow, place: table.place as u8, ttl, late_before };
                let latest = now().saturating_add(source.max_future.micros());
                let (rows, unusable) = contents.compare(&held, !source.time.is_empty(), latest);
                let (known, hashes) =
                    (&source_state.table.set_aside, HashSet::<_>::from_iter(unusable.iter().map(|it| it.0)));
                let mended = known.iter().filter(|hash| !hashes.contains(hash));
                table.pending.extend(mended.map(|hash| Step(None, Some((*hash, false)))));
                let is_old =
                    |row: &Row| digests.is_none() && read_before.get(row.partition as usize) > Some(&row.offset);
                let unusable = unusable.into_iter().filter(|(hash, _)| !known.contains(hash));
                table
                    .pending
                    .extend(unusable.map(|(hash, row)| Step(Some(row).filter(|it| !is_old(it)), Some((hash, true)))));
                table.pending.extend(rows.into_iter().map(|row| Step(Some(row), None)));
                let digests = Some(contents.digests()).filter(|new| Some(new) != source_state.table.digests.as_ref());
                (table.unseen, table.digests) = (contents.unseen(), digests);
            }
            if let Some(reach) = table.reach() {
                let limit = &mut stock.limits[self.intake.groups[table.source]];
                *limit = reach.min(*limit);
            }
            stock.is_pressing |= !table.pending.is_empty() || table.digests.is_some();
        }
        Ok(())
    }

    /// The pieces that go into a tick with these stocks.
    pub fn take_table_edits(&mut self, stocks: &[&Stock]) -> Vec<TableEdit> {
        let (mut room, groups) = (PIECE_BYTES, &self.intake.groups);
        let limit = |table: &Table| stocks.iter().map(|stock| stock.limits[groups[table.source]]).min();
        self.tables.iter_mut().filter_map(|table| table.take(limit(table)?, &mut room)).collect()
    }

    /// Adds a manifest's rows to the slices of the worker that has the table's first partition.
    pub fn apply_table_edits(&mut self, manifest: &Manifest, slices: &mut Vec<Slice>) {
        // The leader needs to know which rows format 1 had read, also since its checkpoint.
        for moved in manifest.moves.iter().filter(|it| self.job.plan.sources[it.id.source as usize].is_table_in_files())
        {
            self.run_state.partition(moved.id).cursor.records += moved.records;
        }
        for edit in &manifest.tables {
            let table_state = &mut self.run_state.sources[edit.source as usize].table;
            for (hash, is_set_aside) in &edit.set_aside {
                _ = if *is_set_aside {
                    table_state.set_aside.insert(*hash)
                } else {
                    table_state.set_aside.remove(hash)
                };
            }
            table_state.digests = edit.digests.clone().or(table_state.digests.take());
            let (id, range) = (PartitionId { source: edit.source, partition: 0 }, 0..edit.rows.len());
            if let Some(partition) = self.intake.partitions.get_mut(&id).filter(|_| !range.is_empty())
                && let Some((scope, place)) = self.job.plan.readers(edit.source as usize).next()
            {
                partition.backlog.cursor.records += range.len() as u64;
                let (block, clock) = (Rc::new(edit.block(scope, place)), manifest.clock);
                slices.insert(
                    slices.partition_point(|slice| slice.id <= id),
                    Slice { tick: clock - 1, clock, id, block, range },
                );
            }
        }
    }
}
