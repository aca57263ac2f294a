//! A peer between the topics of a stage.

use std::fmt;

use anyhow::Result;

use super::stage::{PATIENCE, Stage};
use crate::peers::{Jvm, Peers, Tuning};

/// Ample, as memory is not what is compared here.
const HEAP_MIB: u32 = 4096;
/// Records and watermarks wait for no full buffer.
const FLINK_FOR_LATENCY: &[&str] =
    &["-Dflink.execution.buffer-timeout.interval=5ms", "-Dflink.pipeline.auto-watermark-interval=10ms"];
/// A checkpoint then writes only what has changed, and no longer all the state.
const FLINK_CHANGELOG: &str = "-Dflink.state.changelog.enabled=true";

/// An engine, and how often it commits.
#[derive(Clone, Copy)]
pub enum Contender {
    Flink { interval_ms: u32, has_changelog: bool },
    Streams { interval_ms: u32 },
}

/// What it is tuned for.
#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    Throughput,
    Latency,
}

impl Contender {
    /// Starts its JVM, and no job yet.
    pub fn start(self, aim: Aim, stage: &Stage, peers: &Peers) -> Result<Jvm> {
        let mut tuning = Tuning::with_heap(HEAP_MIB);
        if aim == Aim::Latency {
            tuning.collector = "G1";
            tuning.options.push("-XX:MaxGCPauseMillis=50".to_owned());
            tuning.options.extend(FLINK_FOR_LATENCY.iter().map(ToString::to_string));
        }
        let (engine, interval_ms) = match self {
            Self::Flink { interval_ms, has_changelog } => {
                tuning.options.extend(has_changelog.then(|| FLINK_CHANGELOG.to_owned()));
                ("flink", interval_ms)
            }
            Self::Streams { interval_ms } => ("streams", interval_ms),
        };
        let arguments = [engine, stage.workload.name(), stage.broker.address(), &interval_ms.to_string()];
        peers.start(&self.to_string(), &tuning, &arguments)
    }
}

/// Starts a job at the beginning of the input, under a name that none has had.
pub fn start_job(jvm: &mut Jvm, name: &str) -> Result<()> {
    jvm.ask(name, PATIENCE).map(drop)
}

/// Ends the job, and keeps the JVM.
pub fn stop_job(jvm: &mut Jvm) -> Result<()> {
    jvm.ask("stop", PATIENCE).map(drop)
}

impl fmt::Display for Contender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flink { interval_ms, has_changelog: false } => write!(f, "Flink at {interval_ms} ms"),
            Self::Flink { interval_ms, has_changelog: true } => write!(f, "Flink with changelog at {interval_ms} ms"),
            Self::Streams { interval_ms } => write!(f, "Kafka Streams at {interval_ms} ms"),
        }
    }
}
