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
    let names = std::fs::read_dir(project("docs")).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    let pages = names.filter(|name| name.ends_with(".md")).map(|name| format!("docs/{name}"));
    pages.chain(["README.md".to_owned()]).collect()
}
