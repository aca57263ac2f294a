//! Decoding for layouts with many names, of which each record has few. Only the cells that a record fills are
//! completed and emptied again, so a record costs the same however many names there are.

use super::names::Names;
use super::path;
use crate::row::{Cells, Kind};

/// Does what [`path::complete`] does, given the nodes that the record may have `filled`. It adds those that it fills
/// itself. `needed` is space for the routes to follow.
#[inline(never)]
pub(super) fn complete(
    names: &Names,
    record: &str,
    cells: &mut Cells,
    filled: &mut Vec<usize>,
    needed: &mut Vec<usize>,
) {
    for &node in &*filled {
        let (cell, own) = (cells.values[node], &names.dependents[node]);
        let is_object = cell.kind == Kind::Nested && record.as_bytes()[cell.start] == b'{';
        let may_change = !is_object && (cell.kind == Kind::Nested || !names.nulls.is_empty());
        for (routes, is_needed) in [(&own.ending, may_change), (&own.scanned, !is_object), (&own.unscanned, true)] {
            if is_needed && !routes.is_empty() {
                needed.extend_from_slice(routes);
            }
        }
    }
    needed.sort_unstable();
    needed.dedup();
    for route in needed.drain(..).map(|at| &names.routes[at]) {
        path::complete_route(names, route, record, cells);
        filled.push(route.slot.fallback);
    }
    for at in 0..filled.len() {
        for choice in names.dependents[filled[at]].choices.iter().map(|at| &names.choices[*at]) {
            choice.make(cells);
            filled.push(choice.cell);
        }
    }
}
