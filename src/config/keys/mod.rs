//! Every key of a pipeline file, declared once.
//!
//! A declaration gives a key's name, type, default, meaning, example and what a change of it costs. Reading the key,
//! "did you mean", the fingerprints, `corrflow schema pipeline` and `docs/reference/pipeline.md` all follow from it.
//! The doc comments of keys are therefore written for users.
//!
//! The keys that an operator adds are the fields of its settings, in the `dataflows` crate.

mod declare;
mod insight;
mod list;
mod mapping;
mod pipeline;
mod schema;
mod scope;
mod sigma;
mod source;

pub(crate) use declare::{Allowed, Change, Key, Name, Optional, TableKeys};
pub(crate) use insight::{FEEDBACK, INSIGHT};
pub(crate) use list::LIST_FILE;
pub(crate) use mapping::{MAPPING, SUPPLY, defaults_of_source};
pub(crate) use pipeline::{KAFKA, MAX_DEPTH, OVERLOAD, PIPELINE, Pipeline};
pub(crate) use schema::{example_line, json_schema};
pub(crate) use scope::{ALTERNATIVE, Broadcast, CONTEXT, ROLE, RULE, SCOPE, shadowed_key};
pub(crate) use sigma::SIGMA;
pub(crate) use source::{
    ALIASES, CLASS, Changes, FormatName, Latency, SOURCE, TABLE, Unresolved, YEARS, encoding_named,
};
