//! Reads the current file of one log, finds it again when it is moved, and says when it can be closed.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use corrflow_connectors::{Chunk, FileError, FileReader};

use super::content::{Fit, Stamp, open_at_bookmark};
use super::finder::{Finder, Found, name_of};
use super::names::{differ_in_date, numbers};
use crate::base::error::Result;
use crate::base::log::{self, Event, Level};
use crate::engine::input::{
    Block, Bookmark, Extractor, FileChange, FileHistory, Raw, SkipReason, TrackedFile, record_hash,
};
use crate::io::sources::LossReason;
use crate::io::sources::{DataLoss, Polled, ReadProgress};

/// How long a file that was rotated or deleted is given to finish its last line.
const QUIET: Duration = Duration::from_secs(2);
/// How long a file is sought, since it may be in the midst of a move. If the run would have to stop, it is longer.
const PATIENCE: [Duration; 2] = [Duration::from_millis(700), Duration::from_secs(5)];
/// How often it is sought; less so if it could not be read, as each try may decompress it again.
const SEEK_EVERY: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(1)];

/// So little can be written between the copy and the truncation of a busy log, which then loses it for all readers.
const WRITTEN_MEANWHILE: u64 = 256 << 10;

pub(crate) struct Follower {
    /// The log's name, and that as a path.
    name: String,
    path: PathBuf,
    /// Aliases are kept by hand, so their last line may never get an end; and to read one again does no harm.
    is_aliases: bool,
    history: FileHistory,
    pub(super) progress: ReadProgress,
    /// What has been said of how its files are read.
    notes: Vec<String>,
    /// In recovery: where the records end that the next tick needs.
    bound: Option<u64>,
    visit: Option<Visit>,
}

/// The reading of one file, from when it becomes current until it is closed.
#[derive(Default)]
struct Visit {
    /// Its bookmark is after the records that were polled.
    file: TrackedFile,
    reader: Option<FileReader>,
    has_opened: bool,
    first_size: Option<u64>,
    /// How many bytes were known to follow those that were polled.
    unread: u64,
    /// Its stamp when it was last read to its end, and since when it has had that.
    end: Option<(Stamp, Instant)>,
    /// Since when a last line has kept the next file waiting.
    in_the_way: Option<Instant>,
    /// When a later file of its series was last looked for.
    series_seen: Option<Instant>,
    /// Since when it has been unreadable.
    blocked: Option<Instant>,
    has_warned: bool,
    /// When it was first and last sought in vain, and why it could not be read.
    sought: Option<(Instant, Instant)>,
    error: Option<FileError>,
    failed_at: Option<Stamp>,
    closing: Option<FileChange>,
}

