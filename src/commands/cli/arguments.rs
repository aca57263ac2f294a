//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::base::error::{Error, Result};
use crate::base::text::warn;
use crate::cluster::Layout;
use crate::plan::{Plan, Stage};
use crate::state::checkpoint::StateOptions;

const MAX_WORKERS: i64 = 256;
const MOST_DEFAULT_WORKERS: usize = 8;

/// Finds what happened to the same entity, close together in time, in sources that are late, out of order and repeat
/// themselves.
#[derive(Parser)]
#[command(name = "corrflow", version)]
#[command(after_help = "Examples:
  corrflow init logins.csv
  corrflow replay pipeline.toml --out results
  corrflow explain pipeline.toml --entity ann

Each command has examples under `corrflow COMMAND --help`.")]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Write a first pipeline for some sample data
    #[command(after_help = "Examples:
  corrflow init logins.csv
  corrflow init cards.jsonl.gz calls.csv --out payments.toml
  corrflow init export.tsv --time date,time --entity customer")]
    Init(crate::commands::init::Arguments),
    /// Read files on the clock recorded in them, as fast as possible
    #[command(after_help = "Examples:
  corrflow replay pipeline.toml
  corrflow replay pipeline.toml --out results --state state")]
    Replay(Replay),
    /// Run live, on Kafka topics or on files that grow, until SIGTERM
    #[command(after_help = "Examples:
  corrflow run pipeline.toml --state state
  corrflow run pipeline.toml --state state --out results")]
    Run(Run),
    /// Say how a run or a replay is doing, and what keeps its results from coming
    Status(crate::commands::console::Status),
    /// Open the web console on the output folder of a run or a replay
    Console(crate::commands::console::Open),
    /// Have a live run take up a scope that its state budget has suspended
    #[command(after_help = "Examples:
  corrflow resume pipeline.toml takeover --state state")]
    Resume(Resume),
    /// Check a pipeline file and the headers of its files
    #[command(after_help = "Examples:
  corrflow validate pipeline.toml
  corrflow validate pipeline.toml --sample
  corrflow validate pipeline.toml --state state")]
    Validate(Validate),
    /// Run rule tests: events in, expected correlations out, with no broker
    #[command(after_help = "Examples:
  corrflow test
  corrflow test pipeline.toml --only late")]
    Test(crate::commands::rules::Arguments),
    /// Say why an entity's correlations were emitted and revised, or why it has none
    #[command(after_help = "Examples:
  corrflow explain pipeline.toml --scope takeover --entity c-17
  corrflow explain pipeline.toml --scope takeover --entity c-17 --at 2026-03-02T09:05:00Z --topics --json")]
    Explain(crate::commands::explain::Arguments),
    /// Measure a pipeline on its files: events a second, CPU, memory and latency
    #[command(after_help = "Examples:
  corrflow bench pipeline.toml
  corrflow bench pipeline.toml --rate 50000 --workers 4")]
    Bench(crate::commands::bench::Arguments),
    /// Show or create the Kafka topics of a pipeline, or load its files into them
    #[command(after_help = "Examples:
  corrflow topics plan pipeline.toml
  corrflow topics apply pipeline.toml
  corrflow topics load pipeline.toml")]
    Topics(Topics),
    /// See the records that were set aside, or feed them in again
    #[command(subcommand)]
    #[command(after_help = "Examples:
  corrflow dlq list --out results
  corrflow dlq replay pipeline.toml --out results")]
    Dlq(crate::commands::dlq::Command),
    /// Rebuild the canonical events from the raw ones, and report what moved
    #[command(after_help = "Examples:
  corrflow recanonicalize pipeline.toml
  corrflow recanonicalize pipeline.toml --out after --against before")]
    Recanonicalize(crate::commands::recanonicalize::Arguments),
    /// Report that a consumer acted on an insight, or how that turned out
    #[command(after_help = "Examples:
  corrflow feedback pipeline.toml acted --insight 0a41c6f2d9e84b7fa3d05e1c88b2f647 --version 2 --consumer case-manager")]
    Feedback(crate::commands::feedback::Arguments),
    /// Print the JSON Schema of the pipeline file, of rule tests or of an output
    #[command(after_help = "Examples:
  corrflow schema pipeline > pipeline.schema.json
  corrflow schema correlation")]
    Schema(crate::commands::schema::Arguments),
    /// Print the script that lets a shell complete corrflow's commands and options
    #[command(after_help = "Examples:
  corrflow completions bash > ~/.local/share/bash-completion/completions/corrflow
  corrflow completions fish > ~/.config/fish/completions/corrflow.fish")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub(super) struct Replay {
    /// The pipeline file
    pub pipeline: PathBuf,
    /// Write correlations, dlq records and a summary to this new or empty folder [default: correlations go to standard
    /// output]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Replace an earlier run's output in DIR
    #[arg(long, requires = "out")]
    pub overwrite: bool,
    /// Take all records in one tick, so that nothing is late
    #[arg(long)]
    pub batch: bool,
    /// Write only the final results whose windows end after this time, and apply no budget
    #[arg(long, value_name = "TIME", conflicts_with = "state")]
    pub from: Option<String>,
    /// The same for those that start before this time
    #[arg(long, value_name = "TIME", conflicts_with = "state")]
    pub to: Option<String>,
    /// Read what each source's topic still holds, in place of its files
    #[arg(long, conflicts_with_all = ["state", "peers"])]
    pub topics: bool,
    /// Exit with status 1 if any record goes to a dlq output
    #[arg(long)]
    pub strict: bool,
    /// Keep checkpoints in this folder, so that the same command resumes
    #[arg(long, value_name = "DIR", requires = "out")]
    pub state: Option<PathBuf>,
    #[command(flatten)]
    pub keeping: Keeping,
    #[command(flatten)]
    pub workers: Workers,
    #[command(flatten)]
    pub memory: crate::base::memory::Limiting,
    #[command(flatten)]
    pub watching: crate::commands::console::Watching,
}

