//! Finds the file that a run of format 1 was reading when it crashed before its first checkpoint.
//!
//! Its manifests tell only a name, and how many records lie between two positions.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use corrflow_dataflows::Time;

use super::content::has_records;
use super::finder::{Finder, Found};
use crate::base::paths::folder_of;
use crate::engine::input::FileIdentity;

/// `clock` is when the records were read. `None` unless just one file can be it.
pub(super) fn identify(
    finder: &mut Finder,
    log: &str,
    range: Range<u64>,
    records: u64,
    clock: Time,
) -> Option<FileIdentity> {
    let home = finder.home(&finder.patterns.path(log));
    let fits = |found: &Found| has_records(&found.path, &home.layout, range.clone(), records).unwrap_or(false);
    let then = UNIX_EPOCH + Duration::from_micros(clock.max(0) as u64);
    let is_made_later = |path: &Path| path.metadata().and_then(|it| it.created()).is_ok_and(|made| made > then);
    // In a folder that was copied, all is new.
    let is_new = |found: &Found| is_made_later(&found.path) && !is_made_later(folder_of(&found.path));
    let at_home = finder.at_home(&home).ok().flatten().filter(fits);
    let mut folders = finder.folders(&home, std::iter::empty());
    let mut others = finder.rotated(&home, &folders, &[]);
    let is_unrotated = |found: &&Found| !is_new(found) && !others.iter().any(is_new);
    if let Some(found) = at_home.as_ref().filter(is_unrotated) {
        return Some(finder.identity(found, None));
    }
    folders = finder.beside(&home);
    others.extend(finder.rotated(&home, &folders, &[]));
    if at_home.is_none() {
        let matched = finder.patterns.find(false).unwrap_or_default();
        let matched = matched.iter().flat_map(|path| path.canonicalize());
        others.extend(matched.filter_map(|path| finder.look(&path, &home).ok().flatten()));
    }
    others.retain(fits);
    let is_last_resort = others.is_empty();
    others.extend(at_home.filter(|found| is_last_resort || !is_new(found)));
    let found = others.last()?;
    others.iter().all(|other| other.content.starts_like(&found.content.head)).then(|| finder.identity(found, None))
}
