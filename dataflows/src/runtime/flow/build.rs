//! Builds a scope's dataflow around its module.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::AsCollection;
use differential_dataflow::trace::ExertionLogic;
use timely::WorkerConfig;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::vec::Map;
use timely::dataflow::operators::{Operator as _, Probe};
use timely::dataflow::{InputHandleVec, ProbeHandle};
use timely::worker::Worker;

use super::ScopeFlow;
use crate::event::Tick;
use crate::module::{Collection, Declaration, Finding, Identity, Module, ModuleFault, Step};
use crate::runtime::lookup::Lookups;
use crate::runtime::options::ScopeOptions;
use crate::runtime::revise::{Change, Changes, Revise};
use crate::runtime::shard::Placement;
use crate::runtime::state::{Changelog, FOLDED_ENTITY_BYTES, SPAN_BYTES, UsageMeter};
use crate::runtime::windowing::{Phase, Retention, new_windower};

/// A configured module with its type erased.
pub trait Operator: Send + Sync {
    /// What the module declares.
    fn declaration(&self) -> Declaration;
    /// Builds the scope's dataflow. Every worker must install the same scopes in the same order.
    fn install(self: Arc<Self>, worker: &mut Worker, options: ScopeOptions, placement: Placement) -> ScopeFlow;
}

impl<M: Module> Operator for M {
    fn declaration(&self) -> Declaration {
        self.declare()
    }

    fn install(self: Arc<Self>, worker: &mut Worker, options: ScopeOptions, placement: Placement) -> ScopeFlow {
        let (options, declaration) = (Arc::new(options), self.declare());
        let (mut input, probe, changes) = (InputHandleVec::new(), ProbeHandle::new(), Rc::default());
        worker.dataflow(|scope| {
            let findings = Arc::clone(&self).correlate(input.to_stream(scope).as_collection());
            let findings = check_shapes::<M>(findings, options.evidence.len(), declaration.values.len());
            collect(findings, placement.clone(), Rc::clone(&changes), &probe);
        });
        let folded_bytes = match declaration.windows.is_unbounded() {
            true => FOLDED_ENTITY_BYTES,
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
            awaited: 0,
            most_broadcast_bytes: 0,
            offered_bytes: 0,
            meter: UsageMeter::new(),
            handed: VecDeque::new(),
            scratch: Vec::new(),
            folded_bytes,
            placement,
            probe,
            changes,
        }
    }
}

/// Stops the run at a finding that could not be written as it was meant.
fn check_shapes<M>(findings: Collection<'_, Finding>, roles: usize, declared: usize) -> Collection<'_, Finding> {
    findings.inspect(move |(Finding { identity, content, .. }, ..)| {
        let problem = if content.values.len() != declared {
            format!("with {} values for {declared} declared; give one for each name", content.values.len())
        } else if content.counts.len() > roles {
            format!("with {} counts for {roles} roles; give one for each role", content.counts.len())
        } else if let Some(stray) = content.evidence.iter().find(|it| usize::from(it.role) >= roles) {
            format!("that cites the role numbered {}, of {roles}; take roles from `Event::roles`", stray.role)
        } else {
            return;
        };
        let (operator, subject) = (std::any::type_name::<M>(), &identity.subject);
        ModuleFault::raise(format!("the operator `{operator}` made a finding about {subject:?} {problem}"))
    })
}

/// Sends each change to a finding to the worker that owns its subject. Changes that come from expiry are dropped.
fn collect(
    findings: Collection<'_, Finding>,
    placement: Placement,
    changes: Rc<RefCell<Changes>>,
    probe: &ProbeHandle<Step>,
) {
    let by_subject = Exchange::new(move |(_, identity, _): &(Tick, Identity, Change)| {
        placement.owner(identity.subject.as_bytes()) as u64
    });
    findings
        .inner
        .flat_map(|(finding, step, diff)| {
            let Finding { identity, due, content, replaces } = finding;
            let changes = Phase::tick_of_output(step).map(|tick| {
                let absorbed = replaces.into_iter().filter(|_| diff > 0);
                let notes: Vec<_> =
                    absorbed.map(|old| (tick, old, Change::ReplacedBy(identity.clone().into()))).collect();
                notes.into_iter().chain([(tick, identity, Change::Finding { due, content, diff })])
            });
            changes.into_iter().flatten()
        })
        .unary::<timely::container::CapacityContainerBuilder<Vec<()>>, _, _, _>(by_subject, "Collect", |_, _| {
            move |input, _| input.for_each(|_, batch| changes.borrow_mut().append(batch))
        })
        .probe_with(probe);
}

/// The configuration that workers need. It keeps arrangements merging while much of them may have been retracted, so
/// that expired panes free their memory.
pub fn worker_config() -> WorkerConfig {
    const EFFORT: usize = 1 << 12;
    let merge_while_uneven: ExertionLogic = Arc::new(|layers| {
        let total: usize = layers.iter().map(|(.., updates)| updates).sum();
        let largest = layers.iter().map(|(.., updates)| *updates).max().unwrap_or(0);
        let merging = layers.iter().any(|(_, batches, updates)| *batches > 1 && *updates > 0);
        (merging || (total - largest) * 2 > largest).then_some(EFFORT)
    });
    let mut config = WorkerConfig::default();
    config.set("differential/default_exert_logic".to_owned(), merge_while_uneven);
    config
}
