//! All scopes of one worker, of which only the *active* ones are looked at in a round.
//!
//! A scope is active if it has events, if its dataflow has changed a finding, or if its watermarks have reached a time
//! at which it has something to do. Borrowing a scope mutably makes it active, so nothing can change one unnoticed.

use std::ops::{Index, IndexMut};
use std::rc::Rc;
use std::sync::Arc;

use timely::worker::Worker;

use super::ScopeFlow;
use super::build::{Operator, Site};
use super::dataflow::Dataflows;
use crate::runtime::options::ScopeOptions;
use crate::runtime::shard::Placement;
use crate::runtime::state::Usage;
use crate::runtime::watermark::{Deadline, Timeline};

/// What is known of a scope that is not active. These lie close together, as every round reads them all.
struct Resting {
    deadline: Deadline,
    usage: (i64, Usage),
    unsaved_bytes: usize,
}

/// The scopes of one worker, by position.
///
/// Each has a *depth*, and a round runs the scopes of one depth after the other:
///
/// 1. [`ScopeFlow::feed`] each scope that has events or is [active](Self::active), and call [`Self::end_ticks`].
/// 2. Step the worker until [`Self::is_computed`].
/// 3. [`ScopeFlow::revise`] each scope that is active then, and let it [`rest`](Self::rest).
pub struct ScopeSet {
    flows: Vec<ScopeFlow>,
    depths: Vec<u32>,
    /// `None` for an active scope.
    resting: Vec<Option<Resting>>,
    /// By depth.
    dataflows: Vec<Dataflows>,
    placement: Placement,
}

impl ScopeSet {
    /// No scopes yet.
    pub fn new(placement: Placement) -> Self {
        Self { flows: Vec::new(), depths: Vec::new(), resting: Vec::new(), dataflows: Vec::new(), placement }
    }

    /// Adds a scope at the next position. Every worker must install the same scopes in the same order.
    pub fn install(&mut self, worker: &mut Worker, operator: Arc<dyn Operator>, options: ScopeOptions, depth: u32) {
        self.dataflows.resize_with(self.dataflows.len().max(depth as usize + 1), Dataflows::default);
        let dataflows = &mut self.dataflows[depth as usize];
        let site = Site { worker, dataflows, placement: &self.placement, position: self.flows.len() };
        self.flows.push(operator.install(site, options));
        self.depths.push(depth);
        self.resting.push(None);
    }

    /// The positions of the scopes of a depth that have work in the ticks of `timelines`, which are by position.
    pub fn active(&mut self, depth: u32, timelines: &[Rc<Timeline>]) -> Vec<usize> {
        let changed = self.dataflows.iter_mut().flat_map(Dataflows::take_changed);
        changed.for_each(|scope| self.resting[scope] = None);
        let is_active = |scope: &usize| {
            self.depths[*scope] == depth
                && self.resting[*scope].as_ref().is_none_or(|it| it.deadline.is_reached_by(timelines[*scope].last()))
        };
        (0..self.flows.len()).filter(is_active).collect()
    }

    /// Says that the scopes of a depth have been fed the ticks of `timeline`, which may be that of any scope.
    pub fn end_ticks(&mut self, depth: u32, timeline: &Timeline) {
        if let Some(dataflows) = self.dataflows.get_mut(depth as usize).filter(|_| !timeline.ticks().is_empty()) {
            dataflows.end_ticks(timeline.ticks().end);
        }
    }

    /// Whether the dataflows, on all workers, have finished the ticks that were ended.
    pub fn is_computed(&self) -> bool {
        self.dataflows.iter().all(Dataflows::are_computed)
    }

    /// Makes a scope active, because something that it shares has changed.
    pub fn wake(&mut self, scope: usize) {
        self.resting[scope] = None;
    }

    /// Lets a scope rest until it has more to do. It must have been fed and revised up to the end of `timeline`.
    pub fn rest(&mut self, scope: usize, timeline: &Timeline) {
        let flow = &self.flows[scope];
        self.resting[scope] = flow.deadline(timeline.settled.last()).map(|deadline| Resting {
            deadline,
            usage: flow.usage(),
            unsaved_bytes: flow.unsaved_bytes(),
        });
    }

    /// Each scope's [`ScopeFlow::usage`].
    pub fn usage(&self) -> impl Iterator<Item = (i64, Usage)> {
        self.resting
            .iter()
            .zip(&self.flows)
            .map(|(resting, flow)| resting.as_ref().map_or_else(|| flow.usage(), |it| it.usage))
    }

    /// About the most that saving all scopes would write.
    pub fn unsaved_bytes(&self) -> usize {
        let scopes = self.resting.iter().zip(&self.flows);
        scopes.map(|(resting, flow)| resting.as_ref().map_or_else(|| flow.unsaved_bytes(), |it| it.unsaved_bytes)).sum()
    }
}

impl Index<usize> for ScopeSet {
    type Output = ScopeFlow;

    #[inline]
    fn index(&self, scope: usize) -> &ScopeFlow {
        &self.flows[scope]
    }
}

impl IndexMut<usize> for ScopeSet {
    #[inline]
    fn index_mut(&mut self, scope: usize) -> &mut ScopeFlow {
        self.resting[scope] = None;
        &mut self.flows[scope]
    }
}
