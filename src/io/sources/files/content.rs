//! Tells files apart by what they hold: their first records, and the record before a bookmark.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use corrflow_connectors::{FileError, FileReader, Layout};

use crate::engine::input::{Bookmark, FirstHashes, TrackedFile, record_hash};

/// Enough to get past a banner that all of a log's files start with.
const HEAD_RECORDS: usize = 16;
const HEAD_CHUNK_BYTES: usize = 4096;
const CHUNK_BYTES: usize = 1 << 16;
const MOST_ANSWERS: usize = 64;

/// A device and an inode.
pub(super) type Inode = (u64, u64);

/// What the file system says of a file. While this stays the same, the content is assumed to be unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileStamp {
    pub inode: Inode,
    pub size: u64,
    /// In nanoseconds.
    pub modified: i64,
}

impl FileStamp {
    pub fn of(metadata: &Metadata) -> Self {
        let modified = metadata.mtime().saturating_mul(1_000_000_000).saturating_add(metadata.mtime_nsec());
        Self { inode: (metadata.dev(), metadata.ino()), size: metadata.len(), modified }
    }

    pub fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::of)
    }
}

/// How a file compares with one that is tracked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Comparison {
    /// It holds everything that was read of the tracked file.
    Whole,
    /// It starts like the tracked file, but ends before the bookmark.
    Shorter,
    Other,
}

pub(super) struct FileContent {
    pub stamp: FileStamp,
    pub head: FirstHashes,
    pub is_compressed: bool,
    /// See [`FileReader::length`].
    pub length: u32,
    /// See [`FileReader::header`].
    pub header: Option<String>,
    /// The last answers of [`FileContent::compare`], which is asked the same again and again.
    compared: RefCell<Vec<(Bookmark, Comparison)>>,
    /// The files that are known to start with all of this one's records.
    starts: RefCell<Vec<Inode>>,
}

impl FileContent {
    pub fn read(path: &Path, layout: &Layout, header: Option<&str>) -> Result<Self, FileError> {
        let mut reader = FileReader::continuing(path, layout, header)?;
        let (stamp, length) = (FileStamp::of(&reader.metadata()?), reader.length());
        let head = read_head(&mut reader)?;
        let (header, (compared, starts)) = (reader.header().map(str::to_owned), Default::default());
        Ok(Self { stamp, head, is_compressed: reader.is_compressed(), length, header, compared, starts })
    }

    /// Whether another file starts with all of this one's records. The heads alone cannot tell, because a banner may be
    /// longer than a head.
    ///
    /// If a file cannot be read just now the answer is yes, so that no copy is taken for a new file.
    pub fn is_start_of(&self, other: &Self, paths: [&Path; 2], layout: &Layout, header: Option<&str>) -> bool {
        if !self.starts_like(&other.head) {
            return false;
        } else if self.starts.borrow().contains(&other.stamp.inode) {
            return true;
        } else if !self.is_compressed && !other.is_compressed {
            return ends_within(paths, self.stamp.size).unwrap_or_else(|it| it.kind() != io::ErrorKind::UnexpectedEof);
        }
        let compare = || {
            let open = |path| FileReader::continuing(path, layout, header).map(|it| Records(it, VecDeque::new()));
            let (mut own, mut others) = (open(paths[0])?, open(paths[1])?);
            while let Some(record) = own.take()? {
                // A copy may end in the midst of a record, and so may both files.
                match others.take()? {
                    Some(other) if other.starts_with(&record) => {}
                    None if others.0.unfinished().is_some() && own.take()?.is_none() => {}
                    _ => return Ok(false),
                }
            }
            self.starts.borrow_mut().push(other.stamp.inode);
            Ok::<_, FileError>(true)
        };
        compare().unwrap_or(true)
    }

    /// Whether both heads have a record, and they agree as far as both go.
    pub fn starts_like(&self, head: &[u64]) -> bool {
        !self.head.is_empty() && !head.is_empty() && self.head.iter().zip(head).all(|(own, other)| own == other)
    }

    /// Compares it with a tracked file. Unless `thorough`, a compressed file is judged by its head alone, because
    /// decompressing the rest takes long.
    pub fn compare(&self, path: &Path, layout: &Layout, file: &TrackedFile, thorough: bool) -> Comparison {
        if !self.head.starts_with(&file.identity.head) {
            return if self.starts_like(&file.identity.head) { Comparison::Shorter } else { Comparison::Other };
        } else if self.is_compressed && !thorough || file.bookmark.position == 0 {
            return Comparison::Whole;
        } else if let Some((_, compare)) =
            self.compared.borrow().iter().find(|(bookmark, _)| *bookmark == file.bookmark)
        {
            return *compare;
        }
        let compare = match holds(path, layout, file) {
            Ok(Some(_)) => Comparison::Whole,
            _ if !self.is_compressed && self.stamp.size < file.bookmark.position => Comparison::Shorter,
            // It is damaged. Its follower will report that.
            Err(_) if self.is_compressed && FileStamp::at(path) == Some(self.stamp) => Comparison::Whole,
            Ok(None) if self.is_compressed && self.length < file.bookmark.position as u32 => Comparison::Shorter,
            Ok(None) if FileStamp::at(path) == Some(self.stamp) => Comparison::Other,
            // It has just been moved or changed, and the next look will tell.
            _ => return Comparison::Shorter,
        };
        let mut compared = self.compared.borrow_mut();
        compared.truncate(MOST_ANSWERS);
        compared.insert(0, (file.bookmark, compare));
        compare
    }
}

