//! `--listen`, `--log-format` and `corrflow console`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use super::{Console, DataSource};
use crate::base::error::Result;
use crate::base::log;
use crate::base::log::say;
use crate::cluster::Topology;
use crate::run::health::{self, StatusCache};

pub(crate) const DEFAULT_ADDRESS: &str = "127.0.0.1:7380";

#[derive(clap::Args)]
pub(crate) struct ConsoleFlags {
    /// Serve the web console, /metrics, /healthz and /readyz, on 127.0.0.1:7380 unless an address or a port follows.
    /// Off loopback it needs CORRFLOW_CONSOLE_TOKEN. A replay's console stays until Ctrl-C
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, default_missing_value = DEFAULT_ADDRESS, value_parser = address)]
    listen: Option<SocketAddr>,
    /// The form of the messages on standard error
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t = log::Format::Text)]
    log_format: log::Format,
}

impl ConsoleFlags {
    pub fn set_log_format(&self) {
        log::set_format(self.log_format);
    }

    /// `out` is the folder that the run writes to.
    pub fn open(&self, topology: &Topology, out: Option<&Path>) -> Result<Option<Console>> {
        if self.listen.is_some() && !topology.is_leader() {
            say("note: process 0 serves the console for the whole cluster, so this one does not listen");
            return Ok(None);
        }
        let data = || DataSource { cache: Some(StatusCache::enable()), folder: out.map(Path::to_owned) };
        self.listen.map(|address| Console::open(address, data())).transpose()
    }
}

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The --out of a replay or a run
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// An address or a port. Off loopback it needs CORRFLOW_CONSOLE_TOKEN
    #[arg(long, value_name = "ADDRESS", default_value = DEFAULT_ADDRESS, value_parser = address)]
    listen: SocketAddr,
}

impl Arguments {
    pub fn run(&self) -> Result<()> {
        health::load(&self.folder)?;
        Console::open(self.listen, DataSource { cache: None, folder: Some(self.folder.clone()) })?.stay()
    }
}

/// Host names are not looked up, so an address that is checked as loopback stays one.
fn address(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    port.or_else(|_| text.parse())
        .map_err(|_| format!("write a port, or an IP address and a port, such as {DEFAULT_ADDRESS}"))
}
