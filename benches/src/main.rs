//! Times corrflow beside Apache Flink and Kafka Streams on generated and real traces.
//!
//! All engines run as child processes, so the harness links none. Progress goes to standard
//! error and results to standard output. [`suite`] is the place to start reading.

mod agreement;
mod background;
mod cache;
mod corrflow;
mod flights;
mod flink;
mod generator;
#[cfg(feature = "kafka")]
mod kafka;
mod launcher;
mod measure;
mod parts;
mod peers;
mod plot;
mod report;
mod rounds;
mod suite;
mod trace;
mod workload;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};

use crate::generator::{Lateness, Spec};
use crate::report::Report;
use crate::trace::{Trace, TraceOptions};
use crate::workload::Workload;

/// Times corrflow beside Apache Flink and Kafka Streams on generated and real traces.
///
/// Traces and build output are kept in $CORRFLOW_CACHE, by default ~/.cache/corrflow. A full run
/// needs 25 GB there, Linux, JDK 17, Maven, and Python with pip.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    suite: suite::Options,
}

#[derive(Subcommand)]
enum Command {
    /// Write a trace and a workload's pipeline, and time nothing.
    ///
    /// For state beyond memory: `generate --workload spill --none-too-late --dir DIR`, then
    /// `corrflow replay DIR/spill.toml --memory 128MiB`. Each event adds 107 logical bytes to the state.
    Generate {
        /// The folder to write to.
        #[arg(long)]
        dir: PathBuf,

        /// The workload.
        #[arg(long, default_value = "w1")]
        workload: Workload,

        #[command(flatten)]
        trace: TraceOptions,

        /// Write the variant for the agreement check, in which no event is too late.
        #[arg(long)]
        none_too_late: bool,
    },

    /// Print a plot of the checks in some results against their targets, as SVG.
    Plot {
        /// Files that --json wrote.
        #[arg(required = true)]
        results: Vec<PathBuf>,

        /// Leave out the checks whose names hold this text.
        #[arg(long, value_name = "TEXT")]
        without: Vec<String>,
    },

    #[command(hide = true)]
    Launch(launcher::Launch),

    #[command(hide = true)]
    Decode { files: Vec<PathBuf> },
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    match cli.command {
        Some(Command::Generate { dir, workload, trace, none_too_late }) => {
            let lateness = if none_too_late { Lateness::NoneTooLate } else { Lateness::SomeTooLate };
            let trace = Trace::write(workload, Spec { lateness, ..trace.spec(workload) }, &dir)?;
            println!("{}", trace.pipeline().display());
        }
        Some(Command::Plot { results, without }) => {
            let mut checks = Vec::new();
            for file in results {
                checks.extend(Report::load(&file)?.checks);
            }
            checks.retain(|check| !without.iter().any(|text| check.label.contains(text)));
            print!("{}", plot::svg(&checks));
        }
        Some(Command::Launch(launch)) => launch.run()?,
        Some(Command::Decode { files }) => println!("{}", parts::decode::count(&files)?),
        None => {
            let mut report = Report::default();
            let outcome = suite::run(&cli.suite, &mut report);
            print!("{report}");
            outcome?;
            ensure!(!cli.suite.strict || report.missed() == 0, "targets missed: {}", report.missed());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_flags_are_consistent() {
        super::Cli::command().debug_assert();
    }
}
