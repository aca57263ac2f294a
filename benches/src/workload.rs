//! The catalogue of workloads.
//!
//! A workload is a file in `pipelines/`, one or two jobs in `peers/`, and a variant here.

use clap::ValueEnum;

use crate::generator::Shape;
use crate::report::Target;

/// One question, put to all engines over the same trace.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Workload {
    /// Tumbling 60 s: a decline and a call, logins optional, evidence listed; no deduplication.
    W1,
    /// W1 with 2% duplicates and deduplication.
    W2,
    /// Sliding 10 min every 10 s.
    W3,
    /// Sessions with a gap of 30 s.
    W4,
    /// A sequence within 60 s: login, decline, no further login, call.
    W5,
    /// W1 with 20% of all events on one customer.
    W6,
    /// Real: years of flights and weather.
    W7,
    /// W1 with a window of a day and rare matches, so that every event stays in the state.
    Spill,
}

/// One way to do a workload in Flink.
#[derive(Clone, Copy)]
pub struct Job {
    /// The name by which the peer knows it.
    pub name: &'static str,
    pub engine: &'static str,
    /// How much further its watermark must lag for it to admit every event of the agreement check.
    pub hold_back_seconds: u32,
}

/// No flight in the data is reported a day late.
const FLIGHTS_HOLD_BACK_SECONDS: u32 = 86_400;
/// For a job that cannot revise: the pipelines' `allowed_lateness`.
const UNREVISED_HOLD_BACK_SECONDS: u32 = 60;

impl Workload {
    /// Those that are held against Flink with heap state.
    pub const NUMBERED: [Self; 7] = [Self::W1, Self::W2, Self::W3, Self::W4, Self::W5, Self::W6, Self::W7];

    /// The name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::W1 => "w1",
            Self::W2 => "w2",
            Self::W3 => "w3",
            Self::W4 => "w4",
            Self::W5 => "w5",
            Self::W6 => "w6",
            Self::W7 => "w7",
            Self::Spill => "spill",
        }
    }

    /// The text of corrflow's pipeline file.
    pub fn pipeline(self) -> &'static str {
        match self {
            Self::W1 | Self::W6 => include_str!("../pipelines/w1.toml"),
            Self::W2 => include_str!("../pipelines/w2.toml"),
            Self::W3 => include_str!("../pipelines/w3.toml"),
            Self::W4 => include_str!("../pipelines/w4.toml"),
            Self::W5 => include_str!("../pipelines/w5.toml"),
            Self::W7 => include_str!("../pipelines/w7.toml"),
            Self::Spill => include_str!("../pipelines/spill.toml"),
        }
    }

    /// The pipeline with some of its text replaced, which must be there.
    pub fn edited(self, from: &str, to: &str) -> String {
        assert!(self.pipeline().contains(from), "the pipeline of {} has no {from}", self.name());
        self.pipeline().replace(from, to)
    }

    /// How its trace differs from the usual one.
    pub fn shape(self) -> Shape {
        match self {
            Self::W2 => Shape::Duplicates,
            Self::W6 => Shape::HotCustomer,
            Self::Spill => Shape::RareMatches,
            _ => Shape::Usual,
        }
    }

    /// The usual size of its trace. W3 writes several results for each event, and Flink CEP is slow.
    pub fn events(self) -> u64 {
        match self {
            Self::W3 => 1_000_000,
            Self::W5 => 2_000_000,
            Self::W7 => 3_600_000,
            Self::Spill => 24_000_000,
            _ => 6_000_000,
        }
    }

    /// What corrflow is held against.
    pub fn jobs(self) -> Vec<Job> {
        let job = |name, engine, hold_back_seconds| Job { name, engine, hold_back_seconds };
        match self {
            Self::W2 => vec![job("w2", "Flink", 0), job("w2-in-window", "Flink deduplicating within windows", 0)],
            Self::W3 => vec![job("w3", "Flink", 0), job("w3-sql", "Flink SQL", UNREVISED_HOLD_BACK_SECONDS)],
            Self::W5 => vec![job("w5", "Flink CEP", UNREVISED_HOLD_BACK_SECONDS)],
            Self::W7 => vec![job("w7", "Flink", FLIGHTS_HOLD_BACK_SECONDS)],
            _ => vec![job(self.name(), "Flink", 0)],
        }
    }

    /// The target for corrflow's throughput over each job's.
    pub fn speed_up(self) -> Target {
        Target::AtLeast(match self {
            Self::W1 => 6.0,
            Self::W3 => 5.0,
            Self::Spill => 2.0,
            _ => 4.0,
        })
    }
}
