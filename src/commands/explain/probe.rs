//! An operator that is fed one entity's events, and what it finds in them from tick to tick.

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
    /// Dropping it would cost time for nothing.
    running: ManuallyDrop<(Worker, ScopeFlow)>,
    /// Versions of the ticks that have been fed, and not yet reached.
    ahead: VecDeque<Version>,
    /// The last version of all that stands.
    pub standing: BTreeMap<Identity, Version>,
}

impl Probe {
    pub fn new(operator: Arc<dyn Operator>, rules: ScopeOptions) -> Self {
        let mut worker = Worker::new(worker_config(), Allocator::Thread(Default::default()), Some(Instant::now()));
        let flow = operator.install(&mut worker, rules, Placement::even(1));
        Self { running: ManuallyDrop::new((worker, flow)), ahead: VecDeque::new(), standing: BTreeMap::new() }
    }

    /// Gives the versions that follow.
    pub fn feed(&mut self, events: &[(Tick, &[u8])], timeline: &Timeline) -> impl Iterator<Item = &Version> {
        let ((worker, flow), known) = (&mut *self.running, self.ahead.len());
        flow.feed(events, timeline);
        worker.step_while(|| !flow.is_computed());
        self.ahead.extend(flow.revise(timeline));
        self.ahead.range(known..)
    }

    /// Brings `standing` to the end of `tick`.
    pub fn reach(&mut self, tick: Tick) {
        for version in self.ahead.drain(..self.ahead.partition_point(|version| version.tick <= tick)) {
            match version.status {
                Status::Retracted => self.standing.remove(&version.identity),
                _ => self.standing.insert(version.identity.clone(), version),
            };
        }
    }
}
