//! Finds the file that a run of format 1 was reading when it crashed before its first checkpoint.
//!
//! Its manifests tell only a name, and how many records lie between two positions.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use corrflow_dataflows::Time;

use super::content::has_records;
use super::finder::{FileOnDisk, Finder};
use crate::base::paths::folder_of;
use crate::engine::input::FileIdentity;

/// `clock` is when the records were read. `None` unless exactly one file can be the one.
pub(super) fn identify(
    finder: &mut Finder,
    log: &str,
    range: Range<u64>,
    records: u64,
    clock: Time,
) -> Option<FileIdentity> {
    let log_path = finder.log_path(&finder.patterns.path(log));
    let fits = |found: &FileOnDisk| has_records(&found.path, &log_path.layout, range.clone(), records).unwrap_or(false);
    let then = UNIX_EPOCH + Duration::from_micros(clock.max(0) as u64);
    let is_made_later = |path: &Path| path.metadata().and_then(|it| it.created()).is_ok_and(|made| made > then);
    // In a folder that was copied every file is new, so that says nothing.
    let is_new = |found: &FileOnDisk| is_made_later(&found.path) && !is_made_later(folder_of(&found.path));
    let active_file = finder.active_file(&log_path).ok().flatten().filter(fits);
    let mut folders = finder.folders(&log_path, std::iter::empty());
    let mut others = finder.rotated(&log_path, &folders, &[]);
    let is_unrotated = |found: &&FileOnDisk| !is_new(found) && !others.iter().any(is_new);
    if let Some(found) = active_file.as_ref().filter(is_unrotated) {
        return Some(finder.identity(found, None));
    }
    folders = finder.beside(&log_path);
    others.extend(finder.rotated(&log_path, &folders, &[]));
    if active_file.is_none() {
        others.extend(finder.matched().iter().filter_map(|path| finder.look(path, &log_path).ok().flatten()));
    }
    others.retain(fits);
    let is_last_resort = others.is_empty();
    others.extend(active_file.filter(|found| is_last_resort || !is_new(found)));
    let found = others.last()?;
    others.iter().all(|other| other.content.starts_like(&found.content.head)).then(|| finder.identity(found, None))
}
