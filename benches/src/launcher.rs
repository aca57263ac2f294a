//! Measuring a process from a fresh, small parent.
//!
//! Linux starts a child's peak memory at its parent's, and the harness is large once it has compared results. So it
//! starts a copy of itself, which does nothing but run the command and print what that cost.

use std::env;
use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::measure::{self, Finished};

/// What the copy is told.
#[derive(clap::Args)]
pub struct Launch {
    #[arg(long)]
    limit_ms: Option<u64>,
    program: OsString,
    arguments: Vec<OsString>,
}

impl Launch {
    /// The copy's part.
    pub fn run(&self) -> Result<()> {
        let limit = self.limit_ms.map(Duration::from_millis);
        let finished = measure::run_within(Command::new(&self.program).args(&self.arguments), limit)?;
        println!("{}", serde_json::to_string(&finished)?);
        Ok(())
    }
}

/// As [`measure::run_within`], with a peak that is the process's own. Only its program and arguments are passed on.
pub fn run(command: &Command, limit: Option<Duration>) -> Result<Finished> {
    let mut copy = own_subcommand("launch")?;
    copy.args(limit.map(|limit| format!("--limit-ms={}", limit.as_millis())));
    copy.arg("--").arg(command.get_program()).args(command.get_args());
    serde_json::from_str(&measure::run(&mut copy)?.success()?.output).context("the launcher gave no measurement")
}

/// The command line of one of the harness's own subcommands.
pub fn own_subcommand(name: &str) -> Result<Command> {
    let mut command = Command::new(env::current_exe().context("cannot find the harness's own binary")?);
    command.arg(name);
    Ok(command)
}
