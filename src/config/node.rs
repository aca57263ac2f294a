//! A TOML document as a tree in which every value knows its full key and its place in the file.

use std::num::IntErrorKind::{NegOverflow, PosOverflow};
use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::report::{Location, Report};

#[derive(Clone, Debug)]
pub(super) struct Node {
    /// The last part of its key. An item of a list has the list's.
    pub name: String,
    pub name_span: Range<usize>,
    /// Of the value, or of a table's header.
    pub at: Location,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    Text(String),
    Integer(i64),
    Float(f64),
    Boolean(bool),
    List(Vec<Node>),
    Table(Vec<Node>),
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

    /// The node and its children: where to look for the texts of a setting that is one text or a list of them.
    pub fn with_children(&self) -> impl Iterator<Item = &Node> {
        std::iter::once(self).chain(self.children())
    }

    pub fn is_table(&self) -> bool {
        matches!(self.value, Value::Table(_))
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn get(&self, name: &str) -> Option<&Node> {
        self.children().iter().find(|child| child.name == name)
    }

    pub fn children_mut(&mut self) -> &mut [Node] {
        match &mut self.value {
            Value::List(children) | Value::Table(children) => children,
            _ => &mut [],
        }
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Node> {
        self.children_mut().iter_mut().find(|child| child.name == name)
    }

    /// Sets a key of a table, as if it stood in the table's header.
    pub fn set(&mut self, name: &str, value: Value) {
        self.remove(name);
        let at = Location { key: self.key_of(name), span: self.at.span.clone() };
        if let Value::Table(entries) = &mut self.value {
            entries.push(Node { name: name.to_owned(), name_span: at.span.clone(), at, value });
        }
    }

    pub fn remove(&mut self, name: &str) {
        if let Value::Table(entries) = &mut self.value {
            entries.retain(|entry| entry.name != name);
        }
    }

    /// The node that `keys` lead to, or the last one on the way that exists.
    pub fn nearest(&self, keys: &[String]) -> &Node {
        match keys.split_first().and_then(|(first, rest)| Some((self.get(first)?, rest))) {
            Some((child, rest)) => child.nearest(rest),
            None => self,
        }
    }

    /// The location of the key rather than of the value.
    pub fn at_name(&self) -> Location {
        Location { key: self.at.key.clone(), span: self.name_span.clone() }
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

fn join(parent: &str, name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    let dot = if parent.is_empty() { "" } else { "." };
    if is_bare { format!("{parent}{dot}{name}") } else { format!("{parent}{dot}{name:?}") }
}

/// Parses a document. A slip within one value, such as missing quotes, leaves that value [`Value::Broken`]. After
/// any other the shape of the document is a guess, so there is no tree and nothing further is reported.
pub(super) fn parse(text: &str, report: &mut Report) -> Option<Node> {
    let (table, mut errors) = DeTable::parse_recoverable(text);
    let root = Spanned::new(0..0, DeValue::Table(table.into_inner()));
    let mut root = convert("", 0..0, String::new(), &root, report);
    errors.sort_by_key(|error| error.span().map(|span| span.start));
    for error in errors {
        let span = error.span().unwrap_or(0..0);
        let holds_error = |node: &Node| {
            let is_single = !matches!(node.value, Value::List(_) | Value::Table(_));
            is_single && node.at.span.start <= span.start && span.end <= node.at.span.end
        };
        let Some((siblings, index)) = root.find_mut(&holds_error) else {
            report.error(&Location { key: String::new(), span }, error.message(), syntax_help(error.message()));
            return None;
        };
        let node = &mut siblings[index];
        if !matches!(std::mem::replace(&mut node.value, Value::Broken), Value::Broken) {
            let written = text.get(node.at.span.clone()).unwrap_or_default();
            if written.starts_with(char::is_alphanumeric) && !written.contains(['"', '\'']) {
                report.error(
                    &node.at,
                    format!("`{written}` is not a TOML value"),
                    format!("text goes in quotes: {written:?}"),
                );
            } else {
                report.error(
                    &Location { key: node.at.key.clone(), span },
                    error.message(),
                    syntax_help(error.message()),
                );
            }
        }
    }
    Some(root)
}

fn syntax_help(message: &str) -> &'static str {
    if message.contains("duplicate") {
        "set each key once; each role of a scope has its own [[scopes.NAME.events]] header, in double brackets"
    } else if message.contains("escape") {
        "write a backslash as \\\\, or put the text in single quotes"
    } else {
        "a pipeline is TOML: [table] headers and key = value lines, with quotes and brackets in pairs"
    }
}

fn convert(name: &str, name_span: Range<usize>, key: String, from: &Spanned<DeValue<'_>>, report: &mut Report) -> Node {
    let at = Location { key, span: from.span() };
    let value = match from.get_ref() {
        DeValue::String(text) => Value::Text(text.to_string()),
        DeValue::Datetime(time) => Value::Text(time.to_string()),
        DeValue::Boolean(truth) => Value::Boolean(*truth),
        // What does not parse has a syntax error of its own.
        DeValue::Float(float) => Value::Float(float.as_str().parse().unwrap_or(f64::NAN)),
        DeValue::Integer(integer) => match i64::from_str_radix(integer.as_str(), integer.radix()) {
            Err(error) if matches!(error.kind(), PosOverflow | NegOverflow) => {
                report.error(&at, "the number is too large", "a whole number must fit in 64 bits");
                Value::Broken
            }
            parsed => Value::Integer(parsed.unwrap_or_default()),
        },
        DeValue::Array(items) => {
            let item = |(index, item): (_, &Spanned<_>)| {
                convert(name, item.span(), format!("{}[{index}]", at.key), item, report)
            };
            Value::List(items.iter().enumerate().map(item).collect())
        }
        DeValue::Table(table) => {
            let entries = table.iter().map(|(name, value)| {
                convert(name.get_ref(), name.span(), join(&at.key, name.get_ref()), value, report)
            });
            let mut entries: Vec<_> = entries.collect();
            entries.sort_by_key(|entry| entry.name_span.start);
            Value::Table(entries)
        }
    };
    Node { name: name.to_owned(), name_span, at, value }
}
