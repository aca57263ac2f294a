//! Finds the files that one item of `include` stands for.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::base::paths::{PathError, files_and_folders};
use crate::config::toml::Location;

const TEST_SUFFIX: &str = ".test.toml";

/// The same for every path to one file or folder.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct FileId(u64, u64);

impl FileId {
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::from)
    }
}

impl From<&fs::Metadata> for FileId {
    fn from(metadata: &fs::Metadata) -> Self {
        Self(metadata.dev(), metadata.ino())
    }
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Toml,
    Yaml,
}

impl Kind {
    /// Editors' backups, such as `a.toml~`, `a.toml.bak` and `#a.toml#`, have none.
    fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "toml" if !path.to_string_lossy().ends_with(TEST_SUFFIX) => Some(Self::Toml),
            "yml" | "yaml" => Some(Self::Yaml),
            _ => None,
        }
    }
}

pub(super) struct Found {
    pub path: PathBuf,
    pub id: FileId,
    pub kind: Kind,
    /// Whether the item is the path of this very file.
    pub is_named: bool,
}

/// The files, sorted by name within each folder. Problems are reported `at` the item.
pub(super) fn files(written: &str, folder: &Path, at: &Location) -> Vec<Found> {
    if written.is_empty() {
        at.error("the path is empty", "write it like include = [\"scopes\"]");
        return Vec::new();
    }
    let paths = files_and_folders(written, folder);
    let Ok(paths) = paths.map_err(|PathError { message, help, .. }| at.error(message, help)) else { return Vec::new() };
    let named = folder.join(written);
    let mut search = Search { at, found: Vec::new(), folders: HashSet::new() };
    if named.exists() && !named.is_dir() {
        match Kind::of(&named).zip(FileId::of(&named)) {
            Some((kind, id)) => search.found.push(Found { path: named, id, kind, is_named: true }),
            None if written.ends_with(TEST_SUFFIX) => {
                at.error(format!("{named:?} holds rule tests"), "remove this item; `corrflow test` runs them");
            }
            None => at.error(format!("{named:?} cannot be included"), "name a folder, or a .toml, .yml or .yaml file"),
        }
    } else {
        paths.into_iter().for_each(|path| search.visit(path));
        if search.found.is_empty() {
            at.warn(format!("{named:?} holds no .toml, .yml or .yaml file"), "check the path, or remove this item");
        }
    }
    search.found
}

struct Search<'a> {
    at: &'a Location,
    found: Vec<Found>,
    /// Symbolic links are followed, and can lead back to a folder above.
    folders: HashSet<FileId>,
}

impl Search<'_> {
    fn visit(&mut self, path: PathBuf) {
        match (fs::metadata(&path), Kind::of(&path)) {
            (Ok(metadata), _) if metadata.is_dir() && self.folders.insert((&metadata).into()) => self.enter(&path),
            (Ok(metadata), Some(kind)) if metadata.is_file() => {
                self.found.push(Found { path, id: (&metadata).into(), kind, is_named: false });
            }
            // Passing over what may be rules would silently switch them off.
            (Err(cause), kind) if kind.is_some() || cause.kind() == io::ErrorKind::PermissionDenied => {
                let help = if path.is_symlink() { "mend or remove the link" } else { "check its permissions" };
                self.at.error(format!("cannot read {path:?}: {cause}"), help);
            }
            _ => {}
        }
    }

    /// Leaving out what is hidden also leaves out `..data`, where Kubernetes keeps the files that it mounts as links.
    fn enter(&mut self, folder: &Path) {
        let names = fs::read_dir(folder).and_then(|it| it.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = names.unwrap_or_else(|cause| {
            self.at.error(format!("cannot list {folder:?}: {cause}"), "check its permissions");
            Vec::new()
        });
        names.retain(|name| !name.as_encoded_bytes().starts_with(b".") && name != "lost+found");
        names.sort();
        names.into_iter().for_each(|name| self.visit(folder.join(name)));
    }
}
