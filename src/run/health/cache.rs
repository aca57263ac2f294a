//! The latest report and the most recent versions, kept in memory for a console in the same process.
//!
//! A lock here is held only to copy pointers, so a slow client cannot hold up the run.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, OnceLock};

use super::StatusReport;
use crate::base::threads::lock;
use crate::plan::ScopeId;

/// The limits on each scope's recent versions, which are kept only if no output folder has them. A chunk is one
/// round's.
pub(super) const RECENT_BYTES: usize = 8 << 20;
const RECENT_CHUNKS: usize = 8192;

/// A process has one console at most, as it has one standard error.
static CACHE: OnceLock<StatusCache> = OnceLock::new();

#[derive(Default)]
pub(crate) struct StatusCache {
    report: Mutex<Option<Arc<StatusReport>>>,
    recent: Mutex<BTreeMap<ScopeId, Recent>>,
}

#[derive(Default)]
struct Recent {
    /// Whole lines, the oldest first.
    chunks: VecDeque<Arc<Vec<u8>>>,
    bytes: usize,
}

impl StatusCache {
    /// Creates the cache. Runs that start in this process from now on keep it up to date.
    pub fn enable() -> &'static Self {
        CACHE.get_or_init(Self::default)
    }

    pub(super) fn if_enabled() -> Option<&'static Self> {
        CACHE.get()
    }

    /// `None` until the run has made its first report.
    pub fn report(&self) -> Option<StatusReport> {
        let report = lock(&self.report).clone()?;
        Some(StatusReport::clone(&report).with_liveness(None))
    }

    pub fn publish(&self, report: StatusReport) {
        *lock(&self.report) = Some(Arc::new(report));
    }

    /// The scope's last versions, in chunks of whole lines, the oldest first.
    pub fn recent(&self, scope: &ScopeId) -> VecDeque<Arc<Vec<u8>>> {
        lock(&self.recent).get(scope).map(|recent| recent.chunks.clone()).unwrap_or_default()
    }

    pub(super) fn add(&self, scope: ScopeId, chunk: Vec<u8>) {
        let mut recent = lock(&self.recent);
        let Recent { chunks, bytes } = recent.entry(scope).or_default();
        *bytes += chunk.len();
        chunks.push_back(Arc::new(chunk));
        while *bytes > RECENT_BYTES || chunks.len() > RECENT_CHUNKS {
            *bytes -= chunks.pop_front().map_or(0, |chunk| chunk.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_scope_keeps_only_its_newest_versions_and_takes_no_room_from_another() {
        let cache = StatusCache::default();
        let [quiet, large, frequent] = ["quiet", "large", "frequent"].map(ScopeId::new);
        cache.add(quiet.clone(), b"quiet\n".to_vec());
        (0..20).for_each(|number| cache.add(large.clone(), vec![number; RECENT_BYTES / 4]));
        (0..=RECENT_CHUNKS).for_each(|_| cache.add(frequent.clone(), vec![b'\n']));
        assert_eq!(cache.recent(&large).iter().map(|chunk| chunk[0]).collect::<Vec<_>>(), [16, 17, 18, 19]);
        assert_eq!([quiet, frequent].map(|scope| cache.recent(&scope).len()), [1, RECENT_CHUNKS]);
    }
}
