//! Reads the current file of one log, finds it again when it is moved, and says when it can be closed.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use corrflow_connectors::{Chunk, FileError, FileReader};

use super::content::{Comparison, FileStamp, open_at_bookmark};
use super::finder::{FileOnDisk, Finder};
use super::names::{differ_in_date, numbers};
use crate::base::error::Result;
use crate::base::log;
use crate::base::paths::name_of;
use crate::engine::input::{
    Block, Bookmark, Extractor, FileChange, FileHistory, Raw, SkipReason, TrackedFile, record_hash,
};
use crate::io::sources::{DataLoss, LossReason, Polled, ReadProgress};

/// How long a file that was rotated or deleted is given to finish its last line.
const QUIET: Duration = Duration::from_secs(2);
/// How long a missing file is searched for, since it may be in the middle of a move. The longer time applies if the run
/// would have to stop.
const SEARCH_TIMEOUTS: [Duration; 2] = [Duration::from_millis(700), Duration::from_secs(5)];
/// How often it is searched for. The longer time applies if it could not be read, as each try may decompress it again.
const SEEK_EVERY: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(1)];

/// With `copytruncate`, a busy log can get this much between the copy and the truncation. No reader can have it.
const WRITTEN_MEANWHILE: u64 = 256 << 10;

#[derive(Default)]
pub(crate) struct Follower {
    /// The log's name as the manifests have it, and as a path.
    name: String,
    path: PathBuf,
    /// Alias files are edited by hand, so their last line may never get an end. Reading an alias twice does no harm.
    is_aliases: bool,
    history: FileHistory,
    pub(super) progress: ReadProgress,
    /// The notes on how its files are read that have been logged already.
    notes: Vec<String>,
    /// In recovery: where the records end that the next tick needs.
    bound: Option<u64>,
    current: Option<CurrentFile>,
}

/// The reading of one file, from when it becomes current until it is closed.
#[derive(Default)]
struct CurrentFile {
    /// Its bookmark is after the records that were polled.
    file: TrackedFile,
    reader: Option<FileReader>,
    has_opened: bool,
    first_size: Option<u64>,
    /// How many bytes were known to follow those that were polled.
    unread: u64,
    /// Its stamp when it was last read to its end, and since when that stamp is unchanged.
    end: Option<(FileStamp, Instant)>,
    /// Since when an unfinished last line has kept the next file waiting.
    in_the_way: Option<Instant>,
    /// When a later file of its series was last looked for.
    series_seen: Option<Instant>,
    /// Since when it has been unreadable.
    blocked: Option<Instant>,
    has_warned: bool,
    /// When it was first and last searched for in vain.
    sought: Option<(Instant, Instant)>,
    error: Option<FileError>,
    failed_at: Option<FileStamp>,
    closing: Option<FileChange>,
}

/// The bookmark after one of a file's records.
pub(crate) fn bookmark_after(block: &Block, index: usize, has_more: bool) -> Bookmark {
    let last = match &block.raw {
        Raw::File(chunk, spans) if block.records()[index].invalid.is_none() => {
            let (position, text) = chunk.landmark(spans[index]);
            Some((position, record_hash(text)))
        }
        _ => None,
    };
    Bookmark { position: block.position_after(index), last, has_more }
}

impl Follower {
    pub(super) fn new(name: String, path: PathBuf, is_aliases: bool) -> Self {
        let progress = ReadProgress { behind: true, ..ReadProgress::default() };
        Self { name, path, is_aliases, progress, ..Self::default() }
    }

    /// Takes the history as the last manifest left it. Returns true if reading starts again at the current file's
    /// bookmark.
    pub fn follow(&mut self, history: &FileHistory, rewinds: bool) -> bool {
        self.history.clone_from(history);
        self.progress.behind |= history.files.iter().filter(|file| file.is_open).count() > 1;
        match (&mut self.current, history.current()) {
            (None, None) => return false,
            (Some(current), Some(file)) if current.file.serial == file.serial && !rewinds => {
                current.file.identity.clone_from(&file.identity);
                return false;
            }
            _ => self.restart(),
        }
        true
    }

    pub(super) fn restart(&mut self) {
        self.current = self.history.current().map(|file| CurrentFile { file: file.clone(), ..CurrentFile::default() });
        self.progress.behind = true;
    }

    /// Recovery reads no further than the run had, even if a line that lacked its end then has been continued.
    pub fn read_until(&mut self, position: Option<u64>) {
        self.bound = position;
    }

