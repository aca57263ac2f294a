//! Probes: operators that are fed only one entity's events, with the watermarks of the replay.

use std::collections::{BTreeMap, VecDeque};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::time::Instant;

use corrflow_dataflows::runtime::{
    Operator, Placement, ScopeFlow, ScopeOptions, Status, Timeline, Version, worker_config,
};
use corrflow_dataflows::{Identity, Tick};
use timely::communication::Allocator;
use timely::worker::Worker;

pub(super) struct Probe {
    /// It is never dropped: the process ends soon, and tearing a dataflow down takes time.
    running: ManuallyDrop<(Worker, ScopeFlow)>,
    /// Versions of the ticks that have been fed, and not yet reached.
    ahead: VecDeque<Version>,
    /// The last version of each finding that is not retracted.
    pub current: BTreeMap<Identity, Version>,
}

impl Probe {
    pub fn new(operator: Arc<dyn Operator>, options: ScopeOptions) -> Self {
        let mut worker = Worker::new(worker_config(), Allocator::Thread(Default::default()), Some(Instant::now()));
        let flow = operator.install(&mut worker, options, Placement::even(1));
        Self { running: ManuallyDrop::new((worker, flow)), ahead: VecDeque::new(), current: BTreeMap::new() }
    }

    /// Feeds the events of some ticks, and returns the versions that they cause.
    pub fn feed(&mut self, events: &[(Tick, &[u8])], timeline: &Timeline) -> impl Iterator<Item = &Version> {
        let ((worker, flow), known) = (&mut *self.running, self.ahead.len());
        flow.feed(events, timeline);
        worker.step_while(|| !flow.is_computed());
        self.ahead.extend(flow.revise(timeline));
        self.ahead.range(known..)
    }

    /// Brings `current` to the end of `tick`.
    pub fn reach(&mut self, tick: Tick) {
        for version in self.ahead.drain(..self.ahead.partition_point(|version| version.tick <= tick)) {
            match version.status {
                Status::Retracted => self.current.remove(&version.identity),
                _ => self.current.insert(version.identity.clone(), version),
            };
        }
    }
}

/// The probes of one scope. Comparing what they find shows which test a window fails.
pub(super) struct Probes {
    /// The scope's own operator, which the governor and the end of the input leave alone.
    pub exact: Probe,
    /// With no tests at all, so that it finds every window.
    pub open: Probe,
    /// With the tests of its roles alone.
    pub unscored: Probe,
    /// With `having` alone.
    pub having: Probe,
    /// An [`EventLister`](super::event_lister::EventLister), if the scope is a sequence.
    pub events: Option<Probe>,
}

impl Probes {
    /// The place of `open` in [`Self::all`].
    pub const OPEN: usize = 1;

    pub fn all(&mut self) -> impl Iterator<Item = &mut Probe> {
        [&mut self.exact, &mut self.open, &mut self.unscored, &mut self.having].into_iter().chain(&mut self.events)
    }
}
