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
use super::report::Reason;
use crate::config::keys::{MAX_DEPTH, PIPELINE, ROLE, RULE, SCOPE};
use crate::config::mapping::HOST;
use crate::config::toml::Node;
use correlation::{EVENT, Scopes};
use resolve::Runnable;
use table::Table;
use writer::{Tables, Writer};

/// How correlation rules use a rule.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Unused,
    /// Only by those that are excluded or have no input. Such a rule is seldom meant to alert by itself.
    Unneeded,
    Part,
    /// One of them has `generate`.
    PartThatAlerts,
}

/// Each rule that is left out gets its reason in the catalog.
pub(super) fn write(catalog: &mut Catalog, inputs: &Inputs<'_>, settings: &Settings, root: &Node) -> Tables {
    let max_depth = root.optional(PIPELINE.max_depth).unwrap_or(MAX_DEPTH).min(MAX_DEPTH);
    let runnable = resolve::all(catalog, inputs, max_depth);
    let mut uses = vec![Use::Unused; catalog.rules.len()];
    parts_without_use(catalog).for_each(|part| uses[part] = Use::Unneeded);
    let Catalog { rules, names, .. } = catalog;
    let mut writer = Writer::new(settings, names, root);
    // What a rule needs of those that it names must be known before their scopes are written.
    let depth =
        |index: usize| if let Some(Runnable::Correlation(it)) = &runnable[index] { Some(it.depth) } else { None };
    let mut order = Vec::from_iter(0..rules.len());
    order.sort_by_key(|index| Reverse(depth(*index)));
    for index in order {
        let is_unneeded = uses[index] == Use::Unneeded && runnable[index].is_some();
        let unneeded = || Reason::Unneeded.because("to have it alert, give that rule `generate: true`");
        let objection = settings.objection(&rules[index]).or_else(|| is_unneeded.then(unneeded));
        let alerts = uses[index] != Use::Part && objection.is_none();
        match (&rules[index].document.body, &runnable[index]) {
            (Ok(Body::Filter(..)), _) => {}
            (_, None) if objection.is_none() => {}
            (body, found) if uses[index] < Use::Part && objection.is_some() => {
                if let (Ok(Body::Correlation(correlation)), Some(Runnable::Correlation(resolved))) = (body, found)
                    && !correlation.generates
                    && !rules[index].is_retired()
                {
                    resolved.members.iter().for_each(|(_, member)| uses[*member] = Use::Unneeded.max(uses[*member]));
                }
                rules[index].left_out = objection;
            }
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

/// The rules that correlation rules without input and without `generate` name.
fn parts_without_use(catalog: &Catalog) -> impl Iterator<Item = usize> {
    catalog.rules.iter().enumerate().flat_map(move |(index, rule)| {
        let has_no_input = rule.left_out.as_ref().is_some_and(|fault| fault.reason.is_lack_of_input());
        let references = match &rule.document.body {
            Ok(Body::Correlation(it)) if has_no_input && !it.generates && !rule.is_retired() => &it.rules[..],
            _ => &[],
        };
        references.iter().filter_map(move |reference| catalog.find(index, reference).ok())
    })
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
