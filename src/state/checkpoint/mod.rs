//! Checkpoints: what they hold, when they are taken, and what a changed pipeline keeps of one.
//!
//! A checkpoint is a [`Header`] and a RocksDB database of segments and rows, filed under the names of their scopes and
//! sources. Only the leader's process touches them, so a restart may have any number of workers and processes.

mod header;
mod keys;
mod restore;
mod schedule;
mod store;
mod tables;
mod writer;

pub(crate) use header::{Header, SavedReplay};
pub(crate) use restore::Restored;
pub(crate) use schedule::Schedule;
pub(crate) use store::{CheckpointRef, CheckpointStore, Loaded, StateOptions, preview};
pub(crate) use tables::are_tables_level;
pub(crate) use writer::{CheckpointWriter, NewCheckpoint, StoredBatches};
