//! A Flink job over files, in a JVM that stays up between its runs.
//!
//! Time and CPU are the job's alone. Memory is the peak resident size of the JVM.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::measure::Cost;
use crate::peers::{Jvm, Peers, Tuning};
use crate::trace::Trace;
use crate::workload::Job;

const OUT: &str = "out";

/// The JVM, and what its runs have spent on other things than the job.
pub struct Flink {
    jvm: Jvm,
    runs: Vec<Run>,
}

#[derive(Deserialize)]
struct Run {
    seconds: f64,
    cpu_seconds: f64,
    gc_seconds: f64,
    jit_seconds: f64,
}

impl Flink {
    /// Starts the JVM, and no run yet.
    pub fn start(peers: &Peers, job: Job, tuning: &Tuning) -> Result<Self> {
        Ok(Self { jvm: peers.start(job.engine, tuning, &["files", job.name, OUT])?, runs: Vec::new() })
    }

    /// Runs the job once, and leaves its output in [`Self::out`].
    pub fn run(&mut self, trace: &Trace, limit: Duration) -> Result<Cost> {
        let files = Vec::from_iter(trace.partitions().iter().map(|file| file.display().to_string()));
        let run: Run = serde_json::from_str(&self.jvm.ask(&files.join("\t"), limit)?)?;
        let cost = Cost { seconds: run.seconds, cpu_seconds: run.cpu_seconds, peak_mib: self.jvm.process.peak_mib()? };
        self.runs.push(run);
        Ok(cost)
    }

    /// Runs it and throws the output away, which the kernel would else write back while another engine is timed.
    pub fn time_once(&mut self, trace: &Trace, limit: Duration) -> Result<Cost> {
        let cost = self.run(trace, limit)?;
        let emptied = fs::remove_dir_all(self.out()).and_then(|()| fs::create_dir(self.out()));
        emptied.context("cannot delete Flink's output").map(|()| cost)
    }

    /// The folder of the output.
    pub fn out(&self) -> PathBuf {
        self.jvm.folder.path().join(OUT)
    }

    /// Says how much of each run went on garbage and on compiling, which tells why one JVM differs from the next.
    pub fn overheads(&self) -> String {
        let list = |figure: fn(&Run) -> f64| Vec::from_iter(self.runs.iter().map(|run| format!("{:.1}", figure(run))));
        format!(
            "its runs, warm-up included, took {} s, paused {} s for garbage and compiled for {} s",
            list(|run| run.seconds).join(", "),
            list(|run| run.gc_seconds).join(", "),
            list(|run| run.jit_seconds).join(", "),
        )
    }
}
