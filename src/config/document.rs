//! Another kind of TOML file, read as strictly as a pipeline and with the same kind of messages.

use std::path::Path;

use serde::de::DeserializeOwned;

use super::decode::decode;
use super::node::{Node, Value};
use super::{Report, file};

pub(crate) struct Document {
    root: Node,
    report: Report,
}

impl Document {
    /// A file of a later `format` than `newest` is refused before its keys are looked at.
    pub fn read<T: DeserializeOwned>(path: &Path, kind: &str, newest: i64) -> Result<(T, Self), Report> {
        let (root, mut report) = file::parse(path, kind)?;
        match root.get("format").map(|format| (&format.value, &format.at)) {
            Some((Value::Integer(format), _)) if (1..=newest).contains(format) => {}
            Some((Value::Integer(format), at)) if *format > newest => {
                report.error(at, format!("this corrflow reads {kind} up to format {newest}"), "use a newer corrflow");
            }
            other => {
                let help = format!("start the file with format = {newest}");
                report.error(other.map_or(&root.at, |(_, at)| at), format!("the {kind} have no usable `format`"), help);
            }
        }
        let value = (!report.has_errors()).then(|| decode(&root, &mut report).intact()).flatten();
        match value.filter(|_| !report.has_errors()) {
            Some(value) => Ok((value, Self { root, report })),
            None => Err(report.finish()),
        }
    }

    /// `keys` lead to the value at fault, or as near as they can. An item of a list is named by its number.
    pub fn fault(&mut self, keys: &[&str], message: impl Into<String>, help: impl Into<String>) {
        let mut node = &self.root;
        for key in keys {
            let child = if node.is_table() {
                node.get(key)
            } else {
                key.parse().ok().and_then(|at: usize| node.children().get(at))
            };
            let Some(child) = child else { break };
            node = child;
        }
        self.report.error(&node.at, message, help);
    }

    pub fn finish(self) -> Result<(), Report> {
        if self.report.has_errors() { Err(self.report.finish()) } else { Ok(()) }
    }
}
