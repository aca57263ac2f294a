//! Tells files apart by what they hold: their first records, and the record before a bookmark.

use std::cell::Cell;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use corrflow_connectors::{FileError, FileReader, Layout};

use crate::input::{Bookmark, Head, Tracked, record_hash};

/// Enough to get past a banner that all of a log's files start with.
const HEAD_RECORDS: usize = 16;
const HEAD_CHUNK_BYTES: usize = 4096;

/// A device and an inode.
pub(super) type Inode = (u64, u64);

/// While it stays the same, a file's content is taken to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::live) struct Stamp {
    pub inode: Inode,
    pub size: u64,
    /// In nanoseconds.
    pub modified: i64,
}

impl Stamp {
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
pub(super) enum Fit {
    /// It holds all that was read of that one.
    Whole,
    /// It starts alike, and ends before the bookmark.
    Shorter,
    Other,
}

pub(super) struct Content {
    pub stamp: Stamp,
    pub head: Head,
    pub is_compressed: bool,
    /// See [`FileReader::length`].
    pub length: u32,
    /// The last answer of [`Content::fit`].
    fitted: Cell<Option<(Bookmark, Fit)>>,
}

impl Content {
    pub fn read(path: &Path, layout: &Layout) -> Result<Self, FileError> {
        let mut reader = FileReader::open(path, layout, true)?;
        let (stamp, length) = (Stamp::of(&reader.metadata()?), reader.length());
        let head = read_head(&mut reader)?;
        Ok(Self { stamp, head, is_compressed: reader.is_compressed(), length, fitted: Cell::new(None) })
    }

    /// Whether both have a record, and neither has one where the other has another.
    pub fn starts_like(&self, head: &[u64]) -> bool {
        !self.head.is_empty() && !head.is_empty() && self.head.iter().zip(head).all(|(own, other)| own == other)
    }

    /// A compressed file is judged by its head alone, as the rest would take long.
    pub fn fit(&self, path: &Path, layout: &Layout, file: &Tracked) -> Fit {
        if !self.head.starts_with(&file.identity.head) {
            return if self.starts_like(&file.identity.head) { Fit::Shorter } else { Fit::Other };
        } else if self.is_compressed || file.bookmark.position == 0 {
            return Fit::Whole;
        } else if let Some((_, fit)) = self.fitted.get().filter(|(bookmark, _)| *bookmark == file.bookmark) {
            return fit;
        }
        let fit = match open_at_bookmark(path, layout, file) {
            Ok(Some(_)) => Fit::Whole,
            _ if self.stamp.size < file.bookmark.position => Fit::Shorter,
            Ok(None) if Stamp::at(path) == Some(self.stamp) => Fit::Other,
            // It has just been moved or changed, and the next look will tell.
            _ => return Fit::Shorter,
        };
        self.fitted.set(Some((file.bookmark, fit)));
        fit
    }
}

fn read_head(reader: &mut FileReader) -> Result<Head, FileError> {
    let mut head = Head::new();
    while head.len() < HEAD_RECORDS
        && let Some(chunk) = reader.next_chunk(HEAD_CHUNK_BYTES)?
    {
        chunk.decode(|span, _| head.extend((head.len() < HEAD_RECORDS).then(|| record_hash(chunk.raw(span)))));
    }
    Ok(head)
}

/// `None` if what is at `path` is not that file.
pub(super) fn open_at_bookmark(path: &Path, layout: &Layout, file: &Tracked) -> Result<Option<FileReader>, FileError> {
    let open = || {
        let (mut reader, Bookmark { position, last, .. }) = (FileReader::open(path, layout, true)?, file.bookmark);
        let mut is_same = read_head(&mut reader)?.starts_with(&file.identity.head);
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
        is_same.then(|| reader.seek(position).map(|()| reader)).transpose()
    };
    match open() {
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
        let (folder, layout) = (tempfile::tempdir().unwrap(), Layout::new(Format::Json, Vec::new()));
        let [first, second] = ["app.log.1", "app.log.2"].map(|name| folder.path().join(name));
        fs::write(&first, "{}\n").unwrap();
        let (content, mut file) = (Content::read(&first, &layout).unwrap(), Tracked::default());
        (file.identity.head, file.bookmark.position) = (content.head.clone(), 3);
        fs::rename(&first, &second).unwrap();
        fs::write(&first, "{\"next\":1}\n").unwrap();
        assert!(content.fit(&first, &layout, &file) != Fit::Other);
        assert!(content.fit(&second, &layout, &file) == Fit::Whole);
    }
}
