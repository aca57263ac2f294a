//! The command line: the list of commands, and the way from arguments to an exit status.
//!
//! Each command is a sibling module with its own arguments and a `run` method. None of them imports this one.

#[cfg(test)]
mod reference;

use std::path::Path;

use clap::{CommandFactory, Parser, Subcommand};

use super::common::print;
use super::{
    bench, console, dlq, explain, feedback, init, recanonicalize, replay, resume, rules, run, scan, schema, status,
    topics, validate,
};
use crate::base::log::complain;
use crate::config::Operators;

/// Finds what happened to the same entity, close together in time, in sources that are late, out of order and repeat
/// themselves.
#[derive(Parser)]
#[command(name = "corrflow", version)]
#[command(after_help = "Examples:
  corrflow init logins.csv
  corrflow replay pipeline.toml --out results
  corrflow explain pipeline.toml --entity ann

Each command has examples under `corrflow COMMAND --help`.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a first pipeline for some sample data
    #[command(after_help = "Examples:
  corrflow init logins.csv
  corrflow init cards.jsonl.gz calls.csv --out payments.toml
  corrflow init export.tsv --time date,time --entity customer")]
    Init(init::Arguments),
    /// Run a pipeline over recorded input, as fast as possible and on the clock recorded in it
    #[command(after_help = "Examples:
  corrflow replay pipeline.toml
  corrflow replay pipeline.toml --out results --state state")]
    Replay(replay::Arguments),
    /// Run a pipeline live, on Kafka topics or on growing files, until SIGTERM or Ctrl-C
    #[command(after_help = "Examples:
  corrflow run pipeline.toml --state state
  corrflow run pipeline.toml --state state --out results")]
    Run(run::Arguments),
    /// Run Sigma rules over files of logs, with no pipeline
    #[command(after_help = "Examples:
  corrflow scan --rules sigma/rules/windows Security.evtx Sysmon.evtx
  corrflow scan --rules sigma/rules --rules ours --min-severity high logs > matches.jsonl
  corrflow scan --rules ssh.yml /var/log/auth.log --save-pipeline live.toml")]
    Scan(scan::Arguments),
    /// Show how a run or a replay is doing, and why results may be missing
    #[command(after_help = "Examples:
  corrflow status results           # an --out folder
  corrflow status 127.0.0.1:7380    # a run or a replay with --listen")]
    Status(status::Arguments),
    /// Open the web console on the output folder of a run or a replay
    #[command(after_help = "Examples:
  corrflow console results
  corrflow console results --listen 8000")]
    Console(console::Arguments),
    /// Ask a live run to resume a scope that its state budget has suspended
    #[command(after_help = "Examples:
  corrflow resume pipeline.toml takeover --state state")]
    Resume(resume::Arguments),
    /// Check a pipeline file and the headers of its files
    #[command(after_help = "Examples:
  corrflow validate pipeline.toml
  corrflow validate pipeline.toml --sample
  corrflow validate pipeline.toml --state state")]
    Validate(validate::Arguments),
    /// Run rule tests, which give events to a pipeline and check its correlations
    #[command(after_help = "Examples:
  corrflow test
  corrflow test pipeline.toml --only late")]
    Test(rules::Arguments),
    /// Say why an entity's correlations were emitted and revised, or why it has none
    #[command(after_help = "Examples:
  corrflow explain pipeline.toml --scope takeover --entity c-17
  corrflow explain pipeline.toml --scope takeover --entity c-17 --at 2026-03-02T09:05:00Z --topics --json")]
    Explain(explain::Arguments),
    /// Measure a pipeline on its files: events a second, CPU, memory and latency
    #[command(after_help = "Examples:
  corrflow bench pipeline.toml
  corrflow bench pipeline.toml --rate 50000 --workers 4")]
    Bench(bench::Arguments),
    /// Show or create the Kafka topics of a pipeline, or load its files into them
    #[command(after_help = "Examples:
  corrflow topics plan pipeline.toml
  corrflow topics apply pipeline.toml
  corrflow topics load pipeline.toml")]
    Topics(topics::Arguments),
    /// See the records that were set aside, or feed them in again
    #[command(subcommand)]
    #[command(after_help = "Examples:
  corrflow dlq list --out results
  corrflow dlq replay pipeline.toml --out results")]
    Dlq(dlq::Command),
    /// Rebuild the canonical events from the raw ones, and report which have changed
    #[command(after_help = "Examples:
  corrflow recanonicalize pipeline.toml
  corrflow recanonicalize pipeline.toml --out after --against before")]
    Recanonicalize(recanonicalize::Arguments),
    /// Report that a consumer acted on an insight, or how that turned out
    #[command(after_help = "Examples:
  corrflow feedback pipeline.toml acted --insight 0a41c6f2d9e84b7fa3d05e1c88b2f647 --version 2 --consumer case-manager")]
    Feedback(feedback::Arguments),
    /// Print the JSON Schema of the pipeline file, of rule tests or of an output
    #[command(after_help = "Examples:
  corrflow schema pipeline > pipeline.schema.json
  corrflow schema correlation")]
    Schema(schema::Arguments),
    /// Print the script that lets a shell complete corrflow's commands and options
    #[command(after_help = "Examples:
  corrflow completions bash > ~/.local/share/bash-completion/completions/corrflow
  corrflow completions fish > ~/.config/fish/completions/corrflow.fish")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the command that the process's arguments name, and returns its exit status.
pub(crate) fn main(operators: &Operators) -> u8 {
    // Each file of a glob stays open. If the limit cannot be raised, opening one says so.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let outcome = match Arguments::parse().command {
        Command::Init(arguments) => arguments.run(operators),
        Command::Replay(arguments) => arguments.run(operators),
        Command::Run(arguments) => arguments.run(operators),
        Command::Scan(arguments) => arguments.run(operators),
        Command::Status(arguments) => arguments.run(),
        Command::Console(arguments) => arguments.run(),
        Command::Resume(arguments) => arguments.run(operators),
        Command::Validate(arguments) => arguments.run(operators),
        Command::Test(arguments) => arguments.run(operators),
        Command::Explain(arguments) => arguments.run(operators),
        Command::Bench(arguments) => arguments.run(operators),
        Command::Topics(arguments) => arguments.run(operators),
        Command::Dlq(arguments) => arguments.run(operators),
        Command::Recanonicalize(arguments) => arguments.run(operators),
        Command::Feedback(arguments) => arguments.run(operators),
        Command::Schema(arguments) => arguments.run(),
        Command::Completions { shell } => print(completions(shell)),
    };
    let Err(error) = outcome else { return 0 };
    complain(&error);
    error.exit_status()
}

fn completions(shell: clap_complete::Shell) -> String {
    // A program that adds its own operators has its own name.
    let called = std::env::args_os().next().unwrap_or_default();
    let name = Path::new(&called).file_name().and_then(|name| name.to_str()).filter(|name| !name.contains(' '));
    // The generator panics at a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), name.unwrap_or("corrflow"), &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

#[cfg(test)]
mod tests {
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
