//! The modules that a scope's `operator` can name, and how each is built from its share of the keys.

use std::sync::Arc;

use corrflow_dataflows::runtime::Operator;
use corrflow_dataflows::{CoOccurrence, Deviation, Module, Sequence, Setup};

use super::deserializer::{Keys, keys_of};
use super::report::Report;
use super::role::Draft;
use super::table::Table;
use super::{role, scope};

/// The operator of a scope that names none.
pub(super) const DEFAULT: &str = "co_occurrence";

/// Modules by name.
pub(crate) struct Operators(Vec<Kind>);

/// A module with its type erased.
#[derive(Clone)]
pub(super) struct Kind {
    pub name: String,
    is_built_in: bool,
    pub scope_keys: Option<Keys>,
    pub role_keys: Option<Keys>,
    pub build: fn(&Table, &[Draft], &mut Setup, &mut Report) -> Built,
}

#[derive(Default)]
pub(super) struct Built {
    pub operator: Option<Arc<dyn Operator>>,
    /// The keys that the module did not get as they were written.
    pub mended: Vec<String>,
}

impl Operators {
    /// The modules that come with corrflow.
    pub(crate) fn built_in() -> Self {
        let mut operators = Self(Vec::new());
        operators.register::<CoOccurrence>(DEFAULT);
        operators.register::<Sequence>("sequence");
        operators.register::<Deviation>("deviation");
        operators.0.iter_mut().for_each(|kind| kind.is_built_in = true);
        operators
    }

    /// Adds a module, in place of any other of that name.
    pub(crate) fn register<M: Module>(&mut self, name: &str) {
        self.0.retain(|kind| kind.name != name);
        let (scope_keys, role_keys) = (keys_of::<M::Settings>(), keys_of::<M::RoleSettings>());
        let build =
            |scope: &_, roles: &_, setup: &mut _, report: &mut _| build::<M>(scope, roles, setup, report, |it| it);
        self.0.push(Kind { name: name.to_owned(), scope_keys, role_keys, is_built_in: false, build });
    }

    pub(super) fn is_built_in(&self, name: &str) -> bool {
        self.get(name).is_some_and(|kind| kind.is_built_in)
    }

    /// The same, but a `deviation` has a finding whether or not it departs.
    pub(super) fn reporting_every_window(&self) -> Self {
        let mut kinds = self.0.clone();
        for kind in kinds.iter_mut().filter(|kind| kind.is_built_in && kind.name == "deviation") {
            kind.build =
                |scope, roles, setup, report| build(scope, roles, setup, report, Deviation::reporting_every_window);
        }
        Self(kinds)
    }

    /// The name of a module, and a key of its settings that it would never get because the engine reads it.
    pub(crate) fn hidden_key(&self) -> Option<(&str, &str)> {
        let shared = |keys: Option<Keys>, own: Keys| keys?.iter().copied().find(|key| own.contains(key));
        self.0.iter().find_map(|kind| {
            Some((kind.name.as_str(), shared(kind.scope_keys, scope::KEYS).or(shared(kind.role_keys, role::KEYS))?))
        })
    }

    pub(super) fn get(&self, name: &str) -> Option<&Kind> {
        self.0.iter().find(|kind| kind.name == name)
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.0.iter().map(|kind| kind.name.as_str()).collect()
    }
}

/// A module is configured with mended settings too, so that it can add its own faults to the report.
fn build<M: Module>(
    scope: &Table,
    roles: &[Draft],
    setup: &mut Setup,
    report: &mut Report,
    finish: fn(M) -> M,
) -> Built {
    let settings = scope.rest::<M::Settings>(report);
    let mut mended = settings.mended;
    let mut configured = Vec::new();
    for role in roles {
        let settings = role.table.rest::<M::RoleSettings>(report);
        mended.extend(settings.mended);
        configured.extend(settings.value.map(|settings| (role.name.clone(), settings)));
    }
    let settings = settings.value.filter(|_| !roles.is_empty() && configured.len() == roles.len());
    Built {
        operator: settings.map(|settings| Arc::new(finish(M::configure(settings, configured, setup))) as _),
        mended,
    }
}
