//! `corrflow recanonicalize`: a new generation of canonical events from the raw ones, and what moved.
//!
//! On Kafka the rebuild is the generation's `run --stage ingest`, ended once it has caught up. On files it is a replay
//! without scopes. Either way the aliases are read before any event.

mod buckets;
mod changes;
mod compare;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use corrflow_dataflows::Duration;

use crate::base::error::{Error, Result};
use crate::base::log::{say, warn};
use crate::base::signals;
use crate::cluster::Topology;
use crate::commands::common::{account_for, load};
use crate::commands::flags::Workers;
use crate::config::Operators;
use crate::io::read_back::OutputLocation;
use crate::io::sinks::Folder;
use crate::plan::{Content, Plan, Purpose, Stage, Start, generation_suffix};
use crate::run::{live, replay};
use crate::state::checkpoint::StateOptions;
use compare::Generation;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The pipeline file, with the new rules
    pipeline: PathBuf,
    /// Read the sources' files and write to this new or empty folder [default: write the Kafka topics of the
    /// pipeline's `generation`]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace an earlier or unfinished rebuild in --out
    #[arg(long, requires = "out")]
    overwrite: bool,
    /// Compare with the rebuild in this folder
    #[arg(long, value_name = "DIR", requires = "out")]
    against: Option<PathBuf>,
    /// Compare with this generation [default: the one before]
    #[arg(long, value_name = "N", conflicts_with = "out")]
    against_generation: Option<u32>,
    /// Keep checkpoints in this folder [default: that of the generation's `run --stage ingest`]
    #[arg(long, value_name = "DIR", conflicts_with = "out")]
    state: Option<PathBuf>,
    /// Continue when input was deleted before it was read, and record the gap in the audit output
    #[arg(long, conflicts_with = "out")]
    accept_gaps: bool,
    /// Print each event that has changed as a line of JSON; the summary then goes to standard error
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    workers: Workers,
}

impl Arguments {
    pub fn run(&self, operators: &Operators) -> Result<()> {
        let purpose = if self.out.is_some() { Purpose::Rebuild } else { Purpose::Run(Stage::Ingest) };
        let (topology, mut plan) = (self.workers.topology()?, load(&self.pipeline, purpose, operators)?);
        for source in Arc::get_mut(&mut plan).into_iter().flat_map(|plan| &mut plan.sources) {
            if source.start == Start::Latest {
                source.start = Start::Earliest;
            }
            // A replay takes records without an arrival in its first tick, which puts the aliases before every event.
            if matches!(source.content, Content::Aliases(..)) && self.out.is_some() {
                (source.arrival, source.max_future) = (Some(Vec::new()), Duration::MAX);
            }
        }
        match &self.out {
            Some(out) => self.on_files(&plan, &topology, out),
            None => self.on_kafka(&plan, &topology),
        }
    }

    fn on_files(&self, plan: &Arc<Plan>, topology: &Topology, out: &Path) -> Result<()> {
        if outputs(plan).is_empty() {
            return Err(Error::Usage("no source has entities; give one `entities` or `identifiers`".to_owned()));
        }
        let old = self.against.as_deref().map(|against| earlier_rebuild(against, out)).transpose()?;
        let options = replay::Options { out: Some(out), overwrite: self.overwrite, ..replay::Options::on(topology) };
        account_for(plan, topology, false, || replay::replay(plan, &options))?;
        let Some(old) = old.filter(|_| topology.is_leader()) else { return Ok(()) };
        let new = Generation { location: OutputLocation::folder(out)?, outputs: outputs(plan) };
        compare::print_changes(plan, &old, &new, self.json)
    }

    fn on_kafka(&self, plan: &Arc<Plan>, topology: &Topology) -> Result<()> {
        let (location, generation) = (OutputLocation::topics(plan)?, plan.generation());
        let against = self.against_generation.unwrap_or(generation - 1);
        if outputs(plan).is_empty() {
            return Err(Error::Usage("no source has a canonical topic; give one `canonical`".to_owned()));
        } else if generation == 1 {
            let message = "a rebuild needs topics of its own; add generation = 2 to the [kafka] table";
            return Err(Error::Usage(message.to_owned()));
        } else if !(1..generation).contains(&against) {
            let last = generation - 1;
            return Err(Error::Usage(format!("--against-generation must be an earlier one, from 1 to {last}")));
        }
        let path = self.state.clone().unwrap_or_else(|| plan.state_folder(Stage::Ingest));
        let state = Some(StateOptions { path, remote: None, reset_scopes: Vec::new() });
        let (stage, accept_gaps) = (Stage::Ingest, self.accept_gaps);
        let options = live::Options { out: None, state, stage, accept_gaps, rebuilds: true, backfill: true, topology };
        account_for(plan, topology, false, || live::run(plan, &options))?;
        if signals::stop_requested() {
            return Err(Error::failed("stopped at a checkpoint before the end; the same command resumes"));
        } else if !topology.is_leader() {
            return Ok(());
        }
        signals::end_at_once();
        say(format_args!("Generation {generation} has caught up; `corrflow run --stage ingest` goes on from here."));
        let (own, other) = (generation_suffix(generation), generation_suffix(against));
        let older = outputs(plan).into_iter().map(|name| name.strip_suffix(&own).unwrap_or(&name).to_owned() + &other);
        let old = Generation { location: OutputLocation::topics(plan)?, outputs: older.collect() };
        compare::print_changes(plan, &old, &Generation { location, outputs: outputs(plan) }, self.json)
    }
}

fn outputs(plan: &Plan) -> Vec<String> {
    plan.sources.iter().filter_map(|source| Some(source.canonical.as_ref()?.topic.clone())).collect()
}

fn earlier_rebuild(folder: &Path, out: &Path) -> Result<Generation> {
    let location = OutputLocation::folder(folder)?;
    if folder.canonicalize().ok() == out.canonicalize().ok() {
        return Err(Error::Usage("--against and --out are the same folder; name a new --out".to_owned()));
    } else if !Folder::has_summary(folder) {
        return Err(Error::Usage(format!("{folder:?} holds no finished rebuild; make one with the earlier pipeline")));
    }
    let entries =
        std::fs::read_dir(folder).map_err(|cause| Error::Failed(format!("cannot list {folder:?}: {cause}")))?;
    let names = entries.flatten().filter_map(|it| Some(it.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned()));
    let mut outputs: Vec<_> = names.filter(|name| name.starts_with("canonical.")).collect();
    outputs.sort();
    if outputs.is_empty() {
        warn(format_args!("{folder:?} holds no canonical events; is it the --out of `corrflow recanonicalize`?"));
    }
    Ok(Generation { location, outputs })
}
