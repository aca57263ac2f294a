//! Sources and sinks.

pub(crate) mod sinks;
pub(crate) mod store;
