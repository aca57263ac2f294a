//! Checkpoints.

mod schedule;

pub(crate) use schedule::Schedule;

use crate::engine::Stored;
use crate::error::Result;

/// The pieces of a checkpoint, in batches.
pub(crate) type Recovery = Box<dyn Iterator<Item = Result<Vec<Stored>>> + Send>;
