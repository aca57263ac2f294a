//! Finds where rotation has put a log's files.
//!
//! It looks in the log's folder, in the folders inside that, and wherever one of the log's files was last seen. A file
//! that is still to be read is also sought in the folders beside the log's.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, Instant};

use corrflow_connectors::{FileError, Format, Layout};

use super::content::{Comparison, FileContent, FileStamp, Inode};
use super::names::{Certainty, are_of_one_series, origins, without_compression};
use crate::base::paths::{Patterns, folder_of, name_of};
use crate::engine::input::{FileHistory, FileIdentity, TrackedFile};

/// Where a log is written, and how its files are read.
#[derive(Clone)]
pub(super) struct LogPath {
    pub path: PathBuf,
    /// The file that `path` leads to, with symbolic links resolved.
    pub target: Option<PathBuf>,
    /// It has the format that the log's name implies, whatever its rotated files are called.
    pub layout: Rc<Layout>,
    /// The CSV header for files that have none.
    pub header: Option<String>,
}

/// A file as it was on disk when it was looked at.
#[derive(Clone)]
pub(super) struct FileOnDisk {
    /// Symbolic links are resolved.
    pub path: PathBuf,
    pub content: Rc<FileContent>,
}

impl FileOnDisk {
    pub fn name(&self) -> &str {
        name_of(&self.path)
    }

    pub fn inode(&self) -> Inode {
        self.content.stamp.inode
    }

    pub fn modified(&self) -> i64 {
        self.content.stamp.modified
    }

    /// Whether it has the inode at which the tracked file was last seen.
    pub fn has_inode_of(&self, file: &TrackedFile) -> bool {
        file.identity.inode == Some(self.inode().1)
    }

    /// Whether both its inode and its first records are those of the tracked file.
    pub fn is_surely(&self, file: &TrackedFile) -> bool {
        self.has_inode_of(file) && self.content.starts_like(&file.identity.head)
    }

    /// Orders copies of one file, the fullest last. One that is still being compressed does not yet state its length.
    pub fn completeness(&self) -> (u64, bool) {
        let FileContent { is_compressed, length, stamp, .. } = *self.content;
        match is_compressed {
            true if self.path.with_extension("").exists() => (0, false),
            true => (length.into(), false),
            false => (stamp.size, true),
        }
    }

    pub fn compare(&self, log_path: &LogPath, file: &TrackedFile) -> Comparison {
        self.content.compare(&self.path, &log_path.layout, file, false)
    }

    /// Compares more than the heads, for which it may have to decompress the file.
    pub fn compare_thoroughly(&self, log_path: &LogPath, file: &TrackedFile) -> Comparison {
        let is_thorough = !self.has_inode_of(file) && !is_being_compressed(&self.path);
        self.content.compare(&self.path, &log_path.layout, file, is_thorough)
    }

    pub fn is_start_of(&self, other: &Self, log_path: &LogPath) -> bool {
        let (paths, header) = ([&*self.path, &*other.path], log_path.header.as_deref());
        is_being_compressed(&self.path) && self.path.with_extension("") == other.path
            || self.content.is_start_of(&other.content, paths, &log_path.layout, header)
    }
}

/// Whether the name is that of a compressed file whose original is still there.
pub(super) fn is_being_compressed(path: &Path) -> bool {
    has_compressed_name(path) && path.with_extension("").exists()
}

pub(super) fn has_compressed_name(path: &Path) -> bool {
    without_compression(name_of(path)) != name_of(path)
}

impl LogPath {
    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.target.iter().chain([&self.path])
    }

    /// Whether this is the log's active file.
    pub fn leads_to(&self, found: &FileOnDisk) -> bool {
        self.target.as_ref() == Some(&found.path)
    }

    /// Whether rotation could have given one of the log's files this name.
    pub fn may_rotate_to(&self, name: &str) -> bool {
        origins(name).iter().any(|(log, _)| self.paths().any(|path| name_of(path) == log))
    }
}

#[derive(Default)]
struct Listing {
    by_inode: HashMap<u64, PathBuf>,
    /// The files that look rotated, by the name of the log that they may come from.
    rotated: HashMap<String, Vec<(PathBuf, Certainty)>>,
    folders: Vec<PathBuf>,
}

impl Listing {
    /// A folder that cannot be listed holds nothing that could be read. If `path` names it, that is reported elsewhere.
    fn read(folder: &Path) -> Self {
        let mut listing = Self::default();
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            if kind.is_file() {
                for (log, certainty) in origins(name_of(&path)) {
                    listing.rotated.entry(log).or_default().push((path.clone(), certainty));
                }
                listing.by_inode.insert(entry.ino(), path);
            } else if kind.is_dir() || kind.is_symlink() && path.is_dir() {
                listing.folders.extend(path.canonicalize());
            }
        }
        listing
    }
}

