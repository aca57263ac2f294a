//! Notices a dead or frozen peer, and ends the run so that a supervisor can start all processes again.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::{Supervisor, Topology};
use crate::base::error::{Error, Result};
use crate::base::threads::spawn;

const INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_SILENCE: Duration = Duration::from_secs(15);
const ALIVE: u8 = 0;
/// The sender has done its part, and will leave when it hears the same.
const DONE: u8 = 1;

pub(super) struct Heartbeats {
    done: Arc<AtomicBool>,
    watchers: Vec<JoinHandle<Result<()>>>,
}

impl Heartbeats {
    pub fn start(streams: Vec<Option<TcpStream>>, topology: &Topology, supervisor: &Supervisor) -> Result<Self> {
        let done = Arc::new(AtomicBool::new(false));
        let peers = streams.into_iter().enumerate().filter_map(|(peer, stream)| Some((peer, stream?)));
        let watchers = peers.map(|(peer, stream)| {
            let (done, alarm, address) = (Arc::clone(&done), supervisor.alarm(), topology.peers[peer].clone());
            let lost = move |how| {
                Error::Failed(format!("a peer has gone: process {peer} at {address} {how}; start all processes again"))
            };
            let watcher = move || watch(&stream, &done).inspect_err(|how| alarm(lost(*how))).map_err(&lost);
            spawn("heartbeat", watcher)
        });
        Ok(Self { watchers: watchers.collect::<Result<_>>()?, done })
    }

    pub fn finish(self) -> Result<()> {
        self.done.store(true, Ordering::Release);
        self.watchers.iter().for_each(|watcher| watcher.thread().unpark());
        self.watchers.into_iter().try_for_each(|watcher| watcher.join().unwrap_or(Err(Error::Abandoned)))
    }
}

fn watch(mut stream: &TcpStream, done: &AtomicBool) -> Result<(), &'static str> {
    const CLOSED: &str = "has stopped, and its log says why";
    stream
        .set_read_timeout(Some(INTERVAL))
        .and_then(|()| stream.set_write_timeout(Some(INTERVAL)))
        .map_err(|_| CLOSED)?;
    let (mut heard, mut peer_is_done, mut buffer) = (Instant::now(), false, [0; 4096]);
    loop {
        let (is_done, sent) = (done.load(Ordering::Acquire), Instant::now());
        // A failed write shows in the reading, which can also tell whether the peer had said goodbye first.
        let _ = stream.write(&[if is_done { DONE } else { ALIVE }]);
        if is_done && peer_is_done {
            return Ok(());
        }
        match stream.read(&mut buffer) {
            Ok(count @ 1..) => {
                (heard, peer_is_done) = (Instant::now(), peer_is_done || buffer[..count].contains(&DONE))
            }
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) => {}
            Ok(0) | Err(_) => return Err(CLOSED),
        }
        if heard.elapsed() > LONGEST_SILENCE {
            return Err("has been silent for 15 s");
        }
        if !done.load(Ordering::Acquire) {
            std::thread::park_timeout(INTERVAL.saturating_sub(sent.elapsed()));
        }
    }
}
