//! Reads the keys with which a scope describes itself. No fingerprint of a scope holds them.

use std::sync::Arc;

use crate::config::compile::source::Sources;
use crate::config::keys::{RULE, TableKeys};
use crate::config::operators::OperatorType;
use crate::config::toml::Node;
use crate::plan::{Content, Input, Rule, Scope};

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

/// Disables a scope that can find nothing, or nothing true, because one that it reads is disabled. `earlier` are the
/// scopes before it.
pub(super) fn follow_disabled(scope: &mut Scope, node: &Node, earlier: &[Option<Scope>], sources: &Sources) {
    let disabled_behind = |input: &Input| match sources.drafts[input.source].source.as_ref()?.content {
        Content::Correlations(upstream) => earlier.get(upstream)?.as_ref().filter(|it| !it.is_enabled),
        _ => None,
    };
    let Some(upstream) = scope.inputs.iter().find_map(disabled_behind).filter(|_| scope.is_enabled) else { return };
    let (rows, events): (Vec<_>, Vec<_>) = scope.inputs.iter().partition(|input| input.usage.is_rows());
    if events.iter().all(|input| disabled_behind(input).is_some())
        || rows.iter().any(|input| disabled_behind(input).is_some())
        || scope.roles.iter().any(|role| role.most.is_some())
    {
        let message = format!("this scope needs `{}`, which is disabled, and so it is disabled too", upstream.name);
        node.at_name().warn(message, "give it enabled = false, or enable the other");
        scope.is_enabled = false;
    }
}
