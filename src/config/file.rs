//! Reads a TOML file from disk into a tree, and starts the report on it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::node::{self, Node};
use super::report::Report;

/// More than this is a data file given by mistake.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// The tree, and the faults of the values that are broken in it. `kind` names the file in messages.
pub(super) fn parse(path: &Path, kind: &str) -> Result<(Node, Report), Report> {
    let text = read(path, kind)?;
    let mut report = Report::new(path.display().to_string(), text.clone());
    match node::parse(&text, &mut report) {
        Some(root) => Ok((root, report)),
        None => Err(report.finish()),
    }
}

fn read(path: &Path, kind: &str) -> Result<String, Report> {
    let refuse = |why: &str, help| Report::unreadable(format!("cannot read the {kind} {path:?}: {why}"), help);
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    match read {
        Err(error) => Err(refuse(&error.to_string(), "give the path of a TOML file that you may read")),
        Ok(length) if length as u64 > MAX_FILE_BYTES => {
            Err(refuse("it is larger than 4 MiB", "give the TOML file that describes the data, not the data"))
        }
        Ok(_) => String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            refuse(&format!("line {} is not UTF-8", valid.split(|&byte| byte == b'\n').count()), "save it as UTF-8")
        }),
    }
}
