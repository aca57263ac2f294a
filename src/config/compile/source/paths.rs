//! From a source's `path` to its files, one for each partition.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::base::paths::{DASH, PathError, Patterns, each_once, expand};
use crate::config::keys::SOURCE;
use crate::config::toml::{Node, Value, decode};
use crate::plan::{Purpose, Stage};

pub(super) fn patterns(node: Option<&Node>, folder: &Path) -> Patterns {
    let items = node.into_iter().flat_map(Node::with_children);
    Patterns::new(items.filter_map(Node::text).map(str::to_owned).collect(), folder)
}

/// Standard input can be read once, and only by a replay.
pub(super) fn check_standard_input(sources: &[Node], purpose: Purpose) {
    let is_live = matches!(purpose, Purpose::Run(_));
    let reads_files = |source: &&Node| match purpose {
        Purpose::Run(Stage::Correlate) => source.get(SOURCE.topic).or(source.get(SOURCE.canonical)).is_none(),
        Purpose::Run(_) | Purpose::ReplayTopics => !source.has(SOURCE.topic),
        Purpose::Replay | Purpose::Scan | Purpose::Rebuild | Purpose::Validate => true,
    };
    let paths = sources.iter().filter(reads_files).filter_map(|source| source.get(SOURCE.path));
    let items = paths.flat_map(Node::with_children);
    for (index, item) in items.filter(|item| item.text() == Some(DASH)).enumerate() {
        if is_live {
            let help = "use `corrflow replay`, or append the records to a file and name that";
            item.at.error("a live run cannot read standard input, since it could not resume", help);
        } else if index > 0 {
            item.at.error("standard input is already read above", "save one of the two inputs to a file");
        }
    }
}

/// The files that could be found, in the order of the list and sorted within each glob. `folder` is the pipeline's.
///
/// A live run may resume just after a log was rotated, when no file has its name. So for a live run a missing file
/// stays in the list as it is written, and is an error only if the run turns out to be new.
pub(super) fn files(node: &Node, folder: &Path, is_live: bool) -> Vec<PathBuf> {
    let items = match &node.value {
        Value::List(items) => items.as_slice(),
        _ => std::slice::from_ref(node),
    };
    if items.is_empty() {
        node.at.error("the list names no file", "write it like path = [\"a.jsonl\", \"b.jsonl\"]");
    }
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for item in items {
        let Some(written) = decode::<String>(item).intact() else { continue };
        match expand(&written, folder) {
            Ok(found) => {
                if let Some(repeated) = found.iter().find(|file| seen.contains(*file)) {
                    let message = format!("{repeated:?} is listed twice, and is read once");
                    item.at.warn(message, "list each file once");
                }
                seen.extend(found.iter().cloned());
                files.extend(found);
            }
            Err(PathError { message, help, is_absence: true }) if is_live => {
                item.at.warn(message, help);
                files.push(folder.join(written));
            }
            Err(PathError { message, help, .. }) => item.at.error(message, help),
        }
    }
    each_once(files)
}
