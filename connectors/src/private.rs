//! Files and folders that hold raw records, and so are for their owner alone.

use std::fs::{self, DirBuilder, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// Options under which a file is private from the moment it is created.
pub fn file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

/// Creates a private folder, or [restricts](restrict) the one that is there. Missing parents get the usual mode.
pub fn create_folder(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    DirBuilder::new().recursive(true).mode(0o700).create(path).map(|()| restrict(path))
}

/// Makes a file or folder private if everyone has access to it. Access for a group alone was given on purpose, and
/// stays.
///
/// It does nothing where modes cannot be set, as on another user's file or on some network file systems.
pub fn restrict(path: &Path) {
    let mode = fs::metadata(path).map_or(0, |metadata| metadata.permissions().mode());
    if mode & 0o007 != 0 {
        let _ = fs::set_permissions(path, Permissions::from_mode(mode & 0o700));
    }
}
