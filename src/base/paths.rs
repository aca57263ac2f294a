//! Finds the files that paths and globs name, as a shell would, and says why where it finds none.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use super::suggest;

const RELATIVE: &str = "a path is relative to the folder of the pipeline file";
const WILDCARDS: [char; 3] = ['*', '?', '['];
/// The path that means standard input, and what stands for that among a source's files.
pub(crate) const DASH: &str = "-";
const STANDARD_INPUT: &str = "<stdin>";

pub(crate) struct PathError {
    pub message: String,
    pub help: String,
    /// Whether it is only that no file is there just now.
    pub is_absence: bool,
}

impl PathError {
    fn new(message: String, help: impl Into<String>) -> Self {
        Self { message, help: help.into(), is_absence: false }
    }

    fn absence(message: String, help: impl Into<String>) -> Self {
        Self { is_absence: true, ..Self::new(message, help) }
    }

    fn unlisted(folder: &Path, cause: &io::Error) -> Self {
        Self::new(format!("cannot list {folder:?}: {cause}"), "check its permissions")
    }
}

/// A source's `path` as written, to look for files again while a run goes on.
#[derive(Clone, Default)]
pub(crate) struct Patterns {
    folder: PathBuf,
    written: Vec<String>,
}

impl Patterns {
    /// `written` are paths and globs, relative to `folder`.
    pub fn new(written: Vec<String>, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), written }
    }

    /// The files that are there now, each once. Unless `all_needed`, an item that finds none is no fault.
    pub fn find(&self, all_needed: bool) -> Result<Vec<PathBuf>, String> {
        let mut files = Vec::new();
        for written in &self.written {
            match expand(written, &self.folder) {
                Ok(found) => files.extend(found),
                Err(fault) if fault.is_absence && !all_needed => {}
                Err(PathError { message, help, .. }) => return Err(format!("{message}; {help}")),
            }
        }
        Ok(each_once(files))
    }

    /// Whether every file that is named without a wildcard is there, and at least one in all.
    pub fn is_complete(&self, found: &[PathBuf]) -> bool {
        !found.is_empty() && self.written.iter().all(|it| it.contains(WILDCARDS) || self.path(it).exists())
    }

    /// Where more records go: the last file that is there, or else the first that is named without a wildcard.
    pub fn last(&self) -> Option<PathBuf> {
        let plain = || self.written.iter().find(|written| !written.contains(WILDCARDS)).cloned();
        let last = self.find(false).ok()?.pop().map(|file| self.name(&file));
        last.or_else(plain).filter(|name| !is_standard_input(name.as_ref())).map(|name| self.path(&name))
    }

    /// It does not depend on where the program was started.
    pub fn name(&self, file: &Path) -> String {
        file.strip_prefix(&self.folder).unwrap_or(file).to_string_lossy().into_owned()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }
}

/// The folder that holds a file, in a form that can be opened: `.` for a bare name.
pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

/// The last part of a path. It is empty if there is none, or if it is not UTF-8.
pub(crate) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

pub(crate) fn is_standard_input(file: &Path) -> bool {
    file == Path::new(STANDARD_INPUT)
}

/// Keeps one name of each file: the first of those that go through the fewest symbolic links.
pub(crate) fn each_once(files: Vec<PathBuf>) -> Vec<PathBuf> {
    let links = |index: usize| files[index].ancestors().filter(|it| it.is_symlink()).count();
    let (mut best, mut is_kept) = (HashMap::new(), vec![true; files.len()]);
    for (index, file) in files.iter().enumerate() {
        let Some(metadata) = file.metadata().ok().filter(fs::Metadata::is_file) else { continue };
        let kept = best.entry((metadata.dev(), metadata.ino())).or_insert(index);
        if *kept != index {
            is_kept[if links(index) < links(*kept) { std::mem::replace(kept, index) } else { index }] = false;
        }
    }
    files.into_iter().zip(is_kept).filter_map(|(file, is_kept)| is_kept.then_some(file)).collect()
}

