//! What a run reports about its own health: diagnoses, `status` and metrics.

mod causes;
#[cfg(feature = "state")]
pub mod diagnoses;
#[cfg(feature = "state")]
mod liveness;
mod many_scopes;
#[cfg(feature = "state")]
mod metrics;
