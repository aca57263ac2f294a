//! The `--out` folder: one file of JSON lines for each output, and `summary.json`.
//!
//! There can be thousands of outputs, so a flush or a sync visits only the files that were written since the last.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use corrflow_connectors::private;
use foldhash::HashMap;

use super::existing::{ExistingOutput, LEDGER, SUMMARY, UNFINISHED};
use super::out_file::{Handle, OutFile};
use super::{FolderLock, PendingSync, Positions, Sink};
use crate::base::error::{Error, Result};
use crate::base::threads::spawn;
use crate::plan::{MANY_SCOPES, Plan};
use crate::record::{Counts, Line, Stream};

/// Lines are written once so many bytes wait for one file, or for all together.
const BUFFER_BYTES: usize = 1 << 18;
const ALL_BUFFERS_BYTES: usize = 4 << 20;
/// The first files that are written stay open.
const MOST_OPEN: usize = 32;
/// More files than this are synced on as many threads.
const SYNCED_AT_ONCE: usize = 8;

pub(crate) struct Folder {
    plan: Arc<Plan>,
    /// The files that exist.
    files: HashMap<Stream, OutFile>,
    open_files: usize,
    unflushed: BTreeSet<Stream>,
    pending_bytes: usize,
    unsynced: BTreeSet<Stream>,
    /// A new file's name is durable only once its folder is synced too.
    has_unsynced_names: bool,
    lock: FolderLock,
}

impl Folder {
    /// Starts the files, or goes on with those of an earlier run from these lengths.
    pub(super) fn open(lock: FolderLock, plan: &Arc<Plan>, lengths: &Positions) -> Result<Self> {
        let existing = ExistingOutput::in_folder(&lock.path, plan);
        let (files, open_files, unflushed, pending_bytes, unsynced) = Default::default();
        let mut folder = Self {
            plan: Arc::clone(plan),
            files,
            open_files,
            unflushed,
            pending_bytes,
            unsynced,
            has_unsynced_names: true,
            lock,
        };
        for stream in Stream::in_folder(plan) {
            let (path, length) = (folder.path_of(stream), lengths.get(&stream.name(plan)).copied().unwrap_or(0));
            let found = fs::metadata(&path).ok().map(|metadata| metadata.len());
            if found.unwrap_or(0) < length {
                return Err(Error::Failed(format!(
                    "{path:?} has {} bytes, but this state has already written {length} to it; restore the file, or \
                     start again with a new --state and --out",
                    found.unwrap_or(0)
                )));
            }
            if length == 0 && path.symlink_metadata().is_ok() && !existing.wrote(&path) {
                return Err(Error::Usage(format!(
                    "{path:?} is not output of corrflow, which needs that name; move it"
                )));
            }
            if let Some(found) = found {
                if stream.is_private() {
                    private::restrict(&path);
                }
                let file = OutFile::existing(path, length, found);
                // A file that cannot be written is to fail the start, and not its first record.
                file.handle.file().map_err(|cause| Error::writing_to(&file.handle.path, &cause))?;
                folder.files.insert(stream, file);
            }
        }
        // An empty file says that nothing was found, but thousands of them would hide those that say more.
        let always_exists = |stream: &Stream| match stream {
            Stream::Correlation(_) => plan.scopes.len() <= MANY_SCOPES,
            other => matches!(other, Stream::Insight | Stream::Notice),
        };
        for stream in Stream::files(plan).filter(always_exists) {
            folder.with_file(stream, |_| Ok(()))?;
        }
        Ok(folder)
    }

    fn path(&self) -> &Path {
        &self.lock.path
    }

    fn path_of(&self, stream: Stream) -> PathBuf {
        self.path().join(stream.name(&self.plan) + ".jsonl")
    }

    /// Creates the file if need be.
    fn with_file<T>(&mut self, stream: Stream, act: impl FnOnce(&mut OutFile) -> io::Result<T>) -> Result<T> {
        let outcome = match self.files.get_mut(&stream) {
            Some(file) => act(file),
            None => {
                self.has_unsynced_names = true;
                let created = OutFile::create(self.path_of(stream), stream.is_private());
                created.and_then(|file| act(self.files.entry(stream).or_insert(file)))
            }
        };
        outcome.map_err(|cause| Error::writing_to(&self.path_of(stream), &cause))
    }

