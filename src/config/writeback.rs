//! Sources with `scope = ...`, whose events are that scope's correlations, and the order that they put scopes in.

use corrflow_connectors::{Format, Layout};

use super::deserializer::Keys;
use super::naming::{self, Naming};
use super::node::Node;
use super::report::Report;
use super::source::{self, Draft};
use super::table::{Schema, Table};
use super::{derive, suggest};
use crate::plan::{Content, Scope, Source};

const KEYS: Keys = &["scope", "entities", "derive"];
const DEFAULT_MAX_DEPTH: u32 = 3;
const GREATEST_MAX_DEPTH: u32 = 16;

/// The scopes, each with its depth, so that each comes after those that it reads.
pub(super) fn in_order<'a>(
    root: &Table,
    scopes: &'a [Node],
    sources: &[Node],
    report: &mut Report,
) -> Vec<(&'a Node, u32)> {
    let max_depth = root.optional("max_depth", report).unwrap_or(DEFAULT_MAX_DEPTH);
    if max_depth > GREATEST_MAX_DEPTH {
        report.error(
            root.at("max_depth"),
            format!("{max_depth} is too deep"),
            format!("write at most {GREATEST_MAX_DEPTH}"),
        );
    }
    let upstream = |scope: &Node| {
        let readers = ["events", "context"].into_iter().filter_map(|key| scope.get(key)).flat_map(Node::children);
        let read = readers
            .filter_map(|it| sources.iter().find(|source| it.get("source").and_then(Node::text) == Some(&source.name)));
        read.filter_map(|source| {
            scopes.iter().position(|it| source.get("scope").and_then(Node::text) == Some(&it.name))
        })
        .collect()
    };
    let (upstream, mut depths): (Vec<Vec<_>>, _) = (scopes.iter().map(upstream).collect(), vec![0; scopes.len()]);
    // Depths settle, except in and below a circle, where they grow with each pass.
    for _ in 0..=2 * GREATEST_MAX_DEPTH {
        depths = upstream.iter().map(|own| own.iter().map(|it| depths[*it] + 1).max().unwrap_or(0)).collect();
    }
    let mut ordered: Vec<_> = scopes.iter().zip(depths).collect();
    ordered.sort_by_key(|(_, depth)| *depth);
    match ordered.iter().find(|(_, depth)| *depth > max_depth) {
        Some((scope, depth)) if *depth > 2 * GREATEST_MAX_DEPTH => {
            let help = "a scope cannot read what follows from its own correlations; take one source out of the circle";
            report.error(&scope.at_name(), "this scope's sources lead round in a circle", help);
        }
        Some((scope, depth)) => {
            let message = format!("this scope is {depth} steps from the raw events, and `max_depth` is {max_depth}");
            report.error(&scope.at_name(), message, "raise `max_depth`, at the top of the file");
        }
        None => {}
    }
    ordered
}

/// `scopes` are in the plan's order.
pub(super) fn read(node: &Node, scopes: &[&Node], report: &mut Report) -> Draft {
    let mut draft = Draft::new(node.name.clone(), node);
    let schema =
        Schema::of(KEYS).beside(source::KEYS, "a scope gives its correlations their ids and times, so remove it");
    let Some(table) = Table::open(node, &schema, report).map(|table| table.as_if(source::KEYS)) else { return draft };
    table.get("derive").inspect(|derived| derive::read(derived, &mut draft.fields, report));
    let Some(name) = table.required::<String>("scope", report) else { return draft };
    let Some(scope) = scopes.iter().position(|scope| scope.name == name) else {
        let names: Vec<_> = scopes.iter().map(|scope| &scope.name).collect();
        report.error(
            table.at("scope"),
            format!("there is no scope `{name}`"),
            suggest::choose(&name, "scopes", &names),
        );
        return draft;
    };
    // A correlation's entity has been resolved already.
    draft.namings = naming::read(&table, &[], &mut draft.fields, report);
    if let Some((namings, class)) = draft.namings.as_mut().zip(scopes[scope].get("entity").and_then(Node::text)) {
        let is_named = namings.iter().any(|naming| naming.class == class);
        namings.extend((!is_named).then(|| Naming::plain(class, "entity".into(), node)));
    }
    draft.has_event_id = true;
    draft.fingerprint = source::event_fingerprint("scope", node);
    draft.layout = Some(Layout { max_record_bytes: usize::MAX, ..Layout::new(Format::JSON, Vec::new()) });
    let source = draft.layout.clone().and_then(|layout| Source::passive(node.name.clone(), layout));
    draft.source = source.map(|source| Source { content: Content::Correlations(scope), ..source });
    draft
}

/// The paths below `counts` and `values` that a scope's correlations have.
pub(super) fn figures(scope: &Scope) -> Vec<String> {
    let values = scope.operator.declaration().values.into_iter().map(|value| format!("values.{value}"));
    scope.roles.iter().map(|role| format!("counts.{}", role.name)).chain(values).collect()
}

/// All the fields of a scope's correlations.
pub(super) fn fields(scope: &Scope) -> Vec<String> {
    let fixed = "id version supersedes status pipeline scope depth entity window window.start window.end confidence counts values \
                 emitted_at evidence";
    fixed.split(' ').map(str::to_owned).chain(figures(scope)).collect()
}
