//! Lookup tables that are kept in files. The file is the table, so an edit takes effect as the difference from the rows
//! that are held.
//!
//! The leader watches the files (`watcher`, `writers`), reads them whole (`contents`), and compares them with its own
//! copy of the rows (`difference`). The updates reach all workers through manifests, a bounded piece in each tick.

mod contents;
mod difference;
mod watcher;
mod writers;

use std::collections::{HashSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::PartitionId;

use super::reader::{Buffered, LiveReader};
use crate::base::clock::now;
use crate::base::error::Result;
use crate::engine::RunState;
use crate::engine::input::{Extractor, FileDigest, Slice};
use crate::plan::Plan;
use crate::record::EARLIEST;
use crate::run::worker::Worker;
use crate::state::commit_log::Manifest;
use crate::state::commit_log::table_edit::{TableEdit, TableRow};
use watcher::TableWatcher;

/// The most that the edits of all tables take in one manifest, which must fit a Kafka record.
const PIECE_BYTES: usize = 256 << 10;
const HASH_BYTES: usize = 32;

/// The tables whose files a worker watches.
#[derive(Default)]
pub(super) struct Tables(Vec<Table>);

struct Table {
    /// The use that reads it.
    source: usize,
    extractor: Extractor,
    watcher: TableWatcher,
    /// The updates that are in no manifest yet, in order of time.
    pending: VecDeque<Update>,
    unseen: Vec<usize>,
    digests: Option<Vec<FileDigest>>,
}

/// A row to apply, the hash of a row that is now set aside or no longer is, or both.
struct Update(Option<TableRow>, Option<(u64, bool)>);

impl Update {
    fn size(&self) -> usize {
        self.0.as_ref().map_or(HASH_BYTES, TableRow::size)
    }

    /// A row that is set aside waits for nothing.
    fn time(&self) -> Time {
        self.0.as_ref().filter(|_| self.1.is_none()).map_or(EARLIEST, |row| row.time)
    }
}

impl Table {
    fn new(plan: &Arc<Plan>, source: usize) -> Self {
        let extractor = Extractor::new(plan, source, false);
        let (pending, unseen, digests) = Default::default();
        Self { source, extractor, watcher: TableWatcher::new(), pending, unseen, digests }
    }

    /// Whether part of an edit is in no manifest yet.
    fn has_pending(&self) -> bool {
        !self.pending.is_empty() || self.digests.is_some()
    }

    /// If the files have changed, queues their difference from the rows that are held.
    fn look_for_edit(&mut self, worker: &Worker) -> Result<()> {
        let (source, source_state) = (&worker.plan.sources[self.source], &worker.run_state.sources[self.source]);
        // Format 1 kept no digests, but says how many records it had read of each file.
        let read_before: Vec<_> = source_state.partitions.iter().map(|partition| partition.cursor.records).collect();
        let is_new = source_state.histories.values().flat_map(|it| &it.files).all(|file| file.bookmark.position == 0);
        let digests = source_state.table.digests.as_deref().or(is_new.then_some(&[]));
        if self.has_pending() || source_state.partitions.is_empty() {
            return Ok(());
        }
        let Some(contents) = self.watcher.look(source, &self.extractor, digests)? else { return Ok(()) };
        let latest = now().saturating_add(source.max_future.micros());
        let (mut rows, mut unusable) = (Vec::new(), Vec::new());
        for held in worker.engine.held_rows(self.source) {
            let (own, faulty) = contents.compare(&held, !source.time.is_empty(), latest);
            let for_form = |row: TableRow| TableRow { form: Some(held.form as u32), ..row };
            rows.extend(own.into_iter().map(for_form));
            // What cannot be used is the same for every form, and is set aside once.
            unusable = faulty.into_iter().map(|(hash, row)| (hash, for_form(row))).collect();
        }
        rows.sort_by_key(|row| (row.time, row.partition, row.offset));
        let (known, hashes) = (&source_state.table.set_aside, HashSet::<_>::from_iter(unusable.iter().map(|it| it.0)));
        let mended = known.iter().filter(|hash| !hashes.contains(hash));
        self.pending.extend(mended.map(|hash| Update(None, Some((*hash, false)))));
        let is_old = |row: &TableRow| digests.is_none() && read_before.get(row.partition as usize) > Some(&row.offset);
        let unusable = unusable.into_iter().filter(|(hash, _)| !known.contains(hash));
        self.pending.extend(unusable.map(|(hash, row)| Update(Some(row).filter(|it| !is_old(it)), Some((hash, true)))));
        self.pending.extend(rows.into_iter().map(|row| Update(Some(row), None)));
        let digests = Some(contents.digests()).filter(|new| Some(new) != source_state.table.digests.as_ref());
        (self.unseen, self.digests) = (contents.unseen(), digests);
        Ok(())
    }

    /// If events must wait for the table: the event time up to which the next piece has its rows.
    fn reach(&self) -> Option<Time> {
        let mut bytes = 0;
        let piece = self.pending.iter().take_while(|step| {
            let has_room = bytes < PIECE_BYTES;
            bytes += step.size();
            has_room
        });
        piece.last().map(Update::time).or(self.watcher.holds_events().then_some(EARLIEST))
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

impl Tables {
    pub fn watch(plan: &Arc<Plan>, run_state: &RunState) -> Self {
        let in_files = (0..plan.sources.len()).filter(|source| plan.sources[*source].is_table_in_files());
        Self(in_files.filter(|source| run_state.is_read(*source)).map(|source| Table::new(plan, source)).collect())
    }

    /// Each source whose files, as they are now, cannot be read, and why.
    pub fn faults(&self) -> Vec<(usize, String)> {
        self.0.iter().filter_map(|table| Some((table.source, table.watcher.fault.clone()?))).collect()
    }

    /// Looks for edits, and lowers the limits so that no event passes the rows that it is to see.
    pub fn look_for_edits(&mut self, worker: &Worker, groups: &[usize], buffered: &mut Buffered) -> Result<()> {
        for table in &mut self.0 {
            table.look_for_edit(worker)?;
            let limit = &mut buffered.limits[groups[table.source]];
            *limit = table.reach().map_or(*limit, |reach| reach.min(*limit));
            buffered.is_urgent |= table.has_pending();
        }
        Ok(())
    }

    /// The pieces that go into a tick with these limits, one for each of the `groups` of sources.
    pub fn take_edits(&mut self, limits: &[Time], groups: &[usize]) -> Vec<TableEdit> {
        let mut room = PIECE_BYTES;
        self.0.iter_mut().filter_map(|table| table.take(limits[groups[table.source]], &mut room)).collect()
    }
}

/// Adds a manifest's rows to the slices of the worker that has the table's first partition.
pub(super) fn apply_edits(
    plan: &Plan,
    run_state: &mut RunState,
    reader: &mut LiveReader,
    manifest: &Manifest,
    slices: &mut Vec<Slice>,
) {
    // The leader needs to know which rows format 1 had read, also since its checkpoint.
    for advance in manifest.advances.iter().filter(|it| plan.sources[it.id.source as usize].is_table_in_files()) {
        run_state.partition(advance.id).cursor.records += advance.records;
    }
    for edit in &manifest.tables {
        let table_state = &mut run_state.sources[edit.source as usize].table;
        for (hash, is_set_aside) in &edit.set_aside {
            _ = if *is_set_aside { table_state.set_aside.insert(*hash) } else { table_state.set_aside.remove(hash) };
        }
        table_state.digests = edit.digests.clone().or(table_state.digests.take());
        let (id, range) = (PartitionId { source: edit.source, partition: 0 }, 0..edit.rows.len());
        if let Some(partition) = reader.partitions.get_mut(&id).filter(|_| !range.is_empty()) {
            partition.backlog.cursor.records += range.len() as u64;
            let (block, clock) = (Rc::new(edit.block(plan)), manifest.clock);
            let place = slices.partition_point(|slice| slice.id <= id);
            slices.insert(place, Slice { tick: clock - 1, clock, id, block, range });
        }
    }
}
