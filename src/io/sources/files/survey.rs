//! One survey of a source's files: where the known files are now, which new ones continue a log, and which start one.
//!
//! The result goes into a manifest. A file is never taken for new while it could be a known one or a copy of one,
//! because its records would then be read twice.

mod succession;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use corrflow_connectors::FileError;

use super::content::{Comparison, FileStamp, Inode};
use super::finder::{FileOnDisk, Finder, LogPath};
use super::names::{Certainty, origins};
use crate::base::paths::{folder_of, name_of};
use crate::engine::input::{FileChange, FileHistory, TrackedFile};

/// So that a manifest stays far below the size of a Kafka record.
pub(super) const MOST_NEW_LOGS: usize = 400;

/// A partition that follows files.
pub(super) struct KnownLog<'a> {
    pub number: u32,
    pub log_path: LogPath,
    pub history: &'a FileHistory,
}

#[derive(Default)]
pub(super) struct SurveyResult {
    pub changes: Vec<(u32, FileChange)>,
    /// The names of new partitions, in the order of their numbers.
    pub logs: Vec<String>,
    /// The closed files of which nothing was seen, by partition and serial number.
    pub missing: Vec<(u32, u64)>,
    /// Files of `path` that cannot be read, and whether each is named like a rotated one.
    pub unreadable: Vec<(PathBuf, FileError, bool)>,
    /// Files that were left for later because they start like another.
    pub lookalikes: Vec<Inode>,
}

