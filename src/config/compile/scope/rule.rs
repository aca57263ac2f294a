//! Reads the keys with which a scope describes itself. No fingerprint of a scope holds them.

use std::sync::Arc;

use crate::config::keys::{RULE, TableKeys};
use crate::config::operators::OperatorType;
use crate::config::toml::Node;
use crate::plan::Rule;

/// A module that has a setting with one of these names, such as `severity`, keeps it.
pub(super) fn keys(operator: Option<&OperatorType>) -> Vec<&'static str> {
    let taken = operator.and_then(|it| it.scope_keys).unwrap_or_default();
    RULE.names().into_iter().filter(|key| !taken.contains(key)).collect()
}

/// Takes `keys` out of the scope's table. Returns its rule, if it has any, and whether it is enabled.
pub(super) fn take(scope: &mut Node, keys: &[&str]) -> (Option<Arc<Rule>>, bool) {
    let table = scope.take(keys);
    let rule = Rule {
        id: table.optional(RULE.id),
        title: table.optional(RULE.title),
        severity: table.optional(RULE.severity),
        tags: table.or_default(RULE.tags),
        author: table.optional(RULE.author),
        description: table.optional(RULE.description),
        references: table.or_default(RULE.references),
    };
    ((rule != Rule::default()).then(|| Arc::new(rule)), table.or_default(RULE.enabled))
}
