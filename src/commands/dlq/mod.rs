//! `corrflow dlq`: the records that a run has set aside, and feeding them in again.
//!
//! They are fed through the deployment's *retry log*, which the live run reads. Each record there names the `dlq` entry
//! that it came from, so the log is also the only account of what has been fed, and the two cannot disagree.

mod entry;
mod list;
mod replay;
mod retry_log;
mod rows;

pub(crate) use entry::{INGEST, scan_entries};

use crate::base::error::Result;
use crate::config::Operators;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Count the set-aside records by output, source and reason, with an example of each
    #[command(after_help = "Examples:
  corrflow dlq list --out results
  corrflow dlq list pipeline.toml --reason bad_time --json")]
    List(list::Arguments),
    /// Feed the records that the corrected pipeline can use to its live run, each only once
    #[command(after_help = "Examples:
  corrflow dlq replay pipeline.toml --out results
  corrflow dlq replay pipeline.toml --source cards --dry-run")]
    Replay(replay::Arguments),
}

impl Command {
    pub fn run(&self, operators: &Operators) -> Result<()> {
        match self {
            Self::List(arguments) => arguments.run(operators),
            Self::Replay(arguments) => arguments.run(operators),
        }
    }
}
