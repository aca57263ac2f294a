//! The catalogue of workloads.
//!
//! A workload is a file in `pipelines/`, a job of the same name in `flink/`, and a variant here.

use clap::ValueEnum;

/// One question, put to both engines over the same trace.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Workload {
    /// Tumbling 60 s: a decline and a call, logins optional, evidence listed; no deduplication.
    W1,
}

impl Workload {
    /// The name on the command line, by which the Flink peer also picks its job.
    pub fn name(self) -> &'static str {
        match self {
            Self::W1 => "w1",
        }
    }

    /// The text of corrflow's pipeline file.
    pub fn pipeline(self) -> &'static str {
        match self {
            Self::W1 => include_str!("../pipelines/w1.toml"),
        }
    }
}
