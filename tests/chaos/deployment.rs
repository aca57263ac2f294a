//! The processes of one instance of `corrflow run`.

use std::net::TcpListener;
use std::process::Command;

use crate::process::Process;

pub const PEER_GONE: &str = "a peer has gone";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Topology {
    pub processes: usize,
    pub workers: usize,
}

pub struct Deployment {
    /// The leader is the first.
    pub processes: Vec<Process>,
}

impl Deployment {
    /// `command` gives the part that all processes have in common.
    pub fn start(topology: Topology, command: impl Fn() -> Command) -> Self {
        let peers = free_addresses(topology.processes).join(",");
        let start = |number: usize| {
            let mut command = command();
            command.args(["--workers", &topology.workers.to_string()]);
            if topology.processes > 1 {
                command.args(["--peers", &peers, "--process", &number.to_string()]);
            }
            Process::spawn(&mut command)
        };
        Self { processes: (0..topology.processes).map(start).collect() }
    }

    pub fn leader(&mut self) -> &mut Process {
        &mut self.processes[0]
    }

    pub fn has_recovered(&self) -> bool {
        self.processes[0].log().contains(": running;")
    }

    pub fn has_lost_a_process(&mut self) -> bool {
        self.processes.iter_mut().any(|process| process.status().is_some())
    }

    /// All processes but `victim` must notice that it has gone, and exit by themselves.
    pub fn expect_others_to_leave(&mut self, victim: usize) {
        let others = self.processes.iter_mut().enumerate().filter(|(number, _)| *number != victim);
        others.for_each(|(_, process)| process.expect_failure(&[PEER_GONE]));
    }

    /// SIGTERM to the leader must end all processes well.
    pub fn stop(mut self) {
        self.leader().signal("TERM");
        for process in &mut self.processes {
            let status = process.wait();
            assert!(status.success(), "SIGTERM led to {status}");
        }
    }
}

/// Ports below those that the system hands out, where no client's connection can take one before it is used.
fn free_addresses(count: usize) -> Vec<String> {
    let bound = std::iter::repeat_with(|| TcpListener::bind(("127.0.0.1", fastrand::u16(20_000..30_000))));
    let listeners: Vec<_> = bound.take(1000).flatten().take(count).collect();
    listeners.iter().map(|listener| listener.local_addr().unwrap().to_string()).collect()
}
