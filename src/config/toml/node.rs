//! A TOML document as a tree in which every value knows its full key and its place in the file.

use std::ops::Range;
use std::sync::Arc;

use corrflow_dataflows::condition::Detection;

use super::problems::Location;

#[derive(Clone)]
pub(crate) struct Node {
    /// The last part of its key. The items of a list have the name of the list.
    pub name: String,
    pub name_span: Range<usize>,
    /// Where the value is. For a table, that is its header.
    pub at: Location,
    pub value: Value,
}

#[derive(Clone)]
pub(crate) enum Value {
    Text(String),
    Integer(i64),
    Float(f64),
    Boolean(bool),
    List(Vec<Node>),
    Table(Vec<Node>),
    /// A condition that was built in code. No TOML file has one.
    Detection(Arc<Detection>),
    /// A value whose fault has been reported already.
    Broken,
}

impl Node {
    /// The items of a list or the entries of a table.
    pub fn children(&self) -> &[Node] {
        match &self.value {
            Value::List(children) | Value::Table(children) => children,
            _ => &[],
        }
    }

    /// The node and its children. These hold the texts of a key that takes one text or a list of them.
    pub fn with_children(&self) -> impl Iterator<Item = &Node> {
        std::iter::once(self).chain(self.children())
    }

    /// The entries of a node that must be a table, in the order of the file.
    pub fn entries(&self) -> Option<&[Node]> {
        let key = &self.at.key;
        let help = match &self.value {
            Value::Table(entries) => return Some(entries),
            Value::Broken => return None,
            _ if key.ends_with(']') => format!("give each its own header, [[{}]]", key.rsplit_once('[').unzip().0?),
            _ if key.contains('.') => format!("write the header [{key}], in single brackets, and its keys below it"),
            _ => format!("give each its own header, such as [{key}.NAME]"),
        };
        self.at.error("expected a table", help);
        None
    }

    /// A table with these entries, in the place of this node.
    pub fn with_entries(&self, entries: Vec<Node>) -> Self {
        let Self { name, name_span, at, .. } = self;
        Self { name: name.clone(), name_span: name_span.clone(), at: at.clone(), value: Value::Table(entries) }
    }

    pub fn is_table(&self) -> bool {
        matches!(self.value, Value::Table(_))
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn child(&self, name: &str) -> Option<&Node> {
        self.children().iter().find(|child| child.name == name)
    }

    pub fn children_mut(&mut self) -> &mut [Node] {
        match &mut self.value {
            Value::List(children) | Value::Table(children) => children,
            _ => &mut [],
        }
    }

    pub fn child_mut(&mut self, name: &str) -> Option<&mut Node> {
        self.children_mut().iter_mut().find(|child| child.name == name)
    }

    /// Sets a key of a table, as if it stood in the table's header.
    pub fn set(&mut self, name: &str, value: Value) {
        self.remove(name);
        let at = Location { key: self.key_of(name), ..self.at.clone() };
        if let Value::Table(entries) = &mut self.value {
            entries.push(Node { name: name.to_owned(), name_span: at.span.clone(), at, value });
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.retain(|entry| entry.name != name);
    }

    pub fn retain(&mut self, is_kept: impl Fn(&Node) -> bool) {
        if let Value::Table(entries) = &mut self.value {
            entries.retain(is_kept);
        }
    }

    /// The text of each key of this name, at any depth below the node.
    pub fn texts_below<'a>(&'a self, name: &str) -> Vec<&'a str> {
        let of_child = |child: &'a Node| match child.text() {
            Some(text) if child.name == name => vec![text],
            _ => child.texts_below(name),
        };
        self.children().iter().flat_map(of_child).collect()
    }

    /// Moves the entries with these names into a table of their own.
    pub fn take(&mut self, names: &[&str]) -> Self {
        let taken = match &mut self.value {
            Value::Table(entries) => entries.extract_if(.., |entry| names.contains(&entry.name.as_str())).collect(),
            _ => Vec::new(),
        };
        self.with_entries(taken)
    }

    /// The node that `keys` lead to, or the last one on the way that exists.
    pub fn nearest(&self, keys: &[String]) -> &Node {
        match keys.split_first().and_then(|(first, rest)| Some((self.child(first)?, rest))) {
            Some((child, rest)) => child.nearest(rest),
            None => self,
        }
    }

    /// The location of the key rather than of the value.
    pub fn at_name(&self) -> Location {
        Location { span: self.name_span.clone(), ..self.at.clone() }
    }

    /// The full key that an entry of this table has or would have.
    pub fn key_of(&self, name: &str) -> String {
        join(&self.at.key, name)
    }

    /// A node below this one that `wanted` accepts: its siblings and its place among them.
    pub fn find_mut(&mut self, wanted: &dyn Fn(&Node) -> bool) -> Option<(&mut Vec<Node>, usize)> {
        let (Value::List(children) | Value::Table(children)) = &mut self.value else { return None };
        match children.iter().position(wanted) {
            Some(index) => Some((children, index)),
            None => children.iter_mut().find_map(|child| child.find_mut(wanted)),
        }
    }
}

pub(super) fn join(parent: &str, name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    let dot = if parent.is_empty() { "" } else { "." };
    if is_bare { format!("{parent}{dot}{name}") } else { format!("{parent}{dot}{name:?}") }
}
