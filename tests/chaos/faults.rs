//! The faults. Each returns only with proof that it struck: an exit status, a message, or a process seen stopped.
//!
//! Those that end the run leave the restart to the next, which may so strike during recovery.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use signal_hook::consts::SIGKILL;

use crate::deployment::{PEER_GONE, Topology};
use crate::harness::Harness;

/// The steps of a commit and of a checkpoint, in order, each with the latest pass at which to strike.
pub const STEPS: [(&str, u32); 9] = [
    ("manifest-sent", 6),
    ("manifest-committed", 2),
    ("output-sent", 6),
    ("output-acknowledged", 6),
    ("progress-sent", 10),
    ("output-committed", 6),
    ("before-checkpoint", 2),
    ("after-checkpoint", 2),
    ("pointer-committed", 2),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Kill,
    KillAt(&'static str),
    Freeze,
    FreezePeer,
    RestartBroker,
    Zombie,
    FullDisk,
    Rescale,
    Pause,
    EditTable,
}

impl Fault {
    /// The faults that need no help from the program, and so also work on a release build.
    pub fn from_outside() -> impl Iterator<Item = Self> {
        use Fault::*;
        [Kill, Freeze, FreezePeer, RestartBroker, Zombie, FullDisk, Rescale, Pause, EditTable].into_iter()
    }

    pub fn kinds() -> impl Iterator<Item = Self> {
        Self::from_outside().chain(STEPS.map(|it| Self::KillAt(it.0)))
    }

    pub fn inject(self, harness: &mut Harness) {
        match self {
            Self::Kill => kill(harness),
            Self::KillAt(step) => kill_at(harness, step),
            Self::Freeze => freeze(harness),
            Self::FreezePeer => freeze_peer(harness),
            Self::RestartBroker => restart_broker(harness),
            Self::Zombie => zombie(harness),
            Self::FullDisk => fill_disk(harness),
            Self::Rescale => rescale(harness),
            Self::Pause => pause(harness),
            Self::EditTable => edit_table(harness),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kill => "kill -9 at random",
            Self::KillAt(step) => return write!(f, "kill -9 at {step}"),
            Self::Freeze => "process frozen, then thawed",
            Self::FreezePeer => "one of two processes frozen until the other left",
            Self::RestartBroker => "broker killed and restarted",
            Self::Zombie => "zombie fenced",
            Self::FullDisk => "disk full",
            Self::Rescale => "new number of workers or processes",
            Self::Pause => "producers paused for longer than idle_timeout",
            Self::EditTable => "table edited",
        })
    }
}

/// Moves the moment of a fault. No verdict depends on it.
fn wait_at_random(harness: &mut Harness, most_millis: u64) {
    std::thread::sleep(Duration::from_millis(harness.random.u64(..most_millis)));
}

fn kill(harness: &mut Harness) {
    // A peer that dies before it has joined is waited for, for a minute.
    if harness.random.u32(..3) == 0 && harness.topology.processes == 1 {
        harness.started();
    } else {
        harness.running();
    }
    wait_at_random(harness, 700);
    let mut deployment = harness.deployment.take().unwrap();
    let victim = harness.random.usize(..deployment.processes.len());
    deployment.processes[victim].signal("KILL");
    assert_eq!(deployment.processes[victim].wait().signal(), Some(SIGKILL));
    deployment.expect_others_to_leave(victim);
}

fn kill_at(harness: &mut Harness, step: &str) {
    harness.stop();
    let (_, latest) = STEPS.into_iter().find(|(name, _)| *name == step).unwrap();
    let pass = harness.random.u32(1..=latest);
    let mut deployment = harness.launch(harness.topology, &format!("{step}:{pass}"));
    assert_eq!(deployment.leader().wait().signal(), Some(SIGKILL));
    deployment.expect_others_to_leave(0);
}

fn freeze(harness: &mut Harness) {
    let victim = harness.random.usize(..harness.topology.processes);
    harness.running();
    wait_at_random(harness, 300);
    harness.started().processes[victim].freeze();
    wait_at_random(harness, 800);
    harness.started().processes[victim].signal("CONT");
    // On a starved machine the pause may outlast a peer's patience.
    harness.await_output_despite(&[PEER_GONE]);
}

fn pause(harness: &mut Harness) {
    harness.await_output();
    harness.input.progress().is_paused = true;
    std::thread::sleep(Duration::from_secs(1));
    wait_at_random(harness, 2000);
    harness.input.progress().is_paused = false;
    harness.await_output();
}

/// During a run or a stop, and with or without a kill before the edit has taken effect.
fn edit_table(harness: &mut Harness) {
    harness.await_table();
    let (is_stopped, in_place, pause) =
        (harness.random.u32(..3) == 0, harness.random.bool(), harness.random.u64(..3000));
    if is_stopped {
        harness.stop();
    }
    harness.files.edit_table(in_place, || std::thread::sleep(Duration::from_millis(pause)));
    if !is_stopped && harness.random.bool() {
        kill(harness);
    }
    harness.await_table();
}

/// Puts a deployment of this many processes in place, for one fault.
fn deploy(harness: &mut Harness, processes: usize) {
    if harness.topology.processes != processes {
        harness.stop();
        harness.deployment = Some(harness.launch(Topology { processes, ..harness.topology }, ""));
    }
    harness.running();
}

fn freeze_peer(harness: &mut Harness) {
    deploy(harness, 2);
    wait_at_random(harness, 500);
    let (mut deployment, victim) = (harness.deployment.take().unwrap(), harness.random.usize(..2));
    deployment.processes[victim].freeze();
    deployment.processes[1 - victim].expect_failure(&["has been silent"]);
    deployment.processes[victim].signal("CONT");
    // The broker gives up on a transaction that stays open for a minute.
    deployment.processes[victim].expect_failure(&[PEER_GONE, "fenced"]);
}

fn restart_broker(harness: &mut Harness) {
    harness.await_output();
    wait_at_random(harness, 300);
    harness.broker.restart();
    // A run may ride out the outage, or give up on it for its supervisor to try again.
    harness.await_output_despite(&["Kafka", "corrflow.manifest.chaos", PEER_GONE]);
}

fn zombie(harness: &mut Harness) {
    // Of a frozen cluster, a process might notice the silence of its peer before the fence.
    deploy(harness, 1);
    wait_at_random(harness, 600);
    let mut zombie = harness.deployment.take().unwrap();
    zombie.leader().freeze();
    harness.running();
    wait_at_random(harness, 600);
    zombie.leader().signal("CONT");
    zombie.leader().expect_failure(&["fenced"]);
}

fn fill_disk(harness: &mut Harness) {
    harness.running();
    wait_at_random(harness, 500);
    let mut deployment = harness.deployment.take().unwrap();
    // Every checkpoint has a file larger than this, which is then left half written.
    deployment.leader().limit_files(harness.random.u64(..1000));
    deployment.leader().expect_failure(&["File too large"]);
    deployment.expect_others_to_leave(0);
}

/// After a crash, the new workers must also repeat the ticks of the old ones exactly.
fn rescale(harness: &mut Harness) {
    if harness.random.bool() {
        harness.stop();
    }
    harness.deployment = None;
    let topologies =
        [(1, 1), (1, 2), (1, 3), (1, 4), (2, 1), (2, 2)].map(|(processes, workers)| Topology { processes, workers });
    let others: Vec<_> = topologies.into_iter().filter(|topology| *topology != harness.topology).collect();
    harness.topology = harness.random.choice(others).unwrap();
    harness.await_output();
}
