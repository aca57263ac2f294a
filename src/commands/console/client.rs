//! Asks a running console for its status report.

use std::io::ErrorKind;
use std::net::ToSocketAddrs;
use std::path::Path;
use std::time::{Duration, Instant};

use super::{DEFAULT_ADDRESS, access, http, routes};
use crate::base::error::{Error, Result};
use crate::base::text::printable;
use crate::run::health::StatusReport;

/// How long a run that is starting is waited for.
const LONGEST_START: Duration = Duration::from_secs(10);

/// `target` is a port, an address or a URL, as the user wrote it.
pub(crate) fn fetch_status(target: &Path) -> Result<StatusReport> {
    let text = target.to_string_lossy();
    let place = text.strip_prefix("http://").unwrap_or(&text).trim_end_matches('/');
    let place = place.parse::<u16>().map_or(place.to_owned(), |port| format!("127.0.0.1:{port}"));
    let addresses = place.to_socket_addrs().map(Vec::from_iter).map_err(|cause| {
        Error::Usage(format!("{target:?} is neither a folder nor an address such as {DEFAULT_ADDRESS}: {cause}"))
    })?;
    let (token, began) = (access::token()?, Instant::now());
    let answer = loop {
        let mut answer = Err(ErrorKind::AddrNotAvailable.into());
        for address in &addresses {
            answer = answer.or_else(|_| http::fetch(*address, routes::STATUS, token.as_deref()));
        }
        // A run listens a moment before it has its first report.
        if !matches!(answer, Ok((503, _))) || began.elapsed() > LONGEST_START {
            break answer;
        }
        std::thread::sleep(Duration::from_millis(100));
    };
    match answer {
        Ok((200, body)) => StatusReport::read(&format!("the answer from {place}"), &body),
        Ok((401, _)) => Err(Error::Usage(format!("the console at {place} wants its token; set {}", access::TOKEN))),
        Ok((status, body)) => {
            let body = printable(String::from_utf8_lossy(&body).trim(), 200);
            Err(Error::Failed(format!("{place} answers with status {status}: {body}")))
        }
        Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
            Err(Error::Failed(format!(
                "no console answers at {place} in time; the run may be frozen, or its machine overloaded or out of reach"
            )))
        }
        Err(cause) => Err(Error::Failed(format!(
            "no console answers at {place}: {cause}; start the run with --listen, or name its --out folder"
        ))),
    }
}
