//! The web console and the metrics: ways to look at a [`StatusReport`](crate::run::health::StatusReport) and at the
//! correlations behind it. Nothing here can change a run, or make it wait.

mod access;
mod archive;
mod arguments;
mod changes;
mod client;
mod correlations;
mod history;
mod http;
mod metrics;
mod query;
mod routes;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

pub(crate) use arguments::{Arguments, ConsoleFlags, DEFAULT_ADDRESS};
pub(crate) use client::fetch_status;

use crate::base::error::{Error, Result};
use crate::base::log::{self, Level, LogEvent};
use crate::base::signals;
use crate::run::health::{self, Phase, StatusCache, StatusReport};
use access::Access;

/// What a console shows: a run in this process, an output folder, or both.
#[derive(Clone)]
struct DataSource {
    cache: Option<&'static StatusCache>,
    folder: Option<PathBuf>,
}

impl DataSource {
    /// `None` while a run has nothing to say yet.
    fn report(&self) -> Result<Option<StatusReport>> {
        match (self.cache, &self.folder) {
            (Some(cache), _) => Ok(cache.report()),
            (None, Some(folder)) => {
                let saved_at = health::saved_at(folder);
                health::load(folder).map(|report| Some(StatusReport { run_id: report.run_id.or(saved_at), ..report }))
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
        let access = Access::for_address(address)?;
        let failed = |cause| Error::Failed(format!("cannot listen on {address}: {cause}; name another with --listen"));
        let listener = TcpListener::bind(address).map_err(failed)?;
        let console = Self { address: listener.local_addr().map_err(failed)?, data: data.clone() };
        http::serve(listener, move |request| routes::answer(request, &access, &data)).map_err(failed)?;
        console.log("listening", format_args!("The console is at http://{}/", console.address));
        Ok(console)
    }

    /// Keeps a finished replay on show until a signal comes.
    pub fn stay_on_show(&self) -> Result<()> {
        // A replay that had finished before this process started has left its report in the folder.
        if let DataSource { cache: Some(cache), folder: Some(folder) } = &self.data
            && cache.report().is_none()
        {
            cache.publish(health::load(folder)?);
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
