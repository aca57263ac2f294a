//! The fields that a pipeline reads from one source, and the check that its files have them.

use std::collections::HashSet;
use std::path::PathBuf;

use corrflow_connectors::{FileError, FileReader, Layout};
use corrflow_dataflows::FieldNames;

use super::node::Node;
use super::report::{Location, Report};
use super::suggest;
use crate::plan::Slots;

#[derive(Default)]
pub(super) struct Fields {
    /// By slot.
    pub read: Vec<String>,
    mentions: Vec<Mention>,
}

struct Mention {
    name: String,
    at: Location,
    /// There a name may be text that lacks its single quotes.
    in_condition: bool,
}

impl Fields {
    /// The slot of a field that `setting` names.
    pub fn slot(&mut self, name: &str, setting: &Node) -> usize {
        self.mention(name, setting);
        self.allot(name)
    }

    pub fn slots(&mut self, names: &FieldNames, setting: &Node) -> Slots {
        names.0.iter().map(|name| self.slot(name, setting)).collect()
    }

    pub fn slot_in_condition(&mut self, name: &str, at: &Location) -> usize {
        self.mentions.push(Mention { name: name.to_owned(), at: at.clone(), in_condition: true });
        self.allot(name)
    }

    /// Has the field checked, whether or not it is read.
    pub fn mention(&mut self, name: &str, setting: &Node) {
        let item = setting.children().iter().find(|item| item.text() == Some(name));
        self.mentions.push(Mention {
            name: name.to_owned(),
            at: item.unwrap_or(setting).at.clone(),
            in_condition: false,
        });
    }

    fn allot(&mut self, name: &str) -> usize {
        self.read.iter().position(|known| known == name).unwrap_or_else(|| {
            self.read.push(name.to_owned());
            self.read.len() - 1
        })
    }

    /// Opens each file. A missing column is reported for the first file that lacks it, at each key that names it.
    pub fn check(&self, files: &[PathBuf], layout: &Layout, path_at: &Location, report: &mut Report) {
        let mut seen = HashSet::new();
        let names = self.mentions.iter().map(|mention| &mention.name).filter(|name| seen.insert(*name));
        let layout = Layout { fields: names.cloned().collect(), ..layout.clone() };
        let mut reported = HashSet::new();
        // What is read from a pipe here would be lost to the run.
        for file in files.iter().filter(|file| file.is_file()) {
            match FileReader::open(file, &layout, false) {
                Ok(_) => {}
                Err(FileError::MissingColumns { mut missing, header, .. }) => {
                    missing.retain(|name| reported.insert(name.clone()));
                    for mention in self.mentions.iter().filter(|mention| missing.contains(&mention.name)) {
                        let message = format!("the header of {file:?} has no column `{}`", mention.name);
                        report.error(&mention.at, message, mention.help(&header));
                    }
                }
                Err(error) => report.error_in_one(path_at, &error.to_string()),
            }
        }
    }
}

impl Mention {
    fn help(&self, header: &[String]) -> String {
        let columns = suggest::choose(&self.name, "columns", header);
        if self.in_condition && suggest::nearest(&self.name, header).is_none() {
            format!("text goes in single quotes, as in '{}'; {columns}", self.name.replace('\'', "''"))
        } else {
            columns
        }
    }
}