pub(super) struct Finder {
    pub patterns: Patterns,
    /// The pipeline's folder, with no symbolic link in it.
    root: PathBuf,
    /// For files that are named as CSV, and for the others.
    layouts: [Rc<Layout>; 2],
    listings: HashMap<PathBuf, Rc<Listing>>,
    listed_since: Instant,
    /// A cache in two generations: used since the last refresh, and before it. The key says whether a file was read as
    /// CSV.
    contents: [HashMap<(FileStamp, bool), Rc<FileContent>>; 2],
}

impl Finder {
    pub fn new(patterns: Patterns, layout: &Layout) -> Self {
        let layouts = [Format::CSV, Format::JSON]
            .map(|named| Rc::new(Layout { format: layout.format.or(Some(named)), ..layout.clone() }));
        let root = patterns.path(".").canonicalize().unwrap_or_default();
        let (listings, contents) = Default::default();
        Self { patterns, root, layouts, listings, listed_since: Instant::now(), contents }
    }

    pub fn list_anew_after(&mut self, age: Duration) {
        if self.listed_since.elapsed() >= age {
            (self.listings, self.listed_since) = (HashMap::new(), Instant::now());
        }
    }

    /// Forgets the folder listings, and the files that were not looked at since the last call.
    pub fn refresh(&mut self) {
        self.list_anew_after(Duration::ZERO);
        self.contents = [HashMap::new(), std::mem::take(&mut self.contents[0])];
    }

    pub fn log_path(&self, path: &Path) -> LogPath {
        let layout = Rc::clone(&self.layouts[usize::from(Format::of_path(path) != Format::CSV)]);
        let folder = folder_of(path).canonicalize().unwrap_or_else(|_| folder_of(path).to_owned());
        let (target, header) = (path.canonicalize().ok(), None);
        LogPath { path: folder.join(path.file_name().unwrap_or_default()), target, layout, header }
    }

    pub fn log_path_of(&self, path: &Path, history: &FileHistory) -> LogPath {
        LogPath { header: history.header.clone(), ..self.log_path(path) }
    }

