//! A versioned TOML file that is read whole into a serde type, and then checked further by its reader.

use serde::de::DeserializeOwned;

use super::decode::decode;
use super::node::{Node, Value};
use super::problems::Problems;

/// The file's tree, kept so that later checks can point into it.
pub(crate) struct Document {
    root: Node,
}

impl Document {
    /// A file of a later `format` than `newest` is refused before its keys are looked at.
    pub(in crate::config) fn read<T: DeserializeOwned>(
        root: Node,
        kind: &str,
        newest: i64,
    ) -> Result<(T, Self), Problems> {
        let problems = root.at.problems.clone();
        match root.child("format").map(|format| (&format.value, &format.at)) {
            Some((Value::Integer(format), _)) if (1..=newest).contains(format) => {}
            Some((Value::Integer(format), at)) if *format > newest => {
                at.error(format!("this corrflow reads {kind} up to format {newest}"), "use a newer corrflow");
            }
            other => {
                let help = format!("start the file with format = {newest}");
                other.map_or(&root.at, |(_, at)| at).error(format!("the {kind} have no usable `format`"), help);
            }
        }
        let value = (!problems.has_errors()).then(|| decode(&root).intact()).flatten();
        match value.filter(|_| !problems.has_errors()) {
            Some(value) => Ok((value, Self { root })),
            None => Err(problems.finish()),
        }
    }

    /// `keys` lead to the value at fault, or as near as they can. An item of a list is named by its number.
    pub fn fault(&mut self, keys: &[&str], message: impl AsRef<str>, help: impl Into<String>) {
        let mut node = &self.root;
        for key in keys {
            let item = || key.parse().ok().and_then(|at: usize| node.children().get(at));
            let Some(child) = (if node.is_table() { node.child(key) } else { item() }) else { break };
            node = child;
        }
        node.at.error(message, help);
    }

    pub fn finish(self) -> Result<(), Problems> {
        let problems = self.root.at.problems;
        if problems.has_errors() { Err(problems.finish()) } else { Ok(()) }
    }
}
