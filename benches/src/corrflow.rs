//! The engine under test, run as a user would run it.
//!
//! A run is timed from the start of the process to its exit, with the output written to files.

use std::fs;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cache::Cache;
use crate::measure::{self, Cost, Runs};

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

    /// Replays `pipeline` once into `out`, which must not exist.
    pub fn replay(&self, pipeline: &Path, out: &Path) -> Result<Cost> {
        let mut command = Command::new(&self.binary);
        command.arg("replay").arg(pipeline).arg("--out").arg(out);
        command.args(["--workers", &self.workers.to_string()]);
        Ok(measure::run(&mut command)?.success()?.cost)
    }

    /// Times `runs` replays, each of which must read exactly `events` records.
    ///
    /// One more goes first and is not counted, to bring the trace into the page cache.
    pub fn time(&self, pipeline: &Path, events: u64, runs: u32, cache: &Cache) -> Result<Runs> {
        let run = || {
            let scratch = cache.scratch()?;
            let out = scratch.path().join("out");
            let cost = self.replay(pipeline, &out)?;
            let read = records_read(&out)?;
            ensure!(read == events, "corrflow read {read} records of {events}");
            Ok(cost)
        };
        run()?;
        Runs::new((0..runs).map(|_| run()).collect::<Result<_>>()?)
    }
}

fn records_read(out: &Path) -> Result<u64> {
    let text = fs::read(out.join("summary.json")).context("corrflow left no summary.json")?;
    let summary: serde_json::Value = serde_json::from_slice(&text).context("bad summary.json")?;
    summary["sources"]
        .as_object()
        .and_then(|sources| sources.values().map(|source| source["read"].as_u64()).sum())
        .context("summary.json lacks sources.NAME.read")
}
