//! Writes the scope tables of the rules that can run.
//!
//! A detection rule is a `single_event` scope. As part of a correlation rule it is a role, and needs no scope.

mod correlation;
mod resolve;
mod table;
mod threshold;
mod writer;

use std::cmp::Reverse;

pub(super) use writer::Settings;

use super::catalog::{Catalog, Rule};
use super::inputs::{Bound, Inputs};
use super::read::Body;
use crate::config::keys::{MAX_DEPTH, PIPELINE, ROLE, RULE, SCOPE};
use crate::config::mapping::HOST;
use crate::config::toml::Node;
use correlation::{EVENT, Scopes};
use resolve::Runnable;
use table::Table;
use writer::{Tables, Writer};

/// How the correlation rules that run use a rule.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Unused,
    Part,
    /// One of them has `generate`.
    PartThatAlerts,
}

/// Each rule that is left out gets its reason in the catalog.
pub(super) fn write(catalog: &mut Catalog, inputs: &Inputs<'_>, settings: &Settings, root: &Node) -> Tables {
    let max_depth = root.optional(PIPELINE.max_depth).unwrap_or(MAX_DEPTH).min(MAX_DEPTH);
    let runnable = resolve::all(catalog, inputs, max_depth);
    let Catalog { rules, names, .. } = catalog;
    let (mut writer, mut uses) = (Writer::new(settings, names, root), vec![Use::Unused; rules.len()]);
    // What a rule needs of those that it names must be known before their scopes are written.
    let depth =
        |index: usize| if let Some(Runnable::Correlation(it)) = &runnable[index] { Some(it.depth) } else { None };
    let mut order = Vec::from_iter(0..rules.len());
    order.sort_by_key(|index| Reverse(depth(*index)));
    for index in order {
        let objection = settings.objection(&rules[index]);
        let alerts = uses[index] != Use::Part && objection.is_none();
        match (&rules[index].document.body, &runnable[index]) {
            (Ok(Body::Filter(..)), _) => {}
            (_, None) if objection.is_none() => {}
            _ if uses[index] == Use::Unused && objection.is_some() => rules[index].left_out = objection,
            (_, Some(Runnable::Detection(bound))) if alerts => {
                writer.tables.scopes.push(described(single_event(&rules[index], bound), &rules[index]).0);
            }
            (Ok(Body::Correlation(correlation)), Some(Runnable::Correlation(resolved))) => {
                let used = if correlation.generates { Use::PartThatAlerts } else { Use::Part };
                resolved.members.iter().for_each(|(_, member)| uses[*member] = used.max(uses[*member]));
                writer.tables.depth = writer.tables.depth.max(resolved.depth);
                let wanted = writer.wanted.remove(&index).unwrap_or_default();
                let scopes = Scopes { rules, runnable: &runnable, index, correlation, resolved, wanted };
                for scope in scopes.write(&mut writer).into_iter().map(|scope| described(scope, &rules[index])) {
                    match alerts {
                        true => writer.tables.scopes.push(scope.with(SCOPE.emit.name(), &settings.emit).0),
                        false => writer.add_hidden(scope),
                    }
                }
            }
            _ => {}
        }
    }
    writer.tables
}

fn single_event(rule: &Rule, Bound { bindings, shown }: &Bound<'_>) -> Table {
    let all_have_hosts = bindings.iter().all(|binding| binding.input.host.is_some());
    let alternatives = bindings.iter().map(|binding| {
        let own_key = binding.input.host.as_ref().filter(|_| !all_have_hosts).map(|names| &names.0);
        let names = shown.iter().map(|name| (name.as_str(), name.as_str()));
        Table::of_binding(binding, names, &rule.at).with(ROLE.entity_key.name(), own_key)
    });
    let role = Table::role(EVENT, alternatives.collect(), &rule.at).with(ROLE.fields.name(), shown);
    Table::new(&rule.name, &rule.at)
        .with(SCOPE.operator.name(), "single_event")
        .with(SCOPE.entity.name(), all_have_hosts.then_some(HOST))
        .with_tables(SCOPE.events.name(), vec![role])
}

fn described(scope: Table, rule: &Rule) -> Table {
    let about = &rule.document.about;
    scope
        .with(RULE.id.name(), &about.id)
        .with(RULE.title.name(), about.title.as_ref().unwrap_or(&rule.name))
        .with(RULE.severity.name(), about.severity)
        .with(RULE.tags.name(), &about.tags)
        .with(RULE.author.name(), &about.author)
        .with(RULE.description.name(), &about.description)
        .with(RULE.references.name(), &about.references)
}
