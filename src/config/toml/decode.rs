//! Reads a value into any serde type and reports every fault in it, although serde stops at the first.
//!
//! After each fault the value is mended and read again: a misspelt key is renamed, a bad value is dropped, and a
//! missing one gets a stand-in. Faults that only follow from a mend are not reported.

use serde::de::DeserializeOwned;

use super::deserializer::ErrorKind;
use super::node::{Node, Value};
use crate::base::suggest;

/// Each attempt reads the whole value again, so their number must be bounded.
const MAX_ATTEMPTS: usize = 500;

/// What could be read. Unless `mended` is empty, it is good only for finding more faults.
pub(crate) struct Decoded<T> {
    pub value: Option<T>,
    /// The names of the keys that were dropped or given a stand-in.
    pub mended: Vec<String>,
}

impl<T> Decoded<T> {
    /// The value, if it is as the user wrote it.
    pub fn intact(self) -> Option<T> {
        self.value.filter(|_| self.mended.is_empty())
    }
}

pub(crate) fn decode<T: DeserializeOwned>(node: &Node) -> Decoded<T> {
    // The node is put in a list, so that it can be found and dropped like those below it.
    let holder = Node { value: Value::List(vec![node.clone()]), ..node.clone() };
    let mut mender = Mender { holder, dropped: Vec::new(), stand_ins: Vec::new(), mended: Vec::new() };
    for _ in 0..MAX_ATTEMPTS {
        let Some(current) = mender.holder.children().first() else { break };
        match T::deserialize(current) {
            Ok(value) => return Decoded { value: Some(value), mended: mender.mended },
            Err(error) => {
                if mender.mend(error.key.as_ref().unwrap_or(&node.at.key), error.kind).is_none() {
                    break;
                }
            }
        }
    }
    Decoded { value: None, mended: mender.mended }
}

struct Mender {
    holder: Node,
    /// The full keys of the values that were dropped.
    dropped: Vec<String>,
    /// The full key of each missing value, and the stand-ins that have not been tried for it yet.
    stand_ins: Vec<(String, Vec<Value>)>,
    mended: Vec<String>,
}

impl Mender {
    /// Returns `None` if there is nothing left to try.
    fn mend(&mut self, key: &str, kind: ErrorKind) -> Option<()> {
        let (siblings, index) = self.holder.find_mut(&|node| node.at.key == key)?;
        if let Some((_, untried)) = self.stand_ins.iter_mut().find(|(stand_in, _)| stand_in == key) {
            siblings[index].value = untried.pop()?;
            return Some(());
        }
        match kind {
            ErrorKind::UnknownKey(known) => {
                if rename_unknown(siblings, index, known) {
                    return Some(());
                }
            }
            ErrorKind::MissingKey(name) => {
                let table = &mut siblings[index];
                if !self.dropped.contains(&table.key_of(name)) {
                    table.at.missing_key(name);
                }
                self.mended.push(name.to_owned());
                self.stand_ins.push((table.key_of(name), stand_ins()));
                table.set(name, Value::Broken);
                return table.is_table().then_some(());
            }
            ErrorKind::Invalid { message, help } => {
                let mut touched = self.dropped.iter().chain(self.stand_ins.iter().map(|(key, _)| key));
                if !touched.any(|inner| inner.strip_prefix(key).is_some_and(|rest| rest.starts_with(['.', '[']))) {
                    let node = &siblings[index];
                    let help = if help.is_empty() { example(node) } else { help };
                    node.at.error(message, help);
                }
            }
            ErrorKind::AlreadyReported => {}
        }
        let node = siblings.remove(index);
        // A renamed node keeps the key as written, and a later attempt will miss it under its new name.
        self.dropped.extend(key.rsplit_once('.').map(|(parent, _)| format!("{parent}.{}", node.name)));
        self.dropped.push(node.at.key);
        self.mended.push(node.name);
        Some(())
    }
}

/// Help that shows an example of the node's key. For a key such as `scopes.NAME.values.total`, whose last part is the
/// user's own name, it shows the key that holds it.
fn example(node: &Node) -> String {
    let line = node.at.example(&node.name).or_else(|| node.at.example(node.at.key.split('.').nth(2)?));
    line.map(|line| format!("write it like {line}")).unwrap_or_default()
}

/// Between them these fit most types: a duration or name, a window, a number, a switch, a list and a table.
fn stand_ins() -> Vec<Value> {
    let text = |text: &str| Value::Text(text.to_owned());
    let (list, table) = (Value::List(Vec::new()), Value::Table(Vec::new()));
    vec![table, list, Value::Boolean(false), Value::Integer(1), text("global"), text("1h")]
}

/// Reports a key that is none of `known`. If it is a misspelling of a key that the table lacks, it becomes that key.
pub(crate) fn rename_unknown(entries: &mut [Node], index: usize, known: &[&str]) -> bool {
    let name = &entries[index].name;
    let help = if known.is_empty() { "remove it".to_owned() } else { suggest::choose(name, "keys here", known) };
    entries[index].at_name().error("unknown key", help);
    let meant = suggest::nearest(name, known).filter(|meant| entries.iter().all(|entry| entry.name != *meant));
    meant.map(|meant| entries[index].name = meant.to_owned()).is_some()
}
