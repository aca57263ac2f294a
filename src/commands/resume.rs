//! `corrflow resume`: asks a live run to restart a scope that its state budget has suspended.

use std::path::PathBuf;

use super::common::{load_quietly, print};
use crate::base::error::Result;
use crate::config::Operators;
use crate::plan::{Purpose, Stage};
use crate::run::live;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The pipeline file
    pipeline: PathBuf,
    /// The name of the suspended scope
    scope: String,
    /// The run's state folder, which is .corrflow-state inside its --out unless it was given --state
    #[arg(long, value_name = "DIR")]
    state: PathBuf,
}

impl Arguments {
    pub fn run(&self, operators: &Operators) -> Result<()> {
        let plan = load_quietly(&self.pipeline, Purpose::Run(Stage::All), operators)?;
        print(live::ask_to_resume(&plan, &self.state, &self.scope)?)
    }
}
