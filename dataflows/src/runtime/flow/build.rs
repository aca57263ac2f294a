//! Builds a running scope around its module.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use timely::worker::Worker;

use super::ScopeFlow;
use super::dataflow::{Dataflows, Member};
use crate::module::{Declaration, Module};
use crate::runtime::lookup::Lookups;
use crate::runtime::options::ScopeOptions;
use crate::runtime::revise::Revise;
use crate::runtime::shard::Placement;
use crate::runtime::state::{Changelog, FOLDED_ENTITY_BYTES, MOST_SIGHTED_BYTES, SPAN_BYTES, UsageMeter};
use crate::runtime::windowing::{Retention, new_windower};

/// Where a scope is to run.
pub struct Site<'a> {
    pub(super) worker: &'a mut Worker,
    pub(super) dataflows: &'a mut Dataflows,
    pub(super) placement: &'a Placement,
    /// The scope's position among all of the worker's.
    pub(super) position: usize,
}

/// A configured module with its type erased.
pub trait Operator: Send + Sync {
    /// What the module declares.
    fn declaration(&self) -> Declaration;
    /// Builds a scope, for [`ScopeSet::install`](super::ScopeSet::install).
    fn install(self: Arc<Self>, site: Site<'_>, options: ScopeOptions) -> ScopeFlow;
}

impl<M: Module> Operator for M {
    fn declaration(&self) -> Declaration {
        self.declare()
    }

    fn install(self: Arc<Self>, site: Site<'_>, options: ScopeOptions) -> ScopeFlow {
        let (options, declaration) = (Arc::new(options), self.declare());
        let (Site { worker, dataflows, placement, position }, changes) = (site, Rc::default());
        let (roles, values) = (options.evidence.len(), declaration.values.len());
        let member = Member { position, roles, values, changes: Rc::clone(&changes) };
        let shape = self.shape().filter(|_| options.shortcuts);
        let input = dataflows.join(worker, Arc::clone(&self), shape, member, placement);
        let folded_bytes = match declaration.windows.is_unbounded() {
            true => FOLDED_ENTITY_BYTES,
            false if declaration.sightings.is_some() => MOST_SIGHTED_BYTES,
            false => declaration.history.map_or(0, |_| SPAN_BYTES * options.evidence.len() as u64),
        };
        let retention = Retention::new(&declaration, options.allowed_lateness);
        ScopeFlow {
            changelog: options.durable.then(Changelog::default),
            lookups: Lookups::new(&options),
            can_drain: declaration.finds_in_panes && !declaration.windows.is_unbounded(),
            windows: declaration.windows.clone(),
            least: options.candidate_test(&declaration),
            revise: Revise::new(Arc::clone(&options), &declaration, retention.grace(&declaration)),
            windower: new_windower(self, &options, input),
            options,
            retention,
            worker: worker.index(),
            tick_is_open: false,
            most_broadcast_bytes: 0,
            offered_bytes: 0,
            meter: UsageMeter::new(),
            handed: VecDeque::new(),
            copies: UsageMeter::new(),
            folded_bytes,
            placement: placement.clone(),
            changes,
        }
    }
}
