//! Loads a pipeline with changes that its file does not have. Messages still point into the file.

use std::path::{Path, PathBuf};

use super::node::{Node, Value};
use super::{Loaded, Operators, Report, file, root};
use crate::plan::Purpose;

#[derive(Clone, Copy)]
pub(crate) struct Recipe<'a> {
    pub path: &'a Path,
    pub purpose: Purpose,
    pub operators: &'a Operators,
    pub inputs: Option<&'a Inputs>,
}

/// Files of JSON lines to read in place of all that the pipeline names.
pub(crate) struct Inputs {
    /// Each with its section, such as `sources`, and its name there.
    pub files: Vec<(&'static str, String, PathBuf)>,
    /// For the others. Tables and aliases keep their own files, if they have any.
    pub empty: PathBuf,
    /// The `arrival` of every source.
    pub arrival: Option<String>,
}

impl Recipe<'_> {
    pub fn load(&self) -> Result<Loaded, Report> {
        self.load_edited(|_| {})
    }

    /// The names in a section, without the sources that are a scope's correlations. Empty if the file does not parse.
    pub fn names(&self, section: &str) -> Vec<String> {
        let mut names = Vec::new();
        let _ = self.load_edited(|root| {
            let tables = root.get(section).into_iter().flat_map(Node::children);
            names.extend(tables.filter(|table| table.get("scope").is_none()).map(|table| table.name.clone()));
        });
        names
    }

    pub(super) fn load_edited(&self, edit: impl FnOnce(&mut Node)) -> Result<Loaded, Report> {
        let (mut root, mut report) = file::parse(self.path, "pipeline")?;
        self.inputs.iter().for_each(|inputs| inputs.replace_in(&mut root));
        edit(&mut root);
        let mut plan = root::plan(&root, self.path, self.purpose, self.operators, &mut report);
        // A test's times are all meant, so they stand for recorded arrivals and none is an outlier.
        for source in plan.iter_mut().flat_map(|plan| &mut plan.sources).filter(|_| self.inputs.is_some()) {
            source.arrival.get_or_insert_with(|| source.time.clone());
        }
        match (plan, report.finish()) {
            (Some(plan), warnings) if !warnings.has_errors() => Ok(Loaded { plan, warnings }),
            (_, faults) => Err(faults),
        }
    }
}

impl Inputs {
    fn replace_in(&self, root: &mut Node) {
        let text = |path: &Path| Value::Text(path.to_string_lossy().into_owned());
        for section in ["sources", "tables", "aliases"] {
            let tables = root.get_mut(section).into_iter().flat_map(Node::children_mut);
            for table in tables.filter(|table| table.get("scope").is_none()) {
                let given = self.files.iter().find(|(at, name, _)| *at == section && *name == table.name);
                if given.is_none() && section != "sources" && table.get("path").is_some() {
                    continue;
                }
                table.set("path", text(given.map_or(&self.empty, |(.., file)| file)));
                table.remove("records");
                if table.get("format").and_then(Node::text) == Some("csv") {
                    table.remove("format");
                }
                if let Some(arrival) = self.arrival.as_ref().filter(|_| section == "sources") {
                    table.set("arrival", Value::Text(arrival.clone()));
                }
            }
        }
        root.get_mut("feedback").into_iter().for_each(|feedback| feedback.set("path", text(&self.empty)));
    }
}
