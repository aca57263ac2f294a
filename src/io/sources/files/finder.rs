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

use super::content::{Content, Fit, Stamp};
use super::names::{Likeness, are_of_one_series, origins, unpacked};
use crate::base::paths::{Patterns, folder_of};
use crate::engine::input::{FileHistory, FileIdentity, TrackedFile};

/// A log's name, as a path.
#[derive(Clone)]
pub(super) struct Home {
    pub path: PathBuf,
    /// The same with no symbolic link in it, if it leads to a file.
    pub target: Option<PathBuf>,
    /// With the format that the log's name implies, whatever its files are called later.
    pub layout: Rc<Layout>,
    /// The CSV header for files that have none.
    pub header: Option<String>,
}

/// A file as it is now.
#[derive(Clone)]
pub(super) struct Found {
    /// With no symbolic link in it.
    pub path: PathBuf,
    pub content: Rc<Content>,
}

impl Found {
    pub fn name(&self) -> &str {
        name_of(&self.path)
    }

    /// Orders copies of one file, the fullest last. One that is still being compressed does not yet state its length.
    pub fn fullness(&self) -> (u64, bool) {
        let Content { is_compressed, length, stamp, .. } = *self.content;
        match is_compressed {
            true if self.path.with_extension("").exists() => (0, false),
            true => (length.into(), false),
            false => (stamp.size, true),
        }
    }

    pub fn fit(&self, home: &Home, file: &TrackedFile) -> Fit {
        self.content.fit(&self.path, &home.layout, file, false)
    }

    /// For when a head is not enough. It may have to decompress the file.
    pub fn fit_thoroughly(&self, home: &Home, file: &TrackedFile) -> Fit {
        let is_known = Some(self.content.stamp.inode.1) == file.identity.inode;
        self.content.fit(&self.path, &home.layout, file, !is_known && !is_being_packed(&self.path))
    }

    pub fn is_start_of(&self, other: &Self, home: &Home) -> bool {
        let (paths, header) = ([&*self.path, &*other.path], home.header.as_deref());
        is_being_packed(&self.path) && self.path.with_extension("") == other.path
            || self.content.is_start_of(&other.content, paths, &home.layout, header)
    }
}

/// Whether it is named as compressed, and what it is made from is still there.
pub(super) fn is_being_packed(path: &Path) -> bool {
    unpacked(name_of(path)) != name_of(path) && path.with_extension("").exists()
}

pub(super) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

impl Home {
    fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.target.iter().chain([&self.path])
    }

    /// Whether rotation could have given one of the log's files this name.
    pub fn may_rotate_to(&self, name: &str) -> bool {
        origins(name).iter().any(|(log, _)| self.paths().any(|path| name_of(path) == log))
    }
}

#[derive(Default)]
struct Listing {
    by_inode: HashMap<u64, PathBuf>,
    /// By the name of the log that they may come from.
    rotated: HashMap<String, Vec<(PathBuf, Likeness)>>,
    folders: Vec<PathBuf>,
}

