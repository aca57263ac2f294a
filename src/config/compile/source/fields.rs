//! The fields that a pipeline reads from one source, and the checks that the source has them.
//!
//! Each field gets a *slot*, a number by which the plan refers to it in place of its name.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use corrflow_connectors::{DerivedField, FileError, FileReader, Format, Formula, Layout};
use corrflow_dataflows::FieldNames;
use corrflow_dataflows::condition::Condition;

use crate::base::suggest;
use crate::config::compile::condition;
use crate::config::compile::fingerprint::Fingerprint;
use crate::config::keys::{Key, Optional, SOURCE};
use crate::config::library::{Digest, Library};
use crate::config::toml::{Location, Node};
use crate::plan::{CorrelationField, Scope, Slots};

#[derive(Default)]
pub(crate) struct Fields {
    /// The name of the field in each slot.
    pub read: Vec<String>,
    pub derived: Vec<DerivedField>,
    /// The slot that each name stands for. A derived field takes over the name of an input.
    slots: HashMap<String, usize>,
    derived_names: HashSet<String>,
    /// Each place where the pipeline names a field that must be in the records.
    mentions: Vec<Mention>,
    pub(in crate::config) library: Arc<Library>,
    /// The lists and macros that each derived slot depends on.
    definitions: HashMap<usize, BTreeSet<Digest>>,
    /// Those of the slots that were asked for since [`Self::take_definitions`].
    asked_for: BTreeSet<Digest>,
}

struct Mention {
    name: String,
    at: Location,
    /// In a condition, an unknown name may be text whose single quotes were forgotten.
    in_condition: bool,
}

impl Fields {
    pub(in crate::config) fn new(library: &Arc<Library>) -> Self {
        Self { library: Arc::clone(library), ..Self::default() }
    }

    /// Adds what a slot stands for to a fingerprint.
    pub(in crate::config) fn add_to(&self, hash: &mut Fingerprint, slot: usize) {
        hash.text(&self.read[slot]);
        self.definitions.get(&slot).into_iter().for_each(|used| _ = hash.definitions(used));
    }

    /// The lists and macros behind the derived fields that were given a slot since the last call.
    pub fn take_definitions(&mut self) -> BTreeSet<Digest> {
        std::mem::take(&mut self.asked_for)
    }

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

    /// The slot of a field that the records need not have.
    pub fn optional_slot(&mut self, name: &str) -> usize {
        self.allot(name)
    }

    /// Reads a key whose value names one or more fields, and gives their slots.
    pub fn read_key<P>(&mut self, table: &Node, key: Key<FieldNames, P>) -> Option<Slots> {
        Some(self.slots(&table.optional(key)?, table.get(key)?))
    }

    /// Reads a key whose value is a condition on a record's own fields.
    pub fn read_condition(&mut self, table: &Node, key: Key<String, Optional>) -> Option<Condition> {
        let library = Arc::clone(&self.library);
        condition::read(table, key, &library, &mut |name, at| Ok(self.slot_in_condition(name, at)))
    }

    /// Notes that the field must exist, without giving it a slot.
    pub fn mention(&mut self, name: &str, setting: &Node) {
        let item = setting.children().iter().find(|item| item.text() == Some(name));
        self.note(name, &item.unwrap_or(setting).at, false);
    }

    /// From now on `name` is a computed field. A faulty one has no formula, and is still not looked for in the files.
    /// `text` is its expression, whose fields must have been given their slots just now.
    pub fn derive(&mut self, name: &str, text: &str, formula: Option<Arc<dyn Formula>>) {
        let mut definitions = self.take_definitions();
        definitions.extend(self.library.used_by(text));
        self.slots.remove(name);
        self.derived_names.insert(name.to_owned());
        let slot = self.allot(name);
        self.definitions.insert(slot, definitions);
        self.derived.extend(formula.map(|formula| DerivedField { slot, formula }));
    }

    /// Whether a setting that is a name, or a list of them, names a derived field.
    pub fn any_derived(&self, setting: Option<&Node>) -> bool {
        let items = setting.into_iter().flat_map(Node::with_children);
        items.filter_map(Node::text).any(|name| self.derived_names.contains(name))
    }

    /// The [`Layout::paths`] of the fields that the source's keys `fields` and `prefixes` concern, and of the optional
    /// ones.
    pub fn paths(&self, source: &Node) -> HashMap<String, Vec<String>> {
        let named = source.optional(SOURCE.fields).unwrap_or_default();
        let prefixes = source.optional(SOURCE.prefixes).map(|names| names.0).unwrap_or_default();
        let required: HashSet<_> = self.mentions.iter().map(|mention| &mention.name).collect();
        let is_plain = |name: &String| {
            !named.contains_key(name)
                && prefixes.is_empty()
                && (required.contains(name) || self.derived_names.contains(name))
        };
        let paths_of = |name: &String| {
            let own = named.get(name).map_or(std::slice::from_ref(name), |names| &names.0);
            let below = prefixes.iter().flat_map(|prefix| own.iter().map(move |path| format!("{prefix}.{path}")));
            (name.clone(), own.iter().cloned().chain(below).collect())
        };
        self.read.iter().chain(required.iter().copied()).filter(|name| !is_plain(name)).map(paths_of).collect()
    }

