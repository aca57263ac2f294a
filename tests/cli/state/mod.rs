//! State on disk: resuming, spilling, remote copies, and the formats of earlier releases.

mod formats;
mod memory;
#[cfg(feature = "s3")]
mod remote;
mod resume;
