//! How a run is doing. One [`StatusReport`] is behind the closing summary, `corrflow status`, the console and the metrics.
//!
//! Nothing here runs for each event. The workers add a few figures to each round's output ([`stats`]). A few times a
//! second the [`Observer`] turns those that are committed into a report ([`describe`]), with advice on anything that
//! looks wrong ([`diagnosis`]). It leaves the report in memory ([`cache`]) and in the output folder ([`saved`]).

mod alerts;
mod cache;
mod describe;
mod diagnosis;
mod examples;
mod input;
mod latency;
mod liveness;
mod observation;
mod observer;
mod periods;
mod report;
// Only a topic has a retention.
#[cfg_attr(not(feature = "kafka"), allow(dead_code))]
mod retention;
mod rules;
mod saved;
mod stats;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use cache::StatusCache;
pub(crate) use input::InputHealth;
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

/// The figures behind these locks are replaced whole, so they are still usable after a panic on another thread.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