    pub fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy().into_owned()
    }

    /// `header` applies if the file has none.
    pub fn identity(&self, found: &FileOnDisk, header: Option<&String>) -> FileIdentity {
        let (name, header) = (self.name(&found.path), header.filter(|_| found.content.header.is_none()).cloned());
        FileIdentity { name, inode: Some(found.inode().1), head: found.content.head.clone(), header, skip_reason: None }
    }

    pub fn last_seen(&self, file: &TrackedFile) -> PathBuf {
        self.root.join(&file.identity.name)
    }

    /// `None` if nothing is there. `path` has no symbolic link in it.
    pub fn look(&mut self, path: &Path, log_path: &LogPath) -> Result<Option<FileOnDisk>, FileError> {
        let failed = |cause| FileError::Io { path: path.to_owned(), cause };
        let content = path.metadata().map_err(failed).and_then(|metadata| {
            if !metadata.is_file() {
                let reason = "only a regular file can be followed; append the records to one, or use `corrflow replay`";
                return Err(FileError::Unsupported { path: path.to_owned(), reason });
            }
            let (key, [recent, older]) =
                ((FileStamp::of(&metadata), log_path.layout.format == Some(Format::CSV)), &mut self.contents);
            let content = match recent.get(&key).or_else(|| older.get(&key)) {
                Some(known) => Rc::clone(known),
                None => Rc::new(FileContent::read(path, &log_path.layout, log_path.header.as_deref())?),
            };
            recent.insert((content.stamp, key.1), Rc::clone(&content));
            Ok(content)
        });
        match content {
            Ok(content) => Ok(Some(FileOnDisk { path: path.to_owned(), content })),
            Err(FileError::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The files that the source's `path` matches now, with symbolic links resolved.
    pub fn matched(&self) -> Vec<PathBuf> {
        self.patterns.find(false).unwrap_or_default().iter().flat_map(|path| path.canonicalize()).collect()
    }

    /// The file that the log's name leads to.
    pub fn active_file(&mut self, log_path: &LogPath) -> Result<Option<FileOnDisk>, FileError> {
        log_path.target.as_ref().map_or(Ok(None), |target| self.look(target, log_path))
    }

    fn list(&mut self, folder: &Path) -> Rc<Listing> {
        Rc::clone(self.listings.entry(folder.to_owned()).or_insert_with(|| Rc::new(Listing::read(folder))))
    }

    /// The folders inside `folder`, except those that hold a log of the same name of their own.
    fn inside(&mut self, folder: &Path, log_path: &LogPath) -> Vec<PathBuf> {
        let name = name_of(&log_path.path);
        self.list(folder).folders.iter().filter(|folder| !folder.join(name).exists()).cloned().collect()
    }

    /// The folders to search for a log's files. `seen` are the paths at which they were last seen.
    pub fn folders(&mut self, log_path: &LogPath, seen: impl Iterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
        let own: BTreeSet<_> = log_path.paths().map(|path| folder_of(path).to_owned()).collect();
        let inner: Vec<_> = own.iter().flat_map(|folder| self.inside(folder, log_path)).collect();
        own.into_iter().chain(inner).chain(seen.map(|path| folder_of(&path).to_owned())).collect()
    }

    pub fn beside(&mut self, log_path: &LogPath) -> BTreeSet<PathBuf> {
        // In a folder that anyone can write, such as /tmp, the neighbours may be other users'.
        let is_private = |folder: &&Path| folder.metadata().is_ok_and(|metadata| metadata.mode() & 0o002 == 0);
        let parent = folder_of(&log_path.path).parent().filter(is_private);
        parent.map(|parent| self.inside(parent, log_path)).into_iter().flatten().collect()
    }

    /// The files in its folder whose names differ from this one's only in their numbers.
    pub fn series(&mut self, path: &Path) -> Vec<PathBuf> {
        let is_like = |other: &&PathBuf| are_of_one_series(name_of(path), name_of(other));
        self.list(folder_of(path)).by_inode.values().filter(is_like).cloned().collect()
    }

    /// The files of [`Finder::rotated_names`] that can be read.
    pub fn rotated(&mut self, log_path: &LogPath, folders: &BTreeSet<PathBuf>, logs: &[&str]) -> Vec<FileOnDisk> {
        let names = self.rotated_names(log_path, folders, logs).into_iter();
        names.filter_map(|(path, _)| self.look(&path, log_path).ok().flatten()).collect()
    }

    /// The files in these folders that are named as if they were rotated from the log or one of `logs`.
    pub fn rotated_names(
        &mut self,
        log_path: &LogPath,
        folders: &BTreeSet<PathBuf>,
        logs: &[&str],
    ) -> Vec<(PathBuf, Certainty)> {
        let mut found = Vec::new();
        let logs: BTreeSet<_> = log_path.paths().map(|path| name_of(path)).chain(logs.iter().copied()).collect();
        for listing in folders.iter().map(|folder| self.list(folder)).collect::<Vec<_>>() {
            found.extend(logs.iter().filter_map(|log| listing.rotated.get(*log)).flatten().cloned());
        }
        found
    }

    /// The best copy from which to read a tracked file. `others` are further candidates, and `is_free` is false for a
    /// file that is known to be another tracked one.
    pub fn locate(
        &mut self,
        log_path: &LogPath,
        history: &FileHistory,
        file: &TrackedFile,
        others: &[PathBuf],
        is_free: impl Fn(&FileOnDisk) -> bool,
    ) -> Option<FileOnDisk> {
        let (seen, active_file) = (self.last_seen(file), self.active_file(log_path).ok().flatten());
        let is_it = |found: &FileOnDisk| is_free(found) && found.compare(log_path, file) == Comparison::Whole;
        if file.identity.head.is_empty() {
            return active_file.filter(is_it);
        }
        // An editor that saves a file moves its inode to a backup, so the name goes first unless it was rotated.
        let rank = |found: &FileOnDisk| {
            let (has_inode, is_active) = (found.has_inode_of(file), log_path.leads_to(found));
            let is_rotated = has_inode && !is_active && log_path.may_rotate_to(found.name());
            (is_rotated, is_active, has_inode, found.completeness())
        };
        let unmoved = self.look(&seen, log_path).ok().flatten();
        if let Some(found) = unmoved.as_ref().filter(|it| matches!(rank(it), (true, ..) | (_, true, true, ..)))
            && is_it(found)
        {
            return unmoved;
        }
        let mut candidates: Vec<_> = active_file.into_iter().chain(unmoved).collect();
        candidates.extend(others.iter().filter_map(|path| self.look(path, log_path).ok().flatten()));
        let seen_all: Vec<_> = history.files.iter().map(|file| self.last_seen(file)).collect();
        let near = self.folders(log_path, seen_all.into_iter());
        let mut best_in = |finder: &mut Self, folders: BTreeSet<PathBuf>| {
            candidates.extend(finder.rotated(log_path, &folders, &[name_of(&seen)]));
            for folder in &folders {
                let path = file.identity.inode.and_then(|inode| finder.list(folder).by_inode.get(&inode).cloned());
                candidates.extend(path.and_then(|path| finder.look(&path, log_path).ok().flatten()));
            }
            candidates.retain(|found| found.content.starts_like(&file.identity.head));
            candidates.sort_by_cached_key(rank);
            // Files that start with the same banner have the same head, so that cannot tell them apart.
            let has_rivals = candidates.windows(2).any(|pair| pair[0].path != pair[1].path);
            candidates
                .drain(..)
                .rfind(|it| is_it(it) && (!has_rivals || it.compare_thoroughly(log_path, file) == Comparison::Whole))
        };
        best_in(self, near).or_else(|| {
            let beside = file.is_open.then(|| self.beside(log_path))?;
            best_in(self, beside)
        })
    }
}
