//! Which files have had a log's name since its last known one, and in what order.

use std::path::{Path, PathBuf};

use super::{KnownLog, Survey, has_rotated};
use crate::base::paths::name_of;
use crate::engine::input::{FileChange, FileIdentity, FollowStart, SkipReason, TrackedFile};
use crate::io::sources::files::content::{Comparison, FileStamp};
use crate::io::sources::files::finder::{FileOnDisk, has_compressed_name, is_being_compressed};
use crate::io::sources::files::names::{Certainty, are_of_one_series, numbers, without_compression};

/// What xz makes of an empty file; the other compressors make less.
const COMPRESSED_EMPTY_BYTES: u64 = 32;
/// So that a manifest stays far below the size of a Kafka record.
const MOST_HEADER_BYTES: usize = 128 << 10;

/// The files that are named as if they were rotated from a log.
#[derive(Default)]
struct Rotated {
    readable: Vec<FileOnDisk>,
    /// Each with its time of modification and its error, the oldest first.
    unreadable: Vec<(i64, PathBuf, String)>,
    /// Files that may just as well be other logs.
    doubtful: Vec<FileOnDisk>,
}

impl Survey<'_> {
    /// Adds the files that have had the log's name since its last known one, in order.
    pub(super) fn continue_log(&mut self, log: &KnownLog<'_>, places: &[Option<FileOnDisk>]) {
        let active_file = self.finder.active_file(&log.log_path).ok().flatten();
        let (last, has_rotated) = (places.last().and_then(Option::as_ref), has_rotated(log, places));
        let rotated = self.rotated(log, places);
        let start = log.history.start.clone().unwrap_or_else(|| {
            let start = match last.filter(|_| has_rotated) {
                // It was rotated while format 1 was being upgraded.
                Some(last) => FollowStart { modified: last.modified(), rotated: Vec::new(), inode: None },
                None => start_of(active_file.as_ref(), &rotated),
            };
            self.result.changes.push((log.number, FileChange::Started(start.clone())));
            start
        });
        let mut header =
            log.history.header.clone().or_else(|| last?.content.header.clone()).or(log.log_path.header.clone());
        self.clear_skip_reasons(log, &rotated, header.as_ref());

        let mut heads =
            log.history.files.iter().map(|it| &it.identity.head).chain(active_file.iter().map(|it| &it.content.head));
        let is_banner = heads.any(|head| *head == start.rotated);
        let is_wanted = |found: &FileOnDisk| {
            let is_later = found.modified() > start.modified && (is_banner || found.content.head != start.rotated);
            self.is_matched.contains(&found.inode()) || has_rotated && is_later
        };
        let mut files = rotated.readable.clone();
        files.retain(|found| self.is_unknown(found));
        let unwanted: Vec<_> = files.extract_if(.., |found| !is_wanted(found)).collect();
        // Within one tick of the file system's clock, a higher number is older and a later date is newer.
        files.sort_by_cached_key(|found| (found.modified(), age_by_name(found.name())));
        // A file that is being rewritten with its old records is no new one. Its follower waits for it.
        let is_awaited = |found: &FileOnDisk| {
            let mut unplaced = log.history.files.iter().zip(places).filter(|(it, place)| it.is_open && place.is_none());
            unplaced.any(|(file, _)| found.content.starts_like(&file.identity.head))
        };
        files.extend(active_file.clone().filter(|found| self.is_unknown(found) && !is_awaited(found)));
        self.leave_short_copies(log, places, unwanted.iter().chain(&files).collect());
        files.retain(|found| !self.claimed.contains(&found.inode()));

        let mut added = self.skip_reasons(log, places, &rotated, &start);
        let mut accounted = rotated.unreadable.last().map_or(0, |(modified, ..)| *modified);
        let is_active = |found: &FileOnDisk| log.log_path.leads_to(found);
        for (index, found) in files.iter().enumerate() {
            let rank = |index: usize, it: &FileOnDisk| (is_active(it), it.completeness(), index);
            // Of two files with the same records, one is kept. The active file always is, because it may yet get more.
            let is_better = |(other, it): (usize, &FileOnDisk)| {
                other != index
                    && !is_active(found)
                    && found.is_start_of(it, &log.log_path)
                    && (rank(other, it) > rank(index, found) || !it.is_start_of(found, &log.log_path))
            };
            if self.claimed.insert(found.inode()) && !files.iter().enumerate().any(is_better) {
                let turn = if is_active(found) { i64::MAX } else { found.modified() };
                added.push((turn, self.finder.identity(found, header.as_ref())));
                (header, accounted) = (found.content.header.clone().or(header), accounted.max(found.modified()));
            }
        }
        added.sort_by_key(|(turn, _)| *turn);
        let mut changes: Vec<_> = added.into_iter().map(|(_, identity)| FileChange::Added(identity)).collect();
        changes.extend((accounted > log.history.accounted).then_some(FileChange::Accounted(accounted)));
        // A log's first header can wait for the next survey.
        if let Some(header) = active_file.and_then(|found| found.content.header.clone()).or(header)
            && log.history.header.as_ref().map_or(self.header_bytes < MOST_HEADER_BYTES, |known| *known != header)
        {
            self.header_bytes += header.len();
            changes.push(FileChange::Header(header));
        }
        self.result.changes.extend(changes.into_iter().map(|change| (log.number, change)));
    }

    /// Moves a known file from a partial copy to the one among `files` that holds the rest. That one may have been in
    /// the middle of a rename when it was searched for.
    fn leave_short_copies(&mut self, log: &KnownLog<'_>, places: &[Option<FileOnDisk>], mut files: Vec<&FileOnDisk>) {
        for (file, place) in log.history.files.iter().zip(places) {
            let Some(copy) = place.as_ref().filter(|it| !log.log_path.leads_to(it)) else {
                continue;
            };
            let is_fuller = |it: &&FileOnDisk| {
                copy.is_start_of(it, &log.log_path) && it.compare(&log.log_path, file) == Comparison::Whole
            };
            if let Some(fuller) = files.iter().position(is_fuller).map(|index| files.remove(index)) {
                self.claimed.insert(fuller.inode());
                let identity = self.finder.identity(fuller, file.identity.header.as_ref());
                self.result.changes.push((log.number, FileChange::Seen(file.serial, identity)));
            }
        }
    }

    fn rotated(&mut self, log: &KnownLog<'_>, places: &[Option<FileOnDisk>]) -> Rotated {
        let (log_path, start) = (&log.log_path, log.history.start.as_ref());
        let files = log.history.files.iter().zip(places).filter(|(file, _)| file.identity.skip_reason.is_none());
        let seen =
            files.map(|(file, place)| place.as_ref().map_or_else(|| self.finder.last_seen(file), |it| it.path.clone()));
        let mut seen: Vec<_> = seen.collect();
        let is_unreadable = |it: &&TrackedFile| matches!(it.identity.skip_reason, Some(SkipReason::Unreadable { .. }));
        seen.extend(log.history.files.iter().filter(is_unreadable).map(|file| self.finder.last_seen(file)));
        // A log that has always been empty has no file to show where and how it is rotated.
        let now = log_path.target.as_deref().and_then(FileStamp::at);
        let has_no_example = start.filter(|start| {
            let is_replaced = now.is_none_or(|now| start.inode.is_some_and(|inode| inode != now.inode.1));
            log.history.next == 0
                && (is_replaced || self.is_first && now.is_some_and(|now| now.modified > start.modified))
        });
        let mut folders = self.finder.folders(log_path, seen.iter().cloned());
        folders.extend(has_no_example.map(|_| self.finder.beside(log_path)).into_iter().flatten());
        let mut names = self.finder.rotated_names(log_path, &folders, &[]);
        names.extend(self.earlier_targets(log, places, seen.last()).into_iter().map(|path| (path, Certainty::Sure)));
        seen.retain(|path| Some(path) != log_path.target.as_ref() && *path != log_path.path);
        if let Some(start) = has_no_example {
            let shows_rotation = |path: &&PathBuf| {
                let is_compressed = has_compressed_name(path);
                FileStamp::at(path)
                    .is_some_and(|it| Some(it.inode.1) == start.inode || is_compressed && it.modified > start.modified)
            };
            seen.extend(names.iter().map(|(path, _)| path).filter(shows_rotation).cloned());
        }
        let mut rotated = Rotated::default();
        for (path, certainty) in names {
            let is_like = |it: &PathBuf| it.parent() == path.parent() && are_of_one_series(name_of(it), name_of(&path));
            if certainty == Certainty::Sure || seen.iter().any(is_like) {
                match self.finder.look(&path, log_path) {
                    Ok(found) => rotated.readable.extend(found),
                    Err(error) => {
                        let stamp = FileStamp::at(&path).filter(|stamp| may_hold_records(&path, stamp));
                        rotated.unreadable.extend(stamp.map(|stamp| (stamp.modified, path, error.to_string())));
                    }
                }
            } else if let Some(start) = has_no_example.filter(|_| self.is_first)
                && let Ok(Some(found)) = self.finder.look(&path, log_path)
                && found.modified() > start.modified
                && now.is_none_or(|now| found.modified() <= now.modified)
                && !self.is_matched.contains(&found.inode())
                && self.is_unknown(&found)
            {
                rotated.doubtful.push(found);
            }
        }
        rotated.unreadable.sort();
        rotated.unreadable.dedup();
        rotated
    }

    /// The files that a symbolic link has passed on its way from the `last` known one to the one that it leads to now.
    fn earlier_targets(
        &mut self,
        log: &KnownLog<'_>,
        places: &[Option<FileOnDisk>],
        last: Option<&PathBuf>,
    ) -> Vec<PathBuf> {
        let is_moved = |target: &&PathBuf| **target != log.log_path.path && has_rotated(log, places);
        let Some(target) = log.log_path.target.as_ref().filter(is_moved) else { return Vec::new() };
        let mut series = self.finder.series(target);
        let first_inode = log.history.start.as_ref().and_then(|start| start.inode);
        let first = || series.iter().find(|path| FileStamp::at(path).is_some_and(|it| Some(it.inode.1) == first_inode));
        let Some(from) = last.or_else(first).map(|path| name_of(path)) else { return Vec::new() };
        let from = if are_of_one_series(from, name_of(target)) { numbers(from) } else { return Vec::new() };
        let passed = from..numbers(name_of(target));
        series.retain(|path| passed.contains(&numbers(name_of(path))));
        series.sort();
        series
    }

    /// The files that cannot be read but keep their place in the history, so that the follower reports them.
    fn skip_reasons(
        &self,
        log: &KnownLog<'_>,
        places: &[Option<FileOnDisk>],
        rotated: &Rotated,
        start: &FollowStart,
    ) -> Vec<(i64, FileIdentity)> {
        let blocked = |path: &Path, skip_reason| FileIdentity {
            name: self.finder.name(path),
            skip_reason: Some(skip_reason),
            ..FileIdentity::default()
        };
        let doubtful =
            rotated.doubtful.iter().map(|found| (found.modified(), blocked(&found.path, SkipReason::Ambiguous)));
        let mut skip_reasons: Vec<_> = doubtful.collect();
        // A known file that is not found may be one that cannot be read. After a stop, its own reader reports that.
        let files = log.history.files.iter().zip(places);
        let mut unplaced = files.filter(|(file, place)| place.is_none() && file.identity.skip_reason.is_none());
        let explained = match self.is_first {
            true => unplaced.filter(|(file, _)| file.is_open).count(),
            false => unplaced.next().map_or(0, |_| usize::MAX),
        };
        let known =
            places.iter().flatten().map(FileOnDisk::modified).fold(start.modified.max(log.history.accounted), i64::max);
        let missed = rotated.unreadable.iter().filter(|(modified, ..)| *modified > known && has_rotated(log, places));
        for (modified, path, error) in missed.skip(explained) {
            let reason = SkipReason::Unreadable { modified: *modified, error: error.clone() };
            skip_reasons.push((*modified, blocked(path, reason)));
        }
        skip_reasons
    }

    /// Gives a file that has been decompressed or made readable the place in the history that was kept for it.
    fn clear_skip_reasons(&mut self, log: &KnownLog<'_>, rotated: &Rotated, header: Option<&String>) {
        for file in log.history.files.iter().filter(|file| file.is_open) {
            let Some(SkipReason::Unreadable { modified: then, .. }) = file.identity.skip_reason else { continue };
            let seen = self.finder.last_seen(file);
            let by_name = |found: &&FileOnDisk| {
                found.path == seen || found.path == seen.with_file_name(without_compression(name_of(&seen)))
            };
            let found =
                rotated.readable.iter().find(|it| it.modified() == then).or(rotated.readable.iter().find(by_name));
            if let Some(found) = found.filter(|_| rotated.unreadable.iter().all(|(modified, ..)| *modified != then)) {
                let change = match self.is_unknown(found) {
                    true => FileChange::Seen(file.serial, self.finder.identity(found, header)),
                    false => FileChange::Forgotten(file.serial),
                };
                self.claimed.insert(found.inode());
                self.result.changes.push((log.number, change));
            }
        }
    }
}

fn may_hold_records(path: &Path, stamp: &FileStamp) -> bool {
    let empty = if has_compressed_name(path) { COMPRESSED_EMPTY_BYTES } else { 0 };
    stamp.size > empty && !is_being_compressed(path)
}

fn start_of(active_file: Option<&FileOnDisk>, rotated: &Rotated) -> FollowStart {
    let newest = rotated.readable.iter().max_by_key(|found| found.modified());
    let times =
        active_file.into_iter().chain(newest).map(FileOnDisk::modified).chain(rotated.unreadable.last().map(|it| it.0));
    FollowStart {
        modified: times.max().unwrap_or(0),
        rotated: newest.map(|it| it.content.head.clone()).unwrap_or_default(),
        inode: active_file.map(|found| found.inode().1),
    }
}

/// Orders the names of one series, the oldest first.
fn age_by_name(name: &str) -> i128 {
    const LEAST_DATE: i128 = 10_000_000;
    let mut numbers = name.rsplit(|it: char| !it.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let number = numbers.next().and_then(|digits| digits.parse().ok()).unwrap_or(0);
    if number < LEAST_DATE { -number } else { number }
}
