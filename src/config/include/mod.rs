//! Follows `include`: adds the tables of other files to a pipeline's tree. Each node keeps its place in its own file.
//!
//! A file is read once, however many items lead to it. Its tables come after those of the file that includes it.

mod search;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::keys::{Allowed, PIPELINE, SOURCE, TableKeys};
use super::toml::{Location, Node, Value, decode, parse, read_text};
use crate::base::suggest;
use search::{FileId, Found, Kind};

/// What an included file can hold, besides an `include` of its own.
const SECTIONS: [&str; 6] = ["scopes", "lists", "macros", "sources", "insights", "logsources"];
/// Files are read by recursion, so their depth must be bounded.
const MAX_DEPTH: usize = 32;

/// A file of Sigma rules.
pub(super) struct RuleFile {
    pub path: PathBuf,
    /// False if it was found in a folder or by a glob, where it may be YAML of another kind.
    pub is_named: bool,
    /// The item of `include` that leads to it.
    pub at: Location,
}

/// Adds what the pipeline at `path` includes to its `root`, and returns the YAML files among that.
pub(super) fn expand(root: &mut Node, path: &Path) -> Vec<RuleFile> {
    let own = FileId::of(path);
    let mut reader =
        Reader { open: vec![(own, path.to_owned())], seen: own.into_iter().collect(), ..Reader::default() };
    reader.follow(root, path);
    for section in SECTIONS {
        add(root, section, reader.tables.remove(section).unwrap_or_default());
    }
    reader.rule_files
}

/// Adds tables to a section of the pipeline, such as `scopes`. One whose name is taken is reported and left out.
pub(super) fn add(root: &mut Node, section: &str, tables: Vec<Node>) {
    if !tables.is_empty() && root.child(section).is_none() {
        root.set(section, Value::Table(Vec::new()));
    }
    let Some(Value::Table(entries)) = root.child_mut(section).map(|it| &mut it.value) else { return };
    let mut known: HashMap<_, _> = entries.iter().enumerate().map(|(index, it)| (it.name.clone(), index)).collect();
    for table in tables {
        let index = *known.entry(table.name.clone()).or_insert(entries.len());
        match entries.get(index) {
            Some(first) => {
                table.at_name().error(format!("the name is taken, at {}", first.at_name().place()), "rename one");
            }
            None => entries.push(table),
        }
    }
}

#[derive(Default)]
struct Reader {
    /// The files whose `include` is being followed, the pipeline first. One that is only in memory has no id.
    open: Vec<(Option<FileId>, PathBuf)>,
    seen: HashSet<FileId>,
    tables: HashMap<&'static str, Vec<Node>>,
    rule_files: Vec<RuleFile>,
}

impl Reader {
    /// Reads what the `file` at `path` includes.
    fn follow(&mut self, file: &Node, path: &Path) {
        let items = match file.get(PIPELINE.include) {
            Some(Node { value: Value::List(items), .. }) => items.as_slice(),
            other => other.map_or(&[][..], std::slice::from_ref),
        };
        for item in items {
            let Some(written) = decode::<String>(item).intact() else { continue };
            for found in search::files(&written, path.parent().unwrap_or(Path::new("")), &item.at) {
                self.take(found, &item.at);
            }
        }
    }

    fn take(&mut self, Found { path, id, kind, is_named }: Found, at: &Location) {
        // A folder or a glob may well hold the file that names it.
        if let Some(start) = self.open.iter().position(|(open, _)| *open == Some(id)).filter(|_| is_named) {
            let circle = self.open[start..].iter().map(|(_, path)| path).chain([&path]);
            let circle: Vec<_> = circle.map(|path| format!("{path:?}")).collect();
            at.error(format!("the files include one another: {}", circle.join(" includes ")), "remove this item");
        } else if self.seen.insert(id) {
            match kind {
                Kind::Yaml => self.rule_files.push(RuleFile { path, is_named, at: at.clone() }),
                Kind::Toml if self.open.len() > MAX_DEPTH => {
                    at.error(
                        format!("includes are more than {MAX_DEPTH} files deep"),
                        "list the files in the pipeline",
                    );
                }
                Kind::Toml => {
                    let Some(file) = read(&path, at).filter(|file| is_named || is_for_pipelines(file)) else { return };
                    let file = self.keep_tables(&file);
                    self.open.push((Some(id), path.clone()));
                    file.iter().for_each(|file| self.follow(file, &path));
                    self.open.pop();
                }
            }
        }
    }

    /// Returns the rest of the file.
    fn keep_tables(&mut self, file: &Node) -> Option<Node> {
        let help =
            "it belongs in the pipeline file itself; if this file is a pipeline, move it out of what is included";
        let mut file = Allowed::keys(own_keys()).misplaced(&PIPELINE.names(), help).open(file)?;
        for section in SECTIONS {
            let taken = file.take(&[section]);
            let tables = taken.child(section).and_then(Node::entries).unwrap_or_default();
            for table in tables {
                if !table.is_table() && section == PIPELINE.scopes.name() {
                    table
                        .at_name()
                        .error("this key is in no scope", "name the scope in the header, as in [scopes.NAME]");
                } else if section == PIPELINE.sources.name() && !table.has(SOURCE.scope) {
                    let help = "move it to the pipeline file; if this file is a pipeline, do not include it";
                    table.at_name().error("an included file can declare only sources that read a `scope`", help);
                } else {
                    self.tables.entry(section).or_default().push(table.clone());
                }
            }
        }
        Some(file)
    }
}

fn own_keys() -> Vec<&'static str> {
    SECTIONS.into_iter().chain([PIPELINE.include.name()]).collect()
}

fn read(path: &Path, at: &Location) -> Option<Node> {
    let text = read_text(path, "included file").map_err(|it| at.error(it.message, it.help)).ok()?;
    parse(&text, &at.problems.for_file(&path.display().to_string(), &text))
}

/// A folder of rules may also hold the settings of other tools. A misspelt header must not make a file count as such.
fn is_for_pipelines(file: &Node) -> bool {
    let (keys, own) = (file.children(), own_keys());
    let is_for_pipelines = keys.is_empty() || keys.iter().any(|key| suggest::nearest(&key.name, &own).is_some());
    if !is_for_pipelines {
        let help = "start each scope with a header such as [scopes.NAME], or move the file out of what is included";
        keys[0].at_name().warn("this file holds no part of a pipeline, and is left out", help);
    }
    is_for_pipelines
}
