//! The README and the manual, followed as a reader would.
//!
//! Every command of a page is run, in order, in a folder of its own. A `text` block straight after commands is part of
//! their output. A TOML block fails its page until `pages` says what the reader does with it.

#![cfg(all(feature = "kafka", target_os = "linux"))]

mod links;
mod markdown;
mod pages;
mod reader;
mod shell;

use std::path::{Path, PathBuf};

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The README and the pages under `docs`, named from the top of the project.
fn manual() -> Vec<String> {
    pages("docs/**/*.md").into_iter().chain(["README.md".to_owned()]).collect()
}

/// The files that match a glob, named from the top of the project.
fn pages(pattern: &str) -> Vec<String> {
    let paths = glob::glob(project(pattern).to_str().unwrap()).unwrap().map(Result::unwrap);
    paths.map(|path| path.strip_prefix(project("")).unwrap().to_str().unwrap().to_owned()).collect()
}
