//! A versioned TOML file that is read whole into a serde type, and then checked further by its reader.

use serde::de::DeserializeOwned;

use super::decode::decode;
use super::node::{Node, Value};
use super::problems::Problems;

/// The file's tree, kept so that later checks can point into it.
pub(crate) struct Document {
    root: Node,
    problems: Problems,
}

impl Document {
    /// A file of a later `format` than `newest` is refused before its keys are looked at.
    pub(in crate::config) fn read<T: DeserializeOwned>(
        root: Node,
        mut problems: Problems,
        kind: &str,
        newest: i64,
    ) -> Result<(T, Self), Problems> {
        match root.child("format").map(|format| (&format.value, &format.at)) {
            Some((Value::Integer(format), _)) if (1..=newest).contains(format) => {}
            Some((Value::Integer(format), at)) if *format > newest => {
                problems.error(at, format!("this corrflow reads {kind} up to format {newest}"), "use a newer corrflow");
            }
            other => {
                let help = format!("start the file with format = {newest}");
                problems.error(
                    other.map_or(&root.at, |(_, at)| at),
                    format!("the {kind} have no usable `format`"),
                    help,
                );
            }
        }
        let value = (!problems.has_errors()).then(|| decode(&root, &mut problems).intact()).flatten();
        match value.filter(|_| !problems.has_errors()) {
            Some(value) => Ok((value, Self { root, problems })),
            None => Err(problems.finish()),
        }
    }

    /// `keys` lead to the value at fault, or as near as they can. An item of a list is named by its number.
    pub fn fault(&mut self, keys: &[&str], message: impl Into<String>, help: impl Into<String>) {
        let mut node = &self.root;
        for key in keys {
            let child = if node.is_table() {
                node.child(key)
            } else {
                key.parse().ok().and_then(|at: usize| node.children().get(at))
            };
            let Some(child) = child else { break };
            node = child;
        }
        self.problems.error(&node.at, message, help);
    }

    pub fn finish(self) -> Result<(), Problems> {
        if self.problems.has_errors() { Err(self.problems.finish()) } else { Ok(()) }
    }
}
