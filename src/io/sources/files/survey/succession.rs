//! Which files have had a log's name since its last known one, and in what order.

use std::path::{Path, PathBuf};

use super::{Known, Survey, has_rotated};
use crate::engine::input::{FileChange, FileIdentity, FollowStart, SkipReason};
use crate::io::sources::files::content::{Fit, Stamp};
use crate::io::sources::files::finder::{Found, is_being_packed, name_of};
use crate::io::sources::files::names::{Likeness, are_of_one_series, numbers, unpacked};

/// What xz makes of an empty file; the other compressors make less.
const PACKED_EMPTY_BYTES: u64 = 32;
/// So that a manifest stays far below the size of a Kafka record.
const MOST_HEADER_BYTES: usize = 128 << 10;

/// The files that are named as if they were rotated from a log.
#[derive(Default)]
struct Rotated {
    readable: Vec<Found>,
    /// With the time of modification, the oldest first, and the error.
    unreadable: Vec<(i64, PathBuf, String)>,
    /// Those that may as well be other logs.
    doubtful: Vec<Found>,
}

impl Survey<'_> {
    /// Adds the files that have had the log's name since its last known one, in order.
    pub(super) fn continue_log(&mut self, log: &Known<'_>, places: &[Option<Found>]) {
        let at_home = self.finder.at_home(&log.home).ok().flatten();
        let (last, has_rotated) = (places.last().and_then(Option::as_ref), has_rotated(log, places));
        let rotated = self.rotated(log, places);
        let start = log.history.start.clone().unwrap_or_else(|| {
            let start = match last.filter(|_| has_rotated) {
                // It was rotated while format 1 was being upgraded.
                Some(last) => FollowStart { modified: modified(last), rotated: Vec::new(), inode: None },
                None => start_of(at_home.as_ref(), &rotated),
            };
            self.findings.changes.push((log.number, FileChange::Started(start.clone())));
            start
        });
        let mut header =
            log.history.header.clone().or_else(|| last?.content.header.clone()).or(log.home.header.clone());
        self.clear_skip_reasons(log, &rotated, header.as_ref());

        let mut heads =
            log.history.files.iter().map(|it| &it.identity.head).chain(at_home.iter().map(|it| &it.content.head));
        let is_banner = heads.any(|head| *head == start.rotated);
        let is_wanted = |found: &Found| {
            let is_later = modified(found) > start.modified && (is_banner || found.content.head != start.rotated);
            self.is_matched.contains(&found.content.stamp.inode) || has_rotated && is_later
        };
        let mut files = rotated.readable.clone();
        files.retain(|found| self.is_unknown(found));
        let unwanted: Vec<_> = files.extract_if(.., |found| !is_wanted(found)).collect();
        // Within one tick of the file system's clock, a higher number is older and a later date is newer.
        files.sort_by_cached_key(|found| (modified(found), age_by_name(found.name())));
        // A file that is being written anew with its old records is its reader's to wait for.
        let is_awaited = |found: &Found| {
            let mut unplaced = log.history.files.iter().zip(places).filter(|(it, place)| it.is_open && place.is_none());
            unplaced.any(|(file, _)| found.content.starts_like(&file.identity.head))
        };
        files.extend(at_home.clone().filter(|found| self.is_unknown(found) && !is_awaited(found)));
        self.leave_short_copies(log, places, unwanted.iter().chain(&files).collect());
        files.retain(|found| !self.claimed.contains(&found.content.stamp.inode));

        let mut added = self.skip_reasons(log, places, &rotated, &start);
        let mut accounted = rotated.unreadable.last().map_or(0, |(modified, ..)| *modified);
        let is_home = |found: &Found| Some(&found.path) == log.home.target.as_ref();
        for (index, found) in files.iter().enumerate() {
            let worth = |index: usize, it: &Found| (is_home(it), it.fullness(), index);
            // Of two that hold the same, one is kept. The log's name may yet get more, whatever it holds now.
            let is_better = |(other, it): (usize, &Found)| {
                other != index
                    && !is_home(found)
                    && found.is_start_of(it, &log.home)
                    && (worth(other, it) > worth(index, found) || !it.is_start_of(found, &log.home))
            };
            if self.claimed.insert(found.content.stamp.inode) && !files.iter().enumerate().any(is_better) {
                let turn = if is_home(found) { i64::MAX } else { modified(found) };
                added.push((turn, self.finder.identity(found, header.as_ref())));
                (header, accounted) = (found.content.header.clone().or(header), accounted.max(modified(found)));
            }
        }
        added.sort_by_key(|(turn, _)| *turn);
        let mut changes: Vec<_> = added.into_iter().map(|(_, identity)| FileChange::Added(identity)).collect();
        changes.extend((accounted > log.history.accounted).then_some(FileChange::Accounted(accounted)));
        // A log's first header can wait for the next survey.
        if let Some(header) = at_home.and_then(|found| found.content.header.clone()).or(header)
            && log.history.header.as_ref().map_or(self.header_bytes < MOST_HEADER_BYTES, |known| *known != header)
        {
            self.header_bytes += header.len();
            changes.push(FileChange::Header(header));
        }
        self.findings.changes.extend(changes.into_iter().map(|change| (log.number, change)));
    }

    /// Moves a known file from a copy of its start to the one of the new `files` that holds the rest. That one may have
    /// been between two names when it was sought.
    fn leave_short_copies(&mut self, log: &Known<'_>, places: &[Option<Found>], mut files: Vec<&Found>) {
        for (file, place) in log.history.files.iter().zip(places) {
            let Some(copy) = place.as_ref().filter(|it| Some(&it.path) != log.home.target.as_ref()) else { continue };
            let is_fuller = |it: &&Found| copy.is_start_of(it, &log.home) && it.fit(&log.home, file) == Fit::Whole;
            if let Some(fuller) = files.iter().position(is_fuller).map(|index| files.remove(index)) {
                self.claimed.insert(fuller.content.stamp.inode);
                let identity = self.finder.identity(fuller, file.identity.header.as_ref());
                self.findings.changes.push((log.number, FileChange::Seen(file.serial, identity)));
            }
        }
    }

    fn rotated(&mut self, log: &Known<'_>, places: &[Option<Found>]) -> Rotated {
        let (home, start) = (&log.home, log.history.start.as_ref());
        let files = log.history.files.iter().zip(places).filter(|(file, _)| file.identity.skip_reason.is_none());
        let seen =
            files.map(|(file, place)| place.as_ref().map_or_else(|| self.finder.last_seen(file), |it| it.path.clone()));
        let mut seen: Vec<_> = seen.collect();
        let blocked = log
            .history
            .files
            .iter()
            .filter(|it| matches!(it.identity.skip_reason, Some(SkipReason::Unreadable { .. })));
        seen.extend(blocked.map(|file| self.finder.last_seen(file)));
        // A log that has always been empty has no file to show where and how it is rotated.
        let now = home.target.as_deref().and_then(Stamp::at);
        let unguided = start.filter(|start| {
            let is_replaced = now.is_none_or(|now| start.inode.is_some_and(|inode| inode != now.inode.1));
            log.history.next == 0
                && (is_replaced || self.is_first && now.is_some_and(|now| now.modified > start.modified))
        });
        let mut folders = self.finder.folders(home, seen.iter().cloned());
        folders.extend(unguided.map(|_| self.finder.beside(home)).into_iter().flatten());
        let mut names = self.finder.rotated_names(home, &folders, &[]);
        names.extend(self.earlier_targets(log, places, seen.last()).into_iter().map(|path| (path, Likeness::Sure)));
        seen.retain(|path| Some(path) != home.target.as_ref() && *path != home.path);
        if let Some(start) = unguided {
            let shows_rotation = |path: &&PathBuf| {
                let is_packed = unpacked(name_of(path)) != name_of(path);
                Stamp::at(path)
                    .is_some_and(|it| Some(it.inode.1) == start.inode || is_packed && it.modified > start.modified)
            };
            seen.extend(names.iter().map(|(path, _)| path).filter(shows_rotation).cloned());
        }
        let mut rotated = Rotated::default();
        for (path, likeness) in names {
            let is_like = |it: &PathBuf| it.parent() == path.parent() && are_of_one_series(name_of(it), name_of(&path));
            if likeness == Likeness::Sure || seen.iter().any(is_like) {
                match self.finder.look(&path, home) {
                    Ok(found) => rotated.readable.extend(found),
                    Err(error) => {
                        let stamp = Stamp::at(&path).filter(|stamp| may_hold_records(&path, stamp));
                        rotated.unreadable.extend(stamp.map(|stamp| (stamp.modified, path, error.to_string())));
                    }
                }
            } else if let Some(start) = unguided.filter(|_| self.is_first)
                && let Ok(Some(found)) = self.finder.look(&path, home)
                && modified(&found) > start.modified
                && now.is_none_or(|now| modified(&found) <= now.modified)
                && !self.is_matched.contains(&found.content.stamp.inode)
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
    fn earlier_targets(&mut self, log: &Known<'_>, places: &[Option<Found>], last: Option<&PathBuf>) -> Vec<PathBuf> {
        let is_moved = |target: &&PathBuf| **target != log.home.path && has_rotated(log, places);
        let Some(target) = log.home.target.as_ref().filter(is_moved) else { return Vec::new() };
        let mut series = self.finder.series(target);
        let first_inode = log.history.start.as_ref().and_then(|start| start.inode);
        let first = || series.iter().find(|path| Stamp::at(path).is_some_and(|it| Some(it.inode.1) == first_inode));
        let Some(from) = last.or_else(first).map(|path| name_of(path)) else { return Vec::new() };
        let from = if are_of_one_series(from, name_of(target)) { numbers(from) } else { return Vec::new() };
        let passed = from..numbers(name_of(target));
        series.retain(|path| passed.contains(&numbers(name_of(path))));
        series.sort();
        series
    }

    /// The files that take their turn although they are not read, so that the log's reader reports them.
    fn skip_reasons(
        &self,
        log: &Known<'_>,
        places: &[Option<Found>],
        rotated: &Rotated,
        start: &FollowStart,
    ) -> Vec<(i64, FileIdentity)> {
        let blocked = |path: &Path, skip_reason| FileIdentity {
            name: self.finder.name(path),
            skip_reason: Some(skip_reason),
            ..FileIdentity::default()
        };
        let doubtful =
            rotated.doubtful.iter().map(|found| (modified(found), blocked(&found.path, SkipReason::Ambiguous)));
        let mut skip_reasons: Vec<_> = doubtful.collect();
        // A known file that is not found may be one that cannot be read. After a stop, its own reader reports that.
        let files = log.history.files.iter().zip(places);
        let mut unplaced = files.filter(|(file, place)| place.is_none() && file.identity.skip_reason.is_none());
        let explained = match self.is_first {
            true => unplaced.filter(|(file, _)| file.is_open).count(),
            false => unplaced.next().map_or(0, |_| usize::MAX),
        };
        let known = places.iter().flatten().map(modified).fold(start.modified.max(log.history.accounted), i64::max);
        let missed = rotated.unreadable.iter().filter(|(modified, ..)| *modified > known && has_rotated(log, places));
        for (modified, path, error) in missed.skip(explained) {
            skip_reasons
                .push((*modified, blocked(path, SkipReason::Unreadable { modified: *modified, error: error.clone() })));
        }
        skip_reasons
    }

    /// Gives a file that has been unpacked, or made readable, the turn that was kept for it.
    fn clear_skip_reasons(&mut self, log: &Known<'_>, rotated: &Rotated, header: Option<&String>) {
        for file in log.history.files.iter().filter(|file| file.is_open) {
            let Some(SkipReason::Unreadable { modified: then, .. }) = file.identity.skip_reason else { continue };
            let seen = self.finder.last_seen(file);
            let by_name =
                |found: &&Found| found.path == seen || found.path == seen.with_file_name(unpacked(name_of(&seen)));
            let found =
                rotated.readable.iter().find(|it| modified(it) == then).or(rotated.readable.iter().find(by_name));
            if let Some(found) = found.filter(|_| rotated.unreadable.iter().all(|(modified, ..)| *modified != then)) {
                let change = match self.is_unknown(found) {
                    true => FileChange::Seen(file.serial, self.finder.identity(found, header)),
                    false => FileChange::Forgotten(file.serial),
                };
                self.claimed.insert(found.content.stamp.inode);
                self.findings.changes.push((log.number, change));
            }
        }
    }
}

fn modified(found: &Found) -> i64 {
    found.content.stamp.modified
}

fn may_hold_records(path: &Path, stamp: &Stamp) -> bool {
    let empty = if unpacked(name_of(path)) == name_of(path) { 0 } else { PACKED_EMPTY_BYTES };
    stamp.size > empty && !is_being_packed(path)
}

fn start_of(at_home: Option<&Found>, rotated: &Rotated) -> FollowStart {
    let newest = rotated.readable.iter().max_by_key(|found| modified(found));
    let times = at_home.into_iter().chain(newest).map(modified).chain(rotated.unreadable.last().map(|it| it.0));
    FollowStart {
        modified: times.max().unwrap_or(0),
        rotated: newest.map(|it| it.content.head.clone()).unwrap_or_default(),
        inode: at_home.map(|found| found.content.stamp.inode.1),
    }
}

/// Orders the names of one series, the oldest first.
fn age_by_name(name: &str) -> i128 {
    const LEAST_DATE: i128 = 10_000_000;
    let mut numbers = name.rsplit(|it: char| !it.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let number = numbers.next().and_then(|digits| digits.parse().ok()).unwrap_or(0);
    if number < LEAST_DATE { -number } else { number }
}
