//! The fields that a pipeline reads from one source, and the check that its files have them.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use corrflow_connectors::{DerivedField, FileError, FileReader, Format, Formula, Layout};
use corrflow_dataflows::FieldNames;

use super::node::Node;
use super::report::{Location, Report};
use super::suggest;
use crate::plan::Slots;

#[derive(Default)]
pub(super) struct Fields {
    /// By slot.
    pub read: Vec<String>,
    pub derived: Vec<DerivedField>,
    /// The slot that each name stands for. A derived field takes over the name of an input.
    slots: HashMap<String, usize>,
    derived_names: HashSet<String>,
    /// Of inputs only.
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
        self.note(name, at, true);
        self.allot(name)
    }

    /// Has the field checked, whether or not it is read.
    pub fn mention(&mut self, name: &str, setting: &Node) {
        let item = setting.children().iter().find(|item| item.text() == Some(name));
        self.note(name, &item.unwrap_or(setting).at, false);
    }

    /// From now on `name` is a computed field. A faulty one has no formula, and is still not looked for in the files.
    pub fn derive(&mut self, name: &str, formula: Option<Arc<dyn Formula>>) {
        self.slots.remove(name);
        self.derived_names.insert(name.to_owned());
        let slot = self.allot(name);
        self.derived.extend(formula.map(|formula| DerivedField { slot, formula }));
    }

    /// Whether a setting that is a name, or a list of them, names a derived field.
    pub fn any_derived(&self, setting: Option<&Node>) -> bool {
        let items = setting.into_iter().flat_map(Node::with_children);
        items.filter_map(Node::text).any(|name| self.derived_names.contains(name))
    }

    fn note(&mut self, name: &str, at: &Location, in_condition: bool) {
        if !self.derived_names.contains(name) {
            self.mentions.push(Mention { name: name.to_owned(), at: at.clone(), in_condition });
        }
    }

    fn allot(&mut self, name: &str) -> usize {
        *self.slots.entry(name.to_owned()).or_insert_with(|| {
            self.read.push(name.to_owned());
            self.read.len() - 1
        })
    }

    /// For records whose fields are all `known`.
    pub fn check_among(&self, known: &[String], report: &mut Report) {
        for mention in self.mentions.iter().filter(|mention| !known.contains(&mention.name)) {
            let message = format!("the scope's correlations have no field `{}`", mention.name);
            report.error(&mention.at, message, suggest::choose(&mention.name, "fields", known));
        }
    }

    /// For lines of a log, which have only the `known` fields and what those hold.
    pub fn check_in_lines(&self, known: &[String], format: Option<Format>, report: &mut Report) {
        let is_below = |name: &str, field: &str| {
            name.strip_prefix(field).is_some_and(|it| it.is_empty() || it.starts_with(['.', '[']))
        };
        for mention in self.mentions.iter().filter(|it| !known.iter().any(|field| is_below(&it.name, field))) {
            let remedy = if format == Some(Format::TEXT) {
                "name a group of `pattern` so"
            } else {
                "`derive` it from `message`"
            };
            let help = format!("{remedy}; or else {}", suggest::choose(&mention.name, "fields", known));
            report.error(&mention.at, format!("the source's lines have no field `{}`", mention.name), help);
        }
    }

    /// Opens each file. A missing column is reported for the first file that lacks it, at each key that names it.
    /// A live run judges for itself what cannot be read, as that may be a rotated file that it does not need.
    pub fn check(&self, files: &[PathBuf], layout: &Layout, is_live: bool, path_at: &Location, report: &mut Report) {
        let mut seen = HashSet::new();
        let names = self.mentions.iter().map(|mention| &mention.name).filter(|name| seen.insert(*name));
        let layout = Layout { fields: names.cloned().collect(), ..layout.clone() };
        let mut reported = HashSet::new();
        // What is read from a pipe here would be lost to the run.
        for file in files.iter().filter(|file| file.is_file()) {
            match FileReader::open(file, &layout, false) {
                Ok(_) => {}
                // It looks like a record, to which a run may apply the header of the log's earlier file.
                Err(FileError::MissingColumns { missing, header, .. })
                    if is_live
                        && missing.len() == layout.fields.len()
                        && header.iter().any(|cell| cell.contains(|it: char| it.is_ascii_digit())) => {}
                Err(FileError::MissingColumns { mut missing, mut header, .. }) => {
                    let advice = FileError::encoding_advice(&header);
                    header.extend(self.derived.iter().map(|field| self.read[field.slot].clone()));
                    missing.retain(|name| reported.insert(name.clone()));
                    for mention in self.mentions.iter().filter(|mention| missing.contains(&mention.name)) {
                        let message = format!("the header of {file:?} has no column `{}`", mention.name);
                        report.error(&mention.at, message, advice.map_or_else(|| mention.help(&header), str::to_owned));
                    }
                }
                Err(ref error @ FileError::RepeatedColumn { ref name, .. }) => {
                    let mention = self.mentions.iter().find(|mention| mention.name == *name);
                    report.error_in_one(mention.map_or(path_at, |mention| &mention.at), &error.to_string());
                }
                Err(_) if is_live => {}
                Err(error) => report.error_in_one(path_at, &error.to_string()),
            }
        }
    }

    /// Names the value for `records` if the first file wraps its records. A live run may have taken that file already.
    pub fn check_wrapping(
        &self,
        files: &[PathBuf],
        layout: &Layout,
        time: &[usize],
        is_live: bool,
        table: &Node,
        report: &mut Report,
    ) {
        let Some(file) = files.first().filter(|file| file.is_file()) else { return };
        let wanted = Layout { fields: self.read.clone(), derived: self.derived.clone(), ..layout.clone() };
        let (reader, fields) = (FileReader::open(file, layout, false), wanted.telling_fields(time));
        let found = reader.ok().filter(|_| !fields.is_empty()).and_then(|reader| reader.wrapping_field(&fields));
        if let Some(field) = found.filter(|field| layout.records.as_ref().is_none_or(|own| !own.starts_with(field))) {
            let at = &table.get("records").or(table.get("path")).unwrap_or(table).at;
            let (message, help) =
                (format!("{file:?} holds its records in an array"), format!("set records = {field:?}"));
            if is_live || layout.records.is_some() {
                report.warn(at, message, help)
            } else {
                report.error(at, message, help)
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