    pub(super) fn is_recovering(&self) -> bool {
        self.bound.is_some()
    }

    /// Whether more than was polled is known to follow.
    pub fn has_more(&self) -> bool {
        self.current.as_ref().is_some_and(|current| current.file.bookmark.has_more)
    }

    /// The change to make once all that was polled has been taken.
    pub fn closing(&self) -> Option<&FileChange> {
        self.current.as_ref()?.closing.as_ref()
    }

    pub(super) fn note_caught_up(&mut self, at: Instant) {
        self.progress = ReadProgress { caught_up_at: Some(at), ..ReadProgress::default() };
    }

    pub(super) fn poll(&mut self, finder: &mut Finder, extractor: &Extractor, max_bytes: usize) -> Result<Polled> {
        let now = Instant::now();
        let Some(mut current) = self.current.take() else {
            self.note_caught_up(now);
            return Ok(Polled::Nothing);
        };
        if current.file.identity.skip_reason.is_some() {
            (self.progress.behind, self.progress.backlog) = (true, 0);
            let polled = self.report_skip_reason(&mut current, finder);
            self.current = Some(current);
            return Ok(polled);
        }
        let has_next = self.history.files.iter().any(|file| file.is_open && file.serial != current.file.serial);
        let polled = match self.read(&mut current, finder, has_next, max_bytes) {
            Ok(Some(chunk)) => {
                let (block, unread) = (extractor.chunk(chunk), current.reader.as_ref().map_or(0, FileReader::unread));
                self.log_notes(current.reader.iter().flat_map(FileReader::notes));
                let last = block.records().len().checked_sub(1);
                current.file.bookmark =
                    last.map_or(current.file.bookmark, |last| bookmark_after(&block, last, unread > 0));
                (self.progress.behind, self.progress.backlog, current.unread) = (true, unread, unread);
                Ok(Polled::Records(block))
            }
            Ok(None) if current.reader.is_none() && current.closing.is_none() => {
                (self.progress.behind, self.progress.backlog) = (true, 0);
                self.give_up(&mut current, finder, has_next)
            }
            Ok(None) => {
                self.note_caught_up(now);
                self.progress.behind = has_next && self.bound.is_none();
                Ok(Polled::Nothing)
            }
            Err(error) => Err(error.into()),
        };
        self.current = Some(current);
        polled
    }

    fn log_notes(&mut self, notes: impl Iterator<Item = String>) {
        for note in notes {
            if !self.notes.contains(&note) {
                log::info("file_note", format_args!("{:?}: {note}", self.path));
                self.notes.push(note);
            }
        }
    }

