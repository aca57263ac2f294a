//! The engine under test, run as a user would run it.
//!
//! A run is timed from the start of the process to its exit, with the output written to files.

use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cache::Cache;
use crate::measure::{self, Finished, Runs};

/// Whether a replay writes checkpoints.
#[derive(Clone, Copy, PartialEq)]
pub enum State {
    None,
    Kept,
}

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

    /// Creates the Kafka topics of `pipeline`.
    #[cfg(feature = "kafka")]
    pub fn apply_topics(&self, pipeline: &Path) -> Result<()> {
        measure::run(Command::new(&self.binary).args(["topics", "apply"]).arg(pipeline))?.success().map(drop)
    }

    /// Replays `pipeline` once into `out`, which must not exist.
    pub fn replay(&self, pipeline: &Path, out: &Path) -> Result<()> {
        measure::run(self.command("replay", pipeline).arg("--out").arg(out))?.success().map(drop)
    }

    /// Times one replay, which must read exactly `events` records.
    pub fn time_once(&self, pipeline: &Path, events: u64, state: State, cache: &Cache) -> Result<Finished> {
        let scratch = cache.scratch()?;
        let out = scratch.path().join("out");
        let mut command = self.command("replay", pipeline);
        command.arg("--out").arg(&out);
        if state == State::Kept {
            command.arg("--state").arg(scratch.path().join("state"));
        }
        let finished = measure::run(&mut command)?.success()?;
        let read = records_read(&out)?;
        ensure!(read == events, "corrflow read {read} records of {events}");
        Ok(finished)
    }

    /// Times `runs` replays without state.
    ///
    /// The first may have to bring the trace into the page cache. A median of three or more drops that run by
    /// itself; before fewer, one goes uncounted.
    pub fn time(&self, pipeline: &Path, events: u64, runs: u32, cache: &Cache) -> Result<Runs> {
        let run = || Ok(self.time_once(pipeline, events, State::None, cache)?.cost);
        if runs < 3 {
            run()?;
        }
        Runs::new((0..runs).map(|_| run()).collect::<Result<_>>()?)
    }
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

fn records_read(out: &Path) -> Result<u64> {
    summary(out)?["sources"]
        .as_object()
        .and_then(|sources| sources.values().map(|source| source["read"].as_u64()).sum())
        .context("summary.json lacks sources.NAME.read")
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
