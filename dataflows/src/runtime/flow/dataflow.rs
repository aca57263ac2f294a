//! The dataflows of a worker's scopes: panes go in, and changes to findings come out to the scopes that they belong to.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::AsCollection;
use differential_dataflow::trace::ExertionLogic;
use timely::WorkerConfig;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::ProbeHandle;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::vec::Map;
use timely::dataflow::operators::{Operator as _, Probe};
use timely::worker::Worker;

use crate::event::Tick;
use crate::module::{
    Finding, Identity, Module, ModuleFault, Modules, ScopeNumber, ScopedFindings, Step, correlate_unshared,
};
use crate::runtime::revise::{Change, Changes};
use crate::runtime::shard::Placement;
use crate::runtime::windowing::{PaneInput, Phase, SharedInput};

/// What a dataflow knows of one of its scopes.
pub(super) struct Member {
    /// The scope's position among all of the worker's.
    pub position: usize,
    /// How many roles and values its findings have.
    pub roles: usize,
    pub values: usize,
    pub changes: Rc<RefCell<Changes>>,
}

/// The dataflows of the scopes that run at the same time.
#[derive(Default)]
pub struct Dataflows {
    all: Vec<Box<dyn AnyDataflow>>,
    probe: ProbeHandle<Step>,
    awaited: Step,
    /// The positions of the scopes whose first changes have come since they were last taken.
    changed: Rc<RefCell<BTreeSet<usize>>>,
}

impl Dataflows {
    /// Adds a scope to the dataflow of its module's `shape`, and builds that if there is none yet.
    pub(super) fn join<M: Module>(
        &mut self,
        worker: &mut Worker,
        module: Arc<M>,
        shape: Option<u8>,
        member: Member,
        placement: &Placement,
    ) -> PaneInput<M::Summary> {
        let mut of_type = self.all.iter().filter_map(|it| (&**it as &dyn Any).downcast_ref::<Dataflow<M>>());
        if let Some(dataflow) = shape.and_then(|_| of_type.find(|it| it.shape == shape)) {
            return dataflow.add(module, member);
        }
        let dataflow = Dataflow { shape, input: Rc::default(), modules: Modules::new(), members: Rc::default() };
        let input = dataflow.add(Arc::clone(&module), member);
        worker.dataflow(|scope| {
            let panes = dataflow.input.borrow_mut().to_stream(scope).as_collection();
            let findings = match shape {
                Some(_) => module.correlate_scopes(dataflow.modules.clone(), panes),
                None => correlate_unshared(module, panes),
            };
            self.collect(check_findings::<M>(findings, Rc::clone(&dataflow.members)), &dataflow, placement.clone());
        });
        self.all.push(Box::new(dataflow));
        input
    }

    /// Sends each change to a finding to the worker that owns its subject. Changes that come from expiry are dropped.
    fn collect<M: Module>(&self, findings: ScopedFindings<'_>, dataflow: &Dataflow<M>, placement: Placement) {
        let (members, changed) = (Rc::clone(&dataflow.members), Rc::clone(&self.changed));
        let by_subject = Exchange::new(move |(_, (_, identity, _)): &(ScopeNumber, (Tick, Identity, Change))| {
            placement.owner(identity.subject.as_bytes()) as u64
        });
        let changes = findings.inner.flat_map(|((scope, finding), step, diff)| {
            let Finding { identity, due, content, replaces } = finding;
            let changes = Phase::tick_of_output(step).map(|tick| {
                let absorbed = replaces.into_iter().filter(|_| diff > 0);
                let notes: Vec<_> =
                    absorbed.map(|old| (tick, old, Change::ReplacedBy(identity.clone().into()))).collect();
                notes.into_iter().chain([(tick, identity, Change::Finding { due, content, diff })])
            });
            changes.into_iter().flatten().map(move |change| (scope, change))
        });
        let deliver = move |batch: &mut Vec<(ScopeNumber, _)>| {
            let members = members.borrow();
            for (scope, change) in batch.drain(..) {
                let member = &members[scope as usize];
                let mut changes = member.changes.borrow_mut();
                if changes.is_empty() {
                    changed.borrow_mut().insert(member.position);
                }
                changes.push(change);
            }
        };
        changes
            .unary::<CapacityContainerBuilder<Vec<()>>, _, _, _>(by_subject, "Collect", |_, _| {
                move |input, _| input.for_each(|_, batch| deliver(batch))
            })
            .probe_with(&self.probe);
    }

    /// Says that this worker has published all panes of the ticks before `until`.
    pub(super) fn end_ticks(&mut self, until: Tick) {
        self.awaited = Phase::Output.of(until);
        self.all.iter().for_each(|dataflow| dataflow.advance_to(self.awaited));
    }

    pub(super) fn are_computed(&self) -> bool {
        !self.probe.less_than(&self.awaited)
    }

    pub(super) fn take_changed(&mut self) -> BTreeSet<usize> {
        self.changed.take()
    }
}

struct Dataflow<M: Module> {
    /// `None` if it takes no further scope.
    shape: Option<u8>,
    input: SharedInput<M::Summary>,
    /// These two are by scope number.
    modules: Modules<M>,
    members: Rc<RefCell<Vec<Member>>>,
}

impl<M: Module> Dataflow<M> {
    fn add(&self, module: Arc<M>, member: Member) -> PaneInput<M::Summary> {
        self.members.borrow_mut().push(member);
        PaneInput { scope: self.modules.add(module), shared: Rc::clone(&self.input) }
    }
}

/// A [`Dataflow`] with its module's type erased.
trait AnyDataflow: Any {
    fn advance_to(&self, step: Step);
}

impl<M: Module> AnyDataflow for Dataflow<M> {
    fn advance_to(&self, step: Step) {
        self.input.borrow_mut().advance_to(step);
    }
}

/// Stops the run at a finding that could not be written as it was meant.
fn check_findings<M>(findings: ScopedFindings<'_>, members: Rc<RefCell<Vec<Member>>>) -> ScopedFindings<'_> {
    findings.inspect(move |((scope, Finding { identity, content, .. }), ..)| {
        let Member { roles, values: declared, .. } = members.borrow()[*scope as usize];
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
