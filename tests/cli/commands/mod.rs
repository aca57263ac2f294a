//! The commands other than `replay` and `run`, and the examples.

mod bench;
#[cfg(feature = "state")]
mod dlq;
mod examples;
mod explain;
#[cfg(feature = "state")]
mod feedback;
mod init;
mod recanonicalize;
mod rules;
mod scan;
mod schema;
