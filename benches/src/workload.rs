//! The catalogue of workloads.
//!
//! A workload is a file in `pipelines/`, a job of the same name in `flink/`, and a variant here.

use clap::ValueEnum;

use crate::generator::Shape;

/// One question, put to both engines over the same trace.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Workload {
    /// Tumbling 60 s: a decline and a call, logins optional, evidence listed; no deduplication.
    W1,
    /// A sequence within 60 s: login, decline, no further login, call. The peer is Flink CEP.
    W5,
    /// W1 with a window of a day and rare matches, so that every event stays in the state.
    Spill,
}

impl Workload {
    /// The name on the command line, by which the Flink peer also picks its job.
    pub fn name(self) -> &'static str {
        match self {
            Self::W1 => "w1",
            Self::W5 => "w5",
            Self::Spill => "spill",
        }
    }

    /// The text of corrflow's pipeline file.
    pub fn pipeline(self) -> &'static str {
        match self {
            Self::W1 => include_str!("../pipelines/w1.toml"),
            Self::W5 => include_str!("../pipelines/w5.toml"),
            Self::Spill => include_str!("../pipelines/spill.toml"),
        }
    }

    /// How its trace differs from the usual one.
    pub fn shape(self) -> Shape {
        if self == Self::Spill { Shape::RareMatches } else { Shape::Usual }
    }

    /// What corrflow is held against.
    pub fn peer(self) -> &'static str {
        match self {
            Self::W1 | Self::Spill => "Flink",
            Self::W5 => "Flink CEP",
        }
    }
}
