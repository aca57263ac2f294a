//! Orders the scopes so that each comes after those whose correlations it reads.

use std::collections::HashMap;

use crate::config::keys::{MAX_DEPTH, PIPELINE, ROLE, SOURCE};
use crate::config::toml::Node;

/// Each scope with its *depth*, the number of scopes between it and the raw events.
pub(super) fn of_scopes<'a>(root: &Node, scopes: &'a [Node], sources: &[Node]) -> Vec<(&'a Node, u32)> {
    let max_depth = root.or_default(PIPELINE.max_depth);
    if max_depth > MAX_DEPTH {
        let help = format!("write at most {MAX_DEPTH}");
        root.locate(PIPELINE.max_depth).error(format!("{max_depth} is too deep"), help);
    }
    let upstream: Vec<_> = upstream(scopes, sources);
    // Depths stop changing after a few passes, except in and below a circle, where they grow with each pass.
    let mut depths = vec![0; scopes.len()];
    for _ in 0..=2 * MAX_DEPTH {
        depths = upstream.iter().map(|own| own.iter().map(|it| depths[*it] + 1).max().unwrap_or(0)).collect();
    }
    let mut ordered: Vec<_> = scopes.iter().zip(depths).collect();
    ordered.sort_by_key(|(_, depth)| *depth);
    match ordered.iter().find(|(_, depth)| *depth > max_depth) {
        Some((scope, depth)) if *depth > 2 * MAX_DEPTH => {
            let help = "a scope cannot read what follows from its own correlations; take one source out of the circle";
            scope.at_name().error("this scope's sources lead round in a circle", help);
        }
        Some((scope, depth)) => {
            let message = format!("this scope is {depth} steps from the raw events, and `max_depth` is {max_depth}");
            scope.at_name().error(message, "raise `max_depth`, at the top of the file");
        }
        None => {}
    }
    ordered
}

/// For each scope, the positions of those that it reads, through a role or a context.
fn upstream(scopes: &[Node], sources: &[Node]) -> Vec<Vec<usize>> {
    let positions: HashMap<_, _> = scopes.iter().enumerate().map(|(index, scope)| (&*scope.name, index)).collect();
    let scope_behind: HashMap<_, _> =
        sources.iter().filter_map(|it| Some((&*it.name, *positions.get(it.text_of(SOURCE.scope)?)?))).collect();
    let read_by = |scope: &Node| {
        scope.texts_below(ROLE.source.name()).into_iter().filter_map(|it| scope_behind.get(it).copied()).collect()
    };
    scopes.iter().map(read_by).collect()
}
