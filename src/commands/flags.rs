//! Groups of flags that several commands take.

use std::path::PathBuf;

use super::console::ConsoleFlags;
use crate::base::error::{Error, Result};
use crate::base::log::warn;
use crate::base::memory::MemoryFlags;
use crate::cluster::Topology;
use crate::state::checkpoint::StateOptions;

const MAX_WORKERS: i64 = 256;
const MAX_DEFAULT_WORKERS: usize = 8;

// The flags that both `run` and `replay` take.
#[derive(clap::Args)]
pub(super) struct RunFlags {
    /// Also keep checkpoints in S3-compatible storage, with the usual AWS_* variables
    #[arg(long, value_name = "s3://BUCKET/PREFIX", requires = "state")]
    state_remote: Option<String>,
    /// Drop this scope's state if the scope has changed or been removed; may be repeated
    #[arg(long, value_name = "SCOPE")]
    reset_scope: Vec<String>,
    #[command(flatten)]
    pub workers: Workers,
    #[command(flatten)]
    memory: MemoryFlags,
    #[command(flatten)]
    pub console: ConsoleFlags,
}

impl RunFlags {
    /// Applies the flags that concern the whole process.
    pub fn apply(&self) -> Result<()> {
        self.memory.apply()?;
        self.console.set_log_format();
        Ok(())
    }

    /// `path` is the state folder. Without one, the run keeps no state.
    pub fn state_options(&self, path: Option<PathBuf>) -> Option<StateOptions> {
        if path.is_none() && !self.reset_scope.is_empty() {
            warn("--reset-scope has no effect without --state");
        }
        Some(StateOptions { path: path?, remote: self.state_remote.clone(), reset_scopes: self.reset_scope.clone() })
    }
}

#[derive(clap::Args)]
pub(super) struct Threads {
    /// The number of worker threads in each process; the results are the same for any number [default: one for each
    /// core, at most 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MAX_WORKERS))]
    workers: Option<u16>,
}

impl Threads {
    /// That of a single process.
    pub fn topology(&self) -> Topology {
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_DEFAULT_WORKERS));
        Topology { threads: self.workers.map_or_else(cores, usize::from), process: 0, peers: Vec::new() }
    }
}

#[derive(clap::Args)]
pub(super) struct Workers {
    #[command(flatten)]
    threads: Threads,
    /// The addresses of all processes of a cluster, in the same order for every process
    #[arg(long, value_name = "HOST:PORT,...", value_delimiter = ',', requires = "process")]
    peers: Vec<String>,
    /// This process's place among the peers, from 0; process 0 writes the output and the state
    #[arg(long, value_name = "I", requires = "peers")]
    process: Option<usize>,
}

impl Workers {
    pub fn topology(&self) -> Result<Topology> {
        let (process, peers) = (self.process.unwrap_or(0), self.peers.clone());
        if process >= peers.len().max(1) {
            let last = peers.len() - 1;
            return Err(Error::Usage(format!("--process {process} is not among the peers; write 0 to {last}")));
        }
        Ok(Topology { process, peers, ..self.threads.topology() })
    }
}

#[derive(clap::Args)]
pub(super) struct PickFlags {
    /// Take only the scopes whose name or id matches this pattern, and those that they read; can be repeated
    #[arg(long = "scope", value_name = "GLOB")]
    pub picks: Vec<glob::Pattern>,
}
