//! The workers of a run: their threads, the steps that they take together, and the cluster of processes that they form.
//!
//! timely's own start-up trusts whoever connects, and never notices a frozen peer. So the connections are made and
//! authenticated here, two to each peer: one is handed to timely, and the other carries heartbeats.

mod connect;
mod handshake;
mod heartbeat;
mod supervisor;
mod worker_group;

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, Ordering};

use timely::CommunicationConfig;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{AllocatorBuilder, Hooks};

use crate::base::error::{Error, Result};
use handshake::Credentials;
use heartbeat::Heartbeats;
pub(crate) use supervisor::Supervisor;
pub(crate) use worker_group::{Channel, WorkerGroup};

const SECRET: &str = "CORRFLOW_CLUSTER_SECRET";
const SHORTEST_SECRET: usize = 16;

static LINK_IS_LOST: AtomicBool = AtomicBool::new(false);

/// The workers of this process, among those of the run.
#[derive(Clone, Debug)]
pub(crate) struct Topology {
    pub threads: usize,
    pub process: usize,
    /// Every process's address, this one's too. Empty for a run in one process.
    pub peers: Vec<String>,
}

impl Topology {
    pub fn workers(&self) -> usize {
        self.threads * self.peers.len().max(1)
    }

    pub fn is_leader(&self) -> bool {
        self.process == 0
    }

    pub fn hosts(&self, worker: usize) -> bool {
        worker / self.threads == self.process
    }
}

/// This process's place in a cluster, if there is one.
pub(crate) struct Membership(Option<Heartbeats>);

impl Membership {
    /// Waits for all peers. `job` sums up what they must agree on besides their build.
    pub fn join(topology: &Topology, job: &str, supervisor: &Supervisor) -> Result<(Self, Vec<AllocatorBuilder>)> {
        if topology.peers.len() <= 1 {
            let config = match topology.threads {
                1 => CommunicationConfig::Thread,
                threads => CommunicationConfig::Process(threads),
            };
            return Ok((Self(None), config.try_build().map_err(Error::Failed)?.0));
        }
        let addresses = topology.peers.iter().map(|peer| resolve(peer)).collect::<Result<Vec<_>>>()?;
        let credentials = Credentials::new(topology, job, &secret(&addresses)?)?;
        let (data, heartbeat_streams): (Vec<_>, Vec<_>) =
            connect::all(topology, &addresses, credentials)?.into_iter().map(Option::unzip).unzip();
        let heartbeats = Heartbeats::start(heartbeat_streams, topology, supervisor)?;
        silence_network_panics();
        let hooks = Hooks::default();
        let local = ProcessBuilder::new_typed_vector(topology.threads, hooks.refill.clone(), hooks.spill.clone());
        let (builders, threads) =
            initialize_networking_from_sockets(local, data, topology.process, topology.threads, hooks)
                .map_err(|cause| Error::Failed(format!("cannot start the cluster's network threads: {cause}")))?;
        // Dropping them would join them, and they end only with the process.
        std::mem::forget(threads);
        Ok((Self(Some(heartbeats)), builders.into_iter().map(AllocatorBuilder::Tcp).collect()))
    }

    /// Says that this process has done its part, and waits until all have.
    pub fn leave(self) -> Result<()> {
        self.0.map_or(Ok(()), Heartbeats::finish)
    }
}

fn resolve(peer: &str) -> Result<SocketAddr> {
    let found = peer.to_socket_addrs().map(|mut addresses| addresses.next());
    found.ok().flatten().ok_or_else(|| Error::Usage(format!("--peers: {peer:?} is not an address; write HOST:PORT")))
}

fn secret(addresses: &[SocketAddr]) -> Result<Vec<u8>> {
    let secret = std::env::var_os(SECRET).unwrap_or_default().into_encoded_bytes();
    match addresses.iter().find(|address| !address.ip().is_loopback()) {
        Some(address) if secret.len() < SHORTEST_SECRET => Err(Error::Usage(format!(
            "--peers: {address} is not on loopback, so the processes must prove a shared secret; set {SECRET} to the same \
             {SHORTEST_SECRET} or more random characters for each"
        ))),
        _ => Ok(secret),
    }
}

/// timely panics when a connection closes. That is no defect, and is reported as a lost peer.
fn silence_network_panics() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let is_network = |name: &str| name.starts_with("timely:send") || name.starts_with("timely:recv");
        if std::thread::current().name().is_some_and(is_network) {
            LINK_IS_LOST.store(true, Ordering::Release);
        }
        if !LINK_IS_LOST.load(Ordering::Acquire) {
            report(panic);
        }
    }));
}

/// The cause of a worker's panic, if it is a connection that has closed.
pub(crate) fn lost_link() -> Option<Error> {
    let message = "a peer has gone; see its log for the cause, then start all processes again";
    LINK_IS_LOST.load(Ordering::Acquire).then(|| Error::failed(message))
}
