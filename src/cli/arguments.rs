//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

const MAX_WORKERS: i64 = 256;

/// Finds what happened to the same entity, close together in time, in sources that are late, out of order and repeat
/// themselves.
#[derive(Parser)]
#[command(name = "corrflow", version)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Read files on the clock recorded in them, as fast as possible
    #[command(
        after_help = "Examples:\n  corrflow replay pipeline.toml\n  corrflow replay pipeline.toml --out results --strict"
    )]
    Replay(Replay),
    /// Check a pipeline file and the headers of its files
    Validate(Validate),
}

#[derive(Args)]
pub(super) struct Replay {
    /// The pipeline file
    pub pipeline: PathBuf,
    /// Write correlations, dlq records and a summary to this new or empty folder [default: correlations go to standard
    /// output]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replace an earlier run's output in DIR
    #[arg(long, requires = "out")]
    pub overwrite: bool,
    /// Worker threads; the output is the same for any number [default: one for each core, at most 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_WORKERS))]
    pub workers: Option<u16>,
    /// Take all records in one tick, so that nothing is late
    #[arg(long)]
    pub batch: bool,
    /// Exit with status 1 if any record goes to a dlq output
    #[arg(long)]
    pub strict: bool,
}

#[derive(Args)]
pub(super) struct Validate {
    /// The pipeline file
    pub pipeline: PathBuf,
}
