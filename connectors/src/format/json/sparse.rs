//! Decoding for layouts with many names, of which each record has few. Only the cells that a record fills are
//! completed and emptied again, so a record costs the same however many names there are.

use super::names::Names;
use super::path;
use crate::row::{Cells, Kind};

/// Up to so many nodes, it is quicker to visit them all.
pub(super) const MOST_DENSE_NODES: usize = 48;

/// What may have to be completed when a node has a value, as positions in the routes and choices of [`Names`].
#[derive(Clone, Debug, Default)]
pub(super) struct Dependents {
    /// The routes that end at it.
    ending: Vec<usize>,
    /// The routes that go on through it, with nodes of their own if it is an object.
    scanned: Vec<usize>,
    /// The other routes that go on through it.
    unscanned: Vec<usize>,
    choices: Vec<usize>,
}

impl Dependents {
    /// Those of each node.
    pub fn of(names: &Names) -> Vec<Self> {
        let mut all = vec![Self::default(); names.nodes()];
        for (at, route) in names.routes.iter().enumerate() {
            route.slot.nodes().for_each(|node| all[node].ending.push(at));
            for fork in &route.forks {
                let own = &mut all[fork.node];
                if fork.is_scanned { own.scanned.push(at) } else { own.unscanned.push(at) }
            }
        }
        for (at, choice) in names.choices.iter().enumerate() {
            choice.paths.iter().flat_map(|path| path.nodes()).for_each(|node| all[node].choices.push(at));
        }
        all
    }
}

/// The nodes that the last record may have filled.
#[derive(Debug, Default)]
pub(super) struct Filled {
    pub nodes: Vec<usize>,
    /// Reused for the routes that a record needs.
    routes: Vec<usize>,
}

impl Filled {
    pub fn reset(&mut self, cells: &mut Cells) {
        self.nodes.drain(..).for_each(|node| cells.values[node].kind = Kind::Missing);
        cells.clear_texts();
        cells.escaped.clear();
    }

    /// Does what [`path::complete`] does.
    pub fn complete(&mut self, names: &Names, record: &str, cells: &mut Cells) {
        for &node in &self.nodes {
            let (cell, own) = (cells.values[node], &names.dependents[node]);
            let is_object = cell.kind == Kind::Nested && record.as_bytes()[cell.start] == b'{';
            let may_change = !is_object && (cell.kind == Kind::Nested || !names.nulls.is_empty());
            for (routes, is_needed) in [(&own.ending, may_change), (&own.scanned, !is_object), (&own.unscanned, true)] {
                if is_needed && !routes.is_empty() {
                    self.routes.extend_from_slice(routes);
                }
            }
        }
        self.routes.sort_unstable();
        self.routes.dedup();
        for route in self.routes.drain(..).map(|at| &names.routes[at]) {
            path::complete_route(names, route, record, cells);
            self.nodes.push(route.slot.fallback);
        }
        for at in 0..self.nodes.len() {
            for choice in names.dependents[self.nodes[at]].choices.iter().map(|at| &names.choices[*at]) {
                choice.make(cells);
                self.nodes.push(choice.cell);
            }
        }
    }
}
