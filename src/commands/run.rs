//! `corrflow run`: runs a pipeline live, on Kafka topics or on growing files, until it is stopped.

use std::path::PathBuf;

use super::common::{account_for, load};
use super::flags::RunFlags;
use crate::base::error::Result;
use crate::base::memory;
use crate::config::Operators;
use crate::plan::{Plan, Purpose, Stage};
use crate::run::live;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The pipeline file
    pipeline: PathBuf,
    /// Write to this folder [default: the topics of the pipeline's Kafka cluster; with none, a preview on standard
    /// output]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Which part of the pipeline this deployment runs
    #[arg(long, value_enum, default_value_t = Stage::All)]
    stage: Stage,
    /// Continue when input was deleted before it was read, and record the gap in the audit output
    #[arg(long)]
    accept_gaps: bool,
    /// Take no overload step beyond backpressure, because the backlog is intended
    #[arg(long)]
    backfill: bool,
    /// Exit with status 1, once stopped, if any record has gone to a dlq output
    #[arg(long)]
    strict: bool,
    /// Keep checkpoints in this folder [default: .corrflow-state inside --out; for Kafka, corrflow-state/NAME]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(flatten)]
    flags: RunFlags,
}

impl Arguments {
    pub fn run(&self, operators: &Operators) -> Result<()> {
        self.flags.apply()?;
        let topology = self.flags.workers.topology()?;
        let plan = load(&self.pipeline, Purpose::Run(self.stage), operators)?;
        let options = live::Options {
            out: self.out.as_deref(),
            state: self.flags.state_options(self.state_folder(&plan)),
            stage: self.stage,
            accept_gaps: self.accept_gaps,
            rebuilds: false,
            backfill: self.backfill,
            topology: &topology,
        };
        self.flags.console.open(&topology, options.out)?;
        memory::keep_between_ticks();
        account_for(&plan, &topology, self.strict, || live::run(&plan, &options))
    }

    /// `None` for a preview on standard output, which keeps no state.
    fn state_folder(&self, plan: &Plan) -> Option<PathBuf> {
        let beside_output = self.out.as_ref().map(|out| out.join(".corrflow-state"));
        let for_kafka = plan.kafka.as_ref().map(|_| plan.state_folder(self.stage));
        self.state.clone().or(beside_output).or(for_kafka)
    }
}
