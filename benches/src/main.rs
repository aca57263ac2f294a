//! Times corrflow beside Apache Flink on generated and real traces.
//!
//! Both engines run as child processes, so the harness links neither. Progress goes to standard
//! error and results to standard output. [`suite`] is the place to start reading.

mod agreement;
mod cache;
mod checkpoints;
mod corrflow;
mod flights;
mod flink;
mod generator;
mod hot_key;
#[cfg(feature = "kafka")]
mod latency;
mod measure;
mod report;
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

/// Times corrflow beside Apache Flink on generated and real traces.
///
/// Traces and build output are kept in $CORRFLOW_CACHE, by default ~/.cache/corrflow. A full run
/// needs 15 GB there, JDK 17, Maven, and Python with pip.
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
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    match cli.command {
        Some(Command::Generate { dir, workload, trace, none_too_late }) => {
            let (events, seed) = (trace.events(workload), trace.seed);
            let lateness = if none_too_late { Lateness::NoneTooLate } else { Lateness::SomeTooLate };
            let trace = Trace::write(workload, Spec { events, seed, lateness, shape: workload.shape() }, &dir)?;
            println!("{}", trace.pipeline().display());
        }
        None => {
            let mut report = Report::default();
            let outcome = suite::run(&cli.suite, &mut report);
            print!("{report}");
            outcome?;
            ensure!(!cli.suite.strict || report.missed == 0, "targets missed: {}", report.missed);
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