    fn read(
        &self,
        current: &mut CurrentFile,
        finder: &mut Finder,
        has_next: bool,
        max_bytes: usize,
    ) -> Result<Option<Chunk>, FileError> {
        // A file of format 1 waits for its head to be in a manifest.
        if current.closing.is_some() || current.file.identity.head.is_empty() && self.bound.is_none() {
            return Ok(None);
        }
        let rest = SEEK_EVERY[usize::from(current.error.is_some())];
        if current.reader.is_none() && current.sought.is_none_or(|(_, last)| last.elapsed() >= rest) {
            self.seek(current, finder);
        }
        let Some(reader) = &mut current.reader else { return Ok(None) };
        let metadata = reader.metadata()?;
        let (stamp, is_deleted) = (FileStamp::of(&metadata), metadata.nlink() == 0);
        let quiet = current.end.filter(|(end, _)| *end == stamp && self.bound.is_none()).map(|(_, it)| it.elapsed());
        // A file that grew while it was read is being written by a program, which will finish the line.
        let is_as_saved = *current.first_size.get_or_insert(stamp.size) == stamp.size;
        let is_left = has_next || is_deleted || self.is_aliases && is_as_saved;
        let mut is_superseded = || {
            let is_due = current.series_seen.is_none_or(|at| at.elapsed() >= SEEK_EVERY[1]);
            current.series_seen = if is_due { Some(Instant::now()) } else { current.series_seen };
            is_due && self.is_superseded(finder, stamp, reader.is_unfinished_whole())
        };
        let finish = reader.unfinished().filter(|_| quiet >= Some(QUIET) && (is_left || is_superseded()));
        if quiet.is_none() || finish.is_some() {
            reader.end_at(self.bound.or(finish));
            match reader.next_chunk(max_bytes) {
                Ok(Some(chunk)) => {
                    (current.end, current.sought, current.error) = (None, None, None);
                    return Ok(Some(chunk));
                }
                Ok(None) if self.bound.is_some() => return Ok(None),
                Ok(None) => (current.end, current.sought, current.error) = (Some((stamp, Instant::now())), None, None),
                Err(FileError::Truncated { .. }) => {
                    current.reader = None;
                    return Ok(None);
                }
                // It may still be being written.
                Err(error) if reader.is_compressed() => {
                    let is_growing = current.failed_at.replace(stamp) != Some(stamp);
                    let first = current.sought.filter(|_| !is_growing).map_or_else(Instant::now, |(first, _)| first);
                    (current.reader, current.error, current.sought) =
                        (None, Some(error), Some((first, Instant::now())));
                    return Ok(None);
                }
                Err(error) => return Err(error),
            }
        }
        current.file.bookmark.has_more = false;
        let is_moved = current.file.identity.inode != Some(stamp.inode.1);
        if (is_deleted || is_moved) && !has_next && self.take_replacement(current, finder, stamp) {
            return self.read(current, finder, has_next, max_bytes);
        }
        let Some(reader) = &current.reader else { return Ok(None) };
        let is_torn = reader.unfinished().is_some();
        let is_done = match has_next {
            true => !is_torn || current.in_the_way.get_or_insert_with(Instant::now).elapsed() > QUIET * 2,
            false => reader.is_compressed() || is_deleted && quiet >= Some(QUIET),
        };
        if is_done && is_deleted && !has_next && self.is_edited(&current.file, finder) {
            (current.reader, current.end) = (None, None);
        } else if is_done {
            // A file that is left with a line unfinished gets a length that makes the leader open it again.
            let length = if reader.is_compressed() { reader.length() } else { stamp.size as u32 };
            let length = if is_torn { Some(0) } else { Some(length).filter(|_| !current.file.was_closed) };
            (current.closing, current.reader) =
                (Some(FileChange::Closed { serial: current.file.serial, length }), None);
        }
        Ok(None)
    }

    /// Whether the writer has gone on to a later file of the series. A name that differs in no date may be another
    /// writer's, so then the last record must be whole.
    fn is_superseded(&self, finder: &mut Finder, own: FileStamp, is_whole: bool) -> bool {
        finder.list_anew_after(SEEK_EVERY[1]);
        let name = name_of(&self.path);
        finder.series(&self.path).iter().any(|path| {
            numbers(name_of(path)) > numbers(name)
                && (is_whole || differ_in_date(name, name_of(path)))
                && FileStamp::at(path).is_some_and(|it| it.size > 0 && it.modified >= own.modified)
        })
    }

    fn report_skip_reason(&self, current: &mut CurrentFile, finder: &Finder) -> Polled {
        let (path, waited) = (&self.path, current.blocked.get_or_insert_with(Instant::now).elapsed());
        let (reason, message) = match &current.file.identity.skip_reason {
            Some(SkipReason::Ambiguous) => {
                let file = finder.last_seen(&current.file);
                let advice = "it is not read, as it may be another log; to read it, add it to `path`";
                let message = format!("{file:?} may have been rotated from {path:?} during the stop; {advice}");
                (LossReason::Vanished, message)
            }
            // The leader may yet find that it can be read.
            Some(SkipReason::Unreadable { error, .. }) if waited >= SEARCH_TIMEOUTS[1] => {
                (LossReason::Replaced, format!("a file was rotated from {path:?} before it was read: {error}"))
            }
            Some(SkipReason::Unreadable { error, .. }) if waited >= SEARCH_TIMEOUTS[0] && !current.has_warned => {
                log::warning("file_unreadable", format_args!("{error}; {path:?} waits for it"));
                current.has_warned = true;
                return Polled::Nothing;
            }
            _ => return Polled::Nothing,
        };
        Polled::Lost(DataLoss { reason, message, log: self.name.clone(), position: 0 })
    }

    /// Goes on in a file that has taken the log's name and holds all that was read, as rsync and editors leave one.
    fn take_replacement(&self, current: &mut CurrentFile, finder: &Finder, own: FileStamp) -> bool {
        let is_known =
            |stamp: FileStamp| current.file.identity.inode == Some(stamp.inode.1) && stamp.inode != own.inode;
        if FileStamp::at(&self.path).is_some_and(is_known)
            && let Ok(Some(reader)) = open_at_bookmark(&self.path, &finder.log_path(&self.path).layout, &current.file)
        {
            (current.reader, current.end, current.first_size) = (Some(reader), None, None);
            return true;
        }
        false
    }

