//! Exactly-once output from `corrflow run` on a real broker, under faults that strike while input flows.
//!
//! `make test` injects each kind of fault once, and `make chaos` over 200 faults. `make test-release` runs the release
//! build. `CHAOS_SEED` chooses the input, the order of the faults and their delays. It cannot fix the scheduler, so two
//! runs with one seed still differ.

#![cfg(feature = "kafka")]
// The full disk needs `prlimit`, and the steps of the commit have their switches only in a debug build.
#![cfg(all(target_os = "linux", debug_assertions))]

mod batch;
mod check;
mod deployment;
mod faults;
mod files;
mod harness;
mod input;
mod process;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use faults::{Fault, STEPS};
use harness::Harness;

fn seed() -> u64 {
    std::env::var("CHAOS_SEED").map_or(1, |seed| seed.parse().expect("CHAOS_SEED is a whole number"))
}

fn debug_build() -> PathBuf {
    env!("CARGO_BIN_EXE_corrflow").into()
}

/// Injects all `faults` in a seeded order, checks the output, and gives the counts.
fn inject_and_check(harness: &mut Harness, mut faults: Vec<Fault>) -> String {
    let (started, mut injected) = (Instant::now(), BTreeMap::<_, usize>::new());
    harness.random.shuffle(&mut faults);
    for (number, fault) in (1..).zip(&faults) {
        eprintln!("{:6.1} s  {number}/{}: {fault}", started.elapsed().as_secs_f64(), faults.len());
        fault.inject(harness);
        *injected.entry(*fault).or_default() += 1;
    }
    harness.finish();
    let verdict = check::all(harness);
    let by_java = check::with_java_consumer(harness);

    let mut counts = format!("Seed {}: {} faults in {} s\n", seed(), faults.len(), started.elapsed().as_secs());
    injected.iter().for_each(|(fault, count)| writeln!(counts, "{count:8}  {fault}").unwrap());
    write!(counts, "Records\n{by_java:8}  correlation versions, the same to Kafka's Java consumer\n{verdict}").unwrap();
    assert!(verdict.violations.is_empty(), "{counts}");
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
    let Some(mut harness) = Harness::start(debug_build(), seed()) else { return };
    println!("{}", inject_and_check(&mut harness, Fault::kinds().collect()));
}

#[test]
#[ignore = "takes minutes; `make chaos` runs it"]
fn output_is_exactly_once_through_hundreds_of_faults() {
    let mut harness = Harness::start(debug_build(), seed()).expect("a Kafka broker and logrotate");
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
    std::fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join("chaos.txt"), inject_and_check(&mut harness, faults))
        .unwrap();
}

#[test]
#[ignore = "needs a release build in CHAOS_PROGRAM; `make test-release` runs it"]
fn output_of_a_release_build_is_exactly_once_through_faults_from_outside() {
    let program = std::env::var_os("CHAOS_PROGRAM").expect("CHAOS_PROGRAM names the program to test");
    let Some(mut harness) = Harness::start(std::path::absolute(program).unwrap(), seed()) else { return };
    // This build cannot crash at a chosen step of a commit, so a kill at a random moment stands in for each step.
    let faults = Fault::from_outside().chain(STEPS.map(|_| Fault::Kill)).collect();
    println!("{}", inject_and_check(&mut harness, faults));

    // Nor can it switch transactions off, so the test itself doubles a record to show that the check can fail.
    let topic = "correlation.tumbling";
    let last = harness.broker.read_topic(topic).pop().unwrap();
    harness.broker.produce_keyed(topic, [(last.key.unwrap(), last.value)]);
    assert_finds_doubled_output(&harness);
}

#[test]
fn the_check_fails_without_transactions() {
    let Some(mut harness) = Harness::start(debug_build(), seed()) else { return };
    harness.switches = "no-transactions";
    harness.await_output();
    // The broker has this output and no record that says so. Only a transaction would take it back.
    Fault::KillAt("output-acknowledged").inject(&mut harness);
    harness.finish();
    assert_finds_doubled_output(&harness);
}

fn assert_finds_doubled_output(harness: &Harness) {
    let verdict = check::all(harness);
    assert!(verdict.violations.iter().any(|(kind, _)| *kind == check::DOUBLED), "{verdict}");
}
