//! The engine under test, run as a user would run it.
//!
//! A run is timed from the start of the process to its exit, with the output written to files.

use std::fs;
use std::net::TcpListener;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cache::Cache;
use crate::launcher;
use crate::measure::{self, Cost, Finished, Runs};

/// A corrflow binary and the workers that it is given.
pub struct Corrflow {
    binary: PathBuf,
    workers: u32,
}

impl Corrflow {
    /// Fails if there is no such binary.
    pub fn new(binary: &Path, workers: u32) -> Result<Self> {
        ensure!(
            binary.is_file(),
            "there is no binary at {}; run `make build`, or name one with --corrflow",
            binary.display(),
        );
        Ok(Self { binary: path::absolute(binary)?, workers })
    }

    /// The command line of a subcommand that has workers.
    pub fn command(&self, subcommand: &str, pipeline: &Path) -> Command {
        let mut command = Command::new(&self.binary);
        command.arg(subcommand).arg(pipeline).args(["--workers", &self.workers.to_string()]);
        command
    }

    /// The same binary with another number of workers.
    pub fn with_workers(&self, workers: u32) -> Self {
        Self { binary: self.binary.clone(), workers }
    }

    /// Runs a subcommand that has no workers, and returns what it said.
    pub fn ask(&self, arguments: &[&str], pipeline: &Path) -> Result<String> {
        Ok(measure::run(Command::new(&self.binary).args(arguments).arg(pipeline))?.success()?.output)
    }

    /// Times one replay into `out`, which must be new or empty. It must read exactly `events` records and shed none.
    pub fn replay(&self, pipeline: &Path, events: u64, flags: &[&str], out: &Path) -> Result<Finished> {
        let finished = launcher::run(self.command("replay", pipeline).arg("--out").arg(out).args(flags), None)?;
        let finished = finished.success()?;
        let read = total(out, "sources", "read")?;
        ensure!(read == events, "corrflow read {read} records of {events}");
        let shed = total(out, "scopes", "shed")? + total(out, "scopes", "shed_from_state")?;
        ensure!(shed == 0, "corrflow shed {shed} events; use fewer, or raise the pipeline's state_budget");
        Ok(finished)
    }

    /// The cost of a [`Self::replay`] whose output is thrown away.
    pub fn time_once(&self, pipeline: &Path, events: u64, flags: &[&str], cache: &Cache) -> Result<Cost> {
        Ok(self.replay(pipeline, events, flags, cache.scratch()?.path())?.cost)
    }

    /// Times `runs` replays, after one that brings the trace into the page cache.
    pub fn time(&self, pipeline: &Path, events: u64, runs: u32, cache: &Cache) -> Result<Runs> {
        let run = |_| self.time_once(pipeline, events, &[], cache);
        Runs::new((0..=runs).map(run).collect::<Result<Vec<_>>>()?.split_off(1))
    }
}

/// An address on loopback that nothing listens on.
pub fn free_address() -> Result<String> {
    Ok(TcpListener::bind("127.0.0.1:0").context("cannot find a free port")?.local_addr()?.to_string())
}

/// Reads the number before `unit` in one of corrflow's messages, as in "1,200 records".
pub fn number_before(unit: &str, line: &str) -> Option<u64> {
    line.split_once(&format!(" {unit}"))?.0.rsplit(' ').next()?.replace(',', "").parse().ok()
}

/// The `summary.json` in an output folder.
pub fn summary(out: &Path) -> Result<serde_json::Value> {
    let text = fs::read(out.join("summary.json")).context("corrflow left no summary.json")?;
    serde_json::from_slice(&text).context("bad summary.json")
}

/// The sum of one count in a summary, over all its `sources` or `scopes`.
pub fn total(out: &Path, section: &str, count: &str) -> Result<u64> {
    summary(out)?[section]
        .as_object()
        .and_then(|members| members.values().map(|member| member[count].as_u64()).sum())
        .with_context(|| format!("summary.json lacks {section}.NAME.{count}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_from_messages() {
        let resuming = "Resuming after tick 7; reading 1 tick with 1,200,034 records again.";
        assert_eq!(number_before("record", resuming), Some(1_200_034));
        assert_eq!(number_before("checkpoint", "  1 checkpoint written"), Some(1));
        assert_eq!(number_before("checkpoint", "  no checkpoint written"), None);
    }
}
