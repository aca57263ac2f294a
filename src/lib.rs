//! A streaming correlation engine whose results late events can revise.
//!
//! This crate turns a pipeline file into a plan and runs it. `docs/architecture.md` gives the whole picture.
//!
//! To add an operator, write it with [`module`], run it with [`Program`] and check it with [`testing`].

// A build without the default features leaves the shared parts of checkpoints and topics unused.
#![cfg_attr(not(feature = "kafka"), allow(dead_code, unused_imports, unused_variables))]

mod bench;
mod checkpoint;
mod cli;
mod cluster;
mod console;
mod dlq;
mod engine;
mod error;
mod explain;
mod faults;
mod feedback;
mod governor;
mod health;
mod init;
mod input;
mod insight;
#[cfg_attr(not(feature = "state"), path = "live/no_state.rs")]
mod live;
mod log;
mod memory;
pub mod module;
mod output;
mod pipeline;
mod plan;
mod program;
mod recanonicalize;
mod replay;
mod rules;
mod schema;
mod signals;
mod store;
pub mod testing;
mod text;
mod versioned;

/// The allocator of the `corrflow` command, for a [`Program`] to name as its `#[global_allocator]`.
pub use mimalloc::MiMalloc as Allocator;
pub use program::Program;
