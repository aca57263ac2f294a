//! The modules that a scope's `operator` can name, and how each is built from its keys.

use std::sync::Arc;

use corrflow_dataflows::runtime::Operator;
use corrflow_dataflows::{CoOccurrence, Deviation, FirstSeen, Module, Sequence, Setup, SingleEvent};
use schemars::{JsonSchema, Schema, SchemaGenerator};

use super::toml::{KeyNames, Node, decode, keys_of};

pub(super) const DEFAULT_OPERATOR: &str = "co_occurrence";
pub(super) const SINGLE_EVENT: &str = "single_event";

/// The registered modules.
pub(crate) struct Operators(Vec<OperatorType>);

/// A registered module, with its Rust type erased.
#[derive(Clone)]
pub(super) struct OperatorType {
    pub name: String,
    /// The keys that it adds to a scope and to a role. `None` if its settings do not say which they take.
    pub scope_keys: Option<KeyNames>,
    pub role_keys: Option<KeyNames>,
    /// The schemas of those two sets of keys. Only a built-in operator has them.
    pub describe: Option<fn(&mut SchemaGenerator) -> [Schema; 2]>,
    pub build: fn(&OperatorKeys, &mut Setup) -> Built,
}

/// The keys of a scope that belong to its operator, and those of each role, with the role's name.
pub(super) struct OperatorKeys {
    pub scope: Node,
    pub roles: Vec<(String, Node)>,
}

#[derive(Default)]
pub(super) struct Built {
    pub operator: Option<Arc<dyn Operator>>,
    /// The keys that were faulty, so that the module did not get them as they were written.
    pub mended: Vec<String>,
}

impl Operators {
    /// The modules that come with corrflow.
    pub(crate) fn built_in() -> Self {
        Self(vec![
            OperatorType::built_in::<CoOccurrence>(DEFAULT_OPERATOR),
            OperatorType::built_in::<Sequence>("sequence"),
            OperatorType::built_in::<Deviation>("deviation"),
            OperatorType::built_in::<FirstSeen>("first_seen"),
            OperatorType::built_in::<SingleEvent>(SINGLE_EVENT),
        ])
    }

    /// Adds a module, in place of any other of that name.
    pub(crate) fn register<M: Module>(&mut self, name: &str) {
        self.0.retain(|it| it.name != name);
        self.0.push(OperatorType::of::<M>(name));
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &OperatorType> {
        self.0.iter()
    }

    pub(super) fn get(&self, name: &str) -> Option<&OperatorType> {
        self.iter().find(|it| it.name == name)
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.iter().map(|it| it.name.as_str()).collect()
    }

    /// The same modules, but a `deviation` has a finding for every window, whether or not it departs.
    pub(super) fn reporting_every_window(&self) -> Self {
        let mut types = self.0.clone();
        for deviation in types.iter_mut().filter(|it| it.is_built_in() && it.name == "deviation") {
            deviation.build = |keys, setup| build(keys, setup, Deviation::reporting_every_window);
        }
        Self(types)
    }
}

impl OperatorType {
    fn of<M: Module>(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            scope_keys: keys_of::<M::Settings>(),
            role_keys: keys_of::<M::RoleSettings>(),
            describe: None,
            build: |keys, setup| build::<M>(keys, setup, |module| module),
        }
    }

    fn built_in<M: Module<Settings: JsonSchema, RoleSettings: JsonSchema>>(name: &str) -> Self {
        let describe = |it: &mut SchemaGenerator| [M::Settings::json_schema(it), M::RoleSettings::json_schema(it)];
        Self { describe: Some(describe), ..Self::of::<M>(name) }
    }

    pub fn is_built_in(&self) -> bool {
        self.describe.is_some()
    }

    /// Whether its scopes need no `entity`, and take the events that lack theirs.
    pub fn takes_unnamed(&self) -> bool {
        self.is_built_in() && self.name == SINGLE_EVENT
    }
}

/// A module is configured even if some of its settings had to be mended, so that it can report its own problems too.
fn build<M: Module>(keys: &OperatorKeys, setup: &mut Setup, finish: fn(M) -> M) -> Built {
    let scope = decode::<M::Settings>(&keys.scope);
    let (mut mended, mut roles) = (scope.mended, Vec::new());
    for (name, table) in &keys.roles {
        let role = decode::<M::RoleSettings>(table);
        mended.extend(role.mended);
        roles.extend(role.value.map(|settings| (name.clone(), settings)));
    }
    let settings = scope.value.filter(|_| !roles.is_empty() && roles.len() == keys.roles.len());
    Built { operator: settings.map(|settings| Arc::new(finish(M::configure(settings, roles, setup))) as _), mended }
}
