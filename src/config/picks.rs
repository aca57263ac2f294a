//! `--scope`: cuts a pipeline down to some of its scopes and what they read.

use std::collections::{HashMap, HashSet};

use glob::{MatchOptions, Pattern};

use super::keys::{CONTEXT, INSIGHT, PIPELINE, ROLE, RULE, SOURCE};
use super::toml::Node;
use crate::base::suggest;

/// A scope's name, and its `id` if it has one.
pub(crate) type ScopeNames<'a> = (&'a str, Option<&'a str>);

/// Case does not count, since the names of two scopes cannot differ in that alone.
pub(crate) fn is_picked(picks: &[Pattern], (name, id): ScopeNames<'_>) -> bool {
    let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
    picks.iter().any(|pick| [name].into_iter().chain(id).any(|text| pick.matches_with(text, options)))
}

/// Refuses a pattern that picks none of the `scopes`, with a message and its help.
pub(crate) fn check_picks(picks: &[Pattern], scopes: &[ScopeNames<'_>]) -> Result<(), (String, String)> {
    let is_idle = |pick: &&Pattern| !scopes.iter().any(|scope| is_picked(std::slice::from_ref(*pick), *scope));
    let Some(pick) = picks.iter().find(is_idle) else { return Ok(()) };
    let names: Vec<_> = scopes.iter().map(|(name, _)| *name).collect();
    let core = pick.as_str().trim_matches('*');
    let is_within = |name: &&str| name.to_lowercase().contains(&core.to_lowercase());
    let help = match names.iter().copied().filter(is_within).collect::<Vec<_>>()[..] {
        [] => suggest::choose(core, "scopes", &names),
        [only] => format!("did you mean `{only}`?"),
        [first, ..] => format!("did you mean '*{core}*'? That picks `{first}` and others"),
    };
    Err((format!("--scope {:?} matches the name or id of no scope", pick.as_str()), help))
}

/// Removes the scopes that are neither picked nor read by one that is, and all that only they need.
pub(super) fn apply(picks: &[Pattern], root: &mut Node) -> Result<(), (String, String)> {
    let (scopes, sources) = (root.children_of(PIPELINE.scopes), root.children_of(PIPELINE.sources));
    let names: Vec<_> = scopes.iter().map(|scope| (&*scope.name, scope.text_of(RULE.id))).collect();
    check_picks(picks, &names)?;
    let by_name: HashMap<_, _> = scopes.iter().map(|scope| (&*scope.name, scope)).collect();
    let scope_behind: HashMap<_, _> =
        sources.iter().filter_map(|source| Some((&*source.name, source.text_of(SOURCE.scope)?))).collect();

    let mut waiting: Vec<_> = names.iter().filter(|names| is_picked(picks, **names)).map(|(name, _)| *name).collect();
    let [mut kept, mut read, mut looked_into] = [(); 3].map(|()| HashSet::<String>::new());
    while let Some(name) = waiting.pop() {
        let Some(scope) = by_name.get(name).filter(|_| kept.insert(name.to_owned())) else { continue };
        looked_into.extend(scope.texts_below(CONTEXT.table.name()).into_iter().map(str::to_owned));
        for source in scope.texts_below(ROLE.source.name()) {
            waiting.extend(scope_behind.get(source));
            read.insert(source.to_owned());
        }
    }
    // A misspelt name gets its suggestion only while all the right ones are there.
    let are_known = |names: &HashSet<String>, tables: &[Node]| {
        tables.iter().filter(|table| names.contains(&table.name)).count() == names.len()
    };
    if !are_known(&read, sources) || !are_known(&kept, scopes) || read.is_empty() {
        read.extend(sources.iter().filter(|it| !it.has(SOURCE.scope)).map(|it| it.name.clone()));
    }
    retain(root, PIPELINE.scopes.name(), |scope| kept.contains(&scope.name));
    retain(root, PIPELINE.sources.name(), |source| read.contains(&source.name));
    retain(root, PIPELINE.tables.name(), |table| looked_into.contains(&table.name));
    retain(root, PIPELINE.insights.name(), |insight| {
        insight.children_of(INSIGHT.scopes).iter().filter_map(Node::text).all(|scope| kept.contains(scope))
    });
    if !root.has(PIPELINE.insights) {
        root.remove(PIPELINE.feedback.name());
    }
    Ok(())
}

/// A section of which nothing is left goes too.
fn retain(root: &mut Node, section: &str, is_kept: impl Fn(&Node) -> bool) {
    let Some(tables) = root.child_mut(section).filter(|it| it.is_table()) else { return };
    tables.retain(is_kept);
    if tables.children().is_empty() {
        root.remove(section);
    }
}
