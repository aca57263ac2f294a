//! Where a run leaves what the console shows. A lock here is held only to add or to copy pointers, never for a client.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::PartitionId;

use super::StatusReport;
use crate::engine::governor::Lag;

/// What is kept of each scope's versions, where they go to no folder: bytes, and ticks or rounds.
pub(super) const RECENT_BYTES: usize = 8 << 20;
const RECENT_CHUNKS: usize = 8192;

/// A process has one console at most, as it has one standard error.
static CACHE: OnceLock<StatusCache> = OnceLock::new();

#[derive(Default)]
pub(crate) struct StatusCache {
    report: Mutex<Option<Arc<StatusReport>>>,
    /// By scope.
    recent: Mutex<BTreeMap<usize, Recent>>,
}

#[derive(Default)]
struct Recent {
    /// Whole lines, the oldest first.
    chunks: VecDeque<Arc<Vec<u8>>>,
    bytes: usize,
}

impl StatusCache {
    /// From now on, runs in this process keep it up to date.
    pub fn enable() -> &'static Self {
        CACHE.get_or_init(Self::default)
    }

    pub(super) fn if_enabled() -> Option<&'static Self> {
        CACHE.get()
    }

    /// `None` until the run has found out where it stands.
    pub fn report(&self) -> Option<StatusReport> {
        let report = lock(&self.report).clone()?;
        Some(StatusReport::clone(&report).checked_for_life(None))
    }

    pub fn publish(&self, report: StatusReport) {
        *lock(&self.report) = Some(Arc::new(report));
    }

    /// The scope's last versions, in chunks of whole lines, the oldest first.
    pub fn recent(&self, scope: usize) -> VecDeque<Arc<Vec<u8>>> {
        lock(&self.recent).get(&scope).map(|recent| recent.chunks.clone()).unwrap_or_default()
    }

    pub(super) fn add(&self, scope: usize, chunk: Vec<u8>) {
        let mut recent = lock(&self.recent);
        let Recent { chunks, bytes } = recent.entry(scope).or_default();
        *bytes += chunk.len();
        chunks.push_back(Arc::new(chunk));
        while *bytes > RECENT_BYTES || chunks.len() > RECENT_CHUNKS {
            *bytes -= chunks.pop_front().map_or(0, |chunk| chunk.len());
        }
    }
}

/// What the workers of a live run saw when they last met, which they also do when there is no tick.
#[derive(Clone, Default)]
pub(crate) struct InputHealth(Arc<Mutex<Option<InputStatus>>>);

#[derive(Clone)]
pub(super) struct InputStatus {
    pub at: Time,
    pub lags: BTreeMap<PartitionId, Lag>,
    /// Why the input cannot be reached.
    pub outage: Option<String>,
    /// Each source that is a table whose files cannot be read, and why.
    pub stale_tables: Vec<(usize, String)>,
}

impl InputHealth {
    pub fn update(
        &self,
        lags: impl Iterator<Item = (PartitionId, Lag)>,
        outage: Option<String>,
        stale_tables: Vec<(usize, String)>,
    ) {
        let input = InputStatus { at: crate::base::clock::now(), lags: lags.collect(), outage, stale_tables };
        *lock(&self.0) = Some(input);
    }

    pub(super) fn last(&self) -> Option<InputStatus> {
        lock(&self.0).clone()
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_scope_keeps_only_its_newest_versions_and_takes_no_room_from_another() {
        let cache = StatusCache::default();
        cache.add(0, b"quiet\n".to_vec());
        (0..20).for_each(|number| cache.add(1, vec![number; RECENT_BYTES / 4]));
        (0..=RECENT_CHUNKS).for_each(|_| cache.add(2, vec![b'\n']));
        assert_eq!(cache.recent(1).iter().map(|chunk| chunk[0]).collect::<Vec<_>>(), [16, 17, 18, 19]);
        assert_eq!([0, 2].map(|scope| cache.recent(scope).len()), [1, RECENT_CHUNKS]);
    }
}
