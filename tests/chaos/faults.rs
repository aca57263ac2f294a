//! The faults. Each returns only with proof that it struck: an exit status, a message, or a process seen stopped.
//!
//! Those that end the run leave the restart to the next, which may so strike during recovery.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use signal_hook::consts::SIGKILL;

use crate::deployment::{PEER_GONE, Shape};
use crate::rig::Rig;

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
    pub fn kinds() -> impl Iterator<Item = Self> {
        use Fault::*;
        [Kill, Freeze, FreezePeer, RestartBroker, Zombie, FullDisk, Rescale, Pause, EditTable]
            .into_iter()
            .chain(STEPS.map(|it| KillAt(it.0)))
    }

    pub fn strike(self, rig: &mut Rig) {
        match self {
            Self::Kill => kill(rig),
            Self::KillAt(step) => kill_at(rig, step),
            Self::Freeze => freeze(rig),
            Self::FreezePeer => freeze_peer(rig),
            Self::RestartBroker => restart_broker(rig),
            Self::Zombie => zombie(rig),
            Self::FullDisk => fill_disk(rig),
            Self::Rescale => rescale(rig),
            Self::Pause => pause(rig),
            Self::EditTable => edit_table(rig),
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
fn linger(rig: &mut Rig, most_millis: u64) {
    std::thread::sleep(Duration::from_millis(rig.random.u64(..most_millis)));
}

fn kill(rig: &mut Rig) {
    // A peer that dies before it has joined is waited for, for a minute.
    if rig.random.u32(..3) == 0 && rig.shape.processes == 1 {
        rig.started();
    } else {
        rig.running();
    }
    linger(rig, 700);
    let mut deployment = rig.deployment.take().unwrap();
    let victim = rig.random.usize(..deployment.processes.len());
    deployment.processes[victim].signal("KILL");
    assert_eq!(deployment.processes[victim].wait().signal(), Some(SIGKILL));
    deployment.expect_others_to_leave(victim);
}

fn kill_at(rig: &mut Rig, step: &str) {
    rig.stop();
    let (_, latest) = STEPS.into_iter().find(|(name, _)| *name == step).unwrap();
    let pass = rig.random.u32(1..=latest);
    let mut deployment = rig.launch(rig.shape, &format!("{step}:{pass}"));
    assert_eq!(deployment.leader().wait().signal(), Some(SIGKILL));
    deployment.expect_others_to_leave(0);
}

fn freeze(rig: &mut Rig) {
    let victim = rig.random.usize(..rig.shape.processes);
    rig.running();
    linger(rig, 300);
    rig.started().processes[victim].freeze();
    linger(rig, 800);
    rig.started().processes[victim].signal("CONT");
    // On a starved machine the pause may outlast a peer's patience.
    rig.await_output_despite(&[PEER_GONE]);
}

fn pause(rig: &mut Rig) {
    rig.await_output();
    rig.input.headway().is_paused = true;
    std::thread::sleep(Duration::from_secs(1));
    linger(rig, 2000);
    rig.input.headway().is_paused = false;
    rig.await_output();
}

/// During a run or a stop, and with or without a kill before the edit has taken effect.
fn edit_table(rig: &mut Rig) {
    rig.await_table();
    let (is_stopped, in_place, pause) = (rig.random.u32(..3) == 0, rig.random.bool(), rig.random.u64(..3000));
    if is_stopped {
        rig.stop();
    }
    rig.files.edit_table(in_place, || std::thread::sleep(Duration::from_millis(pause)));
    if !is_stopped && rig.random.bool() {
        kill(rig);
    }
    rig.await_table();
}

/// Puts a deployment of this many processes in place, for one fault.
fn deploy(rig: &mut Rig, processes: usize) {
    if rig.shape.processes != processes {
        rig.stop();
        rig.deployment = Some(rig.launch(Shape { processes, ..rig.shape }, ""));
    }
    rig.running();
}

fn freeze_peer(rig: &mut Rig) {
    deploy(rig, 2);
    linger(rig, 500);
    let (mut deployment, victim) = (rig.deployment.take().unwrap(), rig.random.usize(..2));
    deployment.processes[victim].freeze();
    deployment.processes[1 - victim].expect_failure(&["has been silent"]);
    deployment.processes[victim].signal("CONT");
    // The broker gives up on a transaction that stays open for a minute.
    deployment.processes[victim].expect_failure(&[PEER_GONE, "fenced"]);
}

fn restart_broker(rig: &mut Rig) {
    rig.await_output();
    linger(rig, 300);
    rig.broker.restart();
    // A run may ride out the outage, or give up on it for its supervisor to try again.
    rig.await_output_despite(&["Kafka", "corrflow.manifest.chaos", PEER_GONE]);
}

fn zombie(rig: &mut Rig) {
    // Of a frozen cluster, a process might notice the silence of its peer before the fence.
    deploy(rig, 1);
    linger(rig, 600);
    let mut zombie = rig.deployment.take().unwrap();
    zombie.leader().freeze();
    rig.running();
    linger(rig, 600);
    zombie.leader().signal("CONT");
    zombie.leader().expect_failure(&["fenced"]);
}

fn fill_disk(rig: &mut Rig) {
    rig.running();
    linger(rig, 500);
    let mut deployment = rig.deployment.take().unwrap();
    // Every checkpoint has a file larger than this, which is then left half written.
    deployment.leader().limit_files(rig.random.u64(..1000));
    deployment.leader().expect_failure(&["File too large"]);
    deployment.expect_others_to_leave(0);
}

/// After a crash, the new workers must also repeat the ticks of the old ones exactly.
fn rescale(rig: &mut Rig) {
    if rig.random.bool() {
        rig.stop();
    }
    rig.deployment = None;
    let shapes =
        [(1, 1), (1, 2), (1, 3), (1, 4), (2, 1), (2, 2)].map(|(processes, workers)| Shape { processes, workers });
    let others: Vec<_> = shapes.into_iter().filter(|shape| *shape != rig.shape).collect();
    rig.shape = rig.random.choice(others).unwrap();
    rig.await_output();
}
