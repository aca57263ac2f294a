//! Makes the connections: each process calls those with lower numbers and answers the others, in any order of starting.
//! The port closes once all are there.

use std::collections::HashMap;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use super::Topology;
use super::handshake::{Credentials, HandshakeError, Link};
use crate::base::error::{Error, Result};
use crate::base::threads::spawn;

const TIMEOUT: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(20);
/// More callers than this at once are turned away; a peer calls again.
const MOST_HANDSHAKES: usize = 64;

type Answered = Result<((usize, Link), TcpStream)>;

/// For each other process, its data and heartbeat connections.
pub(super) fn all(
    topology: &Topology,
    addresses: &[SocketAddr],
    credentials: Credentials,
) -> Result<Vec<Option<(TcpStream, TcpStream)>>> {
    let own = addresses[topology.process];
    let listener = TcpListener::bind(own).and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
    let listener = listener.map_err(|cause| {
        Error::Failed(format!(
            "cannot listen on {own}: {cause}; it must be this host's, and free; check --peers and --process"
        ))
    })?;
    let others = (0..addresses.len()).filter(|peer| *peer != topology.process);
    let wanted: Vec<_> = others.flat_map(|peer| [(peer, Link::Data), (peer, Link::Heartbeat)]).collect();
    let (credentials, (answers, answered), deadline) = (Arc::new(credentials), channel(), Instant::now() + TIMEOUT);
    let mut streams = HashMap::new();
    while let Some(&(peer, link)) = wanted.iter().find(|wanted| !streams.contains_key(*wanted)) {
        if Instant::now() > deadline {
            let (address, seconds) = (addresses[peer], TIMEOUT.as_secs());
            return Err(Error::Failed(format!(
                "process {peer} at {address} did not join in {seconds} s; check that it runs"
            )));
        }
        std::iter::from_fn(|| listener.accept().ok())
            .take(MOST_HANDSHAKES)
            .for_each(|(it, _)| answer(it, &credentials, &answers));
        if peer < topology.process
            && let Ok(stream) = TcpStream::connect_timeout(&addresses[peer], Duration::from_secs(2))
        {
            match credentials.call(&stream, peer, link) {
                Ok(()) => drop(streams.insert((peer, link), stream)),
                Err(HandshakeError::Mismatch(error)) => return Err(error),
                Err(HandshakeError::Stray) => {}
            }
        }
        // A peer that has started again replaces its earlier connections.
        streams.extend(answered.recv_timeout(PAUSE).ok().transpose()?);
    }
    streams.values().try_for_each(|stream| stream.set_read_timeout(None)).map_err(Error::failed)?;
    let mut pair = |peer| streams.remove(&(peer, Link::Data)).zip(streams.remove(&(peer, Link::Heartbeat)));
    Ok((0..addresses.len()).map(&mut pair).collect())
}

/// Each caller gets a thread, so that one that says nothing holds up no other.
fn answer(stream: TcpStream, credentials: &Arc<Credentials>, answers: &Sender<Answered>) {
    if Arc::strong_count(credentials) > MOST_HANDSHAKES {
        return;
    }
    let (credentials, answers) = (Arc::clone(credentials), answers.clone());
    let _ = spawn("handshake", move || match credentials.answer(&stream) {
        Ok(caller) => drop(answers.send(Ok((caller, stream)))),
        Err(HandshakeError::Mismatch(error)) => drop(answers.send(Err(error))),
        Err(HandshakeError::Stray) => {}
    });
}