/// The files that one path or glob names, sorted.
pub(crate) fn expand(written: &str, folder: &Path) -> Result<Vec<PathBuf>, PathError> {
    if written.is_empty() {
        return Err(PathError::new("the path is empty".to_owned(), "write it like path = \"cards.jsonl\""));
    }
    if written == DASH {
        return Ok(vec![STANDARD_INPUT.into()]);
    }
    let path = folder.join(written);
    if path.is_dir() {
        let help = format!("name the files in it, such as {:?}", Path::new(written).join("*.jsonl"));
        return Err(PathError::new(format!("{path:?} is a directory"), help));
    }
    find(written, folder, |found| !found.is_dir())
}

/// The files and folders that one path or glob names, sorted.
pub(crate) fn files_and_folders(written: &str, folder: &Path) -> Result<Vec<PathBuf>, PathError> {
    find(written, folder, |_| true)
}

fn find(written: &str, folder: &Path, is_wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>, PathError> {
    // A file that exists under the very name wins, so `export[1].csv` needs no escapes.
    let path = folder.join(written);
    match fs::metadata(&path) {
        Ok(_) => Ok(vec![path]),
        Err(_) if written.contains(WILDCARDS) => matches(written, folder, is_wanted),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(PathError::absence(format!("there is no file {path:?}"), neighbour(written, &path)))
        }
        Err(error) => {
            Err(PathError::new(format!("cannot read {path:?}: {error}"), "check the path and its permissions"))
        }
    }
}

fn matches(written: &str, folder: &Path, is_wanted: fn(&Path) -> bool) -> Result<Vec<PathBuf>, PathError> {
    let denial = |path: &Path| fs::metadata(path).err().filter(|it| it.kind() == io::ErrorKind::PermissionDenied);
    let mut files = glob(Path::new(written), folder, written)?;
    // The library takes a name that it may not look up for one that is not there.
    for parent in Path::new(written).ancestors().skip(1) {
        let found =
            if parent.as_os_str().is_empty() { vec![folder.to_owned()] } else { glob(parent, folder, written)? };
        for parent in found {
            if let Some(cause) = denial(&parent.join(".")) {
                return Err(PathError::unlisted(&parent, &cause));
            }
        }
    }
    for file in &files {
        if let Some(cause) = denial(file) {
            let help = "check its permissions, and those of the folders that it leads through";
            return Err(PathError::new(format!("cannot read {file:?}: {cause}"), help));
        }
    }
    files.retain(|file| is_wanted(file));
    files.sort_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
    if files.is_empty() {
        return Err(PathError::absence(format!("no file matches {:?}", folder.join(written)), RELATIVE));
    }
    Ok(files)
}

/// What `part`, which is `written` or a start of it, matches.
fn glob(part: &Path, folder: &Path, written: &str) -> Result<Vec<PathBuf>, PathError> {
    let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(part);
    let found = glob::glob(&pattern.to_string_lossy()).map_err(|error| {
        PathError::new(format!("{written:?} is not a valid glob: {}", error.msg), "write it like \"logs/*.jsonl\"")
    })?;
    // As in a shell, a wildcard does not find hidden files, such as those that editors leave.
    let (mut paths, hidden) = (Vec::new(), hidden_parts(&folder.join(part)));
    for path in found {
        match path {
            Ok(path) => paths.extend(Some(path).filter(|path| hidden_parts(path) <= hidden)),
            Err(error) if error.error().kind() == io::ErrorKind::NotFound || hidden_parts(error.path()) > hidden => {}
            // Skipping a folder that cannot be listed would silently lose its files.
            Err(error) => return Err(PathError::unlisted(error.path(), error.error())),
        }
    }
    Ok(paths)
}

fn hidden_parts(path: &Path) -> usize {
    let is_hidden =
        |part: &Component<'_>| matches!(part, Component::Normal(name) if name.as_encoded_bytes()[0] == b'.');
    path.components().filter(is_hidden).count()
}

/// Suggests a file in the same folder with nearly the same name.
fn neighbour(written: &str, missing: &Path) -> String {
    let folder = folder_of(missing);
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    match suggest::nearest(&missing.file_name().unwrap_or_default().to_string_lossy(), &names) {
        Some(name) => format!("did you mean {:?}?", Path::new(written).with_file_name(name)),
        None => RELATIVE.to_owned(),
    }
}
