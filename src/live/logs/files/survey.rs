//! The leader's look at a source's files: where the known ones are now, which continue a log, and which start one.
//!
//! The outcome goes into a manifest. A file is never taken for new while it could be a known one or a copy of one.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use corrflow_connectors::FileError;

use super::content::{Fit, Inode, Stamp};
use super::finder::{Finder, Found, Home, name_of};
use super::names::{Likeness, are_of_one_series, origins};
use crate::input::{FileChange, Start, Tracked, Trail};
use crate::pipeline::folder_of;

/// So that a manifest stays far below the size of a Kafka record.
pub(super) const MOST_NEW_LOGS: usize = 400;

/// A partition that follows files.
pub(super) struct Known<'a> {
    pub number: u32,
    pub home: Home,
    pub trail: &'a Trail,
}

#[derive(Default)]
pub(super) struct Findings {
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
    known: &'a [Known<'a>],
    /// The known files, by the hash of their first record.
    by_first: HashMap<u64, Vec<(&'a Known<'a>, &'a Tracked)>>,
    /// What `path` finds, with its names as they were matched.
    matched: Vec<(&'a Path, Home, Found)>,
    is_matched: HashSet<Inode>,
    /// The files that are accounted for.
    claimed: HashSet<Inode>,
    findings: Findings,
}

/// `next` is the number of the next new partition. The `cleared` lookalikes have been so for long enough to be files of
/// their own.
pub(super) fn survey(
    finder: &mut Finder,
    known: &[Known<'_>],
    paths: &[PathBuf],
    next: u32,
    cleared: &HashSet<Inode>,
) -> Findings {
    finder.refresh();
    let (by_first, matched, is_matched, claimed, findings) = Default::default();
    let mut survey = Survey { finder, known, by_first, matched, is_matched, claimed, findings };
    for (log, file) in known.iter().flat_map(|log| log.trail.files.iter().map(move |file| (log, file))) {
        file.identity.head.first().into_iter().for_each(|it| survey.by_first.entry(*it).or_default().push((log, file)));
    }
    let homes: Vec<_> = paths.iter().map(|path| survey.finder.home(path)).collect();
    let all_homes = homes.iter().chain(known.iter().map(|log| &log.home));
    let logs: HashSet<_> = all_homes.map(|home| home.path.clone()).collect();
    let mut by_first = HashMap::<_, Vec<_>>::new();
    for (path, home) in paths.iter().zip(homes) {
        match survey.finder.at_home(&home) {
            Ok(None) => {}
            Ok(Some(found)) => {
                found
                    .content
                    .head
                    .first()
                    .into_iter()
                    .for_each(|it| by_first.entry(*it).or_default().push(found.path.clone()));
                survey.is_matched.insert(found.content.stamp.inode);
                survey.matched.push((path, home, found));
            }
            Err(error) => {
                let is_rotated = likeness(&home.path, &logs) == Some(Likeness::Sure);
                survey.findings.unreadable.push((path.clone(), error, is_rotated));
            }
        }
    }
    let places: Vec<_> = known.iter().map(|log| survey.locate(log, &by_first)).collect();
    let is_all_claimed = survey.claimed.is_superset(&survey.is_matched);
    for (log, places) in known.iter().zip(places) {
        if !is_all_claimed || has_rotated(log, &places) || log.trail.start.is_none() {
            survey.continue_log(log, &places);
        }
    }
    survey.start_logs(&logs, next, cleared);
    survey.findings
}

/// Whether the log's name no longer leads to its last known file.
fn has_rotated(log: &Known<'_>, places: &[Option<Found>]) -> bool {
    places.last().and_then(Option::as_ref).is_none_or(|last| Some(&last.path) != log.home.target.as_ref())
}

/// How much a path looks rotated from one of the logs in its folder or the one above.
fn likeness(path: &Path, logs: &HashSet<PathBuf>) -> Option<Likeness> {
    let folders = || folder_of(path).ancestors().take(2);
    let is_log = |(log, _): &(String, Likeness)| folders().any(|folder| logs.contains(&folder.join(log)));
    let all = origins(name_of(path)).into_iter().filter(is_log).map(|(_, likeness)| likeness);
    all.min_by_key(|likeness| *likeness != Likeness::Sure)
}

impl<'a> Survey<'a> {
    /// The known files that start as this one does.
    fn alike(&self, found: &Found) -> Vec<(&'a Known<'a>, &'a Tracked)> {
        let same_first = found.content.head.first().and_then(|first| self.by_first.get(first)).into_iter().flatten();
        same_first.filter(|(_, file)| found.content.starts_like(&file.identity.head)).copied().collect()
    }

    /// Whether it holds a known file or the start of one, under a name that rotation would give that.
    fn is_copy(&self, found: &Found) -> bool {
        self.alike(found).into_iter().any(|(log, file)| {
            let seen = self.finder.last_seen(file);
            let is_related = log.home.may_rotate_to(found.name())
                || origins(found.name()).iter().any(|(origin, _)| origin == name_of(&seen));
            is_related && found.fit(&log.home, file) != Fit::Other
        })
    }

    fn is_unknown(&self, found: &Found) -> bool {
        !found.content.head.is_empty() && !self.claimed.contains(&found.content.stamp.inode) && !self.is_copy(found)
    }

    /// Where each of a log's files is. The newest has the first claim on the log's name.
    fn locate(&mut self, log: &Known<'_>, matched: &HashMap<u64, Vec<PathBuf>>) -> Vec<Option<Found>> {
        let mut places = Vec::new();
        for file in log.trail.files.iter().rev() {
            let (first, claimed) = (file.identity.head.first(), &self.claimed);
            let rivals = first.and_then(|first| self.by_first.get(first)).map_or(&[][..], Vec::as_slice);
            let is_free = |found: &Found| {
                let is_at = |it: &Tracked| it.identity.inode == Some(found.content.stamp.inode.1);
                let owns = |(_, it): &(_, &Tracked)| is_at(it) && found.content.starts_like(&it.identity.head);
                !claimed.contains(&found.content.stamp.inode) && (is_at(file) || !rivals.iter().any(owns))
            };
            let others = first.and_then(|first| matched.get(first)).map_or(&[][..], Vec::as_slice);
            let place = self.finder.locate(&log.home, log.trail, file, others, is_free);
            let place = place.filter(|found| !found.content.head.is_empty());
            let mut change = |change| self.findings.changes.push((log.number, change));
            match &place {
                Some(found) => {
                    self.claimed.insert(found.content.stamp.inode);
                    let identity = self.finder.identity(found);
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
                        && Stamp::at(&log.home.path).is_some_and(|it| self.claimed.contains(&it.inode))
                        && log.home.path.is_symlink() =>
                {
                    change(FileChange::Forgotten(file.serial));
                }
                None if !file.is_open && !self.has_remains(log, file, others) => {
                    self.findings.missing.push((log.number, file.serial));
                }
                None => {}
            }
            places.push(place);
        }
        places.reverse();
        places
    }

    /// Whether a copy of the start of a file is left, which would be taken for a new file if that were forgotten.
    fn has_remains(&mut self, log: &Known<'_>, file: &Tracked, matched: &[PathBuf]) -> bool {
        let folders = self.finder.folders(&log.home, std::iter::once(self.finder.last_seen(file)));
        let rotated = self.finder.rotated(&log.home, &folders, &[]);
        !matched.is_empty() || rotated.iter().any(|(found, _)| found.content.starts_like(&file.identity.head))
    }

    /// Adds the files that have had the log's name since its last known one, in order.
    fn continue_log(&mut self, log: &Known<'_>, places: &[Option<Found>]) {
        let at_home = self.finder.at_home(&log.home).ok().flatten();
        let (last, has_rotated) = (places.last().and_then(Option::as_ref), has_rotated(log, places));
        let folders = self.finder.folders(&log.home, places.iter().flatten().map(|found| found.path.clone()));
        let mut rotated = self.finder.rotated(&log.home, &folders, &[]);
        let is_of_series = |found: &Found| {
            let is_like =
                |it: &Found| it.path.parent() == found.path.parent() && are_of_one_series(it.name(), found.name());
            places.iter().flatten().filter(|it| Some(&it.path) != log.home.target.as_ref()).any(is_like)
        };
        rotated.retain(|(found, likeness)| *likeness == Likeness::Sure || is_of_series(found));
        let start = log.trail.start.clone().unwrap_or_else(|| {
            let start = match last.filter(|_| has_rotated) {
                // It was rotated while format 1 was being upgraded.
                Some(last) => Start { modified: last.content.stamp.modified, rotated: Vec::new() },
                None => start_of(at_home.as_ref(), &rotated),
            };
            self.findings.changes.push((log.number, FileChange::Started(start.clone())));
            start
        });
        let is_wanted = |found: &Found| {
            let is_later = found.content.stamp.modified > start.modified && found.content.head != start.rotated;
            self.is_matched.contains(&found.content.stamp.inode) || has_rotated && is_later
        };
        let mut files: Vec<_> = rotated.into_iter().map(|(found, _)| found).collect();
        files.retain(|found| is_wanted(found) && self.is_unknown(found));
        // Within one tick of the file system's clock, a higher number is older and a later date is newer.
        files.sort_by_cached_key(|found| (found.content.stamp.modified, age_by_name(found.name())));
        // A file that is being written anew with its old records is its reader's to wait for.
        let is_awaited = |found: &Found| {
            let mut unplaced = log.trail.files.iter().zip(places).filter(|(it, place)| it.is_open && place.is_none());
            unplaced.any(|(file, _)| found.content.starts_like(&file.identity.head))
        };
        files.extend(at_home.filter(|found| self.is_unknown(found) && !is_awaited(found)));
        for (index, found) in files.iter().enumerate() {
            let worth = |index: usize, it: &Found| (Some(&it.path) == log.home.target.as_ref(), it.fullness(), index);
            let is_better = |(other, it): (usize, &Found)| {
                it.content.starts_like(&found.content.head) && worth(other, it) > worth(index, found)
            };
            if self.claimed.insert(found.content.stamp.inode) && !files.iter().enumerate().any(is_better) {
                self.findings.changes.push((log.number, FileChange::Added(self.finder.identity(found))));
            }
        }
    }

    /// Makes a partition of each file that is left. Those named as rotated go last, as their log may take them.
    fn start_logs(&mut self, logs: &HashSet<PathBuf>, next: u32, cleared: &HashSet<Inode>) {
        let (mut matched, trail) = (std::mem::take(&mut self.matched), Trail::default());
        let homes: HashSet<_> = self.known.iter().map(|log| &log.home.path).collect();
        matched.retain(|(_, home, _)| !homes.contains(&home.path));
        matched.sort_by_cached_key(|(_, home, _)| likeness(&home.path, logs) == Some(Likeness::Sure));
        // What starts like a file that a known log has only just got is judged in the next survey.
        let added = self.findings.changes.iter().filter_map(|(_, change)| match change {
            FileChange::Added(identity) => identity.head.first().copied(),
            _ => None,
        });
        let added: HashSet<_> = added.collect();
        matched.retain(|(.., found)| found.content.head.first().is_none_or(|first| !added.contains(first)));
        for (path, home, found) in matched {
            let inode = found.content.stamp.inode;
            let may_be_rotated = match likeness(&home.path, logs) {
                Some(Likeness::Possible) => !self.known.is_empty(),
                other => other.is_some(),
            };
            if self.findings.logs.len() == MOST_NEW_LOGS {
                break;
            } else if self.claimed.contains(&inode)
                || self.is_copy(&found)
                || may_be_rotated && found.content.head.is_empty()
            {
                continue;
            }
            // It may be a copy whose original is about to be cut short or removed.
            if self.alike(&found).iter().any(|(log, file)| found.fit(&log.home, file) != Fit::Other) {
                self.findings.lookalikes.push(inode);
                if !cleared.contains(&inode) {
                    continue;
                }
            }
            let number = next + self.findings.logs.len() as u32;
            self.findings.logs.push(self.finder.patterns.name(path));
            self.continue_log(&Known { number, home, trail: &trail }, &[]);
        }
    }
}

fn start_of(at_home: Option<&Found>, rotated: &[(Found, Likeness)]) -> Start {
    let newest = rotated.iter().map(|(found, _)| found).max_by_key(|found| found.content.stamp.modified);
    let modified = at_home.into_iter().chain(newest).map(|found| found.content.stamp.modified).max();
    Start { modified: modified.unwrap_or(0), rotated: newest.map(|it| it.content.head.clone()).unwrap_or_default() }
}

/// Orders the names of one series, the oldest first.
fn age_by_name(name: &str) -> i128 {
    const LEAST_DATE: i128 = 10_000_000;
    let mut numbers = name.rsplit(|it: char| !it.is_ascii_digit()).filter(|digits| !digits.is_empty());
    let number = numbers.next().and_then(|digits| digits.parse().ok()).unwrap_or(0);
    if number < LEAST_DATE { -number } else { number }
}
