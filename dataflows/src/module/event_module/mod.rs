//! The easy way to write an operator: one function from a collection of events to a collection of findings.
//!
//! [`Adapter`] makes a [`Module`] of it, whose summaries are lists of events. The windower merges those now and then,
//! and the adapter cancels out such merges, so the function sees an event come once and go once.

mod audit;
mod builder;
mod digest;
mod outline;

use std::cmp::Ordering;
use std::sync::Arc;

use differential_dataflow::AsCollection;
use differential_dataflow::consolidation::consolidate_updates;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Operator;

use super::finding::Finding;
use super::setup::Setup;
use super::{Collection, Declaration, Module, Pane};
use crate::event::{Event, INFINITY, in_order};
use crate::window::Windows;

pub use audit::ModuleFault;
pub use builder::joined;
pub use digest::{Digest, digest};
pub use outline::{Field, Outline};

/// An operator, as the struct that holds its keys of a scope's table.
pub trait EventModule: DeserializeOwned + Send + Sync + 'static {
    /// Checks the settings, tells `scope` what the operator reads and gives, and returns its windows.
    fn declare(&mut self, scope: &mut Outline<'_>) -> Windows;

    /// The findings that follow from the events, each of which is listed once for each pane that holds it.
    ///
    /// A finding belongs to one window, and may rest on any entity's events in that window and on nothing else. A
    /// session's end moves with each event, so its panes end at infinity here; the subject of a session's finding is
    /// its entity, and the engine fills in the end.
    fn correlate<'scope>(&'static self, events: Collection<'scope, (Pane, Event)>) -> Collection<'scope, Finding>;
}

/// An [`EventModule`] as a [`Module`].
pub struct Adapter<M: 'static> {
    module: &'static M,
    declaration: Declaration,
    roles: usize,
}

/// Some events of one pane, sorted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Events(Vec<Event>);

impl<M: EventModule> Module for Adapter<M> {
    type Settings = M;
    type RoleSettings = ();
    type Summary = Events;

    fn configure(mut module: M, roles: Vec<(String, ())>, setup: &mut Setup) -> Self {
        let roles: Vec<_> = roles.into_iter().map(|(name, ())| name).collect();
        let declaration = Outline::of(&mut module, &roles, setup);
        // A pipeline is loaded once, and settings that live for ever can be borrowed by every closure of a dataflow.
        Self { module: Box::leak(Box::new(module)), declaration, roles: roles.len() }
    }

    fn declare(&self) -> Declaration {
        self.declaration.clone()
    }

    fn summarize(&self, events: &[Event]) -> Events {
        Events(events.to_vec())
    }

    fn merge(&self, summaries: &[&Events]) -> Events {
        Events(in_order(summaries.iter().map(|summary| &summary.0)))
    }

    fn correlate<'scope>(
        self: Arc<Self>,
        panes: Collection<'scope, (Pane, Arc<Events>)>,
    ) -> Collection<'scope, Finding> {
        let findings = self.module.correlate(one_by_one(panes.clone(), self.has_sessions()));
        self.audit(panes.map(|(pane, _)| pane), findings)
    }
}

impl<M> Adapter<M> {
    fn has_sessions(&self) -> bool {
        self.declaration.windows.is_session()
    }
}

/// Flattens summaries into events. The windower sends a retraction together with the addition that replaces it, so
/// consolidating each batch cancels the events that only moved.
fn one_by_one(panes: Collection<'_, (Pane, Arc<Events>)>, hide_ends: bool) -> Collection<'_, (Pane, Event)> {
    let events = panes.inner.unary(Pipeline, "OneByOne", move |_, _| {
        move |input, output| {
            input.for_each_stamp(|time, batches| {
                let mut summaries: Vec<_> = batches.flat_map(|batch| batch.drain(..)).collect();
                if hide_ends {
                    summaries.iter_mut().for_each(|((pane, _), ..)| pane.window.end = INFINITY);
                }
                consolidate_updates(&mut summaries);
                let mut events = Vec::new();
                for ((pane, summary), step, diff) in &summaries {
                    events.extend(summary.0.iter().map(|event| ((pane, event), *step, *diff)));
                }
                consolidate_updates(&mut events);
                // In the order of a live run, so that a replay exposes a function that depends on the order.
                events.sort_by_key(|(_, step, _)| *step);
                let owned = events.into_iter().map(|((pane, it), step, diff)| ((pane.clone(), it.clone()), step, diff));
                output.session(&time).give_iterator(owned);
            });
        }
    });
    events.as_collection()
}

impl Ord for Events {
    fn cmp(&self, other: &Self) -> Ordering {
        // Lists are long, so avoid comparing their events. A retraction shares its list with the addition that it
        // cancels, and a merged list differs from its parts in length but not in its first events.
        if std::ptr::eq(self, other) {
            return Ordering::Equal;
        }
        (self.0.len(), &self.0).cmp(&(other.0.len(), &other.0))
    }
}

impl PartialOrd for Events {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
