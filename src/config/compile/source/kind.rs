//! What it takes to tell whether a file is of a mapping's kind, before there is a pipeline.

use std::path::PathBuf;

use corrflow_connectors::Layout;

use super::fields::Fields;
use super::{derive, format};
use crate::config::keys::SOURCE;
use crate::config::mapping::{Mapping, Mappings};
use crate::config::toml::Node;

pub(crate) struct LogKind {
    /// The mapping's name.
    pub name: String,
    /// A record of this kind has every field of one of these sets.
    pub recognize: Vec<Vec<String>>,
    /// Empty if the mapping names none.
    pub time: Vec<String>,
    pub time_format: String,
    /// It has the fields of `recognize` and `time`, and a file need not have any of them.
    pub layout: Layout,
}

impl LogKind {
    /// The kinds of the pipeline's own mappings, and then those of the shipped ones. Each also reads the `extra` fields.
    pub(in crate::config) fn all(root: &Node, extra: &[String]) -> Vec<Self> {
        Mappings::read(root).iter().filter_map(|mapping| Self::of(mapping, root, extra)).collect()
    }

    fn of(mapping: &Mapping, root: &Node, extra: &[String]) -> Option<Self> {
        let (table, mut fields) = (&root.with_entries(mapping.defaults.clone()), Fields::default());
        let layout = format::layout(table, Some(&[PathBuf::new()]))?;
        derive::read(table, &mut fields);
        let time = table.optional(SOURCE.time).map(|names| names.0).unwrap_or_default();
        mapping.recognize.iter().flatten().chain(&time).chain(extra).for_each(|name| _ = fields.optional_slot(name));
        let layout =
            Layout { paths: fields.paths(table).into(), fields: fields.read, derived: fields.derived, ..layout };
        let (name, recognize) = (mapping.name.clone(), mapping.recognize.clone());
        Some(Self { name, recognize, time, time_format: table.or_default(SOURCE.time_format), layout })
    }

    /// A derived field comes after the input whose name it takes.
    pub fn slot(&self, name: &str) -> Option<usize> {
        self.layout.fields.iter().rposition(|field| field == name)
    }
}
