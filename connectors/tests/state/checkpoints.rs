//! What goes into a checkpoint comes out again, or its damage is reported.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::slice;

use corrflow_connectors::state::{CheckpointId, StateError};
use tempfile::tempdir;

use crate::support::*;

#[test]
fn checkpoints_agree_with_a_map_under_random_changes_and_restarts() {
    let dir = tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let mut saved: Vec<(CheckpointId, Content)> = Vec::new();
    for _ in 0..4 {
        let state = open(dir.path());
        let start = random.choice(&saved).cloned();
        let mut database = state.load(start.as_ref().map(|(id, _)| id)).unwrap();
        let mut model = start.map(|(_, model)| model).unwrap_or_default();
        for _ in 0..5 {
            for _ in 0..60 {
                let key: Vec<u8> = (0..random.usize(..4)).map(|_| [0, 1, 254, 255][random.usize(..4)]).collect();
                match random.u8(..10) {
                    0 => {
                        database.delete_prefix(&key).unwrap();
                        model.retain(|other, _| !other.starts_with(&key));
                    }
                    1 => {
                        database.delete(&key).unwrap();
                        model.remove(&key);
                    }
                    _ => {
                        let value = noise(random.u64(..), [0, 20, 5000][random.usize(..3)]);
                        database.put(&key, &value).unwrap();
                        model.insert(key, value);
                    }
                }
            }
            assert!(content(&database) == model);
            // Numbers that repeat or go back overwrite nothing, and do not decide which is the newest.
            saved.push((database.checkpoint(random.u64(..3), b"").unwrap(), model.clone()));
        }
        database.put(b"after the last checkpoint", b"").unwrap();
    }
    let state = open(dir.path());
    assert_eq!(state.checkpoints().unwrap(), saved.iter().rev().map(|(id, _)| id.clone()).collect::<Vec<_>>());
    for (id, model) in &saved {
        assert!(content(&state.load(Some(id)).unwrap()) == *model, "checkpoint {id}");
    }
}

#[test]
fn an_id_is_serialized_as_its_name() {
    let dir = tempdir().unwrap();
    let id = open(dir.path()).load(None).unwrap().checkpoint(u64::MAX, b"").unwrap();
    assert_eq!(id.number(), u64::MAX);
    assert_eq!(serde_json::to_string(&id).unwrap(), format!("\"{id}\""));
    assert_eq!(serde_json::from_str::<CheckpointId>(&format!("\"{id}\"")).unwrap(), id);
    assert!(serde_json::from_str::<CheckpointId>("\"../elsewhere\"").is_err());
}

#[test]
fn unchanged_values_are_linked_and_not_copied_even_across_a_restart() {
    let dir = tempdir().unwrap();
    let first = advance(&mut open(dir.path()).load(None).unwrap(), 1);
    let state = open(dir.path());
    let second = advance(&mut state.load(Some(&first)).unwrap(), 2);
    let inode = |id| fs::metadata(&blobs(&state, id)[0]).unwrap().ino();
    assert_eq!(inode(&first), inode(&second));
}

#[test]
fn deleted_values_leave_the_checkpoints() {
    let dir = tempdir().unwrap();
    let state = open(dir.path());
    let mut database = state.load(None).unwrap();
    let mut least = usize::MAX;
    for number in 1..=60_u64 {
        database.put(&number.to_be_bytes(), &noise(number, 100_000)).unwrap();
        database.delete(&(number - 1).to_be_bytes()).unwrap();
        // A value that stays must not keep its dead neighbours on the disk.
        database.put(format!("lasting {number}").as_bytes(), &noise(number, 2000)).unwrap();
        let id = database.checkpoint(number, b"").unwrap();
        state.prune(slice::from_ref(&id)).unwrap();
        if number > 40 {
            least = least.min(files(&folder_of(&state, &id)).values().map(Vec::len).sum());
        }
    }
    assert!(least < 1_500_000, "{least} bytes for 220 kB of values");
}

#[test]
fn damage_to_any_file_is_found_and_spares_the_checkpoint_before() {
    let dir = tempdir().unwrap();
    let state = open(dir.path());
    let mut database = state.load(None).unwrap();
    let first = advance(&mut database, 1);
    let before = content(&database);
    let second = advance(&mut database, 2);
    drop(database);

    for (path, whole) in files(&folder_of(&state, &second)) {
        for remove in [false, true] {
            // Replaced and not changed in place, which would reach the first checkpoint through the link.
            fs::remove_file(&path).unwrap();
            if !remove {
                fs::write(&path, &whole).unwrap();
                spoil(&path);
            }
            let error = state.load(Some(&second)).unwrap_err();
            assert!(matches!(error, StateError::Damaged { .. }) && !error.is_refusal(), "{error}");
            assert!(error.to_string().contains(path.file_name().unwrap().to_str().unwrap()), "{error}");
            assert_eq!(state.checkpoints().unwrap(), [second.clone(), first.clone()]);
            fs::write(&path, &whole).unwrap();
        }
    }
    spoil(&folder_of(&state, &second).join("index"));
    assert!(matches!(state.header(&second), Err(StateError::Damaged { .. })));
    assert_eq!(state.header(&first).unwrap(), b"header 1");
    assert!(content(&state.load(Some(&first)).unwrap()) == before);
    let runs = entries(&dir.path().join("runs"));
    assert_eq!(entries(&runs[0]), [runs[0].join("alive")], "no working copy is left");
}

#[test]
fn pruning_keeps_only_what_is_named() {
    let dir = tempdir().unwrap();
    let first = advance(&mut open(dir.path()).load(None).unwrap(), 1);
    let state = open(dir.path());
    let mut database = state.load(Some(&first)).unwrap();
    let [_, third] = [2, 3].map(|number| advance(&mut database, number));
    state.prune(slice::from_ref(&third)).unwrap();
    assert_eq!(state.checkpoints().unwrap(), slice::from_ref(&third));
    assert!(content(&state.load(Some(&third)).unwrap()) == content(&database));
    assert!(matches!(state.load(Some(&first)), Err(StateError::Damaged { .. })));
}
