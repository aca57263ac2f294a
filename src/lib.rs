//! A streaming correlation engine whose results late events can revise.
//!
//! This crate turns a pipeline file into a plan and runs it. `docs/architecture.md` gives the whole picture.

// A build without the default features leaves the shared parts of checkpoints and topics unused.
#![cfg_attr(not(feature = "kafka"), allow(dead_code, unused_imports, unused_variables))]

mod checkpoint;
mod cli;
mod cluster;
mod engine;
mod error;
mod faults;
mod input;
#[cfg_attr(not(feature = "state"), path = "live/no_state.rs")]
mod live;
mod output;
mod pipeline;
mod plan;
mod replay;
mod signals;
mod text;
mod versioned;

/// Runs the `corrflow` command with the arguments of this process, and then ends the process.
pub fn main() -> ! {
    let status = cli::main(&pipeline::Operators::built_in());
    // After a failure, threads of RocksDB and librdkafka still run, and would crash on what exit handlers tear down.
    // Nothing is left to flush: each output is, where a failure to do so can still be reported.
    signal_hook::low_level::exit(status.into())
}
