//! Sources give decoded blocks of records, partition by partition.
//!
//! A live run polls a [`SourceReader`], which never ends and never waits. A replay reads a [`BoundedReader`] to its
//! end, through a [`Prefetcher`] that shares the decoding out among the workers.

mod files;
pub(crate) mod log_names;
pub(crate) mod prefetch;
pub(crate) mod retries;
mod stdin;
mod unread;

use std::time::Instant;

use corrflow_dataflows::runtime::GapCause;
use serde::{Deserialize, Serialize};

pub(crate) use files::{FileStamp, FollowedFiles, Follower, bookmark_after};
pub(crate) use prefetch::{BoundedReader, Prefetcher};
pub(crate) use retries::{RetryFile, RetryReader, WithRetries};
pub(crate) use stdin::FileOpener;
pub(crate) use unread::Unread;

use crate::base::error::Result;
use crate::engine::PartitionProgress;
use crate::engine::input::{Block, Cursor};

/// Reads one worker's partitions of one live source. A partition's `log` is the name of its file or the id of its
/// topic.
pub(crate) trait SourceReader {
    /// Starts reading a partition at `cursor`, or moves it there.
    fn open(&mut self, partition: u32, log: &str, cursor: &Cursor) -> Result<()>;
    /// Gives what has arrived, without waiting for more.
    fn poll(&mut self, partition: u32, max_bytes: usize) -> Result<Polled>;
    fn progress(&mut self, partition: u32) -> ReadProgress;
    /// The log and first position of each partition that is not among the `known`. Only the leader calls this.
    fn discover(&mut self, known: &[PartitionProgress]) -> Result<Vec<(String, u64)>>;
    /// Files are rotated and replaced, which the manifests must record, so a source of files exposes them.
    fn files(&mut self) -> Option<&mut FollowedFiles> {
        None
    }
    /// The reader of a partition that follows files.
    fn follower(&mut self, _partition: u32) -> Option<&mut Follower> {
        None
    }
    /// Why the source cannot be reached just now.
    fn outage(&self) -> Option<String> {
        None
    }
}

#[expect(clippy::large_enum_variant, reason = "it is taken apart at once, and never kept")]
pub(crate) enum Polled {
    Records(Block),
    Nothing,
    Lost(DataLoss),
}

/// How far a partition has been polled, compared with its end.
#[derive(Clone, Copy, Default)]
pub(crate) struct ReadProgress {
    /// The last moment at which the partition is known to have held nothing more.
    pub caught_up_at: Option<Instant>,
    /// True unless the partition is known to hold nothing more.
    pub behind: bool,
    /// How much is known to be unread: offsets of a topic, or bytes of a file.
    pub backlog: u64,
    /// Whether it has records that cannot be read until their transaction ends.
    pub in_transaction: bool,
    /// Where to resume, if that is past the last record given, as it is after a transaction's marker.
    pub position: Option<u64>,
}

/// Says that the records at a partition's position are gone.
pub(crate) struct DataLoss {
    pub reason: LossReason,
    /// What is gone, in words for the user.
    pub message: String,
    /// The log and the position at which reading could go on.
    pub log: String,
    pub position: u64,
}

/// It is stored in manifests and shown in the `audit` output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LossReason {
    /// Retention deleted records that had not been read.
    Retention,
    /// The topic or file was created again, or has lost its end.
    Replaced,
    /// A file was not found again after a stop. It may or may not have held more, so the run goes on.
    Vanished,
    /// Records that had been read were gone when recovery needed them again.
    Recovery,
    /// Records were skipped under overload.
    Overload,
}

impl LossReason {
    pub fn cause(self) -> GapCause {
        if self == Self::Overload { GapCause::InputShed } else { GapCause::InputLost }
    }
}
