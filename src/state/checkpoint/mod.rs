//! Checkpoints: what they hold, when they are taken, and how a changed pipeline takes one up.
//!
//! A checkpoint is a [`Header`] and a RocksDB database of segments and rows, filed under the names of their scopes and
//! sources. Only the leader's process touches them, so a restart may have any number of workers and processes.

#[cfg(feature = "state")]
mod carry;
#[cfg(feature = "state")]
mod header;
#[cfg(feature = "state")]
mod keys;
mod schedule;
#[cfg(feature = "state")]
mod state;
#[cfg(feature = "state")]
mod writer;

use std::path::PathBuf;

pub(crate) use schedule::Schedule;
#[cfg(feature = "state")]
pub(crate) use {carry::Carried, header::Header, state::State, state::preview, writer::CheckpointWriter};

use crate::base::error::Result;
use crate::engine::StoredPiece;

/// The pieces of a checkpoint, in batches.
pub(crate) type Recovery = Box<dyn Iterator<Item = Result<Vec<StoredPiece>>> + Send>;

/// Where state is kept, and what the user allows to be dropped from it.
#[derive(Clone)]
pub(crate) struct StateOptions {
    pub path: PathBuf,
    /// `s3://BUCKET/PREFIX`
    pub remote: Option<String>,
    pub reset_scopes: Vec<String>,
}

#[cfg(not(feature = "state"))]
pub(crate) fn preview(
    _: &std::path::Path,
    _: &dyn Fn(crate::plan::Purpose) -> Result<std::sync::Arc<crate::plan::Plan>>,
    _: &str,
) -> Result<String> {
    Err(crate::base::error::Error::not_built("state"))
}
