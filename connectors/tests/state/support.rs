//! Shorthands, and ways to look at a folder from outside.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use corrflow_connectors::state::{CheckpointId, Database, StateFolder};

pub type Content = BTreeMap<Vec<u8>, Vec<u8>>;

pub fn open(path: &Path) -> StateFolder {
    StateFolder::open(path, "flights", "run", None).unwrap()
}

pub fn content(database: &Database) -> Content {
    let pairs: Vec<_> =
        database.scan().map(|pair| pair.map(|(key, value)| (key.into(), value.into())).unwrap()).collect();
    assert!(pairs.is_sorted());
    pairs.into_iter().collect()
}

pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Adds a large value and a small one, and checkpoints.
pub fn advance(database: &mut Database, number: u64) -> CheckpointId {
    database.put(format!("segment {number}").as_bytes(), &noise(number, 50_000)).unwrap();
    database.put(b"tick", &number.to_be_bytes()).unwrap();
    database.checkpoint(number, format!("header {number}").as_bytes()).unwrap()
}

/// Every file under a folder, with its content.
pub fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let read =
        |path: PathBuf| if path.is_dir() { files(&path) } else { [(path.clone(), fs::read(path).unwrap())].into() };
    entries(folder).into_iter().flat_map(read).collect()
}

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

pub fn folder_of(state: &StateFolder, id: &CheckpointId) -> PathBuf {
    state.path().join("checkpoints").join(id.to_string())
}

/// The files that hold a checkpoint's large values, oldest first.
pub fn blobs(state: &StateFolder, id: &CheckpointId) -> Vec<PathBuf> {
    let mut paths = entries(&folder_of(state, id));
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "blob"));
    paths
}

/// Flips a bit in the middle of a file, or adds a byte to an empty one.
pub fn spoil(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    match bytes.len() {
        0 => bytes.push(0),
        length => bytes[length / 2] ^= 1,
    }
    fs::write(path, bytes).unwrap();
}
