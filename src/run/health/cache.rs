//! The latest report and the most recent versions, kept in memory for a console in the same process.
//!
//! A lock here is held only to copy pointers, so a slow client cannot hold up the run.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use super::StatusReport;
use crate::base::threads::lock;
use crate::plan::{Plan, ScopeId};
use crate::record::{Correlation, KeptVersion, correlation_id};

/// The limit on the recent versions of all scopes together. They are kept only if no output folder has them.
const RECENT_BYTES: usize = 32 << 20;

/// A process has one console at most, as it has one standard error.
static CACHE: OnceLock<StatusCache> = OnceLock::new();

/// Putting together the report of many scopes takes time, so that is left to its first reader.
type LazyReport = LazyLock<StatusReport, Box<dyn FnOnce() -> StatusReport + Send>>;

#[derive(Default)]
pub(crate) struct StatusCache {
    report: Mutex<Option<Arc<LazyReport>>>,
    recent: Mutex<FairQueues<Arc<CachedVersion>>>,
}

pub(crate) struct CachedVersion {
    pub kept: KeptVersion,
    plan: Arc<Plan>,
    /// It is a hash, which the run need not spend time on.
    id: OnceLock<String>,
}

impl CachedVersion {
    pub fn id(&self) -> &str {
        self.id.get_or_init(|| correlation_id(&self.plan.scopes[self.kept.scope].name, &self.kept.version.identity))
    }

    pub fn record(&self) -> Correlation {
        let KeptVersion { scope, version, emitted_at } = &self.kept;
        Correlation::new(&self.plan, &self.plan.scopes[*scope], version, *emitted_at)
    }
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

    pub fn publish(&self, report: impl FnOnce() -> StatusReport + Send + 'static) {
        *lock(&self.report) = Some(Arc::new(LazyReport::new(Box::new(report))));
    }

    /// The scope's last versions, the oldest first.
    pub fn recent(&self, scope: &ScopeId) -> Vec<Arc<CachedVersion>> {
        lock(&self.recent).items(scope)
    }

    pub(super) fn add(&self, plan: &Arc<Plan>, versions: impl Iterator<Item = KeptVersion>) {
        let mut recent = lock(&self.recent);
        for kept in versions {
            let (scope, bytes) = (plan.scopes[kept.scope].id(), kept.bytes());
            let cached = CachedVersion { kept, plan: Arc::clone(plan), id: OnceLock::new() };
            recent.push(scope, Arc::new(cached), bytes, RECENT_BYTES);
        }
    }
}

/// A queue for each scope, under one limit. Room is made in the queue that holds the most bytes, so a scope loses
/// nothing while it holds less than an equal share.
struct FairQueues<T> {
    places: HashMap<ScopeId, usize>,
    queues: Vec<Queue<T>>,
    /// The size and the place of each queue.
    by_size: BTreeSet<(usize, usize)>,
    bytes: usize,
}

struct Queue<T> {
    /// Each with its size, the oldest first.
    items: VecDeque<(T, usize)>,
    bytes: usize,
}

impl<T> Default for FairQueues<T> {
    fn default() -> Self {
        Self { places: HashMap::new(), queues: Vec::new(), by_size: BTreeSet::new(), bytes: 0 }
    }
}

impl<T: Clone> FairQueues<T> {
    fn items(&self, scope: &ScopeId) -> Vec<T> {
        let items = self.places.get(scope).into_iter().flat_map(|place| &self.queues[*place].items);
        items.map(|(item, _)| item.clone()).collect()
    }

    fn push(&mut self, scope: ScopeId, item: T, bytes: usize, limit: usize) {
        let place = *self.places.entry(scope).or_insert_with(|| {
            self.queues.push(Queue { items: VecDeque::new(), bytes: 0 });
            self.queues.len() - 1
        });
        self.queues[place].items.push_back((item, bytes));
        self.set_size(place, self.queues[place].bytes + bytes);
        while self.bytes > limit
            && let Some(&(size, largest)) = self.by_size.last()
            && let Some((_, freed)) = self.queues[largest].items.pop_front()
        {
            // A scope that was busy once must not keep the room that it needed then.
            let items = &mut self.queues[largest].items;
            if items.capacity() > 4 * items.len() {
                items.shrink_to(2 * items.len());
            }
            self.set_size(largest, size - freed);
        }
    }

    fn set_size(&mut self, place: usize, bytes: usize) {
        let before = std::mem::replace(&mut self.queues[place].bytes, bytes);
        self.by_size.remove(&(before, place));
        self.by_size.insert((bytes, place));
        self.bytes = self.bytes - before + bytes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn busy_scopes_share_what_quiet_ones_leave_and_keep_their_newest() {
        let (mut queues, limit) = (FairQueues::default(), 1000);
        let quiet: Vec<_> = (0..40).map(|number| ScopeId::new(&format!("quiet_{number}"))).collect();
        let [early, later] = ["early", "later"].map(ScopeId::new);
        quiet.iter().for_each(|scope| queues.push(scope.clone(), 0, 10, limit));
        (0..500).for_each(|number| queues.push(early.clone(), number, 100, limit));
        assert_eq!(queues.items(&early), [494, 495, 496, 497, 498, 499]);
        (0..500).for_each(|number| queues.push(later.clone(), number, 100, limit));
        assert_eq!([&early, &later].map(|scope| queues.items(scope)), [[497, 498, 499]; 2]);
        queues.push(ScopeId::new("huge"), 0, 2 * limit, limit);
        assert!(quiet.iter().all(|scope| queues.items(scope) == [0]));
        assert_eq!(queues.bytes, limit);
    }
}
