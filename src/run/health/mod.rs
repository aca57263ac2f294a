//! How a run is doing. One [`StatusReport`] is behind the closing summary, `corrflow status`, the console and the
//! metrics.
//!
//! Nothing here runs for each event. The workers add a few figures to each round's output ([`stats`]). A few times a
//! second the [`Observer`] turns those that are committed into a report ([`describe`]), with advice on anything that
//! looks wrong ([`diagnosis`]). It leaves the report in memory ([`cache`]) and in the output folder ([`saved`]).

mod alerts;
mod cache;
mod describe;
mod diagnosis;
mod examples;
mod figures;
mod latency;
mod liveness;
mod observation;
mod observer;
mod periods;
mod report;
mod retention;
mod rules;
mod saved;
mod stats;
mod tally;

pub(crate) use cache::{CachedVersion, StatusCache};
pub(crate) use observation::InputHealth;
pub(crate) use observer::Observer;
pub(crate) use report::{
    Diagnosis, Mode, PartitionReport, PartitionState, Phase, RoleReport, ScopeReport, Severity, SourceReport,
    StatusReport,
};
pub(crate) use retention::RetentionWatch;
pub(crate) use rules::roles;
pub(crate) use saved::{SavedReport, load};
pub(crate) use stats::{RoundStats, WorkerStats, note_silences};
pub(crate) use tally::{Tally, first_diagnoses};