    /// Whether the log's name leads to a file that starts as this one did, but lacks some of what was read.
    fn is_edited(&self, file: &TrackedFile, finder: &mut Finder) -> bool {
        let log_path = finder.log_path_of(&self.path, &self.history);
        let starts_alike = |found: &FileOnDisk| found.content.head.starts_with(&file.identity.head);
        let active_file = finder.active_file(&log_path).ok().flatten();
        active_file.filter(starts_alike).is_some_and(|it| it.compare(&log_path, file) != Comparison::Whole)
    }

    fn seek(&self, current: &mut CurrentFile, finder: &mut Finder) {
        let (log_path, file) = (finder.log_path_of(&self.path, &self.history), &current.file);
        let is_free = |found: &FileOnDisk| {
            let mut others = self.history.files.iter().filter(|other| other.serial != file.serial);
            found.has_inode_of(file) || !others.any(|other| found.is_surely(other))
        };
        finder.list_anew_after(SEEK_EVERY[0] / 2);
        let mut found = finder.locate(&log_path, &self.history, file, &[], is_free);
        // At other times it is the leader who sees the files that only a glob finds.
        if found.is_none() && self.bound.is_some() {
            let others = finder.matched();
            found = finder.locate(&log_path, &self.history, file, &others, is_free);
        }
        let now = Instant::now();
        current.sought = Some((current.sought.map_or(now, |(first, _)| first), now));
        match found.map(|found| open_at_bookmark(&found.path, &log_path.layout, file)) {
            Some(Ok(Some(reader))) => (current.reader, current.end, current.has_opened) = (Some(reader), None, true),
            Some(Err(error)) => current.error = Some(error),
            _ => current.error = None,
        }
    }

    /// Decides what it means that the current file has not been found: wait, close it, report a loss, or fail.
    fn give_up(&self, current: &mut CurrentFile, finder: &mut Finder, has_next: bool) -> Result<Polled> {
        let Some(waited) = current.sought.map(|(first, last)| last - first).filter(|it| *it >= SEARCH_TIMEOUTS[0])
        else {
            return Ok(Polled::Nothing);
        };
        let (file, path) = (&current.file, &self.path);
        let Bookmark { position, has_more, .. } = file.bookmark;
        let lost = |reason, message| Ok(Polled::Lost(DataLoss { reason, message, log: self.name.clone(), position }));
        let gone =
            format!("the file that was {path:?} was cut short, removed or moved after {position} bytes were read");
        let is_little = current.has_opened && current.unread < WRITTEN_MEANWHILE;
        let is_unseen = !file.was_closed && !current.has_opened;
        let active_file = finder.active_file(&finder.log_path_of(path, &self.history));
        let message = if self.is_aliases && self.bound.is_none() && matches!(active_file, Ok(Some(_))) {
            let message =
                format_args!("{path:?} was edited, and is read again; links that it no longer has stay in effect");
            log::warning("file_gone", message);
            current.closing = Some(FileChange::Closed { serial: file.serial, length: None });
            return Ok(Polled::Nothing);
        } else if !has_next && self.is_edited(file, finder) {
            format!("{path:?} was cut short or edited within the {position} bytes that were read")
        } else if current.error.is_some() || has_more && !is_little || self.bound.is_some() {
            format!("{gone}, and no copy of the rest was found; put it back, or add where it is to `path`")
        } else if is_unseen && !has_next && active_file.is_err() {
            // The unreadable file at the log's path may be the missing one.
            if waited >= SEARCH_TIMEOUTS[1] {
                active_file?;
            }
            return Ok(Polled::Nothing);
        } else {
            let advice = "if rotation puts files where they are not found, add that place to `path`";
            let message = format!("{gone}, and may have held more; {advice}");
            if has_more || is_unseen && (has_next || matches!(active_file, Ok(Some(_)))) {
                return lost(LossReason::Vanished, message);
            } else if !file.was_closed {
                log::warning("file_gone", message);
            }
            current.closing = Some(FileChange::Closed { serial: file.serial, length: None });
            return Ok(Polled::Nothing);
        };
        match current.error.take_if(|_| waited >= SEARCH_TIMEOUTS[1] && self.bound.is_none()) {
            Some(error) => Err(error.into()),
            None if waited >= SEARCH_TIMEOUTS[1] => lost(LossReason::Replaced, message),
            None => Ok(Polled::Nothing),
        }
    }
}