pub(super) struct Survey<'a> {
    finder: &'a mut Finder,
    known: &'a [KnownLog<'a>],
    /// The known files, by the hash of their first record.
    by_first: HashMap<u64, Vec<(&'a KnownLog<'a>, &'a TrackedFile)>>,
    /// The files that the source's `path` matches, each with its name as matched.
    matched: Vec<(&'a Path, LogPath, FileOnDisk)>,
    is_matched: HashSet<Inode>,
    /// The files that are accounted for.
    claimed: HashSet<Inode>,
    /// Where the known files are, by partition and serial number.
    places: HashMap<(u32, u64), FileOnDisk>,
    /// Whether this is the first survey since the process started, so that anything may have happened unseen.
    is_first: bool,
    /// How many bytes of CSV headers the result holds, which must fit a manifest.
    header_bytes: usize,
    result: SurveyResult,
}

/// `next` is the number of the next new partition. `cleared` are the files that have looked like copies for so long
/// that they count as files of their own.
pub(super) fn survey(
    finder: &mut Finder,
    known: &[KnownLog<'_>],
    paths: &[PathBuf],
    next: u32,
    cleared: &HashSet<Inode>,
    is_first: bool,
) -> SurveyResult {
    finder.refresh();
    let (by_first, matched, is_matched, claimed, places, header_bytes, result) = Default::default();
    let mut survey =
        Survey { finder, known, by_first, matched, is_matched, claimed, places, is_first, header_bytes, result };
    for (log, file) in known.iter().flat_map(|log| log.history.files.iter().map(move |file| (log, file))) {
        file.identity.head.first().into_iter().for_each(|it| survey.by_first.entry(*it).or_default().push((log, file)));
    }
    let mut log_paths: Vec<_> = paths.iter().map(|path| survey.finder.log_path(path)).collect();
    inherit_headers(known, &mut log_paths);
    let all_paths = log_paths.iter().chain(known.iter().map(|log| &log.log_path));
    let logs: HashSet<_> = all_paths.map(|log_path| log_path.path.clone()).collect();
    let mut by_first = HashMap::<_, Vec<_>>::new();
    for (path, log_path) in paths.iter().zip(log_paths) {
        match survey.finder.active_file(&log_path) {
            Ok(None) => {}
            Ok(Some(found)) => {
                if let Some(first) = found.content.head.first() {
                    by_first.entry(*first).or_default().push(found.path.clone());
                }
                survey.is_matched.insert(found.inode());
                survey.matched.push((path, log_path, found));
            }
            Err(error) => {
                let is_rotated = certainty(&log_path.path, &logs) == Some(Certainty::Sure);
                survey.result.unreadable.push((path.clone(), error, is_rotated));
            }
        }
    }
    let places: Vec<_> = known.iter().map(|log| survey.locate(log, &by_first)).collect();
    let is_all_claimed = survey.claimed.is_superset(&survey.is_matched);
    for (log, places) in known.iter().zip(places) {
        let lacks_header =
            log.history.header.is_none() && places.iter().flatten().any(|it| it.content.header.is_some());
        let is_unsettled = log.history.start.is_none() || lacks_header || places.iter().any(Option::is_none);
        // An earlier file's place may be only a copy of its start.
        if !is_all_claimed || has_rotated(log, &places) || is_unsettled || places.len() > 1 {
            survey.continue_log(log, &places);
        }
    }
    survey.start_logs(&logs, next, cleared);
    survey.result
}

/// Gives the files that `path` finds the CSV header of the log that they belong to by name.
fn inherit_headers(known: &[KnownLog<'_>], log_paths: &mut [LogPath]) {
    let logs = known.iter().filter_map(|log| Some((log, log.history.header.as_ref()?)));
    let by_path: HashMap<_, _> = logs.clone().map(|(log, header)| (&log.log_path.path, header)).collect();
    let by_name: HashMap<_, _> = logs.map(|(log, header)| (name_of(&log.log_path.path), header)).collect();
    for log_path in log_paths.iter_mut().filter(|_| !by_path.is_empty()) {
        let origins = origins(name_of(&log_path.path));
        let in_folder = origins.iter().find_map(|(log, _)| by_path.get(&log_path.path.with_file_name(log)));
        let anywhere = || origins.iter().find_map(|(log, _)| by_name.get(log.as_str()));
        log_path.header = by_path.get(&log_path.path).or(in_folder).or_else(anywhere).map(|header| (*header).clone());
    }
}

/// Whether the log's name no longer leads to its last known file.
fn has_rotated(log: &KnownLog<'_>, places: &[Option<FileOnDisk>]) -> bool {
    places.last().and_then(Option::as_ref).is_none_or(|last| !log.log_path.leads_to(last))
}

/// How certain it is that a path was rotated from one of the logs in its folder or the one above.
fn certainty(path: &Path, logs: &HashSet<PathBuf>) -> Option<Certainty> {
    let folders = || folder_of(path).ancestors().take(2);
    let is_log = |(log, _): &(String, Certainty)| folders().any(|folder| logs.contains(&folder.join(log)));
    let all = origins(name_of(path)).into_iter().filter(is_log).map(|(_, certainty)| certainty);
    all.min_by_key(|certainty| *certainty != Certainty::Sure)
}

impl<'a> Survey<'a> {
    /// The known files that start as this one does.
    fn alike(&self, found: &FileOnDisk) -> Vec<(&'a KnownLog<'a>, &'a TrackedFile)> {
        let same_first = found.content.head.first().and_then(|first| self.by_first.get(first)).into_iter().flatten();
        same_first.filter(|(_, file)| found.content.starts_like(&file.identity.head)).copied().collect()
    }

    /// Whether it holds a known file or the start of one, under a name that rotation would give that.
    fn is_copy(&self, found: &FileOnDisk) -> bool {
        self.alike(found).into_iter().any(|(log, file)| {
            let seen = self.finder.last_seen(file);
            let is_related = log.log_path.may_rotate_to(found.name())
                || origins(found.name()).iter().any(|(origin, _)| origin == name_of(&seen));
            is_related
                && found.compare(&log.log_path, file) != Comparison::Other
                && self.holds_no_more(found, log, file)
        })
    }

    /// Tells a copy from a later file that only shares a banner with a known one.
    fn holds_no_more(&self, found: &FileOnDisk, log: &KnownLog<'_>, file: &TrackedFile) -> bool {
        if let Some(place) = self.places.get(&(log.number, file.serial)) {
            return found.is_start_of(place, &log.log_path);
        }
        let later = log.history.files.iter().filter(|it| it.serial > file.serial);
        let mut later = later.filter_map(|it| self.places.get(&(log.number, it.serial)));
        !later.any(|it| it.modified() < found.modified())
            && found.compare_thoroughly(&log.log_path, file) != Comparison::Other
    }

    fn is_unknown(&self, found: &FileOnDisk) -> bool {
        !found.content.head.is_empty() && !self.claimed.contains(&found.inode()) && !self.is_copy(found)
    }

    /// Finds each of a log's files. The newest goes first, so that it gets the file at the log's path.
    fn locate(&mut self, log: &KnownLog<'_>, matched: &HashMap<u64, Vec<PathBuf>>) -> Vec<Option<FileOnDisk>> {
        let mut places = Vec::new();
        for file in log.history.files.iter().rev() {
            if file.identity.skip_reason.is_some() {
                self.result.changes.extend((!file.is_open).then_some((log.number, FileChange::Forgotten(file.serial))));
                places.push(None);
                continue;
            }
            let (first, claimed) = (file.identity.head.first(), &self.claimed);
            let rivals = first.and_then(|first| self.by_first.get(first)).map_or(&[][..], Vec::as_slice);
            let is_free = |found: &FileOnDisk| {
                !claimed.contains(&found.inode())
                    && (found.has_inode_of(file) || !rivals.iter().any(|(_, rival)| found.is_surely(rival)))
            };
            let others = first.and_then(|first| matched.get(first)).map_or(&[][..], Vec::as_slice);
            let place = self.finder.locate(&log.log_path, log.history, file, others, is_free);
            let place = place.filter(|found| !found.content.head.is_empty());
            let mut change = |change| self.result.changes.push((log.number, change));
            match &place {
                Some(found) => {
                    self.claimed.insert(found.inode());
                    self.places.insert((log.number, file.serial), found.clone());
                    if !log.log_path.leads_to(found) && found.modified() > log.history.accounted {
                        change(FileChange::Accounted(found.modified()));
                    }
                    let identity = self.finder.identity(found, file.identity.header.as_ref());
                    if identity != file.identity {
                        change(FileChange::Seen(file.serial, identity));
                    }
                    if !file.is_open && found.content.length != file.length {
                        change(FileChange::Reopened(file.serial, found.content.length));
                    }
                }
                // Format 1 read a file that had two names twice.
                None if first.is_none()
                    || file.identity.inode.is_none()
                        && FileStamp::at(&log.log_path.path).is_some_and(|it| self.claimed.contains(&it.inode))
                        && log.log_path.path.is_symlink() =>
                {
                    change(FileChange::Forgotten(file.serial));
                }
                None if !file.is_open && !self.has_remains(log, file, others) => {
                    self.result.missing.push((log.number, file.serial));
                }
                None => {}
            }
            places.push(place);
        }
        places.reverse();
        places
    }

    /// Whether a partial copy of a file is left. If the file were forgotten, that copy would be taken for a new one.
    fn has_remains(&mut self, log: &KnownLog<'_>, file: &TrackedFile, matched: &[PathBuf]) -> bool {
        let folders = self.finder.folders(&log.log_path, std::iter::once(self.finder.last_seen(file)));
        let rotated = self.finder.rotated(&log.log_path, &folders, &[]);
        !matched.is_empty() || rotated.iter().any(|found| found.content.starts_like(&file.identity.head))
    }

    /// Makes a partition of each file that is left. Files with rotated names go last, as their log may take them.
    fn start_logs(&mut self, logs: &HashSet<PathBuf>, next: u32, cleared: &HashSet<Inode>) {
        let (mut matched, history) = (std::mem::take(&mut self.matched), FileHistory::default());
        let log_paths: HashSet<_> = self.known.iter().map(|log| &log.log_path.path).collect();
        matched.retain(|(_, log_path, _)| !log_paths.contains(&log_path.path));
        matched.sort_by_cached_key(|(_, log_path, _)| certainty(&log_path.path, logs) == Some(Certainty::Sure));
        // A file that starts like one which a log has only just got waits for the next survey.
        let added = self.result.changes.iter().filter_map(|(_, change)| match change {
            FileChange::Added(identity) => identity.head.first().copied(),
            _ => None,
        });
        let added: HashSet<_> = added.collect();
        matched.retain(|(.., found)| found.content.head.first().is_none_or(|first| !added.contains(first)));
        for (path, log_path, found) in matched {
            let inode = found.inode();
            let may_be_rotated = match certainty(&log_path.path, logs) {
                Some(Certainty::Possible) => !self.known.is_empty(),
                other => other.is_some(),
            };
            if self.result.logs.len() == MOST_NEW_LOGS {
                break;
            } else if self.claimed.contains(&inode)
                || self.is_copy(&found)
                || may_be_rotated && found.content.head.is_empty()
            {
                continue;
            }
            // It may be a copy whose original is about to be cut short or removed.
            if self.alike(&found).iter().any(|(log, file)| found.compare(&log.log_path, file) != Comparison::Other) {
                self.result.lookalikes.push(inode);
                if !cleared.contains(&inode) {
                    continue;
                }
            }
            let number = next + self.result.logs.len() as u32;
            self.result.logs.push(self.finder.patterns.name(path));
            self.continue_log(&KnownLog { number, log_path, history: &history }, &[]);
        }
    }
}
