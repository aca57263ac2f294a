//! Reads a source that has `scope = ...`, whose events are the correlations of that scope.

use std::collections::HashMap;

use corrflow_connectors::{Format, Layout};

use super::derive;
use super::draft::{SourceDraft, event_fingerprint};
use super::entities::{self, EntityKeys};
use crate::config::compile::Globals;
use crate::config::keys::{Allowed, SCOPE, SOURCE, TableKeys};
use crate::config::toml::Node;
use crate::plan::{Content, Source};

/// `scopes` are in the plan's order.
pub(super) fn read(
    node: &Node,
    scopes: &[&Node],
    positions: &HashMap<&str, usize>,
    globals: &Globals<'_>,
) -> SourceDraft {
    let mut draft = SourceDraft::blank(node.name.clone(), node, globals);
    let own = vec![SOURCE.scope.name(), SOURCE.entities.name(), SOURCE.derive.name(), SOURCE.every_hit.name()];
    let allowed = Allowed::keys(own)
        .misplaced(&SOURCE.names(), "a scope gives its correlations their ids and times, so remove it");
    let Some(table) = allowed.open(node) else { return draft };
    derive::read(&table, &mut draft.fields);
    let Some(name) = table.optional(SOURCE.scope) else { return draft };
    let Some(&scope) = positions.get(name.as_str()) else {
        let names: Vec<_> = scopes.iter().map(|scope| &scope.name).collect();
        table.locate(SOURCE.scope).no_such("scope", &name, &names);
        return draft;
    };
    // No class is resolved here, because a correlation's entity has been resolved already.
    draft.entities = entities::read(&table, &[], &mut draft.fields);
    if let Some((entities, class)) = draft.entities.as_mut().zip(scopes[scope].text_of(SCOPE.entity))
        && entities.iter().all(|keys| keys.class != class)
    {
        entities.push(EntityKeys::plain(class, Some("entity".into()), node));
    }
    draft.has_event_id = true;
    draft.fingerprint = event_fingerprint("scope", node);
    let layout = Layout::new(Format::JSON, Vec::new());
    let source = Source::passive(node.name.clone(), layout.clone());
    let every_hit = table.or_default(SOURCE.every_hit);
    draft.source = source.map(|source| Source { content: Content::Correlations(scope), every_hit, ..source });
    draft.layout = Some(layout);
    draft
}
