//! From a pipeline file to a [`Plan`], or to a report of everything that is wrong with it.
//!
//! Each step reports its faults and carries on with what it could read. A step that depends on something faulty
//! is skipped in silence, so one slip gives one message. `docs/pipeline.md` is the reference of the keys.
//!
//! To add a key, put it in the `KEYS` of its table (in `root`, `source`, `scope` or `role`) and read it with
//! `Table::optional` or `Table::required` into any serde type.

mod broadcast;
mod class;
mod context;
mod decode;
mod derive;
mod deserializer;
mod document;
mod fields;
mod file;
mod fingerprint;
mod inputs;
mod insight;
mod kafka;
mod latency;
mod lenient;
mod names;
mod naming;
mod node;
mod operators;
mod overload;
mod paths;
mod reading;
mod recipe;
mod report;
mod role;
mod root;
mod scope;
mod side_source;
mod source;
mod sources;
mod suggest;
mod table;
#[cfg(test)]
mod tests;
mod writeback;

use std::path::Path;

use crate::plan::{Plan, Purpose};
pub(crate) use document::Document;
pub(crate) use lenient::{Lenient, Written};
pub(crate) use names::made_safe;
pub(crate) use operators::Operators;
pub(crate) use reading::encoding_named;
pub(crate) use recipe::{Inputs, Recipe};
pub(crate) use report::Report;

/// A pipeline with no fault.
pub(crate) struct Loaded {
    pub plan: Plan,
    pub warnings: Report,
}

/// Reads and checks a pipeline file, and the start of each file that it names.
pub(crate) fn load(path: &Path, purpose: Purpose, operators: &Operators) -> Result<Loaded, Report> {
    Recipe { path, purpose, operators, inputs: None }.load()
}
