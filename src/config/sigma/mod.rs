//! Turns the Sigma files that a pipeline includes into ordinary scope tables, which the compiler reads like any other.
//!
//! Each module uses only those above it:
//!
//! - [`report`] says which rules are left out, and why. Nothing that is wrong with one rule stops another.
//! - [`read`] parses a file into rules.
//! - [`catalog`] names the rules, follows their references and applies the filters.
//! - [`inputs`] finds the records that a detection rule runs on.
//! - [`scopes`] writes the tables.

mod catalog;
mod inputs;
mod read;
mod report;
mod scopes;

use std::num::NonZeroUsize;
use std::panic::resume_unwind;
use std::thread;

pub(crate) use report::Report;

use super::include::{self, RuleFile};
use super::keys::PIPELINE;
use super::mapping::Mappings;
use super::toml::{Node, Value};
use catalog::Catalog;
use inputs::Inputs;
use read::{Lists, Parsed};

/// Fewer files than this are read sooner than a thread is started.
const MIN_FILES_A_THREAD: usize = 64;

/// Adds the scopes of the rules in `files` to the pipeline's `root`, with the sources through which they read one
/// another.
pub(super) fn add(root: &mut Node, files: &[RuleFile], lists: Lists<'_>) -> Report {
    let settings = scopes::Settings::read(root);
    if files.is_empty() {
        return Report::default();
    }
    let mappings = Mappings::read(root);
    let inputs = Inputs::new(&mappings, root.children_of(PIPELINE.sources));
    let mut catalog = Catalog::new(files, read_all(files, lists), root.children_of(PIPELINE.scopes));
    let tables = scopes::write(&mut catalog, &inputs, &settings, root);
    include::add(root, PIPELINE.scopes.name(), tables.scopes);
    include::add(root, PIPELINE.sources.name(), tables.sources);
    if !root.has(PIPELINE.max_depth) && tables.depth > PIPELINE.max_depth.default() {
        root.set(PIPELINE.max_depth.name(), Value::Integer(tables.depth.into()));
    }
    catalog.report()
}

fn read_all(files: &[RuleFile], lists: Lists<'_>) -> Vec<Parsed> {
    let read = |files: &[RuleFile]| Vec::from_iter(files.iter().map(|it| read::file(&it.path, it.is_named, lists)));
    let threads = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let mut shares = files.chunks(files.len().div_ceil(threads).max(MIN_FILES_A_THREAD));
    thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let start = |share| (share, thread::Builder::new().spawn_scoped(scope, move || read(share)));
        let others: Vec<_> = shares.map(start).collect();
        let mut parsed = read(own);
        for (share, started) in others {
            parsed.extend(started.map_or_else(|_| read(share), |it| it.join().unwrap_or_else(|it| resume_unwind(it))));
        }
        parsed
    })
}
