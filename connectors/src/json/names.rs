//! The wanted names as a tree of object keys. Each node has the cell of the same index.
//!
//! `a.b` has two nodes: the key `a.b` of the record, and as its fallback the key `b` below the key `a`.

use crate::row::{Cell, Slot};

/// The node of the record itself.
pub(super) const ROOT: usize = 0;
/// The node of every value that no name leads to or through.
pub(super) const UNWANTED: usize = usize::MAX;

#[derive(Debug)]
pub(crate) struct Names {
    children: Vec<Vec<(String, usize)>>,
    pub(super) slots: Vec<Slot>,
}

impl Names {
    pub fn new(fields: &[String]) -> Self {
        let mut names = Self { children: vec![Vec::new()], slots: Vec::new() };
        fields.iter().for_each(|field| names.want([], field));
        names
    }

    /// Gives the next slot to a field of the object that the keys `within` lead to.
    pub fn want<'a>(&mut self, within: impl IntoIterator<Item = &'a str>, field: &str) {
        let object = within.into_iter().fold(ROOT, |parent, key| self.add(parent, key));
        let cell = self.add(object, field);
        let fallback = field.split('.').fold(object, |parent, key| self.add(parent, key));
        self.slots.push(Slot { cell, fallback });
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
}
