//! Whose folder it is: refusals, inspection, zombies and hand-overs.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, slice, thread};

use corrflow_connectors::state::{Database, Lease, StateError, StateFolder};
use tempfile::tempdir;

use crate::support::*;

const _: () = {
    const fn send<T: Send>() {}
    const fn share<T: Send + Sync>() {}
    send::<Database>();
    share::<(StateFolder, Lease, StateError)>();
};

#[track_caller]
fn assert_refused(folder: &Path, path: &Path, pipeline: &str, kind: &str, message: &str) {
    let before = (entries(folder), files(folder));
    let error = StateFolder::open(path, pipeline, kind, None).unwrap_err();
    assert!(error.is_refusal() && error.to_string().contains(message), "{error}");
    assert!((entries(folder), files(folder)) == before);
}

#[test]
fn what_is_not_ours_is_refused_untouched() {
    let dir = tempdir().unwrap();
    let (path, identity) = (dir.path(), dir.path().join("corrflow-state.json"));
    advance(&mut open(path).load(None).unwrap(), 1);
    assert_refused(path, path, "trains", "run", r#"pipeline "flights", not "trains""#);
    assert_refused(path, path, "flights", "replay", r#"a "run", not of a "replay""#);
    assert_refused(path, &identity, "flights", "run", "it is a file");
    fs::write(&identity, r#"{"format": 2, "owner": []}"#).unwrap();
    assert_refused(path, path, "flights", "run", "state format 2");
    fs::write(&identity, "{").unwrap();
    assert_refused(path, path, "flights", "run", "cannot be read");
    fs::remove_file(&identity).unwrap();
    assert_refused(path, path, "flights", "run", "and no corrflow-state.json");
}

#[test]
fn a_new_volume_counts_as_empty() {
    let dir = tempdir().unwrap();
    fs::create_dir(dir.path().join("lost+found")).unwrap();
    assert!(StateFolder::inspect(dir.path(), "flights").unwrap().is_none());
    assert_eq!(open(dir.path()).checkpoints().unwrap(), []);
}

#[test]
fn of_pipelines_that_start_at_once_one_gets_the_folder() {
    let dir = tempdir().unwrap();
    let path = &dir.path().join("new");
    let outcomes = thread::scope(|scope| {
        let starts = ["a", "b", "c", "d"].map(|name| scope.spawn(move || StateFolder::open(path, name, "run", None)));
        starts.map(|start| start.join().unwrap())
    });
    assert_eq!(outcomes.iter().filter(|outcome| outcome.is_ok()).count(), 1);
    assert!(outcomes.iter().flat_map(|outcome| outcome.as_ref().err()).all(StateError::is_refusal), "{outcomes:?}");
}

#[test]
fn inspection_writes_nothing() {
    let dir = tempdir().unwrap();
    let path = &dir.path().join("deep/state");
    assert!(StateFolder::inspect(path, "flights").unwrap().is_none());
    assert!(entries(dir.path()).is_empty());

    let id = advance(&mut open(path).load(None).unwrap(), 1);
    let before = files(path);
    assert!(StateFolder::inspect(path, "trains").unwrap_err().is_refusal());
    let state = StateFolder::inspect(path, "flights").unwrap().unwrap();
    assert_eq!((state.kind(), state.path()), ("run", path.as_path()));
    assert_eq!(state.checkpoints().unwrap(), slice::from_ref(&id));
    assert_eq!(state.header(&id).unwrap(), b"header 1");
    for outcome in [state.load(Some(&id)).map(drop), state.prune(&[]), state.take_over().map(drop)] {
        assert!(matches!(outcome, Err(StateError::ReadOnly { .. })));
    }
    assert!(files(path) == before);
}

#[test]
fn a_zombie_harms_nothing_of_its_successor() {
    let dir = tempdir().unwrap();
    // The order of loading counts, not that of opening.
    let (successor, zombie, idle) = (open(dir.path()), open(dir.path()), open(dir.path()));
    let mut old = zombie.load(None).unwrap();
    let first = advance(&mut old, 1);
    let mut new = successor.load(Some(&first)).unwrap();
    let second = advance(&mut new, 2);
    assert_ne!(advance(&mut old, 2), second);

    zombie.prune(&[]).unwrap();
    idle.prune(&[]).unwrap();
    assert_eq!(successor.checkpoints().unwrap(), slice::from_ref(&second));
    assert!(content(&successor.load(Some(&second)).unwrap()) == content(&new));

    let third = advance(&mut new, 3);
    successor.prune(slice::from_ref(&third)).unwrap();
    advance(&mut old, 3);
    drop((old, zombie));
    successor.prune(slice::from_ref(&third)).unwrap();
    assert_eq!(successor.checkpoints().unwrap(), [third]);
    assert_eq!(entries(&dir.path().join("runs")).len(), 1);
}

#[test]
fn a_successor_gets_the_folder_once_the_holder_has_left() {
    let dir = tempdir().unwrap();
    let lease = open(dir.path()).take_over().unwrap();
    assert!(!lease.is_revoked());
    let has_left = AtomicBool::new(false);
    thread::scope(|scope| {
        let successor = scope.spawn(|| {
            let lease = open(dir.path()).take_over().unwrap();
            (has_left.load(Ordering::SeqCst), lease.is_revoked())
        });
        while !lease.is_revoked() && !successor.is_finished() {
            thread::yield_now();
        }
        has_left.store(true, Ordering::SeqCst);
        drop(lease);
        assert_eq!(successor.join().unwrap(), (true, false));
    });
}
