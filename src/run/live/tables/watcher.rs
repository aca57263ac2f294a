//! Decides when a change to a table's files takes effect.
//!
//! Appended lines take effect at once. Any other change waits until it is complete, because a file that is half written
//! lacks rows that are about to come back.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::contents::TableContents;
use super::writers::{WriteMonitor, WriteState};
use crate::base::clock::now;
use crate::base::error::{Error, Result};
use crate::base::log::{self, Level, LogEvent};
use crate::engine::input::{Extractor, FileDigest};
use crate::io::sources::FileStamp;
use crate::plan::Source;

/// A change is complete once nothing has followed for this long; twice that if a file is empty or ends within a line.
const QUIET: Duration = Duration::from_secs(2);
/// A change that never comes to rest counts as complete after this long. The longer time applies while a writer has the
/// file open.
const LONGEST_CHANGE: [Duration; 2] = [Duration::from_secs(60), Duration::from_secs(300)];
/// Events wait this long for a change, so that they see it. After that they go on with the old rows.
const LONGEST_HOLD: Duration = Duration::from_secs(5);
/// Reading files that keep changing takes at most about a tenth of the time.
const PAUSE_FACTOR: u32 = 10;

/// Each file with its stamp and the time of its inode's last change, in microseconds.
type Stamps = Vec<(PathBuf, Option<(FileStamp, i64)>)>;

pub(super) struct TableWatcher {
    writers: WriteMonitor,
    /// When the files may next be read, unless a change is complete.
    due: Instant,
    stamps: Option<Stamps>,
    /// The stamps that the files had when they last took effect whole.
    applied: Stamps,
    change: Option<Change>,
    /// Why the last complete change could not take effect.
    pub fault: Option<String>,
}

struct Change {
    began: Instant,
    /// When any of it last took effect, and when the files last changed.
    waits_since: Instant,
    last: Instant,
    /// Whether the files have been read since then.
    is_read: bool,
}

fn stamps(paths: &[PathBuf]) -> Stamps {
    let stamp =
        |it: std::fs::Metadata| (FileStamp::of(&it), it.ctime().saturating_mul(1_000_000) + it.ctime_nsec() / 1000);
    paths.iter().map(|path| (path.clone(), path.metadata().ok().map(stamp))).collect()
}

/// Whether it is empty, or its last line has no end.
fn looks_cut(path: &Path) -> bool {
    let last = |file: File| {
        let mut last = [0; 2];
        file.read_exact_at(&mut last, file.metadata().ok()?.len().checked_sub(2)?).ok().map(|()| last)
    };
    // The second form is that of UTF-16.
    !matches!(File::open(path).ok().and_then(last), Some([_, b'\n' | b'\r'] | [b'\n' | b'\r', 0]))
}

impl TableWatcher {
    pub fn new() -> Self {
        let (writers, stamps, applied, change, fault) = Default::default();
        Self { writers, due: Instant::now(), stamps, applied, change, fault }
    }

    pub fn holds_events(&self) -> bool {
        self.change.as_ref().is_some_and(|change| change.began.elapsed() < LONGEST_HOLD)
    }

    fn note_changes(&mut self, paths: &[PathBuf]) {
        let (stamps, mut last) = (stamps(paths), Instant::now());
        if self.stamps.as_ref() != Some(&stamps) {
            self.writers.watch(paths);
            if self.stamps.is_none() {
                let changed = stamps.iter().filter_map(|(_, it)| it.map(|(_, changed)| changed)).max().unwrap_or(0);
                let age = Duration::from_micros(now().saturating_sub(changed).try_into().unwrap_or(0));
                last = last.checked_sub(age.min(QUIET * 2)).unwrap_or(last);
            }
            let (began, waits_since) =
                self.change.as_ref().map_or((Instant::now(), last), |it| (it.began, it.waits_since));
            (self.stamps, self.change) = (Some(stamps), Some(Change { began, waits_since, last, is_read: false }));
        }
        self.writers.update();
    }

    fn is_complete(&self, change: &Change, paths: &[PathBuf], is_first: bool) -> bool {
        let stamps = self.stamps.as_deref().unwrap_or_default();
        let changed = stamps.iter().filter(|stamp| !self.applied.contains(stamp));
        let writings: Vec<_> = changed.map(|(path, _)| self.writers.of(path)).collect();
        let is_open = writings.contains(&Some(WriteState::Open));
        let is_renamed = !writings.is_empty() && writings.iter().all(|it| *it == Some(WriteState::Renamed));
        let quiet = change.last.elapsed();
        let is_quiet = quiet >= QUIET * 2 || quiet >= QUIET && (is_first || !paths.iter().any(|path| looks_cut(path)));
        is_renamed && self.applied.iter().all(|(path, _)| paths.contains(path))
            || is_quiet && !is_open
            || change.waits_since.elapsed() >= LONGEST_CHANGE[usize::from(is_open)]
    }

    /// The contents that are to take effect now, if any. `digests` are those of the contents in effect, if they are
    /// known.
    pub fn look(
        &mut self,
        source: &Source,
        extractor: &Extractor,
        digests: Option<&[FileDigest]>,
    ) -> Result<Option<TableContents>> {
        let paths = source.patterns.find(false).map_err(Error::Failed)?;
        self.note_changes(&paths);
        let Some(change) = &self.change else { return Ok(None) };
        let is_first = digests.is_some_and(<[_]>::is_empty);
        let is_complete = self.is_complete(change, &paths, is_first);
        if !is_complete && (change.is_read || Instant::now() < self.due) {
            return Ok(None);
        }
        let began = Instant::now();
        let contents = match source.patterns.is_complete(&paths) {
            true => TableContents::read(source, extractor, &paths).map_err(|error| error.to_string()),
            false => Err(source.patterns.find(true).err().unwrap_or_default()),
        };
        let (after, cut): (_, Vec<_>) = (stamps(&paths), paths.iter().map(|path| looks_cut(path)).collect());
        self.due = Instant::now() + began.elapsed() * PAUSE_FACTOR;
        let before = self.stamps.clone().unwrap_or_default();
        self.change.iter_mut().for_each(|change| change.is_read = true);
        match contents {
            Ok(contents) if is_complete && after == before => {
                (self.change, self.applied, self.fault) = (None, after, None);
                Ok(Some(contents))
            }
            Ok(mut contents) => {
                let Some(digests) = digests.filter(|digests| contents.extends(digests)) else { return Ok(None) };
                let unfinished = (0..paths.len()).filter(|file| cut[*file] || after[*file] != before[*file]);
                if unfinished.filter(|file| contents.drop_last(*file, digests)).count() == 0 && after == before {
                    (self.change, self.applied, self.fault) = (None, after, None);
                }
                self.change.iter_mut().for_each(|change| change.waits_since = Instant::now());
                Ok(Some(contents))
            }
            Err(fault) if is_complete && after == before && is_first => Err(Error::Failed(fault)),
            Err(fault) if is_complete && after == before => {
                let event = LogEvent { source: Some(&source.name), ..LogEvent::named("table_unreadable") };
                let message = format_args!("{fault}\n  `{}` keeps its rows until then.", source.name);
                log::limited(Level::Warning, event, message);
                (self.change, self.fault) = (None, Some(fault));
                Ok(None)
            }
            Err(_) => Ok(None),
        }
    }
}