    fn flush_file(&mut self, stream: Stream) -> Result<()> {
        let has_room = self.open_files < MOST_OPEN;
        let (bytes, is_opened) = self.with_file(stream, |file| {
            let (bytes, opens) = (file.pending_bytes(), has_room && !file.is_open());
            if opens {
                file.keep_open()?;
            }
            file.flush().map(|()| (bytes, opens))
        })?;
        self.pending_bytes -= bytes;
        self.open_files += usize::from(is_opened);
        self.unsynced.insert(stream);
        Ok(())
    }

    pub fn has_summary(path: &Path) -> bool {
        path.join(SUMMARY).exists()
    }

    /// Where a live run keeps its ledger among the files in `path`. A replay has none.
    pub fn ledger_path(path: &Path) -> PathBuf {
        path.join(LEDGER)
    }
}

impl Sink for Folder {
    fn write(&mut self, lines: &[Line<'_>]) -> Result<()> {
        for line in lines {
            let stream = line.stream.output();
            let waiting = self.with_file(stream, |file| {
                file.push(line.text);
                Ok(file.pending_bytes())
            })?;
            self.pending_bytes += line.text.len();
            if waiting == line.text.len() {
                self.unflushed.insert(stream);
            }
            if self.pending_bytes >= ALL_BUFFERS_BYTES {
                self.flush()?;
            } else if waiting >= BUFFER_BYTES {
                self.flush_file(stream)?;
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        std::mem::take(&mut self.unflushed).into_iter().try_for_each(|stream| self.flush_file(stream))
    }

    fn sync(&mut self) -> Result<Option<PendingSync>> {
        self.flush()?;
        let written = std::mem::take(&mut self.unsynced).into_iter();
        let handles: Vec<_> = written.map(|stream| self.files[&stream].handle.clone()).collect();
        let folder = std::mem::take(&mut self.has_unsynced_names).then(|| self.path().to_owned());
        Ok(Some(Box::new(move || {
            sync_files(&handles)?;
            let Some(folder) = folder else { return Ok(()) };
            File::open(&folder).and_then(|it| it.sync_all()).map_err(|cause| Error::writing_to(&folder, &cause))
        })))
    }

    /// The length of each file that is not empty, by its output's name.
    fn positions(&self) -> Positions {
        let written = self.files.iter().filter(|(_, file)| file.length() > 0);
        written.map(|(stream, file)| (stream.name(&self.plan), file.length())).collect()
    }

    fn truncate(&mut self) -> Result<()> {
        self.flush()?;
        for stream in self.files.keys().copied().collect::<Vec<_>>() {
            if self.with_file(stream, OutFile::drop_what_is_ahead)? {
                self.unsynced.insert(stream);
            }
        }
        Ok(())
    }

    /// The summary appears whole or not at all, so that it can mark a finished replay.
    fn summarize(&mut self, counts: &Counts) -> Result<()> {
        self.flush()?;
        let (draft, path) = (self.path().join(format!("{SUMMARY}.partial")), self.path().join(SUMMARY));
        fs::write(&draft, format!("{:#}\n", counts.summary(&self.plan)))
            .and_then(|()| fs::rename(&draft, &path))
            .map_err(|cause| Error::writing_to(&path, &cause))?;
        let marker = self.path().join(UNFINISHED);
        let removed = if marker.exists() { fs::remove_file(&marker) } else { Ok(()) };
        removed.map_err(|cause| Error::writing_to(&marker, &cause))
    }
}

/// Each sync waits for the file system's journal, and syncs that wait together share one commit of it.
fn sync_files(handles: &[Handle]) -> Result<()> {
    let in_turn = |handles: &[Handle]| {
        handles.iter().try_for_each(|handle| {
            handle.file().and_then(|file| file.sync_all()).map_err(|cause| Error::writing_to(&handle.path, &cause))
        })
    };
    if handles.len() <= SYNCED_AT_ONCE {
        return in_turn(handles);
    }
    let shares = handles.chunks(handles.len().div_ceil(SYNCED_AT_ONCE)).map(<[_]>::to_vec);
    let threads = shares.map(|share| spawn("sync", move || in_turn(&share))).collect::<Result<Vec<_>>>()?;
    threads.into_iter().try_for_each(|thread| thread.join().unwrap_or(Err(Error::Abandoned)))
}

/// A run that fails leaves what it had found until then.
impl Drop for Folder {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}
