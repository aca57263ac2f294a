//! Exactly-once output from `corrflow run` on a real broker, under faults that strike while input flows.
//!
//! `cargo test` runs each kind of fault once, and `make chaos` runs over 200. `CHAOS_SEED` chooses the input, the order
//! of the faults and their delays. It cannot fix the scheduler, so two runs with one seed still differ.

#![cfg(feature = "kafka")]
// The full disk needs `prlimit`, and the steps of the commit have their switches only in a debug build.
#![cfg(all(target_os = "linux", debug_assertions))]

mod batch;
mod check;
mod deployment;
mod faults;
mod files;
mod input;
mod process;
mod rig;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;
use std::time::Instant;

use faults::{Fault, STEPS};
use rig::Rig;

fn seed() -> u64 {
    std::env::var("CHAOS_SEED").map_or(1, |seed| seed.parse().expect("CHAOS_SEED is a whole number"))
}

/// Strikes with all `faults` in a seeded order, checks the output, and gives the counts.
fn survive(mut rig: Rig, mut faults: Vec<Fault>) -> String {
    let (started, mut struck) = (Instant::now(), BTreeMap::<_, usize>::new());
    rig.random.shuffle(&mut faults);
    for (number, fault) in (1..).zip(&faults) {
        eprintln!("{:6.1} s  {number}/{}: {fault}", started.elapsed().as_secs_f64(), faults.len());
        fault.strike(&mut rig);
        *struck.entry(*fault).or_default() += 1;
    }
    rig.finish();
    let verdict = check::all(&rig);
    let by_java = check::with_java_consumer(&rig);

    let mut counts = format!("Seed {}: {} faults in {} s\n", seed(), faults.len(), started.elapsed().as_secs());
    struck.iter().for_each(|(fault, count)| writeln!(counts, "{count:8}  {fault}").unwrap());
    write!(counts, "Records\n{by_java:8}  correlation versions, the same to Kafka's Java consumer\n{verdict}").unwrap();
    assert!(verdict.breaches.is_empty(), "{counts}");
    // Without these the input would have been too tame to prove anything.
    for seen in [
        "duplicates dropped",
        "in dlq.ingest",
        "in dlq.late",
        "in dlq.resolution",
        "finals equal to batch",
        "rotations",
    ] {
        assert!(verdict.counts[seen] > 0, "there were no records {seen}\n{counts}");
    }
    counts
}

#[test]
fn output_is_exactly_once_through_every_kind_of_fault() {
    let Some(rig) = Rig::start(seed()) else { return };
    println!("{}", survive(rig, Fault::kinds().collect()));
}

#[test]
#[ignore = "takes minutes; `make chaos` runs it"]
fn output_is_exactly_once_through_hundreds_of_faults() {
    let rig = Rig::start(seed()).expect("a Kafka broker");
    let times = |fault| match fault {
        Fault::Kill => 46,
        Fault::KillAt(_) => 80usize.div_ceil(STEPS.len()),
        Fault::Freeze | Fault::Zombie | Fault::Rescale => 18,
        Fault::FullDisk | Fault::Pause | Fault::EditTable => 14,
        // Each of these takes a quarter of a minute.
        Fault::FreezePeer | Fault::RestartBroker => 3,
    };
    let faults: Vec<_> = Fault::kinds().flat_map(|fault| std::iter::repeat_n(fault, times(fault))).collect();
    assert!(faults.len() >= 200);
    // The Makefile prints this after the test harness has had its say.
    std::fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join("chaos.txt"), survive(rig, faults)).unwrap();
}

#[test]
fn the_check_fails_without_transactions() {
    let Some(mut rig) = Rig::start(seed()) else { return };
    rig.switches = "no-transactions";
    rig.await_output();
    // The broker has this output and no record that says so. Only a transaction would take it back.
    Fault::KillAt("output-acknowledged").strike(&mut rig);
    rig.finish();
    let verdict = check::all(&rig);
    assert!(verdict.breaches.iter().any(|(kind, _)| *kind == check::DOUBLED), "{verdict}");
}
