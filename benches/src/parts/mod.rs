//! The parts of the benchmark that read files, and what all parts share.

pub mod checkpoints;
pub mod console;
pub mod decode;
pub mod hot_key;
pub mod library;
pub mod pools;
pub mod scaling;
pub mod sigma;
pub mod spill;
pub mod versus;

use std::path::Path;

use anyhow::Result;

use crate::cache::Cache;
use crate::corrflow::Corrflow;
use crate::generator::Spec;
use crate::measure::Cost;
use crate::report::Report;
use crate::rounds::Rounds;
use crate::trace::{Trace, TraceOptions};
use crate::workload::Workload;

/// The engine under test, and how it is measured.
pub struct Bench<'a> {
    pub corrflow: Corrflow,
    pub cache: &'a Cache,
    pub traces: TraceOptions,
    pub rounds: u32,
    pub report: &'a mut Report,
}

impl Bench<'_> {
    /// The trace on which a workload is usually timed.
    pub fn usual_trace(&self, workload: Workload) -> Result<Trace> {
        self.trace(workload, self.traces.spec(workload))
    }

    /// Any other.
    pub fn trace(&self, workload: Workload, spec: Spec) -> Result<Trace> {
        Trace::cached(workload, spec, self.cache)
    }

    /// Times one plain replay of a trace.
    pub fn time(&self, trace: &Trace) -> Result<Cost> {
        self.time_variant(trace, &trace.pipeline())
    }

    /// The same with another pipeline.
    pub fn time_variant(&self, trace: &Trace, pipeline: &Path) -> Result<Cost> {
        self.corrflow.time_once(pipeline, trace.events, &[], self.cache)
    }

    /// Reports the figures of both sides of rounds over one trace.
    pub fn both_figures(&mut self, [first, second]: [&str; 2], trace: &Trace, rounds: &Rounds) {
        self.report.figures(first, trace.events, &rounds.first);
        self.report.figures(second, trace.events, &rounds.second);
    }
}
