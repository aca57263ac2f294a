//! One dataflow for many scopes.
//!
//! A dataflow costs memory, and time in every round, whether or not it has input. So scopes whose modules have the same
//! type and [shape](Module::shape) share one, in which each record carries the number of its scope.

use std::cell::{Ref, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use super::{Collection, Finding, Module, Pane};

/// A scope's number among those that share a dataflow.
pub type ScopeNumber = u32;

/// The panes of several scopes, each with one of its summaries.
pub type ScopedPanes<'scope, S> = Collection<'scope, (ScopeNumber, Pane, Arc<S>)>;

/// The findings of several scopes.
pub type ScopedFindings<'scope> = Collection<'scope, (ScopeNumber, Finding)>;

/// The modules of the scopes that share a dataflow. A scope can join after the dataflow has been built.
pub struct Modules<M>(Rc<RefCell<Vec<Arc<M>>>>);

impl<M> Clone for Modules<M> {
    fn clone(&self) -> Self {
        Self(Rc::clone(&self.0))
    }
}

impl<M: Module> Modules<M> {
    pub(crate) fn new() -> Self {
        Self(Rc::default())
    }

    pub(crate) fn add(&self, module: Arc<M>) -> ScopeNumber {
        let mut modules = self.0.borrow_mut();
        modules.push(module);
        modules.len() as ScopeNumber - 1
    }

    /// The module of a scope whose number came with a pane.
    pub fn get(&self, scope: ScopeNumber) -> Ref<'_, M> {
        Ref::map(self.0.borrow(), |modules| &*modules[scope as usize])
    }

    /// [`Module::correlate`], for a module that has written its dataflow as [`Module::correlate_scopes`].
    pub fn correlate_one(module: Arc<M>, panes: Collection<'_, (Pane, Arc<M::Summary>)>) -> Collection<'_, Finding> {
        let modules = Self::new();
        let scope = modules.add(Arc::clone(&module));
        let panes = panes.map(move |(pane, summary)| (scope, pane, summary));
        module.correlate_scopes(modules, panes).map(|(_, finding)| finding)
    }
}

/// Runs [`Module::correlate`] on the panes of a dataflow that has only one scope.
pub(crate) fn correlate_unshared<M: Module>(module: Arc<M>, panes: ScopedPanes<'_, M::Summary>) -> ScopedFindings<'_> {
    module.correlate(panes.map(|(_, pane, summary)| (pane, summary))).map(|finding| (0, finding))
}
