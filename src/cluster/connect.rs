//! Makes the connections: each process calls those with lower numbers and answers the others, in any order of starting.
//! The port closes once all are there.

use std::collections::HashMap;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use super::Layout;
use super::handshake::{Identity, Line, Refusal};
use crate::base::error::{Error, Result};

const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(20);
/// More callers than this at once are turned away; a peer calls again.
const MOST_HANDSHAKES: usize = 64;

type Answered = Result<((usize, Line), TcpStream)>;

/// For each other process, its data and heartbeat connections.
pub(super) fn all(
    layout: &Layout,
    addresses: &[SocketAddr],
    identity: Identity,
) -> Result<Vec<Option<(TcpStream, TcpStream)>>> {
    let own = addresses[layout.process];
    let listener = TcpListener::bind(own).and_then(|listener| listener.set_nonblocking(true).map(|()| listener));
    let listener = listener.map_err(|cause| {
        Error::Failed(format!(
            "cannot listen on {own}: {cause}; it must be this host's, and free; check --peers and --process"
        ))
    })?;
    let others = (0..addresses.len()).filter(|peer| *peer != layout.process);
    let wanted: Vec<_> = others.flat_map(|peer| [(peer, Line::Data), (peer, Line::Heartbeat)]).collect();
    let (identity, (answers, answered), deadline) = (Arc::new(identity), channel(), Instant::now() + PATIENCE);
    let mut streams = HashMap::new();
    while let Some(&(peer, line)) = wanted.iter().find(|wanted| !streams.contains_key(*wanted)) {
        if Instant::now() > deadline {
            let (address, seconds) = (addresses[peer], PATIENCE.as_secs());
            return Err(Error::Failed(format!(
                "process {peer} at {address} did not join in {seconds} s; check that it runs"
            )));
        }
        std::iter::from_fn(|| listener.accept().ok())
            .take(MOST_HANDSHAKES)
            .for_each(|(it, _)| answer(it, &identity, &answers));
        if peer < layout.process
            && let Ok(stream) = TcpStream::connect_timeout(&addresses[peer], Duration::from_secs(2))
        {
            match identity.call(&stream, peer, line) {
                Ok(()) => drop(streams.insert((peer, line), stream)),
                Err(Refusal::Mismatch(error)) => return Err(error),
                Err(Refusal::Stray) => {}
            }
        }
        // A peer that has started again replaces its earlier connections.
        streams.extend(answered.recv_timeout(PAUSE).ok().transpose()?);
    }
    streams.values().try_for_each(|stream| stream.set_read_timeout(None)).map_err(Error::failed)?;
    let mut pair = |peer| streams.remove(&(peer, Line::Data)).zip(streams.remove(&(peer, Line::Heartbeat)));
    Ok((0..addresses.len()).map(&mut pair).collect())
}

/// Each caller gets a thread, so that one that says nothing holds up no other.
fn answer(stream: TcpStream, identity: &Arc<Identity>, answers: &Sender<Answered>) {
    if Arc::strong_count(identity) > MOST_HANDSHAKES {
        return;
    }
    let (identity, answers) = (Arc::clone(identity), answers.clone());
    let _ = std::thread::Builder::new().spawn(move || match identity.answer(&stream) {
        Ok(caller) => drop(answers.send(Ok((caller, stream)))),
        Err(Refusal::Mismatch(error)) => drop(answers.send(Err(error))),
        Err(Refusal::Stray) => {}
    });
}
