//! The wanted names as a tree of object keys. Each node has the cell of the same index.
//!
//! `a.b` has two nodes: the key `a.b` of the record, and as its fallback the key `b` below the key `a`. The scanner
//! fills the cells of plain objects. `path::complete` then follows the names that go on in other ways.

use foldhash::HashMap;

use crate::format::Layout;
use crate::row::{Cell, Cells, Kind, Slot};

/// The node of the record itself.
pub(super) const ROOT: usize = 0;
/// The node of every value that no name leads to or through.
pub(super) const UNWANTED: usize = usize::MAX;
/// Any consecutive parts of a name may be one key with dots in it, and so need a node. This limits their number.
const MOST_PARTS_IN_A_KEY: usize = 16;
/// Up to so many nodes, it is quicker to visit them all.
const MOST_DENSE_NODES: usize = 48;

#[derive(Debug)]
pub(crate) struct Names {
    children: Vec<HashMap<Box<str>, usize>>,
    pub(super) slots: Vec<Slot>,
    /// The fields that have several paths.
    pub(super) choices: Vec<Choice>,
    /// One for each path. Longer paths come first, as they may start at a cell that a shorter one rewrites.
    pub(super) routes: Vec<Route>,
    pub(super) nulls: Vec<String>,
    /// Whether even a record without arrays must be completed.
    pub(super) has_paths_or_nulls: bool,
    /// By node, if there are so many that decoding is [sparse](super::sparse). Otherwise empty.
    pub(super) dependents: Vec<Dependents>,
}

/// A cell that takes the value at the first of some paths that the record has.
#[derive(Debug)]
pub(super) struct Choice {
    pub cell: usize,
    pub paths: Vec<Slot>,
}

/// The ways in which a wanted name can lead to a value.
#[derive(Debug)]
pub(super) struct Route {
    pub slot: Slot,
    pub name: String,
    depth: usize,
    /// In the order in which they are tried.
    pub forks: Vec<Fork>,
}

/// A node for the start of a name, whose value may hold the rest of the name.
#[derive(Debug)]
pub(super) struct Fork {
    pub node: usize,
    /// Where the rest of the name starts, which is beyond its end if there is none.
    pub rest: usize,
    /// Whether the node's members have nodes too, so that an object there has been followed already.
    is_scanned: bool,
}

impl Names {
    pub fn new(fields: &[String]) -> Self {
        let (slots, choices, routes, nulls, dependents) = Default::default();
        let mut names = Self {
            children: vec![HashMap::default()],
            slots,
            choices,
            routes,
            nulls,
            has_paths_or_nulls: false,
            dependents,
        };
        fields.iter().for_each(|field| names.want([], field));
        names
    }

    /// The layout's fields, each at its paths.
    pub fn of(layout: &Layout) -> Self {
        let mut names = Self::new(&[]);
        for paths in layout.fields.iter().map(|field| layout.paths_of(field)) {
            let first = names.slots.len();
            paths.iter().for_each(|path| names.want([], path));
            if paths.len() != 1 {
                let cell = names.children.len();
                names.children.push(HashMap::default());
                names.choices.push(Choice { cell, paths: names.slots.split_off(first) });
                names.slots.push(Slot { cell, fallback: cell });
                names.has_paths_or_nulls = true;
            }
        }
        if names.nodes() > MOST_DENSE_NODES {
            names.dependents = Dependents::of(&names);
        }
        names
    }

    #[inline]
    pub(super) fn is_sparse(&self) -> bool {
        !self.dependents.is_empty()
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
            self.children.push(HashMap::default());
            self.children[parent].insert(key.into(), node);
        }
        node
    }

    pub(super) fn nodes(&self) -> usize {
        self.children.len()
    }

    pub(super) fn child(&self, parent: usize, key: &str) -> usize {
        self.children.get(parent).and_then(|children| children.get(key)).map_or(UNWANTED, |node| *node)
    }

    /// Empties the cells below `node`: a repeated key replaces all of its earlier value.
    #[cold]
    pub(super) fn forget_below(&self, node: usize, cells: &mut [Cell]) {
        for &child in self.children[node].values() {
            cells[child] = Cell::default();
            self.forget_below(child, cells);
        }
    }
}

/// What may have to be completed when a node has a value, as positions in the routes and choices of [`Names`].
#[derive(Clone, Debug, Default)]
pub(super) struct Dependents {
    /// The routes that end at it.
    pub ending: Vec<usize>,
    /// The routes that go on through it, with nodes of their own if it is an object.
    pub scanned: Vec<usize>,
    /// The other routes that go on through it.
    pub unscanned: Vec<usize>,
    pub choices: Vec<usize>,
}

impl Dependents {
    /// Those of each node.
    fn of(names: &Names) -> Vec<Self> {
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

impl Choice {
    pub fn make(&self, cells: &mut Cells) {
        let mut found = self.paths.iter().flat_map(|path| [path.cell, path.fallback]).map(|node| cells.values[node]);
        cells.values[self.cell] = found.find(|cell| cell.kind != Kind::Missing).unwrap_or_default();
    }
}

impl Fork {
    /// Whether the record has a value here that the scanner has not followed.
    #[inline]
    pub fn is_open(&self, record: &str, cells: &Cells) -> bool {
        let cell = cells.values[self.node];
        match cell.kind {
            Kind::Missing => false,
            Kind::Nested => !self.is_scanned || record.as_bytes()[cell.start] == b'[',
            _ => true,
        }
    }
}
