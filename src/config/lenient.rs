//! A scope's operator with some of its tests left out. What the full one lacks beside these shows which test failed.

use std::sync::Arc;

use corrflow_dataflows::runtime::Operator;

use super::node::{Node, Value};
use super::operators::{self, Operators};
use super::{Recipe, Report};

const SCORING: [&str; 2] = ["having", "min_confidence"];

/// Their columns are those of the scope itself, so they can be fed its events.
pub(crate) struct Lenient {
    /// With no test at all.
    pub open: Arc<dyn Operator>,
    /// With the tests of its roles alone.
    pub unscored: Arc<dyn Operator>,
    /// With `having` alone. A deviation keeps the tests of its roles too, as its `score` depends on them.
    pub having: Arc<dyn Operator>,
}

/// A scope's table as it was written, and its operator's name.
pub(crate) struct Written {
    pub operator: String,
    node: Node,
}

impl Written {
    pub fn read(recipe: Recipe<'_>, scope: &str) -> Result<Option<Self>, Report> {
        let mut found = None;
        recipe.load_edited(|root| found = root.get("scopes").and_then(|it| it.get(scope)).cloned())?;
        Ok(found.map(|node| {
            let operator = node.get("operator").and_then(Node::text).unwrap_or(operators::DEFAULT).to_owned();
            Self { operator, node }
        }))
    }

    fn setting(&self, role: Option<usize>, key: &str) -> Option<&Node> {
        role.map_or(Some(&self.node), |role| self.node.get("events")?.children().get(role))?.get(key)
    }

    /// A setting of the scope, or of one of its roles.
    pub fn text(&self, role: Option<usize>, key: &str) -> Option<&str> {
        self.setting(role, key)?.text()
    }

    pub fn number(&self, role: Option<usize>, key: &str) -> Option<f64> {
        match self.setting(role, key)?.value {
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

    /// `None` for an operator that does not come with corrflow, whose tests are its own affair.
    pub fn lenient(&self, recipe: Recipe<'_>) -> Result<Option<Lenient>, Report> {
        let operators = recipe.operators;
        if !operators.is_built_in(&self.operator) {
            return Ok(None);
        }
        let without = |operators: &Operators, keys: &[&str], counts_roles: bool| {
            let edit = |root: &mut Node| {
                let scope = root.get_mut("scopes").and_then(|scopes| scopes.get_mut(&self.node.name));
                scope.into_iter().for_each(|scope| self.loosen(scope, keys, counts_roles));
            };
            let mut scopes = Recipe { operators, ..recipe }.load_edited(edit)?.plan.scopes.into_iter();
            Ok(scopes.find(|scope| scope.name == self.node.name).map(|scope| scope.operator))
        };
        let open = without(&operators.reporting_every_window(), &SCORING, false)?;
        let (unscored, having) = (without(operators, &SCORING, true)?, without(operators, &["min_confidence"], false)?);
        Ok(open.zip(unscored).zip(having).map(|((open, unscored), having)| Lenient { open, unscored, having }))
    }

    fn loosen(&self, scope: &mut Node, keys: &[&str], counts_roles: bool) {
        keys.iter().for_each(|key| scope.remove(key));
        if self.operator == "sequence" {
            scope.set("overlap", Value::Text("all".to_owned()));
        } else if self.operator == operators::DEFAULT && !counts_roles {
            for role in scope.get_mut("events").into_iter().flat_map(Node::children_mut) {
                role.remove("max");
                role.set("min", Value::Integer(0));
            }
        }
    }
}