#[derive(Args)]
pub(super) struct Run {
    /// The pipeline file
    pub pipeline: PathBuf,
    /// Write to this folder [default: the topics of the pipeline's Kafka cluster; with none, a preview on standard output]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Which part of the pipeline this deployment runs
    #[arg(long, value_enum, default_value_t = Stage::All)]
    pub stage: Stage,
    /// Go on when input is gone before it was read, and record the gap in the audit output
    #[arg(long)]
    pub accept_gaps: bool,
    /// Meet any lag with backpressure alone, as the input is being filled on purpose
    #[arg(long)]
    pub backfill: bool,
    /// Exit with status 1, once stopped, if any record has gone to a dlq output
    #[arg(long)]
    pub strict: bool,
    /// Keep checkpoints in this folder [default: .corrflow-state inside --out; for Kafka, corrflow-state/NAME]
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
    #[command(flatten)]
    pub keeping: Keeping,
    #[command(flatten)]
    pub workers: Workers,
    #[command(flatten)]
    pub memory: crate::base::memory::Limiting,
    #[command(flatten)]
    pub watching: crate::commands::console::Watching,
}

impl Run {
    /// `None` for a preview.
    pub fn state_folder(&self, plan: &Plan) -> Option<PathBuf> {
        let beside_output = self.out.as_ref().map(|out| out.join(".corrflow-state"));
        let for_kafka = plan.kafka.as_ref().map(|_| plan.state_folder(self.stage));
        self.state.clone().or(beside_output).or(for_kafka)
    }
}

#[derive(Args)]
pub(super) struct Resume {
    /// The pipeline file
    pub pipeline: PathBuf,
    /// The scope
    pub scope: String,
    /// The run's state folder, which is .corrflow-state inside its --out unless it was named
    #[arg(long, value_name = "DIR")]
    pub state: PathBuf,
}

#[derive(Args)]
pub(super) struct Keeping {
    /// Also keep checkpoints in S3-compatible storage, with the usual AWS_* variables
    #[arg(long, value_name = "s3://BUCKET/PREFIX", requires = "state")]
    state_remote: Option<String>,
    /// Drop this scope's state if the scope has changed or been removed; may be repeated
    #[arg(long, value_name = "SCOPE")]
    reset_scope: Vec<String>,
}

impl Keeping {
    pub fn options(&self, path: Option<PathBuf>) -> Option<StateOptions> {
        if path.is_none() && !self.reset_scope.is_empty() {
            warn("--reset-scope has no effect without --state");
        }
        path.map(|path| StateOptions {
            path,
            remote: self.state_remote.clone(),
            reset_scopes: self.reset_scope.clone(),
        })
    }
}

#[derive(Args)]
pub(crate) struct Workers {
    /// Worker threads in each process; the results are the same for any number [default: one for each core, at most 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_WORKERS))]
    workers: Option<u16>,
    /// The addresses of all processes of a cluster, in the same order for each
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', requires = "process")]
    peers: Vec<String>,
    /// This process's place among the peers, from 0; process 0 writes the output and the state
    #[arg(long, value_name = "I", requires = "peers")]
    process: Option<usize>,
}

impl Workers {
    pub fn layout(&self) -> Result<Layout> {
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_DEFAULT_WORKERS));
        let (process, peers) = (self.process.unwrap_or(0), self.peers.clone());
        if process >= peers.len().max(1) {
            return Err(Error::Usage(format!(
                "--process {process} is not among the peers; write 0 to {}",
                peers.len() - 1
            )));
        }
        Ok(Layout { threads: self.workers.map_or_else(cores, usize::from), process, peers })
    }
}

#[derive(Args)]
pub(super) struct Validate {
    /// The pipeline file
    pub pipeline: PathBuf,
    /// Also replay the files, and estimate each scope's state against its budget
    #[arg(long)]
    pub sample: bool,
    /// Also say what a run of this pipeline would keep of the state in this folder
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Topics {
    pub action: TopicAction,
    /// The pipeline file
    pub pipeline: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum TopicAction {
    /// Show which topics exist and which would be created
    Plan,
    /// Create the missing topics; existing ones are never altered
    Apply,
    /// Send each source's files to its topic as JSON, unless that has been written to
    Load,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_has_examples_that_parse() {
        let mut commands = vec![Arguments::command()];
        while let Some(command) = commands.pop() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<_> = help.lines().filter(|line| line.starts_with("  corrflow ")).collect();
            assert!(!examples.is_empty(), "`{}` has no example", command.get_name());
            for example in examples {
                let words = example.split_whitespace().take_while(|word| !["|", ">", "<", "#"].contains(word));
                assert!(Arguments::try_parse_from(words).is_ok(), "{example}");
            }
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
