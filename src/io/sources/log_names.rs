//! What the stored name of a partition's log says beyond the file or topic.
//!
//! A source's retry log is one more partition of it. A partition that appears after that one has a number that is one
//! too high in the engine, so the name of its log is marked, and any worker can give it its own number back.

use std::collections::BTreeMap;

use corrflow_dataflows::Time;
use corrflow_dataflows::runtime::{PartitionClock, PartitionId};

use crate::engine::{RunState, reader_of};
use crate::plan::Plan;

/// Both are stored as names of logs. They cannot clash, as no file name or topic id has a NUL.
pub(super) const RETRIES: &str = "\0retries";
pub(super) const AFTER_RETRIES: &str = "\0after:";

/// The worker that reads a partition. Worker 0 reads the retry log, as only it is sure to have the output folder.
pub(crate) fn reader(plan: &Plan, id: PartitionId, log: &str, workers: usize) -> usize {
    if log == RETRIES { 0 } else { reader_of(plan, id, workers) }
}

/// The clock of a new partition. A retry log's has ended from the start, so that it holds back no watermark.
pub(crate) fn first_clock(log: &str, clock: Time) -> PartitionClock {
    PartitionClock { ended_in: (log == RETRIES).then_some(clock), ..PartitionClock::new(clock) }
}

/// A partition's number among the source's own.
pub(crate) fn own_number(partition: u32, log: &str) -> u32 {
    partition - u32::from(log.starts_with(AFTER_RETRIES))
}

pub(crate) fn is_retries(log: &str) -> bool {
    log == RETRIES
}

/// A partition's log as the source itself names it.
pub(crate) fn own_log(log: &str) -> &str {
    log.strip_prefix(AFTER_RETRIES).unwrap_or(log)
}

/// The number and the log by which the user knows each partition, the retry logs aside.
pub(crate) fn names(run_state: &RunState) -> BTreeMap<PartitionId, (u32, String)> {
    let name = |id: PartitionId, log: &str| (own_number(id.partition, log), own_log(log).to_owned());
    run_state.partitions().filter(|(_, it)| it.log != RETRIES).map(|(id, it)| (id, name(id, &it.log))).collect()
}