/// The bookmark after one of a file's records.
pub(crate) fn bookmark_after(block: &Block, index: usize, has_more: bool) -> Bookmark {
    let last = match &block.raw {
        Raw::File(chunk, spans) if block.records()[index].flaw.is_none() => {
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
        Self {
            name,
            path,
            is_aliases,
            history: FileHistory::default(),
            progress,
            notes: Vec::new(),
            bound: None,
            visit: None,
        }
    }

    /// Takes the history as the last manifest left it. Says whether reading starts again, at its current file's bookmark.
    pub fn follow(&mut self, history: &FileHistory, rewinds: bool) -> bool {
        self.history.clone_from(history);
        self.progress.behind |= history.files.iter().filter(|file| file.is_open).count() > 1;
        match (&mut self.visit, history.current()) {
            (None, None) => return false,
            (Some(visit), Some(file)) if visit.file.serial == file.serial && !rewinds => {
                visit.file.identity.clone_from(&file.identity);
                return false;
            }
            _ => self.restart(),
        }
        true
    }

    pub(super) fn restart(&mut self) {
        self.visit = self.history.current().map(|file| Visit { file: file.clone(), ..Visit::default() });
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
        self.visit.as_ref().is_some_and(|visit| visit.file.bookmark.has_more)
    }

    /// The change to make once all that was polled has been taken.
    pub fn closing(&self) -> Option<&FileChange> {
        self.visit.as_ref()?.closing.as_ref()
    }

    pub(super) fn note_caught_up(&mut self, at: Instant) {
        self.progress = ReadProgress { caught_up_at: Some(at), ..ReadProgress::default() };
    }

    pub(super) fn poll(&mut self, finder: &mut Finder, extractor: &Extractor, max_bytes: usize) -> Result<Polled> {
        let now = Instant::now();
        let Some(mut visit) = self.visit.take() else {
            self.note_caught_up(now);
            return Ok(Polled::Nothing);
        };
        if visit.file.identity.skip_reason.is_some() {
            (self.progress.behind, self.progress.backlog) = (true, 0);
            let polled = self.report_skip_reason(&mut visit, finder);
            self.visit = Some(visit);
            return Ok(polled);
        }
        let has_next = self.history.files.iter().any(|file| file.is_open && file.serial != visit.file.serial);
        let polled = match self.read(&mut visit, finder, has_next, max_bytes) {
            Ok(Some(chunk)) => {
                let (block, unread) = (extractor.chunk(chunk), visit.reader.as_ref().map_or(0, FileReader::unread));
                self.tell(visit.reader.iter().flat_map(FileReader::notes));
                let last = block.records().len().checked_sub(1);
                visit.file.bookmark = last.map_or(visit.file.bookmark, |last| bookmark_after(&block, last, unread > 0));
                (self.progress.behind, self.progress.backlog, visit.unread) = (true, unread, unread);
                Ok(Polled::Records(block))
            }
            Ok(None) if visit.reader.is_none() && visit.closing.is_none() => {
                (self.progress.behind, self.progress.backlog) = (true, 0);
                self.give_up(&mut visit, finder, has_next)
            }
            Ok(None) => {
                self.note_caught_up(now);
                self.progress.behind = has_next && self.bound.is_none();
                Ok(Polled::Nothing)
            }
            Err(error) => Err(error.into()),
        };
        self.visit = Some(visit);
        polled
    }

    fn tell(&mut self, notes: impl Iterator<Item = String>) {
        for note in notes {
            if !self.notes.contains(&note) {
                log::limited(Level::Info, Event::named("file_note"), format_args!("{:?}: {note}", self.path));
                self.notes.push(note);
            }
        }
    }

    fn read(
        &self,
        visit: &mut Visit,
        finder: &mut Finder,
        has_next: bool,
        max_bytes: usize,
    ) -> Result<Option<Chunk>, FileError> {
        // A file of format 1 waits for its head to be in a manifest.
        if visit.closing.is_some() || visit.file.identity.head.is_empty() && self.bound.is_none() {
            return Ok(None);
        }
        let rest = SEEK_EVERY[usize::from(visit.error.is_some())];
        if visit.reader.is_none() && visit.sought.is_none_or(|(_, last)| last.elapsed() >= rest) {
            self.seek(visit, finder);
        }
        let Some(reader) = &mut visit.reader else { return Ok(None) };
        let metadata = reader.metadata()?;
        let (stamp, is_deleted) = (Stamp::of(&metadata), metadata.nlink() == 0);
        let quiet = visit.end.filter(|(end, _)| *end == stamp && self.bound.is_none()).map(|(_, it)| it.elapsed());
        // A line that came piece by piece is a program's, which will finish it.
        let is_as_saved = *visit.first_size.get_or_insert(stamp.size) == stamp.size;
        let is_left = has_next || is_deleted || self.is_aliases && is_as_saved;
        let mut is_superseded = || {
            let is_due = visit.series_seen.is_none_or(|at| at.elapsed() >= SEEK_EVERY[1]);
            visit.series_seen = if is_due { Some(Instant::now()) } else { visit.series_seen };
            is_due && self.is_superseded(finder, stamp, reader.is_unfinished_whole())
        };
        let finish = reader.unfinished().filter(|_| quiet >= Some(QUIET) && (is_left || is_superseded()));
        if quiet.is_none() || finish.is_some() {
            reader.end_at(self.bound.or(finish));
            match reader.next_chunk(max_bytes) {
                Ok(Some(chunk)) => {
                    (visit.end, visit.sought, visit.error) = (None, None, None);
                    return Ok(Some(chunk));
                }
                Ok(None) if self.bound.is_some() => return Ok(None),
                Ok(None) => (visit.end, visit.sought, visit.error) = (Some((stamp, Instant::now())), None, None),
                Err(FileError::Truncated { .. }) => {
                    visit.reader = None;
                    return Ok(None);
                }
                // It may still be being written.
                Err(error) if reader.is_compressed() => {
                    let is_growing = visit.failed_at.replace(stamp) != Some(stamp);
                    let first = visit.sought.filter(|_| !is_growing).map_or_else(Instant::now, |(first, _)| first);
                    (visit.reader, visit.error, visit.sought) = (None, Some(error), Some((first, Instant::now())));
                    return Ok(None);
                }
                Err(error) => return Err(error),
            }
        }
        visit.file.bookmark.has_more = false;
        let is_moved = visit.file.identity.inode != Some(stamp.inode.1);
        if (is_deleted || is_moved) && !has_next && self.take_replacement(visit, finder, stamp) {
            return self.read(visit, finder, has_next, max_bytes);
        }
        let Some(reader) = &visit.reader else { return Ok(None) };
        let is_torn = reader.unfinished().is_some();
        let is_done = match has_next {
            true => !is_torn || visit.in_the_way.get_or_insert_with(Instant::now).elapsed() > QUIET * 2,
            false => reader.is_compressed() || is_deleted && quiet >= Some(QUIET),
        };
        if is_done && is_deleted && !has_next && self.is_edited(&visit.file, finder) {
            (visit.reader, visit.end) = (None, None);
        } else if is_done {
            // A file that is left with a line unfinished gets a length that makes the leader open it again.
            let length = if reader.is_compressed() { reader.length() } else { stamp.size as u32 };
            let length = if is_torn { Some(0) } else { Some(length).filter(|_| !visit.file.was_closed) };
            (visit.closing, visit.reader) = (Some(FileChange::Closed { serial: visit.file.serial, length }), None);
        }
        Ok(None)
    }

    /// Whether its writer has gone on to a later file of its series. Without a date, that may be another writer's, so
    /// the last record must be seen to be whole.
    fn is_superseded(&self, finder: &mut Finder, own: Stamp, is_whole: bool) -> bool {
        finder.list_anew_after(SEEK_EVERY[1]);
        let name = name_of(&self.path);
        finder.series(&self.path).iter().any(|path| {
            numbers(name_of(path)) > numbers(name)
                && (is_whole || differ_in_date(name, name_of(path)))
                && Stamp::at(path).is_some_and(|it| it.size > 0 && it.modified >= own.modified)
        })
    }

    fn report_skip_reason(&self, visit: &mut Visit, finder: &Finder) -> Polled {
        let (path, waited) = (&self.path, visit.blocked.get_or_insert_with(Instant::now).elapsed());
        let (reason, message) = match &visit.file.identity.skip_reason {
            Some(SkipReason::Ambiguous) => {
                let file = finder.last_seen(&visit.file);
                let advice = "it is not read, as it may be another log; to read it, add it to `path`";
                (
                    LossReason::Vanished,
                    format!("{file:?} may have been rotated from {path:?} during the stop; {advice}"),
                )
            }
            // The leader may yet find that it can be read.
            Some(SkipReason::Unreadable { error, .. }) if waited >= PATIENCE[1] => {
                (LossReason::Replaced, format!("a file was rotated from {path:?} before it was read: {error}"))
            }
            Some(SkipReason::Unreadable { error, .. }) if waited >= PATIENCE[0] && !visit.has_warned => {
                log::limited(
                    Level::Warning,
                    Event::named("file_unreadable"),
                    format_args!("{error}; {path:?} waits for it"),
                );
                visit.has_warned = true;
                return Polled::Nothing;
            }
            _ => return Polled::Nothing,
        };
        Polled::Lost(DataLoss { reason, message, log: self.name.clone(), position: 0 })
    }

    /// Goes on in a file that has taken the log's name and holds all that was read, as rsync and editors leave one.
    fn take_replacement(&self, visit: &mut Visit, finder: &Finder, own: Stamp) -> bool {
        let is_known = |stamp: Stamp| visit.file.identity.inode == Some(stamp.inode.1) && stamp.inode != own.inode;
        if Stamp::at(&self.path).is_some_and(is_known)
            && let Ok(Some(reader)) = open_at_bookmark(&self.path, &finder.home(&self.path).layout, &visit.file)
        {
            (visit.reader, visit.end, visit.first_size) = (Some(reader), None, None);
            return true;
        }
        false
    }

    /// Whether the log's name leads to a file that starts as this one did, but lacks some of what was read.
    fn is_edited(&self, file: &TrackedFile, finder: &mut Finder) -> bool {
        let home = finder.home_of(&self.path, &self.history);
        let starts_alike = |found: &Found| found.content.head.starts_with(&file.identity.head);
        finder.at_home(&home).ok().flatten().filter(starts_alike).is_some_and(|it| it.fit(&home, file) != Fit::Whole)
    }

    fn seek(&self, visit: &mut Visit, finder: &mut Finder) {
        let (home, file) = (finder.home_of(&self.path, &self.history), &visit.file);
        let is_free = |found: &Found| {
            let is_at = |it: &TrackedFile| it.identity.inode == Some(found.content.stamp.inode.1);
            let owns = |it: &TrackedFile| is_at(it) && found.content.starts_like(&it.identity.head);
            is_at(file) || !self.history.files.iter().any(|other| other.serial != file.serial && owns(other))
        };
        finder.list_anew_after(SEEK_EVERY[0] / 2);
        let mut found = finder.locate(&home, &self.history, file, &[], is_free);
        // At other times it is the leader who sees the files that only a glob finds.
        if found.is_none() && self.bound.is_some() {
            let matched = finder.patterns.find(false).unwrap_or_default();
            let others: Vec<_> = matched.iter().flat_map(|path| path.canonicalize()).collect();
            found = finder.locate(&home, &self.history, file, &others, is_free);
        }
        let now = Instant::now();
        visit.sought = Some((visit.sought.map_or(now, |(first, _)| first), now));
        match found.map(|found| open_at_bookmark(&found.path, &home.layout, file)) {
            Some(Ok(Some(reader))) => (visit.reader, visit.end, visit.has_opened) = (Some(reader), None, true),
            Some(Err(error)) => visit.error = Some(error),
            _ => visit.error = None,
        }
    }

    /// Decides about a file that has not been found.
    fn give_up(&self, visit: &mut Visit, finder: &mut Finder, has_next: bool) -> Result<Polled> {
        let Some(waited) = visit.sought.map(|(first, last)| last - first).filter(|it| *it >= PATIENCE[0]) else {
            return Ok(Polled::Nothing);
        };
        let (file, path) = (&visit.file, &self.path);
        let Bookmark { position, has_more, .. } = file.bookmark;
        let lost = |reason, message| Ok(Polled::Lost(DataLoss { reason, message, log: self.name.clone(), position }));
        let gone =
            format!("the file that was {path:?} was cut short, removed or moved after {position} bytes were read");
        let is_little = visit.has_opened && visit.unread < WRITTEN_MEANWHILE;
        let is_unseen = !file.was_closed && !visit.has_opened;
        let at_home = finder.at_home(&finder.home_of(path, &self.history));
        let message = if self.is_aliases && self.bound.is_none() && matches!(at_home, Ok(Some(_))) {
            let message =
                format_args!("{path:?} was edited, and is read again; links that it no longer has stay in effect");
            log::limited(Level::Warning, Event::named("file_gone"), message);
            visit.closing = Some(FileChange::Closed { serial: file.serial, length: None });
            return Ok(Polled::Nothing);
        } else if !has_next && self.is_edited(file, finder) {
            format!("{path:?} was cut short or edited within the {position} bytes that were read")
        } else if visit.error.is_some() || has_more && !is_little || self.bound.is_some() {
            format!("{gone}, and no copy of the rest was found; put it back, or add where it is to `path`")
        } else if is_unseen && !has_next && at_home.is_err() {
            // It may be this very file.
            return if waited >= PATIENCE[1] { Ok(at_home.map(|_| Polled::Nothing)?) } else { Ok(Polled::Nothing) };
        } else {
            let advice = "if rotation puts files where they are not found, add that place to `path`";
            let message = format!("{gone}, and may have held more; {advice}");
            if has_more || is_unseen && (has_next || matches!(at_home, Ok(Some(_)))) {
                return lost(LossReason::Vanished, message);
            } else if !file.was_closed {
                log::limited(Level::Warning, Event::named("file_gone"), message);
            }
            visit.closing = Some(FileChange::Closed { serial: file.serial, length: None });
            return Ok(Polled::Nothing);
        };
        match visit.error.take_if(|_| waited >= PATIENCE[1] && self.bound.is_none()) {
            Some(error) => Err(error.into()),
            None if waited >= PATIENCE[1] => lost(LossReason::Replaced, message),
            None => Ok(Polled::Nothing),
        }
    }
}