impl Listing {
    /// A folder that cannot be listed holds nothing that could be read. If `path` names it, that is reported elsewhere.
    fn read(folder: &Path) -> Self {
        let mut listing = Self::default();
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            if kind.is_file() {
                for (log, likeness) in origins(name_of(&path)) {
                    listing.rotated.entry(log).or_default().push((path.clone(), likeness));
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
    /// By stamp and whether it was read as CSV: what was used since the last refresh, and before it.
    contents: [HashMap<(Stamp, bool), Rc<Content>>; 2],
}

impl Finder {
    pub fn new(patterns: Patterns, layout: &Layout) -> Self {
        let layouts = [Format::CSV, Format::JSON]
            .map(|named| Rc::new(Layout { format: layout.format.or(Some(named)), ..layout.clone() }));
        let root = patterns.path(".").canonicalize().unwrap_or_default();
        Self {
            patterns,
            root,
            layouts,
            listings: HashMap::new(),
            listed_since: Instant::now(),
            contents: Default::default(),
        }
    }

    pub fn list_anew_after(&mut self, age: Duration) {
        if self.listed_since.elapsed() >= age {
            (self.listings, self.listed_since) = (HashMap::new(), Instant::now());
        }
    }

    /// Makes it list folders anew, and forget the files that it has not met since the last call.
    pub fn refresh(&mut self) {
        self.list_anew_after(Duration::ZERO);
        self.contents = [HashMap::new(), std::mem::take(&mut self.contents[0])];
    }

    pub fn home(&self, path: &Path) -> Home {
        let layout = Rc::clone(&self.layouts[usize::from(Format::of_path(path) != Format::CSV)]);
        let folder = folder_of(path).canonicalize().unwrap_or_else(|_| folder_of(path).to_owned());
        let (target, header) = (path.canonicalize().ok(), None);
        Home { path: folder.join(path.file_name().unwrap_or_default()), target, layout, header }
    }

    pub fn home_of(&self, path: &Path, history: &FileHistory) -> Home {
        Home { header: history.header.clone(), ..self.home(path) }
    }

    pub fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy().into_owned()
    }

    /// `header` applies if the file has none.
    pub fn identity(&self, found: &Found, header: Option<&String>) -> FileIdentity {
        let (name, header) = (self.name(&found.path), header.filter(|_| found.content.header.is_none()).cloned());
        FileIdentity {
            name,
            inode: Some(found.content.stamp.inode.1),
            head: found.content.head.clone(),
            header,
            skip_reason: None,
        }
    }

    pub fn last_seen(&self, file: &TrackedFile) -> PathBuf {
        self.root.join(&file.identity.name)
    }

    /// `None` if nothing is there. `path` has no symbolic link in it.
    pub fn look(&mut self, path: &Path, home: &Home) -> Result<Option<Found>, FileError> {
        let failed = |cause| FileError::Io { path: path.to_owned(), cause };
        let content = path.metadata().map_err(failed).and_then(|metadata| {
            if !metadata.is_file() {
                let reason = "only a regular file can be followed; append the records to one, or use `corrflow replay`";
                return Err(FileError::Unsupported { path: path.to_owned(), reason });
            }
            let (key, [recent, older]) =
                ((Stamp::of(&metadata), home.layout.format == Some(Format::CSV)), &mut self.contents);
            let known = recent.get(&key).or_else(|| older.get(&key)).cloned();
            let content =
                known.map_or_else(|| Content::read(path, &home.layout, home.header.as_deref()).map(Rc::new), Ok)?;
            recent.insert((content.stamp, key.1), Rc::clone(&content));
            Ok(content)
        });
        match content {
            Ok(content) => Ok(Some(Found { path: path.to_owned(), content })),
            Err(FileError::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The file that the log's name leads to.
    pub fn at_home(&mut self, home: &Home) -> Result<Option<Found>, FileError> {
        home.target.as_ref().map_or(Ok(None), |target| self.look(target, home))
    }

    fn list(&mut self, folder: &Path) -> Rc<Listing> {
        Rc::clone(self.listings.entry(folder.to_owned()).or_insert_with(|| Rc::new(Listing::read(folder))))
    }

    /// The folders inside one, but for those that have a log of this name of their own.
    fn inside(&mut self, folder: &Path, home: &Home) -> Vec<PathBuf> {
        let name = name_of(&home.path);
        self.list(folder).folders.iter().filter(|folder| !folder.join(name).exists()).cloned().collect()
    }

    /// `seen` is where the log's files were last seen.
    pub fn folders(&mut self, home: &Home, seen: impl Iterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
        let own: BTreeSet<_> = home.paths().map(|path| folder_of(path).to_owned()).collect();
        let inner: Vec<_> = own.iter().flat_map(|folder| self.inside(folder, home)).collect();
        own.into_iter().chain(inner).chain(seen.map(|path| folder_of(&path).to_owned())).collect()
    }

    pub fn beside(&mut self, home: &Home) -> BTreeSet<PathBuf> {
        // What lies beside a folder in /tmp is anybody's.
        let is_private = |folder: &&Path| folder.metadata().is_ok_and(|metadata| metadata.mode() & 0o002 == 0);
        let parent = folder_of(&home.path).parent().filter(is_private);
        parent.map(|parent| self.inside(parent, home)).into_iter().flatten().collect()
    }

    /// The files in its folder whose names differ from this one's only in their numbers.
    pub fn series(&mut self, path: &Path) -> Vec<PathBuf> {
        let is_like = |other: &&PathBuf| are_of_one_series(name_of(path), name_of(other));
        self.list(folder_of(path)).by_inode.values().filter(is_like).cloned().collect()
    }

    /// Those of [`Finder::rotated_names`] that can be read.
    pub fn rotated(&mut self, home: &Home, folders: &BTreeSet<PathBuf>, logs: &[&str]) -> Vec<Found> {
        let names = self.rotated_names(home, folders, logs).into_iter();
        names.filter_map(|(path, _)| self.look(&path, home).ok().flatten()).collect()
    }

    /// The files in these folders that are named as if they were rotated from the log or one of `logs`.
    pub fn rotated_names(
        &mut self,
        home: &Home,
        folders: &BTreeSet<PathBuf>,
        logs: &[&str],
    ) -> Vec<(PathBuf, Likeness)> {
        let mut found = Vec::new();
        let logs: BTreeSet<_> = home.paths().map(|path| name_of(path)).chain(logs.iter().copied()).collect();
        for listing in folders.iter().map(|folder| self.list(folder)).collect::<Vec<_>>() {
            found.extend(logs.iter().filter_map(|log| listing.rotated.get(*log)).flatten().cloned());
        }
        found
    }

    /// The best place to read a tracked file from. `others` are more files that it may be, and `is_free` turns away
    /// those that are known to be another.
    pub fn locate(
        &mut self,
        home: &Home,
        history: &FileHistory,
        file: &TrackedFile,
        others: &[PathBuf],
        is_free: impl Fn(&Found) -> bool,
    ) -> Option<Found> {
        let (seen, at_home) = (self.last_seen(file), self.at_home(home).ok().flatten());
        let is_it = |found: &Found| is_free(found) && found.fit(home, file) == Fit::Whole;
        if file.identity.head.is_empty() {
            return at_home.filter(is_it);
        }
        // An editor that saves a file moves its inode to a backup, so the name goes first unless it was rotated.
        let rank = |found: &Found| {
            let has_inode = Some(found.content.stamp.inode.1) == file.identity.inode;
            let is_home = Some(&found.path) == home.target.as_ref();
            let is_rotated = has_inode && !is_home && home.may_rotate_to(found.name());
            (is_rotated, is_home, has_inode, found.fullness())
        };
        let unmoved = self.look(&seen, home).ok().flatten();
        if let Some(found) = unmoved.as_ref().filter(|it| matches!(rank(it), (true, ..) | (_, true, true, ..)))
            && is_it(found)
        {
            return unmoved;
        }
        let mut candidates: Vec<_> = at_home.into_iter().chain(unmoved).collect();
        candidates.extend(others.iter().filter_map(|path| self.look(path, home).ok().flatten()));
        let seen_all: Vec<_> = history.files.iter().map(|file| self.last_seen(file)).collect();
        let near = self.folders(home, seen_all.into_iter());
        let mut best_in = |finder: &mut Self, folders: BTreeSet<PathBuf>| {
            candidates.extend(finder.rotated(home, &folders, &[name_of(&seen)]));
            for folder in &folders {
                let path = file.identity.inode.and_then(|inode| finder.list(folder).by_inode.get(&inode).cloned());
                candidates.extend(path.and_then(|path| finder.look(&path, home).ok().flatten()));
            }
            candidates.retain(|found| found.content.starts_like(&file.identity.head));
            candidates.sort_by_cached_key(rank);
            // Files that share a banner have one head.
            let has_rivals = candidates.windows(2).any(|pair| pair[0].path != pair[1].path);
            candidates.drain(..).rfind(|it| is_it(it) && (!has_rivals || it.fit_thoroughly(home, file) == Fit::Whole))
        };
        best_in(self, near).or_else(|| {
            let beside = file.is_open.then(|| self.beside(home))?;
            best_in(self, beside)
        })
    }
}
