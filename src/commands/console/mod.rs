//! The web console and the metrics: ways to look at a [`StatusReport`] and at the correlations behind it.
//! Nothing here can change a run, or make it wait.

mod access;
mod archive;
mod changes;
mod client;
mod correlations;
mod filter;
mod history;
mod http;
mod metrics;
mod overview;
mod parameters;
mod query;
mod routes;
mod series;
mod stored;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

pub(crate) use client::fetch_status;

use crate::base::error::{Error, Result};
use crate::base::log::{self, Level, LogEvent, say};
use crate::base::signals;
use crate::cluster::Topology;
use crate::run::health::{Phase, SavedReport, StatusCache, StatusReport};
use access::Access;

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
        let data = || DataSource { cache: Some(StatusCache::enable()), saved: out.map(SavedReport::new).map(Arc::new) };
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
        let saved = SavedReport::new(&self.folder);
        saved.load()?;
        Console::open(self.listen, DataSource { cache: None, saved: Some(Arc::new(saved)) })?.stay()
    }
}

/// Host names are not looked up, so an address that is checked as loopback stays one.
fn address(text: &str) -> Result<SocketAddr, String> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    port.or_else(|_| text.parse())
        .map_err(|_| format!("write a port, or an IP address and a port, such as {DEFAULT_ADDRESS}"))
}

/// What a console shows: a run in this process, an output folder, or both.
#[derive(Clone)]
struct DataSource {
    cache: Option<&'static StatusCache>,
    saved: Option<Arc<SavedReport>>,
}

impl DataSource {
    /// `None` while a run has nothing to say yet.
    fn report(&self) -> Result<Option<StatusReport>> {
        match (self.cache, &self.saved) {
            (Some(cache), _) => Ok(cache.report()),
            (None, Some(saved)) => {
                let saved_at = saved.saved_at();
                saved.load().map(|report| Some(StatusReport { run_id: report.run_id.or(saved_at), ..report }))
            }
            (None, None) => Ok(None),
        }
    }
}

/// A word that says why the run is not taking input and committing it, or `None` if it is.
fn unready(report: &StatusReport) -> Option<&str> {
    match report.phase {
        Phase::Starting => Some("starting"),
        Phase::Stopped => Some("stopped"),
        _ => report.diagnoses.iter().find(|it| it.is_standstill()).map(|it| it.code.as_str()),
    }
}

/// A console that is listening. It serves until the process ends.
pub(crate) struct Console {
    address: SocketAddr,
    data: DataSource,
}

impl Console {
    fn open(address: SocketAddr, data: DataSource) -> Result<Self> {
        let access = Access::new(address, access::token()?.as_deref())?;
        let failed = |cause| Error::Failed(format!("cannot listen on {address}: {cause}; name another with --listen"));
        let listener = TcpListener::bind(address).map_err(failed)?;
        let console = Self { address: listener.local_addr().map_err(failed)?, data: data.clone() };
        http::serve(listener, move |request| routes::answer(request, &access, &data))?;
        console.log("listening", format_args!("The console is at http://{}/", console.address));
        Ok(console)
    }

    /// Keeps a finished replay on show until a signal comes.
    pub fn stay_on_show(&self) -> Result<()> {
        // A replay that had finished before this process started has left its report in the folder.
        if let DataSource { cache: Some(cache), saved: Some(saved) } = &self.data
            && cache.report().is_none()
        {
            let report = saved.load()?;
            cache.publish(|| report);
        }
        self.stay()
    }

    fn stay(&self) -> Result<()> {
        signals::listen()?;
        self.log("serving", format_args!("The console stays at http://{}/ until SIGTERM or Ctrl-C.", self.address));
        while !signals::stop_requested() {
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    fn log(&self, event: &str, message: impl std::fmt::Display) {
        log::write(Level::Info, LogEvent::named(event), message, json!({ "address": self.address.to_string() }));
    }
}
