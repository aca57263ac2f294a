//! `corrflow replay`: runs a pipeline over recorded input, on the clock recorded in it.

use std::path::PathBuf;
use std::sync::Arc;

use super::common::{account_for, load_with};
use super::flags::{PickFlags, RunFlags};
use crate::base::error::{Error, Result};
use crate::config::{Loader, Operators};
use crate::plan::Purpose;
use crate::run::replay;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The pipeline file
    pipeline: PathBuf,
    /// Write correlations, dlq records and a summary to this new or empty folder [default: correlations go to standard
    /// output]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace an earlier run's output in the --out folder
    #[arg(long, requires = "out")]
    overwrite: bool,
    /// Take all records in one tick, so that nothing is late
    #[arg(long)]
    batch: bool,
    /// Write only the final results whose windows end after this time, and ignore state budgets
    #[arg(long, value_name = "TIME", conflicts_with = "state")]
    from: Option<String>,
    /// Write only the final results whose windows start before this time, and ignore state budgets
    #[arg(long, value_name = "TIME", conflicts_with = "state")]
    to: Option<String>,
    /// Read what each source's topic still holds, in place of its files
    #[arg(long, conflicts_with_all = ["state", "peers"])]
    topics: bool,
    /// Exit with status 1 if any record goes to a dlq output
    #[arg(long)]
    strict: bool,
    /// Keep checkpoints in this folder, so that the same command resumes
    #[arg(long, value_name = "DIR", requires = "out")]
    state: Option<PathBuf>,
    #[command(flatten)]
    scopes: PickFlags,
    #[command(flatten)]
    flags: RunFlags,
}

impl Arguments {
    pub fn run(&self, operators: &Operators) -> Result<()> {
        self.flags.apply()?;
        let purpose = if self.topics { Purpose::ReplayTopics } else { Purpose::Replay };
        let loader = Loader { picks: &self.scopes.picks, ..Loader::new(&self.pipeline, purpose, operators) };
        let (topology, plan) = (self.flags.workers.topology()?, load_with(loader)?);
        let options = replay::Options {
            out: self.out.as_deref(),
            overwrite: self.overwrite,
            batch: self.batch,
            range: crate::run::TimeRange::new(self.from.as_deref(), self.to.as_deref())?.map(Arc::new),
            state: self.flags.state_options(self.state.clone()),
            ..replay::Options::on(&topology)
        };
        let console = self.flags.console.open(&topology, options.out)?;
        let outcome = account_for(&plan, &topology, self.strict, || replay::replay(&plan, &options));
        if matches!(outcome, Ok(()) | Err(Error::Incomplete(_))) {
            console.iter().try_for_each(|console| console.stay_on_show())?;
        }
        outcome
    }
}
