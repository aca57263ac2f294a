//! Keeps the histories of followed files in step with the manifests, and each follower in step with its history.

use std::collections::{BTreeMap, BTreeSet};

use corrflow_dataflows::runtime::PartitionId;

use super::LiveReader;
use crate::base::error::Result;
use crate::engine::RunState;
use crate::engine::input::{Backlog, Bookmark, Cursor, FileChange, FileHistory, FileIdentity, Slice};
use crate::io::sources::{LossReason, bookmark_after, log_names};
use crate::state::commit_log::{Advance, Manifest};

pub(crate) type FileChanges = Vec<(PartitionId, FileChange)>;

impl LiveReader {
    /// Whether a partition has finished a file, and needs a tick to go on to the next.
    pub fn has_file_to_close(&mut self) -> bool {
        let mut drained = self.partitions.iter().filter(|(_, partition)| partition.backlog.len() == 0);
        drained.any(|(id, _)| {
            self.sources[id.source as usize].follower(id.partition).is_some_and(|it| it.closing().is_some())
        })
    }

    /// What taking these slices has done to the files.
    pub fn file_changes(&mut self, slices: &[Slice]) -> FileChanges {
        let (mut changes, last_slices): (_, BTreeMap<_, _>) =
            (Vec::new(), slices.iter().map(|slice| (slice.id, slice)).collect());
        for (id, partition) in &self.partitions {
            let Some(follower) = self.sources[id.source as usize].follower(id.partition) else { continue };
            let is_drained = partition.backlog.len() == 0;
            if let Some(slice) = last_slices.get(id) {
                let bookmark = bookmark_after(&slice.block, slice.range.end - 1, !is_drained || follower.has_more());
                changes.push((*id, FileChange::Read(bookmark)));
            }
            changes.extend(follower.closing().filter(|_| is_drained).map(|change| (*id, change.clone())));
        }
        changes
    }

    /// See [`Follower::read_until`](crate::io::sources::Follower::read_until).
    pub fn read_until(&mut self, id: PartitionId, position: Option<u64>) {
        if let Some(follower) = self.sources[id.source as usize].follower(id.partition) {
            follower.read_until(position);
        }
    }

    /// Starts all partitions that follow files where their histories stand.
    pub fn follow_all(&mut self, run_state: &mut RunState) {
        let ids: Vec<_> = run_state.partitions().map(|(id, _)| id).collect();
        ids.into_iter().for_each(|id| self.follow(run_state, id, false));
    }

    /// In recovery: finds the file of an advance that format 1 made, if no checkpoint tells its first record.
    pub fn identify_file(&mut self, run_state: &mut RunState, manifest: &Manifest, advance: &Advance) -> Result<()> {
        let (id, source_state) = (advance.id, &mut run_state.sources[advance.id.source as usize]);
        let history = source_state.histories.get_mut(&id.partition);
        let history = history.filter(|history| history.start.is_none() && advance.records > 0);
        let file = history.and_then(FileHistory::current_mut).filter(|file| file.identity.head.is_empty());
        let files = self.sources[id.source as usize].files().filter(|files| !files.is_table());
        let Some((file, files)) = file.zip(files) else { return Ok(()) };
        let (log, range) = (file.identity.name.clone(), file.bookmark.position..advance.position);
        let identity = files.identify(&log, range, advance.records, manifest.clock);
        if identity.is_none() && self.partitions.contains_key(&id) {
            self.require_consent(&format!(
                "recovery needs the file that was {log:?} when the earlier release crashed, but it has been rotated or \
                 changed, and cannot be told among the files that are there; give it that name again, or add where it is \
                 to `path`"
            ))?;
        }
        // If it was not found, it gets a head that no file has, so that none is read from the wrong place.
        file.identity = identity.unwrap_or(FileIdentity { name: log, head: vec![0], ..FileIdentity::default() });
        self.follow(run_state, id, false);
        Ok(())
    }

    /// Applies what a manifest says of files. The tick's records are those of the files that were current before it.
    pub fn apply_file_changes(&mut self, run_state: &mut RunState, manifest: &Manifest) {
        let mut changed = BTreeSet::from_iter(manifest.added.iter().map(|added| added.id));
        for advance in manifest.advances_without_gaps().filter(|advance| advance.records > 0) {
            let history = run_state.sources[advance.id.source as usize].histories.get_mut(&advance.id.partition);
            if let Some(file) = history.and_then(FileHistory::current_mut) {
                file.bookmark = Bookmark { position: advance.position, ..Bookmark::default() };
                changed.insert(advance.id);
            }
        }
        for gap in manifest.gaps.iter().filter(|gap| gap.reason != LossReason::Recovery) {
            let Some(history) = run_state.sources[gap.id.source as usize].histories.get_mut(&gap.id.partition) else {
                continue;
            };
            let starts = |(id, change): &(_, FileChange)| *id == gap.id && matches!(change, FileChange::Started(_));
            if history.start.is_none() && !manifest.files.iter().any(starts) {
                // Format 1 went on from the start of whatever had the name.
                *history = FileHistory::of_format_1(log_names::own_log(&gap.log), &Cursor::at(0));
            } else if let Some(serial) = history.current().map(|file| file.serial) {
                history.apply(&FileChange::Closed { serial, length: None });
            }
        }
        for (id, change) in &manifest.files {
            run_state.sources[id.source as usize].histories.entry(id.partition).or_default().apply(change);
            changed.insert(*id);
        }
        // A partition that has been moved by a gap must start from its bookmark as it is now.
        let rewound = manifest.gaps.iter().map(|gap| gap.id).collect();
        changed.union(&rewound).for_each(|id| self.follow(run_state, *id, rewound.contains(id)));
    }

    /// Gives a partition's reader its history, and moves the partition if another file has become current.
    fn follow(&mut self, run_state: &mut RunState, id: PartitionId, rewinds: bool) {
        let (source_state, log) = (&mut run_state.sources[id.source as usize], &mut self.sources[id.source as usize]);
        let known = &source_state.partitions[id.partition as usize];
        if log.files().is_none() || log_names::is_retries(&known.log) {
            return;
        }
        let of_format_1 = || FileHistory::of_format_1(log_names::own_log(&known.log), &known.cursor);
        let history = source_state.histories.entry(id.partition).or_insert_with(of_format_1);
        let Some((follower, partition)) = log.follower(id.partition).zip(self.partitions.get_mut(&id)) else {
            return;
        };
        if follower.follow(history, rewinds) {
            let position = history.current().map_or(partition.logged, |file| file.bookmark.position);
            partition.backlog = Backlog::new(id, Cursor { position, ..partition.backlog.cursor });
            (partition.logged, partition.progress.behind) = (position, true);
        }
    }
}
