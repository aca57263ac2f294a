//! From a source's `path` to its files, one for each partition.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use super::decode::decode;
use super::node::{Node, Value};
use super::report::Report;
use super::suggest;
use crate::plan::{Purpose, Stage};

const RELATIVE: &str = "a path is relative to the folder of the pipeline file";
const WILDCARDS: [char; 3] = ['*', '?', '['];
/// The path that means standard input, and what stands for that among a source's files.
const DASH: &str = "-";
const STANDARD_INPUT: &str = "<stdin>";

/// A message and its help.
type Fault = (String, String);

/// A source's `path` as written, to look for files again while a run goes on.
#[derive(Clone, Default)]
pub(crate) struct Patterns {
    folder: PathBuf,
    written: Vec<String>,
}

impl Patterns {
    pub(super) fn of(node: Option<&Node>, folder: &Path) -> Self {
        let items = node.into_iter().flat_map(Node::with_children);
        Self { folder: folder.to_owned(), written: items.filter_map(Node::text).map(str::to_owned).collect() }
    }

    pub(super) fn one(path: String, folder: &Path) -> Self {
        Self { folder: folder.to_owned(), written: vec![path] }
    }

    /// The names of the files that are there now. They do not depend on where the program was started.
    pub fn names(&self) -> Vec<String> {
        let files = self.written.iter().flat_map(|written| expand(written, &self.folder).unwrap_or_default());
        files.map(|file| self.name(&file)).collect()
    }

    /// Where more records go: the last file that is there, or else the first that is named without a wildcard.
    pub fn last(&self) -> Option<PathBuf> {
        let plain = || self.written.iter().find(|written| !written.contains(WILDCARDS)).cloned();
        self.names().pop().or_else(plain).filter(|name| !is_standard_input(name.as_ref())).map(|name| self.path(&name))
    }

    pub fn name(&self, file: &Path) -> String {
        file.strip_prefix(&self.folder).unwrap_or(file).to_string_lossy().into_owned()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }
}

/// The folder that holds a file, in a form that can be opened: `.` for a bare name.
pub(crate) fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

pub(crate) fn is_standard_input(file: &Path) -> bool {
    file == Path::new(STANDARD_INPUT)
}

/// Standard input can be read once, and only by a replay.
pub(super) fn check_standard_input(sources: &[Node], purpose: Purpose, report: &mut Report) {
    let is_live = matches!(purpose, Purpose::Run(_));
    let reads_files = |source: &&Node| match purpose {
        Purpose::Run(Stage::Correlate) => source.get("topic").or(source.get("canonical")).is_none(),
        Purpose::Run(_) | Purpose::ReplayTopics => source.get("topic").is_none(),
        Purpose::Replay | Purpose::Rebuild | Purpose::Validate => true,
    };
    let paths = sources.iter().filter(reads_files).filter_map(|source| source.get("path"));
    let items = paths.flat_map(Node::with_children);
    for (index, item) in items.filter(|item| item.text() == Some(DASH)).enumerate() {
        if is_live {
            let help = "use `corrflow replay`, or append the records to a file and name that";
            report.error(&item.at, "a live run cannot read standard input, since it could not resume", help);
        } else if index > 0 {
            report.error(&item.at, "standard input is already read above", "save one of the two inputs to a file");
        }
    }
}

/// The files that could be found, in the order of the list and sorted within each glob. `folder` is the pipeline's.
pub(super) fn files(node: &Node, folder: &Path, report: &mut Report) -> Vec<PathBuf> {
    let items = match &node.value {
        Value::List(items) => items.as_slice(),
        _ => std::slice::from_ref(node),
    };
    if items.is_empty() {
        report.error(&node.at, "the list names no file", "write it like path = [\"a.jsonl\", \"b.jsonl\"]");
    }
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for item in items {
        let Some(written) = decode::<String>(item, report).intact() else { continue };
        match expand(&written, folder) {
            Ok(found) => {
                if let Some(repeated) = found.iter().find(|file| seen.contains(*file)) {
                    let message = format!("{repeated:?} is listed twice, so its records are read twice");
                    report.warn(&item.at, message, "list each file once");
                }
                seen.extend(found.iter().cloned());
                files.extend(found);
            }
            Err((message, help)) => report.error(&item.at, message, help),
        }
    }
    files
}

fn expand(written: &str, folder: &Path) -> Result<Vec<PathBuf>, Fault> {
    if written.is_empty() {
        return Err(("the path is empty".to_owned(), "write it like path = \"cards.jsonl\"".to_owned()));
    }
    if written == DASH {
        return Ok(vec![STANDARD_INPUT.into()]);
    }
    // A file that exists under the very name wins, so `export[1].csv` needs no escapes.
    let path = folder.join(written);
    match fs::metadata(&path) {
        Ok(metadata) if metadata.is_dir() => {
            let pattern = Path::new(written).join("*.jsonl");
            Err((format!("{path:?} is a directory"), format!("name the files in it, such as {pattern:?}")))
        }
        Ok(_) => Ok(vec![path]),
        Err(_) if written.contains(WILDCARDS) => matches(written, folder),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err((format!("there is no file {path:?}"), neighbour(written, &path)))
        }
        Err(error) => Err((format!("cannot read {path:?}: {error}"), "check the path and its permissions".to_owned())),
    }
}

fn matches(written: &str, folder: &Path) -> Result<Vec<PathBuf>, Fault> {
    let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(written);
    let found = glob::glob(&pattern.to_string_lossy()).map_err(|error| {
        (format!("{written:?} is not a valid glob: {}", error.msg), "write it like \"logs/*.jsonl\"".to_owned())
    })?;
    // A folder that cannot be listed is a fault, as skipping it would silently lose a partition.
    let mut files = found.collect::<Result<Vec<_>, _>>().map_err(|error| {
        (format!("cannot list {:?}: {}", error.path(), error.error()), "check its permissions".to_owned())
    })?;
    // As in a shell, a wildcard does not find hidden files, such as those that editors leave.
    let wanted = folder.join(written);
    files.retain(|file| !file.is_dir() && hidden_parts(file) <= hidden_parts(&wanted));
    files.sort_by(|left, right| left.as_os_str().cmp(right.as_os_str()));
    if files.is_empty() { Err((format!("no file matches {wanted:?}"), RELATIVE.to_owned())) } else { Ok(files) }
}

fn hidden_parts(path: &Path) -> usize {
    let is_hidden =
        |part: &Component<'_>| matches!(part, Component::Normal(name) if name.as_encoded_bytes()[0] == b'.');
    path.components().filter(is_hidden).count()
}

/// Suggests a file in the same folder with nearly the same name.
fn neighbour(written: &str, missing: &Path) -> String {
    let folder = folder_of(missing);
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    match suggest::nearest(&missing.file_name().unwrap_or_default().to_string_lossy(), &names) {
        Some(name) => format!("did you mean {:?}?", Path::new(written).with_file_name(name)),
        None => RELATIVE.to_owned(),
    }
}
