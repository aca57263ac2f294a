//! How a run is doing: one [`StatusReport`], from which the account, `status`, the console and the metrics all tell.
//!
//! Nothing here runs for each event. The workers add a few figures to each round's output, and the thread that writes
//! that output makes a report of them a few times a second, once it is committed.

mod alerts;
mod cache;
mod describe;
mod diagnosis;
mod examples;
mod latency;
mod liveness;
mod observer;
mod periods;
mod report;
// Only a topic has a retention.
#[cfg_attr(not(feature = "kafka"), allow(dead_code))]
mod retention;
mod rules;
mod saved;
mod stats;

pub(crate) use cache::{InputHealth, StatusCache};
pub(crate) use observer::Observer;
pub(crate) use report::{
    Diagnosis, Mode, PartitionReport, PartitionState, Phase, RoleReport, ScopeReport, Severity, SourceReport,
    StatusReport,
};
pub(crate) use retention::RetentionWatch;
#[cfg(feature = "kafka")]
pub(crate) use retention::{RetentionLimit, Unread};
pub(crate) use rules::roles;
pub(crate) use saved::{load, saved_at};
pub(crate) use stats::{RoundStats, WorkerStats, note_silences};
