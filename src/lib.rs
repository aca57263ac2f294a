//! A streaming correlation engine whose results late events can revise.
//!
//! This crate turns a pipeline file into a plan and runs it. `docs/architecture.md` gives the whole picture.

mod checkpoint;
mod cli;
mod engine;
mod error;
mod faults;
mod input;
mod output;
mod pipeline;
mod plan;
mod replay;
mod signals;
mod text;

/// Runs the `corrflow` command with the arguments of this process. Exit with the result: after a failure, threads of
/// the run may be left waiting.
pub fn main() -> std::process::ExitCode {
    cli::main(&pipeline::Operators::built_in())
}
