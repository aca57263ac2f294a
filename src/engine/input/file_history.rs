//! The files that a followed log has had, and how far each is read. It is stored in checkpoints.
//!
//! A log is one partition, and rotation gives it one file after another. Its history changes only through the
//! [`FileChange`]s in manifests, so it is the same on every worker and in recovery. Processes exchange it with bincode,
//! so no field may be skipped in serializing.

use serde::{Deserialize, Serialize};

use super::Cursor;

/// Hashes of a file's first records.
pub(crate) type FirstHashes = Vec<u64>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct FileHistory {
    /// The oldest first.
    pub files: Vec<TrackedFile>,
    /// The serial number of the next file.
    pub next: u64,
    /// `None` for a history that was made from format 1, until its files have been looked for.
    pub start: Option<FollowStart>,
    /// Rotated files modified up to this time, in nanoseconds, are accounted for. An unreadable one is then no loss.
    #[serde(default)]
    pub accounted: i64,
    /// The last CSV header that the log has had.
    #[serde(default)]
    pub header: Option<String>,
}

/// The state of a log when it was first followed. Files that had been rotated by then are not read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FollowStart {
    /// The newest time of modification among the log's files then, in nanoseconds.
    pub modified: i64,
    /// Identifies the newest rotated file, which may yet be compressed or get a late line.
    pub rotated: FirstHashes,
    /// The inode of the file that had the log's name. Nothing else identifies that while it is empty.
    #[serde(default)]
    pub inode: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TrackedFile {
    pub serial: u64,
    pub identity: FileIdentity,
    pub bookmark: Bookmark,
    /// Whether it is being read, or waits for that.
    pub is_open: bool,
    /// Whether it has ever been read to its end and closed.
    pub was_closed: bool,
    /// Its [length](corrflow_connectors::FileReader::length) when it was last closed or reopened.
    pub length: u32,
}

/// A file is identified by its `head`. Its name and inode only say where to look first, since a copy has others.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileIdentity {
    pub name: String,
    pub inode: Option<u64>,
    pub head: FirstHashes,
    /// The CSV header that applies to a file without one.
    #[serde(default)]
    pub header: Option<String>,
    #[serde(default, rename = "obstacle")]
    pub skip_reason: Option<SkipReason>,
}

/// Why a file in a log is not read. Such a file has an empty `head`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SkipReason {
    Unreadable {
        modified: i64,
        error: String,
    },
    /// Its name fits a rotated file, but it could be a log of its own.
    #[serde(rename = "doubtful")]
    Ambiguous,
}

/// How far a file has been read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Bookmark {
    pub position: u64,
    /// The position and the hash of the record before it.
    pub last: Option<(u64, u64)>,
    /// Whether more is known to follow.
    pub has_more: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FileChange {
    Started(FollowStart),
    /// The log's next file.
    Added(FileIdentity),
    /// A file has moved, or more of its head is known.
    Seen(u64, FileIdentity),
    /// The current file was read up to here.
    Read(Bookmark),
    Closed {
        serial: u64,
        length: Option<u32>,
    },
    /// A closed file has another length now.
    Reopened(u64, u32),
    Forgotten(u64),
    Accounted(i64),
    Header(String),
}

impl FileHistory {
    /// Format 1 knew a partition's one file by its name and first record.
    pub fn of_format_1(name: &str, cursor: &Cursor) -> Self {
        let identity =
            FileIdentity { name: name.to_owned(), head: cursor.first.into_iter().collect(), ..FileIdentity::default() };
        let mut history = Self::default();
        history.add(identity, Bookmark { position: cursor.position, ..Bookmark::default() });
        history
    }

    /// The file that the partition's records and positions come from.
    pub fn current(&self) -> Option<&TrackedFile> {
        self.files.iter().find(|file| file.is_open)
    }

    pub fn current_mut(&mut self) -> Option<&mut TrackedFile> {
        self.files.iter_mut().find(|file| file.is_open)
    }

    pub fn apply(&mut self, change: &FileChange) {
        match change {
            FileChange::Started(start) => self.start = Some(start.clone()),
            FileChange::Added(identity) => {
                self.add(identity.clone(), Bookmark { has_more: true, ..Bookmark::default() })
            }
            FileChange::Seen(serial, identity) => self.change(*serial, |file| file.identity = identity.clone()),
            FileChange::Read(bookmark) => self.current_mut().into_iter().for_each(|file| file.bookmark = *bookmark),
            FileChange::Closed { serial, length } => self.change(*serial, |file| {
                (file.is_open, file.was_closed, file.bookmark.has_more) = (false, true, false);
                file.length = length.unwrap_or(file.length);
            }),
            FileChange::Reopened(serial, length) => {
                self.change(*serial, |file| (file.is_open, file.length) = (true, *length));
            }
            FileChange::Forgotten(serial) => self.files.retain(|file| file.serial != *serial),
            FileChange::Accounted(modified) => self.accounted = self.accounted.max(*modified),
            FileChange::Header(header) => self.header = Some(header.clone()),
        }
    }

    fn add(&mut self, identity: FileIdentity, bookmark: Bookmark) {
        let serial = self.next;
        self.files.push(TrackedFile { serial, identity, bookmark, is_open: true, was_closed: false, length: 0 });
        self.next += 1;
    }

    fn change(&mut self, serial: u64, change: impl FnOnce(&mut TrackedFile)) {
        if let Some(file) = self.files.iter_mut().find(|file| file.serial == serial) {
            change(file);
        }
    }
}
