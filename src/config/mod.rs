//! Turns a pipeline file into a [`Plan`](crate::plan::Plan), or into a list of everything that is wrong with it.
//!
//! Each module uses only those above it:
//!
//! - [`toml`] reads any TOML file into a tree whose values know where they are, and reports problems there.
//! - [`operators`] is the registry of the modules that a scope can name.
//! - [`keys`] declares every key of a pipeline, once. The JSON Schema and the manual's reference are made from it.
//! - [`include`](mod@include) adds the tables of other files to the tree.
//! - [`mapping`] says how each kind of log is read, and which of Sigma's log sources it supplies.
//! - [`library`] reads the lists and macros, and [`picks`] leaves out the scopes that a command was not asked for.
//! - [`compile`] reads those keys, checks them against one another and builds the plan.
//! - [`sigma`] turns the Sigma rules that a pipeline includes into the tables of scopes.
//! - [`loader`] and [`written`] are what the commands call.
//!
//! To add a key, declare it in its table in [`keys`] and read it in [`compile`].

mod compile;
mod include;
mod keys;
mod library;
mod loader;
mod mapping;
mod operators;
mod picks;
mod sigma;
#[cfg(test)]
mod tests;
mod toml;
mod written;

pub(crate) use self::toml::{Document, Problems};
pub(crate) use compile::{LogKind, made_safe};
pub(crate) use keys::{encoding_named, json_schema, shadowed_key};
pub(crate) use loader::{InputFiles, Loaded, Loader, load, read_document};
pub(crate) use operators::Operators;
pub(crate) use picks::{check_picks, is_picked};
pub(crate) use sigma::Report as SigmaReport;
pub(crate) use written::{RelaxedOperators, WrittenScope};