    fn note(&mut self, name: &str, at: &Location, in_condition: bool) {
        // A Sigma rule is written for many kinds of record, so it is usual for a source to lack its fields.
        if !self.derived_names.contains(name) && !at.is_translated() {
            self.mentions.push(Mention { name: name.to_owned(), at: at.clone(), in_condition });
        }
    }

    fn allot(&mut self, name: &str) -> usize {
        let slot = *self.slots.entry(name.to_owned()).or_insert_with(|| {
            self.read.push(name.to_owned());
            self.read.len() - 1
        });
        self.asked_for.extend(self.definitions.get(&slot).into_iter().flatten());
        slot
    }

    /// Finds each slot's field in a scope's correlations, and reports those that they lack.
    pub fn in_correlations(&self, scope: &Scope) -> Vec<Option<CorrelationField>> {
        for mention in self.mentions.iter().filter(|it| CorrelationField::named(&it.name, scope).is_none()) {
            let message = format!("the scope's correlations have no field `{}`", mention.name);
            mention.at.error(message, suggest::choose(&mention.name, "fields", &CorrelationField::names(scope)));
        }
        self.read.iter().map(|name| CorrelationField::named(name, scope)).collect()
    }

    /// Reports the fields that the lines of a log lack. They have only those that their format finds, and what is
    /// nested in those.
    pub fn check_in_lines(&self, layout: &Layout) {
        let Some(known) = layout.possible_fields() else { return };
        let is_below = |name: &str, field: &str| {
            name.strip_prefix(field).is_some_and(|it| it.is_empty() || it.starts_with(['.', '[']))
        };
        let is_known = |name: &str| layout.paths.contains_key(name) || known.iter().any(|field| is_below(name, field));
        for mention in self.mentions.iter().filter(|it| !is_known(&it.name)) {
            let remedy = if layout.format == Some(Format::TEXT) {
                "name a group of `pattern` so"
            } else {
                "`derive` it from `message`"
            };
            let help = format!("{remedy}; or else {}", suggest::choose(&mention.name, "fields", &known));
            mention.at.error(format!("the source's lines have no field `{}`", mention.name), help);
        }
    }

    /// Opens each file. A missing column is reported for the first file that lacks it, at each key that names it.
    /// A live run judges for itself what cannot be read, as that may be a rotated file that it does not need.
    pub fn check_in_files(&self, files: &[PathBuf], layout: &Layout, is_live: bool, path_at: &Location) {
        let mut seen = HashSet::new();
        let names = self.mentions.iter().map(|mention| &mention.name).filter(|name| seen.insert(*name));
        let layout = Layout { fields: names.cloned().collect(), ..layout.clone() };
        let mut reported = HashSet::new();
        // What is read from a pipe here would be lost to the run.
        for file in files.iter().filter(|file| file.is_file()) {
            match FileReader::open(file, &layout, false) {
                Ok(_) => {}
                // The first line looks like a record, and a live run may read it with the header of an earlier file.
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
                        mention.at.error(message, advice.map_or_else(|| mention.help(&header), str::to_owned));
                    }
                }
                Err(ref error @ FileError::RepeatedColumn { ref name, .. }) => {
                    let mention = self.mentions.iter().find(|mention| mention.name == *name);
                    mention.map_or(path_at, |mention| &mention.at).error_with_help(&error.to_string());
                }
                Err(_) if is_live => {}
                Err(error) => path_at.error_with_help(&error.to_string()),
            }
        }
    }

    /// Suggests a value for `records` if the first file wraps its records in an array. For a live run that is only a
    /// warning, because it may have read that file already.
    pub fn check_wrapping(&self, files: &[PathBuf], layout: &Layout, time: &[usize], is_live: bool, table: &Node) {
        let Some(file) = files.first().filter(|file| file.is_file()) else { return };
        let wanted = Layout { fields: self.read.clone(), derived: self.derived.clone(), ..layout.clone() };
        let (reader, fields) = (FileReader::open(file, layout, false), wanted.telling_fields(time));
        let found = reader.ok().filter(|_| !fields.is_empty()).and_then(|reader| reader.wrapping_field(&fields));
        if let Some(field) = found.filter(|field| layout.records.as_ref().is_none_or(|own| !own.starts_with(field))) {
            let at = &table.get(SOURCE.records).or(table.get(SOURCE.path)).unwrap_or(table).at;
            let (message, help) =
                (format!("{file:?} holds its records in an array"), format!("set records = {field:?}"));
            match is_live || layout.records.is_some() {
                true => at.warn(message, help),
                false => at.error(message, help),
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
