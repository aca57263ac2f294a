//! A writer in another process is killed, or runs out of room. That process is this test program, run again.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{self, Child, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use corrflow_connectors::state::{StateError, StateFolder};
use tempfile::tempdir;

use crate::support::*;

const FOLDER_VARIABLE: &str = "CORRFLOW_TEST_WRITER_FOLDER";
const SAVED: &str = "saved checkpoint ";
const CLEAN_FAILURE: i32 = 42;

/// What checkpoint `number` holds: the last three segments, which grow with their number.
fn expected(number: u64) -> Content {
    (number.saturating_sub(2).max(1)..=number).map(segment).collect()
}

fn segment(number: u64) -> (Vec<u8>, Vec<u8>) {
    (number.to_be_bytes().to_vec(), noise(number, 5000 * number.min(100) as usize))
}

fn write_until_stopped(path: &Path) -> Result<(), StateError> {
    let state = StateFolder::open(path, "flights", "run", None)?;
    let _lease = state.take_over()?;
    let mut keep = state.checkpoints()?;
    let mut database = state.load(keep.first())?;
    for number in keep.first().map_or(1, |id| id.number() + 1).. {
        let (key, value) = segment(number);
        database.put(&key, &value)?;
        database.delete(&number.saturating_sub(3).to_be_bytes())?;
        keep.insert(0, database.checkpoint(number, &key)?);
        println!("{SAVED}{number}");
        keep.truncate(2);
        state.prune(&keep)?;
    }
    Ok(())
}

/// In the process that [`start_writer`] started, never returns.
fn become_writer_if_asked() {
    if let Some(path) = env::var_os(FOLDER_VARIABLE) {
        eprintln!("{}", write_until_stopped(path.as_ref()).unwrap_err());
        process::exit(CLEAN_FAILURE);
    }
}

/// Starts a writer whose files cannot outgrow `limit`, and gives the numbers that it reports as saved.
fn start_writer(path: &Path, limit: &str) -> (Child, impl Iterator<Item = u64> + use<>) {
    let mut child = Command::new("sh")
        .args(["-c", r#"trap '' XFSZ; ulimit -f "$0"; exec "$@""#, limit])
        .arg(env::current_exe().unwrap())
        .args(["--exact", "crashes::a_kill_at_any_point_loses_no_checkpoint", "--nocapture"])
        .env(FOLDER_VARIABLE, path)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    (child, lines.filter_map(|line| line.unwrap().split_once(SAVED)?.1.parse().ok()))
}

#[track_caller]
fn assert_whole(path: &Path, saved: u64) {
    let state = open(path);
    let ids = state.checkpoints().unwrap();
    assert!(ids.first().map_or(0, |id| id.number()) >= saved, "{saved} was saved, but there are {ids:?}");
    for id in ids {
        assert_eq!(state.header(&id).unwrap(), id.number().to_be_bytes());
        assert!(content(&state.load(Some(&id)).unwrap()) == expected(id.number()), "checkpoint {id}");
    }
}

#[test]
fn a_kill_at_any_point_loses_no_checkpoint() {
    become_writer_if_asked();
    let dir = tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(2);
    let mut saved = 0;
    for round in 1..=24 {
        let (mut writer, mut reports) = start_writer(dir.path(), "unlimited");
        for _ in 0..random.u8(..3) {
            saved = reports.next().expect("the writer goes on until it is killed");
        }
        thread::sleep(Duration::from_micros(random.u64(..40_000)));
        writer.kill().unwrap();
        writer.wait().unwrap();
        saved = reports.last().unwrap_or(saved);
        // Checking sweeps the folder too, so most rounds leave that to the next writer.
        if round % 3 == 0 {
            assert!(saved == 0 || entries(&dir.path().join("runs")).len() <= 1, "working copies pile up");
            assert_whole(dir.path(), saved);
        }
    }
}

#[test]
fn running_out_of_room_is_an_error_and_loses_no_checkpoint() {
    let dir = tempdir().unwrap();
    let mut saved = 0;
    // These stop the writer at its identity file, while it opens RocksDB, in a flush, and while it restores.
    for limit in ["0", "1", "60", "0", "1", "100"] {
        let (writer, reports) = start_writer(dir.path(), limit);
        saved = reports.last().unwrap_or(saved);
        let output = writer.wait_with_output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(CLEAN_FAILURE) && message.contains("space"), "{output:?}");
        if saved > 0 {
            assert_whole(dir.path(), saved);
        }
    }
    assert!(saved > 0);
}
