//! The `--out` folder: one file of JSON lines for each output, and `summary.json`.
//!
//! A file's length is its position. Whatever a crashed run wrote beyond the committed length is what recovery is about
//! to write again, so it is compared and kept, and a reader never sees a line twice.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use corrflow_connectors::private;

use super::existing::{ExistingOutput, LEDGER, SUMMARY, UNFINISHED};
use super::{FolderLock, PendingSync, Positions, Sink};
use crate::base::error::{Error, Result};
use crate::plan::Plan;
use crate::record::{Counts, Line, Stream};

const BUFFER_BYTES: usize = 1 << 18;

struct OutFile {
    writer: BufWriter<File>,
    length: u64,
    /// What an earlier run wrote beyond `length`.
    ahead: Option<BufReader<File>>,
    unsynced: bool,
}

impl OutFile {
    fn new(file: File, length: u64, ahead: Option<File>) -> Self {
        let (writer, ahead) = (BufWriter::with_capacity(BUFFER_BYTES, file), ahead.map(BufReader::new));
        Self { writer, length, ahead, unsynced: true }
    }

    fn write(&mut self, mut text: &[u8]) -> io::Result<()> {
        self.unsynced = true;
        while let Some(ahead) = self.ahead.as_mut().filter(|_| !text.is_empty()) {
            let same = ahead.fill_buf()?.iter().zip(text).take_while(|(old, new)| old == new).count();
            ahead.consume(same);
            (self.length, text) = (self.length + same as u64, &text[same..]);
            if same == 0 {
                self.drop_what_is_ahead()?;
            }
        }
        self.length += text.len() as u64;
        self.writer.write_all(text)
    }

    fn drop_what_is_ahead(&mut self) -> io::Result<()> {
        self.ahead.take().map_or(Ok(()), |_| self.writer.get_ref().set_len(self.length))
    }
}

pub(crate) struct Folder {
    plan: Arc<Plan>,
    files: BTreeMap<Stream, OutFile>,
    /// Declared after the files, so that it is dropped after their last writes.
    lock: FolderLock,
}

impl Folder {
    /// Starts the files, or goes on with those of an earlier run from these lengths.
    pub(super) fn open(lock: FolderLock, plan: &Arc<Plan>, lengths: &Positions) -> Result<Self> {
        let existing = ExistingOutput::in_folder(&lock.path, plan);
        let mut folder = Self { plan: Arc::clone(plan), lock, files: BTreeMap::new() };
        for stream in Stream::in_folder(plan) {
            let (path, length) = (folder.path_of(stream), lengths.get(&stream.name(plan)).copied().unwrap_or(0));
            let found = fs::metadata(&path).map_or(0, |metadata| metadata.len());
            if found < length {
                return Err(Error::Failed(format!(
                    "{path:?} has {found} bytes, but this state has already written {length} to it; restore the file, or \
                     start again with a new --state and --out"
                )));
            }
            if length == 0 && path.symlink_metadata().is_ok() && !existing.wrote(&path) {
                return Err(Error::Usage(format!(
                    "{path:?} is not output of corrflow, which needs that name; move it"
                )));
            }
            let open = || {
                let mut ahead = File::open(&path)?;
                ahead.seek(SeekFrom::Start(length))?;
                Ok(OutFile::new(File::options().append(true).open(&path)?, length, Some(ahead)))
            };
            if path.exists() {
                if stream.is_private() {
                    private::restrict(&path);
                }
                folder.files.insert(stream, open().map_err(|cause| Error::writing_to(&path, &cause))?);
            }
        }
        // These files always exist, so that an empty one says that nothing was found.
        let is_result = |stream: &Stream| matches!(stream, Stream::Correlation(_) | Stream::Insight | Stream::Notice);
        for stream in Stream::files(plan).filter(is_result) {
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

    fn with_file(&mut self, stream: Stream, act: impl FnOnce(&mut OutFile) -> io::Result<()>) -> Result<()> {
        let outcome = match self.files.get_mut(&stream) {
            Some(file) => act(file),
            None => {
                let mut options = if stream.is_private() { private::file() } else { File::options() };
                let file = options.write(true).create_new(true).open(self.path_of(stream));
                file.and_then(|file| act(self.files.entry(stream).or_insert(OutFile::new(file, 0, None))))
            }
        };
        outcome.map_err(|cause| Error::writing_to(&self.path_of(stream), &cause))
    }

    fn with_each_file(&mut self, mut act: impl FnMut(&mut OutFile) -> io::Result<()>) -> Result<()> {
        let streams: Vec<_> = self.files.keys().copied().collect();
        streams.into_iter().try_for_each(|stream| self.with_file(stream, &mut act))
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
            self.with_file(line.stream.output(), |file| file.write(line.text))?;
        }
        self.with_each_file(|file| file.writer.flush())
    }

    fn sync(&mut self) -> Result<Option<PendingSync>> {
        let (mut files, folder) = (Vec::new(), self.path().to_owned());
        self.with_each_file(|file| {
            files.extend(std::mem::take(&mut file.unsynced).then(|| file.writer.get_ref().try_clone()).transpose()?);
            Ok(())
        })?;
        if files.is_empty() {
            return Ok(None);
        }
        Ok(Some(Box::new(move || {
            // A new file's name is durable only once its folder is synced too.
            let synced = files.iter().try_for_each(File::sync_all).and_then(|()| File::open(&folder)?.sync_all());
            synced.map_err(|cause| Error::writing_to(&folder, &cause))
        })))
    }

    /// The length of each file that is not empty, by its output's name.
    fn positions(&self) -> Positions {
        let written = self.files.iter().filter(|(_, file)| file.length > 0);
        written.map(|(stream, file)| (stream.name(&self.plan), file.length)).collect()
    }

    fn truncate(&mut self) -> Result<()> {
        self.with_each_file(OutFile::drop_what_is_ahead)
    }

    /// The summary appears whole or not at all, so that it can mark a finished replay.
    fn summarize(&mut self, counts: &Counts) -> Result<()> {
        let (draft, path) = (self.path().join(format!("{SUMMARY}.partial")), self.path().join(SUMMARY));
        fs::write(&draft, format!("{:#}\n", counts.summary(&self.plan)))
            .and_then(|()| fs::rename(&draft, &path))
            .map_err(|cause| Error::writing_to(&path, &cause))?;
        let marker = self.path().join(UNFINISHED);
        let removed = if marker.exists() { fs::remove_file(&marker) } else { Ok(()) };
        removed.map_err(|cause| Error::writing_to(&marker, &cause))
    }
}
