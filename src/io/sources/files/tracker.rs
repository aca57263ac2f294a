//! When the leader surveys a source's files, and what it waits out between surveys.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::content::{Inode, Stamp};
use super::finder::Finder;
use super::survey::{Findings, Known, MOST_NEW_LOGS, survey};
use crate::base::error::{Error, Result};
use crate::base::log::{self, Event, Level};
use crate::engine::SourceState;
use crate::engine::input::{FileChange, FileIdentity};
use crate::io::sources::retries::own_log;

/// Files are looked at this often, unless that would take more than a twentieth of the time.
const LOOK_EVERY: Duration = Duration::from_millis(100);
const LEAST_REST: u32 = 20;
const LONGEST_REST: Duration = Duration::from_secs(2);
/// How long a file may be unreadable, as one is while it is being made, or be mistaken for a copy.
const GRACE: Duration = Duration::from_secs(2);
/// Among many logs, some may be in the midst of a rotation at any time.
const MOST_SURVEYS: usize = 8;
const FORGET_AFTER: Duration = Duration::from_secs(60);

/// Since when each of some things has been so, without a break.
struct Durations<K>(HashMap<K, Instant>);

impl<K: Hash + Eq> Durations<K> {
    fn keep(&mut self, keys: impl IntoIterator<Item = K>) {
        let old = std::mem::take(&mut self.0);
        for key in keys {
            let since = old.get(&key).copied().unwrap_or_else(Instant::now);
            self.0.insert(key, since);
        }
    }

    fn longer_than(&self, limit: Duration) -> impl Iterator<Item = &K> {
        self.0.iter().filter(move |(_, since)| since.elapsed() > limit).map(|(key, _)| key)
    }
}

pub(super) struct Tracker {
    due: Instant,
    /// Whether it has looked since the process started.
    has_looked: bool,
    missing: Durations<(u32, u64)>,
    unreadable: Durations<(PathBuf, Option<Stamp>)>,
    lookalikes: Durations<Inode>,
    warned: HashSet<Option<Stamp>>,
}

impl Tracker {
    pub fn new() -> Self {
        Self {
            due: Instant::now(),
            has_looked: false,
            missing: Durations(HashMap::new()),
            unreadable: Durations(HashMap::new()),
            lookalikes: Durations(HashMap::new()),
            warned: HashSet::new(),
        }
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.due
    }

    pub fn look(&mut self, finder: &mut Finder, source_state: &SourceState) -> Result<Findings> {
        let began = Instant::now();
        let paths = finder.patterns.find(false).map_err(Error::Failed)?;
        let findings = self.survey(finder, paths, source_state)?;
        if findings.logs.len() < MOST_NEW_LOGS {
            self.due = Instant::now() + (began.elapsed() * LEAST_REST).clamp(LOOK_EVERY, LONGEST_REST);
        }
        Ok(findings)
    }

    fn survey(&mut self, finder: &mut Finder, paths: Vec<PathBuf>, source_state: &SourceState) -> Result<Findings> {
        let (next, cleared) =
            (source_state.partitions.len() as u32, self.lookalikes.longer_than(GRACE).copied().collect());
        let is_first = !std::mem::replace(&mut self.has_looked, true);
        let once = |finder: &mut Finder, paths: &[PathBuf]| {
            let known = source_state.histories.iter().map(|(&number, history)| {
                let path = finder.patterns.path(own_log(&source_state.partitions[number as usize].log));
                Known { number, home: finder.home_of(&path, history), history }
            });
            let known: Vec<_> = known.collect();
            survey(finder, &known, paths, next, &cleared, is_first)
        };
        // A survey in the midst of a rotation can miss a file or see it twice, so news counts once two agree on it.
        // A copy of a file's start has its first record, so they must agree on the inode too.
        let said = |number: &u32, it: &FileIdentity| (*number, it.inode, it.head.first().copied());
        let news = |findings: &Findings| {
            let news = findings.changes.iter().filter_map(|(number, change)| match change {
                FileChange::Added(identity) if *number < next => Some(said(number, identity)),
                FileChange::Seen(serial, identity) => {
                    let known = source_state.histories.get(number)?.files.iter().find(|file| file.serial == *serial)?;
                    (known.identity.inode != identity.inode).then(|| said(number, identity))
                }
                _ => None,
            });
            news.collect::<Vec<_>>()
        };
        let mut findings = once(finder, &paths);
        for _ in 0..MOST_SURVEYS {
            if news(&findings).is_empty() {
                break;
            }
            let paths = finder.patterns.find(false).map_err(Error::Failed)?;
            let earlier = std::mem::replace(&mut findings, once(finder, &paths));
            if news(&earlier) == news(&findings) {
                break;
            }
        }
        self.lookalikes.keep(findings.lookalikes.iter().copied());
        self.missing.keep(findings.missing.iter().copied());
        let forgotten = self.missing.longer_than(FORGET_AFTER);
        findings.changes.extend(forgotten.map(|&(number, serial)| (number, FileChange::Forgotten(serial))));
        self.judge_unreadable(&mut findings, next == 0)?;
        Ok(findings)
    }

    /// A rotated file that cannot be read is no fault by itself: if it is needed, its reader says so.
    fn judge_unreadable(&mut self, findings: &mut Findings, is_new: bool) -> Result<()> {
        let unreadable: Vec<_> = findings.unreadable.drain(..).map(|it| (Stamp::at(&it.0), it)).collect();
        let still = |stamp: Option<Stamp>, path: &PathBuf| {
            // A plain file that keeps growing is not therefore about to become readable.
            let is_packed = path.extension().is_some_and(|it| it == "gz" || it == "zst" || it == "zstd");
            (path.clone(), stamp.filter(|_| is_packed))
        };
        self.unreadable.keep(unreadable.iter().map(|(stamp, (path, ..))| still(*stamp, path)));
        let lasting: HashSet<_> = self.unreadable.longer_than(GRACE).collect();
        let warned = std::mem::take(&mut self.warned);
        for (stamp, (path, error, is_rotated)) in unreadable {
            let is_lasting = lasting.contains(&still(stamp, &path));
            if !is_rotated && (is_lasting || is_new && findings.logs.is_empty()) {
                return Err(if is_new { Error::Usage(error.to_string()) } else { error.into() });
            } else if is_lasting && self.warned.insert(stamp) && !warned.contains(&stamp) {
                let message = format_args!(
                    "{error}; it is named like a rotated file, so the run stops only if it may hold unread records"
                );
                log::limited(Level::Warning, Event::named("file_unreadable"), message);
            }
        }
        Ok(())
    }
}
