//! `corrflow validate`: checks a pipeline, and on request says what it would do with some input or some state.

mod estimate;

use std::path::PathBuf;

use super::common::{ONE_WORKER, load, load_quietly, print};
use crate::base::error::Result;
use crate::base::text::counted;
use crate::config::Operators;
use crate::plan::Purpose;
use crate::run::replay;
use crate::state::checkpoint;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The pipeline file
    pipeline: PathBuf,
    /// Also replay the files, and estimate each scope's state against its budget
    #[arg(long)]
    sample: bool,
    /// Also say what a run of this pipeline would keep of the state in this folder
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
}

impl Arguments {
    pub fn run(&self, operators: &Operators) -> Result<()> {
        let plan = load(&self.pipeline, Purpose::Validate, operators)?;
        let (sources, scopes) =
            (counted(plan.sources.len() as u64, "source"), counted(plan.scopes.len() as u64, "scope"));
        print(format!("{} is valid: {sources}, {scopes}", plan.name))?;
        let load_for = |purpose| load_quietly(&self.pipeline, purpose, operators);
        if self.sample {
            let plan = load_for(Purpose::Replay)?;
            // State is measured at every tick, so more workers would only wait for one another.
            let options = replay::Options { sample: true, ..replay::Options::on(ONE_WORKER) };
            if let Some(account) = replay::replay(&plan, &options)? {
                print(estimate::describe(&plan, &account.counts, account.span))?;
            }
        }
        self.state.iter().try_for_each(|state| checkpoint::preview(state, &load_for, &plan.name).and_then(print))
    }
}
