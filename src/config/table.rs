//! A table of the pipeline file, read key by key.

use serde::de::DeserializeOwned;

use super::decode::{Decoded, decode, rename_unknown, report_missing};
use super::deserializer::Keys;
use super::node::{Node, Value};
use super::report::{Location, Report};

/// The keys that a table may have.
pub(super) struct Schema {
    own: Keys,
    /// `None` if they are not known, so that any key may be one.
    module: Option<Keys>,
    neighbours: Vec<(Keys, &'static str)>,
}

impl Schema {
    pub fn of(own: Keys) -> Self {
        Self { own, module: Some(&[]), neighbours: Vec::new() }
    }

    /// Also allows a module's keys.
    pub fn with_module(self, module: Option<Keys>) -> Self {
        Self { module, ..self }
    }

    /// Names the keys of another table, which are easily written below the wrong header, and says where they go.
    pub fn beside(mut self, keys: Keys, help: &'static str) -> Self {
        self.neighbours.push((keys, help));
        self
    }
}

/// A table whose unknown keys have been reported. Every method that gives `None` for a key that is there has
/// reported why, so callers carry on with what they have.
pub(super) struct Table {
    pub node: Node,
    own: Keys,
}

impl Table {
    pub fn open(node: &Node, schema: &Schema, report: &mut Report) -> Option<Self> {
        let mut entries = entries(node, report)?.to_vec();
        if let Some(module) = schema.module {
            let known = [schema.own, module].concat();
            for index in 0..entries.len() {
                let name = entries[index].name.as_str();
                if known.contains(&name) {
                    continue;
                }
                match schema.neighbours.iter().find(|(keys, _)| keys.contains(&name)) {
                    Some((_, help)) => report.error(&entries[index].at_name(), "this key is in the wrong table", *help),
                    None => _ = rename_unknown(&mut entries, index, &known, report),
                }
            }
            entries.retain(|entry| known.contains(&entry.name.as_str()));
        }
        Some(Self { node: Node { value: Value::Table(entries), ..node.clone() }, own: schema.own })
    }

    /// The same table, for code that asks for more keys than it can have.
    pub fn as_if(&self, own: Keys) -> Self {
        Self { node: self.node.clone(), own }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        debug_assert!(self.own.contains(&key), "`{key}` is not in the table's list of keys");
        self.node.get(key)
    }

    /// The location of a key's value, or of the table if it lacks the key.
    pub fn at(&self, key: &str) -> &Location {
        &self.node.get(key).unwrap_or(&self.node).at
    }

    pub fn optional<T: DeserializeOwned>(&self, key: &str, report: &mut Report) -> Option<T> {
        decode(self.get(key)?, report).intact()
    }

    pub fn required<T: DeserializeOwned>(&self, key: &str, report: &mut Report) -> Option<T> {
        if self.get(key).is_none() {
            report_missing(&self.node.at, key, report);
        }
        self.optional(key, report)
    }

    /// Reads the keys that are not the table's own into a module's settings.
    pub fn rest<T: DeserializeOwned>(&self, report: &mut Report) -> Decoded<T> {
        let rest = self.node.children().iter().filter(|entry| !self.own.contains(&entry.name.as_str()));
        decode(&Node { value: Value::Table(rest.cloned().collect()), ..self.node.clone() }, report)
    }
}

/// The entries of a node that must be a table, in the order of the file.
pub(super) fn entries<'a>(node: &'a Node, report: &mut Report) -> Option<&'a [Node]> {
    let key = &node.at.key;
    let help = match &node.value {
        Value::Table(entries) => return Some(entries),
        Value::Broken => return None,
        _ if key.ends_with(']') => format!("give each its own header, [[{}]]", key.rsplit_once('[').unzip().0?),
        _ if key.contains('.') => format!("write the header [{key}], in single brackets, and its keys below it"),
        _ => format!("give each its own header, such as [{key}.NAME]"),
    };
    report.error(&node.at, "expected a table", help);
    None
}
