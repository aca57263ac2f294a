//! The wanted names as a tree of object keys. Each node has the cell of the same index.
//!
//! `a.b` has two nodes: the key `a.b` of the record, and as its fallback the key `b` below the key `a`. The scanner
//! fills the cells of plain objects. [`Names::complete`] then follows the names that go on in other ways.

use super::path::Gathering;
use crate::row::{Cell, Cells, Kind, Slot};

/// The node of the record itself.
pub(super) const ROOT: usize = 0;
/// The node of every value that no name leads to or through.
pub(super) const UNWANTED: usize = usize::MAX;
/// Each run of a name's parts may be one key, and so has a node. This keeps their number small.
const MOST_PARTS_IN_A_KEY: usize = 16;

#[derive(Debug)]
pub(crate) struct Names {
    children: Vec<Vec<(String, usize)>>,
    pub(super) slots: Vec<Slot>,
    /// One for each slot. Longer paths come first, as they may start at a cell that a shorter one rewrites.
    routes: Vec<Route>,
    nulls: Vec<String>,
    /// Whether even a record without arrays must be completed.
    pub(super) has_paths_or_nulls: bool,
}

#[derive(Debug)]
struct Route {
    slot: Slot,
    name: String,
    depth: usize,
    /// Where else the name may go on from, in the order of trying.
    forks: Vec<Fork>,
}

#[derive(Debug)]
struct Fork {
    node: usize,
    /// Where the rest of the name starts, which is beyond its end if there is none.
    rest: usize,
    /// Whether the node's members have nodes too, so that an object there has been followed already.
    is_scanned: bool,
}

impl Names {
    pub fn new(fields: &[String]) -> Self {
        let (slots, routes, nulls) = Default::default();
        let mut names = Self { children: vec![Vec::new()], slots, routes, nulls, has_paths_or_nulls: false };
        fields.iter().for_each(|field| names.want([], field));
        names
    }

    /// These strings read as null.
    pub fn with_nulls(self, nulls: &[String]) -> Self {
        Self { nulls: nulls.to_vec(), has_paths_or_nulls: self.has_paths_or_nulls || !nulls.is_empty(), ..self }
    }

    /// Gives the next slot to a field of the object that the keys `within` lead to.
    pub fn want<'a>(&mut self, within: impl IntoIterator<Item = &'a str>, field: &str) {
        let (object, depth) = within.into_iter().fold((ROOT, 0), |(node, depth), key| (self.add(node, key), depth + 1));
        let cell = self.add(object, field);
        let ends: Vec<_> = field.match_indices('.').map(|(at, _)| at).chain([field.len()]).collect();
        let (mut parent, mut start, mut forks) = (object, 0, Vec::new());
        for (part, &end) in ends.iter().enumerate() {
            for &end in ends[part + 1..].iter().take(MOST_PARTS_IN_A_KEY - 1).rev() {
                let node = self.add(parent, &field[start..end]);
                forks.extend((node != cell).then_some(Fork { node, rest: end + 1, is_scanned: false }));
            }
            (parent, start) = (self.add(parent, &field[start..end]), end + 1);
            forks.extend((end < field.len()).then_some(Fork { node: parent, rest: start, is_scanned: true }));
        }
        forks.reverse();
        let (slot, depth) = (Slot { cell, fallback: parent }, depth + ends.len());
        self.slots.push(slot);
        self.has_paths_or_nulls |= !forks.is_empty();
        let place = self.routes.partition_point(|other| other.depth >= depth);
        self.routes.insert(place, Route { slot, name: field.to_owned(), depth, forks });
    }

    fn add(&mut self, parent: usize, key: &str) -> usize {
        let mut node = self.child(parent, key);
        if node == UNWANTED {
            node = self.children.len();
            self.children.push(Vec::new());
            self.children[parent].push((key.to_owned(), node));
        }
        node
    }

    pub(super) fn nodes(&self) -> usize {
        self.children.len()
    }

    pub(super) fn child(&self, parent: usize, key: &str) -> usize {
        let mut children = self.children.get(parent).into_iter().flatten();
        children.find(|(name, _)| name == key).map_or(UNWANTED, |&(_, node)| node)
    }

    /// Empties the cells below `node`: a repeated key replaces all of its earlier value.
    #[cold]
    pub(super) fn forget_below(&self, node: usize, cells: &mut [Cell]) {
        for &(_, child) in &self.children[node] {
            cells[child] = Cell::default();
            self.forget_below(child, cells);
        }
    }

    /// Makes lists of arrays, follows the paths that the scanner could not, and applies `nulls`.
    #[inline(never)]
    pub(super) fn complete(&self, record: &str, cells: &mut Cells) {
        for route in &self.routes {
            let Slot { cell, fallback } = route.slot;
            let node = if cells.values[cell].kind == Kind::Missing { fallback } else { cell };
            let found = cells.values[node];
            match found.kind {
                Kind::Missing => {
                    let is_open = |fork: &Fork| fork.is_open(record, cells);
                    if route.forks.iter().any(is_open) {
                        self.follow(route, record, cells);
                    }
                }
                Kind::Text | Kind::Rewritten if self.nulls.iter().any(|it| it == cells.content(record, found)) => {
                    cells.values[node] = Cell::NULL;
                }
                Kind::Nested if record[found.start..].starts_with('[') => {
                    let mut gathering = Gathering::new(&route.name, &self.nulls);
                    gathering.follow(cells.content(record, found), None, 0);
                    cells.values[node] = gathering.into_cell(cells);
                }
                _ => {}
            }
        }
    }

    #[cold]
    fn follow(&self, route: &Route, record: &str, cells: &mut Cells) {
        let mut gathering = Gathering::new(&route.name, &self.nulls);
        let is_found = route.forks.iter().filter(|fork| fork.is_open(record, cells)).any(|fork| {
            let (cell, rest) = (cells.values[fork.node], route.name.get(fork.rest..));
            match cell.kind {
                Kind::Nested => gathering.follow(cells.content(record, cell), rest, 0),
                Kind::Text | Kind::Rewritten => gathering.follow_text(cells.content(record, cell), rest, 0),
                Kind::Literal if rest.is_none() => {
                    gathering.take_literal(cells.content(record, cell));
                    true
                }
                _ => rest.is_none(),
            }
        });
        if is_found {
            cells.values[route.slot.fallback] = gathering.into_cell(cells);
        }
    }
}

impl Fork {
    #[inline]
    fn is_open(&self, record: &str, cells: &Cells) -> bool {
        let cell = cells.values[self.node];
        match cell.kind {
            Kind::Missing => false,
            Kind::Nested => !self.is_scanned || record.as_bytes()[cell.start] == b'[',
            _ => true,
        }
    }
}
