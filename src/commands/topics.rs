//! `corrflow topics`: shows, creates or fills the Kafka topics of a pipeline.

use std::path::PathBuf;

use super::common::{load, load_quietly, print};
use crate::base::error::{Error, Result};
use crate::config::Operators;
use crate::plan::{Purpose, Stage};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// What to do
    action: Action,
    /// The pipeline file
    pipeline: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Show which topics exist and which would be created
    Plan,
    /// Create the missing topics; existing ones are never altered
    Apply,
    /// Send each source's files to its topic as JSON, unless the topic has records already
    Load,
}

impl Arguments {
    pub fn run(&self, operators: &Operators) -> Result<()> {
        // Loaded as for a run, so that the files of a replay need not be there.
        let plan = load(&self.pipeline, Purpose::Run(Stage::All), operators)?;
        let no_cluster = "the pipeline names no Kafka cluster; add a [kafka] table with `brokers`";
        let settings = plan.kafka.as_ref().ok_or_else(|| Error::Usage(no_cluster.to_owned()))?;
        let broker = crate::io::connect(settings)?;
        print(match self.action {
            Action::Plan => broker.provision(&plan, settings, false)?,
            Action::Apply => broker.provision(&plan, settings, true)?,
            Action::Load => {
                let with_files = load_quietly(&self.pipeline, Purpose::Replay, operators)?;
                broker.load(&plan, &with_files)?
            }
        })
    }
}