/// Whether two files have the same bytes before `end`, as far back as is quick to read.
fn ends_within(paths: [&Path; 2], end: u64) -> io::Result<bool> {
    let tail = |path| {
        let mut bytes = vec![0; end.min(CHUNK_BYTES as u64) as usize];
        let start = end - bytes.len() as u64;
        File::open(path)?.read_exact_at(&mut bytes, start).map(|()| bytes)
    };
    Ok(tail(paths[0])? == tail(paths[1])?)
}

/// A file's records, one at a time.
struct Records(FileReader, VecDeque<Vec<u8>>);

impl Records {
    fn take(&mut self) -> Result<Option<Vec<u8>>, FileError> {
        while self.1.is_empty()
            && let Some(chunk) = self.0.next_chunk(CHUNK_BYTES)?
        {
            chunk.decode(|span, _| self.1.push_back(chunk.raw(span).to_vec()));
        }
        Ok(self.1.pop_front())
    }
}

/// Whether exactly this many records lie between two positions of a file.
pub(super) fn has_records(path: &Path, layout: &Layout, range: Range<u64>, records: u64) -> Result<bool, FileError> {
    let mut reader = FileReader::open(path, layout, true)?;
    reader.seek(range.start)?;
    let (mut count, mut end, mut is_past) = (0, range.start, false);
    while !is_past
        && end < range.end
        && let Some(chunk) = reader.next_chunk(CHUNK_BYTES)?
    {
        chunk.decode(|span, _| {
            is_past |= chunk.position_of(span) >= range.end;
            if !is_past {
                (count, end) = (count + 1, chunk.position_after(span));
            }
        });
    }
    Ok(count == records && (end == range.end || is_past && end < range.end))
}

fn read_head(reader: &mut FileReader) -> Result<FirstHashes, FileError> {
    let mut head = FirstHashes::new();
    while head.len() < HEAD_RECORDS {
        let mut chunk = reader.next_chunk(HEAD_CHUNK_BYTES)?;
        // A file's only record may never get its line end.
        if chunk.is_none() && head.is_empty() && reader.is_unfinished_whole() {
            reader.end_at(reader.unfinished());
            chunk = reader.next_chunk(HEAD_CHUNK_BYTES)?;
            reader.end_at(None);
        }
        let Some(chunk) = chunk else { break };
        chunk.decode(|span, _| head.extend((head.len() < HEAD_RECORDS).then(|| record_hash(chunk.raw(span)))));
    }
    Ok(head)
}

/// Opens a tracked file where its reading stopped. `None` if the file at `path` is another one.
pub(super) fn open_at_bookmark(
    path: &Path,
    layout: &Layout,
    file: &TrackedFile,
) -> Result<Option<FileReader>, FileError> {
    let open = || {
        let mut reader = FileReader::continuing(path, layout, file.identity.header.as_deref())?;
        // The check would use up a reader that looks back, so it opens the path again and compares inodes.
        let is_same = match reader.looks_back() {
            true => holds(path, layout, file)? == Some(FileStamp::of(&reader.metadata()?).inode),
            false => is_at_bookmark(&mut reader, file)?,
        };
        is_same.then(|| reader.seek(file.bookmark.position).map(|()| reader)).transpose()
    };
    unless_truncated(open())
}

/// The inode at `path`, if it holds all that was read of that file. This is asked at every look, and so must be quick.
fn holds(path: &Path, layout: &Layout, file: &TrackedFile) -> Result<Option<Inode>, FileError> {
    let check = || {
        let mut reader = FileReader::continuing(path, layout, file.identity.header.as_deref())?;
        let (inode, Bookmark { position, last, .. }) = (FileStamp::of(&reader.metadata()?).inode, file.bookmark);
        let is_same = if !reader.looks_back() {
            is_at_bookmark(&mut reader, file)?
        } else if read_head(&mut reader)?.starts_with(&file.identity.head) {
            let landmark = reader.into_landmark(last.map(|(start, _)| start), position)?;
            last.is_none_or(|(_, hash)| hash == record_hash(&landmark))
        } else {
            false
        };
        Ok(is_same.then_some(inode))
    };
    unless_truncated(check())
}

fn is_at_bookmark(reader: &mut FileReader, file: &TrackedFile) -> Result<bool, FileError> {
    let Bookmark { position, last, .. } = file.bookmark;
    let mut is_same = read_head(reader)?.starts_with(&file.identity.head);
    if let Some((start, hash)) = last.filter(|_| is_same) {
        reader.seek(start)?;
        reader.end_at(Some(position));
        let mut found = None;
        if let Some(chunk) = reader.next_chunk(usize::MAX)? {
            chunk.decode(|span, _| found = Some(record_hash(chunk.raw(span))));
        }
        reader.end_at(None);
        is_same = found == Some(hash);
    }
    if is_same { reader.seek(position).map(|()| true) } else { Ok(false) }
}

fn unless_truncated<T>(outcome: Result<Option<T>, FileError>) -> Result<Option<T>, FileError> {
    match outcome {
        Err(FileError::Truncated { .. }) => Ok(None),
        outcome => outcome,
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use corrflow_connectors::Format;

    use super::*;

    #[test]
    fn a_file_that_is_renamed_during_a_look_is_not_taken_for_another() {
        let (folder, layout) = (tempfile::tempdir().unwrap(), Layout::new(Format::JSON, Vec::new()));
        let [first, second] = ["app.log.1", "app.log.2"].map(|name| folder.path().join(name));
        fs::write(&first, "{}\n").unwrap();
        let (content, mut file) = (FileContent::read(&first, &layout, None).unwrap(), TrackedFile::default());
        (file.identity.head, file.bookmark.position) = (content.head.clone(), 3);
        fs::rename(&first, &second).unwrap();
        fs::write(&first, "{\"next\":1}\n").unwrap();
        assert!(content.compare(&first, &layout, &file, false) != Comparison::Other);
        assert!(content.compare(&second, &layout, &file, false) == Comparison::Whole);
    }
}
