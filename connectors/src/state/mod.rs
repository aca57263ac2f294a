//! The state folder: incremental, checksummed checkpoints of a RocksDB database, optionally mirrored in S3.
//!
//! [`StateFolder::load`] opens a private working copy of a checkpoint, and [`Database::checkpoint`] makes the next one.
//! Keys, values and each checkpoint's header are opaque here. A working copy is never recovered from: after a crash
//! only checkpoints count, so there is no write-ahead log.
//!
//! # Layout
//!
//! ```text
//! corrflow-state.json              the format, the pipeline and the kind of run
//! checkpoints/<id>/index           the header, and each file's size and BLAKE3 hash; ends with its own hash
//! checkpoints/<id>/000012.sst ...  RocksDB's files, hard-linked between checkpoints while they are unchanged
//! runs/<generation>/alive          locked while that run lives
//! runs/<generation>/<n>/           its working copies, and checkpoints that it is making or removing
//! lease, knock                     the two locks of `take_over`
//! ```
//!
//! Under the prefix of a [`Remote`]:
//!
//! ```text
//! corrflow-state.json
//! checkpoints/<id>                 the index, uploaded after the files that it names
//! files/<generation>/<hash>        each run uploads a file once, and never relies on another run's upload
//! runs/<generation>                empty; orders the runs of different hosts
//! ```
//!
//! A generation is `<epoch>-<random>`, and an id is `<number>-<generation>-<serial>`.
//!
//! # Several runs at once
//!
//! A fenced instance may live on for a while beside its successor. Whatever a run writes is therefore named by its
//! generation, and it removes only what is its own or of a lower epoch. A run takes the next epoch at its first `load`,
//! so fence or [take over](StateFolder::take_over) before that, and prune only after a commit of your own. No clock is
//! involved.
//!
//! # Limits
//!
//! Checkpoints share their unchanged files, so damage to one of those spoils each checkpoint that holds it. Only a
//! remote mends that.

mod database;
mod disk;
mod error;
mod folder;
mod id;
mod identity;
mod index;
mod lease;
mod remote;
#[cfg(feature = "state")]
mod rocks;
mod spill;
mod storage;
mod store;
mod writer;

pub use database::Database;
pub use error::StateError;
pub use folder::StateFolder;
pub use id::CheckpointId;
pub use lease::Lease;
pub use remote::Remote;
pub use spill::SpillFolder;
pub use store::{KeyValue, KeyValueStore};

#[cfg(feature = "state")]
use rocks::open as open_store;

/// The version of the layout and of the index. A reader refuses any higher one.
const FORMAT: u32 = 1;
/// What the checkpoints' database takes, unless it is told to take less.
const USUAL_MEMORY: usize = 40 << 20;

/// What a key-value store is tuned for.
#[derive(Clone, Copy)]
enum Workload {
    NewCheckpoints,
    /// The same, from files that must be there.
    RestoredCheckpoints,
    Spill,
}

#[cfg(not(feature = "state"))]
fn open_store(path: &std::path::Path, _: Workload, _: usize) -> Result<Box<dyn KeyValueStore>, StateError> {
    Err(StateError::Database { action: "open", path: path.to_owned(), cause: "RocksDB is not built in".to_owned() })
}
