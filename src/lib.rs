//! A streaming correlation engine whose results late events can revise.
//!
//! This crate turns a pipeline file into a plan and runs it. `docs/architecture.md` gives the whole picture.
//!
//! To add an operator, write it with [`module`], run it with [`Program`] and check it with [`testing`].

mod api;
mod base;
mod cluster;
mod commands;
mod config;
mod engine;
mod io;
mod plan;
mod record;
mod run;
mod state;

pub use api::{Program, module, testing};
/// The allocator of the `corrflow` command, for a [`Program`] to name as its `#[global_allocator]`.
pub use mimalloc::MiMalloc as Allocator;
