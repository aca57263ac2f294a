//! Decides when the leader surveys a source's files, and remembers across surveys what may only be passing.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use corrflow_connectors::has_compressed_name;

use super::content::{FileStamp, Inode};
use super::finder::Finder;
use super::survey::{KnownLog, MOST_NEW_LOGS, SurveyResult, survey};
use crate::base::error::{Error, Result};
use crate::base::log;
use crate::engine::SourceState;
use crate::engine::input::{FileChange, FileIdentity};
use crate::io::sources::log_names::own_log;

/// Files are looked at this often, unless that would take more than a twentieth of the time.
const LOOK_EVERY: Duration = Duration::from_millis(100);
const PAUSE_FACTOR: u32 = 20;
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How long a file may be unreadable, as one is while it is being made, or be mistaken for a copy.
const GRACE: Duration = Duration::from_secs(2);
/// Among many logs, some may be in the midst of a rotation at any time.
const MOST_SURVEYS: usize = 8;
const FORGET_AFTER: Duration = Duration::from_secs(60);

/// Since when each key has been present in every survey.
#[derive(Default)]
struct Since<K>(HashMap<K, Instant>);

impl<K: Hash + Eq> Since<K> {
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

#[derive(Default)]
pub(super) struct Tracker {
    due: Option<Instant>,
    /// Whether it has looked since the process started.
    has_looked: bool,
    missing: Since<(u32, u64)>,
    unreadable: Since<(PathBuf, Option<FileStamp>)>,
    lookalikes: Since<Inode>,
    warned: HashSet<Option<FileStamp>>,
}

impl Tracker {
    pub fn is_due(&self) -> bool {
        self.due.is_none_or(|due| Instant::now() >= due)
    }

    pub fn look(&mut self, finder: &mut Finder, source_state: &SourceState) -> Result<SurveyResult> {
        let began = Instant::now();
        let paths = finder.patterns.find(false).map_err(Error::Failed)?;
        let result = self.survey(finder, paths, source_state)?;
        if result.logs.len() < MOST_NEW_LOGS {
            self.due = Some(Instant::now() + (began.elapsed() * PAUSE_FACTOR).clamp(LOOK_EVERY, LONGEST_PAUSE));
        }
        Ok(result)
    }

    fn survey(&mut self, finder: &mut Finder, paths: Vec<PathBuf>, source_state: &SourceState) -> Result<SurveyResult> {
        let (next, cleared) =
            (source_state.partitions.len() as u32, self.lookalikes.longer_than(GRACE).copied().collect());
        let is_first = !std::mem::replace(&mut self.has_looked, true);
        let once = |finder: &mut Finder, paths: &[PathBuf]| {
            let known = source_state.histories.iter().map(|(&number, history)| {
                let path = finder.patterns.path(own_log(&source_state.partitions[number as usize].log));
                KnownLog { number, log_path: finder.log_path_of(&path, history), history }
            });
            let known: Vec<_> = known.collect();
            survey(finder, &known, paths, next, &cleared, is_first)
        };
        // A survey in the middle of a rotation can miss a file or see it twice, so a change counts once two surveys
        // agree on it. A partial copy has the same first record as its original, so they must agree on the inode too.
        let said = |number: &u32, it: &FileIdentity| (*number, it.inode, it.head.first().copied());
        let news = |result: &SurveyResult| {
            let news = result.changes.iter().filter_map(|(number, change)| match change {
                FileChange::Added(identity) if *number < next => Some(said(number, identity)),
                FileChange::Seen(serial, identity) => {
                    let known = source_state.histories.get(number)?.files.iter().find(|file| file.serial == *serial)?;
                    (known.identity.inode != identity.inode).then(|| said(number, identity))
                }
                _ => None,
            });
            news.collect::<Vec<_>>()
        };
        let mut result = once(finder, &paths);
        for _ in 0..MOST_SURVEYS {
            if news(&result).is_empty() {
                break;
            }
            let paths = finder.patterns.find(false).map_err(Error::Failed)?;
            let earlier = std::mem::replace(&mut result, once(finder, &paths));
            if news(&earlier) == news(&result) {
                break;
            }
        }
        self.lookalikes.keep(result.lookalikes.iter().copied());
        self.missing.keep(result.missing.iter().copied());
        let forgotten = self.missing.longer_than(FORGET_AFTER);
        result.changes.extend(forgotten.map(|&(number, serial)| (number, FileChange::Forgotten(serial))));
        self.judge_unreadable(&mut result, next == 0)?;
        Ok(result)
    }

    /// A rotated file that cannot be read is no fault by itself: if it is needed, its reader says so.
    fn judge_unreadable(&mut self, result: &mut SurveyResult, is_new: bool) -> Result<()> {
        let unreadable: Vec<_> = result.unreadable.drain(..).map(|it| (FileStamp::at(&it.0), it)).collect();
        let still = |stamp: Option<FileStamp>, path: &PathBuf| {
            // A compressed file that grows is still being written, so its wait starts again. That does not hold for a
            // plain file.
            (path.clone(), stamp.filter(|_| has_compressed_name(path)))
        };
        self.unreadable.keep(unreadable.iter().map(|(stamp, (path, ..))| still(*stamp, path)));
        let lasting: HashSet<_> = self.unreadable.longer_than(GRACE).collect();
        let warned = std::mem::take(&mut self.warned);
        for (stamp, (path, error, is_rotated)) in unreadable {
            let is_lasting = lasting.contains(&still(stamp, &path));
            if !is_rotated && (is_lasting || is_new && result.logs.is_empty()) {
                return Err(if is_new { Error::Usage(error.to_string()) } else { error.into() });
            } else if is_lasting && self.warned.insert(stamp) && !warned.contains(&stamp) {
                let message = format_args!(
                    "{error}; it is named like a rotated file, so the run stops only if it may hold unread records"
                );
                log::warning("file_unreadable", message);
            }
        }
        Ok(())
    }
}
