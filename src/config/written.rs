//! What `corrflow explain` needs of a scope: its operator's settings as they were written, and copies of the operator
//! with some of its tests left out. A finding that such a copy has and the real operator lacks shows which test failed.

use std::sync::Arc;

use corrflow_dataflows::runtime::Operator;

use super::keys::{PIPELINE, SCOPE};
use super::loader::Loader;
use super::operators::{DEFAULT_OPERATOR, OperatorType, Operators, SINGLE_EVENT};
use super::toml::{Node, Problems, Value};

/// The operators whose tests can be left out. For any other, `explain` says only that the operator finds nothing.
const RELAXABLE: &[&str] = &[DEFAULT_OPERATOR, "sequence", "deviation", "first_seen", SINGLE_EVENT];
/// The keys that test a match after its roles have been satisfied.
const SCORING: [&str; 2] = ["having", "min_confidence"];

/// They read the same columns as the scope's own operator, so they can be fed its events.
pub(crate) struct RelaxedOperators {
    /// With no test at all.
    pub open: Arc<dyn Operator>,
    /// With only the tests of the roles.
    pub unscored: Arc<dyn Operator>,
    /// With only `having`. A deviation keeps the tests of its roles too, because its `score` depends on them.
    pub having: Arc<dyn Operator>,
}

/// A scope's table as it was written, and the name of its operator.
pub(crate) struct WrittenScope {
    pub operator: String,
    table: Node,
    /// The schemas of the operator's keys for the scope and for a role, which have their defaults.
    schemas: [serde_json::Value; 2],
}

impl WrittenScope {
    pub fn read(loader: Loader<'_>, scope: &str) -> Result<Option<Self>, Problems> {
        let (root, ..) = loader.parse()?;
        let Some(table) = root.get(PIPELINE.scopes).and_then(|it| it.child(scope)).cloned() else { return Ok(None) };
        let operator = table.or_default(SCOPE.operator);
        let describe = loader.operators.get(&operator).and_then(|it| it.describe);
        let schemas = describe.map(|it| it(&mut Default::default()).map(Into::into)).unwrap_or_default();
        Ok(Some(Self { operator, table, schemas }))
    }

    fn default(&self, role: Option<usize>, key: &str) -> &serde_json::Value {
        &self.schemas[usize::from(role.is_some())]["properties"][key]["default"]
    }

    /// A setting of the role at this position, or of the scope itself.
    fn setting(&self, role: Option<usize>, key: &str) -> Option<&Node> {
        role.map_or(Some(&self.table), |role| self.table.children_of(SCOPE.events).get(role))?.child(key)
    }

    /// The text of a setting, or else its declared default.
    pub fn text(&self, role: Option<usize>, key: &str) -> Option<&str> {
        self.setting(role, key).map_or(self.default(role, key).as_str(), Node::text)
    }

    pub fn number(&self, role: Option<usize>, key: &str) -> Option<f64> {
        let Some(setting) = self.setting(role, key) else { return self.default(role, key).as_f64() };
        match setting.value {
            Value::Integer(number) => Some(number as f64),
            Value::Float(number) => Some(number),
            _ => None,
        }
    }

    pub fn has(&self, role: usize, key: &str) -> bool {
        self.setting(Some(role), key).is_some()
    }

    pub fn is_absent(&self, role: usize) -> bool {
        self.setting(Some(role), "absent").is_some_and(|it| !matches!(it.value, Value::Boolean(false)))
    }

    /// `None` unless it is known which of the operator's keys are tests.
    pub fn relaxed(&self, loader: Loader<'_>) -> Result<Option<RelaxedOperators>, Problems> {
        let operators = loader.operators;
        let is_built_in = operators.get(&self.operator).is_some_and(OperatorType::is_built_in);
        if !is_built_in || !RELAXABLE.contains(&self.operator.as_str()) {
            return Ok(None);
        }
        let without = |operators: &Operators, keys: &[&str], tests_roles: bool| {
            let edit = |root: &mut Node| {
                let scope = root.child_mut(PIPELINE.scopes.name()).and_then(|it| it.child_mut(&self.table.name));
                scope.into_iter().for_each(|scope| self.relax(scope, keys, tests_roles));
            };
            let mut scopes = Loader { operators, ..loader }.load_edited(edit)?.plan.scopes.into_iter();
            Ok(scopes.find(|scope| scope.name == self.table.name).map(|scope| scope.operator))
        };
        let open = without(&operators.reporting_every_window(), &SCORING, false)?;
        let (unscored, having) = (without(operators, &SCORING, true)?, without(operators, &["min_confidence"], false)?);
        Ok(open.zip(unscored).zip(having).map(|((open, unscored), having)| RelaxedOperators { open, unscored, having }))
    }

    fn relax(&self, scope: &mut Node, keys: &[&str], tests_roles: bool) {
        keys.iter().for_each(|key| scope.remove(key));
        if self.operator == "sequence" {
            scope.set("overlap", Value::Text("all".to_owned()));
        } else if self.operator == DEFAULT_OPERATOR && !tests_roles {
            for role in scope.child_mut(SCOPE.events.name()).into_iter().flat_map(Node::children_mut) {
                role.remove("max");
                role.set("min", Value::Integer(0));
            }
        }
    }
}
